"""The travelling salesman problem, with TSPLIB's distance functions (Reinelt, 1991)."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mpiga.arrays import Array
from mpiga.errors import InputError
from mpiga.jit import inline, kernel
from mpiga.spaces import Permutation

METRICS = ("EXPLICIT", "EUC", "CEIL", "ATT", "MAN", "MAX", "GEO")
_EXPLICIT, _EUC, _CEIL, _ATT, _MAN, _MAX, _GEO = range(len(METRICS))
_GEO_MATRIX_CITIES = 2000  # trigonometry is slow enough to be worth a table, while that is small


class TSP:
    """A batch objective: the length of the closed tour in each row. Cities are numbered from 0.

    `data` is the matrix of distances for the metric EXPLICIT, and otherwise a row of coordinates for each city.
    """

    batch = True

    def __init__(self, data: ArrayLike, metric: str = "EXPLICIT") -> None:
        self.data, self.metric = np.array(data, np.float64, order="C"), metric
        shape = self.data.shape
        widths = shape[:1] if metric == "EXPLICIT" else (2, 3)
        if metric not in METRICS or len(shape) != 2 or shape[1] not in widths:
            raise InputError("a TSP needs a square matrix, or coordinates and a metric: " + ", ".join(METRICS[1:]))
        self.space = Permutation(len(self.data))
        self._table, self._metric = self.data, METRICS.index(metric)
        if metric == "GEO":  # degrees.minutes, with TSPLIB's value of pi
            degrees = np.trunc(self.data)
            self._table = 3.141592 * (degrees + 5 * (self.data - degrees) / 3) / 180
            if len(self.data) <= _GEO_MATRIX_CITIES:
                matrix = np.empty((len(self.data),) * 2)
                _tabulate(self._table, self._metric, matrix)
                self._table, self._metric = matrix, _EXPLICIT

    def __call__(self, tours: ArrayLike) -> Any:
        rows = np.ascontiguousarray(np.atleast_2d(tours), np.int64)
        lengths = np.empty(len(rows))
        if rows.shape[1:] != (self.space.size,) or not _lengths(self._table, self._metric, rows, lengths):
            raise InputError(f"a tour must hold the cities 0 to {self.space.size - 1}")
        return lengths if np.ndim(tours) > 1 else lengths[0]

    def __fingerprint__(self) -> object:
        return self.metric, self.data

    def nearest_neighbor_tours(self, count: int) -> Array:
        """Tours that always go to the nearest unvisited city, from evenly spaced first cities."""
        size = self.space.size
        tours = (np.arange(size) + np.arange(count)[:, None] * size // count) % size
        _nearest_neighbor(self._table, self._metric, tours)
        return tours


@inline
def distance(table: Array, metric: int, a: int, b: int) -> float:
    if metric == _EXPLICIT:
        return float(table[a, b])
    if metric == _GEO:
        across = math.cos(table[a, 1] - table[b, 1])
        near, far = math.cos(table[a, 0] - table[b, 0]), math.cos(table[a, 0] + table[b, 0])
        return float(np.floor(6378.388 * math.acos(min(0.5 * ((1 + across) * near - (1 - across) * far), 1.0)) + 1))
    dx, dy = abs(table[a, 0] - table[b, 0]), abs(table[a, 1] - table[b, 1])
    dz = abs(table[a, 2] - table[b, 2]) if table.shape[1] == 3 else 0.0
    squares = dx * dx + dy * dy + dz * dz
    if metric in (_CEIL, _ATT):
        return float(np.ceil(math.sqrt(squares / 10 if metric == _ATT else squares)))
    length = math.sqrt(squares) if metric == _EUC else dx + dy + dz if metric == _MAN else max(dx, dy, dz)
    return float(np.floor(length + 0.5))


@kernel
def _tabulate(table: Array, metric: int, matrix: Array) -> None:
    for a in range(len(table)):
        for b in range(a + 1):
            matrix[a, b] = matrix[b, a] = distance(table, metric, a, b)


@kernel
def _lengths(table: Array, metric: int, tours: Array, lengths: Array) -> bool:
    """Returns whether all cities exist."""
    for i in range(len(tours)):
        tour, strays = tours[i], 0
        for j in range(len(tour)):
            strays += not 0 <= tour[j] < len(table)
        if strays:
            return False
        total, previous = 0.0, np.uint64(tour[-1])
        for j in range(len(tour) if len(tour) > 1 else 0):
            city = np.uint64(tour[j])
            total += distance(table, metric, previous, city)  # type: ignore[arg-type]
            previous = city
        lengths[i] = total
    return True


@kernel
def _nearest_neighbor(table: Array, metric: int, tours: Array) -> None:
    for i in range(len(tours)):
        tour = tours[i]
        for place in range(1, len(tour)):
            nearest, shortest = place, np.inf
            for other in range(place, len(tour)):
                length = distance(table, metric, tour[place - 1], tour[other])
                if length < shortest:
                    nearest, shortest = other, length
            tour[place], tour[nearest] = tour[nearest], tour[place]
