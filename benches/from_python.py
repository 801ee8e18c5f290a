#!/usr/bin/env python3
"""Time the Python package, and print tables as Markdown: small calls, large jobs beside the same from Rust, and Ray.

pip install ".[ray]"
cargo build --release -p mathblocks-benches --bin jobs [--features cuda]
python benches/from_python.py target/release/jobs cpu|cuda [--only small large ray] [--divide N]
"""

import argparse
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np

import mathblocks as mb

# As in the Rust program `jobs`, whose results these must equal.
SCREEN = """input i: scalar
v = 0.2 * exp(0.3 * random.normal(2026, 0, i))
output y = 100 * exp(0.03 - v * v / 2 + v * random.normal(2026, 1, i))"""
SHAPE = (2500, 4000)
WARM_RUNS = 3
# Rust and Python take turns so often, and the best time of each counts.
ROUNDS = 7


def small_calls(device: str) -> None:
    scalars = mb.Program.from_text("input x, y: scalar; output z = x * y + 1")
    vectors = mb.Program.from_text("input x, y: vector; output z = x * y + 1")
    x = np.ones(10)
    resident = scalars.compile(x=2.0, y=3.0, device=device)
    calls = {
        "`run` on two scalars": lambda: scalars.run({"x": 2.0, "y": 3.0}, device=device)["z"],
        "`run` on two vectors of 10": lambda: vectors.run({"x": x, "y": x}, device=device)["z"],
        "`evaluate` on the same": lambda: mb.evaluate("x * y + 1", {"x": x, "y": x}, device=device),
        "a resident run on one new scalar": lambda: resident.run({"x": 2.0})["z"],
        "`math.exp` of 10": lambda: mb.math.exp(x),
        "NumPy's `x * y + 1` of 10": lambda: x * x + 1,
    }
    print("| small call, with reading its result | microseconds |\n| --- | --- |")
    for name, call in calls.items():
        print(f"| {name} | {min(timeit.repeat(call, number=1000, repeat=20)) * 1e3:.1f} |", flush=True)


def large_jobs(rust: str, device: str, divide: int) -> None:
    samples = range(10**9 // divide)
    a, b = (1 + np.arange(SHAPE[0] * SHAPE[1]) * step % 65_537 / 65_537 for step in (7919, 10_007))
    vectors = mb.Program.from_text("input a, b: vector; output y = max(2 * a - b, 0)")
    frames = mb.Program.from_text("input a, b: frame; output y = cs_rank(ts_mean(a, 5) / b)")
    scalars = mb.Program.from_text("input a, b: scalar; output y = exp(-a) * sin(b)")

    def screen() -> float | None:
        batch = mb.Program.from_text(SCREEN).run_batch(i=samples, keep_rows=False, aggregate="y", device=device)
        return batch.aggregates["y"].mean

    def study(quantiles: dict[str, float]) -> float:
        report = mb.Study(mb.Program.from_text(SCREEN), i=samples, quantiles=quantiles).run(device=device)
        return float(report.summary["y"].mean)

    jobs: dict[str, Callable[[], float | None]] = {
        "screen": screen,
        "screen, as a study": lambda: study({}),
        "screen, with a quantile": lambda: study({"y": 0.99}),
        "arrays, as vectors": lambda: vectors.run(a=a, b=b, device=device)["y"][-1],
        "arrays, as frames": lambda: frames.run(a=a.reshape(SHAPE), b=b.reshape(SHAPE), device=device)["y"][-1, -1],
        "arrays, as a batch": lambda: scalars.run_batch(a=a, b=b, device=device)["y"][-1],
    }
    print("\n| large job | Rust, ms | Python, ms | ratio |\n| --- | --- | --- | --- |")
    for name, job in jobs.items():
        in_rust, in_python = [], []
        for _ in range(ROUNDS):
            line = [rust, name, "--exact", f"--device={device}", f"--divide={divide}"]
            _, _, warm, result = subprocess.run(line, capture_output=True, text=True, check=True).stdout.split("\t")
            if job() != float(result):
                sys.exit(f"{name}: Rust and Python differ in their results")
            in_rust.append(float(warm))
            in_python.append(1e3 * min(timeit.repeat(job, number=1, repeat=WARM_RUNS)))
        ratio = min(in_python) / min(in_rust)
        print(f"| {name} | {min(in_rust):.1f} | {min(in_python):.1f} | {ratio:.2f} |", flush=True)


def ray_workers(seconds: float) -> None:
    sys.path.append(str(Path(__file__).resolve().parents[1] / "examples/python"))
    from local_cluster import local_cluster

    def study(count: float) -> mb.Study:
        return mb.Study(mb.Program.from_text(SCREEN), i=range(int(count)), quantiles={"y": 0.99})

    def timed(run: Callable[[], mb.Report]) -> tuple[float, str | None]:
        start = time.perf_counter()
        digest = run().digest
        return time.perf_counter() - start, digest

    alone = mb.Worker(threads=1)
    probe = 2e7
    count = probe * seconds / timed(lambda: study(probe).run(device=alone))[0]
    whole = study(count)
    results = {"one thread, without Ray": timed(lambda: whole.run(device=alone))}
    with local_cluster(cpus=2, gpus=0):
        from mathblocks.ray import run_study

        run_study(study(1e5))
        results["one Ray worker"] = timed(lambda: run_study(whole, cpus=1))
        results["two Ray workers"] = timed(lambda: run_study(whole, cpus=2))
    if len({digest for _, digest in results.values()}) > 1:
        sys.exit("the digests differ")
    print(f"\n| a study of {count:.2g} samples with a quantile | seconds | speed over one Ray worker |")
    print("| --- | --- | --- |")
    for name, (took, _) in results.items():
        print(f"| {name} | {took:.1f} | {results['one Ray worker'][0] / took:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("jobs")
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("--only", nargs="*", choices=["small", "large", "ray"], default=["small", "large", "ray"])
    parser.add_argument("--divide", type=int, default=1, help="divide the numbers of samples by this")
    options = parser.parse_args()
    if "small" in options.only:
        small_calls(options.device)
    if "large" in options.only:
        large_jobs(options.jobs, options.device, options.divide)
    if "ray" in options.only and options.device == "cpu":
        ray_workers(60 / options.divide)


if __name__ == "__main__":
    main()
