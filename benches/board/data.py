"""The operands. Each is drawn once for each size, and every library gets the same numbers."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

Array = Any
Draw = Callable[[Any, int], Array]


def uniform(low: float, high: float, rank: int = 1) -> Draw:
    return lambda random, n: random.uniform(low, high, (n,) * rank)


def distribution(rank: int) -> Draw:
    return lambda random, n: (weights := random.uniform(0.1, 1, (n,) * rank)) / weights.sum()


def graph(random: Any, n: int) -> Array:
    """A ring, and seven more edges from each vertex to any others."""
    sources = np.repeat(np.arange(n, dtype=np.int32), 8)
    steps = random.integers(1, n, 8 * n, dtype=np.int32)
    steps[::8] = 1
    return scipy.sparse.csr_array((random.uniform(0.1, 1, 8 * n), (sources, (sources + steps) % n)), shape=(n, n))


FEATURES = [f"x{k}" for k in range(8)]

OPERANDS: dict[str, tuple[str, Draw]] = {
    **{name: ("vector", uniform(-10, 10)) for name in ("x", "y")},
    **{name: ("vector", uniform(-2, 2)) for name in (*FEATURES, "target")},
    **{name: ("vector", distribution(1)) for name in ("p", "q")},
    **{name: ("matrix", uniform(-1, 1, 2)) for name in ("a", "b")},
    **{name: ("point-set", lambda random, n: random.normal(size=(n, 2))) for name in ("points", "others")},
    **{name: ("vector", uniform(50, 150)) for name in ("spot", "strike")},
    "years": ("vector", uniform(0.1, 2)),
    "rate": ("vector", uniform(0, 0.05)),
    "volatility": ("vector", uniform(0.1, 0.5)),
    "positive": ("vector", uniform(0.01, 10)),
    "share": ("vector", uniform(0.001, 0.999)),
    "series": ("vector", lambda random, n: np.append(0, random.normal(size=n - 1))),
    "prices": ("vector", lambda random, n: 100 * np.exp(random.normal(0, n**-0.5, n).cumsum())),
    "taps": ("vector", lambda random, _: random.uniform(-1, 1, 64)),
    "edges": ("vector", lambda *_: np.linspace(-10, 10, 257)[1:-1]),
    "mask": ("boolean-vector", lambda random, n: random.random(n) < 0.5),
    "z": ("complex-vector", lambda random, n: random.uniform(-10, 10, 2 * n).view(complex)),
    "symmetric": ("matrix", lambda random, n: (a := random.uniform(-1, 1, (n, n))) + a.T),
    "definite": ("matrix", lambda random, n: (a := random.uniform(-1, 1, (n, n))) + a.T + 2 * n * np.eye(n)),
    "generator": ("matrix", lambda random, n: random.normal(0, n**-0.5, (n, n))),
    "table": ("matrix", lambda random, n: random.normal(size=(n, 64))),
    "cost": ("matrix", uniform(0, 1, 2)),
    "joint": ("matrix", distribution(2)),
    "chain": ("matrix", lambda random, n: (a := random.random((n, n))) / a.sum(1, keepdims=True)),
    "g": ("graph", graph),
}


def size_in_bytes(array: Array) -> int:
    parts = (array.data, array.indices, array.indptr) if scipy.sparse.issparse(array) else (array,)
    return sum(int(part.nbytes) for part in parts)


class Data:
    """Arrays for the peers, and the same numbers in files for the measuring programs."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.arrays: dict[tuple[str, int], Array] = {}

    def array(self, name: str, size: int) -> Array:
        if (name, size) not in self.arrays:
            kind, draw = OPERANDS[name]
            numbers = array = draw(np.random.default_rng([zlib.crc32(name.encode()), size]), size)
            if kind == "graph":
                edges = array.tocoo()
                numbers = np.column_stack([edges.row, edges.col, edges.data])
            (numbers.astype(float) if kind == "boolean-vector" else numbers).tofile(self.folder / f"{name}-{size}")
            self.arrays[name, size] = array
        return self.arrays[name, size]

    def file(self, name: str, size: int) -> dict[str, object]:
        kind, shape = OPERANDS[name][0], self.array(name, size).shape
        sizes = shape if kind == "matrix" else shape[:1]
        return {"name": name, "input": {"kind": kind}, "sizes": sizes, "path": str(self.folder / f"{name}-{size}")}
