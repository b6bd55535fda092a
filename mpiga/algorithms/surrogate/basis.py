"""Fitting by cubic radial basis functions plus a quadratic, to points whose usual length is 1."""

import math

import numpy as np

from mpiga.algorithms.adaptive.matrices import solve
from mpiga.core.arrays import Array
from mpiga.core.jit import kernel


def squared_lengths(rows: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))


def fitted_weights(centers: Array, squares: Array, heights: Array, smoothings: tuple[float, ...]) -> Array:
    """A row for each smoothing and each column of the heights. `squares` are the centers' squared lengths."""
    matrix = basis(centers, centers)
    diagonal = matrix.diagonal() * (1 + 1e-13)
    remoteness = (1 + squares / 2.5) ** 2.5  # Far points are smoothed more, and so count for less.
    weights = []
    for smoothing in smoothings:
        np.fill_diagonal(matrix, diagonal + smoothing * remoteness)
        weights.append(solve(matrix, heights))
    return np.hstack(weights).T.copy()


def basis(points: Array, centers: Array) -> Array:
    """Each center's basis function, at each of the points. The two can change places."""
    values = np.empty((len(points), len(centers)))
    _fill_basis(points, centers.T.copy(), squared_lengths(centers), np.empty((2, len(centers))), values)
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
