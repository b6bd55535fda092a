"""The edges of a whole population, kept up to date from what has changed."""

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.jit import kernel


class Edges:
    """Each city's two neighbors in each tour: before and after it, or with no direction the lower first."""

    def __init__(self, tours: int, cities: int, is_directed: bool) -> None:
        self.by_tour, self.by_city = np.zeros((tours, cities, 2), np.uint32), np.zeros((cities, 2, tours), np.uint32)
        self._is_directed, self._room = is_directed, np.empty((0, 4), np.uint32)

    def differences(self, tours: Array, first: int) -> Array:
        """How these tours, numbered from `first`, differ from those on record: rows of tour, city and neighbors."""
        while (count := _compare(self.by_tour, tours, first, self._is_directed, self._room)) > len(self._room):
            self._room = np.empty((count, 4), np.uint32)
        return self._room[:count]

    def apply(self, differences: Array) -> None:
        _apply(self.by_tour, self.by_city, differences)


@kernel
def _compare(by_tour: Array, tours: Array, first: int, is_directed: bool, found: Array) -> int:
    count = 0
    for i in range(len(tours)):
        tour, known = tours[i], by_tour[first + i]
        before, city = tour[-2], tour[-1]
        for after in tour:
            one, other = (before, after) if is_directed else (min(before, after), max(before, after))
            if (known[city, 0] ^ one) | (known[city, 1] ^ other):
                if count < len(found):
                    found[count, 0], found[count, 1], found[count, 2], found[count, 3] = first + i, city, one, other
                count += 1
            before, city = city, after
    return count


@kernel
def _apply(by_tour: Array, by_city: Array, differences: Array) -> None:
    for i in range(len(differences)):
        tour, city = differences[i, 0], differences[i, 1]
        for side in range(2):
            by_tour[tour, city, side] = by_city[city, side, tour] = differences[i, 2 + side]
