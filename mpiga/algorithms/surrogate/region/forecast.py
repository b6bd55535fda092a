"""What the models of a trust region say that it should try next."""

import math
from typing import NamedTuple

import numpy as np

from mpiga.algorithms.surrogate.archive import Archive
from mpiga.algorithms.surrogate.region import quadratics
from mpiga.algorithms.surrogate.region.frame import Frame
from mpiga.algorithms.surrogate.region.subproblem import Solution, Subproblem
from mpiga.core.arrays import Array

AT_RADIUS = 0.99  # A longer step has been cut short by the radius.
_MOST_TRIALS = 5
_POINTS_PER_TERM = 1.3  # of a quadratic
_FEWEST_POINTS = 40
_MOST_POINTS = 400
_FARTHEST = 1e24  # This is a squared distance, beyond which a point says nothing.
_LONG_REACH = 2.5
_SHORT_REACH = 0.3
# A step onto a limit misses it by the model's error half of the time, so others keep these margins, in step lengths.
_MARGINS = 0.03 * np.array([1, 0.03, 1e-3])


class Forecast(NamedTuple):
    best: Solution  # within the radius
    trials: Array  # Its step comes first.
    price: float  # the highest that a trial needs
    units: Array  # of the objective, and then of each constraint
    bends: Array  # of each axis


def are_usable(values: Array) -> Array:
    """For each row, whether a model can be fitted to it. A failure is NaN, and so is not."""
    return np.asarray((abs(values) < 1e100).all(axis=-1))


def forecast(frame: Frame, center_values: Array, radius: float, archive: Archive) -> Forecast | None:
    """None if there are too few points for a model."""
    steps = frame.steps_to(archive.genes)
    n = steps.shape[1]
    squares = (steps * steps).sum(axis=1)
    is_in_reach = (squares > 0) & (squares < _FARTHEST) & frame.has_same_choices(archive.genes)
    rows = np.flatnonzero(is_in_reach & are_usable(archive.values))
    if len(rows) <= n:
        return None
    count = int(np.clip(_POINTS_PER_TERM * (n + 1) * (n + 2) / 2, _FEWEST_POINTS, _MOST_POINTS))
    rows = rows[squares[rows].argsort(kind="stable")[:count]]
    values = archive.values[rows]
    try:
        models = quadratics.fit(np.vstack([np.zeros(n), steps[rows]]), np.vstack([center_values, values]), radius)
    except np.linalg.LinAlgError:
        return None
    # A few steep points can make a model change far faster than most points show.
    seen = np.median(abs(values - center_values) * np.sqrt(n / squares[rows, None]), axis=0)
    changes = np.minimum(models.changes, np.where(seen > 0, 3 * seen, np.inf))
    return _trials(Subproblem(models, changes, archive.ranking.limits, _LONG_REACH * math.sqrt(n)), frame)


def _trials(problem: Subproblem, frame: Frame) -> Forecast:
    """A longer and a shorter step go with the best one, so that a round is not lost to a wrong radius."""

    def solve(start: Array, reach: float) -> Solution:
        found = problem.solve(start, np.maximum(frame.low, -reach), np.minimum(frame.high, reach))
        return solve_reals(found.step, reach) if frame.is_whole.any() else found

    def solve_reals(start: Array, reach: float, margin: float = 0.0) -> Solution:
        """Whole numbers are rounded, and then held."""
        (whole,) = frame.steps_to(frame.genes_at(start[None]))
        low = np.where(frame.is_whole, whole, np.maximum(frame.low, -reach))
        high = np.where(frame.is_whole, whole, np.minimum(frame.high, reach))
        return problem.solve(start, low, high, margin)

    best = solve(np.zeros(len(frame.low)), 1.0)
    length = abs(best.step).max()
    solutions = [best, solve(best.step, _LONG_REACH)] if length > AT_RADIUS else [best]
    steps = [solution.step for solution in solutions]
    if length > 1.5 * _SHORT_REACH:
        steps.append(solve(best.step * _SHORT_REACH, _SHORT_REACH).step)
    if best.excess < 1e-6 and best.price > 0:
        inward = solve_reals(best.step, 1.1, _MARGINS[0] * max(length, 1e-3)).step - best.step
        steps += [best.step + margin / _MARGINS[0] * inward for margin in _MARGINS]
    price = max(solution.price for solution in solutions)
    return Forecast(best, np.array(steps[:_MOST_TRIALS]), price, problem.units, problem.bends(best.step))
