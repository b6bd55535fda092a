"""The best step according to quadratic models, by SciPy's SLSQP."""

import functools
from typing import NamedTuple

import numpy as np

from mpiga.algorithms.surrogate.region.quadratics import Quadratics
from mpiga.core.arrays import Array
from mpiga.core.limits import Limits

HIGHEST_PRICE = 300.0


class Solution(NamedTuple):
    step: Array
    objective: float  # as a change from the center
    excess: float  # the largest
    price: float  # With at least this weight on the largest excess, no step gains by missing a limit.


class Subproblem:
    """Each value is measured in its `units`, which is how much it changes within a radius.

    Where the constraints cannot be met, a step makes the largest excess as small as it can.
    """

    def __init__(self, models: Quadratics, limits: Limits, reach: float) -> None:
        """No step is longer than `reach`, so limits that are much farther off are left out."""
        changes = models.changes
        self.units = np.where(changes > 1e-14 * abs(models.values), changes, np.inf)  # A flat model shows no way.
        # Each limit becomes a value that must be 0 or below.
        columns = np.tile(np.arange(1, len(limits) + 1), 2)
        ends = np.append(limits.low, limits.high)
        signs = np.repeat([-1.0, 1.0], len(limits))
        excesses = signs * (models.values[columns] - ends) / self.units[columns]
        near = np.flatnonzero((excesses > -3 * reach * (1 + reach)) & (self.units[columns] < np.inf))
        near = near[(-excesses[near]).argsort(kind="stable")[: 20 + 4 * models.slopes.shape[1]]]
        taken = np.append(0, columns[near])
        factors = np.append(1.0, signs[near]) / self.units[taken]
        slopes = models.slopes[taken] * factors[:, None]
        curvatures = models.curvatures[taken] * factors[:, None, None]
        self._models = Quadratics(np.append(0.0, excesses[near]), slopes, curvatures)
        self._widths = (limits.high - limits.low)[taken[1:] - 1] / self.units[taken[1:]]

    def bends(self, step: Array) -> Array:
        """How curved each axis is, in the objective and in the constraints that matter at this step."""
        matters = np.append(True, self._models.at(step)[0][1:] > -0.3)
        return np.asarray(np.linalg.norm(self._models.curvatures[matters].diagonal(axis1=1, axis2=2), axis=0))

    def solve(self, start: Array, low: Array, high: Array, margin: float = 0.0) -> Solution:
        """The step keeps this `margin` from each limit, or keeps to the middle of a narrower range."""
        from scipy.optimize import minimize

        margins = np.minimum(margin, self._widths / 2)
        remembered = functools.lru_cache(1)(lambda step: self._models.at(np.frombuffer(step)))

        def at(point: Array) -> tuple[Array, Array]:
            """The last variable is the largest excess, times the highest price."""
            return remembered(point[:-1].tobytes())

        excess_slopes = np.full((len(margins), 1), 1 / HIGHEST_PRICE)
        constraints = {
            "type": "ineq",
            "fun": lambda point: point[-1] / HIGHEST_PRICE - at(point)[0][1:] - margins,
            "jac": lambda point: np.hstack([-at(point)[1][1:], excess_slopes]),
        }
        start = np.clip(start, low, high)
        found = minimize(
            lambda point: at(point)[0][0] + point[-1],
            np.append(start, HIGHEST_PRICE * (self._models.at(start)[0][1:] + margins).max(initial=0)),
            jac=lambda point: np.append(at(point)[1][0], 1.0),
            method="SLSQP",
            bounds=np.column_stack([np.append(low, 0.0), np.append(high, np.inf)]),
            constraints=constraints if len(margins) else (),
            options={"ftol": 1e-9, "maxiter": 60},
        )
        step = np.clip(found.x[:-1], low, high) if np.isfinite(found.x).all() else start
        values = self._models.at(step)[0]
        price = float(np.fmin(abs(found.multipliers).sum(), HIGHEST_PRICE))
        return Solution(step, values[0], values[1:].max(initial=0), price)
