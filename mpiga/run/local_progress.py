"""What one owner's evaluations have found since it last told rank 0."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.jit import kernel
from mpiga.core.population import Batch, evaluated_genes
from mpiga.core.ranking import FAILED
from mpiga.models import LocalPopulation
from mpiga.run import snapshots, sums
from mpiga.run.census import CensusTaker
from mpiga.run.front import THINS_FRONT_EVERY
from mpiga.run.numbering import Numbering
from mpiga.run.progress import ROWS, Best, Improvements, Progress, Update, better, stride
from mpiga.run.snapshots import SnapshotTaker
from mpiga.spaces.schemata import Schema
from mpiga.storage.rows import Origin

_TURNS = 2**17  # No slot takes so many evaluations.


class LocalProgress:
    """A step's evaluations are kept apart until it is complete, since it may yet be dropped."""

    def __init__(self, search: LocalPopulation, tracked: Sequence[Schema] | None = None) -> None:
        self.evaluations = 0  # This counts the complete steps, on all ranks.
        self.best = Best()  # This is the best that this rank knows of in the complete steps.
        self.snapshot_taker: SnapshotTaker | None = None
        self._search = search
        self._ranking = search.workspace.ranking
        self._complete = Update()
        self._current = Update()
        self._census_taker = CensusTaker(tracked, search.workspace) if tracked else None
        self.begin_step()

    def resume(self, progress: Progress) -> None:
        self.evaluations = int(progress.evaluations)
        self.best = progress.best
        self.begin_step()

    def begin_step(self) -> None:
        """Forgets whatever has been added of the search's present step."""
        search = self._search
        if self._current.finds or self._current.front:
            self._current = Update()
        self._current.evaluations = 0
        self._current.failures = 0
        self._spent: list[tuple[Array, Array]] = []
        self._line_slots = search.line_slots
        self._step_evaluations = search.step_evaluations
        generation = search.workspace.generation + 1
        # The count is below 0 while a first population has reused points to come.
        is_numbered = search.step_evaluations > 0 and self.evaluations >= 0
        self.origin = Origin(search.step, max(self.evaluations, 0), generation, is_numbered)

    def add(self, results: Batch) -> None:
        ranking = self._ranking
        update = self._current
        slots = results.slots
        columns = vars(results.candidates)
        values = columns["values"]
        cost = columns["cost"]
        candidate = turn = None
        if "trace" in columns:
            trace = columns["trace"].reshape(len(slots), -1, ranking.width)
            candidate, turn = np.nonzero(np.arange(trace.shape[1]) < columns["spent"][:, None])
            values = trace[candidate, turn]
        if candidate is not None or ranking.penalty:
            cost = ranking.cost(values, strict=True)
        if not self._step_evaluations:
            self._spent.append((slots, columns["spent"] if "spent" in columns else np.ones_like(slots)))
        rows = np.empty(len(cost), np.int64)
        found, failures = _scan(cost, self.best.cost if ranking.objectives == 1 else -np.inf, rows)
        update.evaluations += len(cost)
        update.failures += failures
        if ranking.objectives > 1:
            update.front.add(results.candidates, ranking.costs(values, strict=True), self.origin.step, slots)
        elif found:
            rows = rows[:found]
            places, turns = (rows, 0) if candidate is None or turn is None else (candidate[rows], turn[rows])
            # In an irregular step, the true numbers are known only at its end.
            numbers = (
                slots[places] + (self.evaluations + 1) if self._step_evaluations else slots[places] * _TURNS + turns
            )
            update.finds.append(Improvements(numbers, cost[rows], values[rows, 0]))
            genes = evaluated_genes(columns)[places[-1]].copy()
            best = Best(cost[rows[-1]], numbers[-1], self.origin.step, values[rows[-1]].copy(), genes)
            update.best = better(update.best, best)

    def count_unfinished(self, results: Iterable[Batch]) -> None:
        """These are all that has been evaluated of the present step. The search need not have been told of them."""
        self.begin_step()
        for batch in results:
            batch.candidates.cost = self._ranking.cost(batch.candidates.values)
            self.add(batch)

    def advance(self) -> None:
        """All owners call this together, once the search has advanced."""
        search = self._search
        step = self.origin.step
        update, count = (self._current, self._step_evaluations) if self._step_evaluations else self._numbered()
        if update.finds or update.front:
            self.best = better(self.best, update.best)
            self._complete.absorb(update)
            self._current = Update()
        else:  # Most steps bring nothing but their counts.
            self._complete.evaluations += update.evaluations
            self._complete.failures += update.failures
        self.evaluations += count
        generation, phase = divmod(step, search.workspace.steps_per_generation)
        if search.step > step and phase == 0:
            self._complete.thins_front = generation % THINS_FRONT_EVERY == 0
            if self.snapshot_taker and snapshots.is_due(generation):
                self._complete.snapshots[generation] = self.snapshot_taker.take()
            if generation < ROWS or generation % stride(generation) == 0:
                self._add_to_history(self._complete, generation)
        self.begin_step()

    def take_update(self) -> Update:
        update = self._complete
        self._complete = Update()
        return update

    def remainder(self) -> Update:
        """What a report adds to the updates so far: the last generation's row, and the unfinished step."""
        update = Update()
        generation = self._search.generation
        if self._search.is_between_generations and generation % stride(generation):
            self._add_to_history(update, generation)
        return update.absorb(self._current if self._step_evaluations else self._numbered()[0])

    def _numbered(self) -> tuple[Update, int]:
        """On all owners together: the step's update with true evaluation numbers, and its count of evaluations."""
        update = self._current
        numbering = Numbering(self._search, self._line_slots, self._spent)

        def true(numbers: Array) -> Array:
            return np.asarray(self.evaluations + 1 + numbers % _TURNS + numbering.before(numbers // _TURNS))

        if update.finds:
            finds = [finds._replace(evaluation=true(finds.evaluation)) for finds in update.finds]
            best = update.best._replace(evaluation=int(true(np.array(update.best.evaluation))))
            update = replace(update, finds=finds, best=best)
        return update, numbering.total

    def _add_to_history(self, update: Update, generation: int) -> None:
        workspace = self._search.workspace
        if self._census_taker:
            update.censuses[generation] = self._census_taker.take()
        lines = workspace.tile.lines
        row = update.tallies[generation] = np.zeros((self._ranking.objectives, sums.WIDTH), np.int64)
        row[0, sums.EVALUATIONS] = update.evaluations
        row[0, sums.FAILURES] = update.failures
        sums.add_up(workspace.population.values, lines.anchors, len(lines.offsets), row)


@kernel
def _scan(cost: Array, to_beat: float, rows: Array) -> tuple[int, int]:
    """Lists the rows that beat all before them. Returns their count, and that of failures."""
    failures = winners = 0
    for i in range(len(cost)):
        failures += cost[i] == FAILED
        winners += cost[i] < to_beat
    found = 0
    for i in range(len(cost) if winners else 0):
        if cost[i] < to_beat:
            rows[found], to_beat = i, cost[i]
            found += 1
    return found, failures
