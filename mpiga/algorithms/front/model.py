"""A model of each objective and each constraint."""

import math

import numpy as np

from mpiga.algorithms.adaptive.embedding import Embedding
from mpiga.algorithms.adaptive.matrices import product
from mpiga.algorithms.surrogate.basis import basis, fitted_weights, squared_lengths
from mpiga.core.arrays import Array

_USUAL_DEVIATION = 0.3  # of a gene, as a share of its range
_SMOOTHING = 1e-4
_FARTHEST = 10  # Values beyond so many mean deviations would bend the whole model.
_LARGEST_NUMBER = 1e30  # Numbers are in start ranges, and the fit takes their fifth power.


class Model:
    """Cubic radial basis functions plus a quadratic, fitted to each column of the values."""

    def __init__(self, embedding: Embedding, genes: Array, values: Array) -> None:
        self._embedding = embedding
        self._origin = self._numbers(genes).mean(axis=0)
        distinct = np.sort(np.unique(genes, axis=0, return_index=True)[1])
        self._centers = self._features(genes[distinct])
        self._middle = np.median(values, axis=0)
        heights = values[distinct] - self._middle
        farthest = _FARTHEST * abs(heights).mean(axis=0)
        squares = squared_lengths(self._centers[:, : len(self._origin)])
        self._weights = fitted_weights(self._centers, squares, heights.clip(-farthest, farthest), (_SMOOTHING,))

    def predict(self, genes: Array) -> Array:
        return np.asarray(product(self._weights, basis(self._centers, self._features(genes))).T + self._middle)

    def _features(self, genes: Array) -> Array:
        length = _USUAL_DEVIATION * math.sqrt(len(self._origin))
        return self._embedding.with_flags((self._numbers(genes) - self._origin) / length, genes)

    def _numbers(self, genes: Array) -> Array:
        return np.asarray(self._embedding.numbers_of(genes).clip(-_LARGEST_NUMBER, _LARGEST_NUMBER))
