"""A caller's data as the values of a run."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from . import _native
from ._device_array import DeviceArray, borrow, home_of
from ._frames import Parts, is_data_frame, library_of, parts_of, split
from ._labels import Labels
from ._numbers import doubles
from ._worker import Device, Worker, worker_for
from .errors import InputError

Named = list[tuple[str, _native.Value]]

# The kinds that a table can give, and those that can lie on a device, each with its number of axes.
TABLE_RANKS = {"vector": 1, "series": 1, "boolean-vector": 1, "matrix": 2, "frame": 2}
DEVICE_RANKS = {"vector": 1, "series": 1, "complex-vector": 1, "matrix": 2, "frame": 2, "complex-matrix": 2}
CELLS = {1: _native.Type("series"), 2: _native.Type("frame")}


def by_name(inputs: Any, named: Mapping[str, Any], wanted: Iterable[str]) -> Mapping[str, Any]:
    """The inputs of a call, from a mapping or the wanted columns of a DataFrame, and from keywords."""
    if type(inputs) is dict and not named:
        return inputs
    if is_data_frame(inputs):
        inputs = split(inputs, wanted)
    elif inputs is not None and not isinstance(inputs, Mapping):
        raise InputError(f"the inputs are a mapping from names to data, or a DataFrame, and no {type(inputs).__name__}")
    for name in named.keys() & (inputs or {}).keys():
        raise InputError(f"input `{name}` is given twice")
    return {**(inputs or {}), **named}


def type_of(types: Mapping[str, _native.Type], name: str) -> _native.Type:
    try:
        return types[name]
    except KeyError:
        known = ", ".join(f"`{name}`" for name in list(types)[:20]) or "none"
        error = InputError(f"the program has no input `{name}`; its inputs are {known}")
        error.suggestion = next(iter(difflib.get_close_matches(str(name), types)), None)
        raise error from None


def in_input(name: str, error: InputError) -> InputError:
    return InputError(f"input `{name}`: {error}")


def on_host(data: Any, declared: _native.Type) -> _native.Value:
    return _native.Value(data if type(data) is float else doubles(data), declared)


class Given:
    """The values that a call gives, and the worker that it runs on. Without a `device`, that is where its arrays lie.

    The values borrow the caller's arrays. Tables wait in `tables` until they are joined.
    """

    __slots__ = ("has_device_arrays", "tables", "values", "worker")

    def __init__(
        self,
        types: Mapping[str, _native.Type],
        inputs: Mapping[str, Any],
        device: Device | None,
        *,
        stays_on_device: bool = True,
    ) -> None:
        worker = None if device is None else worker_for(device)
        self.values: Named = []
        self.tables: dict[str, tuple[Parts, _native.Value]] = {}
        self.has_device_arrays = False
        for name, data in inputs.items():
            declared = type_of(types, name)
            try:
                if type(data) is np.ndarray or type(data) is float:
                    self.values.append((name, on_host(data, declared)))
                elif library_of(data) and (rank := TABLE_RANKS.get(declared.kind)):
                    parts = parts_of(data, rank)
                    self.tables[name] = parts, on_host(parts.cells, CELLS[rank])
                elif home := home_of(data, worker):
                    worker = worker or home
                    self._add_array(name, borrow(data, home), declared, stays_on_device and home is worker)
                else:
                    self.values.append((name, on_host(data, declared)))
            except InputError as error:
                raise in_input(name, error) from None
        self.worker: Worker = worker or worker_for("cpu")

    def joined(self, program: _native.Program) -> Named:
        """All the values, for a call whose results get no labels."""
        return self.values + (Joined(program, self.tables).values if self.tables else [])

    def _add_array(self, name: str, array: DeviceArray, declared: _native.Type, may_stay: bool) -> None:
        is_complex = declared.kind.startswith("complex")
        if may_stay and DEVICE_RANKS.get(declared.kind) == array.ndim and is_complex == (array.dtype.kind == "c"):
            self.values.append((name, array._value))
            self.has_device_arrays = True
        else:
            self.values.append((name, on_host(array.numpy(), declared)))


class Joined:
    """The tables of a run, once they have met by label."""

    def __init__(self, program: _native.Program, tables: dict[str, tuple[Parts, _native.Value]]) -> None:
        self._labels = Labels(tables)
        self._inputs = _native.Inputs(program, self._labels.tables)
        self.values = self._inputs.values()

    def label(self, name: str, value: _native.Value, *, takes: bool) -> Any:
        """An output as a table if it has labels or may have holes, and else as its plain data."""
        kind = value.type.kind
        rows, columns = self._inputs.indexes(name, value) if kind in TABLE_RANKS else (None, None)
        data = value.take_data() if takes else value.data()
        if rows is None and columns is None and kind not in ("series", "frame"):
            return data
        return self._labels.table(name, data, rows, columns)
