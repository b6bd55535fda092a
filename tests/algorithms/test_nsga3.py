"""NSGA-III, against Deb and Jain (2014)."""

import numpy as np
import pytest
from helpers import fits, keys
from hypothesis import assume, given
from hypothesis import strategies as st

import mpiga
from mpiga import NSGA3, Stop
from mpiga.core.pareto.directions import reference_directions
from mpiga.core.pareto.niching import Normalization, niche_cost
from mpiga.core.ranking import FAILED, INFEASIBLE


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def dtlz2(X, count):
    angles = X[:, : count - 1] * np.pi / 2
    cosines = np.c_[np.ones(len(X)), np.cos(angles).cumprod(axis=1)]
    radius = 1 + ((X[:, count - 1 :] - 0.5) ** 2).sum(axis=1, keepdims=True)
    return radius * (cosines * np.c_[np.sin(angles), np.ones(len(X))])[:, ::-1]


def mean_distance(targets, points):
    return np.linalg.norm(targets[:, None] - points, axis=2).min(axis=1).mean()


@pytest.mark.parametrize(
    ("objectives", "population", "boundary", "inside"),
    [(3, 92, 91, 0), (5, 212, 210, 0), (8, 156, 120, 36), (10, 276, 220, 55), (15, 136, 120, 15)],
)
def test_the_default_directions_are_those_of_the_paper(objectives, population, boundary, inside):
    directions = reference_directions(objectives, population)
    assert len(directions) == boundary + inside
    assert not inside or directions[boundary:].min() == pytest.approx(1 / (2 * objectives))


@given(objectives=st.integers(2, 20), population=st.integers(2, 600))
def test_directions_are_distinct_points_of_the_simplex_that_the_population_can_fill(objectives, population):
    directions = reference_directions(objectives, population)
    assert len(np.unique(directions.round(9), axis=0)) == len(directions) <= max(population, objectives)
    assert directions.min() == 0
    np.testing.assert_allclose(directions.sum(axis=1), 1)
    np.testing.assert_array_equal(directions.max(axis=0), 1)


@given(objectives=st.integers(2, 6), size=st.integers(8, 60), seed=st.integers(0, 2**32))
def test_the_order_is_one_that_the_niching_of_the_paper_can_give(objectives, size, seed):
    costs = np.random.default_rng(seed).random((size, objectives)) * 10.0 ** np.arange(objectives)
    directions = unit(reference_directions(objectives, 12))
    normalization = Normalization.unknown(1, objectives)
    order = niche_cost(costs[None], directions, normalization, keys(1, seed))[0].argsort()
    points = (costs - costs.min(axis=0)) / normalization.scale[0]
    distances = np.linalg.norm(points[:, None] - (points @ directions.T)[..., None] * directions, axis=2)
    assume(np.diff(np.sort(distances)[:, :2]).min() > 1e-9)  # A point between two lines may join either.
    niches = distances.argmin(axis=1)
    counts = np.zeros(len(directions), int)
    front = []
    for place, row in enumerate(order):
        left = order[place:]
        front = front or [i for i in left if not (costs[left] < costs[i]).all(axis=1).any()]
        assert row in front
        assert counts[niches[row]] == counts[niches[front]].min()
        if not counts[niches[row]]:
            assert row == min((i for i in front if niches[i] == niches[row]), key=lambda i: distances[i].min())
        counts[niches[row]] += 1
        front.remove(row)


def test_niches_that_are_equally_full_have_equal_chances():
    """The middle niche has three points, and must not come first more often for that."""
    costs = np.array([[0, 1], [1, 0], [0.5, 0.5], [0.45, 0.55], [0.55, 0.45]])
    pools = 3000
    directions = unit(reference_directions(2, 3))
    cost = niche_cost(np.tile(costs, (pools, 1, 1)), directions, Normalization.unknown(pools, 2), keys(pools))
    assert fits(cost.argmin(axis=1), [1 / 3, 1 / 3, 1 / 3, 0, 0])
    assert fits(cost.argmax(axis=1), [0, 0, 0, 1 / 2, 1 / 2])


def test_the_scale_is_where_the_plane_of_the_extreme_points_meets_the_axes():
    """The first three lie on x / 2 + y / 30 + z / 400 = 1. Infeasible and failed points play no part."""
    on_plane = np.array([[0.9, 0.1, 0], [0, 0.9, 0.1], [0.1, 0, 0.9]]) * (2, 30, 400)
    costs = np.vstack([on_plane, [9, 99, 999], [INFEASIBLE] * 3, [FAILED] * 3]) + 7
    normalization = Normalization.unknown(1, 3)
    cost = niche_cost(costs[None], np.eye(3), normalization, keys(1))
    np.testing.assert_allclose(normalization.scale[0], (2, 30, 400))
    assert cost[0].astype(int).tolist() == [0, 0, 0, 1, 2, 3]


@pytest.mark.parametrize(("count", "population", "generations", "peer"), [(3, 92, 250, 1.1e-3), (5, 212, 200, 8.3e-3)])
def test_it_is_as_near_the_targets_of_dtlz2_as_a_peer_in_any_units(count, population, generations, peer):
    """`peer` is the median distance for pymoo 0.6.2, with plain units. Here one objective is also maximized."""
    factors = np.append(-1, 10.0 ** np.arange(1, count))
    goals = {f"f{j}": "maximize" if factor < 0 else "minimize" for j, factor in enumerate(factors)}
    settings = {"objectives": goals, "batch": True, "algorithm": NSGA3(population), "stop": Stop(generations)}
    result = mpiga.minimize(lambda X: dtlz2(X, count) * factors, [(0, 1)] * (count + 9), **settings, seed=1)
    targets = unit(reference_directions(count, population))
    assert mean_distance(targets, result.population_fun / factors) < 2 * peer


def test_it_follows_given_directions_from_a_start_with_no_feasible_point():
    directions = np.array([[1, 0, 0], [0, 5, 0], [0, 0, 1], [1, 2, 3], [3, 1, 1]])
    settings = {"objectives": 3, "batch": True, "algorithm": NSGA3(20, directions), "stop": Stop(600)}
    settings["constraints"] = lambda X: abs(X[:, 2:] - 0.8).max(axis=1) - 0.05
    result = mpiga.minimize(lambda X: dtlz2(X, 3), [(0, 1)] * 6, **settings, seed=1)
    assert result.history["hypervolume"][0] == 0
    assert not result.population_violation.any()
    assert mean_distance((1 + 4 * 0.25**2) * unit(directions), result.population_fun) < 0.02


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "objective",
    [
        lambda x: (x[0], x[0], 5),
        lambda x: (x[0], 1 - x[0], np.inf if x[1] > 0.5 else 0),
        lambda x: (x[0], 1 - x[0], -np.inf),
        lambda x: (x[0], 1e-300 * x[1], 1e140 * (1 - x[0])),
    ],
    ids=["one point", "infinite in part", "always infinite", "far apart"],
)
def test_a_front_that_spans_no_plane_still_ranks_its_points(objective):
    result = mpiga.minimize(objective, [(0, 1)] * 2, objectives=3, algorithm=NSGA3(20), stop=Stop(60), seed=1)
    assert result.fun[:, 0].min() < 0.02


@pytest.mark.parametrize(
    ("directions", "message"),
    [
        ([[1, 0], [0, 1]], r"a weight for each objective \(3\)"),
        ([[1, 0, 0], [0, 0, 0]], "above 0"),
        ([[1, -1, 1]], "directions.*greater than or equal to 0"),
        ([], "directions"),
    ],
)
def test_bad_directions_are_refused(directions, message):
    with pytest.raises(mpiga.InputError, match=message):
        mpiga.Optimizer([(0, 1)], objectives=3, algorithm={"kind": "nsga3", "directions": directions})
