import math
import pickle
import subprocess
import sys

import numpy as np
import pytest

import mathblocks as mb

LOGS = mb.Program.from_text("input x: vector\noutput total = sum(x)\noutput logs = log(x)")


def test_the_digest_is_the_commands(root, command, device, tmp_path):
    prices = 100 + np.random.default_rng(1).random(60)
    np.save(tmp_path / "prices.npy", prices)
    path = root / "examples/volatility.mb"
    printed = command("run", path, "--input", f"price={tmp_path / 'prices.npy'}")
    outputs = mb.Program.read(path).run({"price": prices}, device=device)
    assert printed.split()[-2:] == ["digest", outputs.digest]
    windows = np.lib.stride_tricks.sliding_window_view(np.diff(np.log(prices)), 20)
    np.testing.assert_allclose(outputs["risk"], windows.std(axis=1) * math.sqrt(252), rtol=1e-11)


def test_the_command_has_its_exit_statuses(tmp_path):
    (tmp_path / "log.mb").write_text("input x: scalar; output y = log(x)")

    def status(*arguments):
        return subprocess.run(
            [sys.executable, "-m", "mathblocks", *arguments], capture_output=True, cwd=tmp_path
        ).returncode

    assert [status("run", "log.mb", "-i", f"x={x}") for x in (1, 0)] == [0, 1]
    assert [status("run", "none.mb"), status("--nonsense"), status("--version")] == [2, 2, 0]


@pytest.mark.parametrize(
    ("kind", "data"),
    [
        ("scalar", 1.5),
        ("boolean", True),
        ("complex", 1 - 2j),
        ("vector", np.array([1.0, -0.0])),
        ("vector", np.zeros(0)),
        ("vector<1, 0, -2, 0>", np.array([9.81])),
        ("boolean-vector", np.array([True, False, True])),
        ("matrix", np.eye(2, 3)),
        ("complex-vector", np.array([1j, 2])),
        ("complex-matrix", np.array([[1j, 2]])),
        ("point-set", np.array([[0.0, 1], [2, 3], [4, 5]])),
        ("graph", np.array([[0, 1, 0.5]])),
        ("run-set", np.array([[0, 2, 7.5]])),
        ("series", np.array([1, np.nan])),
        ("frame", np.array([[1, np.nan]])),
    ],
)
def test_every_kind_comes_back_and_pickles(kind, data):
    outputs = mb.Program.from_text(f"input x: {kind}; output x").run(x=data)
    for result in (outputs, pickle.loads(pickle.dumps(outputs))):
        assert type(result["x"]) is type(data)
        np.testing.assert_array_equal(result["x"], data, strict=True)
        assert result == outputs


def test_an_error_in_a_formula_has_its_place():
    with pytest.raises(mb.FormulaError, match="did you mean") as raised:
        mb.Program.from_text("input x: vector\noutput y = maen(x)")
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.line, error.column, error.suggestion) == (2, 12, "mean")
    assert isinstance(error, ValueError)


def test_an_invalid_output_raises_when_it_is_read(device):
    x = np.array([1.0, 0.0, 2.0])
    outputs = LOGS.run({"x": x}, device=device)
    x[:] = 1
    assert (outputs["total"], "logs" in outputs, outputs.is_valid("logs")) == (3.0, True, False)
    assert "invalid" in repr(outputs)
    for result in (outputs, pickle.loads(pickle.dumps(outputs))):
        with pytest.raises(mb.InvalidResultError, match="line 3: .* at element 1 with x = 0") as raised:
            result["logs"]
        assert (raised.value.output, raised.value.line, raised.value.element) == ("logs", 3, 1)
        assert "undefined" in raised.value.reason


def test_a_failed_gate_is_named():
    with pytest.raises(mb.InvalidResultError, match="gate `large`"):
        mb.Program.from_text("input x: scalar; require large: x > 9; output x").run(x=1)["x"]


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: LOGS.run({}), mb.InputError, "`x` has no value"),
        (lambda: LOGS.run(x=[1], y=2), mb.InputError, "no input `y`"),
        (lambda: LOGS.run({"x": [1]}, x=[2]), mb.InputError, "twice"),
        (lambda: LOGS.run([1, 2]), mb.InputError, "mapping"),
        (lambda: LOGS.run(x=np.ones((2, 2))), mb.InputError, "do not make a vector"),
        (lambda: LOGS.run(x=np.ones((2, 2, 2))), mb.InputError, "at most two dimensions"),
        (lambda: LOGS.run(x=[1], device="tpu"), mb.InputError, "no device"),
        (lambda: LOGS.run(x=[1], device="cuda:99"), mb.DeviceError, "CUDA|rust-src"),
        (lambda: LOGS.run(x=[1], on_device=True), mb.DeviceError, "this is the CPU"),
        (lambda: LOGS.run(x=np.ones(9999), device=mb.Worker(memory_limit=1e3)), MemoryError, "too little memory"),
        (lambda: mb.Worker(threads=0), mb.InputError, "`threads`"),
        (lambda: mb.Program.read("no such file.mb"), OSError, "no such file.mb"),
        (lambda: mb.Program.from_json("{}"), mb.InputError, "program"),
        (lambda: mb.Program.from_expression("x", {"x": "vectr"}), mb.InputError, "no type"),
        (lambda: mb.evaluate("x", x=1, devise="cuda"), TypeError, "`devise`"),
        (lambda: mb.evaluate("price + 1", {"prices": [1]}), mb.FormulaError, "did you mean `prices`"),
    ],
)
def test_mistakes_are_named(call, kind, message):
    with pytest.raises(kind, match=message):
        call()


def test_a_program_describes_and_stores_itself():
    assert (LOGS.inputs, LOGS.outputs) == ({"x": "vector[?]"}, {"total": "scalar", "logs": "vector[?]"})
    assert repr(LOGS) == "<Program (x: vector[?]) -> (total: scalar, logs: vector[?])>"
    assert "vector[7]" in LOGS.explain({"x": np.ones(7)}) and LOGS.explain(dot=True).startswith("digraph")
    stored = mb.Program.from_json(LOGS.to_json())
    unpickled = pickle.loads(pickle.dumps(LOGS))
    assert {LOGS, stored, unpickled, mb.Program.from_text(str(LOGS)), pickle.loads(pickle.dumps(stored))} == {LOGS}
    with pytest.raises(mb.InvalidResultError, match="line 3"):
        unpickled.run(x=[0])["logs"]


def test_a_worker_is_opened_anew_from_its_pickle():
    worker = pickle.loads(pickle.dumps(mb.Worker(threads=3)))
    assert "3 thread" in repr(worker)
    assert LOGS.run(x=[1, 2], device=worker)["total"] == 3


def test_a_name_stays_text_in_a_notebook():
    program = mb.Program.from_text('input i: scalar; output "<script>" = i')
    shown = [program, program.run(i=1), program.run_batch(i=range(2)), mb.Study(program, i=range(2)).run()]
    for html in (it._repr_html_() for it in shown):
        assert "&lt;script&gt;" in html and "<script>" not in html


def test_evaluate_takes_its_types_from_the_data(device):
    data = {"m": [[1, 2], [3, 4]], "v": np.array([1, 1]), "k": 2, "flag": True, "unused": "text"}
    assert mb.evaluate("if(flag, k * sum(m @ v), 0)", data, device=device) == 20
    assert mb.evaluate("mean(x)", x=[1, None, 3], device=device) == 2
    np.testing.assert_array_equal(mb.evaluate("log(x)", x=[1, np.nan, 0], device=device), [0, np.nan, np.nan])
    with pytest.raises(mb.InvalidResultError, match="element 1"):
        mb.evaluate("log(x)", x=[1, 0], device=device)


def test_a_resident_program_keeps_the_inputs_that_it_was_given(device):
    program = mb.Program.from_text("input a: scalar; input x: vector; input b: scalar; output y = a * sum(x) + b")
    x = np.array([1.0, 2.0, 3.0])
    resident = program.compile(a=1, x=x, b=0, device=device)
    x[:] = 100
    assert [resident.run(a=2, b=1)["y"], resident.run(a=3)["y"]] == [13, 19]
    with pytest.raises(mb.InputError):
        resident.run(a=50, x=[np.inf])
    assert resident.run()["y"] == 19
    assert resident.counters.get("plans") == (None if device == "cpu" else 1)
    assert resident.run(x=np.ones(50))["y"] == 151
