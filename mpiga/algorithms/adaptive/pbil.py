"""Population-based incremental learning (Baluja, 1994)."""

from typing import Annotated

import numpy as np
from pydantic import Field

from mpiga.algorithms.adaptive.base import Restarting
from mpiga.algorithms.strategy import State
from mpiga.core.arrays import Array
from mpiga.core.jit import kernel
from mpiga.core.population import Population
from mpiga.core.streams import uniform
from mpiga.spaces import BinaryCoded, Bits

_MOST_HALVINGS = 12


class PBIL(Restarting):
    """Draws each bit by a probability of its own, which moves toward the better children and away from the worse.

    It follows a trend through any ruggedness. When it is stuck it starts again with half the `rate`.
    """

    kind = "pbil"
    spaces = (Bits, BinaryCoded)

    rate: Annotated[float, Field(gt=0, le=1)] = 0.2

    def start(self) -> State:
        return super().start() | {"odds": np.zeros(self.space.genes), "least": 0.0, "stale": 0}

    def begin(self, key: Array, leader: Population) -> None:
        self.state.update(odds=np.full(self.space.genes, 0.5), least=np.inf, stale=0)

    def propose(self, leader: Population) -> Array:
        genes: Array = self.space.blank(self.population)
        _sample(self.state["odds"], self._keys(self._workspace.step), genes)
        return genes

    def learn(self, children: Population, leader: Population) -> bool:
        state = self.state
        rate = self.rate / 2 ** min(state["attempts"], _MOST_HALVINGS)
        cost = children.cost
        ordered = np.sort(cost)
        # A child pulls by how many it beats, less how many beat it. So equal children pull nowhere.
        wins = len(cost) - ordered.searchsorted(cost, "right") - ordered.searchsorted(cost)
        _pull(state["odds"], children.genes, wins * (4 * rate / len(cost) ** 2))
        state["stale"] = 0 if ordered[0] < state["least"] else state["stale"] + 1
        state["least"] = min(state["least"], float(ordered[0]))
        return bool(state["stale"] > (5 + len(state["odds"]) ** 0.5) / rate)

    def follow(self, migrant: Population) -> None:
        """Each probability moves half of the way to the migrant's bit."""
        odds = self.state["odds"]
        odds /= 2
        _pull(odds, migrant.genes, np.array([0.5]))
        self.state["stale"] = 0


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
