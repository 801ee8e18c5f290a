"""A generation of random formulas in a plain CUDA C++ interpreter, in one in Numba, and in Operon.

The first two compute in float64 with their platform's own functions and an inexact sum, and give the least mean squared
error. Operon's wheel computes in float32, with approximate functions, and has no protected operations.
"""

import math
import random
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

FORMULAS, OPERATIONS = 10_000, 20
ROWS = {"generation, 10,000 rows": 10_000, "generation, 1,000 rows": 1_000}
SIN, COS, ABS, LOG, ADD, SUBTRACT, MULTIPLY, DIVIDE, CONSTANT = range(5, 14)
Jobs = dict[str, Callable[[], float]]
Array = Any

CUDA_SOURCE = """
extern "C" __global__ void score(const int* tokens, const int* offsets, const double* data, int rows, double* losses) {
    __shared__ int code[64];
    __shared__ double warps[8];
    int length = offsets[blockIdx.x + 1] - offsets[blockIdx.x];
    if (threadIdx.x < length) code[threadIdx.x] = tokens[offsets[blockIdx.x] + threadIdx.x];
    __syncthreads();
    double sum = 0;
    for (int row = threadIdx.x; row < rows; row += blockDim.x) {
        double waiting[24], x = 0;
        int depth = 0;
        for (int k = 0; k < length; k++) {
            switch (code[k]) {
                case 5: x = sin(x); break;
                case 6: x = cos(x); break;
                case 7: x = fabs(x); break;
                case 8: x = fabs(x) <= 0.001 ? 0 : log(fabs(x)); break;
                case 9: x = waiting[--depth] + x; break;
                case 10: x = waiting[--depth] - x; break;
                case 11: x = waiting[--depth] * x; break;
                case 12: depth--; x = fabs(x) <= 0.001 ? 1 : waiting[depth] / x; break;
                default: waiting[depth++] = x; x = data[code[k] * rows + row];
            }
        }
        x -= data[5 * rows + row];
        sum += x * x;
    }
    for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down_sync(~0u, sum, distance);
    if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = sum;
    __syncthreads();
    if (threadIdx.x == 0) {
        for (int warp = 1; warp < 8; warp++) sum += warps[warp];
        losses[blockIdx.x] = sum / rows;
    }
}
"""


def formula(rng: random.Random, operations: int) -> list[int]:
    """In postfix order."""
    if operations == 0:
        return [rng.randrange(SIN)]
    if rng.random() < 0.35:
        return [*formula(rng, operations - 1), rng.randrange(SIN, ADD)]
    left = rng.randrange(operations)
    return [*formula(rng, left), *formula(rng, operations - 1 - left), rng.randrange(ADD, CONSTANT)]


def generation(divide: int) -> list[list[int]]:
    rng = random.Random(1)
    return [formula(rng, OPERATIONS) for _ in range(FORMULAS // divide)]


def as_arrays(formulas: list[list[int]]) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    offsets = np.cumsum([0, *map(len, formulas)], dtype=np.int32)
    return np.array([token for tokens in formulas for token in tokens], dtype=np.int32), offsets


def columns(rows: int) -> NDArray[np.float64]:
    return np.random.default_rng(1).uniform(-2, 2, (6, rows))


def in_cuda(divide: int) -> Jobs:
    import cupy

    kernel = cupy.RawKernel(CUDA_SOURCE, "score", backend="nvcc")
    tokens, offsets = as_arrays(generation(divide))
    losses = cupy.empty(len(offsets) - 1)

    def least(data: Array) -> float:
        arguments = (cupy.asarray(tokens), cupy.asarray(offsets), data, np.int32(data.shape[1]), losses)
        kernel((len(losses),), (256,), arguments)
        return float(np.nanmin(losses.get()))

    return {name: partial(least, cupy.asarray(columns(rows))) for name, rows in ROWS.items()}


def in_numba(divide: int) -> Jobs:
    """It takes 256 rows through each token at a time, so that its loops vectorise."""
    import numba

    def apply(token: int, x: Array, y: Array) -> None:
        if token == SIN:
            for k in range(len(x)):
                x[k] = math.sin(x[k])
        elif token == COS:
            for k in range(len(x)):
                x[k] = math.cos(x[k])
        elif token == ABS:
            for k in range(len(x)):
                x[k] = abs(x[k])
        elif token == LOG:
            for k in range(len(x)):
                x[k] = 0.0 if abs(x[k]) <= 0.001 else math.log(abs(x[k]))
        elif token == ADD:
            x += y
        elif token == SUBTRACT:
            x -= y
        elif token == MULTIPLY:
            x *= y
        else:
            for k in range(len(x)):
                x[k] = 1.0 if abs(y[k]) <= 0.001 else x[k] / y[k]

    step: Any = numba.njit(apply, error_model="numpy")

    def score(tokens: Array, offsets: Array, data: Array) -> Array:
        losses, rows = np.zeros(len(offsets) - 1), data.shape[1]
        for candidate in numba.prange(len(losses)):
            stack = np.empty((OPERATIONS + 2, 256))
            for first in range(0, rows, 256):
                count, depth = min(256, rows - first), 0
                for token in tokens[offsets[candidate] : offsets[candidate + 1]]:
                    if token < SIN:
                        for k in range(count):
                            stack[depth, k] = data[token, first + k]
                        depth += 1
                    else:
                        depth -= token >= ADD
                        step(token, stack[depth - 1, :count], stack[depth, :count])
                total = 0.0
                for k in range(count):
                    total += (stack[0, k] - data[5, first + k]) ** 2
                losses[candidate] += total / rows
        return losses

    compiled: Any = numba.njit(score, parallel=True)
    tokens, offsets = as_arrays(generation(divide))

    def least(data: Array) -> float:
        return float(np.nanmin(compiled(tokens, offsets, data)))

    return {name: partial(least, columns(rows)) for name, rows in ROWS.items()}


def in_operon(divide: int, threads: int) -> Jobs:
    """Its trees are built beforehand. It only predicts: the time of the loss is left out, in its favour."""
    import pyoperon as operon

    spellings = ["sin({})", "cos({})", "abs({})", "log(abs({}))", "({} + {})", "({} - {})", "({} * {})", "({} / {})"]

    def text(tokens: list[int]) -> str:
        stack: list[str] = []
        for token in tokens:
            first = len(stack) - (token >= SIN) - (token >= ADD)
            stack[first:] = [spellings[token - SIN].format(*stack[first:]) if token >= SIN else f"X{token + 1}"]
        return stack[0]

    def job(rows: int) -> Callable[[], float]:
        data = np.asfortranarray(columns(rows).T, dtype=np.float32)
        dataset = operon.Dataset(data)
        hashes = {variable.Name: variable.Hash for variable in dataset.Variables}
        trees = [operon.InfixParser.Parse(text(tokens), hashes) for tokens in generation(divide)]
        # Predictions for so many trees stay in the last-level cache.
        count = max(4 * threads, 2**21 // rows)
        shares = [trees[first : first + count] for first in range(0, len(trees), count)]
        predictions = np.empty(count * rows, dtype=np.float32)

        def predict(_data: Array) -> float:
            for share in shares:
                operon.EvaluateTrees(share, dataset, operon.Range(0, rows), predictions[: len(share) * rows], threads)
            return math.nan

        # The dataset only borrows the array.
        return partial(predict, data)

    return {name: job(rows) for name, rows in ROWS.items()}
