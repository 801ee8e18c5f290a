"""One expression on some data, whose types come from the data."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from ._frames import is_data_frame, library_of, rank_of
from ._inputs import by_name
from ._program import Program
from ._worker import Device
from .errors import FormulaError, InputError

# By the type of the elements, and then by the number of axes.
KINDS = {
    "b": ("boolean", "boolean-vector", "matrix"),
    "c": ("complex", "complex-vector", "complex-matrix"),
    "f": ("scalar", "vector", "matrix"),
}
WITH_HOLES = {"vector": "series", "matrix": "frame"}


def kind_of(data: Any) -> str:
    """The kind that data has where no program declares one. What is no data at all is refused once it is used."""
    if type(data) is float:
        return "scalar"
    if type(data) is not np.ndarray:
        if library_of(data):
            return "series" if rank_of(data) == 1 else "frame"
        if hasattr(data, "__dlpack__") and hasattr(data, "shape"):
            name = str(getattr(data, "dtype", ""))
            return KINDS["c" if "complex" in name else "b" if "bool" in name else "f"][min(len(data.shape), 2)]
        try:
            data = np.asarray(data)
        except (TypeError, ValueError):
            return "matrix"
    return KINDS.get(data.dtype.kind, KINDS["f"])[min(data.ndim, 2)]


def with_holes(kinds: Mapping[str, str]) -> dict[str, str]:
    return {name: WITH_HOLES.get(kind, kind) for name, kind in kinds.items()}


@lru_cache(maxsize=1024)
def _program(expression: str, kinds: tuple[tuple[str, str], ...]) -> Program:
    return Program.from_expression(expression, dict(kinds))


def evaluate(
    expression: str, inputs: Any = None, /, *, device: Device | None = None, on_device: bool = False, **named: Any
) -> Any:
    """The value of one expression, as a number, an array or a table that is the caller's own.

    The arguments are those of `Program.run`, but a mapping may hold more than the expression uses. Tables are series
    and frames. Arrays are vectors and matrices, unless one that is used has a hole: then all are series and frames.
    """
    data = by_name(inputs, named, inputs.columns if type(inputs) is not dict and is_data_frame(inputs) else ())

    def attempt(kinds: dict[str, str]) -> Any:
        program = _program(expression, tuple(kinds.items()))
        if named and (unused := named.keys() - program._types.keys()):
            raise TypeError(f"`{min(unused)}` is neither an option of `evaluate` nor a name in the expression")
        used = {name: data[name] for name in program._types}
        return program.run(used, device=device, on_device=on_device)._read("value", takes=True)

    kinds = {name: kind_of(item) for name, item in data.items() if isinstance(name, str)}
    try:
        return attempt(kinds)
    except (FormulaError, InputError) as error:
        # The library looks for holes as it takes the arrays, so a second look here would only cost time.
        if with_holes(kinds) == kinds:
            raise
        try:
            return attempt(with_holes(kinds))
        except FormulaError:
            raise error from None
        except InputError as second:
            raise second if isinstance(error, InputError) else error from None
