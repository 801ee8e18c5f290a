"""The labels of pandas and polars as the library's, which joins tables by them, and back again for the results."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._frames import Parts, is_default, library_of
from .errors import InputError

SECOND = 10**9
NANOSECONDS = {"D": 86_400 * SECOND, "s": SECOND, "ms": 10**6, "us": 10**3, "ns": 1}

Table = tuple[str, _native.Value, _native.Index | None, _native.Index | None]


def _moments(labels: Any) -> tuple[NDArray[Any], NDArray[Any]] | None:
    """Dates on their own clock and in UTC, which are one array where they have no zone."""
    if hasattr(labels, "time_unit") or str(labels.dtype).startswith("Date"):
        has_zone = getattr(labels.dtype, "time_zone", None) is not None
        utc = labels.to_numpy()
        return labels.dt.replace_time_zone(None).to_numpy() if has_zone else utc, utc
    if type(labels).__name__ == "PeriodIndex":
        labels = labels.to_timestamp()
    if type(labels).__name__ != "DatetimeIndex":
        return None
    clock = labels.tz_localize(None).to_numpy()
    return clock, clock if labels.tz is None else labels.tz_convert(None).to_numpy()


def _are_numbers(labels: Any) -> bool:
    return getattr(labels.dtype, "kind", "O") in "iuf"


def _ascend(labels: Any) -> bool:
    """Whether they are numbers that may order the rows, as years or positions do."""
    limit = 2**63 if labels.dtype.kind != "f" else 2**63 / SECOND
    return labels.is_monotonic_increasing and (len(labels) == 0 or max(-int(labels[0]), int(labels[-1])) + 1 < limit)


def _index(labels: Any, are_rows: bool, are_counts: bool) -> _native.Index:
    moments = _moments(labels)
    if moments is not None:
        clock, utc = moments
        if np.isnat(utc).any():
            raise InputError("a date among the labels is missing")
        # As in files, days are the same days in every time zone.
        is_utc = clock is not utc and bool((clock != clock.astype("datetime64[D]")).any())
        tick = NANOSECONDS[np.datetime_data(clock.dtype)[0]]
        return _native.Index.of_ticks((utc if is_utc else clock).view(np.int64), tick, "utc" if is_utc else "clock")
    if are_counts and labels.dtype.kind == "f":
        return _native.Index.of_ticks(np.rint(labels.to_numpy(np.float64) * SECOND).astype(np.int64), 1, "count")
    if are_counts:
        return _native.Index.of_ticks(labels.to_numpy(np.int64), SECOND, "count")
    return _native.Index.of_texts([str(label) for label in labels.to_list()], are_rows and not _are_numbers(labels))


@dataclass
class Axis:
    labels: Any
    index: _native.Index
    are_rows: bool


class Labels:
    """The labels of the tables of one run. Results come back in the library of the first."""

    def __init__(self, tables: dict[str, tuple[Parts, _native.Value]]) -> None:
        self.library = next(iter(tables.values()))[0].library
        self.axes: list[Axis] = []
        rows = [parts.rows for parts, _ in tables.values() if parts.rows is not None]
        # Beside dates or names, numbers name assets. Shuffled ones are names too, so the rows keep their order.
        self._are_numbers = all(map(_are_numbers, rows))
        self._are_counts = self._are_numbers and all(map(_ascend, rows))
        self.tables: list[Table] = []
        for name, (parts, value) in tables.items():
            try:
                self.tables.append((name, value, self._add(parts.rows, True), self._add(parts.columns, False)))
            except InputError as error:
                raise InputError(f"input `{name}`: {error}") from None

    def _add(self, labels: Any, are_rows: bool) -> _native.Index | None:
        if labels is None or is_default(labels) and not (are_rows and self._are_numbers):
            return None
        for axis in self.axes:
            is_alike = type(axis.labels) is type(labels) and axis.labels.dtype == labels.dtype
            if is_alike and axis.are_rows == are_rows and axis.labels.equals(labels):
                return axis.index
        self.axes.append(Axis(labels, _index(labels, are_rows, are_rows and self._are_counts), are_rows))
        return self.axes[-1].index

    def _restored(self, index: _native.Index | None) -> Any:
        """Labels of the results' library, as the inputs spelt them."""
        if index is None:
            return None
        module = sys.modules[self.library]
        make = module.Index if self.library == "pandas" else module.Series
        axes = [axis for axis in self.axes if (axis.index.scale is None) == (index.scale is None)]
        is_own = [(library_of(axis.labels) or "pandas") == self.library for axis in axes]
        for axis, own in zip(axes, is_own, strict=True):
            if own and axis.index.equals(index):
                return axis.labels
        positions = index.positions_in([axis.index for axis in axes]) or []
        owners = np.searchsorted(np.cumsum([len(axis.labels) for axis in axes]), positions, "right")
        used = [axes[owner].labels for owner in np.unique(owners)] or [axes[0].labels]
        name = used[0].name
        if index.scale in ("clock", "utc") and (len({str(labels.dtype) for labels in used}) > 1 or not all(is_own)):
            unit = "us" if index.ticks(NANOSECONDS["us"]) is not None else "ns"
            dates = make(np.asarray(index.ticks(NANOSECONDS[unit])).view(f"datetime64[{unit}]")).rename(name or "")
            if index.scale == "clock":
                return dates
            return dates.tz_localize("UTC") if self.library == "pandas" else dates.dt.replace_time_zone("UTC")
        if not all(is_own) or len({str(axis.labels.dtype) for axis in axes}) > 1:
            every = [label for axis in axes for label in axis.labels.to_list()]
            return make([every[position] for position in positions]).rename(name or "")
        if self.library == "polars":
            return module.concat([axis.labels for axis in axes]).gather(positions)
        return axes[0].labels.append([axis.labels for axis in axes[1:]]).take(positions).set_names(used[0].names)

    def table(self, name: str, cells: NDArray[Any], rows: _native.Index | None, columns: _native.Index | None) -> Any:
        """A result as a Series or a DataFrame. In polars, the labels of the rows are a first column."""
        module = sys.modules[self.library]
        down, across = self._restored(rows), self._restored(columns)
        if self.library == "pandas" and cells.ndim == 1:
            return module.Series(cells, down, name=name, copy=False)
        if self.library == "pandas":
            return module.DataFrame(cells, down, across, copy=False)
        if cells.ndim == 1 and down is None:
            return module.Series(name, cells, nan_to_null=True)
        names = [name] if cells.ndim == 1 else None if across is None else [str(label) for label in across]
        frame = module.DataFrame(cells.reshape(len(cells), -1), schema=names, orient="row", nan_to_null=True)
        if down is None:
            return frame
        heading = down.name or "label"
        return frame.insert_column(0, down.rename(f"{heading}_" if heading in frame.columns else heading))
