import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mpiga.population import Pools
from mpiga.ranking import Ranking, best, worst
from mpiga.run.tally import means, tally


@pytest.mark.parametrize(("goal", "order"), [("minimize", [3, 2, 4, 1, 0]), ("maximize", [1, 4, 2, 3, 0])])
def test_nan_ranks_after_even_the_wrong_infinity(goal, order):
    cost = Ranking(goal).cost(np.array([[np.nan], [np.inf], [-1.0], [-np.inf], [2.0]]))
    assert list(cost.argsort(kind="stable")) == order


@given(st.lists(st.sampled_from([0.0, 1.0, 2.0, -3.5, np.inf]), min_size=2, max_size=60), st.data())
def test_best_and_worst_agree_with_a_stable_sort(cost, data):
    half = len(cost) // 2
    count, cost = data.draw(st.integers(0, half)), np.array(cost)
    pools = Pools(np.array([0, half]), np.arange(half))
    ordered = cost[: 2 * half].reshape(2, half).argsort(kind="stable") + pools.anchors[:, None]
    assert list(best(cost, pools, count)) == list(ordered[:, :count].ravel())
    assert list(worst(cost, pools, count)) == list(ordered[:, ::-1][:, :count].ravel())


def tally_of(values):
    return tally(np.array(values, float).reshape(-1, 1), Pools(np.array([0]), np.arange(len(values))), 0, 0)


@given(st.lists(st.floats(), max_size=30), st.lists(st.floats(), max_size=30))
def test_a_mean_is_accurate_however_it_is_divided(first, second):
    whole = tally_of(first + second)
    np.testing.assert_array_equal(tally_of(second) + tally_of(first), whole)
    finite = [value for value in first + second if math.isfinite(value)]
    mean = means(whole[None])[0]
    if finite:
        exact = float(sum(map(Fraction, finite)) / len(finite))
        assert mean == pytest.approx(exact, rel=0, abs=1e-15 * max(map(abs, finite)) + 1e-322)
    else:
        assert math.isnan(mean)


def test_a_long_sum_loses_nothing():
    assert means(tally_of([1e16, *[1.0] * 998, -1e16])[None])[0] == pytest.approx(0.998, rel=1e-9)
