"""The best step according to quadratic models, by SciPy's SLSQP."""

import functools
from typing import NamedTuple

import numpy as np

from mpiga.algorithms.surrogate.region.quadratics import Quadratics
from mpiga.core.arrays import Array
from mpiga.core.limits import Limits

HIGHEST_PRICE = 300.0
_MOST_SLACKS = 20
_NEAR_LIMIT = 0.3  # A constraint matters within so many units of its limit.


class Solution(NamedTuple):
    step: Array
    objective: float  # as a change from the center
    excess: float  # summed over the limits
    price: float  # With at least this weight on the excess, no step gains by missing a limit.


class Subproblem:
    """Each value is measured in its `units`, which is how much it `changes` within a radius.

    Where the constraints cannot be met, a step makes their summed excess as small as it can.
    """

    def __init__(self, models: Quadratics, changes: Array, limits: Limits, reach: float) -> None:
        """No step is longer than `reach`, so limits that are much farther off are left out."""
        self.units = np.where(changes > 1e-14 * abs(models.values), changes, np.inf)  # A flat model shows no way.
        # Each limit becomes a value that must be 0 or below.
        columns = np.tile(np.arange(1, len(limits) + 1), 2)
        ends = np.append(limits.low, limits.high)
        signs = np.repeat([-1.0, 1.0], len(limits))
        excesses = signs * (models.values[columns] - ends) / self.units[columns]
        near = np.flatnonzero((excesses > -3 * reach * (1 + reach)) & (self.units[columns] < np.inf))
        most_limits = 20 + 4 * models.slopes.shape[1]  # Hundreds would make SLSQP slow, so it gets the tightest.
        near = near[(-excesses[near]).argsort(kind="stable")[:most_limits]]
        taken = np.append(0, columns[near])
        factors = np.append(1.0, signs[near]) / self.units[taken]
        slopes = models.slopes[taken] * factors[:, None]
        curvatures = models.curvatures[taken] * factors[:, None, None]
        self._models = Quadratics(np.append(0.0, excesses[near]), slopes, curvatures)
        self._widths = (limits.high - limits.low)[taken[1:] - 1] / self.units[taken[1:]]
        # The limits that the center misses come first, and have a slack variable each. The others share one.
        missed = min(int(np.count_nonzero(excesses[near] > 0)), _MOST_SLACKS)
        self._slacks = np.eye(missed + 1)[np.minimum(np.arange(len(near)), missed)]

    def bends(self, step: Array) -> Array:
        """How curved each axis is, in the objective and in the constraints that matter at this step."""
        matters = np.append(True, self._models.at(step)[0][1:] > -_NEAR_LIMIT)
        return np.asarray(np.linalg.norm(self._models.curvatures[matters].diagonal(axis1=1, axis2=2), axis=0))

    def solve(self, start: Array, low: Array, high: Array, margin: float = 0.0) -> Solution:
        """The step keeps this `margin` from each limit, or keeps to the middle of a narrower range."""
        from scipy.optimize import minimize

        n = len(start)
        margins = np.minimum(margin, self._widths / 2)
        remembered = functools.lru_cache(1)(lambda step: self._models.at(np.frombuffer(step)))
        # After the step come slack variables, each of which is an excess times the highest price.
        slacks = self._slacks / HIGHEST_PRICE
        slack_costs = np.ones(slacks.shape[1])

        def at(point: Array) -> tuple[Array, Array]:
            return remembered(point[:n].tobytes())

        constraints = {
            "type": "ineq",
            "fun": lambda point: slacks @ point[n:] - at(point)[0][1:] - margins,
            "jac": lambda point: np.hstack([-at(point)[1][1:], slacks]),
        }
        start = np.clip(start, low, high)
        excesses = self._models.at(start)[0][1:] + margins
        found = minimize(
            lambda point: at(point)[0][0] + point[n:].sum(),
            np.append(start, HIGHEST_PRICE * (excesses[:, None] * self._slacks).max(axis=0, initial=0)),
            jac=lambda point: np.append(at(point)[1][0], slack_costs),
            method="SLSQP",
            bounds=[*zip(low, high, strict=True), *[(0, None)] * len(slack_costs)],
            constraints=constraints if len(margins) else (),
            options={"ftol": 1e-9, "maxiter": 60},
        )
        step = np.clip(found.x[:n], low, high) if np.isfinite(found.x).all() else start
        values = self._models.at(step)[0]
        price = float(np.fmin(abs(found.multipliers).max(initial=0), HIGHEST_PRICE))
        return Solution(step, values[0], values[1:].clip(0).sum(), price)
