"""One run of the scoreboard."""

import contextlib
import json
import multiprocessing
import os
import platform
import sys
import tempfile
import time
from argparse import Namespace
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

from . import formulas, peers
from .data import Data
from .jobs import GROUPS, STREAM, Job, job
from .programs import ten_nodes
from .server import Json, Server

TIERS = ["small", "large", "largest"]
ROWS = 10_000
FORMULAS_IN_PYTORCH = 300


def run_peer(name: str, work: Job, data: Data, size: int) -> Json:
    library = peers.library(name)
    library.function(work.operands, work.peers[name])(*(library.upload(data.array(x, size)) for x in work.operands))
    return {}


def compile_cupy(jobs: list[Job]) -> None:
    """Fills CuPy's cache on disk, from another process."""
    with tempfile.TemporaryDirectory() as folder:
        for work in jobs:
            peers.guarded(run_peer, "cupy", work, Data(Path(folder)), work.sizes[0])


class Run:
    def __init__(self, options: Namespace, folder: Path) -> None:
        self.options, self.data, self.start = options, Data(folder), time.perf_counter()
        self.on_gpu, self.on_device = options.device == "cuda", options.device != "cpu"
        self.libraries = peers.ON_GPU if self.on_gpu else peers.ON_CPU
        self.seconds = 0.002 if options.quick else 0.025 if self.on_gpu else 0.08
        self.command = [str(options.measure), "--device", options.device, "--threads", str(options.threads)]
        self.ours = Server(self.command)
        self.faer = Server([str(options.measure.with_stem("measure-faer")), str(options.threads)])
        self.jobs = [
            (group, work)
            for group, jobs in GROUPS.items()
            for work in jobs
            if self.wants(work.name) and set(work.peers) & set(self.libraries)
        ]
        self.results: Json = {"device": options.device, "threads": options.threads, "quick": options.quick, "rows": []}

    def wants(self, name: str) -> bool:
        return not self.options.only or any(word.lower() in name.lower() for word in self.options.only)

    def sizes(self, work: Job) -> dict[str, int]:
        sizes = [work.sizes[0] * k for k in (1, 2, 3)] if self.options.quick else work.sizes
        return dict(zip(TIERS if self.on_device else TIERS[:2], sizes, strict=False))

    def save(self, done: str) -> None:
        self.results["seconds"] = time.perf_counter() - self.start
        self.options.json.write_text(json.dumps(self.results), encoding="utf-8")
        print(f"{self.results['seconds']:6.1f} s  {done}", file=sys.stderr, flush=True)

    def request(self, work: Job, size: int, seconds: float = 0, transfers: bool = False) -> Json:
        return {
            "ask": "batch" if work.is_batch else "program",
            "programs": [work.program],
            "operands": [self.data.file(name, size) for name in work.operands],
            "seconds": seconds,
            "transfers": transfers,
        }

    def population_request(self, population: list[formulas.Formula], rows: int) -> Json:
        programs = [formulas.program(formula) for formula in population]
        operands = [self.data.file(name, rows) for name in formulas.OPERANDS]
        return {"ask": "population", "programs": programs, "operands": operands, "seconds": 0, "transfers": False}

    def compile_kernels(self, operations: list[str]) -> None:
        """Fills the caches of the driver, CuPy and torch.compile on all cores, and draws the data meanwhile."""
        jobs = [work for _, work in self.jobs]
        requests = [self.population_request(formulas.population(100), ROWS)] if self.wants("formulas") else []
        requests += [self.request(work, work.sizes[0]) for work in jobs]
        requests += [{"ask": "contract", "operation": operation, "runs": 1} for operation in operations]
        waiting = iter(requests)

        def compile_ours() -> None:
            with contextlib.closing(Server(self.command)) as server:
                for request in waiting:
                    server.ask(**request)

        ours, cupy = max(1, self.options.threads * 3 // 4), max(1, self.options.threads // 4)
        spawn = multiprocessing.get_context("spawn")
        with ThreadPoolExecutor(ours) as threads, ProcessPoolExecutor(cupy, spawn) as processes:
            for k in range(cupy):
                processes.submit(compile_cupy, [work for work in jobs if "cupy" in work.peers][k::cupy])
            for _ in range(ours):
                threads.submit(compile_ours)
            with ThreadPoolExecutor(6) as drawing:
                for operand in {
                    (x, size) for work in jobs for x in work.operands for size in self.sizes(work).values()
                }:
                    drawing.submit(self.data.array, *operand)
                for work in (work for work in jobs if "torch" in work.peers):
                    peers.guarded(run_peer, "torch", work, self.data, work.sizes[0])
            for work in (work for work in jobs if "compiled" in work.peers):
                peers.guarded(run_peer, "compiled", work, self.data, self.sizes(work)["largest"])

    def measure_peer(self, name: str, work: Job, size: int, ours: Json, transfers: bool) -> Json:
        if name == "faer":
            files = [self.data.file(operand, size) for operand in work.operands]
            measured = self.faer.ask(routine=work.peers[name], operands=files, seconds=self.seconds)
            if (sample := measured.pop("sample", None)) and "sample" in ours:
                peers.compare(ours["sample"], sample["count"], sample["numbers"])
            return measured
        library, arrays = peers.library(name), [self.data.array(operand, size) for operand in work.operands]
        try:
            return library.measure(
                library.function(work.operands, work.peers[name]), arrays, ours, self.seconds, transfers
            )
        finally:
            library.release()

    def settle(self, row: Json) -> None:
        # The threads of BLAS spin for a while after its work, which would slow the next library.
        if not self.on_device and not self.options.quick and row["tier"] == "large":
            time.sleep(0.05)

    def measure_job(self, group: str, work: Job) -> None:
        for tier, size in self.sizes(work).items():
            transfers = self.on_device and tier != "largest"
            row: Json = {"job": work.name, "group": group, "goal": work.goal, "tier": tier, "size": size, "peers": {}}
            request = self.request(work, size, self.seconds, transfers)
            self.settle(row)
            ours = row["ours"] = self.ours.ask(**request)
            for name in self.libraries:
                # torch.compile takes seconds for each size.
                if name in work.peers and (name != "compiled" or tier == "largest"):
                    if name == "faer":
                        self.settle(row)
                    measured = peers.guarded(self.measure_peer, name, work, size, ours, transfers)
                    row["peers"][name] = measured | {"code": work.peers[name]}
            if sample := ours.pop("sample", None):
                row["bytes_moved"] = 8 * (sample["count"] + size * len(work.operands))
            self.results["rows"].append(row)

    def measure_formulas(self) -> None:
        counts, rows = ((5, 50), 100) if self.options.quick else ((100, 10_000), ROWS)
        arrays = [self.data.array(name, rows) for name in formulas.OPERANDS]
        for tier, count in zip(TIERS, counts, strict=False):
            population = formulas.population(count)
            ours = self.ours.ask(**self.population_request(population, rows) | {"seconds": 2 * self.seconds})
            name, sampled = ("torch", FORMULAS_IN_PYTORCH) if self.on_gpu else ("numpy", count)
            peer = peers.guarded(formulas.measure_peer, name, population, sampled, arrays, ours)
            if sample := ours.pop("sample", None):
                ours["invalid"] = sample["numbers"].count(None)
            node_rows = rows * sum(formula.operations for formula in population)
            row = {"job": "formulas", "group": "programs", "goal": "formulas", "tier": tier, "size": count}
            self.results["rows"].append(row | {"node_rows": node_rows, "ours": ours, "peers": {name: peer}})

    def measure_first_result(self) -> None:
        """From the start of a process to its answer."""
        request = self.request(job("first result", STREAM, term=ten_nodes()), 10_000) | {"ask": "once"}
        with contextlib.closing(
            Server(self.command, os.environ | {"CUDA_CACHE_DISABLE": "1", "MATHBLOCKS_CACHE_MIB": "0"})
        ) as fresh:
            start = time.perf_counter()
            answer = fresh.ask(**request)
            self.results["first_result"] = answer if "error" in answer else {"seconds": time.perf_counter() - start}

    def all(self) -> None:
        described = self.ours.ask(ask="describe")
        if "error" in described:
            sys.exit(described["error"])
        self.results |= {"worker": described["worker"], "processor": processor()}
        operations = described["operations"] if self.wants("contracts") else []
        if self.on_gpu:
            self.compile_kernels(operations)
            size = STREAM[0] * 3 if self.options.quick else STREAM[2]
            self.results["copy"] = peers.guarded(peers.copy_bandwidth, size, self.seconds)
            self.save("kernels compiled")
        if self.on_device and self.wants("first result"):
            self.measure_first_result()
            self.save("first result")
        runs = 3 if self.options.quick else 101 if self.on_device else 2001
        self.results["contracts"] = {
            name: self.ours.ask(ask="contract", operation=name, runs=runs) for name in operations
        }
        self.save(f"{len(operations)} contracts")
        if self.wants("formulas"):
            self.measure_formulas()
            self.save("formulas")
        for group, work in self.jobs:
            self.measure_job(group, work)
            loaded = {name: sys.modules[name] for name in self.libraries if name in sys.modules}
            self.results["versions"] = {name: str(module.__version__) for name, module in loaded.items()}
            self.save(work.name)

    def close(self) -> None:
        self.ours.close()
        self.faer.close()


def processor() -> str:
    with contextlib.suppress(OSError, IndexError):
        return Path("/proc/cpuinfo").read_text().split("model name")[1].splitlines()[0].strip("\t :")
    return platform.processor()
