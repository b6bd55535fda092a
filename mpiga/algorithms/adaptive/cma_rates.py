"""The weights and learning rates of CMA-ES (Hansen, 2016), with those of Akimoto and Hansen (2020) for the diagonal."""

import functools
import math
from typing import NamedTuple

import numpy as np

from mpiga.core.arrays import Array


class MatrixRates(NamedTuple):
    """For learning a matrix: from the evolution path, from the sample, and of the path itself."""

    one: float
    sample: float
    path: float
    weights: Array  # They are by rank, and those of the worse half are negative.


class Rates(NamedTuple):
    matrix: MatrixRates
    diagonal: MatrixRates
    parents: Array  # These are the positive weights, as one row.
    mass: float  # The parents are worth so many of equal weight.
    sigma: float
    damping: float
    usual_length: float  # of a standard normal vector
    window: int  # The tests for being stuck look back over so many updates.


@functools.lru_cache(maxsize=64)
def rates_for(genes: int, count: int, *, is_correlated: bool) -> Rates:
    """For a sample of `count` points."""
    raw = math.log((count + 1) / 2) - np.log(np.arange(1, count + 1))
    diagonal = _matrix_rates(genes, genes, raw)
    matrix = _matrix_rates(genes * (genes + 1) / 2, genes, raw) if is_correlated else diagonal
    parents = np.maximum(matrix.weights, 0)[None]
    mass = _mass(parents)
    sigma = (mass + 2) / (genes + mass + 5)
    damping = 1 + sigma + 2 * max(0, math.sqrt((mass - 1) / (genes + 1)) - 1)
    usual_length = math.sqrt(genes) * (1 - 1 / (4 * genes) + 1 / (21 * genes * genes))
    return Rates(matrix, diagonal, parents, mass, sigma, damping, usual_length, 10 + 30 * genes // count)


def _matrix_rates(entries: float, genes: int, raw: Array) -> MatrixRates:
    good = np.maximum(raw, 0)
    bad = np.minimum(raw, 0)
    mass = _mass(good)
    one = 1 / (2 * (entries / genes + 1) * (genes + 1) ** 0.75 + mass / 2)
    sample = min((mass + 1 / mass - 2 + len(raw) / (2 * len(raw) + 10)) * one, 1 - one)
    against = min(1 + one / sample, 1 + 2 * _mass(bad) / (mass + 2))
    if entries > genes:  # The matrix must stay positive definite.
        against = min(against, (1 - one - sample) / (genes * sample))
    return MatrixRates(one, sample, math.sqrt(mass * one) / 2, good / good.sum() - against * bad / bad.sum())


def _mass(weights: Array) -> float:
    return float(weights.sum() ** 2 / (weights * weights).sum())
