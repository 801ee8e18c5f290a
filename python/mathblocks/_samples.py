"""Telling the inputs that vary from sample to sample from those that all samples share."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from . import _native
from ._frames import is_data_frame, library_of, numbers_of, rank_of
from ._inputs import by_name, in_input, type_of
from .errors import InputError

# The axes of one value's array. Points, edges and runs are its rows.
RANKS = {"scalar": 0, "boolean": 0, "complex": 0, "vector": 1, "series": 1, "boolean-vector": 1, "complex-vector": 1}


def columns_by_name(inputs: Any, named: Mapping[str, Any], wanted: Iterable[str]) -> Mapping[str, Any]:
    """As `by_name`, where each row of a DataFrame is a sample."""
    if is_data_frame(inputs):
        inputs = {name: inputs[name] for name in wanted if name in inputs.columns}
    return by_name(inputs, named, wanted)


def _rank(data: Any) -> int:
    if library_of(data):
        return rank_of(data) if is_data_frame(data) else 1
    if isinstance(data, list | tuple | range):
        return 1 + (_rank(data[0]) if len(data) else 0)
    return len(data.shape) if hasattr(data, "shape") else np.ndim(data)


class Samples:
    """The inputs of a batch or a study. Data with one more axis than its input's kind is a column."""

    def __init__(self, types: Mapping[str, _native.Type], inputs: Mapping[str, Any]) -> None:
        self.shared: dict[str, Any] = {}
        self.columns: dict[str, Any] = {}
        self.indices: dict[str, range] = {}
        # The pandas Index that all labelled columns have.
        self.labels: Any = None
        for name, data in inputs.items():
            kind = type_of(types, name).kind
            try:
                if isinstance(data, range) and kind == "scalar" and data.step == 1 and data.start >= 0:
                    self._add_indices(name, data)
                elif _rank(data) > RANKS.get(kind, 2):
                    self.columns[name] = self._without_labels(data)
                else:
                    self.shared[name] = data
            except InputError as error:
                raise in_input(name, error) from None

    def _add_indices(self, name: str, indices: range) -> None:
        if indices.stop > 2**53:
            raise InputError("an index is at most 2^53")
        if self.indices:
            self.columns[name] = np.arange(indices.start, indices.stop)
        else:
            self.indices[name] = range(indices.start, max(indices.start, indices.stop))

    def _without_labels(self, column: Any) -> Any:
        if library_of(column) == "pandas":
            if self.labels is not None and not self.labels.equals(column.index):
                raise InputError("its labels differ from those of the other columns; join the columns first")
            self.labels = column.index
        return numbers_of(column) if library_of(column) and not is_data_frame(column) else column
