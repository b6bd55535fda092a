"""A quadratic model of the objective and of each constraint, about one point."""

from typing import NamedTuple

import numpy as np

from mpiga.core.arrays import Array


class _Prior(NamedTuple):
    """What is expected of a function, in proportion to its second derivatives."""

    third: float  # derivatives
    noise: float = 0.0
    axial: float = 0.0  # second derivatives, beyond the mixed ones


_PRIORS = (
    _Prior(0.03),
    _Prior(3.0),
    _Prior(100.0),
    _Prior(1.0, axial=10.0),
    _Prior(3.0, noise=1e-6),
    _Prior(3.0, noise=3e-4),
)
_JITTER = 1e-13


class Quadratics(NamedTuple):
    """Each array has an entry for each modelled value. A step is measured in radii."""

    values: Array
    slopes: Array
    curvatures: Array

    def at(self, step: Array) -> tuple[Array, Array]:
        """The values and their slopes."""
        bends = self.curvatures @ step
        return self.values + (self.slopes + bends / 2) @ step, self.slopes + bends

    @property
    def changes(self) -> Array:
        """About how much each value changes within a radius."""
        n = self.slopes.shape[1]
        return np.asarray(np.sqrt((self.slopes**2).sum(axis=1) + (self.curvatures**2).sum(axis=(1, 2)) / (4 * n)))


def fit(steps: Array, values: Array, radius: float) -> Quadratics:
    """The least curved quadratics that agree with each point as closely as Taylor's theorem lets one expect.

    The first point is the center, and the `radius` is a share of the range. Each column of the values takes the prior
    that best predicts the near points when they are left out one by one.
    """
    count, n = steps.shape
    columns = values.shape[1]
    squares = (steps * steps).sum(axis=1)
    nearness = 1 / (1 + squares)  # Each row is scaled by it, so that the matrix has entries of one size.
    general = (steps @ steps.T) ** 2 * nearness * nearness[:, None]
    along_axes = n * (steps**2 @ (steps**2).T) * nearness * nearness[:, None]
    linear = np.column_stack([np.ones(count), steps]) * nearness[:, None]
    matrix = np.block([[general, linear], [linear.T, -10 * _JITTER * np.eye(n + 1)]])
    right = np.zeros((len(matrix), columns + count))
    right[:count] = np.hstack([(values - values[0]) * nearness[:, None], np.eye(count)])
    solutions = []
    misses = []
    for prior in _PRIORS:
        variances = ((prior.third * radius) ** 2 * squares**3 + (prior.noise / radius**2) ** 2) * nearness**2
        matrix[:count, :count] = general + prior.axial * along_axes + np.diag(variances + _JITTER)
        solution, inverse = np.hsplit(np.linalg.solve(matrix, right), [columns])
        solutions.append(solution.T)
        misses.append(nearness @ abs(solution[:count] / inverse.diagonal()[:, None]))
    chosen = np.argmin(misses, axis=0)
    weights, constants, slopes = np.hsplit(np.array(solutions)[chosen, np.arange(columns)], [count, count + 1])
    curvatures = 2 * np.array([(steps.T * row) @ steps for row in weights * nearness])
    curvatures[:, np.arange(n), np.arange(n)] *= 1 + n * np.array([[_PRIORS[place].axial] for place in chosen])
    return Quadratics(values[0] + constants[:, 0], slopes, curvatures)
