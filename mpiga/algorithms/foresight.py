"""Breeding ahead, which spares a step of few children most of its cost. It changes not a bit of the search."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mpiga.algorithms.breeder import Breeder
from mpiga.algorithms.search import Search
from mpiga.algorithms.variation import Variation
from mpiga.core.arrays import Array
from mpiga.core.population import Batch, Population
from mpiga.operators import Brood
from mpiga.selection import Selection


class _Forecast(NamedTuple):
    chosen: list[int]  # the rows that selection gave
    parents: Array
    children: Population


class EagerBreeder(Breeder):
    """Breeds for the next steps of one island at once, as a call costs the same for one child as for dozens.

    A step still selects for itself. It takes the children that are ready if it has chosen the same parents, and those
    have not been replaced since.
    """

    def __init__(
        self, search: Search, selections: Sequence[Selection], variation: Variation, *, distinct: bool
    ) -> None:
        super().__init__(search, selections, variation, distinct=distinct)
        self._forecasts: dict[int, _Forecast] = {}
        self._replaced, self._next_step = set[int](), -1

    def breed(self, step: int, births: int) -> Iterator[Batch]:
        if step == self._next_step and not self._forecasts:
            self._forecast(step, births)
        forecast, self._next_step = self._forecasts.pop(step, None), step + 1
        chosen = self.mates(step, births)
        if forecast and forecast.chosen == chosen.ravel().tolist() and self._replaced.isdisjoint(forecast.chosen):
            block = self._kept_blocks[births][0]
            if self.parents is not None:
                self.parents[block.rows] = forecast.parents
            return iter((Batch(block.slots, block.rows, forecast.children),))
        return self.children(step, births, self._share.population, chosen, None)

    def note_replaced(self, rows: Array) -> None:
        if self._forecasts:
            self._replaced.update(rows.tolist())

    def forget(self) -> None:
        self._forecasts.clear()

    def _forecast(self, step: int, births: int) -> None:
        """Only within a generation: at its end migrants come, and schedules move on."""
        share, size = self._share, len(self._pools.offsets)
        count = min(
            size // births - (step - 1) % share.steps, math.isqrt(2 * size // births), share.block // births, 64
        )
        if count < 3:
            return
        chosen = self.mates(step, births, count)
        (block,) = self._kept_blocks.get(births) or self._blocks(births, chosen.shape[1])
        parents = chosen.reshape(count, -1).take(block.picks, axis=1).reshape(count * births, -1)
        sibling, slots = np.tile(block.sibling, count), np.tile(block.slots, count)
        brood = Brood(share.space, share.population, parents, sibling, share.generation(step), steps=count)
        children = self._variation.children(step, brood, slots)
        self._replaced.clear()
        for i, rows in enumerate(chosen.reshape(count, -1).tolist()):
            own = slice(i * births, (i + 1) * births)
            self._forecasts[step + i] = _Forecast(rows, parents[own], children[own])
