"""Evenly spaced values. They are computed as fractions, so three steps of 0.05 give exactly the number 0.15."""

import math
from fractions import Fraction

import numpy as np

from mpiga.core.arrays import Array

# Both are shares of the larger bound's size.
_ROUNDING = 1e-13
FINEST_STEP = 1e-11


class Grid:
    """It starts at `low`, and its `last` value is `high` only if that lies on it."""

    def __init__(self, low: float, high: float, step: float) -> None:
        self.low = low
        self.rounding = _ROUNDING * max(abs(low), abs(high))
        start, end, stride = (Fraction(str(number)) for number in (low, high, step))
        self.steps = math.floor((end - start + Fraction(self.rounding)) / stride)
        if self.steps and abs(start + self.steps * stride - end) <= self.rounding:
            stride = (end - start) / self.steps  # No float is exactly a third, yet three such steps must reach 1.
        self.step = float(stride)
        self.last = float(start + self.steps * stride)
        self._denominator = math.lcm(start.denominator, stride.denominator)
        self._start = int(start * self._denominator)
        self._stride = int(stride * self._denominator)
        largest = max(abs(self._start) + self.steps * self._stride, self._denominator)
        self._exact_type = np.int64 if largest <= 2**53 else object  # Python divides any whole numbers exactly.

    def nearest(self, numbers: Array) -> Array:
        places = np.rint((numbers - self.low) / self.step).clip(0, self.steps).astype(np.int64)
        numerators = self._start + self._stride * places.astype(self._exact_type)
        return np.asarray(numerators / self._denominator, np.float64)

    def around(self, number: float) -> list[float]:
        """The nearest value, and then its neighbors."""
        return list(self.nearest(number + self.step * np.array([0, -1, 1])).tolist())
