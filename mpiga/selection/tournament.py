from typing import Annotated

import numpy as np
from pydantic import Field

from mpiga.arrays import Array
from mpiga.jit import kernel
from mpiga.population import Pools
from mpiga.selection.base import Selection
from mpiga.streams import below


class Tournament(Selection):
    """The best of `size` members, drawn with replacement."""

    kind = "tournament"

    size: Annotated[int, Field(ge=1, le=1_000_000)] = 2

    def choose(self, cost: Array, pools: Pools, keys: Array, chosen: Array) -> None:
        _tournament(cost, *pools, keys, self.size, chosen)


@kernel
def _tournament(cost: Array, anchors: Array, offsets: Array, keys: Array, size: int, chosen: Array) -> None:
    for pool in range(len(chosen)):
        anchor, key = anchors[pool], keys[pool]
        for i in range(chosen.shape[1]):
            winner = anchor + offsets[np.uint64(below(key, i * size, len(offsets)))]
            for entrant in range(1, size):
                rival = anchor + offsets[np.uint64(below(key, i * size + entrant, len(offsets)))]
                # Arithmetic instead of a branch, which would be mispredicted half the time.
                winner += (rival - winner) * (cost[np.uint64(rival)] < cost[np.uint64(winner)])
            chosen[pool, i] = winner
