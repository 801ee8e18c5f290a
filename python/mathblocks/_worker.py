"""Where programs run."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from . import _native
from ._numbers import whole
from .errors import InputError

if TYPE_CHECKING:
    from ._device_array import DeviceArray


class Worker:
    """A device with its threads or its loaded kernels. Any number of threads may share one.

    A call that takes a `device` also takes its name, and then uses one worker that the whole process shares. Make your
    own to set the CPU's `threads`, or the `memory_limit` in bytes. A pickled worker is opened anew.
    """

    def __init__(self, device: str = "cpu", *, threads: int | None = None, memory_limit: int | None = None) -> None:
        self.device = _native.Worker.device_named(device)
        self.threads = None if threads is None else whole(threads, "`threads`", 1)
        self.memory_limit = None if memory_limit is None else whole(memory_limit, "`memory_limit`")
        self._native = _native.Worker(self.device, self.threads, self.memory_limit)

    def asarray(self, data: Any) -> DeviceArray:
        """Puts a vector or a matrix on this worker's GPU, for many runs. One that is there already is not copied."""
        from ._device_array import as_device_array

        return as_device_array(data, self)

    def __getstate__(self) -> dict[str, Any]:
        return {"device": self.device, "threads": self.threads, "memory_limit": self.memory_limit}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Worker.__init__(self, **state)

    def __repr__(self) -> str:
        return f"<Worker {self.device}: {self._native.hardware()}>"


Device = str | Worker

_shared: dict[str, Worker] = {}


def worker_for(device: Device) -> Worker:
    """The worker itself, or the process's own for a device's name."""
    if isinstance(device, Worker):
        return device
    known = _shared.get(device) if type(device) is str else None
    if known is not None:
        return known
    if not isinstance(device, str):
        raise InputError(f'a device is a Worker or a name, such as "cpu" or "cuda:0", and not {device!r}')
    name = _native.Worker.device_named(device)
    # Of two threads that open one at once, both get the first's.
    worker = _shared.get(name) or _shared.setdefault(name, Worker(name))
    return _shared.setdefault(device, worker)


@dataclass(frozen=True)
class Gpu:
    """What a GPU says about itself. `memory` is in bytes."""

    device: str
    name: str
    compute_capability: tuple[int, int]
    multiprocessors: int
    memory: int


def gpus() -> list[Gpu]:
    """The machine's NVIDIA GPUs. Raises `DeviceError`, with the cause, if there is no driver or no code for them."""
    return [Gpu(f"cuda:{ordinal}", *facts) for ordinal, *facts in _native.devices()]  # type: ignore[arg-type]
