"""The other libraries: how each gets its operands, and is timed and weighed."""

import importlib
import re
import statistics
import time
import tracemalloc
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import scipy.sparse

from . import recipes
from .data import Array, size_in_bytes
from .server import Json

ON_CPU = ["numpy", "scipy", "bottleneck", "numexpr", "faer"]
ON_GPU = ["torch", "compiled", "cupy"]
SCIENCE = "fft linalg ndimage optimize signal sparse.csgraph spatial special stats".split()
TOLERANCE = 1e-7
"""Of the result's largest magnitude."""
PATIENCE = 4
"""Work that has taken this many times its budget is not repeated."""


def median_time(seconds: float, work: Callable[[], object]) -> float:
    """In microseconds, by the rule of the measuring programs."""
    start, times = time.perf_counter(), list[float]()
    while not times or time.perf_counter() - start < seconds * (PATIENCE if len(times) < 3 else 1):
        before = time.perf_counter()
        work()
        times.append(time.perf_counter() - before)
    return statistics.median_low(times) * 1e6


class Library:
    """One that works on NumPy's arrays."""

    def __init__(self, science: str = "scipy", **names: Any) -> None:
        self.science, self.names = science, vars(recipes) | names
        self.functions: dict[str, Callable[..., Array]] = {}

    def function(self, operands: list[str], expression: str) -> Callable[..., Array]:
        source = f"lambda {', '.join(operands)}: {expression}"
        if source not in self.functions:
            # Each part is imported for the job that names it, so a broken one fails no other.
            for part in SCIENCE:
                if re.search(rf"(?<![.\w]){(name := part.split('.')[-1])}\b", expression):
                    self.names[name] = importlib.import_module(f"{self.science}.{part}")
            self.functions[source] = self.prepare(eval(source, self.names))
        return self.functions[source]

    def prepare(self, function: Callable[..., Array]) -> Callable[..., Array]:
        return function

    def upload(self, array: Array) -> Array:
        return array

    def download(self, array: Array) -> Array:
        return np.asarray(array)

    def flatten(self, array: Array) -> Array:
        return np.ravel(array)

    def wait(self) -> None:
        pass

    def release(self) -> None:
        """Gives spare device memory back."""

    def peak(self, work: Callable[[], Array]) -> tuple[Array, int]:
        """A result, and the most bytes that were allocated for it at once."""
        tracemalloc.start()
        try:
            return work(), tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    def time(self, seconds: float, work: Callable[[], object]) -> float:
        return median_time(seconds, work)

    def measure(self, work: Callable[..., Array], arrays: list[Array], ours: Json, seconds: float, copy: bool) -> Json:
        """With `copy`, it is also timed from the host's memory to the host's memory."""
        operands = [self.upload(array) for array in arrays]
        result, peak = self.peak(lambda: work(*operands))
        measured: Json = {"memory": peak + sum(map(size_in_bytes, arrays))}
        if "sample" in ours:
            flat = self.flatten(result)
            numbers = self.download(flat[:: ours["sample"]["stride"]])
            numbers = np.column_stack([numbers.real, numbers.imag]).ravel() if np.iscomplexobj(numbers) else numbers
            compare(ours["sample"], len(flat), numbers)
        measured["time"] = self.time(seconds, lambda: work(*operands))
        if copy:
            measured["time_with_transfers"] = self.time(seconds, lambda: self.download(work(*map(self.upload, arrays))))
        return measured


class GpuLibrary(Library):
    def flatten(self, array: Array) -> Array:
        return array.reshape(-1)

    def time(self, seconds: float, work: Callable[[], object]) -> float:
        def run() -> None:
            work()
            self.wait()

        run()
        return median_time(seconds, run)


class Torch(GpuLibrary):
    def __init__(self, compiled: bool) -> None:
        self.torch, self.compiled = importlib.import_module("torch"), compiled
        super().__init__(torch=self.torch, np=self.torch)

    def prepare(self, function: Callable[..., Array]) -> Callable[..., Array]:
        return self.torch.compile(function, dynamic=False) if self.compiled else function

    def upload(self, array: Array) -> Array:
        return self.torch.from_numpy(array).cuda()

    def download(self, array: Array) -> Array:
        return array.cpu().numpy()

    def wait(self) -> None:
        self.torch.cuda.synchronize()

    def release(self) -> None:
        self.torch.cuda.empty_cache()

    def peak(self, work: Callable[[], Array]) -> tuple[Array, int]:
        self.torch.cuda.reset_peak_memory_stats()
        before = self.torch.cuda.memory_allocated()
        return work(), self.torch.cuda.max_memory_allocated() - before


class CuPy(GpuLibrary):
    def __init__(self) -> None:
        self.cupy = importlib.import_module("cupy")
        super().__init__("cupyx.scipy", np=self.cupy)

    def upload(self, array: Array) -> Array:
        if scipy.sparse.issparse(array):
            parts = tuple(self.cupy.asarray(part) for part in (array.data, array.indices, array.indptr))
            return importlib.import_module("cupyx.scipy.sparse").csr_matrix(parts, shape=array.shape)
        return self.cupy.asarray(array)

    def download(self, array: Array) -> Array:
        return self.cupy.asnumpy(array)

    def wait(self) -> None:
        self.cupy.cuda.runtime.deviceSynchronize()

    def release(self) -> None:
        self.cupy.get_default_memory_pool().free_all_blocks()

    def peak(self, work: Callable[[], Array]) -> tuple[Array, int]:
        pool = self.cupy.cuda.MemoryPool()
        with self.cupy.cuda.using_allocator(pool.malloc):
            return work(), pool.total_bytes()


@cache
def library(name: str) -> Library:
    match name:
        case "numpy" | "scipy":
            return Library(np=np)
        case "bottleneck":
            return Library(bn=importlib.import_module(name))
        case "numexpr":
            return Library(ne=importlib.import_module(name))
        case "cupy":
            return CuPy()
    return Torch(compiled=name == "compiled")


def compare(ours: Json, count: int, numbers: Array) -> None:
    """Refuses a peer's result that is not ours."""
    if count != ours["count"]:
        raise ValueError(f"it has {count} elements, and we have {ours['count']}")
    expected = np.array(ours["numbers"], dtype=float)
    gap, scale = np.abs(numbers - expected).max(), np.abs(expected).max()
    if not gap <= TOLERANCE * scale:
        raise ValueError(f"its values differ from ours by {gap:.3g}, where ours reach {scale:.3g}")


def guarded(measure: Callable[..., Json], *arguments: object) -> Json:
    """A library that is missing or fails loses one result, not the run."""
    try:
        return measure(*arguments)
    except Exception as error:
        return {"error": f"{type(error).__name__}: {error}"[:300]}


def copy_bandwidth(size: int, seconds: float) -> Json:
    """The bytes that a copy on the device reads and writes in a microsecond, timed as everything else is."""
    torch = library("torch")
    source = torch.names["torch"].rand(size, dtype=torch.names["torch"].float64, device="cuda")
    target = source.clone()
    return {"bandwidth": 16 * size / torch.time(seconds, lambda: target.copy_(source))}
