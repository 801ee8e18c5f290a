"""What all generations of a search share."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, overload

import numpy as np

from . import _native
from ._evaluate import kind_of, with_holes
from ._frames import is_data_frame
from ._generation import Candidates, Losses, Tokens
from ._inputs import Given, Named, by_name
from ._labels import Labels
from ._numbers import whole
from ._outputs import Outputs
from ._program import Program
from ._worker import Device, worker_for
from .errors import InputError

WITHOUT_HOLES = {"series": _native.Type("vector"), "frame": _native.Type("matrix")}
# A search has one table, or a few.
MAX_KEPT_TABLES = 16


def _values(inputs: Mapping[str, Any], declared: Mapping[str, str]) -> Named:
    """Copies of the data. As for the command's populations, it is series and frames only if it has a hole."""
    kinds = with_holes({name: kind_of(data) for name, data in inputs.items()}) | dict(declared)
    types = {name: _native.Type(kind) for name, kind in kinds.items()}
    given = Given(types, inputs, "cpu")
    values = given.values
    if given.tables:
        joined = _native.Inputs.join(Labels(given.tables).tables)
        values += [(name, _native.Value(value.data(), types[name])) for name, value in joined]
    values = [(name, value.snapshot(value.type)) for name, value in values]
    cells = {name: value for name, value in values if name not in declared and value.type.kind in WITHOUT_HOLES}
    if any(np.isnan(value.data()).any() for value in cells.values()):
        return values
    plain = {name: _native.Value(value.data(), WITHOUT_HOLES[value.type.kind]) for name, value in cells.items()}
    return list((dict(values) | plain).items())


class Context:
    """Data, definitions and one loss, against which generations are scored. A copy of the data stays on the device.

    The text is a loss around the name `candidate`, such as `mean((candidate - y) ^ 2)`, perhaps after functions and
    definitions. Arrays and tables are vectors and matrices, unless one has a hole or the text declares them otherwise.
    `types` gives some of them another type, as in `{"mass": "vector<0, 1, 0, 0>"}`.
    """

    def __init__(
        self,
        text: str,
        inputs: Any = None,
        /,
        *,
        device: Device = "cpu",
        types: Mapping[str, str] | None = None,
        align: bool = False,
        **named: Any,
    ) -> None:
        data = by_name(inputs, named, inputs.columns if is_data_frame(inputs) else ())
        self.__setstate__({"text": text, "values": _values(data, types or {}), "align": align, "device": device})

    def __getstate__(self) -> dict[str, Any]:
        return self._state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._state = state
        self._worker = worker_for(state["device"])
        self._forks = -1
        self._open()

    def _open(self) -> _native.Context:
        """The library's context, which a forked child makes again."""
        if self._forks != _native.forks():
            state = self._state
            self._native = _native.Context(self._worker._native, state["text"], state["values"], state["align"])
            self._tables: dict[tuple[str, ...], _native.TokenTable] = {}
            self._forks = _native.forks()
        return self._native

    def _taken(self, candidates: Candidates) -> Any:
        """The candidates as the native module takes them."""
        if not isinstance(candidates, Tokens):
            return texts_of(candidates)
        native = self._open()
        table = self._tables.get(candidates.table)
        if table is None:
            if len(self._tables) >= MAX_KEPT_TABLES:
                self._tables.clear()
            table = self._tables[candidates.table] = native.token_table(candidates.table)
        return table, candidates.tokens, candidates.offsets, candidates.constants

    def score(self, candidates: Candidates) -> Losses:
        """The loss of each candidate, which is the one that it gives alone. A bad candidate harms no other."""
        return Losses(*self._open().score(self._taken(candidates)))

    @overload
    def fit(self, candidates: Tokens, *, steps: int = 10) -> tuple[Losses, Tokens]: ...
    @overload
    def fit(self, candidates: Candidates, *, steps: int = 10) -> tuple[Losses, Any]: ...
    def fit(self, candidates: Candidates, *, steps: int = 10) -> tuple[Losses, Any]:
        """Fits each candidate's numbers, and gives the losses and the fitted candidates, as texts or tokens again."""
        scored, fitted = self._open().fit(self._taken(candidates), min(whole(steps, "`steps`"), 2**32 - 1))
        if isinstance(candidates, Tokens):
            fitted = Tokens(candidates.table, candidates.tokens, candidates.offsets, fitted)
        return Losses(*scored), fitted

    def text(self, tokens: Tokens, candidate: int) -> str:
        """One candidate as an expression, which gives the same loss."""
        return _native.Context.text(self._taken(tokens), range(len(tokens))[candidate])

    def run(self, candidate: str) -> Outputs:
        """Runs one candidate alone. Its loss is the output `value`, whose error says where it becomes invalid."""
        native, values = self._open().program(candidate)
        program = Program(native)
        used = [(name, value) for name, value in values if name in program._types]
        return Outputs(program, self._worker._native.run(native, used), used, self._worker, None)

    def __repr__(self) -> str:
        inputs = ", ".join(f"{name}: {value.type}" for name, value in self._state["values"])
        return f"<Context on {self._worker.device} ({inputs}): {self._state['text'].strip().splitlines()[-1].strip()}>"


def texts_of(candidates: Any) -> list[str]:
    if isinstance(candidates, str):
        raise InputError("a generation is a list of texts, and this is one text")
    return list(candidates)
