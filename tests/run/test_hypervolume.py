"""The hypervolume of a front, in the history and in the result."""

import itertools
import math

import numpy as np
import pytest
from helpers import Counted, answer, assert_same, command
from hypothesis import given
from hypothesis import strategies as st

import mpiga
from mpiga import NSGA2, Stop
from mpiga.core.hypervolume import hypervolume, reference_for

GOALS = {"loss": "minimize", "gain": "maximize"}
SETTINGS = {"space": [(0, 1)] * 3, "objectives": GOALS, "algorithm": NSGA2(10), "seed": 1}


def trade(x):
    return x[0] ** 2 + x[1], x[0] - x[2] - 5


def area(values, corner):
    """Between the points and the corner, in strips."""
    loss, gain = np.array(sorted(point for point in values if point[0] < corner[0])).T
    return np.diff(loss, append=corner[0]) @ (np.maximum.accumulate(gain) - corner[1]).clip(0)


@given(objectives=st.integers(2, 8), size=st.integers(1, 6), seed=st.integers(0, 2**32))
def test_it_is_the_volume_of_the_union_of_boxes(objectives, size, seed):
    """By inclusion and exclusion. Beyond five objectives it is an estimate."""
    costs = np.random.default_rng(seed).normal(size=(size, objectives)) * 10.0 ** np.arange(objectives)
    reference = reference_for(costs) + np.ptp(costs, axis=0)
    groups = (list(group) for count in range(size) for group in itertools.combinations(range(size), count + 1))
    expected = sum((-1) ** (len(group) + 1) * (reference - costs[group].max(axis=0)).prod() for group in groups)
    idle = [reference + 1, np.full(objectives, np.nan), np.full(objectives, -np.inf)]
    found = hypervolume(np.vstack([costs, *idle]), reference)
    assert found == pytest.approx(expected, rel=1e-9 if objectives <= 5 else 0.05)


def test_the_reference_point_is_a_tenth_beyond_the_worst():
    costs = np.array([[1, -4, 0], [3, -4, 0], [np.inf, 9, 9]])
    np.testing.assert_allclose(reference_for(costs), [3.2, -3.6, 0.1])


@pytest.mark.parametrize("penalty", [None, 1e-3])
def test_the_history_has_the_area_that_the_feasible_points_so_far_dominate(penalty):
    objective = Counted(trade)
    limits = {"constraints": lambda x: 0.4 - x[1], "penalty": penalty}
    result = mpiga.minimize(objective, **SETTINGS, **limits, stop=Stop(evaluations=555))

    def feasible(count):
        return [trade(x) for x in objective.points[:count] if x[1] >= 0.4]

    first = np.array([(a, b) for a, b in feasible(10) if not any(c < a and d > b for c, d in feasible(10))])
    corner = np.array([first[:, 0].max(), first[:, 1].min()]) + np.ptp(first, axis=0) * (0.1, -0.1)
    np.testing.assert_allclose(result.reference_point, corner)
    expected = [area(feasible(10 * row + 10), corner) if row % 10 == 0 else math.nan for row in range(55)]
    np.testing.assert_allclose(result.history["hypervolume"], expected)
    assert result.hypervolume == pytest.approx(area(feasible(555), corner))


def test_without_a_feasible_point_it_is_0_and_there_is_no_reference_point():
    result = mpiga.minimize(trade, **SETTINGS, constraints=lambda x: 1 + x[0], stop=Stop(10))
    assert result.history["hypervolume"][::10].tolist() == [0, 0]
    assert (result.reference_point, result.hypervolume) == (None, None)


@pytest.mark.parametrize(
    ("count", "generations"),
    [(3, [*range(0, 80, 10), 80, 100, 120, 140, 160, 200]), (4, [0, 10, 20, 40, 80, 160]), (5, [])],
)
def test_more_objectives_and_later_generations_are_measured_more_rarely(count, generations):
    settings = {"objectives": count, "algorithm": NSGA2(4), "batch": True, "stop": Stop(200)}
    history = mpiga.minimize(lambda X: X, [(0, 1)] * count, **settings).history
    assert np.flatnonzero(np.isfinite(history.get("hypervolume", []))).tolist() == generations


def test_a_resume_keeps_the_reference_point_and_the_user_sees_it():
    for budget in (5, 133, 400):
        mpiga.minimize(trade, **SETTINGS, stop=Stop(evaluations=budget), output="run", resume=True)
    whole = mpiga.minimize(trade, **SETTINGS, stop=Stop(evaluations=400))
    assert_same(mpiga.load("run"), whole)
    shown = answer(command("show", "run", "--json"))
    assert shown["reference_point"] == dict(zip(GOALS, whole.reference_point, strict=True))
    assert shown["hypervolume"] == pytest.approx(area(whole.fun.tolist(), whole.reference_point))
    assert "reference point loss={:.6g} gain={:.6g}".format(*whole.reference_point) in command("show", "run").stdout
