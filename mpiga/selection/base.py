from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.jit import inline, kernel
from mpiga.core.population import Pools
from mpiga.core.settings import Choice
from mpiga.core.streams import below, draw
from mpiga.operators import Operator

__all__ = ["Selection"]

SPARE_GROUPS = 8  # how far `make_distinct` looks ahead


class Contenders(NamedTuple):
    cost: Array
    pools: Pools
    keys: Array  # one for each pool
    past_worst: Array | None = None  # each pool's worst grade in its last `memory` generations


class Selection(Operator, Choice):
    @property
    def memory(self) -> int:
        """How many generations it looks back."""
        return 0

    def select(self, contenders: Contenders, count: int) -> Array:
        """`count` rows from each pool, as an array of shape (pools, count)."""
        chosen = np.empty((len(contenders.keys), count), np.int64)
        if chosen.size:
            self.choose(contenders, chosen)
        return chosen

    def select_distinct(self, contenders: Contenders, count: int) -> Array:
        """The same, with no row twice."""
        groups = self.select(contenders, count * (1 + SPARE_GROUPS)).reshape(
            len(contenders.keys), 1 + SPARE_GROUPS, count
        )
        make_distinct(groups, *contenders.pools, contenders.keys, 1)
        return groups[:, 0].copy()

    @abstractmethod
    def choose(self, contenders: Contenders, chosen: Array) -> None:
        """Fill `chosen`. Draw -1 of each key is taken."""


@kernel
def make_distinct(groups: Array, anchors: Array, offsets: Array, keys: Array, wanted: int) -> None:
    """Rids each pool's first `wanted` groups of repeats. `groups` has the shape (pools, groups, members).

    A repeat trades places with a member of a later group, which keeps everyone's number of places. Failing
    that, a random member of the pool steps in.
    """
    for pool in range(len(groups)):
        key, attempt = draw(keys[pool], -1), 0
        for i in range(wanted):
            group = groups[pool, i]
            for j in range(1, len(group)):
                for later in range(i + 1, min(i + 1 + SPARE_GROUPS, groups.shape[1])):
                    if not _is_repeat(group, j):
                        break
                    group[j], groups[pool, later, j] = groups[pool, later, j], group[j]
                while _is_repeat(group, j):
                    group[j], attempt = anchors[pool] + offsets[below(key, attempt, len(offsets))], attempt + 1


@inline
def _is_repeat(group: Array, member: int) -> bool:
    repeat = False
    for earlier in range(member):
        repeat |= group[earlier] == group[member]
    return repeat
