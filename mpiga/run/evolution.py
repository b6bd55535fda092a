"""A rank's colony, with the count of its steps and the news that it has for rank 0."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.jit import kernel
from mpiga.core.population import Batch, evaluated_genes
from mpiga.core.ranking import FAILED
from mpiga.models import LocalPopulation
from mpiga.run import snapshots
from mpiga.run.census import CensusTaker
from mpiga.run.numbering import Numbering
from mpiga.run.progress import Best, Improvements, Progress, Update, better, stride
from mpiga.run.snapshots import SnapshotTaker
from mpiga.run.sums import tally
from mpiga.spaces.schemata import Schema
from mpiga.storage.rows import Origin

THINS_FRONT_EVERY = 10  # generations; the owners must meet then
_TURNS = 2**17  # more evaluations than a slot can take


class Evolution:
    def __init__(self, colony: LocalPopulation, tracked: Sequence[Schema] | None = None) -> None:
        self.colony, self.ranking, self.steps_per_generation = colony, colony.share.ranking, colony.share.steps
        self.step = 0  # the one under way, and so the number that are complete
        self.evaluations = 0  # in the complete steps, on all ranks
        self.best = Best()  # that this rank knows of, from the complete steps
        self._news = Update()  # of the complete steps since the last meeting
        self._current = Update()  # of the step under way
        self.camera: SnapshotTaker | None = None
        self._census_taker = CensusTaker(tracked, colony.share) if tracked else None
        self._begin()

    @property
    def generation(self) -> int:
        """The last complete one; -1 before the first population is."""
        return (self.step - 1) // self.steps_per_generation

    @property
    def is_between_generations(self) -> bool:
        return (self.step - 1) % self.steps_per_generation == 0 and not self.colony.is_founding

    @property
    def origin(self) -> Origin:
        """Of the step under way."""
        return Origin(self.step, self.evaluations, (self.step - 1) // self.steps_per_generation + 1, self._is_regular)

    def resume(self, steps: int, progress: Progress) -> None:
        self.step, self.evaluations, self.best = steps, int(progress.evaluations), progress.best
        self.colony.prepare(self.step)
        self._begin()

    def ask(self) -> Iterator[Batch]:
        """Begins the step afresh."""
        if self._current.evaluations:
            self._begin()
        return self.colony.ask(self.step)

    def note(self, batch: Batch) -> None:
        """Rank evaluated candidates and count them toward the best."""
        candidates, ranking, news = batch.candidates, self.ranking, self._current
        values, slots, columns = candidates.values, batch.slots, candidates.columns
        merit = candidates.cost = ranking.cost(values)
        owner = turn = None
        if "trace" in columns:
            trace = columns["trace"].reshape(len(slots), -1, ranking.width)
            owner, turn = np.nonzero(np.arange(trace.shape[1]) < columns["spent"][:, None])
            values = trace[owner, turn]
        if owner is not None or ranking.penalty:
            merit = ranking.cost(values, strict=True)
        if not self._is_regular:
            self._spent.append((slots, columns["spent"] if "spent" in columns else np.ones_like(slots)))
        rows = np.empty(len(merit), np.int64)
        found, failures = _scan(merit, self.best.cost if ranking.objectives == 1 else -np.inf, rows)
        news.evaluations += len(merit)
        news.failures += failures
        if ranking.objectives > 1:
            news.front.add(candidates, ranking.costs(values, strict=True), self.step, slots)
        elif found:
            rows = rows[:found]
            owners, turns = (rows, 0) if owner is None or turn is None else (owner[rows], turn[rows])
            numbers = slots[owners] + (self.evaluations + 1) if self._is_regular else slots[owners] * _TURNS + turns
            news.finds.append(Improvements(numbers, merit[rows], values[rows, 0]))
            genes = evaluated_genes(columns)[owners[-1]].copy()
            best = Best(merit[rows[-1]], numbers[-1], self.step, values[rows[-1]].copy(), genes)
            news.best = better(news.best, best)

    def tell(self, batch: Batch) -> None:
        self.note(batch)
        self.colony.tell(self.step, batch)

    def advance(self) -> None:
        """Completes the step, once all its candidates have been told."""
        colony, step = self.colony, self.step
        if self._is_regular:
            news, count = self._current, colony.line_slots * colony.tile.tiling.shape[0]
        else:
            news, count = self._numbered()
        is_a_step = not (colony.is_founding and step)  # fresh values for a stored population are not
        colony.advance(step)
        if news.finds:
            self.best = better(self.best, news.best)
        self._news.absorb(news)
        self.evaluations += count
        self.step += is_a_step
        if is_a_step and step % self.steps_per_generation == 0:
            generation = step // self.steps_per_generation
            self._news.thins_front = generation % THINS_FRONT_EVERY == 0
            if self.camera and snapshots.is_due(generation):
                self._news.snapshots[generation] = self.camera.take()
            if _is_kept(generation):
                self._take_stock(self._news, generation)
        colony.prepare(self.step)
        self._begin()

    def take_news(self) -> Update:
        news, self._news = self._news, Update()
        return news

    def postscript(self) -> Update:
        """What a report adds to the progress after a meeting: the last generation's row, and the unfinished step."""
        news = Update()
        if self.is_between_generations and not _is_kept(self.generation):
            self._take_stock(news, self.generation)
        return news.absorb(self._current if self._is_regular else self._numbered()[0])

    def _begin(self) -> None:
        if self._current.finds or self._current.front:
            self._current = Update()
        self._current.evaluations = self._current.failures = 0
        self._is_regular = self.colony.is_regular
        self._spent: list[tuple[Array, Array]] = []

    def _numbered(self) -> tuple[Update, int]:
        """On all owners together: the step's news with true evaluation numbers, and its count of evaluations."""
        news, nothing = self._current, np.empty(0, np.int64)
        numbering = Numbering(self.colony, *map(np.concatenate, zip((nothing, nothing), *self._spent, strict=True)))

        def true(numbers: Array) -> Array:
            return np.asarray(self.evaluations + 1 + numbers % _TURNS + numbering.before(numbers // _TURNS))

        if news.finds:
            finds = [finds._replace(evaluation=true(finds.evaluation)) for finds in news.finds]
            news = replace(
                news, finds=finds, best=news.best._replace(evaluation=int(true(np.array(news.best.evaluation))))
            )
        return news, numbering.total

    def _take_stock(self, news: Update, generation: int) -> None:
        share = self.colony.share
        if self._census_taker:
            news.censuses[generation] = self._census_taker.take()
        news.tallies[generation] = tally(
            share.population.values, self.ranking.objectives, share.tile.lines, news.evaluations, news.failures
        )


def _is_kept(generation: int) -> bool:
    return generation % stride(generation) == 0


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
