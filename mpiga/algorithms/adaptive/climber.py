"""A (1 + lambda) evolutionary algorithm that also tries its children's gains together."""

from typing import Any

import numpy as np
from pydantic import Field

from mpiga.algorithms.adaptive.base import Adaptive, Strategy
from mpiga.algorithms.search import Workspace
from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.jit import kernel
from mpiga.core.population import Population
from mpiga.core.settings import Count, Several, several
from mpiga.core.streams import fill_words
from mpiga.mutation import Insert, Multiscale, Mutation, Reverse, Swap
from mpiga.operators import Brood, Scope
from mpiga.spaces import BinaryCoded, Bits, BitString, Box, Permutation, Reals, Space

_SHAKES = 6  # short attempts from shaken copies, after each long one from the best point


class Climber(Adaptive):
    """Mutates one point, each child by one of the `mutation`s in turn, and moves to the best child that is not worse.

    Two children of the next generation join the changes of all that were better, and of all that were not worse. Some
    redraw the bits that make no difference. When gains become rare, half come from the best point that was worse. After
    `patience` evaluations with no gain it makes a few short attempts from shaken copies of the best point.
    """

    kind = "climber"
    spaces = (Bits, BinaryCoded, Box, Permutation)

    mutation: Several[Mutation] | None = Field(default=None, kw_only=True)  # None: those that suit the space
    patience: Count | None = Field(default=None, kw_only=True)  # None: enough to try most small changes

    @property
    def mutations(self) -> tuple[Mutation, ...]:
        return several(self.mutation)

    def defaults(self, space: Space) -> dict[str, Any]:
        if isinstance(space, Permutation):
            return {
                "mutation": [move(probability=1) for move in (Swap, Insert, Reverse)],
                "patience": 2 * space.size**2,
            }
        return {"mutation": Multiscale(), "patience": space.genes * (20 if isinstance(space, BitString) else 200)}

    def check(self, scope: Scope) -> None:
        super().check(scope)
        if not self.mutations or any(m.reads_standing or m.columns(scope.space) for m in self.mutations):
            raise InputError("climber needs a mutation, and one without adapt, as it has a single parent")

    def strategy(self, share: Workspace, island: int, size: int) -> Strategy:
        return _ClimbStrategy(self, share, island, size)


class _ClimbStrategy(Strategy):
    def __init__(self, settings: Climber, share: Workspace, island: int, size: int) -> None:
        super().__init__(share, island, size)
        self._mutations, self._patience, self._generation = settings.mutations, settings.patience or 1, share.generation
        self._firsts, self._is_packed = np.zeros((size, 1), np.int64), isinstance(share.space, BitString)
        self.point, self.runner_up, self.joined = (np.zeros_like(share.space.blank(rows)) for rows in (1, 1, 2))
        self.cost = self.runner_up_cost = 0.0
        self.stale = self.joins = 0
        self.neutral = np.zeros(share.space.width * self._is_packed, np.uint64)  # bits that lately made no difference

    @property
    def _is_shaken(self) -> bool:
        """Reals would never climb back to the same precision."""
        return self.attempts % (_SHAKES + 1) > 0 and not isinstance(self._space, Reals)

    def begin(self, key: Array, leader: Population) -> None:
        self.point, self.cost, self.runner_up_cost = leader.genes.copy(), float(leader.cost[0]), np.inf
        self.stale = self.joins = 0
        if self._is_shaken:
            fill_words(key, keys := np.empty((1, 1 + self.attempts % (_SHAKES + 1)), np.uint64))
            for turn in range(keys.size):
                self._mutate(self.point, keys[0, turn : turn + 1], turn, 0)
            self.cost = np.inf

    def _parent(self, leader: Population) -> tuple[Array, float]:
        """Unless it has been shaken, it follows what other members of a portfolio have found."""
        is_behind = not self._is_shaken and leader.cost[0] < self.cost
        return (leader.genes, float(leader.cost[0])) if is_behind else (self.point, self.cost)

    def propose(self, step: int, leader: Population) -> Array:
        keys, half = self.keys(step), len(self._slots) // 2
        genes = self._parent(leader)[0].repeat(len(keys), axis=0)
        if self.runner_up_cost < np.inf and self.stale > self._patience / 10:
            genes[half:] = self.runner_up
        # A quarter of the children cross plateaus instead of mutating.
        drifters = np.arange(3, len(keys) * (np.bitwise_count(self.neutral).sum() > 5), 4)
        fill_words(~keys[drifters], words := np.empty((len(drifters), len(self.neutral)), np.uint64))
        drifted = genes[drifters] ^ words & self.neutral if len(drifters) else genes[:0]
        for turn in range(ways := len(self._mutations)):
            self._mutate(some := genes[turn::ways].copy(), keys[turn::ways].copy(), turn + step, self._generation(step))
            genes[turn::ways] = some
        genes[drifters], genes[: self.joins] = drifted, self.joined[: self.joins]
        return genes

    def _mutate(self, genes: Array, keys: Array, turn: int, generation: int) -> None:
        firsts, parent = self._firsts[: len(genes)], Population(genes=self.point, cost=np.array([self.cost]))
        brood = Brood(self._space, parent, firsts, firsts[:, 0], generation)
        self._mutations[turn % len(self._mutations)].at(generation).mutate(brood, genes, keys)
        self._space.repair(genes, keys)

    def learn(self, step: int, children: Population, leader: Population) -> bool:
        (parent, bar), genes, cost = self._parent(leader), children.genes, children.cost
        order, words = cost.argsort(kind="stable"), f"u{genes.itemsize}"
        self.joins = _join(
            genes.view(words), cost, order, bar, self._is_packed, parent.view(words), self.joined.view(words)
        )
        _note_neutral(genes[: len(genes) // 2].view(words), cost, parent[0].view(words), bar, self.neutral)
        least, worse = float(cost[order[0]]), order[cost[order] > bar][:1]
        self.stale += len(order)
        if min(least, bar) < self.cost:
            self.stale, self.runner_up_cost = 0, np.inf
        elif len(worse) and cost[worse[0]] <= self.runner_up_cost:
            self.runner_up, self.runner_up_cost = genes[worse], float(cost[worse[0]])
        self.point, self.cost = (genes[order[:1]], least) if least <= bar else (parent.copy(), bar)
        return self.stale >= self._patience / (2 * _SHAKES if self._is_shaken else 1)


@kernel
def _note_neutral(genes: Array, cost: Array, parent: Array, bar: float, neutral: Array) -> None:
    for word in range(len(neutral)):
        same = other = np.uint64(0)
        for i in range(len(genes)):
            change = genes[i, word] ^ parent[word]
            same, other = (same | change, other) if cost[i] == bar else (same, other | change)
        neutral[word] = neutral[word] & ~other | same


@kernel
def _join(genes: Array, cost: Array, order: Array, bar: float, is_packed: bool, parent: Array, joined: Array) -> int:
    """Adds up the changes of children, best first, and skips any that touches an earlier one's genes.

    Returns how many rows of `joined` are new points.
    """
    count, origin, before = 0, parent[0], 1
    for with_equals in range(2):
        total, taken = joined[count], 0
        for j in range(len(total)):
            total[j] = origin[j]
        for row in order:
            if cost[row] > bar or (cost[row] == bar and not with_equals):
                break
            child, clashes, changes = genes[row], False, False
            for j in range(len(total)):
                mine, theirs = child[j] ^ origin[j], total[j] ^ origin[j]
                clashes |= mine & theirs != 0 if is_packed else (mine != 0) & (theirs != 0)
                changes |= mine != 0
            for j in range(len(total) if changes and not clashes else 0):
                total[j] ^= child[j] ^ origin[j]
            taken += changes and not clashes
        count, before = count + (taken > before), max(taken, before)
    return count
