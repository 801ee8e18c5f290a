"""Scoring gplearn's programs, with its protected operators and its metrics. This does not import gplearn.

    context = mathblocks.gplearn.context(X, y, metric="mse", device="cuda")
    losses = context.score(mathblocks.gplearn.tokens(estimator._programs[-1]))

Each loss is the program's `raw_fitness`, but for the last bits, which here are the same on every machine. Where a value
on the way overflows, the program has a fault, even if NumPy would get back from the infinity.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from ._context import Context
from ._generation import Tokens
from ._numbers import reals
from ._worker import Device
from .errors import InputError

FUNCTIONS = {
    "add": "_ + _",
    "sub": "_ - _",
    "mul": "_ * _",
    "div": "divide_or(_, _, 0.001, 1)",
    "sqrt": "sqrt(abs(_))",
    "log": "logarithm_or(_, 0.001, 0)",
    "abs": "abs(_)",
    "neg": "-_",
    "inv": "divide_or(1, _, 0.001, 0)",
    "max": "max(_, _)",
    "min": "min(_, _)",
    "sin": "sin(_)",
    "cos": "cos(_)",
    "tan": "tan(_)",
}

_CORRELATION = """
    fn centred(v) = v - average(v)
    fn strength(a, b) = abs(average(a * b)) / sqrt(average(a * a)) / sqrt(average(b * b))
    coalesce(strength(centred({0}(candidate + 0 * y)), centred({0}(y))), 0)"""
METRICS = {
    "mean absolute error": "average(abs(candidate - y))",
    "mse": "average((candidate - y) ^ 2)",
    "rmse": "sqrt(average((candidate - y) ^ 2))",
    "pearson": _CORRELATION.format(""),
    "spearman": _CORRELATION.format("rank"),
    # As in SymbolicClassifier, whose transformer is the sigmoid.
    "log loss": """
        fn clipped_log(p) = log(min(max(p, 1e-15), 1 - 1e-15))
        -average(y * clipped_log(logistic(candidate)) + (1 - y) * clipped_log(1 - logistic(candidate)))""",
}


def context(
    X: Any, y: Any, *, metric: str = "mean absolute error", sample_weight: Any = None, device: Device = "cpu"
) -> Context:
    """The context for the arguments of an estimator's `fit`, and one of gplearn's metrics by its name.

    The features are named `X0`, `X1` and so on, as gplearn prints them.
    """
    if metric not in METRICS:
        raise InputError(f"there is no metric {metric!r}; choose from {', '.join(map(repr, METRICS))}")
    features = reals(X)
    if features.ndim != 2:
        raise InputError(f"X has a row for each sample and a column for each feature, and not {features.ndim} axes")
    data = {f"X{position}": column for position, column in enumerate(features.T)} | {"y": reals(y)}
    if sample_weight is not None:
        data["weight"] = reals(sample_weight)
    average = "mean(v)" if sample_weight is None else "sum(weight * v) / sum(weight)"
    text = f"fn average(v) = {average}\n{METRICS[metric]}"
    return Context(text, data, device=device, types=dict.fromkeys(data, f"vector[{len(features)}]"))


def tokens(population: Iterable[Any], *, functions: Mapping[str, str] | None = None) -> Tokens:
    """The programs of a population. One that gplearn has dropped, and so is `None`, gets a fault.

    `functions` gives an expression for each function of your own, by its name, as in `{"cube": "_ ^ 3"}`.
    """
    programs = list(population)
    own = dict(functions or {})
    features = max((program.n_features for program in programs if program is not None), default=0)
    table = [*(f"X{position}" for position in range(features)), "constant", *FUNCTIONS.values(), *own.values()]
    nodes: dict[Any, tuple[int, int]] = {position: (position, 0) for position in range(features)}

    def node_of(item: Any) -> tuple[int, int] | float:
        if isinstance(item, float):
            return item
        if item not in nodes:
            # A function of the user's may have the name of one of gplearn's, and another meaning.
            module = getattr(item.function, "__module__", None) or type(item.function).__module__
            is_built_in = module in ("numpy", "gplearn.functions") and item.name in FUNCTIONS
            if item.name not in own and not is_built_in:
                raise InputError(f"the function {item.name!r} is not gplearn's own; give its expression in `functions`")
            nodes[item] = table.index(own.get(item.name) or FUNCTIONS[item.name]), item.arity
        return nodes[item]

    return Tokens.from_prefix(table, (() if it is None else map(node_of, it.program) for it in programs))
