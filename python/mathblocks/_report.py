"""The result of a study."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _native
from ._display import html_text
from .errors import _invalid_samples


@dataclass(frozen=True)
class Gate:
    """The samples that came to one gate. Those for which it is invalid count as invalid for every output."""

    name: str
    passed: int
    failed: int
    invalid: int


@dataclass(frozen=True)
class Tail:
    """The samples strictly beyond a quantile."""

    count: int
    mean: float | None


@dataclass(frozen=True)
class Histogram:
    """Bin k is from edge k up to but excluding edge k + 1. `below` and `above` count the samples outside."""

    edges: list[float]
    counts: list[int]
    below: int
    above: int


@dataclass(frozen=True)
class KeptSample:
    """One of the best samples, with its own inputs and outputs, and the copied columns of a file. `None` is invalid."""

    index: int
    inputs: dict[str, Any]
    outputs: dict[str, Any]
    copied: dict[str, str]


def _plain(values: dict[str, Any]) -> dict[str, Any]:
    def plain(stored: Any) -> Any:
        if not isinstance(stored, dict):
            return stored
        value = _native.Value.from_json(json.dumps(stored))
        return None if value.invalid_reason else value.take_data()

    return {name: plain(stored) for name, stored in values.items()}


class Summary:
    """One output, over the samples that have passed all gates. For an array, a statistic is of each element.

    If a sample is invalid, reading a statistic raises `InvalidResultError`, unless the study has `skip_invalid`.
    One that overflows or has too few samples is `None`, or NaN in an array.
    """

    def __init__(self, output: str, stored: dict[str, Any], skip_invalid: bool) -> None:
        self._output = output
        self._stored = stored
        self.count: int = stored["count"]
        self.invalid: int = stored["invalid"]
        first = stored.get("first_invalid")
        self.first_invalid: tuple[int, str] | None = first and (first["index"], first["reason"])
        self._is_withheld = self.invalid > 0 and not skip_invalid
        self.by = {int(key): Summary(output, group, skip_invalid) for key, group in stored.get("by", {}).items()}

    def _given(self, field: str) -> Any:
        if self._is_withheld:
            raise _invalid_samples(self._output, self.invalid, self.first_invalid, "`skip_invalid` sums up the others")
        return self._stored.get(field)

    def _statistic(self, field: str) -> Any:
        given = self._given(field)
        return np.array(given, dtype=float) if isinstance(given, list) else given

    def _by_probability(self, field: str) -> dict[float, Any]:
        return dict(sorted((float(p), found) for p, found in (self._given(field) or {}).items()))

    @property
    def mean(self) -> Any:
        return self._statistic("mean")

    @property
    def standard_deviation(self) -> Any:
        """With n - 1."""
        return self._statistic("standard_deviation")

    @property
    def standard_error(self) -> Any:
        return self._statistic("standard_error")

    @property
    def standard_error_by_group(self) -> Any:
        """That of the mean of the groups' means."""
        return self._statistic("standard_error_by_group")

    @property
    def minimum(self) -> Any:
        return self._statistic("minimum")

    @property
    def maximum(self) -> Any:
        return self._statistic("maximum")

    @property
    def quantiles(self) -> dict[float, float | None]:
        """The exact quantiles, by their probabilities. Before the samples are replayed they are `None`."""
        return self._by_probability("quantiles")

    @property
    def quantile_intervals(self) -> dict[float, tuple[float, float]]:
        """Where the quantiles lie that are not exact yet."""
        return {p: (low, high) for p, (low, high) in self._by_probability("quantile_intervals").items()}

    @property
    def tails(self) -> dict[float, tuple[Tail, Tail]]:
        """The samples below each quantile, and those above it."""
        return {p: (Tail(**it["below"]), Tail(**it["above"])) for p, it in self._by_probability("tails").items()}

    @property
    def histogram(self) -> Histogram | None:
        stored = self._given("histogram")
        return Histogram(**stored) if stored else None

    def __repr__(self) -> str:
        if self._is_withheld:
            return f"<Summary of {self._output}: withheld, for {self.invalid:,} invalid samples>"
        return f"<Summary of {self._output}: {self.count:,} samples, mean {self.mean} ± {self.standard_error}>"


class Report:
    """The result of a study. It prints as the command's tables.

    `digest` is the same whatever the devices, the shards and the interruptions. It is `None` while the report has
    `gaps`, or a quantile that is only an interval.
    """

    def __init__(self, reported: tuple[str, str], skip_invalid: bool) -> None:
        self._json, self._text = reported
        self._skip_invalid = skip_invalid
        stored = json.loads(self._json)
        self.samples: int = stored["samples"]
        self.passed: int = stored["passed"]
        self.digest: str | None = stored["digest"]
        self.gaps = [range(gap["start"], gap["end"]) for gap in stored.get("gaps", [])]
        self.summary = {name: Summary(name, summary, skip_invalid) for name, summary in stored["summary"].items()}
        self.gates = [Gate(**gate) for gate in stored["gates"]]
        self.kept = [
            KeptSample(row["index"], _plain(row["inputs"]), _plain(row["outputs"]), row.get("copied", {}))
            for row in stored["kept"]
        ]

    def to_json(self) -> str:
        """What the command's `--json` prints, with every bit."""
        return self._json

    def __reduce__(self) -> tuple[Any, ...]:
        return Report, ((self._json, self._text), self._skip_invalid)

    def __repr__(self) -> str:
        return self._text.rstrip()

    def _repr_html_(self) -> str:
        return html_text(repr(self))
