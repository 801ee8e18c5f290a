"""One program for each of many samples."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._aggregate import Aggregate
from ._device_array import DeviceArray, borrow, home_of
from ._display import html_table, preview
from ._inputs import Given, Named, in_input, on_host
from ._numbers import exact, reals, whole
from ._outputs import explained
from ._progress import Watcher, watching
from ._samples import Samples
from ._worker import Device, Worker, worker_for
from .errors import InputError, InvalidResultError, _invalid_samples

if TYPE_CHECKING:
    from ._program import Program

VECTOR = _native.Type("vector")


def ranking(choice: tuple[str, int] | None) -> tuple[str, int] | None:
    if choice is not None and (not isinstance(choice, tuple | list) or len(choice) != 2):
        raise InputError(f'the best samples are chosen by an output and a count, as in ("cost", 5), and not {choice!r}')
    return choice and (choice[0], whole(choice[1], "the count of the best samples"))


@dataclass
class Request:
    """What the native module is asked for."""

    gate: str | None
    largest: tuple[str, int] | None
    smallest: tuple[str, int] | None
    keeps_rows: bool
    aggregates: list[tuple[str, list[float]]]
    samples: tuple[int, int] | None = None
    on_device: bool = False
    progress: Callable[..., object] | None = None

    @classmethod
    def of(
        cls,
        where: str | None,
        largest: tuple[str, int] | None,
        smallest: tuple[str, int] | None,
        keep_rows: bool,
        aggregate: str | Iterable[str],
        histograms: Mapping[str, Sequence[float]],
    ) -> Request:
        plain: dict[str, list[float]] = {
            name: [] for name in ([aggregate] if isinstance(aggregate, str) else aggregate)
        }
        edges = {name: reals(edges).ravel().tolist() for name, edges in histograms.items()}
        return cls(where, ranking(largest), ranking(smallest), keep_rows, list((plain | edges).items()))

    def keeps_all(self) -> bool:
        return self.keeps_rows and not (self.gate or self.largest or self.smallest)


def _column(data: Any, declared: _native.Type, worker: Worker) -> Any:
    """A column as the native module takes it. Only a column of scalars is read on a device."""
    kind = declared.kind
    if home := home_of(data, worker):
        array = borrow(data, home)
        if home is worker and kind == "scalar" and array.ndim == 1:
            return array._value
        data = array.numpy()
    if kind == "boolean":
        truths = exact(data)
        if truths.dtype != np.bool_ and not np.isin(truths, (0, 1)).all():
            raise InputError("a column of booleans holds only 0 and 1")
        return np.ascontiguousarray(truths, np.bool_).view(np.uint8)
    is_ragged = kind != "scalar" and isinstance(data, list | tuple) and len({np.shape(item) for item in data}) > 1
    if is_ragged or kind not in ("scalar", "vector", "series", "matrix", "frame"):
        return [on_host(item, declared) for item in data]
    return reals(data)


def _inputs_of(program: Program, columns: Mapping[str, Any], row: int, index: int) -> Named:
    """The inputs that are one sample's own."""
    values = []
    for name, column in columns.items():
        declared = program._types[name]
        item = index if column is None else (column.download() if isinstance(column, _native.Value) else column)[row]
        try:
            values.append((name, item if isinstance(item, _native.Value) else on_host(item, declared)))
        except InputError as error:
            raise in_input(name, error) from None
    return values


def run(
    program: Program,
    inputs: Mapping[str, Any],
    device: Device | None,
    request: Request,
    on_device: bool | None,
    progress: Watcher,
) -> BatchOutputs:
    samples = Samples(program._types, inputs)
    homes = (home_of(data, None) for data in inputs.values())
    worker = worker_for(device if device is not None else next(filter(None, homes), "cpu"))
    shared = Given(program._types, samples.shared, worker, stays_on_device=False).joined(program._native)
    columns: dict[str, Any] = dict.fromkeys(samples.indices)
    for name, data in samples.columns.items():
        try:
            columns[name] = _column(data, program._types[name], worker)
        except InputError as error:
            raise in_input(name, error) from None
    for indices in samples.indices.values():
        request.samples = indices.start, indices.stop
    kinds = {name: declared.kind for name, declared in program._native.outputs()}
    if on_device is None:
        has_device_column = any(isinstance(column, _native.Value) for column in columns.values())
        on_device = has_device_column and request.keeps_all() and set(kinds.values()) <= {"scalar", "boolean"}
    request.on_device = on_device
    with watching(progress) as request.progress:
        result = _native.run_batch(worker._native, program._native, shared, list(columns.items()), request)
    first = request.samples[0] if request.samples else 0

    def cause(output: str, index: int) -> InvalidResultError:
        try:
            own = _inputs_of(program, columns, index - first, index)
        except InputError as error:
            return InvalidResultError(str(error))
        return explained(program, shared + own, output, "it has no result", worker)

    return BatchOutputs(result, kinds, first, samples.labels, worker, cause)


def _invalid_rows(column: Any) -> NDArray[np.intp]:
    if isinstance(column, list):
        return np.flatnonzero([value.invalid_reason is not None for value in column])
    if isinstance(column, DeviceArray):
        return np.flatnonzero([] if column._value.is_finite() else ~np.isfinite(column.numpy()))
    try:
        # The library's check of a vector runs on all cores, and copies nothing.
        _native.Value(column, VECTOR)
    except InputError:
        return np.flatnonzero(np.isnan(column))
    return np.flatnonzero([])


class BatchOutputs(Mapping[str, Any]):
    """The outputs of the samples that a batch kept, with a row for each. `indices` says which samples those are.

    Reading an output raises `InvalidResultError` if it is invalid for a row, or the row has failed a gate; `filled`
    gives NaN there instead. Arrays of one shape are stacked, and others come as a list.

    A sample that could be neither kept nor rejected, since what chooses is invalid for it, is in no row. `undecided`
    counts those, and `first_undecided` has the index and the cause of the first.
    """

    def __init__(
        self,
        result: dict[str, Any],
        kinds: dict[str, str],
        first: int,
        labels: Any,
        worker: Worker,
        cause: Callable[[str, int], InvalidResultError],
    ) -> None:
        is_chosen = result["indices"] is not None
        self.indices: range | NDArray[np.int64] = (
            result["indices"] if is_chosen else range(first, first + result["rows"])
        )
        self.aggregates = {name: Aggregate(native, name) for name, native in result["aggregates"]}
        self.undecided: int = result["undecided"]
        self.first_undecided: tuple[int, str] | None = result["first_undecided"]
        self._kinds = kinds
        self._labels = labels.take(result["indices"] - first) if is_chosen and labels is not None else labels
        self._columns = {
            name: DeviceArray(column, worker) if isinstance(column, _native.Value) else column
            for name, column in zip(kinds, result["columns"], strict=True)
        }
        # They are explained now, since the caller may go on to change the inputs.
        self._errors: dict[str, InvalidResultError] = {}
        for name, column in self._columns.items():
            if len(rows := _invalid_rows(column)):
                index = int(self.indices[rows[0]])
                alone = cause(name, index)
                place = index, str(alone).removeprefix(f"output `{name}` is invalid: ")
                error = _invalid_samples(name, len(rows), place, "`filled` gives NaN for those")
                vars(error).update(vars(alone))
                self._errors[name] = error

    def _labelled(self, name: str, data: Any) -> Any:
        if self._labels is None or not isinstance(data, np.ndarray) or data.ndim > 2:
            return data
        pandas = sys.modules["pandas"]
        if data.ndim == 2:
            return pandas.DataFrame(data, self._labels, copy=False)
        return pandas.Series(data, self._labels, name=name, copy=False)

    def filled(self, name: str) -> Any:
        """An output with NaN in its invalid rows, or `None` in a list. Booleans are 0 and 1."""
        column = self._columns[name]
        if isinstance(column, list):
            column = [None if value.invalid_reason else value.data() for value in column]
            shapes = {np.shape(item) for item in column if item is not None}
            if len(shapes) == 1:
                hole = np.full(shapes.pop(), np.nan)
                column = np.array([hole if item is None else item for item in column])
        return self._labelled(name, column)

    def __getitem__(self, name: str) -> Any:
        if name in self._errors:
            raise self._errors[name].with_traceback(None)
        data = self.filled(name)
        return data != 0 if self._kinds[name] == "boolean" and not isinstance(data, DeviceArray) else data

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def is_valid(self, name: str) -> bool:
        """Whether the output is valid for every row."""
        if name not in self:
            raise KeyError(name)
        return name not in self._errors

    def _rows(self) -> list[tuple[str, str, str]]:
        def shown(name: str, column: Any) -> str:
            text = f"{len(column):,} values" if isinstance(column, list) else preview(column)
            return text if self.is_valid(name) else f"{text}, with invalid rows"

        rows = [(name, self._kinds[name], shown(name, column)) for name, column in self._columns.items()]
        return rows + [(name, "aggregate", repr(aggregate)) for name, aggregate in self.aggregates.items()]

    def __repr__(self) -> str:
        undecided = f", and {self.undecided:,} undecided samples" if self.undecided else ""
        lines = (f"  {name}: {kind} = {shown}" for name, kind, shown in self._rows())
        return "\n".join([f"BatchOutputs of {len(self.indices):,} rows{undecided}:", *lines])

    def _repr_html_(self) -> str:
        return html_table(("output", "kind", f"{len(self.indices):,} rows"), self._rows())
