#!/usr/bin/env python3
"""Search for a formula with DEAP: twice with MathBlocks scoring the generations, and once with DEAP and NumPy alone.

pip install deap
python examples/python/deap_search.py [--device cuda]
"""

import argparse
import operator
import random
import time
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from deap import algorithms, base, creator, gp, tools

import mathblocks
import mathblocks.deap

creator.create("Loss", base.Fitness, weights=(-1.0,))
creator.create("Tree", gp.PrimitiveTree, fitness=creator.Loss)


def protected_div(x: Any, y: Any) -> Any:
    return np.where(y == 0, 1.0, np.divide(x, y))


def primitives() -> Any:
    pset = gp.PrimitiveSet("formula", 2)
    pset.renameArguments(ARG0="a", ARG1="b")
    for binary in (np.add, np.subtract, np.multiply, protected_div):
        pset.addPrimitive(binary, 2)
    for unary in (np.negative, np.sin, np.cos):
        pset.addPrimitive(unary, 1)
    pset.addEphemeralConstant("number", partial(random.uniform, -2, 2))
    return pset


def operators(pset: Any) -> Any:
    toolbox = base.Toolbox()
    toolbox.register("select", tools.selTournament, tournsize=4)
    toolbox.register("mate", gp.cxOnePoint)
    toolbox.register("mutate", gp.mutUniform, expr=partial(gp.genFull, min_=0, max_=2), pset=pset)
    for name in ("mate", "mutate"):
        toolbox.decorate(name, gp.staticLimit(operator.attrgetter("height"), 10))
    return toolbox


@dataclass
class Outcome:
    best: str
    loss: float
    seconds: float
    scoring_seconds: float


def search(pset: Any, toolbox: Any, size: int, generations: int) -> Outcome:
    scoring = 0.0
    untimed_map = toolbox.map

    def timed_map(function: Any, trees: Any) -> list[Any]:
        nonlocal scoring
        start = time.perf_counter()
        fitnesses = list(untimed_map(function, trees))
        scoring += time.perf_counter() - start
        return fitnesses

    toolbox.register("map", timed_map)
    random.seed(1)
    start = time.perf_counter()
    population = [creator.Tree(gp.genHalfAndHalf(pset, 1, 4)) for _ in range(size)]
    best = tools.HallOfFame(1)
    algorithms.eaSimple(population, toolbox, 0.7, 0.2, generations, halloffame=best, verbose=False)
    return Outcome(str(best[0]), best[0].fitness.values[0], time.perf_counter() - start, scoring)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--population", type=int, default=500)
    parser.add_argument("--generations", type=int, default=20)
    options = parser.parse_args()

    a, b = np.random.default_rng(1).uniform(-3, 3, (2, options.rows))
    y = mathblocks.evaluate("a * sin(b) + a * a / (2 + cos(a * b))", a=a, b=b)
    pset = primitives()

    def with_mathblocks() -> Any:
        toolbox = operators(pset)
        context = mathblocks.Context("mean((candidate - y) ^ 2)", a=a, b=b, y=y, device=options.device)
        mathblocks.deap.register(toolbox, pset, context)
        return toolbox

    def evaluate(tree: Any) -> tuple[float]:
        with np.errstate(all="ignore"):
            loss = float(np.mean((gp.compile(tree, pset)(a, b) - y) ** 2))
        return (loss if np.isfinite(loss) else np.inf,)

    alone = operators(pset)
    alone.register("evaluate", evaluate)
    toolboxes = {"MathBlocks": with_mathblocks(), "MathBlocks, again": with_mathblocks(), "DEAP with NumPy": alone}
    outcomes = [search(pset, toolbox, options.population, options.generations) for toolbox in toolboxes.values()]

    print("| scored by | whole search, s | scoring, s | best loss |\n| --- | --- | --- | --- |")
    for name, outcome in zip(toolboxes, outcomes, strict=True):
        print(f"| {name} | {outcome.seconds:.2f} | {outcome.scoring_seconds:.2f} | {outcome.loss!r} |")
    first, second, _ = outcomes
    if (first.best, first.loss) != (second.best, second.loss):
        raise SystemExit("the two searches differ")
    print(f"\nBoth searches with MathBlocks found {first.best}")


if __name__ == "__main__":
    main()
