"""Parameters, and what a fit finds."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ._display import html_text
from .errors import InvalidResultError

if TYPE_CHECKING:
    from ._program import Program


@dataclass
class Options:
    """What the native module is asked for."""

    held: list[str]
    steps: int | None
    restarts: int
    seed: int


@dataclass(frozen=True)
class Parameter:
    """A scalar input that needs no value. Its bounds may be infinite."""

    default: float
    lower: float
    upper: float


@dataclass(frozen=True)
class Estimate:
    """A parameter after a fit. It has no standard error if it is held, at a bound, or not determined by the data."""

    value: float
    standard_error: float | None
    held: bool = False
    at_bound: bool = False


class Fitted:
    """The result of a fit, from its best start. It prints as the command's table.

    `loss` is the sum of the squared residuals, and `stopped` says why the steps ended, such as `"converged"`.
    `attempts` has the fit from each start, and `program` has the fitted values as its defaults.
    """

    def __init__(self, stored_json: str, text: str, program: Program) -> None:
        self._json, self._text, self.program = stored_json, text, program
        stored = json.loads(stored_json)
        if "cause" in stored:
            error = InvalidResultError(f"the fit has no valid start: {stored['cause']}")
            error.output, error.reason = "residual", stored["cause"]
            raise error
        self.parameters = {name: Estimate(**estimate) for name, estimate in stored["parameters"].items()}
        self.loss: float = stored["loss"]
        self.steps: int = stored["steps"]
        self.stopped: str = stored["stopped"]
        self.degrees_of_freedom: int = stored["degrees_of_freedom"]
        self.attempts: list[dict[str, Any]] = stored["attempts"]

    @property
    def values(self) -> dict[str, float]:
        return {name: estimate.value for name, estimate in self.parameters.items()}

    def to_json(self) -> str:
        """What the command's `--json` prints, with every bit."""
        return self._json

    def __reduce__(self) -> tuple[Any, ...]:
        return Fitted, (self._json, self._text, self.program)

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        return html_text(self._text)
