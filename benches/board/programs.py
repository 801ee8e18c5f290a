"""Our programs, written as nested tuples."""

import json
from pathlib import Path

Term = str | float | tuple["Term", ...]
"""An input's name, a constant, or an operation's name followed by its operands."""

DIGESTS = Path(__file__).resolve().parents[2] / "host/src/verify/digests.txt"
IDENTIFIERS = {line.split()[0] for line in DIGESTS.read_text(encoding="utf-8").splitlines() if line}


def versioned(name: str) -> str:
    """The identifier of an operation's newest version, unless it names one."""
    version = 1
    while f"{name.rpartition(':')[2]}@{version + 1}" in IDENTIFIERS:
        version += 1
    return name if "@" in name else f"{name}@{version}"


def inputs(term: Term) -> list[str]:
    if isinstance(term, tuple):
        return list(dict.fromkeys(name for operand in term[1:] for name in inputs(operand)))
    return [term] if isinstance(term, str) else []


def stored(result: Term, kinds: dict[str, str]) -> str:
    """The program in its stored form."""
    nodes: list[object] = []
    positions: dict[Term, int] = {}

    def add(term: Term) -> int:
        if term not in positions:
            if isinstance(term, tuple):
                nodes.append({"op": versioned(str(term[0])), "operands": [add(operand) for operand in term[1:]]})
            elif isinstance(term, str):
                nodes.append({"name": term, "input": {"kind": kinds[term]}})
            else:
                nodes.append({"constant": {"kind": "scalar", "value": term}})
            positions[term] = len(nodes) - 1
        return positions[term]

    outputs = [{"name": "result", "node": add(result)}]
    return json.dumps({"format": "mathblocks-program", "version": 1, "nodes": nodes, "outputs": outputs})


def black_scholes() -> Term:
    """The price of a European call."""
    add, subtract, multiply, divide = (f"scalar.{name}" for name in ("add", "subtract", "multiply", "divide"))
    spread = (multiply, "volatility", ("scalar.square-root", "years"))
    drift = (multiply, (add, "rate", (multiply, 0.5, ("scalar.square", "volatility"))), "years")
    d1 = (divide, (add, ("scalar.natural-logarithm", (divide, "spot", "strike")), drift), spread)
    discounted = (multiply, "strike", ("scalar.exponential", (multiply, ("scalar.negate", "rate"), "years")))
    received = (multiply, "spot", ("probability.normal-cdf", d1))
    return (subtract, received, (multiply, discounted, ("probability.normal-cdf", (subtract, d1, spread))))


def ten_nodes() -> Term:
    """The worst drawdown of a position that follows the trend of the prices."""
    returns = ("sequence.difference", ("vector.natural-logarithm", "prices"), 1)
    mean, deviation = (("sequence.rolling-" + name, returns, 20) for name in ("mean", "standard-deviation"))
    position = ("vector.positive-part", ("vector.scale", ("vector.divide", mean, deviation), 2.5))
    return ("path.maximum-decline", ("vector.cumulative-sum", ("vector.multiply", position, mean)))
