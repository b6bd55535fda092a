"""Crossovers that keep a permutation a permutation."""

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.jit import inline, kernel
from mpiga.core.population import copy_row
from mpiga.core.streams import below, draw, two_below
from mpiga.crossover.base import Crossover, Matings
from mpiga.operators import Brood
from mpiga.spaces import Permutation

__all__ = ["PMX", "Cycle", "Edge", "Order"]

_NONE = np.uint32(2**32 - 1)


class Order(Crossover):
    """Order crossover (Davis, 1985). A segment of the first parent stays in place.

    The other values follow it in the order that the second parent has them, read from the segment's end and round.
    """

    kind = "order"
    spaces = (Permutation,)

    def combine(self, brood: Brood, matings: Matings, children: Array) -> None:
        _order(*matings, np.empty(brood.space.size, np.uint8), brood.space.blank(2).ravel(), children)


class PMX(Crossover):
    """Partially mapped crossover (Goldberg and Lingle, 1985): swaps bring in a segment of the second parent."""

    kind = "pmx"
    spaces = (Permutation,)

    def combine(self, brood: Brood, matings: Matings, children: Array) -> None:
        _pmx(*matings, brood.space.blank(1)[0], children)


class Cycle(Crossover):
    """Cycle crossover (Oliver, Smith and Holland, 1987): the parents take turns at the cycles in which they differ."""

    kind = "cycle"
    spaces = (Permutation,)

    def combine(self, brood: Brood, matings: Matings, children: Array) -> None:
        _cycle(*matings[:2], brood.space.blank(1)[0], children)


class Edge(Crossover):
    """Edge recombination (Whitley, Starkweather and Fuquay, 1989): one tour from the edges of two.

    From the first parent's first value it goes to the neighbor that has the fewest neighbors left.
    """

    kind = "edge"
    spaces = (Permutation,)
    complementary = False

    def combine(self, brood: Brood, matings: Matings, children: Array) -> None:
        size = brood.space.size
        _edge(*matings, np.empty((size, 4), np.uint32), np.empty((3, size + 1), np.uint32), children)


@inline
def _invert(permutation: Array, places: Array) -> None:
    for j in range(len(permutation)):
        places[permutation[j]] = j


@kernel
def _order(genes: Array, parents: Array, keys: Array, free: Array, rest: Array, children: Array) -> None:
    size = genes.shape[1]
    for i in range(len(children)):
        copy_row(children, i, genes, parents[i, 0])
        if parents[i, 0] == parents[i, 1]:
            continue
        second, child = genes[parents[i, 1]], children[i]
        start, stop = two_below(keys[i], 0, size + 1)
        for j in range(size):
            free[j] = 1
        for value in child[start:stop]:
            free[value] = 0
        count = np.uint64(0)
        for part in (second[stop:], second[:stop]):
            for value in part:
                rest[count] = value  # overwritten if it is not free: no branch to mispredict
                count += np.uint64(free[value])
        for places, values in ((child[stop:], rest[:size]), (child[:start], rest[size - stop :])):
            for j in range(len(places)):
                places[j] = values[j]


@kernel
def _pmx(genes: Array, parents: Array, keys: Array, places: Array, children: Array) -> None:
    for i in range(len(children)):
        copy_row(children, i, genes, parents[i, 0])
        second, child = genes[parents[i, 1]], children[i]
        _invert(child, places)
        start, stop = two_below(keys[i], 0, len(child) + 1)
        for j in range(np.uint64(start), np.uint64(stop)):
            wanted, displaced = second[j], child[j]
            child[places[wanted]], places[displaced] = displaced, places[wanted]
            child[j] = wanted


@kernel
def _cycle(genes: Array, parents: Array, places: Array, children: Array) -> None:
    for i in range(len(children)):
        first, second, child = genes[parents[i, 0]], genes[parents[i, 1]], children[i]
        _invert(first, places)
        for j in range(len(child)):
            child[j] = first[j] if first[j] == second[j] else _NONE
        from_second = False
        for start in range(len(child)):
            if child[start] == _NONE:
                place, source = np.uint32(start), second if from_second else first
                while child[place] == _NONE:
                    child[place] = source[place]
                    place = places[second[place]]
                from_second = not from_second


@kernel
def _edge(genes: Array, parents: Array, keys: Array, neighbors: Array, scratch: Array, children: Array) -> None:
    """A neighbor that both parents give is listed once, and the spare entry points at a dummy past the end."""
    size, visited = genes.shape[1], 2**20  # more neighbors than any value that is left can have
    degree, left, places = scratch[0], scratch[1], scratch[2]
    for i in range(len(children)):
        first, second, child, changes = genes[parents[i, 0]], genes[parents[i, 1]], children[i], 0
        for j in range(size):
            changes += first[j] != second[j]
        if not changes or size < 3:
            copy_row(children, i, genes, parents[i, 0])
            continue
        for j in range(size):
            neighbors[first[j], 0], neighbors[first[j], 1] = first[j - 1], first[j + 1 - size]
            neighbors[second[j], 2], neighbors[second[j], 3] = second[j - 1], second[j + 1 - size]
        for value in range(size):
            degree[value], left[value], places[value] = 4, value, value
            for k in range(2, 4):
                shared = (neighbors[value, k] == neighbors[value, 0]) | (neighbors[value, k] == neighbors[value, 1])
                neighbors[value, k] = size if shared else neighbors[value, k]
                degree[value] -= shared
        current = first[0]
        for j in range(size):
            child[j], degree[current], degree[size] = current, visited, visited
            moved = left[size - 1 - j]
            left[places[current]], places[moved] = moved, places[current]
            luck, least = np.int64(draw(keys[i], 2 * j)), 2**62
            for k in range(4):  # by degree, then at random; the value rides in the lowest bits
                neighbor = neighbors[current, k]
                degree[neighbor] -= 1
                least = min(least, min(degree[neighbor], 7) << 48 | (luck >> 16 * k & 0xFFFF) << 32 | neighbor)
            if least >> 48 < 7:
                current = np.uint32(least)
            elif j + 1 < size:
                current = left[below(keys[i], 2 * j + 1, size - 1 - j)]
