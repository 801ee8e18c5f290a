import json
import math
import pickle

import numpy as np
import pytest

import mathblocks as mb

TEXT = "input x, y: vector; parameter slope = 1 in 0.., offset = 0; output residual = slope * x + offset - y"
LINE = mb.Program.from_text(TEXT)
DATA = {"x": np.arange(6.0), "y": np.array([1.1, 2.9, 5.2, 6.8, 9.1, 11.3])}


def test_a_line_has_the_estimates_of_linear_regression(device):
    fitted = pickle.loads(pickle.dumps(LINE.fit(DATA, device=device)))
    estimates, covariance = np.polyfit(DATA["x"], DATA["y"], 1, cov=True)
    assert fitted.stopped == "converged" and list(fitted.values.values()) == pytest.approx(estimates, 1e-9)
    assert [it.standard_error for it in fitted.parameters.values()] == pytest.approx(covariance.diagonal() ** 0.5, 1e-9)
    assert (fitted.program.run(DATA)["residual"] ** 2).sum() == pytest.approx(fitted.loss, 1e-14)


def test_the_fit_is_the_commands(command, tmp_path):
    (tmp_path / "line.mb").write_text(TEXT)
    flags = [f"-i{name}={column.tolist()}" for name, column in DATA.items()]
    printed = command("fit", tmp_path / "line.mb", *flags, "--restarts", 3, "--seed", 5, "--json")
    assert json.loads(LINE.fit(DATA, restarts=3, seed=5).to_json()) == json.loads(printed)


def test_a_parameter_may_be_held_or_end_at_a_bound():
    fitted = LINE.fit(DATA, slope=2, hold="slope")
    assert fitted.parameters["slope"] == mb.Estimate(2, None, held=True)
    assert fitted.values["offset"] == pytest.approx((DATA["y"] - 2 * DATA["x"]).mean())
    assert LINE.fit(x=DATA["x"], y=-DATA["y"]).parameters["slope"] == mb.Estimate(0, None, at_bound=True)


def test_an_invalid_start_raises():
    with pytest.raises(mb.InvalidResultError, match="no valid start: .*line 1"):
        mb.Program.from_text("input x: vector; parameter a = -1; output residual = log(a) - x").fit(x=[1, 2])


def test_parameters_have_defaults_in_every_kind_of_run(device):
    program = mb.Program.from_text("input x: scalar; parameter k = 3 in 0..; output y = derivative(x * k * k, k)")
    assert program.parameters == {"k": mb.Parameter(3, 0, math.inf)}
    for on_device in {False, device != "cpu"}:
        resident = program.compile(x=1, device=device, on_device=on_device)
        assert [resident.run()["y"], resident.run(k=4)["y"], resident.run(x=2)["y"]] == [6, 8, 16]
    assert program.with_defaults(k=5).run(x=1, device=device)["y"] == 10
    assert program.run_batch(x=[1, 2], device=device)["y"].tolist() == [6, 12]
    assert mb.Study(program, x=range(3)).run(device=device).summary["y"].mean == 6
    with pytest.raises(mb.InputError, match="parameter `k`"):
        program.run(x=1, k=-1)
