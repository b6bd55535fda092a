"""Selecting parents, and making their children in blocks that fit the processor's cache."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from mpiga.algorithms.strategy import State
from mpiga.algorithms.variation import RelativeCosts, Variation
from mpiga.algorithms.workspace import Workspace
from mpiga.core import extremes
from mpiga.core.arrays import Array
from mpiga.core.jit import kernel
from mpiga.core.population import Batch, Pools, Population
from mpiga.core.ranking import grade
from mpiga.core.streams import PURPOSES, SELECTION, keys_for
from mpiga.operators import Brood
from mpiga.selection import Selection
from mpiga.selection.base import SPARE_GROUPS, Contenders, make_distinct

_MOST_KEPT = 2**18  # children


class ParentSelector:
    def __init__(
        self,
        workspace: Workspace,
        islands: Array,
        selections: Sequence[Selection],
        variation: Variation,
        distinct: bool,
    ) -> None:
        self._workspace = workspace
        self._islands = islands
        self._distinct = distinct and variation.arity > 1
        self._children_per_mating = variation.siblings - variation.culled
        # The last selection picks all of the parents that are left.
        places = [1] * (len(selections) - 1) + [variation.arity - len(selections) + 1]
        self._roles = [(s, SELECTION + i * PURPOSES, places[i], s.memory) for i, s in enumerate(selections)]
        self.memory = max(selection.memory for selection in selections)
        self._past_worst = np.full((len(islands), self.memory), -np.inf)

    @property
    def state(self) -> State:
        return {f"worst_of_{self.memory}": self._past_worst} if self.memory else {}

    def select(self, cost: Array, pools: Pools, births: int) -> Array:
        """With shape (islands, matings or a few more, parents of a mating)."""
        workspace = self._workspace
        matings = -(-births // self._children_per_mating)
        drawn = matings + SPARE_GROUPS * (self._distinct and matings < 2)
        parts = []
        for selection, purpose, places, remembers in self._roles:
            keys = keys_for(workspace.seed, purpose, workspace.step, self._islands)
            contenders = Contenders(cost, pools, keys, self._worst_in_window() if remembers else None)
            now = selection.at(workspace.generation) if selection.schedules else selection
            parts.append(np.empty((len(keys), drawn, places), np.int64))
            now.choose(contenders, parts[-1].reshape(len(keys), -1))
        chosen = np.concatenate(parts, axis=2) if len(parts) > 1 else parts[0]
        if self._distinct:
            make_distinct(chosen, *pools, keys, matings)
        return chosen

    def remember(self, cost: Array, pools: Pools) -> None:
        """If it has a `memory`, call this before survival changes the population."""
        if self._workspace.begins_generation:
            self._past_worst[:, self._workspace.generation % self.memory] = grade(cost, pools).worst

    def _worst_in_window(self) -> Array:
        """The oldest entry has left the window, which this generation's worst joins."""
        window = np.delete(self._past_worst, self._workspace.generation % self.memory, axis=1)
        return np.asarray(window.max(axis=1, initial=-np.inf))


class _Block(NamedTuple):
    slots: Array
    rows: Array
    sibling: Array
    island: Array  # counted among the breeder's own
    picks: Array  # where each child's parents are among those selected


class Breeder:
    """Makes the children of chosen parents. Each island's have consecutive slots, and rows of the offspring."""

    def __init__(
        self, workspace: Workspace, variation: Variation, first_slots: Array, first_rows: Array, skipped: int = 0
    ) -> None:
        """Another rank makes the first `skipped` children."""
        self._workspace = workspace
        self._variation = variation
        self._first_slots = first_slots
        self._first_rows = first_rows
        self._skipped = skipped
        self.kept_blocks: dict[int, list[_Block]] = {}
        self.parents: Array | None = None  # If it is set, each child's are noted here, by its row of the offspring.

    def born(self, births: int) -> Array:
        """Once they are evaluated: the children's rows of the offspring, with shape (islands, births)."""
        variation = self._variation
        if not variation.culled:
            return Pools(self._first_rows, np.arange(births)).rows
        eldest = self._first_rows[:, None] + np.arange(variation.matings(births)) * variation.siblings
        matings = Pools(eldest.ravel(), np.arange(variation.siblings))
        kept = extremes.best(self._workspace.offspring.cost, matings, variation.siblings - variation.culled)
        return kept.reshape(len(eldest), -1)[:, :births].copy()

    def children(self, population: Population, chosen: Array, costs: RelativeCosts | None, block: _Block) -> Batch:
        workspace = self._workspace
        brood = Brood(workspace.space, population, chosen.take(block.picks), block.sibling, workspace.generation)
        if costs:
            brood.inferiority = costs.of(population.cost[brood.parents[:, 0]], block.island)
        children = self._variation.children(workspace.step, brood, block.slots)
        if self.parents is not None:
            self.parents[block.rows] = brood.parents
        return Batch(block.slots, block.rows, children)

    def blocks(self, births: int, drawn: int) -> Iterable[_Block]:
        """They are the same in every step, and are kept unless that takes much memory."""
        variation = self._variation
        size = self._workspace.block
        turn = int(variation.complementary)
        each = variation.matings(births) * variation.siblings if variation.culled else births
        total = len(self._first_rows) * each

        def make(start: int) -> _Block:
            count = min(size, total - start)
            places = np.empty((4, count), np.int64)
            picks = np.empty((count, variation.arity), np.int64)
            _pair(self._first_slots, self._first_rows, each, drawn, variation.siblings, turn, start, places, picks)
            # The pending evaluations keep the slots, and must not keep the rest with them.
            return _Block(places[0].copy(), places[1], places[2], places[3], picks)

        blocks = map(make, range(self._skipped, total, size))
        return self.kept_blocks.setdefault(births, list(blocks)) if total <= _MOST_KEPT else blocks


@kernel
def _pair(
    first_slots: Array,
    first_rows: Array,
    each: int,
    drawn: int,
    siblings: int,
    turn: int,
    start: int,
    places: Array,
    picks: Array,
) -> None:
    """A `_Block` of the children from number `start` on, where each island has `each` children and `drawn` matings."""
    arity, (island, child) = picks.shape[1], divmod(start, each)
    mating, sibling = divmod(child, siblings)
    for i in range(len(picks)):
        places[0, i], places[1, i] = first_slots[island] + child, first_rows[island] + child
        places[2, i], places[3, i] = sibling, island
        which = sibling * turn if sibling < arity else 0
        for j in range(arity):
            picks[i, j] = (island * drawn + mating) * arity + which
            which = which + 1 if which + 1 < arity else 0
        child, sibling = child + 1, sibling + 1
        if child == each:
            island, child, mating, sibling = island + 1, 0, 0, 0
        elif sibling == siblings:
            mating, sibling = mating + 1, 0
