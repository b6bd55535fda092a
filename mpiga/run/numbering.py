"""Counting evaluations in the logical order, in a step where slots take unequal numbers of them."""

from collections.abc import Sequence

import numpy as np

from mpiga.core.arrays import Array
from mpiga.models import LocalPopulation


class Numbering:
    """All owners make one together, from their slots and the evaluations that each takes."""

    def __init__(self, search: LocalPopulation, line_slots: int, spent: Sequence[tuple[Array, Array]]) -> None:
        nothing = np.empty(0, np.int64)
        slots, amounts = map(np.concatenate, zip((nothing, nothing), *spent, strict=True))
        tile = search.tile
        owners = search.owners
        order = slots.argsort()
        amounts = amounts[order]
        self._slots = slots[order]
        self._before = amounts.cumsum() - amounts
        self.total = int(amounts.sum())
        if owners.size == 1:
            return
        # A line of the grid passes through a row of tiles, so it is enough to share a sum for each piece of a line.
        lines = self._slots // line_slots - tile.ys.start
        across = tile.tiling.splits[1]
        sums = np.bincount(lines, amounts, len(tile.ys)).astype(np.int64)
        pieces = np.arange(tile.ys.start, tile.ys.stop) * across + owners.rank % across
        everyone = np.zeros(tile.tiling.shape[0] * across, np.int64)
        everyone[pieces] = sums
        everyone = owners.agree(everyone, np.add)
        self._before += (everyone.cumsum()[pieces] - sums.cumsum())[lines]
        self.total = int(everyone.sum())

    def before(self, slots: Array) -> Array:
        """How many evaluations of the step, on all ranks, come before each of these slots."""
        counts: Array = self._before[self._slots.searchsorted(slots)]
        return counts
