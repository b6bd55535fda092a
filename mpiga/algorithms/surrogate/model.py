"""A model of the objective near a distribution: cubic radial basis functions, plus a quadratic.

Several variants are fitted at once. They differ in how they scale the costs, and in how much they smooth them.
"""

import math

import numpy as np

from mpiga.algorithms.adaptive.embedding import Embedding
from mpiga.algorithms.adaptive.matrices import divide, product
from mpiga.algorithms.strategy import State
from mpiga.algorithms.surrogate.basis import basis, fitted_weights, squared_lengths
from mpiga.core.arrays import Array
from mpiga.core.ranking import INFEASIBLE

_POWERS = np.array([1, 2, 0.5, 0])  # of the costs; 0 stands for the logarithm
_SMOOTHINGS = (5e-5, 2.5)
_NOISY_SMOOTHINGS = (0.3, 20.0)
_FAILURE_SMOOTHING = 1.0
VARIANTS = len(_POWERS) * len(_SMOOTHINGS)
_POINTS_PER_TERM = 3.5  # of the quadratic
_POINTS_PER_FRESH = 1.7  # After a wide round, the fit has room for all of its points and for some older ones.
_FEWEST_POINTS = 100
_MOST_POINTS = 1000
_FARTHEST = 1e12  # This is a squared distance, beyond which rounding would spoil the fit.
_BLOCK = 2048  # So many points are predicted at a time, since each takes memory for every center.
_NOTHING = np.empty(0)


class Model:
    """It works in the distribution's own metric, in which a usual draw has length 1 and a valley is nearly round.

    A point that has failed, or is infeasible, has no cost to fit. A second fit tells such points from the others.
    """

    def __init__(self, embedding: Embedding, *, is_noisy: bool) -> None:
        self._embedding = embedding
        self._n = n = len(embedding.axes)
        self._smoothings = _NOISY_SMOOTHINGS if is_noisy else _SMOOTHINGS
        self._usual_points = max(int(_POINTS_PER_TERM * (n + 1) * (n + 2) / 2), _FEWEST_POINTS)
        self.state: State = {}
        self.clear()

    @property
    def is_fitted(self) -> bool:
        return len(self.state["weights"]) > 0

    @property
    def failing_share(self) -> float:
        return float(self.state["failing_share"])

    def clear(self) -> None:
        names = ("origin", "deviations", "factor", "centers", "weights", "failure_centers", "failure_weights")
        self.state.update(dict.fromkeys(names, _NOTHING), failing_share=0.0)

    def fit(self, normal: State, center: Array, genes: Array, costs: Array, fresh: int) -> None:
        """To those of the evaluated genomes that are nearest the distribution. So many of them are `fresh`."""
        state = self.state
        state["origin"] = self._embedding.numbers_of(center)[0]
        state["deviations"] = normal["sigma"] * normal["scale"] * math.sqrt(self._n)
        state["factor"] = normal["factor"].copy()
        points = self._features(genes)
        squares = squared_lengths(points[:, : self._n])
        count = min(max(self._usual_points, int(_POINTS_PER_FRESH * fresh)), _MOST_POINTS)
        nearest = squares.argsort(kind="stable")[:count]
        nearest = nearest[squares[nearest] < _FARTHEST]
        has_cost = costs[nearest] < INFEASIBLE / 2
        rows = nearest[has_cost]
        if (heights := _heights(costs[rows])) is None:
            self.clear()
            return
        state["centers"] = points[rows]
        state["weights"] = fitted_weights(points[rows], squares[rows], heights, self._smoothings)
        state["failing_share"] = 1 - len(rows) / len(nearest)
        if state["failing_share"]:
            state["failure_centers"] = points[nearest]
            signs = np.where(has_cost, -1.0, 1.0)[:, None]
            state["failure_weights"] = fitted_weights(points[nearest], squares[nearest], signs, (_FAILURE_SMOOTHING,))

    def predict(self, genes: Array, variants: slice = slice(None)) -> Array:
        """A row for each variant, in which only the order has a meaning. An expected failure is infinite."""
        blocks = (genes[start : start + _BLOCK] for start in range(0, len(genes), _BLOCK))
        return np.hstack([self._predict_block(block, variants) for block in blocks])

    def distance(self, genome: Array) -> float:
        """From where it was fitted."""
        return math.sqrt(squared_lengths(self._features(genome)[:, : self._n])[0])

    def _predict_block(self, genes: Array, variants: slice) -> Array:
        state = self.state
        points = self._features(genes)
        predictions = product(state["weights"][variants], basis(state["centers"], points))
        if state["failing_share"]:
            (signs,) = product(state["failure_weights"], basis(state["failure_centers"], points))
            predictions[:, signs > 0] = np.inf
        return predictions

    def _features(self, genes: Array) -> Array:
        state = self.state
        points = np.ascontiguousarray((self._embedding.numbers_of(genes) - state["origin"]) / state["deviations"])
        divide(points, state["factor"])
        return self._embedding.with_flags(points, genes)


def _heights(costs: Array) -> Array | None:
    """The costs on each scale, free of their unit and their offset; or None if all are equal."""
    costs = np.clip(costs, -1e150, 1e150)
    heights = costs - costs.min(initial=np.inf)
    positive = np.sort(heights[heights > 0])
    if not len(positive):
        return None
    unit = positive[len(positive) // 20]
    shifted = np.minimum(heights, 1e30 * unit)[:, None] / unit + 0.25
    return np.asarray(np.where(_POWERS > 0, shifted**_POWERS, np.log(shifted)))
