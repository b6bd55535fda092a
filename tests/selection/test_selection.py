"""Each selection and replacement against its formula. A wrong variant must fail the same check."""

import itertools
import math

import numpy as np
import pytest
from helpers import fits, keys
from sampling import N, equally_likely

import mpiga
from mpiga import Integers, crossover, replacement, selection
from mpiga.core.population import Pools, Population
from mpiga.replacement.base import Competition
from mpiga.selection.base import Contenders

COST = np.array([3.0, 0, 5, 1, 4, 2])  # also each member's rank


def picks(operator, cost=COST, count=N, pools=1, past_worst=None):
    contenders = Contenders(
        np.array(cost, float), Pools(np.zeros(pools, int), np.arange(len(cost))), keys(pools), past_worst
    )
    return operator.select(contenders, count)


def in_proportion(weights):
    return np.array(weights) / np.sum(weights)


@pytest.mark.parametrize("size", [1, 2, 5])
def test_tournament(size):
    expected = ((6 - COST) ** size - (5 - COST) ** size) / 6**size
    assert fits(picks(selection.Tournament(size))[0], expected)
    assert not fits(picks(selection.Tournament(size + 1))[0], expected)


@pytest.mark.parametrize("size", [2, 3])
def test_tournament_that_the_best_can_lose(size):
    chances, expected = [*(0.7 * 0.3**place for place in range(size - 1)), 0.3 ** (size - 1)], np.zeros(6)
    for entrants in itertools.product(range(6), repeat=size):
        np.add.at(expected, sorted(entrants, key=COST.__getitem__), np.array(chances) / 6**size)
    assert fits(picks(selection.Tournament(size, 0.7))[0], expected)
    assert not fits(picks(selection.Tournament(size, 0.8))[0], expected)


@pytest.mark.parametrize("bias", [1, 1.4, 2])
def test_rank(bias):
    expected = (bias - (2 * bias - 2) * COST / 5) / 6
    assert fits(picks(selection.Rank(bias))[0], expected)
    assert not fits(picks(selection.Rank(1.7))[0], expected)


def test_a_tournament_of_two_is_linear_ranking_with_twice_its_probability():
    deciles = picks(selection.Tournament(2, 0.8), np.arange(1000))[0] // 100
    assert fits(deciles, ((1.6 - 1.2 * np.arange(1000) / 999) / 1000).reshape(10, -1).sum(axis=1))


FITNESS = np.array([1.0, 9, 4, 2.5, 7])
SCALED = {
    "none": FITNESS,
    "worst": FITNESS - 1,
    "sigma": np.maximum(FITNESS - FITNESS.mean() + 0.9 * FITNESS.std(), 0),
    "window": FITNESS + 3,
}


@pytest.mark.parametrize("scaling", SCALED)
@pytest.mark.parametrize("operator", [selection.Roulette, selection.SUS, selection.Remainder])
def test_proportional_selection(operator, scaling):
    past_worst = np.full(N, 3.0) if scaling == "window" else None
    chosen = picks(operator(scaling, sigmas=0.9), -FITNESS, count=7, pools=N, past_worst=past_worst)
    for other, weights in SCALED.items():
        assert fits(chosen[:, 0], in_proportion(weights)) == (other == scaling)  # any place: they are shuffled
    copies, expected = (chosen[..., None] == np.arange(5)).sum(axis=1), 7 * in_proportion(SCALED[scaling])
    np.testing.assert_allclose(copies.mean(axis=0), expected, atol=0.025)
    assert (abs(copies - expected) < 1).all() == (operator is not selection.Roulette)


def test_the_window_holds_the_worst_of_the_last_generations():
    """The first population has one very bad member. While it is remembered, the others count as nearly equal."""

    def share_of_best(window):
        x0 = np.append(-(10**6), np.arange(3999) % 2)[:, None]
        algorithm = mpiga.Generational(
            4000, elite=0, selection=selection.SUS("window", window), crossover=[], mutation=[]
        )
        space = Integers([(-(10**6), 1)])
        return mpiga.maximize(
            lambda X: X[:, 0], space, batch=True, algorithm=algorithm, x0=x0, stop=mpiga.Stop(5)
        ).history["mean"]

    for window in (1, 3):
        assert list(share_of_best(window)[1:] > 0.9) == [generation > window for generation in range(1, 6)]


@pytest.mark.parametrize("optimize", [mpiga.minimize, mpiga.maximize])
def test_roulette_favors_the_better_in_both_directions(optimize):
    algorithm = mpiga.Generational(30_000, elite=0, selection="roulette", crossover=[], mutation=[])
    x0 = np.tile([[-9], [-4], [1]], (10_000, 1))
    result = optimize(
        lambda X: X[:, 0], Integers([(-9, 1)]), batch=True, algorithm=algorithm, x0=x0, stop=mpiga.Stop(1), seed=1
    )
    assert fits(
        (result.population[:, 0] + 9) // 5, [0, 1 / 3, 2 / 3] if optimize is mpiga.maximize else [2 / 3, 1 / 3, 0]
    )


def test_unscaled_selection_refuses_negative_values():
    with pytest.raises(mpiga.InputError, match="negative value"):
        mpiga.maximize(lambda x: x[0], [(-1, 1)], algorithm=mpiga.Generational(selection=selection.Roulette("none")))


@pytest.mark.parametrize("kind", sorted(selection.Selection.kinds.keys() - {"custom"}))
@pytest.mark.parametrize("cost", [7.0, np.inf])
def test_equal_scores_select_evenly(kind, cost):
    assert fits(picks(selection.Selection.kinds[kind](), [cost] * 5, count=3, pools=N)[:, 0], [0.2] * 5)


@pytest.mark.parametrize("kind", ["roulette", "sus", "remainder", "boltzmann", "best"])
def test_a_failure_has_no_weight(kind):
    assert set(picks(selection.Selection.kinds[kind](), [2, np.inf, 2], count=3, pools=99).ravel()) == {0, 2}


def test_boltzmann():
    assert fits(picks(selection.Boltzmann(2), COST + 1e6)[0], in_proportion(np.exp(-COST / 2)))
    assert not fits(picks(selection.Boltzmann(2.3))[0], in_proportion(np.exp(-COST / 2)))


def test_truncation_best_and_random():
    assert fits(picks(selection.Truncation(0.5))[0], in_proportion(COST < 3))
    assert not fits(picks(selection.Truncation(0.7))[0], in_proportion(COST < 3))
    assert fits(picks(selection.Truncation(0.5), [1, 0, 1, 2])[0], [0.25, 0.5, 0.25, 0])
    assert fits(picks(selection.Best(), [1, 0, 5, 0])[0], [0, 0.5, 0, 0.5])
    assert fits(picks(selection.Random())[0], [1 / 6] * 6)
    assert not fits(picks(selection.Rank(1.1))[0], [1 / 6] * 6)


def test_in_turn():
    assert list(picks(selection.InTurn(), count=12)[0]) == [*range(6)] * 2
    orders = list(itertools.permutations(range(3)))
    assert equally_likely(picks(selection.InTurn(shuffled=True), [0] * 3, count=3, pools=N), orders)
    assert not equally_likely(picks(selection.InTurn(), [0] * 3, count=3, pools=N), orders)


@pytest.mark.parametrize("kind", ["tournament", "sus", "best", "random"])
@pytest.mark.parametrize("algorithm", [mpiga.Generational, mpiga.SteadyState])
def test_distinct_parents(algorithm, kind):
    def twins(distinct):
        seen = []
        mean = crossover.Arithmetic(weights=[1, 1, 1], rate=1)
        settings = algorithm(4, selection=kind, distinct=distinct, crossover=mean, mutation=[])
        for seed in range(30):
            mpiga.minimize(
                lambda x: seen.append(x) or -x[0],
                [(0, 1)] * 4,
                algorithm=settings,
                x0=np.eye(4),
                stop=mpiga.Stop(evaluations=5),
                seed=seed,
            )
        return sum(np.count_nonzero(x > 1e-9) < 3 for x in seen[4::5])

    assert twins(distinct=True) == 0 < twins(distinct=False)


def competition(pools=N, children=(0.0,), parents=None):
    """Many copies of one pool, in which member 1 is the best and the oldest, and member 4 the next oldest."""
    born, genes = np.tile([9.0, 0, 8, 7, 1, 6], pools), np.tile(10 * COST, pools)[:, None]
    population = Population(genes=genes, cost=np.tile(COST, pools), born=born)
    newcomers = Population(
        genes=np.full((len(children), 1), 12.0), cost=np.array(children), born=np.zeros(len(children))
    )
    return Competition(
        population, population.cost, Pools.runs(pools, 6), keys(pools), newcomers, newcomers.cost, parents
    )


def victims(operator, count=1):
    return operator.places(competition(), np.zeros((N, count), int)) % 6


@pytest.mark.parametrize(
    ("operator", "weights", "wrong"),
    [
        (replacement.Random(elitist=False), [1] * 6, replacement.Random()),
        (replacement.Random(), COST > 0, replacement.Random(elitist=False)),
        (replacement.KillTournament(3, elitist=False), (COST + 1) ** 3 - COST**3, replacement.KillTournament(3)),
        (replacement.KillTournament(), np.maximum(2 * COST - 1, 0), replacement.KillTournament(3)),
        (replacement.Conservative(elitist=False), COST > 0, replacement.Conservative()),
        (replacement.Conservative(), [0, 0, 1, 0, 3, 0], replacement.Oldest()),
    ],
    ids=str,
)
def test_replacement_by_chance(operator, weights, wrong):
    assert fits(victims(operator)[:, 0], in_proportion(weights))
    assert not fits(victims(wrong)[:, 0], in_proportion(weights))


def test_replacement_by_rule():
    assert list(victims(replacement.Worst(), 2)[9]) == [2, 4]
    assert list(victims(replacement.Oldest(elitist=False), 2)[9]) == [1, 4]
    assert list(victims(replacement.Oldest(), 2)[9]) == [4, 5]
    family, child = competition(1, parents=np.array([[3, 0]])), np.zeros((1, 1), int)
    assert [part.places(family, child).item() for part in (replacement.Parent(), replacement.Parent("first"))] == [0, 3]
    assert replacement.Crowding().places(family._replace(parents=np.array([[0, 3]])), child).item() == 3


@pytest.mark.parametrize("kind", ["worst", "random", "kill_tournament", "oldest", "conservative"])
@pytest.mark.parametrize("count", [3, 5])
def test_no_place_is_given_twice_and_the_best_is_spared(kind, count):
    places = np.sort(victims(replacement.Replacement.kinds[kind](), count))
    assert (np.diff(places) > 0).all()
    assert (places != 1).all()


@pytest.mark.parametrize(
    ("accept", "shares"),
    [
        ("always", [1, 1, 1]),
        ("if_not_worse", [1, 1, 0]),
        ("if_better", [1, 0, 0]),
        ("boltzmann", [1, 1, math.exp(-1.5)]),
    ],
)
def test_acceptance(accept, shares):
    operator = replacement.Worst(accept=accept, temperature=2)
    for cost, share in zip((4.0, 5.0, 8.0, np.nan), [*shares, 0], strict=True):
        contest, child = competition(children=[cost]), np.zeros((N, 1), int)
        assert len(operator.admit(contest, child, operator.places(contest, child))) / N == pytest.approx(
            share, abs=0.008
        )
