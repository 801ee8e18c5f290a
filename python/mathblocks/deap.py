"""Scoring DEAP's trees, a generation at a time. This does not import DEAP.

    context = mathblocks.Context("mean((candidate - y) ^ 2)", x=x, y=y, device="cuda")
    mathblocks.deap.register(toolbox, pset, context)

The context has an input for each of the primitive set's arguments, under its name.
"""

from __future__ import annotations

import itertools
import json
import math
import numbers
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol

import numpy as np

from ._evaluate import evaluate
from ._generation import Losses, Tokens
from .errors import InputError, InvalidResultError

# By the names of the functions in `operator`, `math` and NumPy, in lower case and without underscores.
PRIMITIVES = {
    "add": "_ + _",
    **dict.fromkeys(["sub", "subtract"], "_ - _"),
    **dict.fromkeys(["mul", "multiply"], "_ * _"),
    **dict.fromkeys(["truediv", "divide"], "_ / _"),
    **dict.fromkeys(["neg", "negative"], "-_"),
    **dict.fromkeys(["abs", "fabs", "absolute"], "abs(_)"),
    **dict.fromkeys(["max", "maximum"], "max(_, _)"),
    **dict.fromkeys(["min", "minimum"], "min(_, _)"),
    **dict.fromkeys(["pow", "power"], "_ ^ _"),
    **{name: f"{name}(_)" for name in ["sin", "cos", "tan", "tanh", "exp", "log", "sqrt"]},
    "square": "_ ^ 2",
    # The division of DEAP's tutorial and examples, which gives 1 for a divisor of 0.
    "protecteddiv": "divide_or(_, _, 0, 1)",
}
# A name proves nothing, so each function must agree with its expression here, where protections differ.
_PROBES = (-2.5, -1e-4, 0.0, 1e-30, 0.5, 30.0)


def _agrees(function: Callable[..., Any], arity: int, expression: str) -> bool:
    pieces = re.split(r"\b_\b", expression)
    if len(pieces) != arity + 1:
        return False
    text = pieces[0] + "".join(f"x{position}{piece}" for position, piece in enumerate(pieces[1:]))
    for operands in itertools.product(_PROBES, repeat=arity):
        try:
            with np.errstate(all="ignore"):
                theirs = float(function(*operands))
        except (ArithmeticError, TypeError, ValueError):
            theirs = math.nan
        try:
            ours = evaluate(text, {f"x{position}": operand for position, operand in enumerate(operands)})
        except InvalidResultError:
            ours = math.nan
        if (math.isfinite(theirs) or math.isfinite(ours)) and not math.isclose(ours, theirs, rel_tol=1e-12):
            return False
    return True


def _expression(node: Any, pset: Any) -> str:
    """That of a primitive or a fixed terminal."""
    if node.arity == 0 and node.value in pset.arguments:
        return str(node.value if node.value.isidentifier() else json.dumps(node.value))
    meaning = pset.context.get(node.name, getattr(node, "value", None))
    if node.arity == 0 and isinstance(meaning, numbers.Real):
        return json.dumps(meaning if isinstance(meaning, bool) else float(meaning))
    for name in (getattr(meaning, "__name__", ""), node.name):
        known = PRIMITIVES.get(name.lower().replace("_", ""))
        if known and callable(meaning) and _agrees(meaning, node.arity, known):
            return known
    raise InputError(
        f"{node.name!r} is none of the usual primitives, or gives other results; "
        f'give its expression, as in primitives={{"{node.name}": "divide_or(_, _, 1e-6, 1)"}}'
    )


class Translator:
    """Turns trees over one primitive set into tokens. Ephemeral constants become the constants that a context can fit.

    It knows arithmetic and the common functions of `operator`, `math` and NumPy, and the tutorial's `protectedDiv`.
    `primitives` gives an expression for any other, by its name, in which each `_` is an operand.
    """

    def __init__(self, pset: Any, primitives: Mapping[str, str] | None = None) -> None:
        # An ephemeral constant stands in the set as a class.
        nodes = [node for node in pset.mapping.values() if not isinstance(node, type)]
        own = primitives or {}
        self.table = (*(own.get(node.name) or _expression(node, pset) for node in nodes), "constant")
        self._nodes = {node.name: (token, node.arity) for token, node in enumerate(nodes)}

    def __call__(self, trees: Iterable[Any]) -> Tokens:
        known = self._nodes.get
        return Tokens.from_prefix(self.table, ([known(node.name) or node.value for node in tree] for tree in trees))


class _Scores(Protocol):
    def score(self, candidates: Tokens) -> Losses: ...


def register(
    toolbox: Any,
    pset: Any,
    context: _Scores,
    *,
    primitives: Mapping[str, str] | None = None,
    invalid: float = math.inf,
) -> None:
    """Sets a toolbox's `evaluate` and `map`, so that DEAP's algorithms score each generation in one call.

    A tree without a loss gets the fitness `invalid`, which must be `-math.inf` for a search that maximises.
    """
    translate = Translator(pset, primitives)

    def fitnesses(trees: Iterable[Any]) -> list[tuple[float]]:
        losses = context.score(translate(trees)).values
        return [(loss,) for loss in np.where(np.isnan(losses), invalid, losses).tolist()]

    other_map = toolbox.map
    toolbox.register("evaluate", lambda tree: fitnesses([tree])[0])
    ours = toolbox.evaluate
    toolbox.register(
        "map", lambda function, *items: fitnesses(*items) if function is ours else other_map(function, *items)
    )
