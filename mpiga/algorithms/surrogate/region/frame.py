"""The coordinates of a trust region."""

import numpy as np

from mpiga.algorithms.adaptive.embedding import axes_of
from mpiga.core.arrays import Array
from mpiga.spaces import Box


class Frame:
    """A *step* leads from the genome `center`, and is measured in each axis's radius. Choices stay as they are."""

    def __init__(self, space: Box, center: Array, radii: Array) -> None:
        """The `radii` are shares of the ranges."""
        self._space = space
        self._center = center
        self._axes = axes = axes_of(space)
        self._origin = space.snapped(center)[0, axes]
        self._lengths = radii * (space.high - space.low)[axes]
        self.low = (space.low[axes] - self._origin) / self._lengths
        self.high = (space.high[axes] - self._origin) / self._lengths
        self.is_whole = space.grains[axes] > 0

    def steps_to(self, genes: Array) -> Array:
        return np.asarray((self._space.snapped(genes)[:, self._axes] - self._origin) / self._lengths)

    def has_same_choices(self, genes: Array) -> Array:
        choices = self._space.choices
        return np.asarray((genes[:, choices] == self._center[:, choices]).all(axis=1))

    def genes_at(self, steps: Array) -> Array:
        genes = self._center.repeat(len(steps), axis=0)
        genes[:, self._axes] = self._origin + steps * self._lengths
        return np.asarray(np.clip(genes, self._space.low, self._space.high))

    def around(self, step: Array, distance: float, count: int, rng: np.random.Generator) -> Array:
        """Steps in directions at right angles to each other, which tell a model most. The bounds mirror them."""
        n = len(step)
        bases = np.linalg.qr(rng.normal(size=(-(-count // n), n, n)))[0]
        steps = self.low + abs(step + distance * bases.reshape(-1, n)[:count] - self.low)
        return np.asarray(self.high - abs(self.high - steps))
