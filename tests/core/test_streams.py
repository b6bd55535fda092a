import math

import numpy as np
import pytest
from helpers import fits, follows, keys
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from mpiga.core.arithmetic import log2, power
from mpiga.core.streams import below, draw, keys_for, two_below, uniform


def test_draws_are_the_published_splitmix64_sequence():
    # The outputs of Vigna's reference program for the seed 1234567.
    expected = [6457827717110365317, 3203168211198807973, 9817491932198370423, 4593380528125082431]
    assert [draw(np.uint64(1234567), i) for i in range(4)] == expected


@pytest.mark.parametrize("neighbor", [(1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 1, 0), (0, 0, 0, 1)])
def test_neighboring_keys_give_unrelated_streams(neighbor):
    seed, purpose, step, shift = neighbor
    slots = np.arange(20_000)
    first, second = (
        np.array([draw(key, 0) for key in family], np.uint64)
        for family in (keys_for(0, 0, 0, slots), keys_for(seed, purpose, step, slots + shift))
    )
    differing = np.unpackbits((first ^ second).view(np.uint8)).reshape(-1, 64)
    assert abs(differing.mean(axis=0) - 0.5).max() < 4.5 * 0.5 / math.sqrt(len(slots))
    assert abs(stats.pearsonr(first / 2**64, second / 2**64).statistic) < 4 / math.sqrt(len(slots))


def test_no_two_purposes_steps_or_slots_share_a_key():
    every = [keys_for(s, p, t, np.arange(50)) for s in range(12) for p in range(12) for t in range(12)]
    assert len(np.unique(every)) == 12**3 * 50


def test_numbers_are_uniform():
    assert follows([uniform(key, 3) for key in keys(20_000)], stats.uniform.cdf)
    assert fits([below(key, 0, 7) for key in keys(20_000)], [1 / 7] * 7)
    pairs = [4 * a + b for a, b in (two_below(key, 0, 4) for key in keys(20_000))]
    assert fits(pairs, np.triu(np.full((4, 4), 1 / 6), 1).ravel())


@given(st.floats(2.0**-53, 2), st.floats(-1, 1))
def test_own_logarithm_and_power_agree_with_the_library(x, y):
    assert log2(x) == pytest.approx(math.log2(x), rel=1e-10)
    assert power(x, y) == pytest.approx(x**y, rel=1e-9)
