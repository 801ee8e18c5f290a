#!/usr/bin/env python3
"""Fit NIST's nonlinear regression problems with the command and with MINPACK, and count the certified digits.

    scripts/check_fitting.py FOLDER MATHBLOCKS [DEVICE]

It fails unless, from the second start, the command gets 4 digits of every parameter in as many problems as MINPACK
does at its best, with exact derivatives and its tightest tolerances. With a device, that must also print what the CPU
prints. Needs SciPy.
"""

import json
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import least_squares

WANTED_DIGITS = 4
CERTIFIED_DIGITS = 11
FUNCTIONS = {name: getattr(np, name) for name in ["exp", "log", "sin", "cos", "arctan", "pi"]}


@dataclass
class Problem:
    name: str
    residual: str
    """An expression that both Python and MathBlocks read."""
    columns: dict[str, Any]
    starts: Any
    values: Any
    standard_errors: Any

    def residuals(self, parameters: Any) -> Any:
        names = {f"b{k + 1}": value for k, value in enumerate(parameters)}
        return eval(self.residual, {"__builtins__": {}}, FUNCTIONS | self.columns | names)

    def jacobian(self, parameters: Any) -> Any:
        """By complex steps, which are exact to rounding."""
        return np.array([self.residuals(parameters + 1e-100j * way).imag * 1e100 for way in np.eye(len(parameters))]).T


def read_problem(path: Path) -> Problem:
    text = path.read_text()
    model = re.search(r"^\s+(y|log\[y\])\s*=(.*?)\+\s+e\s*$", text[text.index("Model:") :], re.S | re.M)
    assert model, f"{path} has no model"
    residual = f"{' '.join(model[2].split())} - {model[1]}".replace("[", "(").replace("]", ")")
    table = np.array([row.split() for row in re.findall(r"^\s+b\d+ =(.*)$", text, re.M)], dtype=float).T
    header, *rows = text[text.rindex("Data:") :].splitlines()
    data = np.array([row.split() for row in rows if row.strip()], dtype=float).T
    return Problem(path.stem, residual, dict(zip(header.split()[1:], data, strict=True)), table[:2], *table[2:])


def digits(found: Any, certified: Any) -> float:
    """The fewest digits that any number shares with its certified value."""
    worst = np.max(np.abs(np.array(found, dtype=float) / certified - 1))
    return float(np.clip(-np.log10(worst), 0, CERTIFIED_DIGITS)) if np.isfinite(worst) else 0.0


def fit(command: str, problem: Problem, start: Any, device: str) -> Any:
    lines = [f"input {', '.join(problem.columns)}: vector"]
    lines += [f"parameter b{k + 1} = {value}" for k, value in enumerate(start)]
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model.mb")
        model.write_text("\n".join([*lines, f"output residual = {problem.residual}"]))
        inputs = [f"--input={name}={column.tolist()}" for name, column in problem.columns.items()]
        arguments = [command, "fit", str(model), *inputs, "--json", f"--device={device}"]
        return json.loads(subprocess.run(arguments, check=True, stdout=subprocess.PIPE).stdout)


def minpack(problem: Problem, start: Any, **options: Any) -> float:
    return digits(least_squares(problem.residuals, start, method="lm", **options).x, problem.values)


def main() -> int:
    folder, command, *devices = sys.argv[1:]
    problems = [read_problem(path) for path in sorted(Path(folder).glob("*.dat"))]
    assert problems, f"{folder} has no problems"
    np.seterr(all="ignore")
    tightest = {"xtol": 1e-15, "ftol": 1e-15, "gtol": 1e-15, "max_nfev": 10_000, "x_scale": "jac"}
    for start in range(2):
        print(f"\nstart {start + 1}    digits: ours  MINPACK at its best  by default  our errors  steps  stopped")
        rows = []
        for problem in problems:
            first = problem.starts[start]
            result = fit(command, problem, first, "cpu")
            if any(fit(command, problem, first, device) != result for device in devices):
                print(f"{problem.name}: the device's result is not the CPU's")
                return 1
            estimates = result["parameters"].values()
            row = [
                digits([estimate["value"] for estimate in estimates], problem.values),
                minpack(problem, first, jac=problem.jacobian, **tightest),
                minpack(problem, first),
                digits([estimate["standard_error"] for estimate in estimates], problem.standard_errors),
            ]
            rows.append(row)
            cells = "{:12.1f}{:21.1f}{:12.1f}{:12.1f}".format(*row)
            print(f"{problem.name:11}{cells}{result['steps']:7}  {result['stopped']}")
        counts = np.sum(np.array(rows) >= WANTED_DIGITS, axis=0)
        print(f"{WANTED_DIGITS} or more  " + "{:12}{:21}{:12}{:12}".format(*counts) + f"  of {len(problems)}")
    return int(counts[0] < max(counts[1:3]))


if __name__ == "__main__":
    sys.exit(main())
