"""Studies: one program on more samples than could be stored."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _native
from ._batch import ranking
from ._device_array import borrow, home_of
from ._inputs import Given, in_input
from ._numbers import reals, whole
from ._program import Program
from ._progress import Watcher, watching
from ._report import Report
from ._samples import Samples, columns_by_name
from ._worker import Device, worker_for
from .errors import InputError

Path = str | os.PathLike[str]
Devices = Device | Sequence[Device]


@dataclass
class Questions:
    """What the native module is asked about the samples."""

    by: str | None
    quantiles: list[tuple[str, float]]
    histograms: list[tuple[str, float, float, int]]
    largest: tuple[str, int] | None
    smallest: tuple[str, int] | None
    skip_invalid: bool


@dataclass
class Setting:
    """How the native module runs one call."""

    workers: list[_native.Worker]
    shard: tuple[int, int] | None
    checkpoint: Path | None
    progress: Callable[..., object] | None


@contextmanager
def _setting(
    device: Devices, shard: tuple[int, int] | None, checkpoint: Path | None, progress: Watcher
) -> Iterator[Setting]:
    devices = device.split(",") if isinstance(device, str) else device if isinstance(device, Sequence) else [device]
    workers = [worker_for(one)._native for one in devices]
    shard = shard and (whole(shard[0], "a shard", 1), whole(shard[1], "the number of shards", 1))
    with watching(progress) as report:
        yield Setting(workers, shard, checkpoint, report)


def _on_host(name: str, column: Any) -> Any:
    try:
        home = home_of(column, None)
        numbers = reals(borrow(column, home).numpy() if home else column)
        if numbers.ndim != 1:
            raise InputError("a study gives each sample one number of an input")
        return numbers
    except InputError as error:
        raise in_input(name, error) from None


class Study:
    """One program on many samples, of which it keeps a summary of each output and the best few.

    Among the `inputs`, a `range` gives each sample its index, an array for a scalar input is a column, and all else is
    shared. Or the samples are the `rows` of a CSV, Parquet or `.npy` file, whose `copied` columns go with the best.

    `quantiles` gives one or more probabilities for an output, and `histograms` its `(low, high, bins)`. `largest` or
    `smallest` is an output and a count. `by` names a whole-numbered output, whose groups are summed up too.
    """

    def __init__(
        self,
        program: Program,
        inputs: Any = None,
        /,
        *,
        rows: Path | None = None,
        copied: Iterable[str] = (),
        quantiles: Mapping[str, float | Iterable[float]] | None = None,
        histograms: Mapping[str, tuple[float, float, int]] | None = None,
        largest: tuple[str, int] | None = None,
        smallest: tuple[str, int] | None = None,
        by: str | None = None,
        skip_invalid: bool = False,
        **named: Any,
    ) -> None:
        self.program = program
        self._samples = samples = Samples(program._types, columns_by_name(inputs, named, program._types))
        self._file = None if rows is None else (os.path.abspath(rows), list(copied))
        if bool(samples.indices or samples.columns) == (rows is not None):
            raise InputError(
                "a study's samples are either a range or columns among its inputs, or the `rows` of a file"
            )
        if samples.columns and any(indices.start for indices in samples.indices.values()):
            raise InputError("the rows of columns are numbered from 0, so a range beside them must start there")
        self._questions = Questions(
            by,
            [
                (name, float(p))
                for name, given in (quantiles or {}).items()
                for p in (given if isinstance(given, Iterable) else [given])
            ],
            [(name, low, high, whole(bins, "the bins")) for name, (low, high, bins) in (histograms or {}).items()],
            ranking(largest),
            ranking(smallest),
            skip_invalid,
        )

    def _open(self) -> _native.Study:
        """The library's study, which reads the caller's arrays as they are now."""
        samples, program = self._samples, self.program
        shared = Given(program._types, samples.shared, "cpu").joined(program._native)
        columns = [(name, _on_host(name, column)) for name, column in samples.columns.items()]
        indices = None
        for name, numbers in samples.indices.items():
            if columns:
                columns.append((name, np.arange(numbers.stop, dtype=float)))
            else:
                indices = name, numbers.start, numbers.stop
        return _native.Study(program._native, shared, indices, columns, self._file, self._questions)

    def run(self, *, device: Devices = "cpu", checkpoint: Path | None = None, progress: Watcher = False) -> Report:
        """Runs all samples, which several devices may share.

        The state is saved to a `checkpoint` every few seconds and on Ctrl-C, and the same call resumes from it.
        """
        with _setting(device, None, checkpoint, progress) as setting:
            return Report(self._open().run(setting), self._questions.skip_invalid)

    def run_shard(
        self,
        part: int,
        parts: int,
        *,
        device: Devices = "cpu",
        checkpoint: Path | None = None,
        progress: Watcher = False,
    ) -> StudyState:
        """Runs the `part`-th of so many equal `parts`, counted from 1. `finish` joins the states."""
        with _setting(device, (part, parts), checkpoint, progress) as setting:
            return StudyState(self._open().first_pass(setting))

    def finish(self, states: Iterable[StudyState], *, device: Devices = "cpu", progress: Watcher = False) -> Report:
        """Merges the states of all shards, in any order, and replays the samples to make the quantiles exact."""
        with _setting(device, None, None, progress) as setting:
            state = self._open().finish(setting, StudyState.merge(states)._native)
        return StudyState(state).report(skip_invalid=self._questions.skip_invalid)

    def _replay(self, state: StudyState, part: int, parts: int, device: Devices) -> str:
        """One shard's counts for the round that a merged state has started."""
        with _setting(device, (part, parts), None, False) as setting:
            return self._open().replay(setting, state._native)

    def __repr__(self) -> str:
        samples = self._samples
        sources = [f"{name} in {indices}" for name, indices in samples.indices.items()] + list(samples.columns)
        return f"<Study of {self.program!r} over {self._file[0] if self._file else ', '.join(sources)}>"


class StudyState:
    """The exact counts and sums of some of a study's samples: what a shard gives, and what a checkpoint holds."""

    def __init__(self, native: _native.State) -> None:
        self._native = native

    @classmethod
    def read(cls, path: Path) -> StudyState:
        return cls(_native.State.read(path))

    def write(self, path: Path) -> None:
        """Writes a checkpoint. It replaces only one of the same study whose samples are all in this state."""
        self._native.write(path)

    @classmethod
    def from_json(cls, text: str) -> StudyState:
        return cls(_native.State.from_json(text))

    def to_json(self) -> str:
        return self._native.to_json()

    @classmethod
    def merge(cls, states: Iterable[StudyState]) -> StudyState:
        """Joins states of one study that share no sample. Their order leaves no trace."""
        natives = [state._native for state in states]
        if not natives:
            raise InputError("there is no state to merge")
        return cls(natives[0].merged(natives[1:]))

    @property
    def samples(self) -> range:
        """Those of the whole study."""
        return range(*self._native.samples())

    @property
    def gaps(self) -> list[range]:
        """The samples of the study that it lacks."""
        return [range(*gap) for gap in self._native.gaps()]

    def report(self, *, skip_invalid: bool = False) -> Report:
        """What it says so far. Quantiles are intervals until `Study.finish` has replayed the samples."""
        return Report(self._native.report(skip_invalid), skip_invalid)

    def __reduce__(self) -> tuple[Any, ...]:
        return StudyState.from_json, (self.to_json(),)

    def __repr__(self) -> str:
        return f"<StudyState of {len(self.samples) - sum(map(len, self.gaps)):,} of {len(self.samples):,} samples>"
