"""The Monte Carlo models in JAX, PyTorch, CUDA C++ and Numba, in float64. Each gives the mean of its samples."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

SAMPLES = {"screen": 10**9, "Asian": 10**7, "Heston": 10**7}
STEPS = 252
# JAX runs so many hundredths of the gated screen, since all of it takes long.
GATED_HUNDREDTHS = 2
Jobs = dict[str, Callable[[], float]]
Array = Any

# It uses the same generator as ours, but CUDA's own functions, which are not correctly rounded, and an inexact sum.
CUDA_SOURCE = """
#include <curand_philox4x32_x.h>
typedef unsigned long long Index;

__device__ double gaussian(unsigned stream, Index index) {
    uint4 words = curand_Philox4x32_10(make_uint4(index, index >> 32, stream, 0), make_uint2(1, 0));
    Index bits = (Index(words.y) << 32 | words.x) >> 12;
    return normcdfinv(ldexp(bits + 0.5, -52));
}

__device__ double screen(Index i) {
    double v = 0.2 * exp(0.3 * gaussian(0, i));
    return 100 * exp(0.03 - v * v / 2 + v * gaussian(1, i));
}

__device__ double Asian(Index i) {
    double x = 0, total = 0;
    for (int t = 0; t < 252; t++) {
        x += 0.01 / 252 + 0.2 / sqrt(252.0) * gaussian(t, i);
        total += 100 * exp(x);
    }
    return fmax(total / 252 - 100, 0.0);
}

__device__ double Heston(Index i) {
    double x = 0, v = 0.04;
    for (int t = 0; t < 252; t++) {
        double p = fmax(v, 0.0), r = sqrt(p / 252), a = gaussian(2 * t, i), b = gaussian(2 * t + 1, i);
        x += r * a - p / 504;
        v += (0.04 - p) * (2.0 / 252) + 0.3 * r * (-0.7 * a + sqrt(0.51) * b);
    }
    return fmax(100 * exp(x) - 100, 0.0);
}

extern "C" __global__ void simulate(double* sums, Index samples) {
    Index thread = blockIdx.x * blockDim.x + threadIdx.x;
    double sum = 0;
    for (Index i = thread; i < samples; i += gridDim.x * blockDim.x) sum += MODEL(i);
    sums[thread] = sum;
}
"""


def in_cuda(divide: int) -> Jobs:
    import cupy

    blocks, threads = 32 * cupy.cuda.Device().attributes["MultiProcessorCount"], 256
    sums = cupy.empty(blocks * threads)

    def mean(kernel: Callable[..., None], samples: int) -> float:
        kernel((blocks,), (threads,), (sums, np.uint64(samples)))
        return float(sums.sum()) / samples

    kernels = {name: cupy.RawKernel(CUDA_SOURCE, "simulate", (f"-DMODEL={name}",), "nvcc") for name in SAMPLES}
    return {name: partial(mean, kernels[name], samples // divide) for name, samples in SAMPLES.items()}


def in_jax(divide: int) -> Jobs:
    import jax
    from jax import numpy as jnp

    jax.config.update("jax_enable_x64", True)
    paths = SAMPLES["Asian"] // divide

    def normal(key: Array, stream: int = 0, count: int = paths) -> Array:
        return jax.random.normal(jax.random.fold_in(key, stream), (count,))

    def over_steps(step: Callable[[Array, Array], Array], first: tuple[float, float], key: Array) -> Array:
        state = tuple(jnp.full(paths, number) for number in first)
        return jax.lax.scan(lambda state, key: (step(state, key), None), state, jax.random.split(key, STEPS), unroll=4)[
            0
        ]

    def screen(key: Array) -> Array:
        def tenth(key: Array) -> Array:
            v = 0.2 * jnp.exp(0.3 * normal(key, 0, 10 * paths))
            return jnp.mean(100 * jnp.exp(0.03 - v * v / 2 + v * normal(key, 1, 10 * paths)))

        return jax.lax.map(tenth, jax.random.split(key, 10)).mean()

    def asian(key: Array) -> Array:
        def step(state: Array, key: Array) -> Array:
            x = state[0] + 0.01 / STEPS + 0.2 / math.sqrt(STEPS) * normal(key)
            return x, state[1] + 100 * jnp.exp(x)

        return jnp.maximum(over_steps(step, (0.0, 0.0), key)[1] / STEPS - 100, 0).mean()

    def heston_payoffs(key: Array) -> Array:
        def step(state: Array, key: Array) -> Array:
            x, v = state
            p, a, b = jnp.maximum(v, 0), normal(key, 0), normal(key, 1)
            r = jnp.sqrt(p / STEPS)
            return x - p / (2 * STEPS) + r * a, v + (0.04 - p) * (2 / STEPS) + 0.3 * r * (-0.7 * a + 0.51**0.5 * b)

        return jnp.maximum(100 * jnp.exp(over_steps(step, (0.0, 0.04), key)[0]) - 100, 0)

    def gated(key: Array) -> Array:
        """As one writes it in JAX, where shapes are fixed: every sample is computed, and the failed ones are masked."""

        def hundredth(key: Array) -> Array:
            passes = jax.random.uniform(jax.random.fold_in(key, 1), (paths,)) < 0.001
            return jnp.where(passes, heston_payoffs(key), 0).sum(), passes.sum()

        sums, counts = jax.lax.map(hundredth, jax.random.split(key, GATED_HUNDREDTHS))
        return sums.sum() / counts.sum()

    def mean(model: Callable[[Array], Array]) -> float:
        return float(model(jax.random.key(1)))

    models = {"screen": screen, "Asian": asian, "Heston": lambda key: heston_payoffs(key).mean()}
    models[f"gated, {GATED_HUNDREDTHS}% of its samples"] = gated
    return {name: partial(mean, jax.jit(model)) for name, model in models.items()}


def in_torch(divide: int, device: str) -> Jobs:
    """Under torch.compile, whose normal draws have only the precision of float32."""
    import torch

    paths = SAMPLES["Asian"] // divide
    # So many steps are one kernel. More gain little, and take long to compile.
    fused = 12

    def normal(count: int = paths) -> Array:
        return torch.randn(count, dtype=torch.float64, device=device)

    def full(number: float) -> Array:
        return torch.full((paths,), number, dtype=torch.float64, device=device)

    def tenth_of_screen() -> Array:
        v = 0.2 * torch.exp(0.3 * normal(10 * paths))
        return (100 * torch.exp(0.03 - v * v / 2 + v * normal(10 * paths))).mean()

    def asian_steps(x: Array, total: Array) -> Array:
        for _ in range(fused):
            x = x + 0.01 / STEPS + 0.2 / math.sqrt(STEPS) * normal()
            total = total + 100 * torch.exp(x)
        return x, total

    def heston_steps(x: Array, v: Array) -> Array:
        for _ in range(fused):
            p, a, b = v.clamp(min=0), normal(), normal()
            r = torch.sqrt(p / STEPS)
            x, v = x - p / (2 * STEPS) + r * a, v + (0.04 - p) * (2 / STEPS) + 0.3 * r * (-0.7 * a + 0.51**0.5 * b)
        return x, v

    tenth, asian, heston = map(torch.compile, (tenth_of_screen, asian_steps, heston_steps))

    def last(steps: Callable[..., Array], *state: Array) -> Array:
        for _ in range(STEPS // fused):
            state = steps(*state)
        return state

    return {
        "screen": lambda: float(torch.stack([tenth() for _ in range(10)]).mean()),
        "Asian": lambda: float((last(asian, full(0), full(0))[1] / STEPS - 100).clamp(min=0).mean()),
        "Heston": lambda: float((100 * last(heston, full(0), full(0.04))[0].exp() - 100).clamp(min=0).mean()),
    }


def in_numba(divide: int) -> Jobs:
    import numba

    def screen() -> float:
        v = 0.2 * math.exp(0.3 * np.random.standard_normal())
        return 100 * math.exp(0.03 - v * v / 2 + v * np.random.standard_normal())

    def asian() -> float:
        x = total = 0.0
        for _ in range(STEPS):
            x += 0.01 / STEPS + 0.2 / math.sqrt(STEPS) * np.random.standard_normal()
            total += 100 * math.exp(x)
        return max(total / STEPS - 100, 0.0)

    def heston() -> float:
        x, v = 0.0, 0.04
        for _ in range(STEPS):
            p, a, b = max(v, 0.0), np.random.standard_normal(), np.random.standard_normal()
            r = math.sqrt(p / STEPS)
            x += r * a - p / (2 * STEPS)
            v += (0.04 - p) * (2 / STEPS) + 0.3 * r * (-0.7 * a + math.sqrt(0.51) * b)
        return max(100 * math.exp(x) - 100, 0.0)

    def parallel(model: Callable[[], float], samples: int) -> Callable[[], float]:
        sample: Any = numba.njit(model)

        def mean() -> float:
            total = 0.0
            for _ in numba.prange(samples):
                total += sample()
            return total / samples

        compiled: Any = numba.njit(mean, parallel=True)
        return lambda: float(compiled())

    path: Any = numba.njit(heston)

    def gated() -> float:
        return path() / 0.001 if np.random.random() < 0.001 else 0.0

    samples = SAMPLES | {"gated": SAMPLES["screen"]}
    models = zip(samples.items(), (screen, asian, heston, gated), strict=True)
    return {name: parallel(model, samples // divide) for (name, samples), model in models}
