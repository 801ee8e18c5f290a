"""The tables of pandas and polars, taken apart into cells and labels. This imports neither library."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._numbers import reals
from .errors import InputError


@dataclass
class Parts:
    """The labels of an axis are a pandas Index, a polars Series, or `None`."""

    library: str
    cells: NDArray[np.float64]
    rows: Any
    columns: Any


def library_of(data: Any) -> str | None:
    """The library whose Series or DataFrame this is, if any."""
    for name in ("pandas", "polars"):
        module = sys.modules.get(name)
        if module is not None and isinstance(data, module.Series | module.DataFrame):
            return name
    return None


def is_data_frame(data: Any) -> bool:
    return library_of(data) is not None and hasattr(type(data), "columns")


def is_default(labels: Any) -> bool:
    """Whether these are the positions that pandas gives where there are no labels."""
    return type(labels).__name__ == "RangeIndex" and (labels.start, labels.step) == (0, 1)


def _present(column: Any) -> tuple[NDArray[np.bool_], NDArray[Any]]:
    """Where a Series is null, and its other cells, so that no null turns its integers into floats."""
    if library_of(column) == "pandas":
        is_null = column.isna().to_numpy()
        return is_null, np.asarray(column[~is_null].to_numpy())
    return column.is_null().to_numpy(), column.drop_nulls().to_numpy()


def _holds_text(cells: NDArray[Any]) -> bool:
    return cells.dtype.kind in "OU" and len(cells) > 0 and isinstance(cells[0], str)


def _is_text(column: Any) -> bool:
    return _holds_text(_present(column)[1][:1])


def _is_time(column: Any) -> bool:
    first = _present(column.head(1))[1]
    return first.dtype.kind == "M" or any(hasattr(cell, "toordinal") for cell in first)


def numbers_of(column: Any) -> NDArray[np.float64]:
    """The cells of a Series, with NaN for a null. Text gives the numbers of groups."""
    if str(column.dtype) in ("float64", "Float64"):
        return reals(
            np.asarray(column) if library_of(column) == "polars" else column.to_numpy(np.float64, na_value=np.nan)
        )
    return _cells([column])[:, 0]


def _cells(columns: list[Any]) -> NDArray[np.float64]:
    found = [_present(column) for column in columns]
    has_text = any(_holds_text(present) for _, present in found)
    if has_text and not all(_holds_text(present) or len(present) == 0 for _, present in found):
        raise InputError("the table has columns of text beside columns of numbers; select those that are meant")
    shape = (len(columns[0]) if columns else 0, len(columns))
    cells = np.full(shape, "", object) if has_text else np.full(shape, np.nan)
    for position, (is_null, present) in enumerate(found):
        cells[~is_null, position] = present if has_text else reals(present)
    # The groups of all columns are numbered together.
    return _native.cells_of_text(list(map(str, cells.flat))).reshape(shape) if has_text else cells


def _columns(frame: Any) -> list[Any]:
    return [column for _, column in frame.items()] if library_of(frame) == "pandas" else list(frame.iter_columns())


def _key_count(frame: Any) -> int:
    """How many of the first columns are labels: none, those of the rows, or the dates and assets of a long table."""
    is_pandas = library_of(frame) == "pandas"
    if frame.shape[1] < 2 or is_pandas and not is_default(frame.index):
        return 0
    first, second = _columns(frame.iloc[:, :2] if is_pandas else frame[:, :2])
    if not (_is_time(first) or _is_text(first) and not (is_pandas and _is_text(second))):
        return 0
    return 2 if frame.shape[1] > 2 and _is_text(second) and len(first.unique()) < len(first) else 1


def split(frame: Any, wanted: Iterable[str]) -> dict[str, Any]:
    """Those of the wanted columns that a DataFrame has, each as a table with the frame's labels."""
    keys = list(frame.columns[: _key_count(frame)])
    names = [name for name in wanted if name in frame.columns and name not in keys]
    if library_of(frame) == "pandas":
        indexed = frame.set_index(keys) if keys else frame
        return {name: indexed[name] for name in names}
    return {name: frame.select([*keys, name]) if keys else frame[name] for name in names}


def _is_long_series(data: Any) -> bool:
    return library_of(data) == "pandas" and data.ndim == 1 and data.index.nlevels == 2


def rank_of(data: Any) -> int:
    """1 for what is a series where no program declares it, and 2 for a frame."""
    if not is_data_frame(data):
        return 2 if _is_long_series(data) else 1
    return 1 if data.shape[1] == 2 and _key_count(data) == 1 else 2


def _widened(long: Any) -> Any:
    """A long table of one field, with a row for each date and a column for each asset."""
    if library_of(long) == "polars":
        date, asset, field = long.columns
        repeated = long.filter(long.select(date, asset).is_duplicated()).head(1).rows()
        if repeated:
            raise InputError(f"the key {repeated[0][:2]} is repeated")
        return long.pivot(on=asset, index=date, values=field, sort_columns=True)
    if long.index.has_duplicates:
        raise InputError(f"the key {long.index[long.index.duplicated()][0]} is repeated")
    has_dates_last = _is_time(long.index.levels[1].to_series()) and not _is_time(long.index.levels[0].to_series())
    # Unstacking would round large integers where it leaves a hole.
    return type(long)(numbers_of(long), long.index).unstack(0 if has_dates_last else 1)


def parts_of(data: Any, rank: int) -> Parts:
    """The parts of a table, for an input with one or two axes."""
    library = library_of(data) or ""
    keys = _key_count(data) if is_data_frame(data) else 0
    if keys == 2 and data.shape[1] != 3:
        raise InputError("a long table gives one input; select its two key columns and one field")
    if keys and library == "pandas":
        data = data.set_index(list(data.columns[:keys]))
        data, keys = data.iloc[:, 0] if data.shape[1] == 1 and (keys == 2 or rank == 1) else data, 0
    if keys == 2 or rank == 2 and _is_long_series(data):
        data, keys = _widened(data), min(keys, 1)
    rows = data.index if library == "pandas" else data[:, 0] if keys else None
    if not is_data_frame(data):
        cells, columns = numbers_of(data), None
    elif library == "pandas":
        is_plain = all(dtype == np.float64 for dtype in set(data.dtypes))
        cells, columns = reals(data.to_numpy()) if is_plain else _cells(_columns(data)), data.columns
    else:
        data = data[:, keys:]
        is_plain = all(dtype.is_float() for dtype in data.dtypes)
        cells = reals(data.to_numpy(order="c")) if is_plain else _cells(_columns(data))
        columns = sys.modules[library].Series(data.columns)
    if rank == 1 and cells.ndim == 2:
        if cells.shape[1] != 1:
            raise InputError(f"expected one column of numbers, found {cells.shape[1]}")
        return Parts(library, cells[:, 0], rows, None)
    return Parts(library, cells.reshape(len(cells), 1) if cells.ndim < rank else cells, rows, columns)
