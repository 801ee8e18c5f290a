#!/usr/bin/env python3
"""Run the formulas of "101 Formulaic Alphas" (Kakushadze, 2016), and check each of their terms against NumPy and SciPy.

    python scripts/check_alphas.py ALPHAS.txt MATHBLOCKS [--device cuda] [--print]

The file has a number, a tab and a formula in the paper's notation on each line. The panel has late listings, halts
and flat stretches. The oracle computes each term from our values of its operands, so a near-tie that ranks the other
way cannot hide or spread, and every cell must agree.
"""

import argparse
import re
import subprocess
import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.stats import rankdata

Cells = NDArray[np.float64]
DAYS, ASSETS = 420, 40
TOLERANCE = 1e-11


@dataclass(frozen=True)
class Term:
    """A function or an operator with its operands, or else an input or a number."""

    head: str
    operands: tuple["Term", ...] = ()

    def parts(self) -> Iterator["Term"]:
        for operand in self.operands:
            yield from operand.parts()
        yield self

    def is_number(self) -> bool:
        return all(part.operands or part.head[0].isdigit() for part in self.parts())

    def text(self) -> str:
        operands = [operand.text() for operand in self.operands]
        if self.head == "negate":
            return f"(-{operands[0]})"
        if self.head in OPERATORS:
            return f"({operands[0]} {self.head} {operands[1]})"
        return f"{self.head}({', '.join(operands)})" if operands else self.head


def ranks(x: Cells) -> Cells:
    return np.asarray(rankdata(x, axis=-1, nan_policy="omit") / np.isfinite(x).sum(-1, keepdims=True))


def rolling(statistic: Callable[..., Cells]) -> Callable[..., Cells]:
    """A statistic of the last axis, in extended precision, over the windows without a hole."""

    def over_windows(*operands: Cells) -> Cells:
        width = int(operands[-1])
        padded = (np.vstack([np.full((width - 1, ASSETS), np.nan), x]) for x in operands[:-1])
        windows = [sliding_window_view(x.astype(np.longdouble), width, axis=0) for x in padded]
        return np.where(np.isnan(sum(windows)).any(-1), np.nan, statistic(*windows)).astype(np.float64)

    return over_windows


def covariance(x: Cells, y: Cells) -> Cells:
    x, y = x - x[..., :1], y - y[..., :1]
    return np.asarray(((x - x.mean(-1, keepdims=True)) * (y - y.mean(-1, keepdims=True))).sum(-1) / (x.shape[-1] - 1))


def decay(x: Cells) -> Cells:
    return np.asarray(np.average(x, -1, weights=np.arange(1.0, x.shape[-1] + 1)))


def delay(x: Cells, days: Cells) -> Cells:
    return np.vstack([np.full((int(days), ASSETS), np.nan), x[: DAYS - int(days)]])


def group_demean(x: Cells, groups: Cells) -> Cells:
    peers = np.where(groups[:, :, None] == groups[:, None, :], x[:, None, :], np.nan)
    return np.asarray(x - np.nanmean(peers.astype(np.longdouble), -1).astype(np.float64))


def truth(test: Callable[[Cells, Cells], object]) -> Callable[[Cells, Cells], Cells]:
    return lambda x, y: np.where(np.isnan(x) | np.isnan(y), np.nan, np.asarray(test(x, y)))


OPERATORS: dict[str, Callable[..., Cells]] = {
    "or": lambda x, y: np.where((x == 1) | (y == 1), 1.0, x + y),
    "<": truth(np.less),
    ">": truth(np.greater),
    "==": truth(np.equal),
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": lambda x, y: np.where(np.isnan(x) | np.isnan(y), np.nan, np.power(x, y)),
}
FUNCTIONS: dict[str, Callable[..., Cells]] = {
    "negate": np.negative,
    "abs": np.abs,
    "log": np.log,
    "sign": np.sign,
    "min": np.minimum,
    "max": np.maximum,
    "if": lambda test, x, y: np.where(np.isnan(test), np.nan, np.where(test != 0, x, y)),
    "cs_rank": ranks,
    "cs_scale": lambda x: x / np.nansum(np.abs(x), -1, keepdims=True),
    "group_demean": group_demean,
    "ts_delay": delay,
    "ts_delta": lambda x, days: x - delay(x, days),
    "ts_sum": rolling(lambda x: x.sum(-1)),
    "ts_mean": rolling(lambda x: x.mean(-1)),
    "ts_product": rolling(lambda x: x.prod(-1)),
    "ts_min": rolling(lambda x: x.min(-1)),
    "ts_max": rolling(lambda x: x.max(-1)),
    "ts_argmin": rolling(lambda x: x.argmin(-1)),
    "ts_argmax": rolling(lambda x: x.argmax(-1)),
    "ts_rank": rolling(lambda x: ((x < x[..., -1:]).sum(-1) + (x <= x[..., -1:]).sum(-1) + 1) / (2 * x.shape[-1])),
    "ts_std": rolling(lambda x: np.sqrt(covariance(x, x))),
    "ts_cov": rolling(covariance),
    "ts_corr": rolling(lambda x, y: covariance(x, y) / np.sqrt(covariance(x, x) * covariance(y, y))),
    "ts_decay_linear": rolling(decay),
}
# These must match exactly. The others may err in proportion to their operands, as sums that cancel do.
EXACT = {*OPERATORS, "negate", "abs", "sign", "min", "max", "if", "cs_rank", "ts_delay", "ts_delta", "ts_rank"} - {"^"}
EXACT |= {"ts_min", "ts_max", "ts_argmin", "ts_argmax"}
OUR_NAMES = {
    "rank": "cs_rank",
    "scale": "cs_scale",
    "indneutralize": "group_demean",
    "delay": "ts_delay",
    "delta": "ts_delta",
    "sum": "ts_sum",
    "product": "ts_product",
    "stddev": "ts_std",
    "covariance": "ts_cov",
    "correlation": "ts_corr",
    "decay_linear": "ts_decay_linear",
}


def call(name: str, operands: list[Term]) -> Term:
    """Our term for one of the paper's, whose numbers of days are rounded down."""
    if name == "signedpower":
        return Term("*", (Term("sign", (operands[0],)), Term("^", (Term("abs", (operands[0],)), operands[1]))))
    name = f"ts_{name}" if name in ("min", "max") and operands[1].is_number() else OUR_NAMES.get(name, name)
    if name.startswith("ts_"):
        operands[-1] = Term(str(int(float(operands[-1].head))))
    return Term(name, tuple(operands))


class Reader:
    """Reads the paper's notation."""

    LEVELS = (("||",), ("<", ">", "=="), ("+", "-"), ("*", "/"), ("^",))

    def __init__(self, formula: str) -> None:
        self.tokens = [*re.findall(r"[\w.]+|\|\||==|\S", formula.lower()), ""][::-1]

    def eat(self, *tokens: str) -> str | None:
        return self.tokens.pop() if self.tokens[-1] in tokens else None

    def choice(self) -> Term:
        term = self.binary(0)
        if not self.eat("?"):
            return term
        chosen = self.choice()
        self.eat(":")
        return Term("if", (term, chosen, self.choice()))

    def binary(self, level: int) -> Term:
        if level == len(self.LEVELS):
            return self.primary()
        term = self.binary(level + 1)
        while operator := self.eat(*self.LEVELS[level]):
            term = Term(operator.replace("||", "or"), (term, self.binary(level + 1)))
        return term

    def primary(self) -> Term:
        token = self.tokens.pop()
        if token == "-":
            return Term("negate", (self.primary(),))
        if token == "(" or self.eat("("):
            operands = [self.choice()]
            while self.eat(","):
                operands.append(self.choice())
            self.eat(")")
            return operands[0] if token == "(" else call(token, operands)
        if token.startswith("adv"):
            return Term("ts_mean", (Term("volume"), Term(token[3:])))
        return Term(token.removeprefix("indclass.") if token[0].isalpha() else repr(float(token)))


def panel() -> dict[str, Cells]:
    rng = np.random.default_rng(101)
    shape = (DAYS, ASSETS)
    close = np.round(50 * np.exp(rng.normal(0, 0.02, shape).cumsum(0)), 2)
    opening = np.round(close * np.exp(rng.normal(0, 0.01, shape)), 2)
    high = np.round(np.maximum(close, opening) + rng.exponential(0.3, shape), 2)
    low = np.round(np.minimum(close, opening) - rng.exponential(0.3, shape), 2)
    prices = {"close": close, "open": opening, "high": high, "low": low, "vwap": (high + low + close) / 3}
    volume = np.round(rng.lognormal(0, 0.6, shape), 3)
    # Some assets zigzag, or the correlations of short ranks would be flat too often to leave alpha 96 a cell.
    wave = np.sin(2.2 * np.arange(DAYS))[:, None]
    for cells in (volume, *prices.values()):
        cells[:, 2::4] *= np.exp((3 if cells is volume else 0.3) * wave)
    for asset in range(0, ASSETS, 5):
        start = rng.integers(DAYS - 40)
        for cells in prices.values():
            cells[start : start + 30, asset] = close[start, asset]
    is_hole = np.zeros(shape, bool)
    for asset in range(0, ASSETS, 4):
        is_hole[: rng.integers(200), asset] = True
        start = rng.integers(DAYS)
        is_hole[start : start + rng.integers(1, 9), asset + 1] = True
    fields = {name: np.where(is_hole, np.nan, cells) for name, cells in (prices | {"volume": volume}).items()}
    fields["returns"] = fields["close"] / delay(fields["close"], np.array(1.0)) - 1
    fields["cap"] = fields["close"] * rng.uniform(1, 9, ASSETS)
    kinds = np.broadcast_to(np.arange(ASSETS) % 12, shape).astype(np.float64)
    return fields | {"subindustry": kinds, "industry": kinds // 2, "sector": kinds // 4}


def check(alpha: Term, fields: dict[str, Cells], command: list[str], folder: Path) -> list[str]:
    """What is wrong with our values of an alpha's terms."""
    terms = list(dict.fromkeys(part for part in alpha.parts() if part.operands and not part.is_number()))
    inputs = sorted({part.head for part in alpha.parts()} & set(fields))
    program = f"input {', '.join(inputs)}: frame\n" + "".join(
        f"output t{k} = {t.text()}\n" for k, t in enumerate(terms)
    )
    files = [f"--input={name}={folder / name}.npy" for name in inputs]
    files += [f"--output=t{k}={folder}/t{k}.npy" for k in range(len(terms))]
    run = subprocess.run([*command, *files], input=program, text=True, capture_output=True, check=False)
    if run.returncode:
        return [run.stderr.strip()]
    ours = {term: np.load(folder / f"t{k}.npy") for k, term in enumerate(terms)}

    def expected(term: Term) -> Cells:
        if not term.operands:
            return fields[term.head] if term.head in fields else np.array(float(term.head))
        result = (OPERATORS | FUNCTIONS)[term.head](*(ours[x] if x in ours else expected(x) for x in term.operands))
        return np.where(np.isfinite(result), result, np.nan)

    faults = [] if np.isfinite(ours[alpha]).any() else ["every cell is missing"]
    for term in terms:
        sizes = [
            np.nanmax(np.abs(ours[x] if x in ours else fields[x.head])) for x in term.operands if not x.is_number()
        ]
        cancels = term.head in ("ts_sum", "ts_decay_linear", "group_demean", "ts_cov")
        floor = np.prod(sizes) * 1e-4 if cancels else float(term.head == "ts_corr")
        tolerance = 0 if term.head in EXACT else TOLERANCE
        agrees = np.isclose(ours[term], expected(term), tolerance, tolerance * floor, equal_nan=True)
        if not agrees.all():
            faults.append(f"{(~agrees).sum()} cells differ in {term.text()}")
    return faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("alphas", type=Path)
    parser.add_argument("mathblocks")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--print", action="store_true", help="only print the formulas in our language")
    options = parser.parse_args()
    lines = (line.split("\t") for line in options.alphas.read_text(encoding="utf-8").splitlines())
    alphas = {number: Reader(formula).choice() for number, formula in lines}
    if options.print:
        print(*(f"alpha{number} = {alpha.text()}" for number, alpha in alphas.items()), sep="\n")
        return
    # Holes and flat windows are meant.
    warnings.simplefilter("ignore", RuntimeWarning)
    fields, failed = panel(), 0
    with tempfile.TemporaryDirectory() as folder:
        for name, cells in fields.items():
            np.save(Path(folder, name), cells)
        for number, alpha in alphas.items():
            faults = check(alpha, fields, [options.mathblocks, "run", "-", "--device", options.device], Path(folder))
            failed += bool(faults)
            for fault in faults:
                print(f"alpha {number}: {fault}")
    print(f"{len(alphas) - failed} of {len(alphas)} alphas agree in every cell of every term")
    raise SystemExit(failed > 0)


if __name__ == "__main__":
    main()
