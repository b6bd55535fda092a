"""Each operator against its formula. A wrong variant must fail the same check."""

import itertools
from collections import Counter

import numpy as np
import pytest
from helpers import fits, follows, keys
from scipy import stats

from mpiga import Bits, Integers, Permutation, Reals, crossover, mutation, selection
from mpiga.population import Pools

N = 40_000
each_vector = pytest.mark.parametrize("make", [Bits, lambda size: Integers((0, 1), size)], ids=["bits", "integers"])


def crossed(operator, space, first, second):
    genes = operator.cross(space, space.encode([first, second]), np.tile([0, 1], (N, 1)), keys(N))
    return space.decode(genes, batch=False)


def mutated(operator, space, point):
    genes = space.encode(point).repeat(N, axis=0)
    operator.mutate(space, genes, keys(N))
    return space.decode(genes, batch=False)


def equally_likely(children, expected):
    """Whether children are drawn uniformly from a list, which may hold repeats."""
    weights = Counter(map(tuple, expected))
    numbers = {child: i for i, child in enumerate(weights)}
    outcomes = [numbers.get(tuple(child), len(numbers)) for child in children.tolist()]
    return fits(outcomes, [weight / len(expected) for weight in weights.values()])


def independent(changed, probability):
    """Whether the genes are picked independently, by their count and by the patterns of some."""
    size = changed.shape[1]
    ones = np.bitwise_count(np.arange(16))
    patterns = changed[:, [0, 1, size - 2, size - 1]] @ [1, 2, 4, 8]
    mean = stats.binomtest(int(changed.sum()), changed.size, probability).pvalue > 1e-4
    return mean and fits(patterns, probability**ones * (1 - probability) ** (4 - ones))


@pytest.mark.parametrize("size", [1, 2, 5])
def test_tournament(size):
    cost = np.array([3.0, 0, 5, 1, 4, 2])
    from_best = ((6 - cost) ** size - (5 - cost) ** size) / 6**size

    def winners(size):
        return selection.Tournament(size).select(cost, Pools(np.array([0]), np.arange(6)), keys(1), N)[0]

    assert fits(winners(size), from_best)
    assert not fits(winners(size + 1), from_best)


def test_tournament_among_equals_is_even():
    chosen = selection.Tournament(3).select(np.zeros(5), Pools(np.array([0]), np.arange(5)), keys(1), N)
    assert fits(chosen[0], [0.2] * 5)


@each_vector
@pytest.mark.parametrize("size", [2, 5, 66])
def test_point_crossovers(make, size):
    def children(operator):
        return crossed(operator(rate=1), make(size), [0] * size, [1] * size)

    def segment(start, stop):
        return [int(start <= gene < stop) for gene in range(size)]

    one_cut = [segment(cut, size) for cut in range(1, size)]
    two_cuts = [segment(*cuts) for cuts in itertools.combinations(range(size), 2)]
    for operator, expected, wrong in ((crossover.OnePoint, one_cut, two_cuts), (crossover.TwoPoint, two_cuts, one_cut)):
        if size == 2:
            assert (children(operator) == expected[0]).all()
        else:
            assert equally_likely(children(operator), expected)
            assert not equally_likely(children(operator), wrong)


@each_vector
@pytest.mark.parametrize("swap", [0.5, 0.25, 0.7])
def test_uniform_crossover(make, swap):
    def swapped(swap):
        return crossed(crossover.Uniform(swap, rate=1), make(70), [0] * 70, [1] * 70)

    assert independent(swapped(swap), swap)
    assert not independent(swapped(swap + 0.005), swap)
    assert swapped(1).all()
    assert not swapped(0).any()


def test_crossover_rate():
    children = crossed(crossover.OnePoint(rate=0.3), Bits(8), [0] * 8, [1] * 8)
    assert fits(children[:, -1], [0.7, 0.3])


@pytest.mark.parametrize("eta", [0, 2, 15])
def test_sbx(eta):
    def spread(eta, gene_rate=1):
        operator = crossover.SBX(eta, gene_rate, rate=1)
        return (crossed(operator, Reals((-9, 9), 2), [3, 3], [1, 1]) - 2).ravel()

    def cdf(beta):
        return np.where(beta <= 1, 0.5 * beta ** (eta + 1), 1 - 0.5 / beta ** (eta + 1))

    assert follows(abs(spread(eta)), cdf)
    assert not follows(abs(spread(eta + 1)), cdf)
    assert fits(spread(eta) > 0, [0.5, 0.5])
    assert fits(spread(eta, 0.3) == 1, [0.3, 0.7])


def test_sbx_siblings_keep_their_parents_mean():
    space = Reals((-9, 9), 6)
    genes = space.sample(keys(2))
    siblings = crossover.SBX(rate=1).cross(space, genes, np.array([[0, 1], [1, 0]]), keys(1).repeat(2))
    np.testing.assert_allclose(siblings.mean(axis=0), genes.mean(axis=0))
    assert (siblings != genes).any()


def test_order_crossover():
    first, second = [0, 1, 2, 3, 4, 5], [4, 2, 5, 0, 3, 1]

    def child(start, stop, read_from):
        kept = first[start:stop]
        rest = [value for value in second[read_from:] + second[:read_from] if value not in kept]
        return rest[6 - stop :] + kept + rest[: 6 - stop]

    segments = list(itertools.combinations(range(7), 2))
    children = crossed(crossover.Order(rate=1), Permutation(6), first, second)
    assert equally_likely(children, [child(start, stop, stop) for start, stop in segments])
    assert not equally_likely(children, [child(start, stop, 0) for start, stop in segments])


@pytest.mark.parametrize(("size", "rate", "expected"), [(10, None, 0.1), (130, 0.2, 0.2), (5, 0.8, 0.8)])
def test_bit_flip(size, rate, expected):
    assert independent(mutated(mutation.BitFlip(rate=rate), Bits(size), [0] * size), expected)
    assert not independent(mutated(mutation.BitFlip(rate=1.05 * expected), Bits(size), [0] * size), expected)


def test_rates_at_the_extremes():
    assert mutated(mutation.BitFlip(rate=1), Bits(70), [0] * 70).all()
    assert not mutated(mutation.BitFlip(rate=0), Bits(70), [0] * 70).any()
    assert not mutated(mutation.BitFlip(rate=1e-320), Bits(70), [0] * 70).any()


@pytest.mark.parametrize("eta", [0, 20])
def test_polynomial(eta):
    def steps(eta):
        return (mutated(mutation.Polynomial(eta, rate=1), Reals([(0, 1), (-2, 6)]), [0, 2])[:, 1] - 2) / 8

    def cdf(step):
        return np.where(step < 0, 0.5 * (1 + step) ** (eta + 1), 1 - 0.5 * (1 - step) ** (eta + 1))

    assert follows(steps(eta), cdf)
    assert not follows(steps(1.2 * eta + 0.2), cdf)


def test_reset():
    children = mutated(mutation.Reset(rate=0.4), Integers([(0, 9), (2, 5)]), [0, 3])[:, 1]
    assert fits(children, [0, 0, 0.1, 0.7, 0.1, 0.1])
    assert not fits(children, [0, 0, 0.4 / 3, 0.6, 0.4 / 3, 0.4 / 3])
    assert follows(mutated(mutation.Reset(rate=1), Reals([(2, 5)]), [3])[:, 0], stats.uniform(2, 3).cdf)


def test_reverse():
    order = list(range(5))
    moves = [order[:a] + order[a : b + 1][::-1] + order[b + 1 :] for a, b in itertools.combinations(range(5), 2)]
    children = mutated(mutation.Reverse(probability=0.5), Permutation(5), order)
    assert equally_likely(children, moves + [order] * len(moves))
    assert not equally_likely(children, moves)
