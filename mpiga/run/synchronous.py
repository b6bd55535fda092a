"""Workers that evaluate a whole step, or as much of it as the budget allows, and nothing twice."""

import itertools
import operator
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from mpiga.core.arrays import Array, Tree
from mpiga.core.population import Batch, Population
from mpiga.evaluation.dispatch import Dispatcher
from mpiga.evaluation.pending import recall
from mpiga.models import LocalPopulation
from mpiga.run.interrupts import Interrupts
from mpiga.run.local_progress import LocalProgress
from mpiga.run.numbering import Numbering
from mpiga.run.together import Together


class BudgetSpent(Exception):
    """All owners raise this when the budget ends inside a step. What they have evaluated of it stays pending."""


class SynchronousWorkers:
    def __init__(
        self, search: LocalPopulation, progress: LocalProgress, dispatcher: Dispatcher, interrupts: Interrupts
    ) -> None:
        self.dispatcher = dispatcher
        self.together = Together(search.owners, dispatcher.pool.policy, interrupts)
        # The stop check sets these three.
        self.is_draining = False  # They take no more candidates.
        self.works_together = False
        self.budget: int | None = None  # It is set only if the coming step may cost more.
        self._search = search
        self._progress = progress
        self._interrupts = interrupts
        self._pending = dispatcher.pending
        self._candidates: Iterator[Batch] = iter(())
        self._is_step_too_long = False

    def submit(self, candidates: Iterator[Batch]) -> None:
        self._candidates = candidates
        if self.budget is None:
            return
        self._is_step_too_long = self.budget < self._search.step_evaluations
        if not self._search.step_evaluations:
            self._evaluate_in_waves(self.budget)

    def collect(self) -> Iterable[Batch]:
        if not (self._pending.entries or self._is_step_too_long):
            return self.dispatcher.evaluate(self._progress.origin, self._candidates)
        finished: list[Batch] = []
        waiting = self._unfinished(self._candidates, finished)
        if not self._is_step_too_long:
            return itertools.chain(self.dispatcher.evaluate(self._progress.origin, waiting), finished)
        affordable = filter(None, (batch.where(batch.slots < self.budget) for batch in waiting))
        # The search is told nothing of a step that cannot be completed.
        return filter(lambda _: False, self.dispatcher.evaluate(self._progress.origin, affordable))

    def __enter__(self) -> None:
        if self.works_together:
            self.together.__enter__()
        self._interrupts.is_allowed = True

    def __exit__(self, *details: Any) -> None:
        self._interrupts.is_allowed = False
        if self.works_together:
            self.together.__exit__(*details)
        if details[0] is None:
            if self._is_step_too_long:
                raise BudgetSpent
            self._pending.entries.clear()

    @property
    def are_busy(self) -> bool:
        """Between two turns of the loop."""
        return False

    def count_pending(self) -> None:
        """Counts what has been evaluated of an unfinished step toward the best."""
        if self._pending.entries:
            table = self._pending.table()
            self._progress.count_unfinished(filter(None, (recall(table, batch)[0] for batch in self._search.ask())))

    def state(self) -> Tree:
        """A checkpoint made now lacks no row that was begun before `needed_from` evaluations were complete."""
        return {"needed_from": self._progress.evaluations}

    def resume(self, state: Tree) -> None:
        """The search has been resumed already. Without a checkpoint the state is empty, but there may be a record."""

    @property
    def is_replaying(self) -> bool:
        """Whether an earlier session has recorded calls of this step or a later one."""
        return self._search.step <= self.dispatcher.known.last_step

    def _evaluate_in_waves(self, budget: int) -> None:
        """A candidate gets what is left if all before it take their most. What they leave goes to the next wave."""
        search = self._search
        while True:
            finished: list[Batch] = []
            waiting = list(self._unfinished(self._candidates, finished))
            self._candidates = search.ask()
            claims = [(batch.slots, _column(batch, "spent", 1)) for batch in finished]
            claims += [(batch.slots, _column(batch, "limit", 1)) for batch in waiting]
            numbering = Numbering(search, search.line_slots, claims)
            if numbering.total <= budget:
                return
            wave = []
            for batch in waiting:
                limit = np.minimum(_column(batch, "limit", 1), budget - numbering.before(batch.slots))
                batch.candidates.columns["limit"] = limit
                wave.append(batch.where(limit > _column(batch, "replayed", 0)))
            if not search.owners.agree(any(wave), operator.or_):
                raise BudgetSpent
            with self.together:
                deque(self.dispatcher.evaluate(self._progress.origin, filter(None, wave)), maxlen=0)

    def _unfinished(self, candidates: Iterator[Batch], finished: list[Batch]) -> Iterator[Batch]:
        """Those that still need evaluations. The others are added to `finished`."""
        table = self._pending.table()
        for batch in candidates:
            known, unknown = recall(table, batch)
            is_finished = _column(known, "finished", 1) > 0
            if is_finished.any():
                finished.append(known.where(is_finished))
            yield from filter(None, (unknown, _to_replay(known.where(~is_finished))))


def _column(batch: Batch, name: str, otherwise: int) -> Array:
    """Only candidates of a run with local search have these."""
    return batch.candidates.columns.get(name, np.full(len(batch), otherwise))


def _to_replay(batch: Batch) -> Batch:
    if batch:
        columns = batch.candidates.columns
        batch.candidates = Population(**columns | {"replay": columns["trace"], "replayed": columns["spent"]})
    return batch
