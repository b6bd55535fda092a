"""Counting the members of chosen schemata in a population, whichever ranks hold it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mpiga.algorithms.workspace import Workspace
from mpiga.core.arrays import Array, Table
from mpiga.core.jit import kernel
from mpiga.run import sums
from mpiga.spaces import BitString
from mpiga.spaces.schemata import Schema


class Census(NamedTuple):
    tallies: Array  # of the values in the whole population, and then in each schema
    extremes: Array  # the least value, and minus the greatest

    def joined(self, other: Census) -> Census:
        return Census(self.tallies + other.tallies, np.minimum(self.extremes, other.extremes))


class CensusTaker:
    def __init__(self, schemata: Sequence[Schema], workspace: Workspace) -> None:
        assert isinstance(workspace.space, BitString)
        self._workspace, self._space = workspace, workspace.space
        self._patterns = [_in_words(schema) for schema in (Schema("*"), *schemata)]

    def take(self) -> Census:
        own = self._workspace.population.only(["genes", "values"]).take(self._workspace.tile.lines.rows.ravel())
        words = self._space.packed(own.genes)
        shown = np.empty((len(own), 1))
        tallies = np.zeros((len(self._patterns), 1, sums.WIDTH), np.int64)
        for pattern, tally in zip(self._patterns, tallies, strict=True):
            _hide_others(words, *pattern, own.values, shown)
            sums.add_up(shown, np.zeros(1, np.int64), len(own), tally)
        finite = own.values[np.isfinite(own.values[:, 0]), 0]
        return Census(tallies[:, 0], np.array([finite.min(initial=np.inf), -finite.max(initial=-np.inf)]) + 0.0)


def tabulated(by_generation: dict[int, Census]) -> Table:
    tallies, extremes = map(np.array, zip(*by_generation.values(), strict=True))
    return {
        "generation": np.array(list(by_generation)),
        "count": tallies[..., sums.FINITE].copy(),
        "mean": sums.means(tallies),
        "least": extremes[:, 0],
        "greatest": -extremes[:, 1],
    }


def _in_words(schema: Schema) -> tuple[Array, Array, Array]:
    """The words in which it fixes bits, which bits those are, and their values."""
    masks, bits = np.zeros((2, len(schema) // 64 + 1), np.uint64)
    for position in schema.positions:
        masks[position // 64] |= 1 << position % 64
        bits[position // 64] |= int(schema[position]) << position % 64
    places = np.flatnonzero(masks)
    return places, masks[places], bits[places]


@kernel
def _hide_others(words: Array, places: Array, masks: Array, bits: Array, values: Array, shown: Array) -> None:
    for i in range(len(words)):
        matches = True
        for j in range(len(places)):
            matches &= words[i, places[j]] & masks[j] == bits[j]
        shown[i, 0] = values[i, 0] if matches else np.nan
