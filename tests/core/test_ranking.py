import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mpiga.core import extremes, pareto
from mpiga.core.extremes import best, worst
from mpiga.core.pareto import pareto_cost, spread_out, undominated
from mpiga.core.population import Pools
from mpiga.core.ranking import Ranking, grade
from mpiga.run.sums import WIDTH, add_up, means


@pytest.mark.parametrize(("goal", "order"), [("minimize", [3, 2, 4, 1, 0]), ("maximize", [1, 4, 2, 3, 0])])
def test_nan_ranks_after_even_the_wrong_infinity(goal, order):
    cost = Ranking([goal]).cost(np.array([[np.nan], [np.inf], [-1.0], [-np.inf], [2.0]]))
    assert list(cost.argsort(kind="stable")) == order


@given(st.lists(st.sampled_from([0.0, 1.0, 2.0, -3.5, np.inf]), min_size=2, max_size=400), st.data())
def test_best_and_worst_agree_with_a_stable_sort(cost, data):
    half = len(cost) // 2
    count, cost = data.draw(st.integers(0, half)), np.array(cost)
    pools = Pools(np.array([0, half]), np.arange(half))
    ordered = cost[: 2 * half].reshape(2, half).argsort(kind="stable") + pools.anchors[:, None]
    assert list(best(cost, pools, count).ravel()) == list(ordered[:, :count].ravel())
    assert list(worst(cost, pools, count).ravel()) == list(ordered[:, ::-1][:, :count].ravel())


def test_feasibility_comes_first_and_grades_keep_the_distances():
    values = np.array([[9.0, 0], [-5, 1e-300], [1, 0], [-7, 2], [np.nan, 0], [0, np.nan], [-9, np.inf]])
    cost = Ranking(["minimize"], constrained=True).cost(values)
    assert list(cost.argsort(kind="stable")) == [2, 0, 1, 3, 6, 4, 5]
    np.testing.assert_array_equal(grade(cost, Pools.runs(1, 5)).each, [[9, 9, 1, 11, np.nan]])
    assert list(Ranking(["maximize"], constrained=True, penalty=10).cost(values)[[0, 3]]) == [-9, 27]


@st.composite
def point_sets(draw):
    size, objectives, levels = draw(st.integers(1, 120)), draw(st.integers(2, 5)), draw(st.sampled_from([2, 6, 10**6]))
    return np.random.default_rng(draw(st.integers(0, 99))).integers(levels, size=(size, objectives)).astype(float)


def peeled_fronts(points):
    dominates = (points[:, None] <= points).all(axis=2) & (points[:, None] < points).any(axis=2)
    fronts = np.full(len(points), -1)
    while (left := fronts < 0).any():
        fronts[left & ~dominates[left].any(axis=0)] = fronts.max() + 1
    return fronts


@given(point_sets())
def test_fronts_follow_the_definition_of_dominance(points):
    fronts = peeled_fronts(points)
    np.testing.assert_array_equal(np.floor(pareto_cost(np.stack([points, points[::-1]]))), [fronts, fronts[::-1]])
    _, first_of_each = np.unique(points, axis=0, return_index=True)
    assert list(undominated(points)) == [row for row in first_of_each if fronts[row] == 0]


def test_crowding_is_the_sum_of_the_gaps_between_neighbors():
    front = np.array([[0.0, 100], [1, 60], [4, 50], [10, 0]])
    crowding = np.array([np.inf, 4 / 10 + 50 / 100, 9 / 10 + 60 / 100, np.inf])
    np.testing.assert_allclose(pareto_cost(front[None])[0], 1 / (2 + crowding))
    assert list(spread_out(front, 3)) == [0, 2, 3]


def tally_of(values):
    tally = np.zeros((1, WIDTH), np.int64)
    add_up(np.array(values, float).reshape(-1, 1), np.array([0]), len(values), tally)
    return tally


@given(st.lists(st.floats(), max_size=30), st.lists(st.floats(), max_size=30))
def test_a_mean_is_accurate_however_it_is_divided(first, second):
    whole = tally_of(first + second)
    np.testing.assert_array_equal(tally_of(second) + tally_of(first), whole)
    finite = [value for value in first + second if math.isfinite(value)]
    mean = means(whole)[0]
    if finite:
        exact = float(sum(map(Fraction, finite)) / len(finite))
        assert mean == pytest.approx(exact, rel=0, abs=1e-15 * max(map(abs, finite)) + 1e-322)
    else:
        assert math.isnan(mean)


def test_a_long_sum_loses_nothing():
    assert means(tally_of([1e16, *[1.0] * 998, -1e16]))[0] == pytest.approx(0.998, rel=1e-9)


@pytest.mark.parametrize(("objectives", "levels"), [(2, 30), (3, 9), (3, 10**6), (5, 4)])
def test_fronts_of_large_pools_are_those_of_peeling(objectives, levels):
    costs = np.random.default_rng(0).integers(levels, size=(2, 700, objectives)).astype(float)
    costs[:, :9] = np.inf
    for pool, found in zip(costs, pareto.pareto_cost(costs).astype(int), strict=True):
        beats = (pool[:, None] <= pool).all(axis=2) & (pool[:, None] < pool).any(axis=2)
        np.testing.assert_array_equal(found, np.where(beats, found[:, None], -1).max(axis=0) + 1)


def test_long_rows_are_ordered_as_a_stable_sort_does():
    costs = np.random.default_rng(0).choice([-np.inf, -0.0, 0.0, 1, 2, np.inf, np.nan], (3, 900))
    np.testing.assert_array_equal(extremes.in_order(costs), costs.argsort(kind="stable"))
    cost, pools = np.nan_to_num(costs).ravel(), Pools.runs(3, 900)
    np.testing.assert_array_equal(extremes.worst(cost, pools, 600)[:, :500], extremes.worst(cost, pools, 500))
