"""The default search for several objectives. The contract tests hold it to the same result on any rank count."""

import moocore
import numpy as np
import pytest
from helpers import Counted, rugged
from hypothesis import given, settings
from hypothesis import strategies as st

import mpiga
from mpiga import Stop, testing
from mpiga.algorithms.front import thinning

CUBE = mpiga.Reals((0, 1), 10)


def on_sphere(objectives):
    """The front is the part of the unit sphere where all objectives are positive."""

    def objective(X):
        directions = X[:, :objectives] + 1e-3
        radii = 1 + ((X[:, objectives:] - 0.5) ** 2).sum(axis=1, keepdims=True)
        return radii * directions / np.linalg.norm(directions, axis=1, keepdims=True)

    return objective


def distance_to_sphere(points):
    directions = np.random.default_rng(0).dirichlet(np.ones(points.shape[1]), 500)
    return moocore.igd_plus(points, ref=directions / np.linalg.norm(directions, axis=1, keepdims=True))


def solve(objective, objectives, evaluations, space=CUBE, **keywords):
    stop = Stop(evaluations=evaluations)
    return mpiga.minimize(objective, space, objectives=objectives, batch=True, stop=stop, **{"seed": 1} | keywords)


@pytest.mark.parametrize(("objectives", "ratio"), [(2, 0.5), (3, 0.7), (6, 0.9)])
def test_few_evaluations_give_a_better_front_than_nsga2(objectives, ratio):
    ours, theirs = (
        distance_to_sphere(solve(on_sphere(objectives), objectives, 800, algorithm=algorithm).fun)
        for algorithm in (None, mpiga.NSGA2(40))
    )
    assert ours < ratio * theirs


def test_the_model_helps_and_one_setting_switches_it_off():
    def sloped(X):
        return np.column_stack([X[:, 0], 1 - np.sqrt(X[:, 0]) + X[:, 1:].sum(axis=1)])

    def height(**algorithm):
        return np.median(solve(sloped, 2, 400, algorithm=algorithm).x[:, 1:].sum(axis=1))

    assert height() < 0.05 < height(effort=0)


@pytest.mark.parametrize(
    "keywords",
    [{"population": 1}, {"population": 300}, {"model": mpiga.Islands(3)}, {"model": mpiga.Global(asynchronous=True)}],
    ids=str,
)
def test_at_any_width_and_under_any_model(keywords):
    """Random points would get no nearer than 0.1."""
    assert distance_to_sphere(solve(on_sphere(2), 2, 2400, **keywords).fun) < 0.02


def test_it_does_not_keep_points_that_only_tie_in_one_objective():
    """Clipping puts many points at x0 = 0. Each other gene has a valley at each whole number."""

    def valleys(X):
        height = 1 + (X[:, 1:] ** 2 + 10 - 10 * np.cos(2 * np.pi * X[:, 1:])).sum(axis=1)
        return np.column_stack([X[:, 0], height - np.sqrt(X[:, 0] * height)])

    assert solve(valleys, 2, 6000, [(0, 1), *[(-5, 5)] * 4]).fun[:, 1].min() < 0.1


def test_a_constraint_that_cuts_the_front_and_a_goal_to_maximize():
    """The front is x0 from 0.3 to 0.6, with all other genes at 0.5."""

    def objective(X):
        waste = ((X[:, 1:] - 0.5) ** 2).sum(axis=1)
        return np.column_stack([X[:, 0] + waste, X[:, 0] - waste, X[:, 0]])

    goals = {"cost": "minimize", "yield": "maximize"}
    result = solve(objective, goals, 1000, constraints={"first": "between 0.3 and 0.6"})
    assert result.feasible
    assert (result.fun[:, 0].min(), result.fun[:, 1].max()) == pytest.approx((0.3, 0.6), abs=0.01)


def test_units_that_differ_by_powers_of_two_change_no_point():
    def points(factors):
        objective = Counted(lambda X: factors * np.column_stack([on_sphere(2)(X), X[:, 0] - 0.7, 0.2 - X[:, 1]]))
        solve(objective, 2, 320, constraints=2)
        return np.vstack(objective.points)

    np.testing.assert_array_equal(points(np.array([2.0**20, 1, 2.0**-20, 1])), points(np.ones(4)))


def test_bounds_far_beyond_the_start_range_raise_nothing():
    space = mpiga.Reals((-1e100, 1e100), 2, start=(-1, 1))
    assert solve(lambda X: abs(X - 0.5), 2, 200, space).nfev == 200


def test_one_objective_is_refused():
    with pytest.raises(mpiga.InputError, match="surrogate takes one"):
        mpiga.minimize(rugged, CUBE, algorithm="front_search")


@pytest.mark.parametrize("population", [1, 16, 70])
def test_it_resumes_to_the_same_bits(population):
    def objective(x):
        return rugged(x), x @ x

    testing.check_runs(
        CUBE, Stop(generations=500 // population), objective, objectives=2, population=population, seed=1
    )


@pytest.mark.parametrize("widths", [(16, 100), (100, 5)])
def test_a_resume_may_change_the_width(widths):
    for width, budget in zip(widths, (250, 1500), strict=True):
        result = solve(on_sphere(2), 2, budget, population=width, output="run", resume=True)
    assert (result.nfev, len(result.population)) == (1500, widths[1])
    assert distance_to_sphere(result.fun) < 0.02


@settings(max_examples=30)
@given(
    space=st.sampled_from([mpiga.Reals((-3, 3), 1), mpiga.Reals((-3, 3), 3), mpiga.Integers((-3, 3), 2)]),
    odd=st.sampled_from([0.0, np.inf, -np.inf, np.nan, 1e308, -1e308, 5e-324]),
    column=st.integers(0, 2),
    edge=st.sampled_from([-2, 1]),
    seed=st.integers(0, 99),
)
def test_odd_values_raise_nothing_and_points_stay_in_the_space(space, odd, column, edge, seed):
    def values(X):
        usual = np.column_stack([X.sum(axis=1), (X * X).sum(axis=1), X[:, 0] - 2])
        return np.where((np.arange(3) == column) & (X[:, :1] > edge), odd, usual)

    objective = Counted(values)
    assert solve(objective, 2, 100, space, constraints=1, seed=seed).nfev == 100
    assert np.abs(np.vstack(objective.points)).max() <= 3


@given(count=st.integers(1, 12), extra=st.integers(0, 12), fixed=st.integers(0, 4), seed=st.integers(0, 999))
def test_thinning_follows_its_definition(count, extra, fixed, seed):
    everyone = np.random.default_rng(seed).random((fixed + count + extra, 3))

    def worth(row, rows):
        gaps = everyone[[other for other in [*range(fixed), *rows] if other != row]] - everyone[row]
        return np.where(gaps.max(axis=1) > 0, np.linalg.norm(gaps.clip(0), axis=1), gaps.sum(axis=1)).min()

    rows = list(range(fixed, len(everyone)))
    while len(rows) > count:
        rows.remove(min(rows, key=lambda row: worth(row, rows)))
    assert (thinning.thinned(everyone[fixed:], count, everyone[:fixed]) + fixed).tolist() == rows
