"""Python's numbers and arrays as the doubles that the library takes."""

import numbers
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import InputError

FLOAT64 = np.dtype(np.float64)
# Every whole number up to here is a double.
LAST_SAFE = 2**53


def _inexact(integer: int) -> InputError:
    shown = integer if integer.bit_length() <= 256 else f"of {integer.bit_length()} bits"
    return InputError(f"a double cannot hold the integer {shown} exactly; convert it to a float if it may be rounded")


def _is_double(integer: int) -> bool:
    return integer.bit_length() <= 1023 and float(integer) == integer


def _check_integers(array: NDArray[Any]) -> None:
    if array.dtype.itemsize < 8 or array.size == 0 or -LAST_SAFE <= int(array.min()) <= int(array.max()) <= LAST_SAFE:
        return
    rounded = array.astype(np.float64)
    # The type's greatest integers are rounded to a double that it does not hold.
    fits = rounded < float(np.iinfo(array.dtype).max)
    is_inexact = ~fits | (np.where(fits, rounded, 0).astype(array.dtype) != array)
    if is_inexact.any():
        raise _inexact(int(array[is_inexact].flat[0]))


def _of_objects(array: NDArray[np.object_]) -> NDArray[Any]:
    for item in array.flat:
        if isinstance(item, numbers.Integral) and not _is_double(int(item)):
            raise _inexact(int(item))
        if item is not None and not isinstance(item, numbers.Complex | Decimal | np.bool_):
            raise InputError(f"expected numbers, found a {type(item).__name__}")
    is_complex = any(isinstance(item, complex | np.complexfloating) for item in array.flat)
    return array.astype(np.complex128 if is_complex else np.float64)


def exact(data: Any) -> NDArray[Any]:
    """An array that can be cast to doubles with no harm to an integer. `None` and masked elements are NaN."""
    if isinstance(data, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(data), np.nan, exact(np.ma.filled(data, 0)))
    if hasattr(data, "__dlpack__") and not hasattr(data, "__array__"):
        data = np.from_dlpack(data)
    try:
        array = np.asarray(data)
    except (TypeError, ValueError) as error:
        raise InputError(f"expected an array of numbers: {error}") from error
    if isinstance(data, list | tuple) and array.dtype.kind in "fc" and (np.abs(array) >= LAST_SAFE).any():
        # NumPy has rounded any large integer that stands among floats.
        array = np.array(data, dtype=object)
    if array.dtype.kind == "O":
        return _of_objects(array)
    if array.dtype.kind not in "biufc":
        raise InputError(f"expected numbers, found {array.dtype.type.__name__.rstrip('_')}")
    if array.dtype.kind in "iu":
        _check_integers(array)
    return array


def doubles(data: Any) -> NDArray[Any]:
    """The data as contiguous float64, or complex128. An array that is so already comes back itself."""
    if type(data) is np.ndarray and data.dtype is FLOAT64:
        flags = data.flags
        if flags.c_contiguous and flags.aligned:
            return data
    array = exact(data)
    with np.errstate(over="ignore"):
        return np.require(array, np.complex128 if array.dtype.kind == "c" else np.float64, ["C", "A"])


def reals(data: Any) -> NDArray[np.float64]:
    """As `doubles`, where a complex number has no place."""
    array = doubles(data)
    if array.dtype.kind == "c":
        raise InputError("expected real numbers, found complex ones")
    return array


def whole(number: Any, what: str, least: int = 0) -> int:
    """A count or an index, which may be written as `1e9`."""
    if isinstance(number, numbers.Real) and least <= float(number) < 2**63 and number % 1 == 0:
        return int(number)  # type: ignore[call-overload, no-any-return]
    raise InputError(f"{what} must be a whole number from {least} up, and not {number!r}")
