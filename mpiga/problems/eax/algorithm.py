from collections.abc import Iterator
from typing import Annotated

import numpy as np
from pydantic import Field

from mpiga.algorithms import Algorithm, Search, Workspace
from mpiga.algorithms.variation import Variation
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

_QUIET_STEPS = 12


class EAX(Algorithm):
    """For a TSP: edge assembly crossover with selection that preserves entropy (Nagata and Kobayashi, 2013).

    The first generation builds tours greedily, and shortens them by 2-opt and Or-opt. Later each tour meets another,
    and may give way to one of their `children`. When the tours have stopped changing, it starts again.
    """

    kind = "eax"
    is_sharded = True

    population: Annotated[int, Field(ge=2, le=100_000)] = 128
    children: Annotated[int, Field(ge=1, le=10_000)] = 30

    @property
    def births(self) -> int:
        return self.population

    def columns(self, space: Space) -> dict[str, Column]:
        return super().columns(space) | {"changed": lambda genes, step: np.zeros(len(genes), np.int64)}

    def check(self, scope: Scope) -> None:
        if not isinstance(scope.objective, TSP) or not scope.objective.algorithm_for(scope) or self.local_search:
            raise InputError(
                "eax minimizes the length of a TSP of 5 cities or more, with no constraints or further local search; "
                "on other permutations use climber, or generational with edge crossover"
            )

    def start(self, share: Workspace, lines: Array, variation: Variation) -> Search:
        return _EAXSearch(self, share, lines)


class _EAXSearch(Search):
    """An island's tours may be spread over the owners. Each of those knows the edges of all, and breeds its own."""

    def __init__(self, settings: EAX, share: Workspace, lines: Array) -> None:
        super().__init__(share, lines)
        self._tsp, self._size, self._cells = share.objective, settings.population, np.array(share.tile.xs)
        self._sharers = share.owners if share.tile.tiling.splits[1] > 1 else Comm()
        self._edges = [Edges(self._size, share.space.size, self._tsp.is_directed) for _ in lines]
        self._buffers, self._children = Buffers.of(share.space.size, self._size), settings.children
        self._costs, self._changed = np.empty((2, len(lines), self._size))

    def _members(self, line: int) -> Population:
        return self.share.population[self.pools.anchors[line] : self.pools.anchors[line] + len(self._cells)]

    def _lengths(self, tours: Population) -> Array:
        """Tours with forbidden roads are all infinite to the objective, but not to the kernels."""
        if not self._tsp.has_forbidden_roads:
            return tours.cost
        return np.array([tour_length(self._tsp.roads, tour) for tour in tours.genes])

    def prepare(self, step: int) -> None:
        for line, edges in enumerate(self._edges):
            members = self._members(line)
            mine = [
                edges.differences(members.genes, self._cells[0]),
                self._lengths(members),
                members.columns["changed"],
            ]
            news, self._costs[line], self._changed[line] = self._sharers.agree(
                mine, lambda a, b: list(map(np.concatenate, zip(a, b, strict=True)))
            )
            edges.apply(news)

    def _is_new(self, line: int) -> bool:
        return not self._changed[line].any()

    def _has_settled(self, line: int, step: int) -> bool:
        is_quiet = (self._changed[line] > step - _QUIET_STEPS * self.share.steps).mean() < 0.05
        return bool(is_quiet or self._costs[line].min() == self._costs[line].max()) and not self._is_new(line)

    def breed(self, step: int) -> Iterator[Batch]:
        share, tsp = self.share, self._tsp
        for line, island in enumerate(self.islands if share.begins_generation(step) else ()):
            slots, tours = island * share.slots + self._cells, self._members(line).genes.copy()
            keys, has_settled = keys_for(share.seed, PROPOSAL, step, slots), self._has_settled(line, step)
            if has_settled or self._is_new(line):
                open_with(tsp.roads, tours, keys, keeps_given=not has_settled)
            else:  # a random ring, in which each tour takes edges from the next
                ring = uniforms(keys_for(share.seed, SELECTION, step, island[None]), self._size)[0].argsort(
                    kind="stable"
                )
                mates = np.roll(ring, -1)[ring.argsort()][self._cells]
                gaps, edges = self._costs[line, mates] - self._costs[line, self._cells], self._edges[line]
                assemble(
                    tsp.roads, edges.by_tour, edges.by_city, tours, mates, gaps, keys, self._children, self._buffers
                )
            rows = self.lines[line] * share.room + np.arange(len(tours))
            yield Batch(slots, rows, Population(genes=tours, changed=np.full(len(tours), step)))

    def survive(self, step: int) -> None:
        share = self.share
        for line in range(len(self.lines) * (share.begins_generation(step))):
            members, first = self._members(line), self.lines[line] * share.room
            is_shorter = self._lengths(share.offspring[first : first + len(members)]) < self._lengths(members)
            rows = np.flatnonzero(is_shorter | self._is_new(line) | self._has_settled(line, step))
            members.copy(rows, share.offspring, first + rows)
