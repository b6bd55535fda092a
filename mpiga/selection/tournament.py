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
        _tournament(cost, *pools, keys, self.size, chosen.shape[1], chosen.reshape(-1), np.empty(1024, np.int64))


@kernel
def _tournament(
    cost: Array, anchors: Array, offsets: Array, keys: Array, size: int, count: int, chosen: Array, rivals: Array
) -> None:
    """All tournaments of a stretch play each round together, in flat loops without branches."""
    for start in range(0, len(chosen), len(rivals)):
        winners = chosen[start : start + len(rivals)]
        for entrant in range(size):
            entered = rivals if entrant else winners
            pool, place = divmod(start, count)
            for i in range(len(winners)):
                member = below(keys[np.uint64(pool)], place * size + entrant, len(offsets))
                entered[i] = anchors[np.uint64(pool)] + offsets[np.uint64(member)]
                pool, place = (pool + 1, 0) if place + 1 == count else (pool, place + 1)
            for i in range(len(winners) if entrant else 0):
                winner, rival = winners[i], rivals[i]
                winners[i] = rival if cost[np.uint64(rival)] < cost[np.uint64(winner)] else winner
