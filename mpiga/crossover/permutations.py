"""Crossovers that keep a permutation a permutation."""

import numpy as np

from mpiga.arrays import Array
from mpiga.crossover.base import Crossover
from mpiga.jit import kernel
from mpiga.population import copy_row
from mpiga.spaces import Permutation
from mpiga.streams import two_below


class Order(Crossover):
    """Order crossover (Davis, 1985).

    A segment of the first parent stays in place. The other values follow it in the order that the second
    parent has them, read from the end of the segment and round.
    """

    kind = "order"
    spaces = (Permutation,)

    def combine(self, space: Permutation, genes: Array, parents: Array, keys: Array, children: Array) -> None:
        _order(genes, parents, keys, np.empty(space.size, np.uint8), space.blank(2).ravel(), children)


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
