"""The candidates of one generation, and what they give."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._display import preview
from ._numbers import reals
from .errors import Error, FormulaError, InputError, InvalidResultError


def _integers(data: ArrayLike, dtype: DTypeLike, what: str) -> NDArray[Any]:
    array = np.asarray(data)
    if array.ndim != 1 or array.size and array.dtype.kind not in "iu":
        raise InputError(f"the {what} are one list of integers, and not {array.dtype} of the shape {array.shape}")
    narrow = np.require(array, dtype, ["C", "A"])
    # One that does not fit must not wrap round to a good one. -1 is its candidate's own error.
    return narrow if narrow.dtype == array.dtype else np.where(narrow == array, narrow, -1).astype(dtype, copy=False)


class Tokens:
    """Candidates in postfix order. Candidate k is `tokens[offsets[k]:offsets[k + 1]]`.

    The `table` says what the tokens 0, 1, 2 and so on stand for: each is an expression in which every `_` is an
    operand, such as `"x"`, `"_ + _"` or `"ts_mean(_, 5)"`. The token `"constant"` takes the next of the `constants`,
    unless those have a place for every token. Arrays of int32, int64 and float64, in that order, are read in place.
    """

    def __init__(self, table: Iterable[str], tokens: ArrayLike, offsets: ArrayLike, constants: ArrayLike = ()) -> None:
        self.table = tuple(table)
        self.tokens: NDArray[np.int32] = _integers(tokens, np.int32, "tokens")
        self.offsets: NDArray[np.int64] = _integers(offsets, np.int64, "offsets")
        self.constants = reals(constants).ravel()

    @classmethod
    def from_prefix(cls, table: Iterable[str], trees: Iterable[Iterable[tuple[int, int] | float]]) -> Tokens:
        """From trees whose nodes come before their operands. A node is its token and its arity, or else a constant."""
        table = tuple(table)
        tokens: list[int] = []
        offsets, constants = [0], []
        constant = table.index("constant") if "constant" in table else -1
        for tree in trees:
            # The calls that are open, and how many operands each lacks.
            calls: list[int] = []
            lacking: list[int] = []
            for node in tree:
                if not isinstance(node, tuple):
                    constants.append(node)
                    tokens.append(constant)
                elif node[1]:
                    calls.append(node[0])
                    lacking.append(node[1])
                    continue
                else:
                    tokens.append(node[0])
                while lacking and lacking[-1] == 1:
                    lacking.pop()
                    tokens.append(calls.pop())
                if lacking:
                    lacking[-1] -= 1
            # A tree that is cut short must not pass for one of its branches.
            tokens += [-1] * len(calls)
            offsets.append(len(tokens))
        return cls(table, np.array(tokens, np.int32), offsets, constants)

    def __len__(self) -> int:
        return max(len(self.offsets) - 1, 0)

    def __repr__(self) -> str:
        return f"<Tokens: {len(self):,} candidates of {len(self.tokens):,} tokens in all>"


Candidates = Sequence[str] | Tokens


class Losses:
    """A loss for each candidate. `values` has NaN where there is none, and `faults` has the reason for each of those.

    NumPy takes it as `values`. Reading one candidate's loss by its position raises its fault.
    """

    def __init__(self, values: NDArray[np.float64], faults: list[tuple[int, str, bool]]) -> None:
        self.values = values
        self._faults = faults

    @property
    def faults(self) -> dict[int, str]:
        return {candidate: reason for candidate, reason, _ in self._faults}

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, candidate: int) -> float:
        loss = float(self.values[candidate])
        if loss == loss:
            return loss
        _, reason, is_error = next(fault for fault in self._faults if fault[0] == candidate % len(self))
        kind: type[Error] = FormulaError if is_error else InvalidResultError
        raise kind(f"candidate {candidate}: {reason}")

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.values, dtype) if copy else np.asarray(self.values, dtype)

    def __repr__(self) -> str:
        return f"<Losses of {len(self):,} candidates, {len(self._faults):,} with a fault: {preview(self.values)}>"
