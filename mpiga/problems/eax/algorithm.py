"""The genetic algorithm that is built on edge assembly crossover."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from pydantic import Field

from mpiga.algorithms.results import Results
from mpiga.algorithms.strategy import Mode, State
from mpiga.algorithms.vectorized import Vectorized
from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.population import Batch, Population
from mpiga.core.streams import PROPOSAL, SELECTION, keys_for, uniforms
from mpiga.operators import Column, Scope
from mpiga.parallel.comm import Comm
from mpiga.problems.eax.crossover import Buffers, assemble
from mpiga.problems.eax.edges import Edges
from mpiga.problems.eax.opening import open_with, tour_length
from mpiga.problems.tsp import TSP
from mpiga.spaces import Space

_QUIET_GENERATIONS = 12


class EAX(Vectorized):
    """For a TSP: edge assembly crossover with selection that preserves entropy (Nagata and Kobayashi, 2013).

    The first generation builds tours greedily, and shortens them by 2-opt and Or-opt. Later each tour meets another,
    and may give way to one of their `children`. When the tours have stopped changing, it starts again.
    """

    kind = "eax"
    is_sharded = True

    population: Annotated[int, Field(ge=2, le=100_000)] = 128
    children: Annotated[int, Field(ge=1, le=10_000)] = 30

    def columns(self, space: Space) -> dict[str, Column]:
        return super().columns(space) | {"changed": lambda genes, step: np.zeros(len(genes), np.int64)}

    def check(self, scope: Scope) -> None:
        if not isinstance(scope.objective, TSP) or not scope.objective.algorithm_for(scope) or self.local_search:
            raise InputError(
                "eax minimizes the length of a TSP of 5 cities or more, with no constraints or further local search; "
                "on other permutations use climber, or generational with edge crossover"
            )

    def why_not(self, mode: Mode) -> str | None:
        if mode == "asynchronous":
            return "eax, which spends its time on breeding and not on evaluations; leave out asynchronous"
        return None if mode == "sharded" else super().why_not(mode)

    def start(self) -> State:
        """An island's tours may be spread over the owners. Each of those knows the edges of all, and breeds its own."""
        workspace = self._workspace
        cities = self.space.size
        self._tsp: TSP = workspace.objective
        self._cells = np.array(workspace.tile.xs)
        self._sharers = workspace.owners if workspace.tile.tiling.splits[1] > 1 else Comm()
        self._edges = [Edges(self.population, cities, self._tsp.is_directed) for _ in self._lines]
        self._buffers = Buffers.of(cities, self.population)
        self._costs = np.empty((len(self._lines), self.population))
        self._changed = np.empty((len(self._lines), self.population))
        return {}

    def prepare(self) -> None:
        for place, edges in enumerate(self._edges):
            tours = self._tours(place)
            mine = [edges.differences(tours.genes, self._cells[0]), self._lengths(tours), tours.columns["changed"]]
            differences, self._costs[place], self._changed[place] = self._sharers.agree(mine, _joined)
            edges.apply(differences)

    def ask(self, count: int) -> Iterator[Batch]:
        workspace = self._workspace
        step = workspace.step
        for place, island in enumerate(self._islands):
            slots = island * workspace.slots + self._cells
            tours = self._tours(place).genes.copy()
            keys = keys_for(workspace.seed, PROPOSAL, step, slots)
            has_settled = self._has_settled(place)
            if has_settled or self._is_new(place):
                open_with(self._tsp.roads, tours, keys, keeps_given=not has_settled)
            else:
                self._cross(place, tours, keys)
            rows = self._lines[place] * workspace.offspring_rows + np.arange(len(tours))
            yield Batch(slots, rows, Population(genes=tours, changed=np.full(len(tours), step)))

    def tell(self, results: Results) -> None:
        offspring = results.individuals
        for place, line in enumerate(self._lines):
            tours = self._tours(place)
            first = line * self._workspace.offspring_rows
            is_shorter = self._lengths(offspring[first : first + len(tours)]) < self._lengths(tours)
            rows = np.flatnonzero(is_shorter | self._is_new(place) | self._has_settled(place))
            tours.copy(rows, offspring, first + rows)

    def _cross(self, place: int, tours: Array, keys: Array) -> None:
        """The tours form a random ring, in which each takes edges from the next."""
        workspace = self._workspace
        key = keys_for(workspace.seed, SELECTION, workspace.step, self._islands[place : place + 1])
        ring = uniforms(key, self.population)[0].argsort(kind="stable")
        mates = np.roll(ring, -1)[ring.argsort()][self._cells]
        gaps = self._costs[place, mates] - self._costs[place, self._cells]
        edges = self._edges[place]
        assemble(self._tsp.roads, edges.by_tour, edges.by_city, tours, mates, gaps, keys, self.children, self._buffers)

    def _tours(self, place: int) -> Population:
        first = self._pools.anchors[place]
        return self._workspace.population[first : first + len(self._cells)]

    def _lengths(self, tours: Population) -> Array:
        """Tours with forbidden roads are all infinite to the objective, but not to the kernels."""
        if not self._tsp.has_forbidden_roads:
            return tours.cost
        return np.array([tour_length(self._tsp.roads, tour) for tour in tours.genes])

    def _is_new(self, place: int) -> bool:
        return not self._changed[place].any()

    def _has_settled(self, place: int) -> bool:
        workspace = self._workspace
        lately = workspace.step - _QUIET_GENERATIONS * workspace.steps_per_generation
        is_quiet = (self._changed[place] > lately).mean() < 0.05
        return bool(is_quiet or self._costs[place].min() == self._costs[place].max()) and not self._is_new(place)


def _joined(first: list[Array], second: list[Array]) -> list[Array]:
    return [np.concatenate(pair) for pair in zip(first, second, strict=True)]
