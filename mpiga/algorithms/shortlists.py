"""The two ends of long pools, kept so that a step of few children need not read them whole. They change no result."""

import math

import numpy as np

from mpiga.core import extremes
from mpiga.core.arrays import Array
from mpiga.core.population import Pools, Population
from mpiga.replacement.base import Queueing

_LONG_POOL = 4096


def pays_to_list(pools: Pools, births: int) -> bool:
    return len(pools.offsets) >= _LONG_POOL * max(births, len(pools.anchors)) ** 2


class Doomed:
    """The members at the head of a replacement's queue. Its victims are among them for many steps."""

    def __init__(self, pools: Pools, replacement: Queueing) -> None:
        self._pools, self._replacement, self._length = pools, replacement, math.isqrt(len(pools.offsets))
        self._listed, self._left = pools, 0

    def holding(self, population: Population, cost: Array, count: int) -> Pools:
        """Pools that hold the first `count`, which are about to be replaced."""
        if self._left <= count:  # one may be spared
            rows = self._replacement.queue(population, cost, self._pools, self._length)
            self._listed = self._pools._replace(offsets=np.unique(rows - self._pools.anchors[:, None]))
            self._left = self._length
        self._left -= count
        return self._listed

    def forget(self) -> None:
        self._left = 0


class Leaders:
    """The members of one pool that tie for best. While many do, the whole pool stands in for them."""

    def __init__(self, pool: Pools) -> None:
        self._pool, self._most = pool, math.isqrt(len(pool.offsets))
        self._rows, self._least = set[int](), -math.inf
        self._listed: Pools | None = None

    def holding(self, cost: Array) -> Pools:
        if not self._rows:
            rows = extremes.best(cost, self._pool, self._most + 1)[0]
            self._least, self._listed = cost[rows[0]], None
            self._rows = set(rows[cost[rows] == self._least].tolist())
        if len(self._rows) > self._most:
            return self._pool
        if not self._listed:
            self._listed = Pools(np.zeros(1, np.int64), np.array(sorted(self._rows)))
        return self._listed

    def note_replaced(self, cost: Array, rows: Array) -> None:
        for row in rows.tolist():
            if (own := cost[row]) < self._least and self._rows:
                self._rows, self._least, self._listed = {row}, own, None
            elif 0 < len(self._rows) <= self._most and (own == self._least) != (row in self._rows):
                self._rows ^= {row}
                self._listed = None

    def forget(self) -> None:
        self._rows = set()
