#!/usr/bin/env python3
"""Time MathBlocks beside its peers on the same data, and print the ratios and the goals as Markdown.

    cargo build --release -p mathblocks-benches --features faer      # or cuda, or both
    python benches/scoreboard.py cpu target/release/measure          # or cuda
    python benches/scoreboard.py show scoreboard-cpu.json            # the tables of an earlier run

It needs NumPy and SciPy; on the CPU also Bottleneck and numexpr, and on a GPU PyTorch and CuPy.
The status is 1 if something failed. A missed goal is no failure.
"""

import argparse
import contextlib
import json
import os
import sys
import tempfile
from pathlib import Path

from board import report


def parse() -> argparse.Namespace:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="device", required=True)
    commands.add_parser("show").add_argument("json", type=Path)
    for device in ("cpu", "cuda", "simulated"):
        add = commands.add_parser(device).add_argument
        add("measure", type=lambda path: Path(path).resolve(), help="the program, with measure-faer beside it")
        add("only", nargs="*", help="words in the names of the jobs to run, or contracts, or 'first result'")
        add("--json", type=Path, default=Path(f"scoreboard-{device}.json"), help="rewritten after each job")
        add("--threads", type=int, default=cores, help="for us and for each peer that can use them")
        add("--quick", action="store_true", default=device == "simulated", help="tiny sizes, to check the jobs")
    return parser.parse_args()


def main() -> int:
    options = parse()
    if options.device != "show":
        # The libraries read these when they are imported.
        for library in ("OMP", "OPENBLAS", "MKL", "NUMEXPR", "RAYON"):
            os.environ[f"{library}_NUM_THREADS"] = str(options.threads)
        os.environ.setdefault("CUDA_CACHE_MAXSIZE", str(4 << 30))
        os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
        from board.run import Run

        with tempfile.TemporaryDirectory() as folder, contextlib.closing(Run(options, Path(folder))) as run:
            run.all()
    results = json.loads(options.json.read_text(encoding="utf-8"))
    print(report.markdown(results))
    return int(bool(report.failures(results)))


if __name__ == "__main__":
    sys.exit(main())
