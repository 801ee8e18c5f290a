#!/usr/bin/env python3
"""Time MathBlocks beside its peers in one run, and print a Markdown table.

    peers.py cpu|cuda PATH_TO_MEASURE [WORD...]

With words, only the rows whose job holds one of them run. Every time is the median of warm runs.
On the GPU it spans one launch and one synchronisation, with all data resident.
"""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass
class Row:
    job: str
    peer: str
    work: Callable[[], object] | list[str]
    """What to time, or a program beside `measure` that prints its own time, with its arguments."""
    target: float
    """The greatest acceptable ratio of our time to the peer's; 0 where there is none."""
    threads: int = 0


def median_microseconds(work: Callable[[], object], wait: Callable[[], object]) -> float:
    times: list[float] = []
    work()
    wait()
    deadline = time.perf_counter() + 0.3
    while len(times) < 3 or time.perf_counter() < deadline:
        start = time.perf_counter()
        work()
        wait()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def cpu_rows() -> Iterator[Row]:
    import bottleneck
    import numpy as np

    n = 1 << 20
    random = np.random.default_rng(1)
    x, y = random.uniform(-10, 10, n), random.uniform(-10, 10, n)
    positive = np.abs(x)
    a = random.uniform(-10, 10, (512, 512))
    symmetric = a + a.T
    yield Row(f"vector.add:{n}", "NumPy", lambda: x + y, 1.25)
    yield Row(f"vector.exponential:{n}:x=10", "NumPy", lambda: np.exp(x), 1.25)
    yield Row(f"vector.sum:{n}", "NumPy", lambda: x.sum(), 1.25)
    yield Row(f"vector.exponential:{n}:x=10", "NumPy", lambda: np.exp(x), 2, threads=1)
    yield Row(f"vector.natural-logarithm:{n}", "NumPy", lambda: np.log(positive), 2, threads=1)
    yield Row(f"fused:{n}", "NumPy", lambda: np.maximum(2.5 * x + y, 0), 0)
    yield Row(f"vector.cumulative-sum:{n}", "NumPy", lambda: x.cumsum(), 0)
    yield Row(f"vector.sort:{n}", "NumPy", lambda: np.sort(x), 2)
    yield Row(f"transform.discrete-fourier:{n}", "NumPy", lambda: np.fft.fft(x), 2)
    for w in (101, 1001):
        yield Row(f"sequence.rolling-median:{n}:w={w}", "Bottleneck", lambda: bottleneck.move_median(x, w), 1)  # noqa: B023
    yield Row(f"sequence.rolling-standard-deviation:{n}:w=101", "Bottleneck", lambda: bottleneck.move_std(x, 101), 1.5)
    yield Row("matrix.multiply:1024", "faer", ["faer_product", "1024"], 1.5)
    yield Row("matrix.solve:512", "NumPy", lambda: np.linalg.solve(a, x[:512]), 3)
    yield Row("matrix.symmetric-eigenvalues:512", "NumPy", lambda: np.linalg.eigvalsh(symmetric), 3)


def cuda_rows() -> Iterator[Row]:
    import bottleneck
    import cupy
    import torch

    def uniform(*shape: int) -> Any:
        return torch.rand(*shape, dtype=torch.float64, device="cuda") * 20 - 10

    n = 1 << 26
    x, y, a = uniform(n), uniform(n), uniform(4096, 4096)
    positive, few, series = x.abs(), x[:1000], x[: 1 << 24].cpu().numpy()
    yield Row("small:1000", "PyTorch", lambda: ((2.5 * few + few).clamp(min=0).mean() * 2.5).item(), 0)
    yield Row(f"vector.add:{n}", "PyTorch", lambda: x + y, 1.25)
    yield Row(f"vector.exponential:{n}:x=10", "PyTorch", lambda: x.exp(), 1.1)
    yield Row(f"vector.sum:{n}", "PyTorch", lambda: x.sum(), 1.25)
    yield Row(f"vector.natural-logarithm:{n}", "PyTorch", lambda: positive.log(), 1.1)
    yield Row(f"vector.sine:{n}", "PyTorch", lambda: x.sin(), 1.1)
    yield Row(f"vector.power:{n}:p=1.7", "PyTorch", lambda: positive.pow(1.7), 1.5)
    yield Row(f"fused:{n}", "PyTorch", lambda: (2.5 * x + y).clamp(min=0), 0)
    yield Row(f"vector.cumulative-sum:{n}", "PyTorch", lambda: x.cumsum(0), 1.75)
    yield Row(f"vector.sort:{n}", "CuPy", lambda: cupy.sort(cupy.asarray(x)), 2)
    for w in (20, 1001):
        yield Row(f"sequence.rolling-mean:{n}:w={w}", "device copy", lambda: y.copy_(x), 4)
        yield Row(f"sequence.rolling-standard-deviation:{n}:w={w}", "device copy", lambda: y.copy_(x), 4)
    median = f"sequence.rolling-median:{1 << 24}:w=1001"
    yield Row(median, "Bottleneck, one core", lambda: bottleneck.move_median(series, 1001), 1 / 50)
    yield Row("matrix.multiply:4096", "cuBLAS", lambda: a @ a, 2)


def main() -> int:
    if len(sys.argv) < 3 or sys.argv[1] not in ("cpu", "cuda"):
        sys.exit(__doc__)
    device, measure, words = sys.argv[1], sys.argv[2], sys.argv[3:]
    if device == "cuda":
        import torch

        rows, wait, flags = cuda_rows(), torch.cuda.synchronize, ["--cuda"]
    else:
        rows, wait, flags = cpu_rows(), lambda: None, []

    print("| job | ours, µs | peer | peer, µs | ratio | target |\n| --- | --- | --- | --- | --- | --- |")
    failed = False
    for row in rows:
        if words and not any(word in row.job for word in words):
            continue
        threads = ["--threads", str(row.threads)] if row.threads else []
        run = subprocess.run([measure, *flags, *threads, row.job], stdout=subprocess.PIPE, text=True, check=False)
        if run.returncode:
            failed = True
            continue
        ours = float(run.stdout.split()[1])
        if isinstance(row.work, list):
            theirs = float(subprocess.check_output([Path(measure).with_name(row.work[0]), *row.work[1:]]))
        else:
            theirs = median_microseconds(row.work, wait)
        target = f"{row.target:g}{'' if ours <= row.target * theirs else ', missed'}" if row.target else ""
        name = f"`{row.job}`{', one thread' if row.threads else ''}"
        print(f"| {name} | {ours:,.0f} | {row.peer} | {theirs:,.0f} | {ours / theirs:.3g} | {target} |", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
