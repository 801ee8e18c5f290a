"""Arrays in a GPU's memory, which come and go by DLPack."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native
from ._numbers import doubles
from ._worker import Worker, worker_for
from .errors import InputError

# DLPack's numbers for types of device.
CPU, CUDA, CUDA_MANAGED = 1, 2, 13


class DeviceArray:
    """Doubles in a GPU's memory. Pass it to another run, or to `from_dlpack` of PyTorch, CuPy or JAX, with no copy."""

    __slots__ = ("_value", "_worker", "shape")

    def __init__(self, value: _native.Value, worker: Worker, shape: tuple[int, ...] | None = None) -> None:
        self._value = value
        self._worker = worker
        self.shape = tuple(size or 0 for size in value.type.sizes) if shape is None else shape

    @property
    def device(self) -> str:
        return self._worker.device

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.complex128 if self._value.type.kind.startswith("complex") else np.float64)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def numpy(self) -> NDArray[Any]:
        """A copy on the host."""
        return self._value.download().view(self.dtype).reshape(self.shape)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("an array on a device cannot be read on the host without a copy")
        return np.asarray(self.numpy(), dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._value.dlpack_device()

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """The work that wrote the array has ended, so the consumer's `stream` has nothing to wait for."""
        if dl_device is not None and tuple(dl_device) != self.__dlpack_device__():
            if dl_device[0] != CPU or copy is False:
                raise BufferError(f"the array is on {self.device}, and can only be copied from there to the host")
            return self.numpy().__dlpack__(**({"max_version": max_version} if max_version else {}))  # type: ignore[arg-type]
        return self._value.to_dlpack(max_version is not None and max_version[0] >= 1, bool(copy))

    def __reduce__(self) -> tuple[Any, ...]:
        return as_device_array, (self.numpy(), self.device)

    def __repr__(self) -> str:
        return f"<DeviceArray {self.dtype}{list(self.shape)} on {self.device}>"


def home_of(data: Any, chosen: Worker | None) -> Worker | None:
    """A worker on whose device the data lies, which is the `chosen` one if that will do; or `None` for the host."""
    if isinstance(data, DeviceArray):
        return chosen if chosen and chosen.device == data.device else data._worker
    if isinstance(data, np.ndarray | np.generic) or not hasattr(data, "__dlpack_device__"):
        return None
    device_type, number = data.__dlpack_device__()
    if device_type in (CUDA, CUDA_MANAGED):
        name = f"cuda:{number}"
        return chosen if chosen and chosen.device == name else worker_for(name)
    # The simulated device's memory is the host's, so it can borrow from other libraries there.
    return chosen if chosen and chosen.device == "simulated" and device_type == CPU else None


def borrow(data: Any, worker: Worker) -> DeviceArray:
    """The data, which lies on the worker's device, once the work that its library has queued on it has ended."""
    if isinstance(data, DeviceArray) and data._worker is worker:
        return data
    stream = worker._native.handover_stream()
    try:
        capsule = data.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:
        capsule = data.__dlpack__(stream=stream)
    value, shape = worker._native.borrow(capsule)
    return DeviceArray(value, worker, tuple(shape))


def as_device_array(data: Any, device: str | Worker) -> DeviceArray:
    worker = worker_for(device)
    home = home_of(data, worker)
    array = borrow(data, home) if home else doubles(data)
    if array.ndim not in (1, 2):
        raise InputError(f"an array on a device has one or two dimensions, and this one has {array.ndim}")
    if isinstance(array, DeviceArray) and home is worker:
        return array
    numbers = np.asarray(array)
    if numbers.dtype.kind == "c":
        kinds = ["complex-vector", "complex-matrix"]
    else:
        kinds = ["vector", "matrix"] if np.isfinite(numbers).all() else ["series", "frame"]
    return DeviceArray(worker._native.upload(_native.Value(numbers, _native.Type(kinds[numbers.ndim - 1]))), worker)
