"""A model of the objective near a distribution: cubic radial basis functions, plus a quadratic.

Several variants are fitted at once. They differ in how they scale the costs, and in how much they smooth them.
"""

import math

import numpy as np

from mpiga.algorithms.adaptive.embedding import Embedding
from mpiga.algorithms.adaptive.matrices import divide, product, solve
from mpiga.algorithms.strategy import State
from mpiga.core.arrays import Array
from mpiga.core.jit import kernel
from mpiga.core.ranking import INFEASIBLE

_POWERS = np.array([1, 2, 0.5, 0])  # of the costs; 0 stands for the logarithm
_SMOOTHINGS = (5e-5, 2.5)
_NOISY_SMOOTHINGS = (0.3, 20.0)
_FAILURE_SMOOTHING = 1.0
VARIANTS = len(_POWERS) * len(_SMOOTHINGS)
_POINTS_PER_TERM = 3.5  # of the quadratic
_FEWEST_POINTS = 100
_MOST_POINTS = 1000
_FARTHEST = 1e12  # This is a squared distance, beyond which rounding would spoil the fit.
_NOTHING = np.empty(0)


class Model:
    """It works in the distribution's own metric, in which a usual draw has length 1 and a valley is nearly round.

    A point that has failed, or is infeasible, has no cost to fit. A second fit tells such points from the others.
    """

    def __init__(self, embedding: Embedding, *, is_noisy: bool) -> None:
        self._embedding = embedding
        self._n = n = len(embedding.axes)
        self._options = embedding.even_odds().shape[1]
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
        squares = _squares(points[:, : self._n])
        nearest = squares.argsort(kind="stable")[: min(max(self._usual_points, int(1.7 * fresh)), _MOST_POINTS)]
        nearest = nearest[squares[nearest] < _FARTHEST]
        has_cost = costs[nearest] < INFEASIBLE / 2
        rows = nearest[has_cost]
        if (heights := _heights(costs[rows])) is None:
            self.clear()
            return
        state["centers"] = points[rows]
        state["weights"] = _weights(points[rows], squares[rows], heights, self._smoothings)
        state["failing_share"] = 1 - len(rows) / len(nearest)
        if state["failing_share"]:
            state["failure_centers"] = points[nearest]
            signs = np.where(has_cost, -1.0, 1.0)[:, None]
            state["failure_weights"] = _weights(points[nearest], squares[nearest], signs, (_FAILURE_SMOOTHING,))

    def predict(self, genes: Array, variants: slice = slice(None)) -> Array:
        """A row for each variant, in which only the order has a meaning. An expected failure is infinite."""
        state = self.state
        points = self._features(genes)
        predictions = product(state["weights"][variants], _basis(state["centers"], points))
        if state["failing_share"]:
            (signs,) = product(state["failure_weights"], _basis(state["failure_centers"], points))
            predictions[:, signs > 0] = np.inf
        return predictions

    def distance(self, genome: Array) -> float:
        """From where it was fitted."""
        return math.sqrt(_squares(self._features(genome)[:, : self._n])[0])

    def _features(self, genes: Array) -> Array:
        """The numbers, and then a flag for each option of each choice."""
        state = self.state
        points = np.ascontiguousarray((self._embedding.numbers_of(genes) - state["origin"]) / state["deviations"])
        divide(points, state["factor"])
        if not self._options:
            return points
        flags = self._embedding.choices_of(genes)[..., None] == np.arange(self._options)
        return np.hstack([points, flags.reshape(len(genes), -1)])


def _squares(rows: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))


def _weights(centers: Array, squares: Array, heights: Array, smoothings: tuple[float, ...]) -> Array:
    """A row for each smoothing and each column of the heights. `squares` are the centers' squared lengths."""
    matrix = _basis(centers, centers)
    diagonal = matrix.diagonal() * (1 + 1e-13)
    remoteness = (1 + squares / 2.5) ** 2.5  # Far points are smoothed more, and so count for less.
    weights = []
    for smoothing in smoothings:
        np.fill_diagonal(matrix, diagonal + smoothing * remoteness)
        weights.append(solve(matrix, heights))
    return np.hstack(weights).T.copy()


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


def _basis(points: Array, centers: Array) -> Array:
    """Each center's basis function, at each of the points. The two can change places."""
    values = np.empty((len(points), len(centers)))
    _fill_basis(points, centers.T.copy(), _squares(centers), np.empty((2, len(centers))), values)
    return values


@kernel
def _fill_basis(points: Array, columns: Array, center_squares: Array, sums: Array, values: Array) -> None:
    """The polynomial's terms have weights, so that with few points it stays close to a bowl along the axes."""
    n = len(columns)
    products = sums[0]
    diagonal = sums[1]
    for i in range(len(points)):
        products[:] = 0
        diagonal[:] = 0
        square = 0.0
        for j in range(n):
            own = points[i, j]
            square += own * own
            column = columns[j]
            for k in range(len(column)):
                term = own * column[k]
                products[k] += term
                diagonal[k] += term * term
        row = values[i]
        for k in range(len(row)):
            apart = max(square + center_squares[k] - 2 * products[k], 0.0)
            quadratic = 300 * products[k] * products[k] + 200 * n * diagonal[k] + 1000 * square * center_squares[k]
            row[k] = apart * math.sqrt(apart) + quadratic + 500 * (products[k] + 10)
