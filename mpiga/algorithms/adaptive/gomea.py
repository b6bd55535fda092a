"""Gene-pool optimal mixing (Thierens and Bosman, 2011), with the slots of a step working on different individuals."""

import numpy as np

from mpiga.algorithms.adaptive.base import Restarting
from mpiga.algorithms.adaptive.linkage import linkage_tree
from mpiga.algorithms.strategy import Mode, State
from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.jit import inline, kernel
from mpiga.core.population import Population, copy_row
from mpiga.core.streams import below
from mpiga.operators import Scope
from mpiga.spaces import BinaryCoded, Bits

_MOST_BITS = 8192
_LARGEST_POOL = 1024


class GOMEA(Restarting):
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

    def why_not(self, mode: Mode) -> str | None:
        if mode == "asynchronous":
            return "gomea, whose every trial builds on the one before it; use climber or pbil"
        return super().why_not(mode)

    def start(self) -> State:
        """Slot i takes the individuals i, i + slots and so on.

        In the first round each is evaluated, and then has its bits flipped in turn. In later rounds it is mixed. Slots
        that have finished a round go on, until all have.
        """
        space = self.space
        size = self.population
        self._doublings = max(_LARGEST_POOL // size, 1).bit_length() - 1
        return super().start() | {
            "pool": np.zeros_like(space.blank(size << self._doublings)),
            "costs": np.zeros(size << self._doublings),
            "masks": np.zeros_like(space.blank(max(space.genes - 2, 0))),
            "trials": np.zeros_like(space.blank(size)),
            "visits": np.zeros(size, np.int64),  # Each slot is done with so many individuals.
            "cursors": np.zeros(size, np.int64),  # It has made so many moves on the present one.
            "rounds": 0,
            "gains": 0,
        }

    def begin(self, key: Array, leader: Population) -> None:
        state = self.state
        pool = self._pool()
        pool[:] = self.space.sample(key * np.arange(1, 2 * len(pool), 2, dtype=np.uint64))
        pool[0] = leader.genes[0]
        state["trials"][:] = pool[: self.population]
        state["costs"][:] = np.inf
        for name in ("masks", "visits", "cursors"):
            state[name][:] = 0
        state.update(rounds=0, gains=0)

    def propose(self, leader: Population) -> Array:
        return np.array(self.state["trials"])

    def learn(self, children: Population, leader: Population) -> bool:
        state = self.state
        pool = self._pool()
        visits = state["visits"]
        keys = self._keys(self._workspace.step)
        state["gains"] += _accept(pool, state["costs"], visits, children.genes, children.cost)
        rounds = int(visits.min()) // (len(pool) // self.population)
        if rounds > state["rounds"]:
            if not state["gains"]:
                return True
            state.update(rounds=rounds, gains=0)
            masks = linkage_tree(self.space.bits_of(pool), ~keys)
            state["masks"][:] = masks[np.bitwise_count(masks).sum(axis=1).argsort(kind="stable")]
        bits = self.space.genes
        _next_trials(pool, state["masks"], bits, state["rounds"], visits, state["cursors"], keys, state["trials"])
        return False

    def follow(self, migrant: Population) -> None:
        """It takes the place of the pool's worst."""
        pool = self._pool()
        worst = self.state["costs"][: len(pool)].argmax()
        pool[worst] = migrant.genes[0]
        self.state["costs"][worst] = migrant.cost[0]

    def _pool(self) -> Array:
        return np.asarray(self.state["pool"][: self.population << min(self.state["attempts"] + 2, self._doublings)])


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
