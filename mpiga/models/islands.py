"""Separate populations that swap migrants now and then."""

from typing import Literal, Self

import numpy as np

from mpiga.algorithms import Algorithm, Search, Setup
from mpiga.arrays import Array
from mpiga.errors import InputError
from mpiga.models.base import Model
from mpiga.models.exchange import Exchange, Routes, routes
from mpiga.parallel.comm import Comm
from mpiga.population import Population
from mpiga.ranking import best, worst
from mpiga.settings import AnyCase, Count, Natural
from mpiga.tiling import Tile, Tiling


class Islands(Model):
    """`count` islands, each with the algorithm's `population`.

    After every `interval` generations, copies of each island's `migrants` best replace the next one's worst.
    """

    kind = "islands"

    count: Count = 8
    topology: AnyCase[Literal["ring"]] = "ring"
    interval: Count = 10
    migrants: Natural = 1

    def resolve(self, algorithm: Algorithm) -> tuple[Self, Algorithm]:
        if self.migrants >= algorithm.population:
            raise InputError(
                f"migrants ({self.migrants}) must be less than an island's population ({algorithm.population})"
            )
        return self, algorithm

    def tiling(self, algorithm: Algorithm, ranks: int) -> Tiling:
        return Tiling((self.count, algorithm.population), (min(self.count, ranks), 1))

    def start(self, algorithm: Algorithm, setup: Setup, owners: Comm) -> Search:
        search = algorithm.start(setup)
        if self.count > 1 and self.migrants:
            search.after_step = _Migration(self, setup.tile, search.population, owners)
        return search


class _Migration:
    def __init__(self, settings: Islands, tile: Tile, like: Population, owners: Comm) -> None:
        self._interval, self._migrants, self._pools = settings.interval, settings.migrants, tile.lines
        self._arrivals = like.blank(len(tile.ys) * settings.migrants)
        sources = np.arange(settings.count)
        targets = (sources + 1) % settings.count
        outward, inward = (self._routes(tile, here, there) for here, there in ((sources, targets), (targets, sources)))
        self._exchange = Exchange(owners, like, outward, inward)

    def _routes(self, tile: Tile, here: Array, there: Array) -> Routes:
        """For the edges with their end `here` on this rank: rows among its migrants, by the other end's rank."""
        mine = (tile.ys.start <= here) & (here < tile.ys.stop)
        rows = np.add.outer((here[mine] - tile.ys.start) * self._migrants, np.arange(self._migrants))
        ranks = tile.tiling.owner(there[mine] * tile.tiling.shape[1])
        return routes(ranks.repeat(self._migrants), rows.ravel())

    def __call__(self, step: int, population: Population) -> None:
        if step and step % self._interval == 0:
            # All leave before any arrive, so no one travels two hops at once.
            emigrants = population.take(best(population.cost, self._pools, self._migrants))
            self._exchange.start(emigrants)
            displaced = worst(population.cost, self._pools, self._migrants)
            self._exchange.finish(emigrants, self._arrivals)
            population.put(displaced, self._arrivals)
