"""The hypervolume of a front: how much of the space up to a reference point it dominates.

It does not need numba, so that a finished run or study is shown at once.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mpiga.core.arrays import Array, are_ordinary

MOST_EXACT = 5  # objectives. With one more, a front of 1,000 points takes seconds.
_MARGIN = 0.1  # Without one, the ends of the front would add nothing.
_SAMPLES = 2**14


def reference_for(costs: Array) -> Array:
    """A point a little worse than all of these costs. It is empty if none of them is ordinary."""
    costs = costs[are_ordinary(costs)]
    if not len(costs):
        return np.empty(0)
    worst = costs.max(axis=0)
    extent = np.ptp(costs, axis=0)
    size = np.where(worst != 0, abs(worst), 1.0)
    return np.asarray(worst + _MARGIN * np.where(extent > 0, extent, size))


def hypervolume(costs: Array, reference: Array) -> float:
    """It is 0 without a reference point. Beyond `MOST_EXACT` objectives it is an estimate that uses no chance."""
    import moocore  # It takes 30 ms, and most runs have one objective.

    if not len(reference):
        return 0.0
    costs = costs[are_ordinary(costs) & (costs < reference).all(axis=1)]
    if not len(costs):
        return 0.0
    if len(reference) <= MOST_EXACT:
        return float(moocore.hypervolume(costs, ref=reference))
    sides = reference - costs.min(axis=0)  # The estimate is poor unless the objectives have the same scale.
    return float(moocore.hv_approx((costs - reference) / sides, ref=0, nsamples=_SAMPLES) * sides.prod())


def signs_of(job: Mapping[str, Any]) -> Array:
    """For each objective, the factor that turns its values into costs, and back."""
    goals = [goal or job["goal"] for goal in (job["objectives"] or {"": None}).values()]
    return np.where(np.array(goals) == "maximize", -1.0, 1.0)


def hypervolume_of_result(fun: Array, violation: float, reference_point: Array, job: Mapping[str, Any]) -> float:
    """The front and the reference point are values of the objectives, as the user sees them."""
    signs = signs_of(job)
    return 0.0 if violation > 0 else hypervolume(signs * fun, signs * reference_point)
