import gc
import tracemalloc
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

import mathblocks as mb

SAME = mb.Program.from_text("input x: matrix; output x")
GRID = np.arange(24.0).reshape(4, 6)


def unaligned():
    array = np.zeros(GRID.nbytes + 1, np.uint8)[1:].view(np.float64).reshape(GRID.shape)
    array[:] = GRID
    return array


@pytest.mark.parametrize(
    "data",
    [
        GRID.T,
        GRID[::-1, ::2],
        np.asfortranarray(GRID),
        np.broadcast_to(GRID[0], (3, 6)),
        unaligned(),
        GRID.tolist(),
        GRID > 5,
        memoryview(GRID),
        [[Decimal("0.5"), Fraction(1, 4), 2**80]],
        np.array([[2**53, 2**62, -(2**63)]]),
        *(GRID.astype(kind) for kind in (">f8", ">i4", "f2", "f4", "g", "i1", "u1", "i8", "u8", "O")),
    ],
)
def test_any_layout_and_real_type_is_read(data):
    np.testing.assert_array_equal(SAME.run(x=data)["x"], np.array(data, dtype=float), strict=True)


@pytest.mark.parametrize(
    "data",
    [
        2**53 + 1,
        10**400,
        [0.5, 2**53 + 1],
        [[None, -(2**70) - 1]],
        np.int64(2**53 + 1),
        np.array([1, -(2**53) - 1]),
        np.array([2**63 - 1]),
        np.array([2**64 - 1], np.uint64),
    ],
    ids=lambda data: type(data).__name__,
)
def test_an_integer_that_a_double_cannot_hold_is_an_error(data):
    with pytest.raises(mb.InputError, match="input `x`: a double cannot hold the integer"):
        mb.evaluate("x", x=data)


@pytest.mark.parametrize("data", ["12", [["1"]], [[1, 2], [3]], np.array([["2024"]], "M8[Y]"), [[1j]], object(), [[]]])
def test_what_is_no_real_matrix_is_refused(data):
    with pytest.raises(mb.InputError, match="input `x`"):
        SAME.run(x=data)


def test_a_hole_is_refused_in_a_vector_and_missing_in_a_series():
    masked = np.ma.array([1, 2**53 + 1, 3], mask=[False, True, False])
    for data in (masked, [1, -np.nan, 3], [1, np.inf, 3]):
        with pytest.raises(mb.InputError, match="element 1 of the vector is not finite"):
            mb.Program.from_text("input x: vector; output x").run(x=data)
        cells = mb.Program.from_text("input x: series; output x").run(x=data)["x"]
        assert cells.tobytes() == np.array([1, np.nan, 3]).tobytes()


def test_contiguous_doubles_are_read_in_place():
    x = np.ones(1 << 20)
    x.flags.writeable = False
    tracemalloc.start()
    assert mb.evaluate("sum(x)", x=x) == len(x)
    in_place = tracemalloc.get_traced_memory()[1]
    assert mb.evaluate("sum(x)", x=x[::-1]) == len(x)
    strided = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert in_place < x.nbytes / 10 and strided >= x.nbytes


def test_results_outlive_their_run_and_never_alias_an_input():
    x = GRID.copy()
    outputs = SAME.run(x=x)
    digest, kept, own = outputs.digest, outputs["x"], mb.evaluate("x", x=x)
    own += 1
    assert x[0, 0] == 0
    x[:] = -1
    with pytest.raises(ValueError):
        kept.flags.writeable = True
    assert outputs.digest == digest
    del outputs
    gc.collect()
    np.testing.assert_array_equal([kept, own], [GRID, GRID + 1])


def test_a_later_run_does_not_reuse_the_memory_of_a_live_result():
    x = np.ones(1 << 14)
    results = [mb.evaluate("k * x", x=x, k=k) for k in range(4)]
    assert [(result.min(), result.max()) for result in results] == [(k, k) for k in range(4)]
