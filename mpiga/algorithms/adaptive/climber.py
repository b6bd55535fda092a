"""A (1 + lambda) evolutionary algorithm that also tries its children's gains together."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from pydantic import Field

from mpiga.algorithms.adaptive.base import Restarting
from mpiga.algorithms.strategy import State
from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.jit import kernel
from mpiga.core.population import Population
from mpiga.core.settings import Count, Several, several
from mpiga.core.streams import fill_words
from mpiga.mutation import Insert, Multiscale, Mutation, Reverse, Swap
from mpiga.operators import Brood, Operator, Scope
from mpiga.spaces import BinaryCoded, Bits, BitString, Box, Permutation, Reals

_SHAKES = 6  # short attempts from shaken copies, after each long one from the best point


class Climber(Restarting):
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

    def operators(self) -> Iterator[Operator]:
        yield from (*self.mutations, *super().operators())

    def defaults(self, scope: Scope) -> dict[str, Any]:
        space = scope.space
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

    def start(self) -> State:
        space = self.space
        self._firsts = np.zeros((self.population, 1), np.int64)
        self._is_packed = isinstance(space, BitString)
        self._patience = self.patience or 1
        return super().start() | {
            "point": np.zeros_like(space.blank(1)),
            "cost": 0.0,
            "runner_up": np.zeros_like(space.blank(1)),
            "runner_up_cost": 0.0,
            "joined": np.zeros_like(space.blank(2)),
            "joins": 0,
            "stale": 0,
            "neutral": np.zeros(space.width * self._is_packed, np.uint64),  # These bits lately made no difference.
        }

    def begin(self, key: Array, leader: Population) -> None:
        state = self.state
        state.update(point=leader.genes.copy(), cost=float(leader.cost[0]), runner_up_cost=np.inf, stale=0, joins=0)
        if self._is_shaken:
            keys = np.empty((1, 1 + state["attempts"] % (_SHAKES + 1)), np.uint64)
            fill_words(key, keys)
            for turn in range(keys.size):
                self._mutate(state["point"], keys[0, turn : turn + 1], turn, 0)
            state["cost"] = np.inf

    def propose(self, leader: Population) -> Array:
        state = self.state
        workspace = self._workspace
        neutral = state["neutral"]
        keys = self._keys(workspace.step)
        genes = self._parent(leader)[0].repeat(len(keys), axis=0)
        if state["runner_up_cost"] < np.inf and state["stale"] > self._patience / 10:
            genes[len(keys) // 2 :] = state["runner_up"]
        # A quarter of the children cross plateaus instead of mutating.
        drifters = np.arange(3, len(keys) * (np.bitwise_count(neutral).sum() > 5), 4)
        words = np.empty((len(drifters), len(neutral)), np.uint64)
        fill_words(~keys[drifters], words)
        drifted = genes[drifters] ^ words & neutral if len(drifters) else genes[:0]
        ways = len(self.mutations)
        for turn in range(ways):
            some = genes[turn::ways].copy()
            self._mutate(some, keys[turn::ways].copy(), turn + workspace.step, workspace.generation)
            genes[turn::ways] = some
        genes[drifters] = drifted
        genes[: state["joins"]] = state["joined"][: state["joins"]]
        state["joins"] = 0  # An asynchronous run may ask again before it tells.
        return genes

    def learn(self, children: Population, leader: Population) -> bool:
        state = self.state
        parent, bar = self._parent(leader)
        genes = children.genes
        cost = children.cost
        order = cost.argsort(kind="stable")
        words, parent_words, joined = (rows.view(f"u{genes.itemsize}") for rows in (genes, parent, state["joined"]))
        state["joins"] = _join(words, cost, order, bar, self._is_packed, parent_words, joined)
        _note_neutral(words[: len(genes) // 2], cost, parent_words[0], bar, state["neutral"])
        least = float(cost[order[0]])
        worse = order[cost[order] > bar][:1]
        state["stale"] += len(order)
        if min(least, bar) < state["cost"]:
            state.update(stale=0, runner_up_cost=np.inf)
        elif len(worse) and cost[worse[0]] <= state["runner_up_cost"]:
            state.update(runner_up=genes[worse], runner_up_cost=float(cost[worse[0]]))
        state.update(point=genes[order[:1]] if least <= bar else parent.copy(), cost=min(least, bar))
        return bool(state["stale"] >= self._patience / (2 * _SHAKES if self._is_shaken else 1))

    @property
    def _is_shaken(self) -> bool:
        """Reals would never climb back to the same precision."""
        return self.state["attempts"] % (_SHAKES + 1) > 0 and not isinstance(self.space, Reals)

    def _parent(self, leader: Population) -> tuple[Array, float]:
        """Unless it has been shaken, it follows migrants, and what other members of a portfolio have found."""
        state = self.state
        is_behind = not self._is_shaken and leader.cost[0] < state["cost"]
        return (leader.genes, float(leader.cost[0])) if is_behind else (state["point"], state["cost"])

    def _mutate(self, genes: Array, keys: Array, turn: int, generation: int) -> None:
        firsts = self._firsts[: len(genes)]
        parent = Population(genes=self.state["point"], cost=np.array([self.state["cost"]]))
        brood = Brood(self.space, parent, firsts, firsts[:, 0], generation)
        mutations = self.mutations
        mutations[turn % len(mutations)].at(generation).mutate(brood, genes, keys)
        self.space.repair(genes, keys)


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
