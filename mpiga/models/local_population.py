"""All that lives on one owner: its share of the population, and the searches that work on it."""

import itertools
from collections.abc import Iterator

import numpy as np

from mpiga.algorithms import Algorithm, Search, Workspace
from mpiga.algorithms.variation import Variation
from mpiga.core.arrays import Array
from mpiga.core.population import Batch, Population
from mpiga.core.streams import SAMPLING, keys_for
from mpiga.evaluation.local_search import LocalSearchPlan
from mpiga.models.setup import Setup, empty_population
from mpiga.parallel.comm import Comm


class LocalPopulation:
    """A step is `ask`, then `tell` for all candidates, then `advance`.

    Most steps breed. Others *refill* the population's own rows: with the first population, after a restart, or with
    the same genomes once their values are out of date.
    """

    may_renew = False

    def __init__(self, setup: Setup, owners: Comm) -> None:
        self.setup, self.owners, self.tile = setup, owners, setup.tiling.tile(owners.rank)
        like, algorithms = empty_population(setup.space, setup.ranking, setup.columns), setup.algorithms
        self._local_searches = LocalSearchPlan(algorithms, setup.space, setup.ranking, setup.seed)
        # A block stays in the processor's cache from breeding to survival. Long genomes still come a thousand at a
        # time, up to 16 MB, for the sake of batch objectives.
        row_bytes = setup.space.genome_bytes + self._local_searches.row_bytes
        block = max(min(2**18 // row_bytes, 8192), min(2**24 // row_bytes, 1024), 1)
        slots, offspring = self._capacity()
        self.share = Workspace(
            *(setup.space, setup.ranking, setup.seed, self.tile),
            *(like.blank(self.tile.stored_size), like.blank(offspring)),
            steps=max(algorithm.steps for algorithm in algorithms),
            slots=slots,
            block=block,
            by_pareto=self._ranks_by_pareto(),
            owners=owners,
            objective=setup.objective,
        )
        searches = self._start_searches()  # all of them, so that each rank has the same state to save
        self._searches = [search for search in searches if len(search.lines)]
        self._breeds_regularly = all(a.is_regular for a in algorithms) and (
            len({(a.steps, a.slots) for a in algorithms}) == 1
        )
        self.is_founding = True  # the population has no values, or outdated ones

    def _capacity(self) -> tuple[int, int]:
        """A line's slots in a step, and the rank's rows of offspring."""
        algorithms = self.setup.algorithms
        return max(a.slots for a in algorithms), max(a.room for a in algorithms) * len(self.tile.ys)

    def _ranks_by_pareto(self) -> bool:
        return self.setup.ranking.objectives > 1

    def _start_searches(self) -> list[Search]:
        which = np.arange(self.tile.ys.start, self.tile.ys.stop) % len(self.setup.algorithms)
        numbered = enumerate(self.setup.algorithms)
        return [a.start(self.share, np.flatnonzero(which == i), self._variation(a)) for i, a in numbered]

    def _variation(self, algorithm: Algorithm) -> Variation:
        return Variation(algorithm.crossovers, algorithm.mutations, self.setup.seed)

    @property
    def is_refilling(self) -> bool:
        return self.is_founding

    @property
    def is_regular(self) -> bool:
        """Whether the coming step makes exactly one evaluation in each slot."""
        return not self._local_searches if self.is_refilling else self._breeds_regularly

    @property
    def line_slots(self) -> int:
        """In the coming step, slot j of line i has the number i * line_slots + j."""
        return self.tile.tiling.shape[1] if self.is_refilling else self.share.slots

    @property
    def most_evaluations(self) -> int:
        """Of the coming step and of any later one, on all ranks together."""
        lines, size = self.tile.tiling.shape
        return lines * max(self.line_slots, self.share.slots, size * self.may_renew) * self._local_searches.allowance

    def holds(self, slots: Array) -> Array:
        """Which of these slots of the coming step are this rank's."""
        return np.asarray(self.owner_of(slots, is_refill=self.is_refilling) == self.owners.rank)

    def owner_of(self, slots: Array, *, is_refill: bool) -> Array:
        tiling = self.tile.tiling
        height, width = tiling.shape
        lines, places = np.divmod(slots, width if is_refill else self.share.slots)
        return tiling.owner(np.minimum(lines, height - 1) * width + np.minimum(places, width - 1))

    def prepare(self, step: int) -> None:
        """Called on all owners before a step."""
        for search in () if self.is_refilling else self._searches:
            search.prepare(step)

    def drop_step(self) -> None:
        """Called on all owners when none will complete the step: leave none of its messages under way."""

    def ask(self, step: int) -> Iterator[Batch]:
        """This rank's candidates."""
        if self.is_refilling:
            batches = self._refill(step)
        elif len(self._searches) == 1:
            batches = self._searches[0].breed(step)
        else:
            batches = itertools.chain.from_iterable(search.breed(step) for search in self._searches)
        return (
            (self._prepared(step, batch) for batch in batches) if self.setup.repair or self._local_searches else batches
        )

    def tell(self, step: int, batch: Batch) -> None:
        if self._local_searches:
            self._local_searches.inherit(batch.candidates)
        columns = batch.candidates.columns
        for name, column in self.setup.columns.items():
            if name not in columns:
                columns[name] = column(columns["genes"], step)
        if self.is_refilling:
            self.share.population.put(batch.rows, batch.candidates)
        else:
            self._searches[0].tell(batch)

    def advance(self, step: int) -> None:
        was_founding = self.is_founding
        if self.is_refilling:
            self.is_founding = False
            self._refilled()
        else:
            for search in self._searches:
                search.survive(step)
        if step % self.share.steps == 0 and not (was_founding and step):
            self._end_generation(step // self.share.steps)

    def more_founders(self, step: int) -> Population:
        """Random points beyond the first population."""
        cells = np.arange(min(self.tile.size, self.share.block))
        return self._prepared(step, Batch(cells, cells, Population(genes=self._sample(step, cells)))).candidates

    def flush(self) -> None:
        """Called on all owners when they have met, before a save and at the end: leave no message under way."""
        for search in self._searches:
            search.flush()

    def refresh(self) -> None:
        for search in self._searches:
            search.refresh()

    def _refilled(self) -> None:
        self.share.rank_by_pareto(self.tile.lines)
        for search in self._searches:
            search.restart()

    def _end_generation(self, generation: int) -> None:
        """Where the parts of a model meet."""

    def _refill(self, step: int) -> Iterator[Batch]:
        for start in range(0, self.tile.size, block := self.share.block):
            if batch := self._refill_block(step, self.tile.cells(start, start + block)):
                yield batch

    def _refill_block(self, step: int, cells: Array) -> Batch:
        rows, x0 = self.tile.rows(cells), self.setup.x0
        if step:  # all that they carry stays, but for what evaluation gives
            kept = self.share.population.take(rows)
            return Batch(cells, rows, kept.only(kept.columns.keys() - {"values", "cost", "learned", "signature"}))
        genes, given = self._sample(step, cells), cells[cells < len(x0)]
        genes[: len(given)] = x0[given]
        return Batch(cells, rows, Population(genes=genes))

    def _sample(self, step: int, cells: Array) -> Array:
        return self.setup.sample(step, cells, self.tile.tiling.size)

    def _prepared(self, step: int, batch: Batch) -> Batch:
        if self.setup.repair:
            self.setup.repair(batch.candidates.genes, keys_for(self.setup.seed, SAMPLING, step, batch.slots))
        if self._local_searches:
            generation = max(self.share.generation(step), 0)
            self._local_searches.assign(
                batch, batch.slots // self.line_slots, step, generation, is_first=self.is_refilling
            )
        return batch
