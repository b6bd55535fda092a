"""One owner's part of the population, and the strategies that work on it."""

import itertools
from collections.abc import Iterator, Mapping

import numpy as np

from mpiga.algorithms import Results, Strategy
from mpiga.algorithms.local_search_plan import LocalSearchPlan
from mpiga.algorithms.per_island import started
from mpiga.algorithms.vectorized import Vectorized
from mpiga.algorithms.workspace import Workspace
from mpiga.core.arrays import Array, Table
from mpiga.core.population import Batch, Population
from mpiga.core.streams import SAMPLING, keys_for
from mpiga.models.setup import Setup, empty_population
from mpiga.parallel.comm import Comm


class LocalPopulation:
    """A step is `ask`, then `tell` for all candidates in any order, then `advance`.

    Most steps breed. Others *refill* the population's own rows: with the first population, after a restart, or with
    the same genomes once their values are out of date. Until `advance`, a step of either kind can be dropped, and
    asking for it again gives the same candidates.
    """

    may_refill = False  # It may do so in the course of the search.
    refills_all_rows = True
    is_asynchronous = False

    def __init__(self, setup: Setup, owners: Comm) -> None:
        self.setup = setup
        self.owners = owners
        self.tile = setup.tiling.tile(owners.rank)
        self.step = 0  # It is the one under way, and so the number that are complete.
        self.is_founding = True  # The population has no values, or outdated ones.
        self.is_refilling = True
        self.state: Table = {}  # This is the model's own, with a row for each line.
        self.reused: Population | None = None  # The strategies learn of these before the first population.
        algorithms = setup.algorithms
        self._local_searches = LocalSearchPlan(algorithms, setup.space, setup.ranking, setup.seed)
        self._learns = bool(self._local_searches)
        self._needs_completing = self._learns or bool(setup.columns)
        self.workspace = self._new_workspace()
        self._results = Results(self.workspace, self.workspace.offspring, are_own=True)
        self._strategies = self._start_strategies()
        self._births = [(strategy, *_births_of(algorithms[number])) for strategy, number in self._numbered_strategies()]
        are_alike = len({(algorithm.steps_per_generation, algorithm.slots) for algorithm in algorithms}) == 1
        self._breeds_regularly = are_alike and all(algorithm.is_regular for algorithm in algorithms)
        self._is_sharded = any(strategy.is_sharded for strategy in self._strategies)
        self._are_steps_alike = self.workspace.steps_per_generation == 1 and not self._is_sharded
        self._begin_step()

    @property
    def generation(self) -> int:
        """The last complete one; -1 before the first population is."""
        return (self.step - 1) // self.workspace.steps_per_generation

    @property
    def is_between_generations(self) -> bool:
        return (self.step - 1) % self.workspace.steps_per_generation == 0 and not self.is_founding

    @property
    def most_evaluations(self) -> int:
        """Of the coming step and of any later one, on all ranks together."""
        lines, size = self.tile.tiling.shape
        slots = max(self.line_slots, self.workspace.slots, size * self.may_refill)
        return lines * slots * self._local_searches.allowance

    def ask(self) -> Iterator[Batch]:
        """This rank's candidates."""
        if self.is_refilling:
            batches = self._refill()
        else:
            batches = itertools.chain(*[strategy.ask(births) for strategy, births in self._turns])
        return map(self._prepared, batches) if self.setup.repair or self._learns else batches

    def tell(self, batch: Batch) -> None:
        batch.candidates.cost = self.setup.ranking.cost(batch.candidates.values)
        if self._needs_completing:
            self._complete(batch)
        target = self.workspace.population if self.is_refilling else self.workspace.offspring
        target.put(batch.rows, batch.candidates)

    def advance(self) -> None:
        """Completes the step. All owners call this together."""
        workspace = self.workspace
        workspace.is_consistent = False
        is_renewal = self.is_founding and self.step > 0  # New values for a stored population make no step.
        was_refilling = self.is_refilling
        if was_refilling:
            self._end_refill()
        else:
            results = self._results
            results.individuals = workspace.offspring
            for strategy, births in self._turns:
                results.births = births
                strategy.tell(results)
            if self._interval and self.step % self._interval == 0:
                self._exchange(self.step // workspace.steps_per_generation)
        if not is_renewal:
            self.step += 1
        if self._are_steps_alike and not (was_refilling or self.is_refilling):
            workspace.step = self.step
            workspace.generation += 1
        else:
            self._begin_step()
        workspace.is_consistent = True

    def drop_step(self) -> None:
        """All owners call this when none will complete the step, so that none of its messages stays under way."""

    def flush(self) -> None:
        """All owners call this before a save and at the end, so that no message stays under way."""

    def strategy_states(self) -> dict[int, Table]:
        """By island, for those that have any."""
        return {i: state for strategy in self._strategies for i, state in strategy.saved_states().items() if state}

    def resume(self, step: int, strategy_states: Mapping[int, Table], *, is_founding: bool) -> None:
        """All owners call this once their rows and their `state` have been filled from a checkpoint."""
        self.step = step
        self.is_founding = is_founding
        self.is_refilling = is_founding or self._awaits_refill()
        for strategy in self._strategies:
            strategy.restore(strategy_states)
        self._begin_step()

    def introduce(self, individuals: Population) -> None:
        """Tells the first island's strategy of genomes that have their values from elsewhere."""
        individuals.cost = self.setup.ranking.cost(individuals.values)
        self._strategies[0].introduce(individuals, np.zeros(len(individuals), np.int64))

    def holds(self, slots: Array) -> Array:
        """Which of these slots of the coming step are this rank's."""
        return np.asarray(self.owner_of(slots, is_refill=self.is_refilling) == self.owners.rank)

    def owner_of(self, slots: Array, *, is_refill: bool) -> Array:
        tiling = self.tile.tiling
        height, width = tiling.shape
        lines, places = np.divmod(slots, width if is_refill else self.workspace.slots)
        return tiling.owner(np.minimum(lines, height - 1) * width + np.minimum(places, width - 1))

    # What a model may change.

    _interval = 0  # After every so many steps, the parts of the model exchange individuals.

    def _exchange(self, generation: int) -> None:
        raise NotImplementedError

    def _capacity(self) -> tuple[int, int]:
        """A line's slots in a step, and its rows of offspring."""
        algorithms = self.setup.algorithms
        is_sliced = self.tile.tiling.splits[1] > 1
        rows = self.tile.stored_shape[1] if is_sliced else max(algorithm.offspring_rows for algorithm in algorithms)
        return max(algorithm.slots for algorithm in algorithms), rows

    def _ranks_by_pareto(self) -> bool:
        return self.setup.ranking.objectives > 1

    def _start_strategies(self) -> list[Vectorized]:
        algorithms = self.setup.algorithms
        numbers = np.array(self.tile.ys) % len(algorithms)
        return [started(algorithms[n], self.workspace, np.flatnonzero(numbers == n)) for n in np.unique(numbers)]

    def _awaits_refill(self) -> bool:
        """Whether the saved `state` says that the coming step refills the population."""
        return False

    def _complete(self, batch: Batch) -> None:
        """Gives candidates that have a cost all the other columns of the population."""
        candidates = batch.candidates
        if self._learns:
            self._local_searches.inherit(candidates)
        columns = vars(candidates)
        for name, column in self.setup.columns.items():
            if name not in columns:
                columns[name] = column(candidates.genes, self.step)

    def _end_refill(self) -> None:
        """The strategies begin anew, from the population as it now is."""
        self.is_founding = False
        self.is_refilling = False
        workspace = self.workspace
        workspace.rank_by_pareto(self.tile.lines)
        lines = np.arange(len(workspace.population)) // self.tile.stored_shape[1]
        for strategy in self._strategies:
            if self.step:
                strategy.restart()
            elif self.reused:  # The islands share them.
                self.reused.cost = workspace.ranking.cost(self.reused.values)
                islands = np.arange(len(self.reused)) % self.tile.tiling.shape[0]
                strategy.introduce(self.reused, islands - self.tile.ys.start)
            strategy.introduce(workspace.population, lines)
        self.reused = None

    def _refill_block(self, cells: Array) -> Batch:
        rows = self.tile.rows(cells)
        if self.step:  # All that they carry stays, but for what evaluation gives.
            kept = self.workspace.population.take(rows)
            return Batch(cells, rows, kept.only(kept.columns.keys() - {"values", "cost", "learned", "signature"}))
        genes = self._sample(cells)
        given = cells[cells < len(self.setup.x0)]
        genes[: len(given)] = self.setup.x0[given]
        return Batch(cells, rows, Population(genes=genes))

    def _sample(self, cells: Array) -> Array:
        return self.setup.sample(self.step, cells, self.tile.tiling.size)

    # What all models share.

    def _new_workspace(self) -> Workspace:
        setup = self.setup
        like = empty_population(setup.space, setup.ranking, setup.columns)
        # A block stays in the processor's cache from breeding to survival. Long genomes still come a thousand at a
        # time, up to 16 MB, for the sake of batch objectives.
        row_bytes = setup.space.genome_bytes + self._local_searches.row_bytes
        block = max(min(2**18 // row_bytes, 8192), min(2**24 // row_bytes, 1024), 1)
        slots, offspring_rows = self._capacity()
        return Workspace(
            space=setup.space,
            ranking=setup.ranking,
            seed=setup.seed,
            tile=self.tile,
            owners=self.owners,
            objective=setup.objective,
            population=like.blank(self.tile.stored_size),
            offspring=like.blank(offspring_rows * self.tile.stored_shape[0]),
            offspring_rows=offspring_rows,
            slots=slots,
            steps_per_generation=max(algorithm.steps_per_generation for algorithm in setup.algorithms),
            block=block,
            by_pareto=self._ranks_by_pareto(),
            is_asynchronous=self.is_asynchronous,
            has_x0=len(setup.x0) > 0,
        )

    def _numbered_strategies(self) -> Iterator[tuple[Vectorized, int]]:
        """With the number of each one's algorithm."""
        for strategy in self._strategies:
            yield strategy, int(strategy.islands[0]) % len(self.setup.algorithms)

    def _begin_step(self) -> None:
        workspace = self.workspace
        workspace.step = self.step
        workspace.generation, phase = divmod(self.step - 1, workspace.steps_per_generation)
        workspace.begins_generation = phase == 0
        # A strategy rests once its generation is complete, while another island's may take more steps.
        self._turns = [
            (strategy, min(births, left))
            for strategy, births, per_generation in self._births
            if (left := per_generation - phase * births) > 0
        ]
        lines, size = self.tile.tiling.shape
        if self.is_refilling:
            self.line_slots = size  # Slot j of line i has the number i * line_slots + j.
            is_regular = not self._learns and (self.is_founding or self.refills_all_rows)
        else:
            self.line_slots = workspace.slots
            is_regular = self._breeds_regularly
            for strategy in self._strategies if self._is_sharded else ():
                strategy.prepare()
        # So many come before the next `advance`. It is 0 unless each slot takes exactly one.
        self.step_evaluations = lines * self.line_slots * is_regular

    def _refill(self) -> Iterator[Batch]:
        block = self.workspace.block
        for start in range(0, self.tile.size, block):
            if batch := self._refill_block(self.tile.cells(start, start + block)):
                yield batch

    def _prepared(self, batch: Batch) -> Batch:
        workspace = self.workspace
        if self.setup.repair:
            self.setup.repair(batch.candidates.genes, keys_for(workspace.seed, SAMPLING, workspace.step, batch.slots))
        if self._learns:
            lines = batch.slots // self.line_slots
            generation = max(workspace.generation, 0)
            self._local_searches.assign(batch, lines, self.step, generation, is_first=self.is_refilling)
        return batch


def _births_of(algorithm: Strategy) -> tuple[int, int]:
    return algorithm.births, algorithm.births_per_generation
