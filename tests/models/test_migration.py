"""Islands and cooperation. Individuals only copy themselves, so each one shows where it began."""

import math

import numpy as np
import pytest
from helpers import SPACES, Counted, rugged

import mpiga
from mpiga import Generational, Islands, Stop, problems

STILL = {"selection": "in_turn", "crossover": [], "mutation": [], "elite": 0}


def after_migration(model, size=10, values=None, seed=1):
    """Island i starts with the numbers from 100 i, and the greater are better."""
    x0 = np.add.outer(100 * np.arange(model.count), np.arange(size)) if values is None else values
    options = {"algorithm": Generational(size, **STILL), "x0": np.reshape(x0, (-1, 1)), "stop": Stop(1), "seed": seed}
    result = mpiga.maximize(lambda X: X[:, 0], mpiga.Integers([(0, 10**7)]), batch=True, model=model, **options)
    return result.population.reshape(model.count, size)


def senders(islands):
    return [sorted(set(island // 100) - {own}) for own, island in enumerate(islands)]


@pytest.mark.parametrize(
    ("topology", "expected"),
    [
        ("ring", [[3], [0], [1], [2]]),
        ("two_way_ring", [[1, 3], [0, 2], [1, 3], [0, 2]]),
        ("two_way_ring", [[1], [0]]),
        ("hypercube", [sorted(i ^ bit for bit in (1, 2, 4)) for i in range(8)]),
        (
            "torus",
            [
                sorted({(i + 4) % 12, (i - 4) % 12, i // 4 * 4 + (i + 1) % 4, i // 4 * 4 + (i - 1) % 4})
                for i in range(12)
            ],
        ),
        ("star", [[1, 2, 3], [0], [0], [0]]),
        ("complete", [[1, 2], [0, 2], [0, 1]]),
        ("none", [[], [], []]),
        ([(0, 2), (1, 2), (2, 2), (0, 2)], [[], [], [0, 1]]),
    ],
    ids=str,
)
def test_topologies(topology, expected):
    islands = after_migration(Islands(len(expected), topology, interval=1))
    assert senders(islands) == expected
    for own, (island, sources) in enumerate(zip(islands, expected, strict=True)):
        assert sorted(island) == sorted(
            [100 * s + 9 for s in sources] + [100 * own + j for j in range(len(sources), 10)]
        )


def test_a_hub_takes_only_the_best_of_too_many_immigrants():
    assert senders(after_migration(Islands(9, "star", interval=1)))[0] == [4, 5, 6, 7, 8]


@pytest.mark.parametrize("emigrants", ["best", "random", "tournament"])
def test_moved_migrants_are_neither_copied_nor_lost(emigrants):
    islands = after_migration(Islands(5, interval=1, migrants=3, move=True, emigrants=emigrants))
    assert sorted(islands.ravel()) == [100 * i + j for i in range(5) for j in range(10)]
    assert list((islands // 100 != np.arange(5)[:, None]).sum(axis=1)) == [3] * 5


@pytest.mark.parametrize(("emigrants", "sent"), [("best", 9), ("random", 4.5), ("tournament", 6.15)])
@pytest.mark.parametrize(
    ("replacement", "lost"),
    [("worst", 0), ("random", 4), ({"kind": "kill_tournament", "elitist": False}, 2.85)],
    ids=str,
)
def test_who_leaves_and_who_makes_way(emigrants, sent, replacement, lost):
    islands = after_migration(Islands(3000, interval=1, emigrants=emigrants, replacement=replacement))
    foreign = islands // 100 != np.arange(3000)[:, None]
    assert (islands[foreign] % 100).mean() == pytest.approx(sent, abs=0.2)
    assert np.argwhere(foreign)[:, 1].mean() == pytest.approx(lost, abs=0.2)


def test_dynamic_migration_goes_to_any_other_island_with_its_probability():
    model = Islands(4, "random", interval=1, probability=0.6)
    arrived = np.zeros((4, 4))
    for seed in range(300):
        for target, sources in enumerate(senders(after_migration(model, seed=seed))):
            arrived[sources, target] += 1 / 300
    np.testing.assert_allclose(arrived, 0.2 * (1 - np.eye(4)), atol=0.075)


@pytest.mark.parametrize(
    ("accept", "share"), [("always", 1), ("better_than_mean", 0), ("boltzmann", math.exp(-95.5 / 80))]
)
def test_acceptance_of_immigrants(accept, share):
    values = np.tile([np.arange(10), 100 + np.arange(10)], (1500, 1))
    islands = after_migration(Islands(3000, interval=1, accept=accept, temperature=80), values=values)
    assert (islands[::2].max(axis=1) == 109).all()
    assert (islands[1::2].min(axis=1) == 9).mean() == pytest.approx(share, abs=0.04)


def test_converged_islands_exchange_and_restart():
    objective, x0 = Counted(lambda x: x[0]), np.add.outer([1000, 2000], np.arange(6)).reshape(-1, 1)
    options = {"algorithm": Generational(6, **STILL), "model": Islands(2, interval=3, trigger="convergence"), "x0": x0}
    result = mpiga.maximize(objective, mpiga.Integers([(0, 9999)], start=(0, 99)), **options, stop=Stop(4))
    assert list(np.diff(result.history["evaluations"])) == [12, 12, 12, 8]
    assert [sorted(island[island > 99]) for island in result.population.reshape(2, 6)] == [[1005, 2005]] * 2


def test_islands_that_still_improve_do_not_exchange():
    options = {"model": Islands(3, interval=4, trigger="convergence"), "stop": Stop(20), "seed": 1}
    apart = mpiga.maximize(problems.OneMax(), mpiga.Bits(2000), **options | {"model": Islands(3, "none")})
    np.testing.assert_array_equal(
        mpiga.maximize(problems.OneMax(), mpiga.Bits(2000), **options).population, apart.population
    )


@pytest.mark.parametrize("count", [2, 5, 8])
@pytest.mark.parametrize("space", [mpiga.Reals([(3, 3), (0, 1), (-4, 4)]), mpiga.Bits(9)], ids=lambda space: space.kind)
def test_separate_starts_do_not_overlap(space, count):
    model = Islands(count, start="separate")
    result = mpiga.minimize(rugged, space, model=model, population=100, stop=Stop(generations=0), seed=1)
    islands = result.population.reshape(count, 100, -1)
    low, high = islands.min(axis=1), islands.max(axis=1)
    np.testing.assert_array_equal(((low[:, None] <= high) & (low <= high[:, None])).all(axis=2), np.eye(count))


def test_each_island_runs_its_own_algorithm():
    algorithms = [mpiga.ES(6, 11), Generational(**STILL), mpiga.SteadyState(children=4)]
    options = {"algorithm": algorithms, "model": Islands(4, "none"), "seed": 1}
    before, after = (mpiga.minimize(rugged, SPACES["reals"], **options, stop=Stop(n)) for n in (0, 5))
    assert after.nfev == 24 + 5 * (11 + 6 + 6 + 11)
    assert list((before.population == after.population).reshape(4, -1).all(axis=1)) == [False, True, False, False]


def test_one_island_for_each_objective():
    options = {"objectives": 2, "model": Islands(4, interval=25, per_objective=True), "stop": Stop(40), "seed": 1}
    result = mpiga.minimize(lambda x: [(x[0] - 1) ** 2, (x[0] + 1) ** 2], [(-5, 5)], **options)
    np.testing.assert_allclose(np.median(result.population.reshape(4, -1), axis=1), [1, -1, 1, -1], atol=0.3)


@pytest.mark.parametrize("space", [mpiga.Reals((0, 1), 70), mpiga.Bits(70)], ids=lambda space: space.kind)
def test_cooperating_groups_vary_their_own_genes_in_the_context_of_the_others_best(space):
    objective, groups = Counted(), [list(range(start, 70, 3)) for start in range(3)]
    options = {"model": mpiga.Cooperative(groups, interval=5), "algorithm": Generational(10, elite=0), "stop": Stop(4)}
    mpiga.minimize(objective, space, **options, seed=1)
    points, values = np.reshape(objective.points, (5, 3, 10, 70)), np.reshape(objective.values, (5, 3, 10))
    context = np.empty(70)
    for i, group in enumerate(groups):
        context[group] = points[0, i, values[0, i].argmin(), group]
    for i, group in enumerate(groups):
        assert (np.delete(points[1:, i], group, axis=2) == np.delete(context, group)).all()
        np.testing.assert_array_equal(points[1, i][:, group], points[0, i][:, group])
        assert (points[4, i][:, group] != points[1, i][:, group]).any()


def test_cooperation_beats_one_population_on_a_large_separable_problem():
    def best(model):
        return mpiga.minimize(
            problems.Rastrigin(),
            [(-5, 5)] * 100,
            model=model,
            algorithm=Generational(20),
            stop=Stop(evaluations=100_000),
            seed=1,
        ).fun

    assert best(mpiga.Cooperative(50)) < 0.5 * best("global")


@pytest.mark.parametrize(
    ("algorithm", "space", "marked", "usual"),
    [
        (mpiga.CMAES(40), mpiga.Reals((0, 1), 8), np.full(8, 0.9), np.full(8, 0.1)),
        (mpiga.PBIL(40), mpiga.Bits(60), np.ones(60, int), np.zeros(60, int)),
    ],
    ids=["cma_es", "pbil"],
)
def test_a_better_migrant_draws_an_island_toward_it(algorithm, space, marked, usual):
    """The slope leads away from the marked point, which only island 0 knows."""

    def distance_after_migration(topology):
        model = Islands(2, topology, interval=15)
        optimizer = mpiga.Optimizer(space, algorithm=algorithm, model=model, x0=marked, seed=1)
        for _ in range(16):
            ids, points = optimizer.ask()
            optimizer.tell(ids, np.where((points == marked).all(axis=1), -1, abs(points - usual).sum(axis=1)))
        return abs(optimizer.ask()[1][40:] - marked).mean()

    assert distance_after_migration("ring") < 0.6 * distance_after_migration("none")
