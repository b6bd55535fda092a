"""The contract that every strategy and operator must keep, as a check for the library's own and for yours."""

import functools
import math
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.testing import assert_array_equal, assert_equal

from mpiga.algorithms import Breeding, Generational, SteadyState, Strategy
from mpiga.algorithms.variation import RelativeCosts
from mpiga.api.minimize import minimize
from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.population import Pools, Population
from mpiga.core.streams import keys_for
from mpiga.models import Cellular, Global, Islands
from mpiga.operators import Brood
from mpiga.parallel.joining import only_this_rank
from mpiga.run.plan import Plan
from mpiga.run.result import Result
from mpiga.run.stop import Stop
from mpiga.selection.base import Contenders
from mpiga.spaces import Space

_AWKWARD_COSTS = np.array([0.0, 0, 0, -3, np.inf, 7, 7, np.inf, -1e200, 2, 2, 1e200])  # ties and failures


def check(
    space: Any,
    *,
    algorithm: Strategy | None = None,
    objectives: int = 1,
    constraints: int = 0,
    stop_rule: Callable[[Result], bool] | None = None,
    seed: int = 0,
    **parts: Any,
) -> None:
    """Raise AssertionError unless a strategy, or these parts of an algorithm, keep the contract on this space.

    The parts are `selection`, `crossover`, `mutation`, `replacement` and `local_search`. Children must be in the space,
    parents left alone, and nothing may depend on the batch, or on chance from anywhere but `rng`. Under each model, a
    resumed run must equal the unbroken one; and under `mpiexec`, the run on all ranks must equal that on one.
    The runs have so many `objectives` and `constraints`.
    """
    if algorithm and parts:
        raise InputError(f"give {', '.join(parts)} to the algorithm, or leave the algorithm out")
    algorithm = algorithm or (SteadyState if "replacement" in parts else Generational)(12, **parts)
    settings: dict[str, Any] = {"algorithm": algorithm, "constraints": constraints or None}
    settings |= {"objectives": objectives} if objectives > 1 else {}
    objective = functools.partial(_several_values, objectives + constraints)
    plan = Plan.of(space=space, **settings)
    if isinstance(resolved := plan.algorithms[0], Breeding):
        for count in (0, 1, 17):
            check_breeding(plan.space, resolved, count, seed)
    stop = Stop(generations=6, rule=stop_rule)
    for model in (Global(), Global(sharded=True), Islands(3, interval=2), Cellular(), Global(asynchronous=True)):
        try:
            is_asynchronous = Plan.of(space=space, model=model, **settings).is_asynchronous
        except InputError:
            continue  # The model does not take this algorithm.
        check_model = _check_repeats if is_asynchronous else check_runs
        try:
            check_model(plan.space, stop, objective, model=model, seed=seed, **settings)
        except AssertionError as error:
            error.add_note(f"Under {model!r}. Is all chance taken from rng, and all that changes kept in the state?")
            raise


def _several_values(count: int, x: Any) -> list[float]:
    return [math.sin(place * rugged(x)) if place else rugged(x) for place in range(count)]


def _check_repeats(space: Space, stop: Stop, objective: Callable[[Any], Any], **keywords: Any) -> None:
    """On one rank, even an asynchronous run does not depend on the clock."""
    keywords |= {"stop": stop, "output": False, "comm": only_this_rank()}
    assert_same(minimize(objective, space, **keywords), minimize(objective, space, **keywords))


def check_breeding(space: Space, algorithm: Breeding, count: int, seed: int) -> None:
    """Each operator of a resolved algorithm, on a batch of `count`."""

    def keys(purpose: int, size: int) -> Array:
        return keys_for(seed, purpose, 0, np.arange(size))

    genes = space.sample(keys(0, len(_AWKWARD_COSTS)))
    columns = {name: column(genes, 0) for name, column in algorithm.columns(space).items()}
    population = Population(genes=genes, cost=_AWKWARD_COSTS.copy(), **columns)
    parents = np.random.default_rng(seed).integers(len(genes), size=(count, algorithm.arity))
    before, standing = population.take(np.arange(len(genes))), RelativeCosts(population.cost, Pools.runs(1, len(genes)))

    def breed(operator: Any, rows: slice) -> Array:
        own, eldest, streams = parents[rows].copy(), np.zeros(count, np.int64)[rows], keys(1, count)[rows]
        brood = Brood(space, population, own, eldest, 0, standing.of(population.cost[own[:, 0]], eldest))
        if hasattr(operator, "cross"):
            children: Array = operator.cross(brood, streams)
        else:
            operator.mutate(brood, children := genes[own[:, 0]], streams)
        space.repair(children, streams)
        return children

    for operator in (*algorithm.crossovers, *algorithm.mutations):
        children = breed(operator.at(0), slice(None))
        assert_equal((children.shape, children.dtype), ((count, space.width), space.dtype), operator.kind)
        assert_equal(population.columns, before.columns, f"{operator.kind} has changed the parents")
        assert_array_equal(breed(operator.at(0), slice(count // 3, None)), children[count // 3 :], _unkeyed(operator))
        try:
            space.encode(space.decode(children, batch=False))
        except InputError as error:
            raise AssertionError(f"{operator.kind}: {error}") from None

    pools = Pools(np.array([1, 5, 9]), np.array([-1, 0, 2]))
    for selection in algorithm.selections:
        chosen = selection.at(0).select(Contenders(population.cost, pools, keys(2, 3)), count)
        last = selection.at(0).select(
            Contenders(population.cost, pools._replace(anchors=pools.anchors[2:]), keys(2, 3)[2:]), count
        )
        assert_equal(np.isin(chosen - pools.anchors[:, None], pools.offsets), np.ones((3, count), bool), selection.kind)
        assert_array_equal(last, chosen[2:], _unkeyed(selection))
        assert_array_equal(population.cost, before.cost, f"{selection.kind} has changed the costs")


def check_runs(space: Space, stop: Stop, objective: Callable[[Any], Any] | None = None, **keywords: Any) -> Result:
    """A run in parts, on all ranks, against the unbroken run on this rank alone. Returns the latter."""
    objective, alone = objective or rugged, cast(Any, keywords | {"comm": only_this_rank()})
    expected = minimize(objective, space, stop=stop, output=False, **alone)
    with tempfile.TemporaryDirectory() as folder:
        budgets = (stop.replace(evaluations=max(1, expected.nfev * part // 7)) for part in (1, 4))
        for limit in (*budgets, stop):
            result = minimize(objective, space, stop=limit, output=Path(folder, "run"), resume=True, **keywords)
        assert_same(result, expected)
    return expected


def assert_same(result: Result, expected: Result) -> None:
    """Bit for bit, in all that a run promises."""
    names = ["x", "fun", "violation", "nfev", "nit", "failures", "seed", "message", "history", "improvements", "census"]
    for name in [*names, "constraints", "reference_point"] + ["population", "population_fun"] * result.is_root:
        assert_equal(getattr(result, name), getattr(expected, name), f"the runs differ in {name}")


def rugged(x: Any) -> float:
    """An objective for any space, with values whose sum depends on the order of adding."""
    if isinstance(x, dict):
        x = np.array([len(value) if isinstance(value, str) else value or 0 for value in x.values()])
    return float(np.sin(x * np.arange(1, len(x) + 1)).sum())


def _unkeyed(operator: Any) -> str:
    return f"{operator.kind} depends on the batch, on state that it keeps, or on chance that is not from rng"
