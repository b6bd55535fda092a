from abc import abstractmethod

import numpy as np

from mpiga.arrays import Array
from mpiga.population import Pools
from mpiga.settings import Choice


class Selection(Choice):
    def select(self, cost: Array, pools: Pools, keys: Array, count: int) -> Array:
        """`count` rows from each pool, as an array of shape (pools, count). Each pool has one key."""
        chosen = np.empty((len(keys), count), np.int64)
        self.choose(cost, pools, keys, chosen)
        return chosen

    @abstractmethod
    def choose(self, cost: Array, pools: Pools, keys: Array, chosen: Array) -> None:
        """Fill `chosen`."""
