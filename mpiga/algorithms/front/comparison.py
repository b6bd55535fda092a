"""How points are compared when there are several objectives, and perhaps constraints."""

import numpy as np

from mpiga.algorithms.front import thinning
from mpiga.core.arrays import Array
from mpiga.core.ranking import Ranking

LARGEST = 1e100  # Values are held within it, so that sums of their squares are finite.


class Comparison:
    """It takes its units from the values of some points, so the user's own units play no part.

    All values are in the form of `Ranking.separate`.
    """

    def __init__(self, ranking: Ranking, values: Array) -> None:
        self._objectives = ranking.objectives
        self._limits = ranking.limits if ranking.separate_width > ranking.objectives else None
        costs, constraints = np.hsplit(values, [ranking.objectives])
        self._origin = costs.min(axis=0)
        heights = np.sort(costs - self._origin, axis=0)
        # A few points that are far worse in one objective must not hide the differences among the others.
        ranges = np.maximum(heights[int(0.97 * len(heights))], 1e-3 * heights[-1])
        self._ranges = np.where(ranges > 1 / LARGEST, ranges, abs(self._origin) + 1 / LARGEST)
        if self._limits:
            self._usual_excess = abs(self._limits.excess(constraints)).clip(1 / LARGEST, LARGEST).mean(axis=0)

    def best(self, values: Array, count: int, rivals: Array) -> Array:
        """The rows of the feasible points that add most to the `rivals`, and after them those that violate least."""
        violations = self._violations(values)
        feasible = np.flatnonzero(violations == 0)
        if len(feasible) <= count:
            return violations.argsort(kind="stable")[:count]
        fixed = self._points(rivals[self._violations(rivals) == 0])
        return np.asarray(feasible[thinning.thinned(self._points(values[feasible]), count, fixed)])

    def extremes(self, values: Array) -> Array:
        """The rows of the best feasible points by each objective, for which the others count a little too."""
        feasible = np.flatnonzero(self._violations(values) == 0)
        points = self._points(values[feasible])
        scores = points + 1e-3 * points.sum(axis=1, keepdims=True)
        return feasible[scores.argmin(axis=0)] if len(feasible) else feasible

    def gains(self, values: Array, rivals: Array) -> Array:
        """What each point would add to the rivals, from 0 to 1. Until one is feasible, that is less violation."""
        violations = self._violations(values)
        theirs = self._violations(rivals)
        if theirs.min() > 0:
            return np.asarray(1 - np.minimum(violations, middle := np.median(theirs)) / middle)
        worth = thinning.worth(self._points(values), self._points(rivals[theirs == 0]))
        return np.asarray(worth.clip(0, 1) * (violations == 0))

    def _points(self, values: Array) -> Array:
        return np.asarray(((values[:, : self._objectives] - self._origin) / self._ranges).clip(-LARGEST, LARGEST))

    def _violations(self, values: Array) -> Array:
        if not self._limits:
            return np.zeros(len(values))
        excess = self._limits.excess(values[:, self._objectives :]).clip(0, LARGEST)
        return np.asarray((excess / self._usual_excess).sum(axis=1))
