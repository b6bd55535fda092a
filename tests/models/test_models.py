"""How genes spread through each model, seen by marking one individual."""

import numpy as np
import pytest
from helpers import SPACES, assert_same, rugged
from hypothesis import given
from hypothesis import strategies as st

import mpiga
from mpiga import Cellular, Generational, Islands, Stop, selection
from mpiga.models import torus

COPYING = {"crossover": [], "mutation": []}


def marked(size, generations, marked_place=0, **keywords):
    """Where the champion's copies are after some generations."""
    x0 = np.eye(size)[marked_place, :, None]
    result = mpiga.maximize(lambda X: X[:, 0], mpiga.Bits(1), batch=True, x0=x0, stop=Stop(generations), **keywords)
    return result.population[:, 0]


@pytest.mark.parametrize("start", [0, 3, 4])
@pytest.mark.parametrize("generations", [1, 2, 3, 4, 7, 8])
def test_a_champion_hops_one_island_for_each_exchange(start, generations):
    model, algorithm = Islands(5, interval=2, migrants=2), Generational(6, **COPYING)
    islands = marked(30, generations, 6 * start, model=model, algorithm=algorithm).reshape(5, 6)
    assert set(np.flatnonzero(islands.any(axis=1))) == {(start + hops) % 5 for hops in range(generations // 2 + 1)}


def test_migrants_are_the_best_and_replace_the_worst():
    options = {"algorithm": Generational(8), "stop": Stop(generations=1), "seed": 1}
    apart, joined = (
        mpiga.minimize(rugged, SPACES["reals"], model=Islands(3, interval=1, migrants=migrants), **options)
        for migrants in (0, 3)
    )
    before = np.sort(apart.population_fun.reshape(3, 8))
    expected = np.hstack([before[:, :5], np.roll(before, 1, axis=0)[:, :3]])
    np.testing.assert_array_equal(np.sort(joined.population_fun.reshape(3, 8)), np.sort(expected))


def test_one_island_is_the_global_model():
    options = {"algorithm": Generational(), "stop": Stop(generations=25), "seed": 1}
    single = mpiga.minimize(rugged, SPACES["reals"], model=Islands(1, interval=2), **options)
    assert_same(single, mpiga.minimize(rugged, SPACES["reals"], **options))


@pytest.mark.parametrize("shape", [(7, 10), (1, 9), (2, 2), (6, 1)])
@pytest.mark.parametrize(("neighborhood", "combine"), [("von_neumann", np.add), ("moore", np.maximum)])
@pytest.mark.parametrize(("radius", "generations"), [(1, 1), (1, 3), (2, 2)])
def test_a_champion_spreads_over_the_torus_by_its_neighborhood(shape, neighborhood, combine, radius, generations):
    take_the_best = Generational(
        selection=selection.Tournament(2000), crossover=mpiga.crossover.Uniform(swap=1, rate=1), mutation=[]
    )
    model = Cellular(shape, neighborhood, radius)
    grid = marked(shape[0] * shape[1], generations, model=model, algorithm=take_the_best, seed=1).reshape(shape)
    down, across = (np.minimum(np.arange(n), n - np.arange(n)) for n in shape)
    np.testing.assert_array_equal(grid, combine.outer(down, across) <= radius * generations)


@pytest.mark.parametrize(("replacement", "ones"), [("if_not_worse", 6), ("always", 5)])
def test_replacement_on_the_torus(replacement, ones):
    flip = Generational(crossover=mpiga.crossover.Uniform(rate=0), mutation=mpiga.mutation.BitFlip(rate=1))
    cells = marked(6, 1, model=Cellular((2, 3), replacement=replacement), algorithm=flip)
    assert cells.sum() == ones
    assert cells[0] == (replacement == "if_not_worse")


def test_the_grid_is_the_population(caplog):
    options = {"space": SPACES["bits"], "algorithm": Generational(12), "stop": Stop(generations=0)}
    assert mpiga.minimize(rugged, model=Cellular(), **options).nfev == 12
    assert not caplog.text
    assert mpiga.minimize(rugged, model=Cellular((3, 5)), **options).nfev == 15
    assert "3 x 5 torus, not 12" in caplog.text


@given(st.integers(1, 20), st.integers(1, 20), st.integers(1, 4), st.integers(1, 30))
def test_tiles_cover_the_torus_and_their_halo_routes_match(height, width, radius, ranks):
    tiling = torus.cut((height, width), radius, ranks)
    tiles = [tiling.tile(rank) for rank in range(tiling.owners)]
    cells = [tile.cells(0, tiling.size) for tile in tiles]
    assert tiling.owners <= ranks
    assert sorted(np.concatenate(cells)) == list(range(height * width))
    assert all(set(tiling.owner(own)) == {rank} for rank, own in enumerate(cells))

    stored = [np.full(tile.stored_size, -1) for tile in tiles]
    for tile, own, rows in zip(tiles, cells, stored, strict=True):
        rows[tile.rows(own)] = own
    routes = [torus.halo_routes(tile) for tile in tiles]
    for sender, (outward, _) in enumerate(routes):
        for receiver, rows in outward.items():
            stored[receiver][routes[receiver][1][sender]] = stored[sender][rows]
    grid = np.pad(np.arange(height * width).reshape(height, width), [(n, n) for n in tiling.halo], mode="wrap")
    for tile, rows in zip(tiles, stored, strict=True):
        down, across = tile.stored_shape
        np.testing.assert_array_equal(rows, grid[tile.ys.start :, tile.xs.start :][:down, :across].ravel())


def test_tiles_are_two_dimensional():
    assert torus.cut((512, 512), 1, 16).splits == (4, 4)
