"""The points that meet bounds and linear constraints."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mpiga.core.arrays import Array
from mpiga.evaluation.constraint_forms import row_sums

_ROUNDING = 64 * np.finfo(float).eps  # It covers a long sum, and storing a value as its logarithm.
_LEAST_SIZE = 1e-6  # A value near 0 has the rounding error of this share of its range.


@dataclass(frozen=True)
class Polytope:
    """The points from `low` to `high` for which `lb <= matrix @ x <= ub`. Its methods take one point or several."""

    matrix: Array
    lb: Array
    ub: Array
    low: Array
    high: Array

    @cached_property
    def is_equality(self) -> Array:
        return np.asarray(self.lb == self.ub)

    @cached_property
    def spans(self) -> Array:
        return np.asarray(self.high - self.low)

    @cached_property
    def _row_rounding(self) -> Array:
        return np.asarray(_ROUNDING * abs(self.matrix))

    def excess(self, points: Array) -> tuple[Array, Array]:
        """How far each row's sum is below `lb`, and how far above `ub`."""
        sums = row_sums(self.matrix, points)
        return self.lb - sums, sums - self.ub

    def rounding(self, points: Array) -> Array:
        """A generous estimate of the error in each row's sum."""
        return row_sums(self._row_rounding, abs(points) + _LEAST_SIZE * self.spans)

    def violated(self, points: Array) -> Array:
        """Which rows do not hold: inequalities exactly, and equalities to rounding."""
        return np.asarray(~(np.maximum(*self.excess(points)) <= self.is_equality * self.rounding(points)))
