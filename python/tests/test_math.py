import pickle

import numpy as np
import pytest

import mathblocks as mb
from mathblocks import math

inf, nan = np.inf, np.nan
UNARY = (
    "exp exp2 expm1 log log2 log10 log1p sqrt cbrt erf erfc sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
)


@pytest.mark.parametrize("name", [*UNARY.split(), "pow", "atan2", "hypot"])
def test_results_are_correctly_rounded(name):
    mp = pytest.importorskip("mpmath")
    oracles = {"exp2": lambda x: 2**x, "log2": lambda x: mp.log(x, 2), "pow": mp.power}
    oracle = oracles.get(name) or getattr(mp, name)
    operands = np.random.default_rng(3).random((1 if name in UNARY.split() else 2, 100)) + (name == "acosh")
    cases = [(np.float64, 53), (np.float32, 24)][: 1 + (name in ("exp", "exp2", "log", "log2", "sqrt", "pow"))]
    for dtype, bits in cases:
        given = operands.astype(dtype)
        with mp.workprec(200):
            exact = [oracle(*map(mp.mpf, column)) for column in given.T.tolist()]
        with mp.workprec(bits):
            expected = np.array([float(+number) for number in exact], dtype)
        np.testing.assert_array_equal(getattr(math, name)(*given, dtype=dtype), expected, strict=True)


@pytest.mark.filterwarnings("error")
def test_special_values_follow_ieee():
    cases = [
        (math.log([0.0, -1, inf, nan]), [-inf, nan, inf, nan]),
        (math.exp([-inf, 1000, -1000]), [0.0, inf, 0.0]),
        (math.sqrt([-0.0, -1]), [-0.0, nan]),
        (math.pow([nan, 1, -0.0, -8, -1], [0, nan, -3, 1 / 3, inf]), [1, 1, -inf, nan, 1]),
        (math.hypot(inf, nan), inf),
        (math.arctan2([0.0, -0.0], -0.0), [np.pi, -np.pi]),
    ]
    for found, expected in cases:
        assert found.tobytes() == np.array(expected, float).tobytes()


def test_operands_broadcast_as_in_numpy():
    bases, exponents = np.arange(1, 13, dtype=np.int8).reshape(3, 4).T[::-1], np.array([[[2.0]], [[3.0]]], np.float32)
    np.testing.assert_array_equal(math.pow(bases, exponents), bases.astype(float) ** exponents, strict=True)
    assert type(math.sqrt(4)) is np.float64 and math.exp(np.zeros((0, 3))).shape == (0, 3)
    with pytest.raises(ValueError, match="broadcast"):
        math.pow([1, 2], [1, 2, 3])


def test_out_may_be_strided_or_overlap_an_operand():
    x = np.arange(200_000.0) ** 2
    assert math.sqrt(x, out=x) is x
    math.hypot(x[::-1], 0, x)
    np.testing.assert_array_equal(x, np.arange(200_000.0)[::-1])
    math.exp(0, out=x[:4:2])
    assert x[:3].tolist() == [1, 199_998, 1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: math.exp(2**53 + 1), "cannot hold"),
        (lambda: math.exp(1j), "complex"),
        (lambda: math.exp([1], np.zeros(1, np.float32)), "second rounding"),
        (lambda: math.sin(1, dtype=np.float32), "no correctly rounded form"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(mb.InputError, match=message):
        call()


def test_a_function_pickles():
    assert pickle.loads(pickle.dumps(math.pow)) is math.pow
