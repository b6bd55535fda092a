"""A box as a normal distribution needs it: without bounds, and with its choices apart."""

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.jit import kernel
from mpiga.core.streams import uniforms
from mpiga.spaces import Box
from mpiga.spaces.boxes import clip

_BEND = 0.05  # of the range


def axes_of(space: Box) -> Array:
    """The genes that are numbers, and can vary."""
    return np.setdiff1d(space.free, space.choices)


class Embedding:
    """Numbers are measured in their ranges at the start. Beyond the bounds they are mirrored, with a parabola at each
    bend, so that an optimum on a bound is as smooth as any other. Each choice is drawn by odds of its own."""

    def __init__(self, space: Box, widest: float = 1.0) -> None:
        """No deviation is to exceed the share `widest` of its range."""
        self._space, self.axes, self._choices = space, axes_of(space), space.choices
        self._margin = 0.5 * (space.dtype == np.int64)  # so that the ends get their full share
        low, high = space.low[self.axes] - self._margin, space.high[self.axes] + self._margin
        start = np.diff(space.start_range[:, self.axes], axis=0)[0] + 2 * self._margin
        self._unit = np.where(start > 0, start, high - low)
        self._ends, self.widest = np.array([low, high]) / self._unit, widest * (high - low) / self._unit
        self.grains = space.grains[self.axes] / self._unit
        self._counts = space.high[self._choices, None].astype(np.int64)

    def inward(self, genes: Array) -> Array:
        """The points of these genomes, between the two nearest mirrors."""
        points = genes[:, self.axes] / self._unit
        for end, side in zip(self._ends, (1, -1), strict=True):
            depth = np.clip(side * (points - end), 0, _BEND)
            points = np.where(depth < _BEND, end + side * (2 * np.sqrt(_BEND * depth) - _BEND), points)
        return np.asarray(points)

    def offsets(self, genes: Array, mean: Array) -> Array:
        """From the mean to the nearest mirror image of each genome."""
        points = self.inward(genes)
        first = self._ends[0] - _BEND
        half_period = self._ends[1] + _BEND - first
        plain, mirrored = (
            (image - mean + half_period) % (2 * half_period) - half_period for image in (points, 2 * first - points)
        )
        return np.asarray(np.where(abs(plain) <= abs(mirrored), plain, mirrored))

    def numbers_of(self, genes: Array) -> Array:
        """As the objective gets them, in units of the range."""
        return np.asarray(self._space.snapped(genes)[:, self.axes] / self._unit)

    def choices_of(self, genes: Array) -> Array:
        return np.minimum(genes[:, self._choices].astype(np.int64), self._counts.T - 1)

    def with_flags(self, numbers: Array, genes: Array) -> Array:
        """For a model: these numbers, and then a flag for each option of each of the genomes' choices."""
        if not len(self._choices):
            return numbers
        flags = self.choices_of(genes)[..., None] == np.arange(self._counts.max())
        return np.hstack([numbers, flags.reshape(len(genes), -1)])

    def outward(self, mean: Array, deviations: Array, steps: Array, choices: Array) -> Array:
        """The genomes at mean + deviations * steps."""
        space, points = self._space, np.empty_like(steps)
        _fold(mean, deviations, steps, self._ends[0], self._ends[1], self._unit, points)
        if len(self.axes) == space.size and not self._margin:
            genes = points
        else:
            genes = space.low[None].repeat(len(points), axis=0)
            genes[:, self.axes] = np.rint(points) if self._margin else points
            if len(self._choices):
                genes[:, self._choices] = choices + 0.5
        clip(genes, space.low, space.high)
        return genes

    def even_odds(self) -> Array:
        return np.asarray((np.arange(self._counts.max(initial=0)) < self._counts) / self._counts)

    def choose(self, odds: Array, keys: Array) -> Array:
        if not len(odds):
            return np.empty((len(keys), 0), np.int64)
        passed = (uniforms(keys, len(odds))[..., None] > odds.cumsum(axis=1)).sum(axis=2)
        return np.asarray(np.minimum(passed, self._counts.T - 1))

    def favor(self, odds: Array, choices: Array, weights: Array) -> None:
        """Moves the odds toward these choices, and a little toward even ones, so that none dies out."""
        if len(odds):
            votes = ((choices[..., None] == np.arange(odds.shape[1])) * weights[:, None, None]).sum(axis=0)
            doubt, rate = 0.2 / len(odds), 1 / (2 + len(odds) ** 0.5)
            odds += rate * ((1 - doubt) * votes + doubt * self.even_odds() - odds)


@kernel
def _fold(mean: Array, deviations: Array, steps: Array, low: Array, high: Array, unit: Array, points: Array) -> None:
    """The slow remainder is kept out of the loops that vectorize."""
    for i in range(len(points)):
        point, step = points[i], steps[i]
        for j in range(len(point)):
            point[j] = mean[j] + deviations[j] * step[j]
        for j in range(len(point)):
            x, first, last = point[j], low[j] - _BEND, high[j] + _BEND
            if not first <= x <= last:
                point[j] = last - abs((x - first) % (2 * (last - first)) - (last - first))
        for j in range(len(point)):
            x, first, last = point[j], low[j] - _BEND, high[j] + _BEND
            lower, upper = low[j] + (x - first) ** 2 / (4 * _BEND), high[j] - (last - x) ** 2 / (4 * _BEND)
            point[j] = (lower if x < first + 2 * _BEND else upper if x > last - 2 * _BEND else x) * unit[j]
