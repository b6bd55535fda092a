import itertools

import numpy as np
import pytest
from helpers import each_space, fits, follows, keys
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from mpiga import Bits, InputError, Integers, Permutation, Reals


def sample(space, count=20_000):
    return space.decode(space.sample(keys(count)), batch=True)


@each_space
def test_points_survive_a_round_trip(space):
    genes = space.sample(keys(50))
    np.testing.assert_array_equal(space.encode(space.decode(genes, batch=False)), genes)


@given(st.lists(st.integers(0, 1), min_size=1, max_size=200))
def test_bits_are_packed_lowest_first(bits):
    words = Bits(len(bits)).encode(bits)[0]
    assert sum(int(word) << 64 * i for i, word in enumerate(words)) == sum(bit << j for j, bit in enumerate(bits))


def test_samples_are_uniform():
    assert fits(sample(Bits(66))[:, 62:] @ [1, 2, 4, 8], [1 / 16] * 16)
    assert fits(sample(Integers([(-2, 2)]))[:, 0] + 2, [1 / 5] * 5)
    assert follows(sample(Reals([(0, 1), (-3, 5)]))[:, 1], stats.uniform(-3, 8).cdf)
    orders = list(itertools.permutations(range(4)))
    assert fits([orders.index(tuple(order)) for order in sample(Permutation(4))], [1 / 24] * 24)


def test_bounds_may_be_spelled_in_several_ways():
    assert Reals([(0, 1)] * 3) == Reals((0, 1), size=3) == Reals(np.array([[0.0, 1.0]] * 3))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Reals([(0, 1), (2, 1)]), "low 2.0 is above high 1.0 for gene 1"),
        (lambda: Reals([(0, np.inf)]), "finite"),
        (lambda: Reals([(0, np.nan)]), "finite"),
        (lambda: Reals([]), "pair"),
        (lambda: Reals([(0, 1, 2)]), "pair"),
        (lambda: Reals((0, 1)), "needs a size"),
        (lambda: Reals([(0, 1)] * 2, size=3), "size is 3, but there are 2"),
        (lambda: Integers([(0, 1.5)]), "whole"),
        (lambda: Bits(0), "greater than or equal to 1"),
        (lambda: Bits(sise=3), "did you mean 'size'"),
    ],
)
def test_bad_spaces_are_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()


@pytest.mark.parametrize(
    ("space", "point", "message"),
    [
        (Reals([(0, 1)] * 2), [0.5, 1.5], r"gene 1 is 1.5, not within \[0.0, 1.0\]"),
        (Reals([(0, 1)] * 2), [0.5, np.nan], "gene 1 is nan"),
        (Reals([(0, 1)] * 2), [0.5], "needs 2 values"),
        (Integers([(0, 5)]), [0.5], "whole"),
        (Bits(2), [0, 2], "0 or 1"),
        (Bits(2), "01", "numbers"),
        (Permutation(3), [1, 2, 3], "each of 0 to 2 once"),
    ],
)
def test_a_start_point_outside_the_space_is_refused(space, point, message):
    with pytest.raises(InputError, match=message):
        space.encode(point)
