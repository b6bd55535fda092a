"""Linear algebra on one thread, whose rounding cannot depend on how many cores a rank has."""

import math

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.jit import kernel
from mpiga.core.threads import one_thread


def product(left: Array, right: Array) -> Array:
    result = np.zeros((len(left), right.shape[1]))
    _add_product(left, right, result)
    return result


def solve(matrix: Array, right: Array) -> Array:
    with one_thread():
        return np.linalg.solve(matrix, right)


@kernel
def _add_product(left: Array, right: Array, result: Array) -> None:
    for i in range(len(left)):
        row = result[i]
        for k in range(len(right)):
            weight, other = left[i, k], right[k]
            for j in range(len(row)):
                row[j] += weight * other[j]


@kernel
def cholesky(matrix: Array, factor: Array) -> bool:
    """Fills the upper triangle so that factor.T @ factor is the matrix. Returns whether that is positive definite."""
    for i in range(len(matrix)):
        row = factor[i, i:]
        for j in range(len(row)):
            row[j] = matrix[i, i + j]
        for k in range(i):
            above = factor[k, i:]
            weight = above[0]
            for j in range(len(row)):
                row[j] -= weight * above[j]
        if not row[0] > 1e-15 * matrix[i, i]:
            return False
        root = math.sqrt(row[0])
        for j in range(len(row)):
            row[j] /= root
    return True


@kernel
def divide(rows: Array, factor: Array) -> None:
    """Turns each row y into the z for which z @ factor is y. The factor is upper triangular."""
    for row in rows:
        for i in range(len(factor)):
            row[i] /= factor[i, i]
            for j in range(i + 1, len(factor)):
                row[j] -= row[i] * factor[i, j]
