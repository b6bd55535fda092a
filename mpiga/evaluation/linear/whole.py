"""A near point of a polytope, when some of the variables are whole numbers."""

from dataclasses import replace

import numpy as np

from mpiga.core.arrays import Array
from mpiga.evaluation.linear.polytope import Polytope
from mpiga.evaluation.linear.projection import project

_MOST_NODES = 1000  # A limit on time would make the result depend on the machine.
_MOST_TRIES = 4
_MARGIN = 1e-5  # It exceeds the amount by which the solver lets a row be violated.
_REAL_STEP = 1 / 32  # of the range


def project_whole(polytope: Polytope, is_whole: Array, start: Array) -> Array:
    """The nearest real point, rounded so that the rows still hold. If that fails, the result lies outside."""

    def with_reals_fitted(point: Array) -> Array:
        low = np.where(is_whole, point, polytope.low)
        high = np.where(is_whole, point, polytope.high)
        fitted = np.where(is_whole, point, start)
        return project(replace(polytope, low=low, high=high), fitted) if (low < high).any() else fitted

    target = project(polytope, start)
    rounded = np.where(is_whole, np.rint(target), target)
    point = with_reals_fitted(rounded)
    margins = np.zeros((2, len(polytope.matrix)))
    for _ in range(_MOST_TRIES):
        if not polytope.violated(point).any():
            break
        if (found := _solve(polytope, is_whole, target, rounded, margins)) is None:
            break
        point = with_reals_fitted(found)
        is_beyond = np.greater(polytope.excess(point), 0)
        margins[is_beyond & ~polytope.is_equality] += _MARGIN
    return point


def _solve(polytope: Polytope, is_whole: Array, target: Array, rounded: Array, margins: Array) -> Array | None:
    """The unknowns are steps from `rounded`: for each variable a first one and further ones, up and down.

    A further step costs what the second does, so the cost is the squared distance to `target` for up to two steps.
    """
    from scipy import optimize

    free = np.flatnonzero(polytope.spans)
    spans = polytope.spans[free]
    steps = np.where(is_whole[free], 1, _REAL_STEP * spans)
    offsets = (rounded - target)[free] / steps
    shares = steps / spans
    weights = (shares / shares.max()) ** 2
    costs = weights * np.array([1 + 2 * offsets, 3 + 2 * offsets, 1 - 2 * offsets, 3 - 2 * offsets])
    signs = np.array([1, 1, -1, -1])
    up = (polytope.high - rounded)[free] / steps
    down = (rounded - polytope.low)[free] / steps
    most = np.array([np.minimum(up, 1), np.maximum(up - 1, 0), np.minimum(down, 1), np.maximum(down - 1, 0)])
    matrix = polytope.matrix[:, free] * steps
    sizes = abs(matrix).max(axis=1)
    sizes[sizes == 0] = 1
    rows = np.kron(signs, matrix / sizes[:, None])
    below, above = polytope.excess(rounded) / sizes + margins
    is_integral = np.tile(is_whole[free], len(signs))
    problem = {"c": costs.ravel(), "bounds": (0, most.ravel()), "constraints": (rows, below, -above)}
    # For plain sums the linear program has a whole solution, and it takes a fraction of the time.
    counts = optimize.milp(**problem, options={"presolve": False}).x
    if counts is not None and not np.allclose(counts[is_integral], np.rint(counts[is_integral]), rtol=0, atol=1e-9):
        options = {"presolve": False, "node_limit": _MOST_NODES}
        counts = optimize.milp(**problem, integrality=is_integral, options=options).x
    if counts is None:
        return None
    point = rounded.copy()
    point[free] += steps * np.rint(signs @ counts.reshape(most.shape))
    return point.clip(polytope.low, polytope.high)
