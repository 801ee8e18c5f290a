#!/usr/bin/env python3
"""Write the cases that test each rule for derivatives, or with --check fail if they are out of date. Needs mpmath.

Each operation is defined here anew. Its operands move along a line, and central differences in 120 digits give the
first and the second derivative of its result along that line.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from generate_tables import write_or_check
from mpmath import mp, mpf

PATH = Path(__file__).resolve().parent.parent / "tests/tests/suite/derivatives/cases.jsonl"
Function = Callable[..., Any]
Vector = list[Any]

# A float, or a list of them, is an operand that moves. An int, a bool or a tuple stays. None is a missing cell.
X = [0.75, -1.5, 2.25, 0.5, 3.125]
Y = [1.25, 0.375, -0.625, 2.5, 1.75]
WEIGHTS = [0.5, 1.25, 2.0, 0.25, 1.5]
CELLS = [0.75, None, 2.25, -0.5, 3.125, None, None, 1.5, -2.0]
OTHER_CELLS = [1.25, 0.375, -0.625, 2.5, None, 1.0, 0.5, 1.75, 3.0]
SQUARE = [[2.0, -0.5, 0.25], [0.75, 3.0, -1.0], [-0.25, 1.5, 2.5]]
OTHER_SQUARE = [[0.5, 1.5, -2.0], [1.0, 0.25, 0.75], [3.0, -1.25, 0.5]]
WIDE = [[1.5, -0.5, 2.0], [0.25, 3.0, -1.0]]
TALL = [[1.5, 0.25], [-0.5, 3.0], [2.0, -1.0]]
FRAME = [[1.5, None, 2.0], [0.25, 3.0, -1.0]]
FLAGS = (True, False, False, True, False)


def mean(x: Vector) -> Any:
    return mp.fsum(x) / len(x)


def covariance(x: Vector, y: Vector, lost: int = 0) -> Any:
    return (mp.fdot(x, y) - len(x) * mean(x) * mean(y)) / (len(x) - lost)


def deviation(x: Vector, lost: int = 0) -> Any:
    return mp.sqrt(covariance(x, x, lost))


def weighted(x: Vector, weights: Vector) -> Any:
    return mp.fdot(x, weights) / mp.fsum(weights)


def transpose(a: list[Vector]) -> list[Vector]:
    return [list(column) for column in zip(*a, strict=True)]


def product(a: list[Vector], b: list[Vector]) -> list[Vector]:
    return [[mp.fdot(row, column) for column in transpose(b)] for row in a]


def least_squares(a: list[Vector], b: Vector) -> Vector:
    matrix = mp.matrix(a)
    if matrix.rows >= matrix.cols:
        return list(mp.lu_solve(matrix.T * matrix, matrix.T * mp.matrix(b)))
    return list(matrix.T * mp.lu_solve(matrix * matrix.T, mp.matrix(b)))


def interpolate(x: Vector, knots: Vector, values: Vector) -> Vector:
    def at(place: Any) -> Any:
        place = min(max(place, knots[0]), knots[-1])
        j = max(k for k in range(len(knots) - 1) if knots[k] <= place)
        return values[j] + (values[j + 1] - values[j]) * (place - knots[j]) / (knots[j + 1] - knots[j])

    return [at(place) for place in x]


def rolling(statistic: Function) -> Function:
    """The statistic of each whole window of some vectors. The width comes last."""

    def apply(*operands: Any) -> Vector:
        *vectors, width = operands
        return [statistic(*(x[i : i + width] for x in vectors)) for i in range(len(vectors[0]) - width + 1)]

    return apply


def windowed(statistic: Function) -> Function:
    """The statistic of the places in each window where all series are present. The width and the least come last."""

    def apply(*operands: Any) -> Vector:
        *series, width, least = operands
        rows = list(zip(*series, strict=True))
        windows = [[row for row in rows[max(i + 1 - width, 0) : i + 1] if None not in row] for i in range(len(rows))]
        return [statistic(*zip(*window, strict=True)) if len(window) >= least else None for window in windows]

    return apply


def running(step: Function, x: Vector) -> Vector:
    """A recurrence from the first present cell, in which a hole gives a hole."""
    state = None
    results = []
    for cell in x:
        if cell is not None:
            state = cell if state is None else step(state, cell)
        results.append(None if cell is None else state)
    return results


def smoothed(x: Vector, alpha: Any) -> Vector:
    return running(lambda state, cell: state + alpha * (cell - state), x)


def weighted_windows(x: Vector, weights: Vector, least: int) -> Vector:
    padded = [None] * (len(weights) - 1) + x
    windows = [[pair for pair in zip(padded[i:], weights, strict=False) if pair[0] is not None] for i in range(len(x))]
    return [weighted(*map(list, zip(*pairs, strict=True))) if len(pairs) >= least else None for pairs in windows]


def filled(x: Vector, limit: int) -> Vector:
    return [
        next((cell for cell in x[max(i - limit, 0) : i + 1][::-1] if cell is not None), None) for i in range(len(x))
    ]


def same(x: Any) -> Any:
    return x


# Each line is a name, its function, and some lists of operands.
SCALARS: list[tuple[Any, ...]] = [
    ("scalar.add", lambda x, y: x + y, [0.75, -1.5]),
    ("scalar.subtract", lambda x, y: x - y, [0.75, -1.5]),
    ("scalar.multiply", lambda x, y: x * y, [0.75, -1.5]),
    ("scalar.multiply-add", lambda x, y, z: x * y + z, [0.75, -1.5, 2.0]),
    ("scalar.divide", lambda x, y: x / y, [0.75, -1.5]),
    ("scalar.square-root", mp.sqrt, [0.3]),
    ("scalar.negate", lambda x: -x, [0.75]),
    ("scalar.absolute", abs, [0.75], [-1.5]),
    ("scalar.positive-part", lambda x: max(x, 0), [0.75], [-1.5]),
    ("scalar.minimum", min, [0.75, -1.5], [0.75, 2.0]),
    ("scalar.maximum", max, [0.75, -1.5], [0.75, 2.0]),
    ("scalar.clamp", lambda x, low, high: min(max(x, low), high), [0.5, 1.0, 2.0], [1.5, 1.0, 2.0], [2.5, 1.0, 2.0]),
    ("scalar.reciprocal", lambda x: 1 / x, [-1.5]),
    ("scalar.square", lambda x: x**2, [-1.5]),
    ("scalar.cube", lambda x: x**3, [-1.5]),
    ("scalar.modulo", lambda x, y: x - y * int(x / y), [7.3, 2.0], [-7.3, 2.0], [1.0, 0.1]),
    ("scalar.select", lambda c, x, y: x if c else y, [True, 0.75, 2.0], [False, 0.75, 2.0]),
    ("scalar.if", lambda c, x, y: x if c else y, [True, 0.75, 2.0], [False, 0.75, 2.0]),
    ("scalar.coalesce", lambda x, _: x, [0.75, 2.0]),
    ("scalar.keep-if", lambda x, _: x, [0.75, True]),
    ("scalar.divide-or", lambda x, y, t, z: z if abs(y) <= t else x / y, [3.0, -2.0, 0.5, 7.0], [3.0, 0.0, 0.5, 7.0]),
    ("scalar.logarithm-or", lambda x, t, z: z if abs(x) <= t else mp.log(abs(x)), [-2.0, 0.5, 7.0], [0.0, 0.5, 7.0]),
    ("scalar.logistic", lambda x: 1 / (1 + mp.exp(-x)), [0.75], [40.0], [-40.0]),
    ("scalar.logit", lambda p: mp.log(p / (1 - p)), [0.3]),
    ("scalar.softplus", lambda x: mp.log1p(mp.exp(x)), [0.75], [-40.0]),
    ("scalar.sine", mp.sin, [0.75]),
    ("scalar.cosine", mp.cos, [0.75]),
    ("scalar.tangent", mp.tan, [1.25]),
    ("scalar.arc-sine", mp.asin, [0.3], [0.999999]),
    ("scalar.arc-cosine", mp.acos, [-0.3]),
    ("scalar.arc-tangent", mp.atan, [0.75], [0.0], [-1e10]),
    ("scalar.arc-tangent-2", mp.atan2, [0.75, -1.5], [0.0, 2.0]),
    ("scalar.cube-root", lambda x: mp.sign(x) * mp.cbrt(abs(x)), [0.3], [-5.0]),
    ("scalar.power", mp.power, [1.5, 2.7], [-1.5, 3], [0.0, 2], [0.0, 1], [0.0, 0], [1.5, 0.0], [0, 2.5]),
    ("scalar.exponential", mp.exp, [0.75]),
    ("scalar.binary-exponential", lambda x: 2**x, [0.75]),
    ("scalar.natural-logarithm", mp.log, [0.3]),
    ("scalar.binary-logarithm", lambda x: mp.log(x, 2), [0.3]),
    ("scalar.common-logarithm", mp.log10, [0.3]),
    ("scalar.log-one-plus", mp.log1p, [0.3]),
    ("scalar.exponential-minus-one", mp.expm1, [0.3], [-40.0]),
    ("scalar.hypotenuse", mp.hypot, [0.75, -1.5], [0.0, 2.0]),
    ("scalar.hyperbolic-sine", mp.sinh, [0.75]),
    ("scalar.hyperbolic-cosine", mp.cosh, [-0.75]),
    ("scalar.hyperbolic-tangent", mp.tanh, [0.75], [-25.0], [1000.0]),
    ("scalar.inverse-hyperbolic-sine", mp.asinh, [-0.75]),
    ("scalar.inverse-hyperbolic-cosine", mp.acosh, [1.75]),
    ("scalar.inverse-hyperbolic-tangent", mp.atanh, [0.3]),
    ("special.error-function", mp.erf, [0.75], [0.0], [-6.5]),
    ("special.complementary-error-function", mp.erfc, [0.75], [12.0]),
    (
        "special.regularized-incomplete-beta",
        lambda x, a, b: mp.betainc(a, b, 0, x, regularized=True),
        [0.3, 2, 5],
        [0.3, 1, 1],
    ),
    ("probability.normal-cdf", mp.ncdf, [0.75], [-20.0]),
    ("probability.normal-quantile", lambda p: mp.sqrt(2) * mp.erfinv(2 * p - 1), [0.3], [1e-6]),
    ("probability.poisson-pmf", lambda rate, k: mp.exp(-rate) * rate**k / mp.factorial(k), [2.5, 4], [2.5, 0]),
    ("probability.poisson-cdf", lambda rate, k: mp.gammainc(k + 1, rate, regularized=True), [2.5, 4], [2.5, 0]),
    ("vector.fill-like", lambda _, c: c, [0.75, 2.0]),
]

VECTORS: list[tuple[Any, ...]] = [
    ("vector.sum", mp.fsum, [X]),
    ("vector.mean", mean, [X]),
    ("vector.dot", mp.fdot, [X, Y]),
    ("vector.cumulative-sum", lambda x: running(mp.fadd, x), [X]),
    ("vector.minimum", min, [X]),
    ("vector.maximum", max, [Y]),
    ("vector.l1-norm", lambda x: mp.norm(x, 1), [X]),
    ("vector.l2-norm", mp.norm, [X]),
    ("vector.normalize-l1", lambda x: [item / mp.norm(x, 1) for item in x], [X]),
    ("vector.normalize-l2", lambda x: [item / mp.norm(x) for item in x], [X]),
    ("vector.standardize", lambda x: [(item - mean(x)) / deviation(x) for item in x], [X]),
    ("vector.geometric-mean", lambda x: mp.root(mp.fprod(x), len(x)), [WEIGHTS]),
    ("vector.reverse", lambda x: x[::-1], [X]),
    ("vector.repeat", lambda c, count: [c] * count, [0.75, 3]),
    ("vector.pair", lambda a, b: [a, b], [0.75, 2.0]),
    ("vector.linspace", mp.linspace, [0.75, 2.0, 4]),
    ("vector.append", lambda x, c: [*x, c], [X, 0.25]),
    ("vector.prepend", lambda x, c: [c, *x], [X, 0.25]),
    ("vector.concatenate", lambda x, y: x + y, [X, Y[:2]]),
    ("vector.slice", lambda x, start, length: x[start : start + length], [X, 1, 3]),
    ("vector.gather", lambda x, indices: [x[k] for k in indices], [X, (4, 0, 0)]),
    ("vector.index", lambda x, k: x[k], [X, 2]),
    ("vector.compress", lambda x, keep: [item for item, kept in zip(x, keep, strict=True) if kept], [X, FLAGS]),
    ("vector.interpolate", interpolate, [(-1, 1, 2, 9), (0, 2, 3, 5, 8), X]),
    ("sequence.align", lambda x, like: x[-len(like) :], [X, Y[:3]]),
    ("sequence.lag", lambda x, k: x[:-k], [X, 2]),
    ("sequence.difference", lambda x, k: [b - a for a, b in zip(x, x[k:], strict=False)], [X, 2]),
    (
        "sequence.forward-fill",
        lambda x, kept, first: filled([first] + [item if k else None for item, k in zip(x, kept, strict=True)], 9)[1:],
        [X, FLAGS[::-1], 0.25],
    ),
    ("sequence.cumulative-maximum", lambda x: running(max, x), [X]),
    ("sequence.cumulative-minimum", lambda x: running(min, x), [Y]),
    ("sequence.exponential-moving-average", smoothed, [X, (0.25,)]),
    ("sequence.rolling-sum", rolling(mp.fsum), [X, 3]),
    ("sequence.rolling-mean", rolling(mean), [X, 3]),
    ("sequence.rolling-variance", rolling(lambda x: covariance(x, x)), [X, 3]),
    ("sequence.rolling-standard-deviation", rolling(deviation), [X, 3]),
    ("sequence.rolling-covariance", rolling(covariance), [X, Y, 3]),
    ("sequence.rolling-dot", lambda x, w: rolling(lambda part: mp.fdot(part, w))(x, len(w)), [X, Y[:3]]),
    (
        "sequence.convolution",
        lambda x, y: [mp.fsum(x[i] * y[k - i] for i in range(5) if 0 <= k - i < 3) for k in range(7)],
        [X, Y[:3]],
    ),
    ("statistics.root-mean-square", lambda x: mp.norm(x) / mp.sqrt(len(x)), [X]),
    ("statistics.population-variance", lambda x: covariance(x, x), [X]),
    ("statistics.sample-variance", lambda x: covariance(x, x, 1), [X]),
    ("statistics.population-standard-deviation", deviation, [X]),
    ("statistics.sample-standard-deviation", lambda x: deviation(x, 1), [X]),
    ("statistics.population-covariance", covariance, [X, Y]),
    ("statistics.sample-covariance", lambda x, y: covariance(x, y, 1), [X, Y]),
    ("statistics.weighted-mean", weighted, [X, WEIGHTS]),
    (
        "statistics.weighted-population-variance",
        lambda x, w: weighted([(item - weighted(x, w)) ** 2 for item in x], w),
        [X, WEIGHTS],
    ),
    ("polynomial.evaluate", lambda c, x: mp.fsum(item * x**k for k, item in enumerate(c)), [X, 0.75]),
    ("polynomial.derivative", lambda c: [k * item for k, item in enumerate(c)][1:], [X]),
]

MATRICES: list[tuple[Any, ...]] = [
    ("matrix.multiply", product, [WIDE, SQUARE]),
    ("matrix.multiply-vector", lambda a, x: [mp.fdot(row, x) for row in a], [WIDE, X[:3]]),
    ("matrix.outer-product", lambda x, y: product(transpose([x]), [y]), [X[:2], Y[:3]]),
    ("matrix.gram", lambda a: product(transpose(a), a), [WIDE]),
    (
        "matrix.commutator",
        lambda a, b: (mp.matrix(product(a, b)) - mp.matrix(product(b, a))).tolist(),
        [SQUARE, OTHER_SQUARE],
    ),
    ("matrix.kronecker-product", lambda a, b: [[p * q for p in r for q in s] for r in a for s in b], [WIDE, TALL]),
    ("matrix.solve", least_squares, [SQUARE, X[:3]]),
    ("matrix.least-squares", least_squares, [TALL, X[:3]], [WIDE, X[:2]]),
    ("matrix.inverse", lambda a: mp.inverse(mp.matrix(a)).tolist(), [SQUARE]),
    ("matrix.frobenius-norm", lambda a: mp.norm(flat(a)), [WIDE]),
    ("matrix.trace", lambda a: mp.fsum(a[k][k] for k in range(3)), [SQUARE]),
    ("matrix.row-sums", lambda a: [mp.fsum(row) for row in a], [WIDE]),
    ("matrix.column-sums", lambda a: [mp.fsum(column) for column in transpose(a)], [WIDE]),
    ("matrix.transpose", transpose, [WIDE]),
    ("matrix.flatten", same, [WIDE]),
    ("matrix.reshape", lambda x, *_: x, [X[:4], 2, 2]),
    ("matrix.diagonal", lambda a: [a[0][0], a[1][1]], [WIDE]),
    ("matrix.diagonal-from-vector", lambda x: mp.diag(x).tolist(), [X[:2]]),
    ("matrix.row", lambda a, i: a[i], [WIDE, 1]),
    ("matrix.column", lambda a, j: transpose(a)[j], [WIDE, 2]),
    ("matrix.stack-rows", lambda x, y: [x, y], [X, Y]),
    ("matrix.append-row", lambda a, x: [*a, x], [WIDE, X[:3]]),
    ("matrix.align", lambda a, like: a[-len(like) :], [SQUARE, WIDE]),
]

SERIES: list[tuple[Any, ...]] = [
    ("series.from-vector", same, [X]),
    ("series.to-vector", same, [X]),
    ("series.present", lambda x: [cell for cell in x if cell is not None], [CELLS]),
    ("series.element", lambda x, k: x[k], [CELLS, 2]),
    ("series.shift", lambda x, k: [x[i - k] if 0 <= i - k < len(x) else None for i in range(len(x))], [CELLS, -2]),
    ("series.forward-fill", filled, [CELLS, 1]),
    ("series.running-sum", lambda x: running(mp.fadd, x), [CELLS]),
    ("series.exponential-moving-average", smoothed, [CELLS, (0.25,)]),
    ("series.rolling-sum", windowed(mp.fsum), [CELLS, 3, 2]),
    ("series.rolling-mean", windowed(mean), [CELLS, 3, 1]),
    ("series.rolling-weighted-mean", weighted_windows, [CELLS, (1, 2, 3), 2]),
    ("series.rolling-sample-variance", windowed(lambda x: covariance(x, x, 1)), [CELLS, 4, 2]),
    ("series.rolling-sample-standard-deviation", windowed(lambda x: deviation(x, 1)), [CELLS, 4, 3]),
    ("series.rolling-sample-covariance", windowed(lambda x, y: covariance(x, y, 1)), [CELLS, OTHER_CELLS, 4, 2]),
    ("frame.from-matrix", same, [WIDE]),
    ("frame.to-matrix", same, [WIDE]),
    ("frame.cell", lambda a, i, j: a[i][j], [FRAME, 1, 2]),
    ("frame.row", lambda a, i: a[i], [FRAME, 0]),
    ("frame.repeat-row", lambda like, x: [x] * len(like), [FRAME, CELLS[:3]]),
    ("frame.repeat-column", lambda like, x: [[cell] * 3 for cell in x], [FRAME, CELLS[2:4]]),
]


def flat(value: Any) -> Vector:
    return [number for item in value for number in flat(item)] if isinstance(value, list) else [value]


def direction(operand: Any, seed: int) -> Any:
    """Small numbers in the operand's shape, none of them 0."""
    if isinstance(operand, list):
        return [direction(item, 3 * seed + k * k + k + 1) for k, item in enumerate(operand)]
    return (seed * 7 % 11 - 4.5) / 4


def moved(operand: Any, way: Any, step: Any) -> Any:
    if isinstance(operand, list):
        return [moved(item, way and way[k], step) for k, item in enumerate(operand)]
    if isinstance(operand, float):
        return mpf(operand) + step * (way or 0)
    return operand


def case(name: str, function: Function, operands: list[Any], moving: list[int]) -> str:
    ways = [direction(operand, k + 1) if k in moving else None for k, operand in enumerate(operands)]
    # A tuple of one number is a scalar that stays.
    operands = [item[0] if isinstance(item, tuple) and len(item) == 1 else item for item in operands]
    step = mpf(2) ** -100
    results = [
        flat(function(*(moved(operand, way, side * step) for operand, way in zip(operands, ways, strict=True))))
        for side in (-1, 0, 1)
    ]

    def rounded(number: Any) -> float:
        """What is left of an exact 0 is far below any derivative here."""
        return 0.0 if abs(number) < 1e-55 * min(1, max(abs(item or 0) for item in results[1]) or 1) else float(number)

    triples = list(zip(*results, strict=True))
    first = [None if at is None else rounded((after - before) / (2 * step)) for before, at, after in triples]
    second = [None if at is None else rounded((after - 2 * at + before) / step**2) for before, at, after in triples]
    return json.dumps({"name": name, "operands": operands, "directions": ways, "first": first, "second": second})


def main() -> int:
    mp.dps = 120
    lines = []
    for name, function, *operand_lists in SCALARS + VECTORS + MATRICES + SERIES:
        for operands in operand_lists:
            movable = [k for k, operand in enumerate(operands) if isinstance(operand, float | list)]
            for moving in [[k] for k in movable] + [movable] * (len(movable) > 1):
                lines.append(case(name, function, operands, moving) + "\n")
    return write_or_check({PATH: "".join(lines)})


if __name__ == "__main__":
    sys.exit(main())
