"""Correctly rounded functions on arrays: each result is the exact one, rounded once, and so the same on every machine.

Operands broadcast as in NumPy. Zeros, infinities and NaN follow IEEE 754, with no warning and no error. Results are
float64, whatever the operands' type. `exp`, `exp2`, `log`, `log2`, `sqrt` and `pow` also take `dtype=numpy.float32`.

>>> from mathblocks import math
>>> math.pow(10, [22, 23]).tolist()
[1e+22, 1e+23]
"""

from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _native
from ._numbers import exact
from .errors import InputError

# The elements between two looks for Ctrl-C. Operands that need a copy pass through buffers of this size.
_CHUNK = 1 << 16


class _Unary(Protocol):
    def __call__(self, x: ArrayLike, /, out: NDArray[Any] | None = None, *, dtype: DTypeLike = np.float64) -> Any: ...


class _Binary(Protocol):
    def __call__(
        self, x: ArrayLike, y: ArrayLike, /, out: NDArray[Any] | None = None, *, dtype: DTypeLike = np.float64
    ) -> Any: ...


def _apply(name: str, operands: list[ArrayLike], out: NDArray[Any] | None, dtype: DTypeLike) -> Any:
    precision = np.dtype(dtype)
    arrays = [exact(operand) for operand in operands]
    if precision not in (np.float64, np.float32):
        raise InputError(f"results are float64 or float32, and not {precision}")
    if any(array.dtype.kind == "c" for array in arrays):
        raise InputError("expected real numbers, found complex ones")
    if out is not None and (not isinstance(out, np.ndarray) or out.dtype != precision):
        raise InputError(f"`out` must be an array of {precision}, since a second rounding could change a result")
    modes: Any = [["readonly", "contig", "aligned"]] * len(arrays) + [["writeonly", "allocate", "contig", "aligned"]]
    flags: Any = ["external_loop", "buffered", "zerosize_ok", "copy_if_overlap"]
    types = [precision] * len(modes)
    with np.nditer([*arrays, out], flags, modes, types, casting="same_kind", buffersize=_CHUNK) as chunks:
        for *pieces, results in chunks:
            _native.apply(name, pieces, results)
        made = chunks.operands[-1]
    return out if out is not None else made[()] if made.ndim == 0 else made


def _name(function: Any, name: str) -> None:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"The correctly rounded `{name}` of each element."


def _unary(name: str) -> _Unary:
    def function(x: ArrayLike, /, out: NDArray[Any] | None = None, *, dtype: DTypeLike = np.float64) -> Any:
        return _apply(name, [x], out, dtype)

    _name(function, name)
    return function


def _binary(name: str) -> _Binary:
    def function(
        x: ArrayLike, y: ArrayLike, /, out: NDArray[Any] | None = None, *, dtype: DTypeLike = np.float64
    ) -> Any:
        return _apply(name, [x, y], out, dtype)

    _name(function, name)
    return function


exp = _unary("exp")
exp2 = _unary("exp2")
expm1 = _unary("expm1")
log = _unary("log")
log2 = _unary("log2")
log10 = _unary("log10")
log1p = _unary("log1p")
sqrt = _unary("sqrt")
cbrt = _unary("cbrt")
erf = _unary("erf")
erfc = _unary("erfc")
sin = _unary("sin")
cos = _unary("cos")
tan = _unary("tan")
asin = _unary("asin")
acos = _unary("acos")
atan = _unary("atan")
sinh = _unary("sinh")
cosh = _unary("cosh")
tanh = _unary("tanh")
asinh = _unary("asinh")
acosh = _unary("acosh")
atanh = _unary("atanh")
pow = _binary("pow")
atan2 = _binary("atan2")
hypot = _binary("hypot")

# NumPy's names for the same.
power, arctan2 = pow, atan2
arcsin, arccos, arctan, arcsinh, arccosh, arctanh = asin, acos, atan, asinh, acosh, atanh
