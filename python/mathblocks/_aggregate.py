"""Exact sums of one output over a batch."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from . import _native
from .errors import _invalid_samples


@dataclass(frozen=True)
class Statistics:
    """Each number is exact until it is rounded once, and `None` if it overflows or has no sample.

    `variance` is the population's. `histogram` has one count more than there are `edges`: the first and the last
    are for the samples outside.
    """

    count: int
    sum: float | None
    mean: float | None
    variance: float | None
    minimum: float | None
    maximum: float | None
    edges: list[float]
    histogram: list[int]


class Aggregate:
    """One output, summed up over all samples. Aggregates of other ranges add with `+`, in any order, to the same bits.

    If a sample is invalid, the others are a biased part of the whole, so reading a statistic raises
    `InvalidResultError`. `valid_only` has those of the rest.
    """

    def __init__(self, native: _native.Aggregate, output: str = "the output") -> None:
        self._native = native
        self._output = output
        self.valid_only = Statistics(*native.valid_only())
        self.count = self.valid_only.count
        self.invalid, self.first_invalid = native.invalid()

    def _whole(self) -> Statistics:
        if self.invalid:
            raise _invalid_samples(self._output, self.invalid, self.first_invalid, "`valid_only` sums up the others")
        return self.valid_only

    @property
    def sum(self) -> float | None:
        return self._whole().sum

    @property
    def mean(self) -> float | None:
        return self._whole().mean

    @property
    def variance(self) -> float | None:
        return self._whole().variance

    @property
    def minimum(self) -> float | None:
        return self._whole().minimum

    @property
    def maximum(self) -> float | None:
        return self._whole().maximum

    @property
    def histogram(self) -> list[int]:
        return self._whole().histogram

    def __add__(self, other: Aggregate) -> Aggregate:
        if not isinstance(other, Aggregate):
            return NotImplemented
        return Aggregate(self._native.merged(other._native), self._output)

    def to_json(self) -> str:
        return self._native.to_json()

    @classmethod
    def from_json(cls, text: str) -> Aggregate:
        return cls(_native.Aggregate.from_json(text))

    def __getstate__(self) -> dict[str, Any]:
        return {"json": self.to_json(), "output": self._output}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Aggregate.__init__(self, _native.Aggregate.from_json(state["json"]), state["output"])

    def __repr__(self) -> str:
        it = self.valid_only
        numbers = f"mean {it.mean}, variance {it.variance}, from {it.minimum} to {it.maximum}"
        shown = f"{self.invalid:,} more are invalid" if self.invalid else numbers
        return f"<Aggregate of {self.count:,} samples: {shown}>"
