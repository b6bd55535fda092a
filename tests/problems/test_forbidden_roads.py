"""Distance matrices with infinite, huge or invalid entries."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import mpiga
from mpiga import InputError, Stop
from mpiga.job import load_job
from mpiga.problems import EAX, TSP, read_tsplib

BANS = [1e6, 1e18, 1e149, np.finfo(float).max, np.inf]


def ring(size, *, is_directed=False, ban=np.inf):
    """Its only tour without a ban has the length `size`."""
    matrix = np.full((size, size), ban)
    cities = np.random.default_rng(0).permutation(size)
    matrix[cities, np.roll(cities, -1)] = 1
    return matrix if is_directed else np.minimum(matrix, matrix.T)


def circle(size):
    """The distances between points of a circle, and the length of the shortest tour, which goes round."""
    angles = np.sort(np.random.default_rng(0).uniform(0, 2 * np.pi, size))
    points = np.c_[np.cos(angles), np.sin(angles)]
    matrix = cdist(points, points)
    return matrix, matrix[np.arange(size), np.roll(np.arange(size), -1)].sum()


def solve(matrix, **keywords):
    tsp = TSP(matrix)
    return mpiga.minimize(tsp, tsp.space, seed=1, **keywords)


@pytest.mark.parametrize("is_directed", [False, True])
@pytest.mark.parametrize("ban", [1e18, np.inf])
@pytest.mark.parametrize("algorithm", ["eax", "generational", "climber", "steady_state"])
def test_the_only_open_tour_is_found(algorithm, ban, is_directed):
    stop = Stop(evaluations=50_000, target=12)
    result = solve(ring(12, is_directed=is_directed, ban=ban), algorithm=algorithm, stop=stop)
    assert (result.fun, result.feasible) == (12, True)


@pytest.mark.parametrize("is_directed", [False, True])
def test_eax_finds_a_planted_tour_in_a_sparse_graph(is_directed):
    rng = np.random.default_rng(1)
    matrix = ring(120, is_directed=True)
    detours = np.full((120, 120), np.inf)
    detours[np.arange(120).repeat(2), rng.integers(120, size=240)] = rng.uniform(1, 9, 240)
    matrix = np.minimum(matrix, detours)
    matrix = matrix if is_directed else np.minimum(matrix, matrix.T)
    assert solve(matrix, stop=Stop(100, target=120)).fun == 120


@pytest.mark.parametrize("is_directed", [False, True])
@pytest.mark.parametrize("ban", BANS)
def test_a_ban_on_an_unused_road_changes_nothing(ban, is_directed):
    matrix, shortest = circle(40)
    matrix[0, 20] = ban
    if not is_directed:
        matrix[20, 0] = ban
    assert solve(matrix, stop=Stop(20)).fun == pytest.approx(shortest, rel=1e-12)


def test_bans_of_every_size_together():
    matrix, shortest = circle(60)
    rng = np.random.default_rng(0)
    bans = np.triu(10 ** rng.uniform(1, 200, matrix.shape) * (rng.random(matrix.shape) < 0.5), 2)
    bans[0, -1] = 0
    assert solve(matrix + bans + bans.T, stop=Stop(20)).fun == pytest.approx(shortest, rel=1e-12)


def test_a_distant_city_does_not_hide_gains_among_the_others():
    cities = np.array([*itertools.product(range(6), range(6)), (-1e13, 0)])
    tsp = TSP(cities, "MAN")
    # A path over the grid takes 35 steps, and at best it runs from the origin to a city beside that.
    assert mpiga.minimize(tsp, tsp.space, seed=1, stop=Stop(20)).fun == 2e13 + 35 + 1


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("goal", ["minimize", "maximize"])
def test_small_instances_against_all_tours(goal, seed):
    rng = np.random.default_rng(seed)
    matrix = np.where(rng.random((7, 7)) < 0.3, np.inf, rng.integers(-5, 50, (7, 7)))
    tours = np.array([(0, *rest) for rest in itertools.permutations(range(1, 7))])
    lengths = matrix[tours, np.roll(tours, -1, axis=1)].sum(axis=1)
    finite = lengths[np.isfinite(lengths)]
    tsp = TSP(matrix)
    result = getattr(mpiga, goal)(tsp, tsp.space, seed=1, stop=Stop(evaluations=5000))
    assert result.fun == (finite.min() if goal == "minimize" else finite.max())


@pytest.mark.parametrize("algorithm", [EAX(8), "climber"], ids=str)
def test_without_an_open_tour_the_result_is_infeasible(algorithm):
    matrix = ring(12)
    matrix[3], matrix[:, 3] = np.inf, np.inf
    result = solve(matrix, algorithm=algorithm, stop=Stop(evaluations=3000), output="run")
    assert (result.fun, result.feasible, result.violation) == (np.inf, False, 2)
    assert "no feasible point was found" in result.message
    assert mpiga.load("run").fun == np.inf


def test_a_run_with_forbidden_roads_resumes():
    options = {"algorithm": mpiga.Generational(20)}
    solve(ring(12), stop=Stop(3), output="run", **options)
    resumed = solve(ring(12), stop=Stop(6), output="run", resume=True, **options)
    np.testing.assert_array_equal(resumed.population, solve(ring(12), stop=Stop(6), **options).population)


def test_a_constraint_of_the_users_holds_too():
    result = solve(ring(8), constraints=lambda tour: tour[0], stop=Stop(evaluations=20_000, target=8))
    assert (result.fun, result.x[0]) == (8, 0)


def test_a_masked_entry_is_a_forbidden_road():
    np.testing.assert_array_equal(TSP(np.ma.masked_equal(ring(12, ban=2.0), 2)).data, ring(12))


@pytest.mark.parametrize("entry", [np.nan, np.inf, -np.inf])
def test_the_diagonal_is_ignored(entry):
    matrix, shortest = circle(12)
    np.fill_diagonal(matrix, entry)
    assert not TSP(matrix).is_directed
    assert solve(matrix, stop=Stop(5)).fun == pytest.approx(shortest)


def test_a_tsplib_file_can_forbid_roads():
    matrix = ring(12, is_directed=True)
    head = "TYPE: ATSP\nDIMENSION: 12\nEDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: FULL_MATRIX\nEDGE_WEIGHT_SECTION"
    np.savetxt("ring.atsp", matrix, header=head, footer="EOF", comments="")
    np.testing.assert_array_equal(read_tsplib("ring.atsp").data, matrix)
    task = load_job(Path("ring.atsp"), ["algorithm=generational"])
    assert task.function(task.x0).min() == 12


@pytest.mark.parametrize(
    ("data", "metric", "message"),
    [
        ([[0, np.nan], [1, 0]], "EXPLICIT", "from city 0 to city 1 is nan"),
        ([[0, 1], [None, 0]], "EXPLICIT", "from city 1 to city 0 is nan"),
        ([[0, -np.inf], [1, 0]], "EXPLICIT", "is -inf"),
        ([[0, 1, 2], [1, 0, 2]], "EXPLICIT", "square matrix"),
        (np.empty((0, 0)), "EXPLICIT", "square matrix"),
        ([[0, 1], [1]], "EXPLICIT", "equally long rows"),
        ([[0, "far"], [1, 0]], "EXPLICIT", "equally long rows"),
        ([[0, 10**400], [1, 0]], "EXPLICIT", "floating-point numbers"),
        (np.eye(2) * 1j, "EXPLICIT", "floating-point numbers"),
        ([[0, 0], [np.nan, 1]], "EUC", "city 1 is at"),
        ([[0, np.inf], [1, 1]], "GEO", "city 0 is at"),
        ([[0, 0], [1e200, 1]], "EXACT", "at most 1e150"),
    ],
)
def test_invalid_data_is_refused(data, metric, message):
    with pytest.raises(InputError, match=message):
        TSP(data, metric)


def test_a_huge_gene_from_an_operator_goes_to_the_nearer_bound():
    algorithm = mpiga.Generational(4, elite=0, mutation=lambda x, rng: [1e30, -1e30])
    result = mpiga.minimize(sum, mpiga.Integers((0, 9), 2), algorithm=algorithm, stop=Stop(1))
    assert result.population.tolist() == [[9, 0]] * 4


def test_a_repair_must_return_every_string():
    with pytest.raises(InputError, match="strings are needed, not 1"):
        mpiga.minimize(lambda X: X.sum(axis=1), mpiga.Bits(8), batch=True, repair=lambda X: X[0])


def test_a_schedule_must_return_a_number():
    algorithm = mpiga.Generational(mutation=mpiga.mutation.BitFlip(rate=lambda t: None))
    with pytest.raises(InputError, match="should return a number"):
        mpiga.minimize(sum, mpiga.Bits(8), algorithm=algorithm)
