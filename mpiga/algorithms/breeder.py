"""Selection, pairing and variation for all of a search's islands together, so that many small ones cost no more
than one large one."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mpiga.algorithms.search import Search, Workspace
from mpiga.algorithms.shortlists import Leaders
from mpiga.algorithms.variation import RelativeCosts, Variation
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


class _Block(NamedTuple):
    slots: Array
    rows: Array
    sibling: Array
    island: Array  # counted within the search
    picks: Array  # where each child's parents are among those selected


class ParentSelector:
    def __init__(self, search: Search, selections: Sequence[Selection], arity: int, *, distinct: bool) -> None:
        self._share, self._lines, self._islands = search.share, search.lines, search.islands
        self._distinct, places = distinct and arity > 1, [1] * (len(selections) - 1) + [arity - len(selections) + 1]
        self._roles = [(s, SELECTION + i * PURPOSES, places[i], s.memory) for i, s in enumerate(selections)]
        self.leaders: Leaders | None = None
        self.memory = max(selection.memory for selection in selections)
        if self.memory:
            self._past_worst = search.line_state(f"worst_of_{self.memory}", -np.inf, self.memory)

    def mates(self, step: int, cost: Array, pools: Pools, matings: int, steps: int = 1) -> Array:
        """With shape (islands, matings or a few more, parents of a mating). For more steps, `pools` repeats."""
        share, past_worst = self._share, None
        generation = share.generation(step)
        if self.memory:  # the oldest entry has left the window, which this generation's worst joins
            window = np.delete(self._past_worst[self._lines], generation % self.memory, axis=1)
            past_worst = window.max(axis=1, initial=-np.inf)
        drawn, parts = matings + SPARE_GROUPS * (self._distinct and matings < 2), []
        leaders = self.leaders.holding(cost) if self.leaders else None
        for selection, purpose, places, remembers in self._roles:
            keys = keys_for(share.seed, purpose, step, self._islands, steps)
            contenders = Contenders(cost, pools, keys, past_worst if remembers else None, leaders)
            parts.append(selection.at(generation).select(contenders, drawn * places).reshape(len(keys), drawn, places))
        chosen = np.concatenate(parts, axis=2) if len(parts) > 1 else parts[0]
        if self._distinct:
            make_distinct(chosen, *pools, keys, matings)
        return chosen

    def remember(self, step: int, cost: Array, pools: Pools) -> None:
        """Call it before survival changes the population."""
        if self.memory and self._share.begins_generation(step):
            self._past_worst[self._lines, self._share.generation(step) % self.memory] = grade(cost, pools).worst


class Nursery:
    """Makes the children of chosen parents. Each island's have consecutive slots, and rows of the offspring."""

    def __init__(
        self, share: Workspace, variation: Variation, first_slots: Array, first_rows: Array, skipped: int = 0
    ) -> None:
        self._share, self._variation, self._first_slots, self._first_rows = share, variation, first_slots, first_rows
        self._skipped = skipped  # the first children, which another rank makes
        self._kept_blocks: dict[int, list[_Block]] = {}
        # If it is set, each child's parents are noted here, by its row of the offspring.
        self.parents: Array | None = None

    def children(
        self, step: int, births: int, population: Population, chosen: Array, standing: RelativeCosts | None
    ) -> Iterator[Batch]:
        share, variation, generation = self._share, self._variation, self._share.generation(step)
        blocks = self._kept_blocks.get(births) or self._blocks(births, chosen.shape[1])
        for slots, rows, sibling, island, picks in blocks:
            brood = Brood(share.space, population, chosen.take(picks), sibling, generation)
            if standing:
                brood.inferiority = standing.of(population.cost[brood.parents[:, 0]], island)
            children = variation.children(step, brood, slots)
            if self.parents is not None:
                self.parents[rows] = brood.parents
            yield Batch(slots, rows, children)

    def _blocks(self, births: int, drawn: int) -> Iterable[_Block]:
        """They are the same in every step, and are kept unless that takes much memory."""
        variation, block = self._variation, self._share.block
        siblings, turn = variation.siblings, int(variation.complementary)
        each = variation.matings(births) * siblings if variation.culled else births
        total = len(self._first_rows) * each

        def make(start: int) -> _Block:
            count = min(block, total - start)
            places, picks = np.empty((4, count), np.int64), np.empty((count, variation.arity), np.int64)
            _pair(self._first_slots, self._first_rows, each, drawn, siblings, turn, start, places, picks)
            # The pending evaluations keep the slots, and must not keep the rest with them.
            return _Block(places[0].copy(), places[1], places[2], places[3], picks)

        blocks = map(make, range(self._skipped, total, block))
        return self._kept_blocks.setdefault(births, list(blocks)) if total <= _MOST_KEPT else blocks


class Breeder(Nursery):
    """For islands that are whole on this rank."""

    def __init__(
        self, search: Search, selections: Sequence[Selection], variation: Variation, *, distinct: bool
    ) -> None:
        share, self._pools = search.share, search.pools
        super().__init__(share, variation, search.islands * share.slots, search.lines * share.room)
        self._selector = ParentSelector(search, selections, variation.arity, distinct=distinct)

    def breed(self, step: int, births: int) -> Iterator[Batch]:
        population = self._share.population
        standing = RelativeCosts(population.cost, self._pools) if self._variation.reads_standing else None
        return self.children(step, births, population, self.mates(step, births), standing)

    def consult(self, leaders: Leaders | None) -> None:
        self._selector.leaders = leaders

    def mates(self, step: int, births: int, steps: int = 1) -> Array:
        pools = self._pools if steps == 1 else Pools(np.tile(self._pools.anchors, steps), self._pools.offsets)
        return self._selector.mates(step, self._share.population.cost, pools, self._variation.matings(births), steps)

    def born(self, births: int) -> Array:
        """Once they are told: the children's rows of the offspring, with shape (islands, births)."""
        siblings, culled = self._variation.siblings, self._variation.culled
        if not culled:
            return Pools(self._first_rows, np.arange(births)).rows
        eldest = self._first_rows[:, None] + np.arange(self._variation.matings(births)) * siblings
        kept = extremes.best(self._share.offspring.cost, Pools(eldest.ravel(), np.arange(siblings)), siblings - culled)
        return kept.reshape(len(eldest), -1)[:, :births].copy()

    def remember(self, step: int) -> None:
        if self._selector.memory:
            self._selector.remember(step, self._share.population.cost, self._pools)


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
