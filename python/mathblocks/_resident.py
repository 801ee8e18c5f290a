"""Programs that keep their plan and their inputs between runs."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from . import _native
from ._frames import Parts
from ._inputs import Given, Joined, Named, by_name
from ._outputs import Outputs
from ._worker import Device
from .errors import InputError

if TYPE_CHECKING:
    from ._program import Program


class Resident:
    """A program that is planned once. A run uploads only the inputs that it replaces, and the others keep their values.

    Data from the host is copied. An array on the GPU is read where it lies, as it is at each run. On the CPU, which
    plans nothing ahead, this only keeps the inputs. Threads may share one; each call is atomic.
    """

    def __init__(self, program: Program, inputs: Mapping[str, Any], device: Device | None, on_device: bool) -> None:
        self.program = program
        # A forked child needs a lock of its own, since a thread that it lacks may have held the parent's.
        self._locks = {_native.forks(): threading.Lock()}
        self._values: dict[str, _native.Value] = {}
        self._tables: dict[str, tuple[Parts, _native.Value]] = {}
        self._joined: Joined | None = None
        # The caller's arrays on the device. Each run borrows them again, and so waits for what was queued on them.
        self._arrays: dict[str, Any] = {}
        self._native: _native.Resident | None = None
        # Whether the device may hold some inputs of a run that failed.
        self._is_stale = False
        given = Given(program._types, inputs, device)
        self._worker = worker = given.worker
        self._is_in_place = on_device or given.has_device_arrays
        for name in (name for name in program._types if name not in inputs and name not in program.parameters):
            raise InputError(f"the input `{name}` has no value")
        values = self._take(given, inputs)
        if self._is_in_place:
            self._native = worker._native.compile_in_place(program._native)
            self._native.run(values)
        elif worker.device != "cpu":
            self._native = worker._native.compile(program._native, values)

    def _take(self, given: Given, inputs: Mapping[str, Any]) -> Named:
        """Keeps the new inputs, and gives the values that change. The old dictionaries stay as they were."""
        types = self.program._types
        changes = [(name, value if value.is_on_device else value.snapshot(types[name])) for name, value in given.values]
        tables = {name: table for name, table in self._tables.items() if name not in inputs}
        if given.tables or len(tables) < len(self._tables):
            tables |= {name: (parts, value.snapshot(value.type)) for name, (parts, value) in given.tables.items()}
            self._joined = Joined(self.program._native, tables) if tables else None
            changes += self._joined.values if self._joined else []
        self._tables = tables
        self._values = self._values | dict(changes)
        self._arrays = {name: inputs[name] for name, value in changes if value.is_on_device}
        return changes

    def run(self, inputs: Any = None, /, **named: Any) -> Outputs:
        """Replaces some inputs, and runs. After an error, the old inputs stay."""
        program, worker = self.program, self._worker
        with self._locks.setdefault(_native.forks(), threading.Lock()):
            inputs = {**self._arrays, **by_name(inputs, named, program._types)}
            given = Given(program._types, inputs, worker, stays_on_device=self._is_in_place)
            old = self._values, self._tables, self._joined, self._arrays
            try:
                changes = self._take(given, inputs)
                values = list(self._values.items())
                if self._native is None:
                    ran = worker._native.run(program._native, values)
                else:
                    ran = self._native.run(values if self._is_stale else changes)
            except BaseException:
                self._values, self._tables, self._joined, self._arrays = old
                self._is_stale = True
                raise
            self._is_stale = False
            return Outputs(program, ran, values, worker, self._joined)

    @property
    def counters(self) -> dict[str, int]:
        """What the program has asked of its GPU so far, such as `plans`, `uploads` and `launches`."""
        return self._native.counters() if self._native else {}

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a resident program belongs to its process; pickle its `program`, and compile that again")

    def __repr__(self) -> str:
        return f"<Resident on {self._worker.device}: {self.program!r}>"
