"""Programs."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from . import _batch, _native
from ._display import html_text
from ._fit import Fitted, Options, Parameter
from ._inputs import Given, Joined, by_name
from ._numbers import reals, whole
from ._outputs import Outputs
from ._progress import Watcher
from ._resident import Resident
from ._samples import columns_by_name
from ._worker import Device
from .errors import Error, FormulaError

# How a program was read: whether as one expression, its text, the inputs declared ahead of it, and `align`.
Source = tuple[bool, str, dict[str, str], bool]


def declared(inputs: Mapping[str, str] | None) -> list[tuple[str, _native.Type]]:
    return [(name, _native.Type(text)) for name, text in (inputs or {}).items()]


def _parsed(source: Source) -> _native.Program:
    is_expression, text, inputs, align = source
    read = _native.Program.from_expression if is_expression else _native.Program.from_text
    return read(text, declared(inputs), align)


class Program:
    """A typed graph of operations with named inputs and outputs. It never changes, and threads may share it."""

    __slots__ = ("_native", "_positions", "_source", "_types")

    def __init__(self, native: _native.Program, source: Source | None = None) -> None:
        if not isinstance(native, _native.Program):
            raise TypeError("make a Program with `Program.from_text`, `from_expression`, `from_json` or `read`")
        self._native = native
        self._source = source
        self._types = dict(native.inputs())
        self._positions = {name: position for position, (name, _) in enumerate(native.outputs())}

    @classmethod
    def from_text(cls, text: str, *, inputs: Mapping[str, str] | None = None, align: bool = False) -> Program:
        """Reads the formula language. `inputs` declares types ahead of the text, as in `{"x": "vector"}`."""
        source = False, text, dict(inputs or {}), align
        return cls(_parsed(source), source)

    @classmethod
    def from_expression(cls, text: str, inputs: Mapping[str, str] | None = None, *, align: bool = False) -> Program:
        """Reads one expression, whose output is `value`. Only those of the `inputs` that it uses are the program's."""
        source = True, text, dict(inputs or {}), align
        return cls(_parsed(source), source)

    @classmethod
    def from_json(cls, text: str) -> Program:
        return cls(_native.Program.from_json(text))

    @classmethod
    def read(cls, path: str | os.PathLike[str], *, align: bool = False) -> Program:
        """Reads a file of formulas or of JSON, as the command does."""
        try:
            return cls(_native.Program.read(path, align))
        except Error as error:
            error.args = (f"{os.fspath(path)}: {error}",)
            raise

    def to_text(self) -> str:
        return self._native.to_text()

    def to_json(self) -> str:
        return self._native.to_json()

    @property
    def inputs(self) -> dict[str, str]:
        """The type of each input."""
        return {name: str(kind) for name, kind in self._types.items()}

    @property
    def outputs(self) -> dict[str, str]:
        """The type of each output."""
        return {name: str(kind) for name, kind in self._native.outputs()}

    @property
    def parameters(self) -> dict[str, Parameter]:
        """Those of the inputs that have a default."""
        return {name: Parameter(*numbers) for name, *numbers in self._native.parameters()}

    def with_defaults(self, defaults: Mapping[str, float] | None = None, /, **named: float) -> Program:
        """The same program with other defaults for some parameters."""
        given = by_name(defaults, named, ())
        return Program(self._native.with_defaults([(name, reals(number).item()) for name, number in given.items()]))

    @property
    def gates(self) -> list[str]:
        return self._native.gates()

    @property
    def fingerprint(self) -> str:
        """A hash of what the program computes. Programs are equal if their fingerprints are."""
        return self._native.fingerprint()

    def explain(self, inputs: Any = None, /, *, dot: bool = False) -> str:
        """Its types, fused steps and memory, or with `dot` a Graphviz graph. Any `inputs` settle open sizes."""
        given = Given(self._types, by_name(inputs, {}, self._types), "cpu")
        return self._native.explain(given.joined(self._native), dot)

    def run(
        self, inputs: Any = None, /, *, device: Device | None = None, on_device: bool = False, **named: Any
    ) -> Outputs:
        """Runs once, on a mapping from names to data, on the columns of a DataFrame, or on keywords.

        Without a `device` it runs where its arrays lie. If one lies on that GPU, or with `on_device`, the arrays
        among the outputs stay there.
        """
        given = Given(self._types, by_name(inputs, named, self._types), device)
        values, worker, joined = given.values, given.worker, None
        if given.tables:
            joined = Joined(self._native, given.tables)
            values += joined.values
        if on_device or given.has_device_arrays:
            ran = worker._native.compile_in_place(self._native).run(values)
        else:
            ran = worker._native.run(self._native, values)
        return Outputs(self, ran, values, worker, joined)

    def compile(
        self, inputs: Any = None, /, *, device: Device | None = None, on_device: bool = False, **named: Any
    ) -> Resident:
        """Makes the program resident, with these inputs. The arguments are those of `run`."""
        return Resident(self, by_name(inputs, named, self._types), device, on_device)

    def run_batch(
        self,
        inputs: Any = None,
        /,
        *,
        device: Device | None = None,
        where: str | None = None,
        largest: tuple[str, int] | None = None,
        smallest: tuple[str, int] | None = None,
        keep_rows: bool = True,
        aggregate: str | Iterable[str] = (),
        histograms: Mapping[str, Sequence[float]] | None = None,
        on_device: bool | None = None,
        progress: Watcher = False,
        **named: Any,
    ) -> _batch.BatchOutputs:
        """Runs once for each sample. An input with one more axis than its kind is a column, and a `range` is the index.

        `where` names a boolean output, and `largest` or `smallest` a scalar one with a count: only those samples are
        kept. `aggregate` and `histograms`, which gives edges, sum up outputs over all samples. The outputs stay on a
        GPU if `on_device`, which by default they do if a column lies there and all samples and only numbers are kept.
        """
        request = _batch.Request.of(where, largest, smallest, keep_rows, aggregate, histograms or {})
        return _batch.run(self, columns_by_name(inputs, named, self._types), device, request, on_device, progress)

    def fit(
        self,
        inputs: Any = None,
        /,
        *,
        device: Device | None = None,
        hold: str | Iterable[str] = (),
        steps: int | None = None,
        restarts: int = 0,
        seed: int = 0,
        **named: Any,
    ) -> Fitted:
        """Moves the parameters until the sum of the squares of the output `residual` is least.

        A parameter among the inputs starts there, and those in `hold` stay at their start. `restarts` adds random
        starts, and `steps` limits the steps from each. Raises `InvalidResultError` if no start is valid.
        """
        given = Given(self._types, by_name(inputs, named, self._types), device, stays_on_device=False)
        most = None if steps is None else min(whole(steps, "`steps`"), 2**32 - 1)
        held = [hold] if isinstance(hold, str) else list(hold)
        options = Options(held, most, whole(restarts, "`restarts`"), whole(seed, "`seed`"))
        stored, text, fitted = _native.fit(given.worker._native, self._native, given.joined(self._native), options)
        return Fitted(stored, text, Program(fitted))

    def __eq__(self, other: object) -> bool:
        return self.fingerprint == other.fingerprint if isinstance(other, Program) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __getstate__(self) -> dict[str, Any]:
        return {"json": self.to_json(), "source": self._source}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # The JSON fixes the operations' versions. The text gives messages their lines, as long as it means the same.
        native, source = _native.Program.from_json(state["json"]), state["source"]
        Program.__init__(self, native)
        with suppress(FormulaError):
            if source and (again := _parsed(source)).fingerprint() == native.fingerprint():
                Program.__init__(self, again, source)

    def __str__(self) -> str:
        return self.to_text()

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(": ".join, side.items())) for side in (self.inputs, self.outputs))
        return f"<Program ({inputs}) -> ({outputs})>"

    def _repr_html_(self) -> str:
        return html_text(self.to_text())
