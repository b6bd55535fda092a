"""Each mutation and schedule against its formula. A wrong variant must fail the same check."""

import itertools
import math

import numpy as np
import pytest
from helpers import fits, follows, keys
from sampling import N, brood_of, equally_likely, independent, mutated
from scipy import stats

import mpiga
from mpiga import Bits, Integers, Permutation, Reals, crossover, mutation, schedules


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


def test_a_redrawn_bit_changes_half_as_often():
    assert independent(mutated(mutation.BitFlip(redraw=True, rate=0.4), Bits(9), [0] * 9), 0.2)


def test_rates_by_significance():
    space = mpiga.BinaryCoded((0, 15), 2, bits=4, gray=False)
    codes = mutated(mutation.BitFlip(rate=schedules.PerBit()), space, [0, 0])[:, 1].round().astype(int)
    for j in (1, 2, 3, 4):
        rate = 0.3528 / 2 ** (j - 1)
        assert fits(codes >> (j - 1) & 1, [1 - rate, rate])
        assert not fits(codes >> (4 - j) & 1, [1 - rate, rate])


@pytest.mark.parametrize(
    ("schedule", "rates"),
    [
        (schedules.Constant(0.2), [0.2, 0.2, 0.2]),
        (schedules.Linear(0.5, 0.1, horizon=4), [0.5, 0.3, 0.1]),
        (schedules.Exponential(0.4, 0.1, horizon=4), [0.4, 0.2, 0.1]),
        (schedules.Fogarty(), [1 / 240 + 0.11375 / 2**t for t in (0, 2, 9)]),
        (lambda t: 1 / (t + 2), [1 / 2, 1 / 4, 1 / 11]),
    ],
)
def test_schedules(schedule, rates):
    for generation, rate in zip((0, 2, 9), rates, strict=True):
        assert independent(mutated(mutation.BitFlip(rate=schedule), Bits(8), [0] * 8, generation), rate)


def test_a_schedule_counts_generations_from_the_first_breeding():
    seen = []
    algorithm = mpiga.SteadyState(3, mutation=mutation.BitFlip(rate=lambda t: seen.append(t) or 0.1))
    mpiga.minimize(sum, Bits(4), algorithm=algorithm, stop=mpiga.Stop(3))
    assert seen == [0, 1, 2]


def test_inorder():
    children = mutated(mutation.Inorder(rate=1), Bits(4), [0] * 4)
    assert equally_likely(
        children, [[int(min(e) <= j <= max(e)) for j in range(4)] for e in itertools.product(range(4), repeat=2)]
    )
    assert fits(mutated(mutation.Inorder(rate=0.5), Bits(4), [0] * 4)[:, 0], [1 - 7 / 32, 7 / 32])
    assert not fits(mutated(mutation.BitFlip(rate=0.5), Bits(4), [0] * 4)[:, 0], [1 - 7 / 32, 7 / 32])


def test_inversion_changes_the_order_and_never_the_point():
    for size in (4, 150):
        space, point = mpiga.TaggedBits(size), np.arange(size) % 3 // 2
        genes = space.encode(point).repeat(N, axis=0)
        mutation.Inversion(probability=1).mutate(brood_of(space, genes), genes, keys(N))
        assert (space.decode(genes, batch=True) == point).all()
    space = mpiga.TaggedBits(4)
    genes = space.encode([0, 1, 1, 0]).repeat(N, axis=0)
    mutation.Inversion(probability=1).mutate(brood_of(space, genes), genes, keys(N))
    orders = [[1, 0, 2, 3], [2, 1, 0, 3], [3, 2, 1, 0], [0, 2, 1, 3], [0, 3, 2, 1], [0, 1, 3, 2]]
    assert equally_likely(space.tags(genes), orders)
    assert not equally_likely(space.tags(genes), [*orders, [0, 1, 2, 3]])


def test_creep():
    assert fits(mutated(mutation.Creep(2, rate=1), Integers([(0, 9)]), [2])[:, 0], [0.25, 0.25, 0, 0.25, 0.25])
    assert follows(mutated(mutation.Creep(0.5, rate=1), Reals([(0, 9)]), [2])[:, 0], stats.uniform(1.5, 1).cdf)
    assert not follows(mutated(mutation.Creep(0.55, rate=1), Reals([(0, 9)]), [2])[:, 0], stats.uniform(1.5, 1).cdf)


@pytest.mark.parametrize(
    ("operator", "generation", "reach"),
    [
        (mutation.Uniform(rate=1), 50, 1),
        (mutation.NonUniform(100, 2, rate=1), 0, 1),
        (mutation.NonUniform(100, 2, rate=1), 50, 0.25),
    ],
)
def test_steps_toward_the_bounds(operator, generation, reach):
    steps = mutated(operator, Reals([(0, 10)]), [2], generation)[:, 0] - 2
    shares = np.where(steps > 0, steps / 8, -steps / 2)
    assert fits(steps > 0, [0.5, 0.5])
    assert follows(shares, lambda share: 1 - (1 - share) ** (1 / reach))
    assert not follows(shares, lambda share: 1 - (1 - share) ** (1.1 / reach))


def test_non_uniform_mutation_ends_at_its_horizon():
    assert (mutated(mutation.NonUniform(100, rate=1), Reals([(0, 10)]), [2], 150) == 2).all()


@pytest.mark.parametrize(
    ("operator", "law", "other"),
    [(mutation.Gaussian, stats.norm, stats.cauchy), (mutation.Cauchy, stats.cauchy, stats.norm)],
)
def test_noise(operator, law, other):
    def genes(inferiority=None, **settings):
        return mutated(operator(0.02, rate=1, **settings), Reals([(-4, 6)]), [1], inferiority=inferiority)[:, 0]

    assert follows(genes(), law(1, 0.2).cdf)
    assert not follows(genes(), other(1, 0.2).cdf)
    assert follows(genes(np.full(N, 0.5), adapt="worse"), law(1, 0.2 * 0.55).cdf)
    assert not follows(genes(np.full(N, 0.5), adapt="worse"), law(1, 0.2).cdf)


def test_worse_parents_have_children_further_away():
    seen, x0 = [], np.tile([[0.0], [50], [100]], (3000, 1))
    noise = mutation.Gaussian(0.001, "worse", rate=1)
    algorithm = mpiga.Generational(9000, elite=0, selection="in_turn", crossover=[], mutation=noise)
    mpiga.minimize(
        lambda X: seen.append(X) or X[:, 0],
        [(-500, 500)],
        batch=True,
        algorithm=algorithm,
        x0=x0,
        stop=mpiga.Stop(1),
        seed=1,
    )
    np.testing.assert_allclose((np.vstack(seen)[9000:] - x0).reshape(-1, 3).std(axis=0), [0.1, 0.55, 1], rtol=0.05)


def test_self_adapted_steps():
    space, size = Reals((0, 2), 9), 9
    genes = space.encode([1] * size).repeat(N, axis=0)
    brood = brood_of(space, genes, steps=np.full((1, size), 1e-3))
    mutation.Gaussian(adapt="self", rate=1).mutate(brood, genes, keys(N))
    logs, common, own = np.log(brood.columns["steps"] / 1e-3), 1 / (2 * size), 1 / (2 * math.sqrt(size))
    assert follows(logs[:, 0], stats.norm(0, math.sqrt(common + own)).cdf)
    assert follows(logs[:, 0] - logs[:, 1], stats.norm(0, math.sqrt(2 * own)).cdf)
    assert not follows(logs[:, 0] - logs[:, 1], stats.norm(0, math.sqrt(2 * (common + own))).cdf)
    assert follows((genes[:, 0] - 1) / 2 / brood.columns["steps"][:, 0], stats.norm.cdf)


def test_headless_chicken():
    operator = mutation.HeadlessChicken(crossover.Uniform(0.6, rate=0), probability=1)
    assert independent(mutated(operator, Bits(9), [0] * 9), 0.3)
    assert not independent(mutated(operator.replace(probability=0.9), Bits(9), [0] * 9), 0.3)


def test_the_other_moves():
    order, pairs = list(range(4)), list(itertools.combinations(range(4), 2))

    def children(operator):
        return mutated(operator(probability=1), Permutation(4), order)

    swaps = [[b if v == a else a if v == b else v for v in order] for a, b in pairs]
    inserts = [np.insert(np.delete(order, a), b, a) for a, b in itertools.permutations(order, 2)]
    scrambles = [
        [*order[:a], *middle, *order[b + 1 :]]
        for a, b in pairs
        for middle in list(itertools.permutations(order[a : b + 1])) * (24 // math.factorial(b - a + 1))
    ]
    for operator, expected in ((mutation.Swap, swaps), (mutation.Insert, inserts), (mutation.Scramble, scrambles)):
        assert equally_likely(children(operator), expected)
        assert not equally_likely(children(mutation.Reverse), expected)
