"""Each crossover against its formula. A wrong variant must fail the same check."""

import itertools
import math

import numpy as np
import pytest
from helpers import fits, follows, keys
from sampling import N, crossed, each_vector, equally_likely, independent
from scipy import stats

import mpiga
from mpiga import Bits, Integers, Permutation, Reals, crossover
from mpiga.core.population import Population
from mpiga.operators import Brood

WIDE = Reals((-99, 99), 4)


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


@each_vector
@pytest.mark.parametrize("size", [6, 40])
def test_n_point(make, size):
    def children(points):
        return crossed(crossover.NPoint(points, rate=1), make(size), [0] * size, [1] * size)[:, :6]

    expected = [np.searchsorted(cuts, range(6), "right") % 2 for cuts in itertools.combinations(range(1, size), 3)]
    assert equally_likely(children(3), expected)
    assert not equally_likely(children(4), expected)


def test_more_points_than_places_cut_everywhere():
    assert (crossed(crossover.NPoint(9, rate=1), Bits(4), [0] * 4, [1] * 4) == [0, 1, 0, 1]).all()


@pytest.mark.parametrize("operator", [crossover.Diagonal, crossover.MultiParent])
def test_segments_come_from_each_parent_in_turn(operator):
    children = crossed(operator(4, rate=1), Integers((0, 3), 6), *np.arange(4).repeat(6).reshape(4, 6))
    expected = [np.searchsorted(cuts, range(6), "right") for cuts in itertools.combinations(range(1, 6), 3)]
    assert equally_likely(children, expected)
    assert not equally_likely(children, [child % 2 for child in expected])


@pytest.mark.parametrize(("operator", "children"), [("diagonal", 3), ("sbx", 2), ("arithmetic", 2), ("blend", 2)])
def test_siblings_together_hold_what_their_parents_held(operator, children):
    seen, x0 = [], np.eye(children, 4)
    algorithm = mpiga.Generational(
        children, elite=0, selection="in_turn", crossover={"kind": operator, "rate": 1}, mutation=[]
    )
    mpiga.minimize(lambda x: seen.append(x) or 0, WIDE, algorithm=algorithm, x0=x0, stop=mpiga.Stop(20), seed=1)
    np.testing.assert_allclose(np.sum(seen[-children:], axis=0), x0.sum(axis=0), atol=1e-12)
    assert not np.array_equal(np.sort(seen[-children:], axis=0) @ [1, 2, 4, 8], x0 @ [1, 2, 4, 8])


@each_vector
@pytest.mark.parametrize(
    ("operator", "formula"),
    [
        (crossover.OnePoint, lambda h: 2 * (h - 1)),
        (crossover.TwoPoint, lambda h: h * h - h),
        (crossover.Uniform, lambda h: 2**h - 2),
    ],
    ids=["one_point", "two_point", "uniform"],
)
@pytest.mark.parametrize("distance", [2, 3, 7])
def test_reachable_children(make, operator, formula, distance):
    first, second = np.zeros(70, int), np.isin(range(70), [5, 20, 63, 64, 30, 69, 0][:distance]) * 1
    orders = ((first, second), (second, first))
    children = np.vstack([crossed(operator(rate=1), make(70), *parents) for parents in orders])
    assert len({child.tobytes() for child in children} - {first.tobytes(), second.tobytes()}) == formula(distance)


@each_vector
@pytest.mark.parametrize(("operator", "cuts", "first"), [("one_point", 1, 1), ("two_point", 2, 0), ("n_point", 3, 1)])
def test_the_reduced_surrogate_cuts_evenly_between_differing_genes(make, operator, cuts, first):
    differing = [0, 1, 60, 66, 129]

    def children(reduced):
        settings = crossover.Crossover.kinds[operator](reduced=reduced, rate=1)
        return crossed(settings, make(140), [0] * 140, np.isin(range(140), differing) * 1)[:, differing]

    expected = [np.searchsorted(some, range(5), "right") % 2 for some in itertools.combinations(range(first, 5), cuts)]
    assert equally_likely(children(True), expected)
    assert not equally_likely(children(False), expected)


@each_vector
@pytest.mark.parametrize("differing", [[0, 9, 63, 64, 100, 129], [3, 4, 5, 70, 71]])
def test_hux(make, differing):
    def children(operator):
        return crossed(operator(rate=1), make(130), [0] * 130, np.isin(range(130), differing) * 1)

    halves = [np.isin(range(130), half) * 1 for half in itertools.combinations(differing, len(differing) // 2)]
    assert equally_likely(children(crossover.HUX), halves)
    assert not equally_likely(children(crossover.Uniform), halves)


@each_vector
@pytest.mark.parametrize("count", [2, 3, 4, 7])
def test_majority(make, count):
    parents = np.array(list(itertools.product((0, 1), repeat=count))).T
    child = crossed(crossover.Majority(count, rate=1), make(2**count), *parents)[0]
    np.testing.assert_array_equal(child, parents.sum(axis=0) > count / 2)


def test_majority_of_whole_numbers():
    parents = [[5, 3, 1], [5, 2, 9], [7, 4, 9], [8, 6, 1]]
    assert list(crossed(crossover.Majority(4, rate=1), Integers((0, 9), 3), *parents)[0]) == [5, 2, 1]


A, B, C, D = np.array([[1.0, 2, 3, 4], [4, 0, 1, 9], [2, 7, 5, 1], [6, 6, 0, 3]])


@pytest.mark.parametrize(
    ("operator", "keywords", "parents", "expected"),
    [
        (crossover.Arithmetic(weights=[1, 3], rate=1), {}, (A, B), 0.25 * A + 0.75 * B),
        (crossover.Arithmetic(weights=[2, 3, 5], rate=1), {}, (A, B, C), 0.2 * A + 0.3 * B + 0.5 * C),
        (crossover.Linear(rate=1), {}, (A, B), 1.5 * A - 0.5 * B),
        (crossover.Linear(rate=1), {"sibling": 2}, (A, B), (A + B) / 2),
        (crossover.Geometric(rate=1), {}, (A, B), np.sqrt(A * B)),
        (crossover.Geometric(weights=[2, 3, 5], rate=1), {}, (B, A, C), B**0.2 * A**0.3 * C**0.5),
        (crossover.Simplex(4, rate=1), {"cost": [2, 9, 1, 3]}, (A, B, C, D), (A + C + D) / 3 + C - B),
        (crossover.Differential(0.7, 1, rate=1), {}, (A, B, C, D), B + 0.7 * (C - D)),
    ],
    ids=lambda value: getattr(value, "kind", ""),
)
def test_crossovers_without_chance(operator, keywords, parents, expected):
    np.testing.assert_allclose(crossed(operator, WIDE, *parents, **keywords)[7], expected, rtol=1e-8)


def test_linear_evaluates_three_and_keeps_the_best_two():
    seen, algorithm = (
        [],
        mpiga.Generational(2, elite=0, selection="in_turn", crossover=crossover.Linear(rate=1), mutation=[]),
    )
    result = mpiga.maximize(
        lambda x: seen.append(x[0]) or x[0], [(-9, 9)], algorithm=algorithm, x0=[[0], [2]], stop=mpiga.Stop(1)
    )
    assert (sorted(seen[2:]), sorted(result.population_fun), result.nfev) == ([-1, 1, 3], [1, 3], 5)


def test_random_arithmetic_weights_are_uniform_in_the_simplex():
    for count in (2, 3):
        weights = crossed(crossover.Arithmetic(count, rate=1), WIDE, *np.eye(count, 4))
        assert follows(weights[:, 1], stats.beta(1, count - 1).cdf)
        assert not follows(weights[:, 1], stats.beta(1, count).cdf)


def test_spx():
    weights = crossed(crossover.SPX(3, rate=1), WIDE, *np.eye(3, 4))[:, :3]
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    for column in weights.T:
        assert follows((column - 1 / 3) / 2 + 1 / 3, stats.beta(1, 2).cdf)
        assert not follows((column - 1 / 3) / math.sqrt(3) + 1 / 3, stats.beta(1, 2).cdf)


@pytest.mark.parametrize(("cost", "better", "worse"), [([0, 1], A, B), ([1, 0], B, A)])
def test_heuristic(cost, better, worse):
    shares = (crossed(crossover.Heuristic(rate=1), WIDE, A, B, cost=cost) - better) / (better - worse)
    assert np.ptp(shares, axis=1).max() < 1e-12
    assert follows(shares[:, 0], stats.uniform.cdf)
    assert not follows(-shares[:, 0], stats.uniform.cdf)


def test_blend():
    def shares(alpha):
        return (crossed(crossover.Blend(alpha, rate=1), WIDE, A, B) - A) / (B - A)

    assert follows(shares(0.3).ravel(), stats.uniform(-0.3, 1.6).cdf)
    assert not follows(shares(0.35).ravel(), stats.uniform(-0.3, 1.6).cdf)
    assert abs(np.corrcoef(shares(0.3).T)[0, 1]) < 0.02


def test_differential():
    def taken(gene_rate):
        return (crossed(crossover.Differential(0.5, gene_rate, rate=1), WIDE, A, B, C, D) != A).sum(axis=1)

    assert fits(taken(0.3), [0, *stats.binom(3, 0.3).pmf(range(4))])
    assert not fits(taken(0.3), stats.binom(4, 0.3).pmf(range(5)))
    dithered = crossed(crossover.Differential(0.5, 1, dither=0.4, rate=1), WIDE, A, B, C, D)
    assert follows((dithered[:, 0] - B[0]) / (C - D)[0], stats.uniform(0.5, 0.4).cdf)
    assert list(crossed(crossover.Differential(9, 1, rate=1), Reals((0, 10), 4), A, B, C, D)[0]) == [0.5, 9, 6.5, 2]


def is_normal(children, mean, covariance):
    """By its projections on the axes and on random directions."""
    directions = np.vstack([np.eye(len(mean)), np.random.default_rng(0).normal(size=(4, len(mean)))])
    return all(follows(children @ d, stats.norm(mean @ d, math.sqrt(d @ covariance @ d)).cdf) for d in directions)


def across(*directions):
    """The projection that removes these directions."""
    return np.eye(4) - np.linalg.pinv(directions) @ directions


def test_undx():
    distance = np.linalg.norm(across(B - A) @ (C - A))
    children, along = crossed(crossover.UNDX(rate=1), WIDE, A, B, C), 0.25 * np.outer(B - A, B - A)
    assert is_normal(children, (A + B) / 2, along + (0.35 * distance) ** 2 / 4 * across(B - A))
    assert not is_normal(children, (A + B) / 2, along + (0.35 * distance) ** 2 / 3 * across(B - A))


def test_undx_with_more_parents():
    mean = (A + B + C) / 3
    offsets, children = np.array([A, B]) - mean, crossed(crossover.UNDX(4, rate=1), WIDE, A, B, C, D)
    sideways = (0.35 * np.linalg.norm(across(*offsets) @ (D - mean))) ** 2 * across(*offsets)
    assert is_normal(children, mean, offsets.T @ offsets / 2 + sideways / 2)
    assert not is_normal(children, mean, offsets.T @ offsets + sideways / 2)


def test_pcx():
    d, children = A - (A + B + C) / 3, crossed(crossover.PCX(along=0.2, rate=1), WIDE, A, B, C)
    distance = np.mean([np.linalg.norm(across(d) @ (other - A)) for other in (B, C)])
    assert is_normal(children, A, 0.04 * np.outer(d, d) + 0.01 * distance**2 * across(d))
    in_the_parents_span = across(d) - across(B - A, C - A)
    assert not is_normal(children, A, 0.04 * np.outer(d, d) + 0.01 * distance**2 * in_the_parents_span)


FIRST, SECOND = [0, 1, 2, 3, 4, 5], [4, 2, 5, 0, 3, 1]


def test_pmx():
    def child(start, stop, home, guest):
        """The textbook's form: outside the segment, follow the mapping until a value is free."""
        mapping, genes = dict(zip(guest[start:stop], home[start:stop], strict=True)), list(guest)
        for place in (*range(start), *range(stop, 6)):
            genes[place] = home[place]
            while genes[place] in mapping:
                genes[place] = mapping[genes[place]]
        return genes

    segments = list(itertools.combinations(range(7), 2))
    children = crossed(crossover.PMX(rate=1), Permutation(6), FIRST, SECOND)
    assert equally_likely(children, [child(*segment, FIRST, SECOND) for segment in segments])
    assert not equally_likely(children, [child(*segment, SECOND, FIRST) for segment in segments])


def test_cycle():
    # The cycles are the places {0, 4, 3} and {1, 2, 5}.
    assert list(crossed(crossover.Cycle(rate=1), Permutation(6), FIRST, SECOND)[0]) == [0, 2, 5, 3, 4, 1]
    assert list(crossed(crossover.Cycle(rate=1), Permutation(6), SECOND, FIRST)[0]) == [4, 1, 2, 0, 3, 5]


def test_edge():
    first, second = list(range(7)), [4, 2, 6, 0, 3, 1, 5]
    neighbors = {city: {t[(t.index(city) + step) % 7] for t in (first, second) for step in (1, -1)} for city in first}

    def tours(tour, chance, pick):
        if len(tour) == 7:
            return {tuple(tour): chance}
        degree = {city: len(neighbors[city] - set(tour)) for city in neighbors[tour[-1]] - set(tour)}
        options = [city for city in degree if degree[city] == pick(degree.values())] or set(first) - set(tour)
        return {t: p for city in options for t, p in tours([*tour, city], chance / len(options), pick).items()}

    children = crossed(crossover.Edge(rate=1), Permutation(7), first, second).tolist()
    for pick in (min, max):
        expected = tours([0], 1.0, pick)
        numbers = {tour: i for i, tour in enumerate(expected)}
        assert fits([numbers.get(tuple(c), len(numbers)) for c in children], list(expected.values())) == (pick is min)


def test_hill_climbing_crossover_keeps_the_best_of_its_counted_attempts():
    seen, climbing = [], crossover.HillClimbing(attempts=30, patience=100, rate=1)
    algorithm = mpiga.Generational(2, selection="in_turn", crossover=climbing, mutation=[])
    x0 = [[0, 1] * 50, [1, 0] * 50]
    result = mpiga.maximize(
        lambda x: seen.append(sum(x)) or sum(x), Bits(100), algorithm=algorithm, x0=x0, stop=mpiga.Stop(1), seed=1
    )
    assert (result.nfev, result.population_fun[0]) == (32, max(seen))
    assert np.mean(seen[-10:]) > 55  # the parents' own children have 50 on average, with a deviation of 5


def test_hill_climbing_crossover_turns_to_random_points_when_stuck():
    seen, climbing = [], crossover.HillClimbing(attempts=5, patience=3, rate=1)
    algorithm = mpiga.Generational(2, crossover=climbing, mutation=[])
    mpiga.maximize(
        lambda x: seen.append(sum(x)) or 0, Bits(100), algorithm=algorithm, x0=np.zeros((2, 100)), stop=mpiga.Stop(1)
    )
    assert seen[2:5] == [0, 0, 0]
    assert seen[5] > seen[6] > 0


def test_tagged_parents_are_aligned_and_keep_their_linkage():
    space, order = mpiga.TaggedBits(4), [2, 0, 3, 1]
    genes = space.encode([[0, 0, 0, 0], [1, 1, 0, 1]])
    space.tags(genes)[0] = order
    brood = Brood(space, Population(genes=genes), np.tile([0, 1], (N, 1)), np.zeros(N, int))
    children = crossover.OnePoint(rate=1).cross(brood, keys(N))
    assert equally_likely(space.decode(children, batch=False), [[1, 1, 0, 1], [0, 1, 0, 1], [0, 1, 0, 0]])
    assert (space.tags(children) == order).all()
