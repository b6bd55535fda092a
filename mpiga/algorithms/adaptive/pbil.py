"""Population-based incremental learning (Baluja, 1994)."""

from typing import Annotated

import numpy as np
from pydantic import Field

from mpiga.algorithms.adaptive.base import Adaptive, Strategy
from mpiga.algorithms.search import Workspace
from mpiga.core.arrays import Array
from mpiga.core.jit import kernel
from mpiga.core.population import Population
from mpiga.core.streams import uniform
from mpiga.spaces import BinaryCoded, Bits

_MOST_HALVINGS = 12


class PBIL(Adaptive):
    """Draws each bit by a probability of its own, which moves toward the better children and away from the worse.

    It follows a trend through any ruggedness. When it is stuck it starts again with half the `rate`.
    """

    kind = "pbil"
    spaces = (Bits, BinaryCoded)

    rate: Annotated[float, Field(gt=0, le=1)] = 0.2

    def strategy(self, share: Workspace, island: int, size: int) -> Strategy:
        return _PBILStrategy(self, share, island, size)


class _PBILStrategy(Strategy):
    def __init__(self, settings: PBIL, share: Workspace, island: int, size: int) -> None:
        super().__init__(share, island, size)
        self._first_rate, self.odds, self.least, self.stale = settings.rate, np.zeros(share.space.genes), 0.0, 0

    def begin(self, key: Array, leader: Population) -> None:
        self.odds[:], self.least, self.stale = 0.5, np.inf, 0

    def propose(self, step: int, leader: Population) -> Array:
        genes: Array = self._space.blank(len(self._slots))
        _sample(self.odds, self.keys(step), genes)
        return genes

    def learn(self, step: int, children: Population, leader: Population) -> bool:
        rate, cost, ordered = (
            self._first_rate / 2 ** min(self.attempts, _MOST_HALVINGS),
            children.cost,
            np.sort(children.cost),
        )
        # How many each child beats, less how many beat it. Equal children pull nowhere.
        wins = len(cost) - ordered.searchsorted(cost, "right") - ordered.searchsorted(cost)
        _pull(self.odds, children.genes, wins * (4 * rate / len(cost) ** 2))
        self.least, self.stale = min(self.least, float(ordered[0])), 0 if ordered[0] < self.least else self.stale + 1
        return bool(self.stale > (5 + len(self.odds) ** 0.5) / rate)


@kernel
def _sample(odds: Array, keys: Array, genes: Array) -> None:
    for i in range(len(genes)):
        for word in range(genes.shape[1]):
            some, bits = odds[64 * word : 64 * word + 64], np.uint64(0)
            for j in range(len(some)):
                bits |= np.uint64(uniform(keys[i], 64 * word + j) < some[j]) << np.uint64(j)
            genes[i, word] = bits


@kernel
def _pull(odds: Array, genes: Array, weights: Array) -> None:
    margin = 1 / max(len(odds), 3)
    for word in range(genes.shape[1]):
        some = odds[64 * word : 64 * word + 64]
        for i in range(len(genes)):
            bits, weight = genes[i, word], weights[i]
            for j in range(len(some)):
                some[j] += weight if bits >> np.uint64(j) & np.uint64(1) else 0.0
        for j in range(len(some)):
            some[j] = min(max(some[j], margin), 1 - margin)
