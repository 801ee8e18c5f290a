"""Random formulas, each scored by its mean squared error, as in symbolic regression."""

import random
import time
from dataclasses import dataclass

import numpy as np

from .data import FEATURES, Array
from .peers import library
from .programs import Term, stored
from .server import Json

OPERANDS = [*FEATURES, "target"]
THRESHOLD = 0.001
LEAST_AGREEING = 0.98
"""The share of scores that must agree. The sine of a huge quotient magnifies a peer's rounding without bound."""

UNARY = {
    "vector.sine": "np.sin({})",
    "vector.cosine": "np.cos({})",
    "vector.square": "np.square({})",
    "vector.absolute": "np.abs({})",
    "vector.square-root": "np.sqrt(np.abs({}))",
    "vector.logarithm-or": "logarithm({})",
}
BINARY = {
    "vector.add": "({} + {})",
    "vector.subtract": "({} - {})",
    "vector.multiply": "({} * {})",
    "vector.divide-or": "divide({}, {})",
}


@dataclass
class Formula:
    term: Term
    source: str
    """The same for a peer."""
    operations: int
    """Neither columns, constants nor the scoring count, and the root of a magnitude is one."""


def grow(draw: random.Random, operations: int) -> Formula:
    if operations == 0:
        column = draw.choice(FEATURES)
        return Formula(column, column, 0)
    if draw.random() < 0.35:
        name, x = draw.choice(list(UNARY)), grow(draw, operations - 1)
        operand = ("vector.absolute", x.term) if name == "vector.square-root" else x.term
        protection = (THRESHOLD, 0) if name == "vector.logarithm-or" else ()
        return Formula((name, operand, *protection), UNARY[name].format(x.source), operations)
    name, left = draw.choice(list(BINARY)), draw.randrange(operations)
    x, y = grow(draw, left), grow(draw, operations - 1 - left)
    if left == 0 and draw.random() < 0.3:
        constant = round(draw.uniform(-2, 2), 3)
        x = Formula(("vector.fill-like", FEATURES[0], constant), str(constant), 0)
    protection = (THRESHOLD, 1) if name == "vector.divide-or" else ()
    return Formula((name, x.term, y.term, *protection), BINARY[name].format(x.source, y.source), operations)


def population(count: int) -> list[Formula]:
    draw = random.Random(1)
    return [grow(draw, draw.randint(15, 25)) for _ in range(count)]


def program(formula: Formula) -> str:
    error = ("vector.mean", ("vector.square", ("vector.subtract", formula.term, "target")))
    return stored(error, dict.fromkeys(OPERANDS, "vector"))


def measure_peer(name: str, formulas: list[Formula], count: int, arrays: list[Array], ours: Json) -> Json:
    """One pass over the first `count` formulas, with the times scaled to all of them."""
    peer = library(name)
    xp = peer.names["np"]
    names = {
        "np": xp,
        "divide": lambda x, y: xp.where(xp.abs(y) > THRESHOLD, x / y, 1.0),
        "logarithm": lambda x: xp.where((size := xp.abs(x)) > THRESHOLD, xp.log(size), 0.0),
        **{column: peer.upload(array) for column, array in zip(OPERANDS, arrays, strict=True)},
    }
    some = formulas[:count]
    scale = 1e6 * sum(formula.operations for formula in formulas) / sum(formula.operations for formula in some)
    start = time.perf_counter()
    scorers = [eval(f"lambda: np.square({formula.source} - target).mean()", names) for formula in some]
    preparation = time.perf_counter() - start
    with np.errstate(all="ignore"):
        _, peak = peer.peak(lambda: [score() for score in scorers[:50]])
        peer.wait()
        start = time.perf_counter()
        scores = peer.download(xp.stack([score() for score in scorers]))
        seconds = time.perf_counter() - start
    measured = {"time": seconds * scale, "preparation": preparation * scale, "formulas": len(some)}
    if "sample" in ours:
        expected = np.array(ours["sample"]["numbers"][:count], dtype=float)
        same = np.isclose(scores, expected, rtol=1e-6, atol=0) | (np.isnan(expected) & ~np.isfinite(scores))
        measured["agreeing"] = float(same.mean())
        if same.mean() < LEAST_AGREEING:
            raise ValueError(f"only {same.mean():.1%} of its scores agree with ours")
    return measured | {"memory": peak + sum(array.nbytes for array in arrays)}
