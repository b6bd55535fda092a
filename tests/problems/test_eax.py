"""The default for tours."""

import itertools
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mpiga
from mpiga import Stop
from mpiga.core.streams import keys_for
from mpiga.problems import EAX, TSP, read_tsplib
from mpiga.problems.eax.opening import open_with


def instance(kind, size, seed):
    rng = np.random.default_rng(seed)
    if kind in ("symmetric", "directed"):
        matrix = rng.integers(-5, 50, (size, size))
        return TSP(matrix + matrix.T if kind == "symmetric" else matrix)
    if kind == "clusters":  # more in each than a list of neighbors holds, and some in one place
        return TSP(rng.integers(4, size=(size, 2)) + 1000 * (np.arange(size) // 13)[:, None], "EUC")
    return TSP(rng.uniform(-80, 80, (size, 2)), kind)


each_kind = given(
    st.sampled_from(["symmetric", "directed", "clusters", "EUC", "ATT", "MAN", "GEO"]),
    st.integers(5, 60),
    st.integers(0, 9),
)


@each_kind
def test_near_neighbors_are_the_nearest(kind, size, seed):
    tsp = instance(kind, size, seed)
    for city in range(0, size, 7):
        lengths = [
            TSP(tsp.data[np.ix_([city, other], [city, other])] * [[0, 1], [0, 0]])([0, 1])
            if tsp.metric == "EXPLICIT"
            else TSP(tsp.data[[city, other]], tsp.metric)([0, 1])
            for other in range(size)
        ]
        assert [lengths[other] for other in tsp.roads.near[city]] == sorted(np.delete(lengths, city))[:10]


@each_kind
@settings(max_examples=25)
def test_every_child_is_a_tour_and_no_longer_than_its_parent(kind, size, seed):
    tsp, seen = instance(kind, size, seed), []
    mpiga.minimize(tsp, tsp.space, algorithm=EAX(12), stop=Stop(5), seed=seed, callback=seen.append)
    for result in seen:
        assert (np.sort(result.population) == np.arange(size)).all()
        assert (tsp(result.population) == result.population_fun).all()
    if np.ptp(seen[1].population_fun):  # or it has started again
        assert (seen[2].population_fun <= seen[1].population_fun).all()


@pytest.mark.parametrize("kind", ["symmetric", "directed", "EUC"])
def test_small_instances_against_all_tours(kind):
    tsp = instance(kind, 8, 1)
    best = tsp([(0, *rest) for rest in itertools.permutations(range(1, 8))]).min()
    assert mpiga.minimize(tsp, tsp.space, stop=Stop(10), seed=1).fun == best


def test_local_search_untangles_a_circle():
    angles = np.linspace(0, 2 * np.pi, 11, endpoint=False)
    tsp = TSP(1000 * np.c_[np.cos(angles), np.sin(angles)], "EUC")
    tours = tsp.space.sample(keys := keys_for(1, 0, 0, np.arange(20)))
    open_with(tsp.roads, tours, keys, keeps_given=True)
    assert (tsp(tours) == tsp(np.arange(11))).all()


@pytest.mark.parametrize(("name", "optimum"), [("a280.tsp", 2579), ("si175.tsp", 21407), ("ftv33.atsp", 1286)])
def test_published_optima_and_the_tour_file(data, name, optimum):
    tsp = read_tsplib(data / "tsplib" / name)
    result = mpiga.minimize(tsp, tsp.space, stop=Stop(300, target=optimum), seed=1, output="run")
    *_, listed = Path("run/best.tour").read_text().partition("TOUR_SECTION")
    *cities, end, last = listed.split()
    assert (result.fun, tsp(np.array(cities, int) - 1), cities[0], end, last) == (optimum, optimum, "1", "-1", "EOF")


def test_crossover_does_what_local_search_cannot_on_a_directed_instance():
    rng = np.random.default_rng(0)
    matrix, tour = rng.integers(20, 100, (150, 150)), rng.permutation(150)
    matrix[tour, np.roll(tour, -1)] = 20  # no edge is shorter
    result = mpiga.minimize(tsp := TSP(matrix), tsp.space, stop=Stop(100, target=20 * 150), seed=1)
    assert result.history["best"][1] > result.fun == 20 * 150


def test_a_given_tour_is_kept(data):
    words = (data / "tsplib/pcb442.opt.tour").read_text().partition("TOUR_SECTION")[2].split()
    tsp = read_tsplib(data / "tsplib/pcb442.tsp")
    result = mpiga.minimize(tsp, tsp.space, algorithm=EAX(8), x0=np.array(words[:442], int) - 1, stop=Stop(2), seed=1)
    assert result.population_fun.min() == 50778


def test_20000_cities_need_no_matrix():
    tsp = TSP(np.random.default_rng(0).uniform(0, 1e6, (20_000, 2)), "EUC")
    tracemalloc.start()
    result = mpiga.minimize(tsp, tsp.space, algorithm=EAX(4), stop=Stop(3), seed=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000**2 / 4
    assert result.fun < 1.15 * 0.7124 * np.sqrt(20_000 * 1e12)  # the Beardwood-Halton-Hammersley length
