#!/usr/bin/env python3
"""Time the command beside polars on wide CSV files, and print a table as Markdown.

    cargo build --release
    python benches/reading.py target/release/mathblocks [--threads N]

Ours is a whole process that reads the file as a matrix and sums it. For polars, which is already imported, it
is `read_csv`, `to_numpy` and the sum. It needs NumPy and polars.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

ROWS, RUNS = 2500, 5
FILES = [(400, "%.3f"), (4000, "%.3f"), (4000, "%.2f"), (4000, "%.17g")]


def write_panel(path: Path, columns: int, cell: str) -> None:
    prices = np.random.default_rng(1).uniform(10, 100, (ROWS, columns))
    line = ",".join(["%s"] + [cell] * columns) + "\n"
    with path.open("w", encoding="utf-8") as file:
        file.write(",".join(["date"] + [f"S{k}" for k in range(columns)]) + "\n")
        file.writelines(
            line % (np.datetime64("2010-01-01") + np.timedelta64(day, "D"), *row)
            for day, row in enumerate(prices.tolist())
        )


def timed(total: Callable[[], float]) -> tuple[float, float]:
    """The median time of warm runs, and the result."""
    result, times = total(), []
    for _ in range(RUNS):
        start = time.perf_counter()
        total()
        times.append(time.perf_counter() - start)
    return statistics.median(times), result


def ours(command: list[str]) -> float:
    program = b"input x: matrix; output y = sum(matrix.row-sums(x))"
    answer = subprocess.run(command, input=program, capture_output=True, check=True).stdout
    return float(json.loads(answer)["y"]["value"])


def with_polars(path: Path) -> float:
    # It reads its number of threads when it is imported.
    import polars

    return float(polars.read_csv(path).drop("date").to_numpy().sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("mathblocks")
    parser.add_argument("--threads", default=str(os.cpu_count()))
    options = parser.parse_args()
    os.environ["POLARS_MAX_THREADS"] = options.threads
    print("| columns | cells | MB | ours, ms | polars, ms | ratio |\n| --- | --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "panel.csv")
        command = [options.mathblocks, "run", "-", "--json", "--threads", options.threads, "--input", f"x={path}"]
        for columns, cell in FILES:
            write_panel(path, columns, cell)
            own, total = timed(partial(ours, command))
            peer, expected = timed(partial(with_polars, path))
            if not math.isclose(total, expected, rel_tol=1e-12):
                raise SystemExit(f"the sums differ: {total} and {expected}")
            size = path.stat().st_size / 1e6
            figures = f"{size:.0f} | {1e3 * own:.0f} | {1e3 * peer:.0f} | {own / peer:.2f}"
            print(f"| {columns:,} | `{cell % 12.345}` | {figures} |")


if __name__ == "__main__":
    main()
