"""A rank's search, with the count of its steps and the news that it has for the record."""

from collections.abc import Iterator

import numpy as np

from mpiga.algorithms import Search
from mpiga.arrays import Array
from mpiga.jit import kernel
from mpiga.population import Batch
from mpiga.ranking import FAILED, Ranking
from mpiga.run.record import Best, Finds, News, Record, better, stride
from mpiga.run.tally import tally


class Evolution:
    def __init__(self, search: Search, ranking: Ranking) -> None:
        self.search, self.ranking = search, ranking
        self.step = 0  # the one under way, and so the number that are complete
        self.evaluations = 0  # in the complete steps, on all ranks
        self.best = Best()  # that this rank knows of, from the complete steps
        self._news = News()  # of the complete steps since the last meeting
        self._current = News()  # of the step under way

    def resume(self, steps: int, record: Record) -> None:
        self.step, self.evaluations, self.best = steps, int(record.evaluations), record.best

    def ask(self) -> Iterator[Batch]:
        """Begins the step afresh."""
        self._current = News()
        return self.search.ask(self.step)

    def note(self, batch: Batch) -> None:
        """Rank evaluated candidates and count them toward the best."""
        candidates, news = batch.candidates, self._current
        cost = candidates.cost = self.ranking.cost(candidates.values)
        rows = np.empty(len(cost), np.int64)
        found, failures = _scan(cost, self.best.cost, rows)
        news.evaluations += len(cost)
        news.failures += failures
        if found:
            rows, last = rows[:found], rows[found - 1]
            finds = Finds(batch.slots[rows] + (self.evaluations + 1), cost[rows], candidates.values[rows, 0])
            news.finds.append(finds)
            best = Best(finds.cost[-1], finds.evaluation[-1], self.step, finds.fun[-1], candidates.genes[last].copy())
            news.best = better(news.best, best)

    def tell(self, batch: Batch) -> None:
        self.note(batch)
        self.search.tell(self.step, batch)

    def advance(self) -> None:
        """Completes the step, once all its candidates have been told."""
        step = self.step
        self.search.advance(step)
        self.best = better(self.best, self._current.best)
        self._news.absorb(self._current)
        self._current = News()
        if _is_kept(step):
            self._news.tallies[step] = self._tally(self._news)
        self.evaluations += self.search.step_size(step)
        self.step += 1

    def take_news(self) -> News:
        news, self._news = self._news, News()
        return news

    def postscript(self) -> News:
        """What a report adds to the record after a meeting: the last step's row, and the unfinished step."""
        news = News()
        if self.step and not _is_kept(self.step - 1):
            news.tallies[self.step - 1] = self._tally(news)
        return news.absorb(self._current)

    def _tally(self, news: News) -> Array:
        return tally(self.search.population.values, self.search.tile.lines, news.evaluations, news.failures)


def _is_kept(step: int) -> bool:
    return step % stride(step) == 0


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
