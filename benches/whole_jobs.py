#!/usr/bin/env python3
"""Time users' whole jobs beside their peers, from the call to the result, and print a table as Markdown.

    cargo build --release -p mathblocks-benches --bin jobs [--features cuda]
    python benches/whole_jobs.py target/release/jobs cpu|cuda [--only WORD...] [--divide N]

The peers are JAX, PyTorch, CuPy with nvcc, and KunQuant with KunQuant-MLIR on a GPU, and Numba, Operon, KunQuant and
polars on the CPU. One that is not installed is reported and left out.
"""

import argparse
import os
import subprocess
import time
from collections.abc import Callable

from jobs import alphas, generations, models

WARM_RUNS = 3


def timed(job: Callable[[], float]) -> tuple[float, float]:
    start = time.perf_counter()
    result = job()
    return 1e3 * (time.perf_counter() - start), result


def peers(device: str, divide: int, threads: int) -> list[tuple[str, str, Callable[[], models.Jobs]]]:
    """Each with the names of its jobs."""
    names = " ".join(models.SAMPLES)
    generation = " ".join(generations.ROWS)
    if device == "cpu":
        return [
            ("Numba", f"{names} gated", lambda: models.in_numba(divide)),
            ("Numba", generation, lambda: generations.in_numba(divide)),
            ("Operon, in float32", generation, lambda: generations.in_operon(divide, threads)),
            ("KunQuant", "alphas", lambda: alphas.in_kunquant(threads)),
            ("polars", "alphas", alphas.in_polars),
        ]
    return [
        ("CUDA C++", names, lambda: models.in_cuda(divide)),
        ("CUDA C++", generation, lambda: generations.in_cuda(divide)),
        ("KunQuant", "alphas", lambda: alphas.in_kunquant(None)),
        ("JAX", f"{names} gated", lambda: models.in_jax(divide)),
        ("torch.compile, with draws in float32", names, lambda: models.in_torch(divide, device)),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("jobs")
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("--only", nargs="*", default=[], help="words in the names of the jobs to run")
    parser.add_argument("--divide", type=int, default=1, help="divide the numbers of samples and of formulas by this")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    options = parser.parse_args()
    os.environ |= dict.fromkeys(["NUMBA_NUM_THREADS", "POLARS_MAX_THREADS"], str(options.threads))
    # Without the caches, a first run includes all compiling.
    os.environ |= {"MATHBLOCKS_CACHE_MIB": "0", "CUDA_CACHE_DISABLE": "1", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}

    def is_wanted(name: str) -> bool:
        return not options.only or any(word in name for word in options.only)

    print("| job | by | first, ms | warm, ms | result |\n| --- | --- | --- | --- | --- |", flush=True)
    flags = [f"--{name}={getattr(options, name)}" for name in ("device", "divide", "threads")]
    ours = subprocess.run([options.jobs, *flags, *options.only], stdout=subprocess.PIPE, text=True, check=True)
    for name, *figures in (line.split("\t") for line in ours.stdout.splitlines()):
        print("|", " | ".join([name, "MathBlocks", *figures]), "|", flush=True)
    for peer, names, prepare in peers(options.device, options.divide, options.threads):
        try:
            jobs = prepare() if is_wanted(names) else {}
        except ImportError as error:
            print(f"| | {peer} | | | {error} |")
            continue
        for name in filter(is_wanted, jobs):
            first, result = timed(jobs[name])
            warm = min(timed(jobs[name])[0] for _ in range(WARM_RUNS))
            print(f"| {name} | {peer} | {first:.2f} | {warm:.2f} | {result} |", flush=True)


if __name__ == "__main__":
    main()
