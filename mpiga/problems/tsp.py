"""The travelling salesman problem."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.jit import kernel
from mpiga.operators import Scope
from mpiga.problems.roads import EARTH, EXPLICIT, FORBIDDEN, METRICS, Roads, distance, has_forbidden
from mpiga.run.result import Result
from mpiga.spaces import Permutation

_GEO_MATRIX_CITIES = 2000  # trigonometry is slow enough to be worth a table, while that is small


class TSP:
    """A batch objective: the length of the closed tour in each row. Cities are numbered from 0.

    `data` is the matrix of distances for the metric EXPLICIT, and otherwise a row of coordinates for each city.
    EXACT is the straight line, and ARC the kilometers between degrees of latitude and longitude. The others are
    TSPLIB's, which round. In a matrix, infinity forbids a road.
    """

    batch = True

    def __init__(self, data: ArrayLike, metric: str = "EXPLICIT") -> None:
        self.data = _checked(data, metric)
        self.metric = metric
        self.has_forbidden_roads = metric == "EXPLICIT" and has_forbidden(self.data)
        self.space = Permutation(len(self.data))
        self._table, self._metric = self.data, METRICS.index(metric)
        if metric == "ARC":
            (cos_lat, cos_lon), (sin_lat, sin_lon) = (f(np.radians(self.data[:, :2].T)) for f in (np.cos, np.sin))
            self._table = EARTH * np.c_[cos_lat * cos_lon, cos_lat * sin_lon, sin_lat].copy()
        if metric == "GEO":  # degrees.minutes, with TSPLIB's value of pi
            degrees = np.trunc(self.data)
            self._table = 3.141592 * (degrees + 5 * (self.data - degrees) / 3) / 180
            if len(self.data) <= _GEO_MATRIX_CITIES:
                matrix = np.empty((len(self.data),) * 2)
                _tabulate(self._table, self._metric, matrix)
                self._table, self._metric = matrix, EXPLICIT

    def __call__(self, tours: ArrayLike) -> Any:
        rows = np.ascontiguousarray(np.atleast_2d(tours), np.int64)
        lengths = np.empty(len(rows))
        if rows.shape[1:] != (self.space.size,) or not _lengths(self._table, self._metric, rows, lengths):
            raise InputError(f"a tour must hold the cities 0 to {self.space.size - 1}")
        return lengths if np.ndim(tours) > 1 else lengths[0]

    @property
    def implied_constraints(self) -> tuple[Callable[[ArrayLike], Any], ...]:
        """A run adds these to its own, since infinite lengths do not show which tour is nearer to a finite one."""
        return (self.forbidden_roads,) if self.has_forbidden_roads else ()

    def forbidden_roads(self, tours: ArrayLike) -> Any:
        """How many of them each tour takes."""
        rows = self.space.encode(tours)
        counts = (self.data[rows, np.roll(rows, -1, axis=1)] >= FORBIDDEN).sum(axis=1)
        return counts if np.ndim(tours) > 1 else counts[0]

    def __fingerprint__(self) -> object:
        return self.metric, self.data

    @cached_property
    def roads(self) -> Roads:
        return Roads.of(self._table, self._metric)

    @property
    def is_directed(self) -> bool:
        return self.roads.is_directed

    def algorithm_for(self, scope: Scope) -> str | None:
        """The kind that is made for this problem, if the run asks for just the shortest tour."""
        is_plain = scope.ranking.goals == ("minimize",) and not scope.ranking.constrained and scope.space == self.space
        return "eax" if is_plain and self.space.size >= 5 else None

    @property
    def arrays_for_report(self) -> dict[str, Array]:
        """For the run file, from which a report draws the tour."""
        return (
            {}
            if self.metric == "EXPLICIT"
            else {"cities": self.data[:, 1::-1] if self.metric in ("GEO", "ARC") else self.data[:, :2]}
        )

    def files_for(self, result: Result) -> dict[str, str]:
        """For the run folder: the best tour in TSPLIB's format."""
        if np.shape(result.x) != (self.space.size,):
            return {}
        head = [
            "NAME : best.tour",
            f"COMMENT : Length {result.fun:.17g}",
            "TYPE : TOUR",
            f"DIMENSION : {self.space.size}",
        ]
        cities = np.roll(result.x, -result.x.argmin()) + 1
        return {"best.tour": "\n".join([*head, "TOUR_SECTION", *map(str, cities.tolist()), "-1", "EOF", ""])}


def _checked(data: Any, metric: str) -> Array:
    """A private copy that the kernels can trust. A masked distance is a forbidden road."""
    try:
        if np.iscomplexobj(data):
            raise TypeError
        table = np.array(np.ma.asarray(data, np.float64).filled(np.inf), order="C")
    except TypeError, ValueError, OverflowError:
        raise InputError(
            "a TSP needs equally long rows of floating-point numbers, with inf for a forbidden road"
        ) from None
    widths = table.shape[:1] if metric == "EXPLICIT" else (2, 3)
    if metric not in METRICS or table.ndim != 2 or table.shape[1] not in widths or not len(table):
        raise InputError("a TSP needs a square matrix, or coordinates and a metric: " + ", ".join(METRICS[1:]))
    if metric == "EXPLICIT":
        is_valid = table > -FORBIDDEN
        np.fill_diagonal(is_valid, True)
        if not is_valid.all():
            a, b = np.unravel_index(is_valid.argmin(), table.shape)
            raise InputError(
                f"the distance from city {a} to city {b} is {table[a, b]}; give a number above -1e150, "
                "or inf for a forbidden road"
            )
    else:
        for city in np.flatnonzero(~(abs(table) <= FORBIDDEN).all(axis=1)):
            raise InputError(f"city {city} is at {table[city].tolist()}; coordinates are finite, and at most 1e150")
    return table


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
