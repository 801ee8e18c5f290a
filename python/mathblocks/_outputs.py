"""What a run gives."""

from __future__ import annotations

import copyreg
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native
from ._device_array import DeviceArray
from ._display import html_table, preview
from ._inputs import Joined, Named
from ._worker import Worker, worker_for
from .errors import InvalidResultError, OutOfMemoryError

if TYPE_CHECKING:
    from ._program import Program


def _pickled_value(value: _native.Value) -> tuple[Any, ...]:
    if value.invalid_reason is None and value.type.kind in ("vector", "matrix", "series", "frame"):
        return _native.Value, (value.data(), value.type)
    return _native.Value.from_json, (value.to_json(),)


copyreg.pickle(_native.Type, lambda declared: (_native.Type, (str(declared),)))
copyreg.pickle(_native.Value, _pickled_value)


def explained(program: Program, inputs: Named, output: str, reason: str, worker: Worker) -> InvalidResultError:
    """The error for an invalid output. All devices give the same bits, so the CPU can replay it to find the place."""
    cpu = worker if worker.device == "cpu" else worker_for("cpu")
    try:
        found = cpu._native.diagnose(program._native, inputs, output)
    except OutOfMemoryError:
        found = None
    message, reason, (line, row, column, element) = found or (reason, reason, [None] * 4)
    error = InvalidResultError(f"output `{output}` is invalid: {message}")
    error.output, error.reason, error.line, error.element, error.cell = output, reason, line, element, (row, column)
    return error


class Outputs(Mapping[str, Any]):
    """The outputs of a run, by name. Reading an invalid one raises `InvalidResultError`, and the others are unharmed.

    Arrays of real numbers cannot be written, since the digest is made from them; `copy()` gives one that can.
    Two mappings are equal if their digests are.
    """

    __slots__ = ("_inputs", "_joined", "_known", "_program", "_values", "_worker")

    def __init__(
        self,
        program: Program,
        ran: tuple[list[_native.Value], bool],
        inputs: Named,
        worker: Worker,
        joined: Joined | None,
    ) -> None:
        self._program = program
        self._values, are_valid = ran
        self._worker = worker
        self._joined = joined
        # A diagnosis needs the inputs as they are now, and the caller may fill the same arrays again.
        self._inputs = [] if are_valid else [(name, value.snapshot(program._types[name])) for name, value in inputs]
        # The tables and the errors that have been made.
        self._known: dict[str, Any] = {}

    def _read(self, name: str, *, takes: bool) -> Any:
        value = self._values[self._program._positions[name]]
        reason = value.invalid_reason
        if name in self._known:
            known = self._known[name]
        elif reason is not None:
            known = self._known[name] = explained(self._program, self._inputs, name, reason, self._worker)
        elif value.is_on_device:
            return DeviceArray(value, self._worker)
        elif self._joined is None:
            return value.take_data() if takes else value.data()
        else:
            known = self._known[name] = self._joined.label(name, value, takes=takes)
        if reason is not None:
            raise known.with_traceback(None)
        return known

    def __getitem__(self, name: str) -> Any:
        return self._read(name, takes=False)

    def __iter__(self) -> Iterator[str]:
        return iter(self._program._positions)

    def __len__(self) -> int:
        return len(self._values)

    def __contains__(self, name: object) -> bool:
        return name in self._program._positions

    def is_valid(self, name: str) -> bool:
        return self._values[self._program._positions[name]].invalid_reason is None

    @property
    def types(self) -> dict[str, str]:
        """The type of each output, with its sizes and its unit."""
        return {name: str(value.type) for name, value in zip(self, self._values, strict=True)}

    @property
    def digest(self) -> str:
        """The command's hash of all names, types and bits. Arrays on a GPU are downloaded for it, as they are now."""
        return self._program._native.digest(self._values)

    def __eq__(self, other: object) -> bool:
        return self.digest == other.digest if isinstance(other, Outputs) else NotImplemented

    def __getstate__(self) -> dict[str, Any]:
        known = {}
        for name in self:
            try:
                data = self[name]
            except InvalidResultError as error:
                data = error
            if not isinstance(data, np.ndarray | DeviceArray):
                known[name] = data
        values = [value.snapshot(value.type) for value in self._values]
        return {"program": self._program, "values": values, "known": known}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Outputs.__init__(self, state["program"], (state["values"], True), [], worker_for("cpu"), None)
        self._known = state["known"]

    def _rows(self) -> list[tuple[str, str, str]]:
        def shown(value: _native.Value) -> str:
            if value.invalid_reason is not None:
                return f"invalid: {value.invalid_reason}"
            return f"on {self._worker.device}" if value.is_on_device else preview(value.data())

        return [(name, str(value.type), shown(value)) for name, value in zip(self, self._values, strict=True)]

    def __repr__(self) -> str:
        return "\n".join(["Outputs:", *(f"  {name}: {kind} = {shown}" for name, kind, shown in self._rows())])

    def _repr_html_(self) -> str:
        return html_table(("output", "type", "value"), self._rows())
