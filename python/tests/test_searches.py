import math
import operator
import pickle
import random
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

import mathblocks as mb
import mathblocks.deap
import mathblocks.gplearn

LOSS = "mean((candidate - y) ^ 2)"
TABLE = ["x", "constant", "_ + _", "_ * _", "log(_)"]


@pytest.fixture
def context(device):
    x = np.array([1.0, 2.0, 3.0])
    made = mb.Context(LOSS, x=x, y=2 * x + 1, device=device)
    x[:] = 0
    return made


def test_a_bad_candidate_harms_no_other(context):
    losses = pickle.loads(pickle.dumps(context)).score(["2 * x", "log(-x)", "x +", "2 * x + 1"])
    np.testing.assert_array_equal(losses, [1, np.nan, np.nan, 0])
    assert (losses[-1], list(losses.faults), "2 with a fault" in repr(losses)) == (0, [1, 2], True)
    with pytest.raises(mb.InvalidResultError, match="candidate 1"):
        losses[1]
    with pytest.raises(mb.FormulaError, match="candidate 2: line 1, column 4"):
        losses[2]
    with pytest.raises(mb.InvalidResultError, match="element 0 with x = -1"):
        context.run("log(-x)")["value"]
    with pytest.raises(mb.InputError, match="one text"):
        context.score("x")


def test_tokens_give_the_bits_of_their_texts(context):
    tokens = mb.Tokens(TABLE, [1, 0, 3, 0, 4, 2, 2**32], [0, 3, 5, 6, 7, 99], [0.1])
    losses = context.score(tokens)
    assert [context.text(tokens, k) for k in (0, 1)] == ["0.1 * x", "log(x)"]
    assert [losses[0], losses[1]] == [context.run(text)["value"] for text in ("0.1 * x", "log(x)")]
    assert list(losses.faults) == [2, 3, 4]
    with pytest.raises(mb.InputError, match="integers"):
        mb.Tokens(TABLE, [0.5], [0, 1])


def test_trees_in_prefix_order_become_tokens(context):
    tokens = mb.Tokens.from_prefix(TABLE, [[(2, 2), (3, 2), 2.0, (0, 0), (4, 1), 5.0], [(2, 2), (0, 0)], []])
    assert context.text(tokens, 0) == "(2.0 * x) + log(5.0)"
    assert list(context.score(tokens).faults) == [1, 2]


def test_fitted_candidates_give_their_losses(context):
    tokens = mb.Tokens(TABLE, [1, 0, 3, 1, 2], [0, 5], [0.5, 0.5])
    for candidates in (tokens, ["0.5 * x + 0.5", "x +"]):
        losses, fitted = context.fit(candidates)
        assert losses[0] < 1e-20
        np.testing.assert_array_equal(context.score(fitted), losses)
    assert context.fit(tokens)[1].constants == pytest.approx([2, 1])


def test_tables_meet_by_label_and_holes_make_series():
    pd = pytest.importorskip("pandas")
    x, y = pd.Series([1.0, 2.0, -1.0], list("abc")), pd.Series([5.0, 1.0, 3.0], list("cab"))
    whole = mb.Context(LOSS, x=x, y=y).score(["2 * x - 1", "sqrt(x)"])
    assert (whole[0], list(whole.faults)) == (64 / 3, [1])
    assert mb.Context(LOSS, x=x[:2], y=y).score(["2 * x"])[0] == 1


@pytest.mark.parametrize("metric", mathblocks.gplearn.METRICS)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_gplearn_programs_get_their_fitness(metric, is_weighted):
    genetic = pytest.importorskip("gplearn.genetic")
    numbers = np.random.default_rng(4)
    X = numbers.normal(size=(40, 3))
    X[:4] = [[0, 0, 0], [0.001, -0.001, 5e-4], [-2e-3, 0, 1], [1, 1, 1]]
    y = (X[:, 0] * X[:, 1] > 0.1).astype(float)
    weight = numbers.random(40) if is_weighted else None
    kind = genetic.SymbolicClassifier if metric == "log loss" else genetic.SymbolicRegressor
    options = {"function_set": list(mathblocks.gplearn.FUNCTIONS), "init_depth": (1, 3), "random_state": 1}
    population = kind(population_size=150, generations=1, metric=metric, **options).fit(X, y, weight)._programs[-1]
    # NumPy's rounding errors give a constant a correlation.
    population = [it for it in population if metric not in ("pearson", "spearman") or np.ptp(it.execute(X)) > 1e-6]
    context = mathblocks.gplearn.context(X, y, metric=metric, sample_weight=weight)
    losses = context.score(mathblocks.gplearn.tokens([*population, None]))
    np.testing.assert_allclose(losses.values[:-1], [it.raw_fitness_ for it in population], rtol=1e-9, atol=1e-14)
    assert list(losses.faults) == [len(population)] and len(population) > 80


def test_a_function_of_the_users_is_never_taken_for_gplearns():
    genetic = pytest.importorskip("gplearn.genetic")
    from gplearn.functions import make_function

    X, y = np.arange(1.0, 9).reshape(4, 2), np.ones(4)
    own = make_function(function=lambda x: x**3, name="sqrt", arity=1)
    options = {"population_size": 20, "generations": 1, "init_depth": (1, 2), "random_state": 1}
    population = genetic.SymbolicRegressor(function_set=["add", own], **options).fit(X, y)._programs[-1]
    with pytest.raises(mb.InputError, match="'sqrt' is not gplearn's own"):
        mathblocks.gplearn.tokens(population)
    losses = mathblocks.gplearn.context(X, y).score(mathblocks.gplearn.tokens(population, functions={"sqrt": "_ ^ 3"}))
    np.testing.assert_allclose(losses, [it.raw_fitness_ for it in population], rtol=1e-12)


def protectedDiv(left, right):
    try:
        return left / right
    except ZeroDivisionError:
        return 1


def test_deap_trees_get_the_losses_of_their_compiled_functions(device):
    gp = pytest.importorskip("deap.gp")
    pset = gp.PrimitiveSet("main", 2)
    pset.renameArguments(ARG1="t")
    for function in (operator.add, operator.sub, operator.mul, protectedDiv, max):
        pset.addPrimitive(function, 2)
    for function in (operator.neg, math.cos):
        pset.addPrimitive(function, 1)
    pset.addPrimitive(lambda x, low, high: min(max(x, low), high), 3, name="clip")
    pset.addTerminal(-1)
    pset.addTerminal(math.pi, name="half_turn")
    pset.addEphemeralConstant("small", partial(random.randint, -1, 1))
    random.seed(2)
    trees = [gp.PrimitiveTree(gp.genHalfAndHalf(pset, 0, 3)) for _ in range(40)]
    trees.append(gp.PrimitiveTree.from_string("protectedDiv(0.25, sub(t, ARG0))", pset))
    rows = [(0.0, 0.0), (1.0, -2.0), (0.5, 0.5), (3.0, 0.0)]
    expected = [np.mean([abs(gp.compile(tree, pset)(*row)) for row in rows]) for tree in trees]
    context = mb.Context(
        "mean(abs(candidate + 0 * t))", ARG0=[a for a, _ in rows], t=[t for _, t in rows], device=device
    )
    translate = mathblocks.deap.Translator(pset, {"clip": "min(max(_, _), _)"})
    np.testing.assert_allclose(context.score(translate(trees)), expected, rtol=1e-12)


def test_a_deap_primitive_with_a_known_name_and_another_meaning_is_refused():
    gp = pytest.importorskip("deap.gp")
    pset = gp.PrimitiveSet("main", 1)
    pset.addPrimitive(lambda a, b: a / b if abs(b) > 1e-6 else 1, 2, name="protectedDiv")
    with pytest.raises(mb.InputError, match="gives other results"):
        mathblocks.deap.Translator(pset)


def test_the_deap_example_finds_the_same_twice(root):
    pytest.importorskip("deap")
    line = [sys.executable, root / "examples/python/deap_search.py", "--rows=200", "--population=60", "--generations=4"]
    done = subprocess.run(line, capture_output=True, text=True, timeout=300)
    assert "Both searches with MathBlocks found" in done.stdout, done.stderr
