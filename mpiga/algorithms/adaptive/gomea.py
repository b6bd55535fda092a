"""Gene-pool optimal mixing (Thierens and Bosman, 2011), with the slots of a step working on different individuals."""

import numpy as np

from mpiga.algorithms.adaptive.base import Adaptive, Strategy
from mpiga.algorithms.adaptive.linkage import linkage_tree
from mpiga.algorithms.search import Workspace
from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.jit import inline, kernel
from mpiga.core.population import Population, copy_row
from mpiga.core.streams import below
from mpiga.operators import Scope
from mpiga.spaces import BinaryCoded, Bits

_MOST_BITS, _LARGEST_POOL = 8192, 1024


class GOMEA(Adaptive):
    """Learns which bits belong together. It climbs from each of a pool of 4 x `population`, and then copies one group
    of bits at a time from another individual, keeping each change that is not worse. For up to 8,192 bits.

    When a whole round brings no gain, it starts again with the best point in a pool of twice the size.
    """

    kind = "gomea"
    spaces = (Bits, BinaryCoded)

    def check(self, scope: Scope) -> None:
        super().check(scope)
        if scope.space.genes > _MOST_BITS:
            raise InputError(f"gomea relates all pairs of bits, and takes up to {_MOST_BITS:,}; climber takes any")

    def strategy(self, share: Workspace, island: int, size: int) -> Strategy:
        return _MixingStrategy(share, island, size)


class _MixingStrategy(Strategy):
    """Slot i takes the individuals i, i + slots and so on. In the first round each is evaluated, and then has its bits
    flipped in turn; in later ones it is mixed. Slots that have finished a round go on, until all have."""

    def __init__(self, share: Workspace, island: int, size: int) -> None:
        super().__init__(share, island, size)
        self._doublings, space = max(_LARGEST_POOL // size, 1).bit_length() - 1, share.space
        self.pool, self.costs = np.zeros_like(space.blank(size << self._doublings)), np.zeros(size << self._doublings)
        self.masks, self.trials = np.zeros_like(space.blank(max(space.genes - 2, 0))), np.zeros_like(space.blank(size))
        self.visits, self.cursors = np.zeros(size, np.int64), np.zeros(size, np.int64)  # individuals done; moves made
        self.rounds = self.gains = 0

    @property
    def _size(self) -> int:
        return len(self._slots) << min(self.attempts + 2, self._doublings)

    def begin(self, key: Array, leader: Population) -> None:
        self.pool[: self._size] = self._space.sample(key * np.arange(1, 2 * self._size, 2, dtype=np.uint64))
        self.pool[0], self.costs[:], self.masks[:] = leader.genes[0], np.inf, 0
        self.trials[:] = self.pool[: len(self.trials)]
        self.visits[:] = self.cursors[:] = self.rounds = self.gains = 0

    def propose(self, step: int, leader: Population) -> Array:
        return self.trials.copy()

    def learn(self, step: int, children: Population, leader: Population) -> bool:
        pool, keys, each = self.pool[: self._size], self.keys(step), self._size // len(self._slots)
        self.gains += _accept(pool, self.costs, self.visits, children.genes, children.cost)
        if self.visits.min() // each > self.rounds:
            if not self.gains:
                return True
            self.rounds, self.gains = int(self.visits.min()) // each, 0
            masks = linkage_tree(self._space.bits_of(pool), ~keys)
            self.masks[:] = masks[np.bitwise_count(masks).sum(axis=1).argsort(kind="stable")]
        _next_trials(pool, self.masks, self._space.genes, self.rounds, self.visits, self.cursors, keys, self.trials)
        return False


@inline
def _individual(slot: int, visits: Array, size: int) -> int:
    return int((visits[slot] * len(visits) + slot) % size)


@kernel
def _accept(pool: Array, costs: Array, visits: Array, genes: Array, cost: Array) -> int:
    gains = 0
    for slot in range(len(visits)):
        row = _individual(slot, visits, len(pool))
        gains += cost[slot] < costs[row]
        if cost[slot] <= costs[row]:
            copy_row(pool, row, genes, slot)
            costs[row] = cost[slot]
    return gains


@kernel
def _next_trials(
    pool: Array, masks: Array, bits: int, rounds: int, visits: Array, cursors: Array, keys: Array, trials: Array
) -> None:
    for slot in range(len(visits)):
        trial, key, is_ready, passed = trials[slot], keys[slot], False, 0
        while not is_ready:
            row, move = _individual(slot, visits, len(pool)), cursors[slot]
            copy_row(trials, slot, pool, row)
            is_mixing = rounds > 0 and passed < 2  # else the pool has nothing left to offer
            if move >= (len(masks) if is_mixing else bits):
                visits[slot], cursors[slot], passed = visits[slot] + 1, 0, passed + 1
                if visits[slot] * len(visits) < len(pool):  # it has no cost yet
                    copy_row(trials, slot, pool, _individual(slot, visits, len(pool)))
                    break
                continue
            cursors[slot] += 1
            if not is_mixing:
                bit = (move + row * bits // len(pool)) % bits
                trial[bit >> 6] ^= np.uint64(1) << np.uint64(bit & 63)
                break
            first, mask = below(key, move, len(pool)), masks[move]
            for other in range(min(len(pool), _LARGEST_POOL)):  # any donor that differs
                donor = pool[(first + other) % len(pool)]
                for word in range(len(trial)):
                    change = (donor[word] ^ trial[word]) & mask[word]
                    trial[word] ^= change
                    is_ready |= change != 0
                if is_ready:
                    break
