"""The one place that knows about direction, NaN and constraints. Everything else minimizes a cost.

Costs fall in three bands: feasible points, by value; then infeasible ones, by violation; then failures.
"""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from mpiga.core.arithmetic import bits_of, from_bits
from mpiga.core.arrays import Array
from mpiga.core.jit import inline, kernel
from mpiga.core.limits import NO_LIMITS, Limits, within_draws
from mpiga.core.population import Pools

Goal = Literal["minimize", "maximize"]
FAILED = np.inf  # the cost of NaN, and of nothing else
_WORST = float(np.finfo(np.float64).max)
# The top 64 powers of two hold any violation, in order, with 5 bits less precision.
INFEASIBLE = 2.0**960
_GRADE_LIMIT = 1e150  # so that sums of squares cannot overflow


class Ranking:
    """Turns values into costs. They have a column for each goal, each of the `limits` and each of the `outputs`.

    If there are constraints or outputs, a last column has the violation.
    """

    def __init__(
        self,
        goals: Sequence[Goal],
        *,
        constrained: bool = False,
        penalty: float | None = None,
        limits: Limits = NO_LIMITS,
        outputs: tuple[str, ...] = (),
    ) -> None:
        self.goals = tuple(goals)
        self.constrained = constrained
        self.penalty = penalty
        self.limits = limits
        self.objectives = len(goals)
        self.outputs = outputs
        self.width = len(goals) + len(limits) + len(outputs) + (constrained or bool(outputs))
        self._signs = np.array([-1.0 if goal == "maximize" else 1.0 for goal in goals])

    def constraints(self, values: Array) -> Array:
        """A column for each of the limits."""
        return values[..., self.objectives : self.objectives + len(self.limits)]

    def outputs_in(self, values: Array) -> Array:
        start = self.objectives + len(self.limits)
        return values[..., start : start + len(self.outputs)]

    def values_of(self, objectives: Array, constraints: Array, outputs: Array) -> Array:
        if self.width == self.objectives:
            return objectives
        return np.concatenate([objectives, constraints, outputs, self.limits.violation(constraints)[:, None]], axis=1)

    def has_failed(self, values: Array) -> Array:
        """An output may be missing. A constraint that is missing leaves no violation."""
        return np.asarray(np.isnan(values[..., : self.objectives]).any(axis=-1) | np.isnan(values[..., -1]))

    def judged_by_means(self, means: Array, draws: Array) -> Array:
        """Noisy constraints must hold for their means. `draws` has a row of draws for each row of `means`."""
        if not self.limits:
            return means
        constraints = within_draws(self.constraints(means), self.constraints(draws), axis=1)
        return self.values_of(means[:, : self.objectives], constraints, self.outputs_in(means))

    def costs(self, values: Array, *, strict: bool = False) -> Array:
        """A column for each objective. `strict` puts feasibility first even where the search uses a penalty."""
        costs = np.empty((len(values), self.objectives))
        _costs(values, self._signs, 0.0 if strict else self.penalty or 0.0, costs)
        return costs

    @property
    def separate_width(self) -> int:
        return self.objectives + (0 if self.penalty else len(self.limits))

    def separate(self, values: Array) -> Array:
        """Each objective as a cost, and then each constraint's value. A failure is NaN throughout.

        A penalty is the user's own way to weigh the constraints, so they are then part of the costs.
        """
        if self.separate_width == self.objectives:
            separate = self.costs(values)
        else:
            separate = values[:, : self.separate_width] * np.append(self._signs, np.ones(len(self.limits)))
        separate[self.has_failed(values)] = np.nan
        return separate

    def cost(self, values: Array, *, strict: bool = False) -> Array:
        """By the first objective."""
        if self.width > 1:
            return np.ascontiguousarray(self.costs(values, strict=strict)[:, 0])
        cost = np.empty(len(values))
        _cost(values, self._signs, cost)
        return cost


@kernel
def _cost(values: Array, signs: Array, cost: Array) -> None:
    sign = signs[0]
    for i in range(len(cost)):
        value = values[i, 0]
        cost[i] = FAILED if np.isnan(value) else min(sign * value, _WORST)


@kernel
def _costs(values: Array, signs: Array, penalty: float, costs: Array) -> None:
    """An infeasible point has the same cost in every column, so plain dominance is constrained dominance."""
    for i in range(len(costs)):
        violation = min(values[i, -1], _WORST) if values.shape[1] > len(signs) else 0.0
        failed = np.isnan(values[i, -1])
        for j in range(len(signs)):
            failed |= np.isnan(values[i, j])
        for j in range(len(signs)):
            if failed:
                costs[i, j] = FAILED
            elif violation > 0 and not penalty:
                costs[i, j] = from_bits(bits_of(INFEASIBLE) + (bits_of(violation) >> 5))
            else:
                costs[i, j] = min(signs[j] * values[i, j] + min(penalty * violation, _WORST), INFEASIBLE / 2)


class Grades(NamedTuple):
    """Costs whose differences mean something, for operators that read more than their order.

    An infeasible point has its pool's worst feasible cost plus its violation (Deb, 2000). A failure has NaN.
    """

    each: Array  # shape (pools, size)
    best: Array
    worst: Array
    mean: Array
    deviation: Array
    worst_feasible: Array

    def of(self, cost: Array, pool: Array) -> Array:
        """The grades that other costs would have in these pools."""
        grades = np.empty(len(cost))
        _grade_each(cost, self.worst_feasible[pool], grades)
        return grades


def grade(cost: Array, pools: Pools) -> Grades:
    each, summary = np.empty((len(pools.anchors), len(pools.offsets))), np.empty((5, len(pools.anchors)))
    _grade_pools(cost, *pools, each, summary)
    return Grades(each, *summary)


@inline
def _grade(cost: float, worst_feasible: float) -> float:
    if cost >= INFEASIBLE:
        cost = np.nan if cost == FAILED else worst_feasible + from_bits(bits_of(cost) - bits_of(INFEASIBLE) << 5)
    return _GRADE_LIMIT if cost > _GRADE_LIMIT else -_GRADE_LIMIT if cost < -_GRADE_LIMIT else cost


@kernel
def _grade_each(cost: Array, worst_feasible: Array, grades: Array) -> None:
    for i in range(len(cost)):
        grades[i] = _grade(cost[i], worst_feasible[i])


@kernel
def _grade_pools(cost: Array, anchors: Array, offsets: Array, each: Array, summary: Array) -> None:
    for pool in range(len(anchors)):
        grades, feasible = each[pool], -np.inf
        for i in range(len(grades)):
            grades[i] = cost[np.uint64(anchors[pool] + offsets[i])]
            feasible = grades[i] if feasible < grades[i] < INFEASIBLE else feasible
        feasible = feasible if feasible > -np.inf else 0.0
        best, worst, total, squares, count = np.inf, -np.inf, 0.0, 0.0, 0
        for i in range(len(grades)):
            grades[i] = value = _grade(grades[i], feasible)
            if not np.isnan(value):  # sums start from a member, so that a large common part cancels
                best, worst, count = min(best, value), max(worst, value), count + 1
                total, squares = total + (value - feasible), squares + (value - feasible) ** 2
        count = max(count, 1)
        summary[0, pool], summary[1, pool], summary[2, pool] = best, worst, feasible + total / count
        summary[3, pool], summary[4, pool] = math.sqrt(max(squares / count - (total / count) ** 2, 0.0)), feasible
