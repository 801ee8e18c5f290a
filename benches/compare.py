#!/usr/bin/env python3
"""Time two or more builds of `measure` on the scoreboard's jobs, taking turns, to show what a change costs.

    python benches/compare.py cuda before/measure after/measure

Each ratio is a build's time over the first build's. It needs NumPy and SciPy.
"""

import argparse
import contextlib
import os
import statistics
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from board import formulas
from board.run import ROWS, Run
from board.server import Json, Server

ROUNDS = 2
SHOWN_FROM = 1.05


def requests(run: Run) -> Iterator[tuple[str, Json]]:
    for _, work in run.jobs:
        for tier, size in run.sizes(work).items():
            if tier not in run.options.skip:
                yield f"{work.name}, {tier}", run.request(work, size, run.seconds / 2)
    for count in (100, 10_000):
        yield f"{count} formulas", run.population_request(formulas.population(count), ROWS) | {"seconds": run.seconds}


def fill_cache(command: list[str], waiting: Iterator[Json]) -> None:
    with contextlib.closing(Server(command)) as server:
        for request in waiting:
            server.ask(**request)


def compare(run: Run, commands: list[list[str]]) -> None:
    if run.on_gpu:
        with ThreadPoolExecutor(run.options.threads) as threads:
            for command in commands:
                waiting = iter([run.request(work, work.sizes[0]) for _, work in run.jobs])
                for _ in range(max(1, run.options.threads // len(commands))):
                    threads.submit(fill_cache, command, waiting)
    servers = [Server(command) for command in commands]
    table = []
    for name, request in requests(run):
        answers = [[server.ask(**request) for server in servers] for _ in range(ROUNDS)]
        if errors := [answer["error"] for answer in answers[0] if "error" in answer]:
            print(f"{name}: {errors[0]}", flush=True)
            continue
        times = [min(answer["time"] for answer in own) for own in zip(*answers, strict=True)]
        table.append(ratios := [time / times[0] for time in times[1:]])
        if any(not 1 / SHOWN_FROM < ratio < SHOWN_FROM for ratio in ratios):
            print(f"{name}: {times[0]:.4g} us, then", *(f"{ratio:.2f}" for ratio in ratios), flush=True)
    means = (f"{statistics.geometric_mean(column):.3f}" for column in zip(*table, strict=True))
    print(f"geometric mean of {len(table)} jobs:", *means)
    for server in servers:
        server.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("builds", nargs="+", type=lambda path: Path(path).resolve())
    parser.add_argument("--only", nargs="*", default=[], help="words in the names of the jobs to run")
    parser.add_argument("--skip", nargs="*", default=[], help="sizes to leave out: small, large or largest")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    given = parser.parse_args()
    options = Namespace(**vars(given), measure=given.builds[0], quick=False)
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Run(options, Path(folder))) as run:
        compare(run, [[str(build), *run.command[1:]] for build in given.builds])


if __name__ == "__main__":
    main()
