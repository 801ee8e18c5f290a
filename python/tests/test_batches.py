import pickle

import numpy as np
import pytest

import mathblocks as mb

ROOTS = mb.Program.from_text("input x, floor: scalar; output y = sqrt(x - floor); output large = x > 6")


def test_columns_vary_and_the_rest_is_shared(device):
    outputs = ROOTS.run_batch({"x": [5, 2, 10], "floor": 1}, device=device)
    assert (outputs["y"].tolist(), outputs["large"].tolist(), outputs.indices) == (
        [2, 1, 3],
        [False, False, True],
        range(3),
    )
    assert outputs["large"].dtype == bool


def test_columns_of_any_kind(device):
    program = mb.Program.from_text(
        "input v, ragged: vector; input m: matrix; input on: boolean; input z: complex\n"
        "output y = if(on, 1, -1) * abs(z) * (m @ v); output twice = 2 * ragged"
    )
    v, m = np.arange(4).reshape(2, 2), np.arange(8).reshape(2, 2, 2)
    outputs = program.run_batch(v=v, m=m, on=[True, False], z=[1j, 3 + 4j], ragged=[[1], [1, 2]], device=device)
    np.testing.assert_array_equal(outputs["y"], [m[0] @ v[0], -5 * m[1] @ v[1]])
    assert [row.tolist() for row in outputs["twice"]] == [[2], [2, 4]]


def test_an_invalid_sample_raises_with_its_index_and_cause(device):
    x = np.array([5.0, 0.0, np.nan])
    outputs = ROOTS.run_batch(x=x, floor=1, aggregate="y", device=device)
    x[:] = 9
    for result in (outputs, pickle.loads(pickle.dumps(outputs))):
        with pytest.raises(mb.InvalidResultError, match="2 sample.*sample 1: line 1: .* x = -1") as raised:
            result["y"]
        assert (raised.value.sample, raised.value.line) == (1, 1)
        with pytest.raises(mb.InvalidResultError, match="sample 2: input `x`"):
            result["large"]
        with pytest.raises(mb.InvalidResultError, match="valid_only"):
            _ = result.aggregates["y"].mean
        np.testing.assert_array_equal(result.filled("y"), [2, np.nan, np.nan])
        assert result.aggregates["y"].valid_only.mean == 2


def test_the_best_of_those_that_pass_are_kept(device):
    outputs = ROOTS.run_batch(x=range(3, 20), floor=8, where="large", smallest=("y", 2), device=device)
    assert (outputs.indices.tolist(), outputs["y"].tolist()) == ([8, 9], [0, 1])
    assert (outputs.undecided, outputs.first_undecided[0]) == (1, 7)


def test_aggregates_add_to_the_bits_of_the_whole(device):
    program = mb.Program.from_text("input i: scalar; output y = i * i")

    def summed(samples):
        return program.run_batch(i=samples, keep_rows=False, histograms={"y": [4]}, device=device).aggregates["y"]

    total = summed(range(3, 4)) + mb.Aggregate.from_json(summed(range(3)).to_json())
    assert (total.count, total.sum, total.mean, total.variance, total.histogram) == (4, 14, 3.5, 12.25, [2, 2])
    assert total.to_json() == summed(range(4)).to_json()
    with pytest.raises(mb.InputError):
        total + summed(range(2, 6))


def test_the_rows_of_a_data_frame_keep_their_labels():
    pd = pytest.importorskip("pandas")
    table = pd.DataFrame({"name": list("abc"), "x": [5, 17, 10]}, index=[30, 10, 20])
    assert ROOTS.run_batch(table, floor=1)["y"].to_dict() == {30: 2, 10: 4, 20: 3}
    assert ROOTS.run_batch(table, floor=1, largest=("y", 1))["y"].to_dict() == {10: 4}
    with pytest.raises(mb.InputError, match="labels differ"):
        ROOTS.run_batch(x=table["x"], floor=table["x"].sort_index())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": 1, "floor": 0}, "needs a column"),
        ({"x": [1, 2], "floor": [1]}, "2 samples"),
        ({"x": np.ones((2, 2)), "floor": 0}, "input `x`"),
        ({"x": [1], "floor": 0, "largest": "y"}, "an output and a count"),
        ({"x": [1], "floor": 0, "where": "y"}, "boolean"),
        ({"x": range(2**60), "floor": 0}, "2\\^53"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(mb.InputError, match=message):
        ROOTS.run_batch(**arguments)
