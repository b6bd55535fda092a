"""Taking a step, or part of one, without evaluating anything twice."""

import operator
from collections import deque
from collections.abc import Callable, Iterator
from enum import IntEnum

import numpy as np

from mpiga.core.arrays import Array, Tree
from mpiga.core.errors import Halted
from mpiga.core.population import Batch, Population
from mpiga.evaluation.dispatch import Dispatcher
from mpiga.evaluation.pending import recall
from mpiga.evaluation.policy import Evidence
from mpiga.run.evolution import Evolution
from mpiga.run.interrupts import Interrupts
from mpiga.run.numbering import Numbering


class _Ending(IntEnum):
    DONE = 0
    HALTED = 1
    INTERRUPTED = 2


class Stepper:
    def __init__(self, evolution: Evolution, dispatcher: Dispatcher, interrupts: Interrupts) -> None:
        self.evolution, self.pending, self.interrupts = evolution, dispatcher.pending, interrupts
        self.all_have_dropped = evolution.colony.owners.size == 1  # the step that an error has ended
        self.dispatcher, self._evaluate = dispatcher, dispatcher.evaluate

    def state(self) -> Tree:
        return {}

    def resume(self, state: Tree) -> None:
        pass

    @property
    def needed_from(self) -> int:
        """A checkpoint made now lacks none of the rows that were begun before so many evaluations were complete."""
        return self.evolution.evaluations

    @property
    def is_replaying(self) -> bool:
        """Whether an earlier session has recorded calls of this step or a later one."""
        return self.evolution.step <= self.dispatcher.known.last_step

    def drain(self) -> None:
        """Take in what is still being evaluated."""

    def step(self) -> None:
        with self.interrupts:
            self._evaluate_step()
        self.evolution.advance()
        self.pending.clear()

    def step_together(self) -> None:
        """No owner completes the step unless all can. So a run that must stop in it can still be saved."""
        self.together(self._evaluate_step)
        self.evolution.advance()
        self.pending.clear()

    def _evaluate_step(self) -> None:
        evolution = self.evolution
        batches = self._unfinished(evolution.tell) if self.pending else evolution.ask()
        for batch in self._evaluate(evolution.origin, batches):
            evolution.tell(batch)

    def together(self, work: Callable[[], object]) -> None:
        """If one owner has to drop its work, all raise. One that lacks a control can ask the others for one."""
        policy = self.dispatcher.pool.policy
        ending = _Ending.DONE
        policy.confer = lambda: self._confer(_Ending.DONE, is_waiting=True)[2]
        try:
            with self.interrupts:
                work()
        except KeyboardInterrupt as error:
            ending = _Ending.HALTED if isinstance(error, Halted) else _Ending.INTERRUPTED
        finally:
            policy.confer = None
        while True:
            worst, is_any_waiting, evidence = self._confer(ending, is_waiting=False)
            policy.learn(evidence)
            if not is_any_waiting:
                break
        if worst != _Ending.DONE:
            self.all_have_dropped = True
            raise Halted if worst == _Ending.HALTED else KeyboardInterrupt

    def _confer(self, ending: _Ending, *, is_waiting: bool) -> tuple[_Ending, bool, Evidence]:
        mine = ending, is_waiting, self.dispatcher.pool.policy.evidence
        return self.evolution.colony.owners.agree(mine, lambda a, b: (max(a[0], b[0]), a[1] or b[1], a[2].joined(b[2])))

    def step_within(self, budget: int) -> bool:
        """Make the step's first evaluations, up to the budget. Returns whether they were enough to complete it."""
        colony = self.evolution.colony
        if not colony.is_regular:
            is_enough = self._evaluate_in_waves(budget)
        elif not (is_enough := budget >= colony.line_slots * colony.tile.tiling.shape[0]):
            self._only_evaluate(batch.where(batch.slots < budget) for batch in self._unfinished())
        if is_enough:
            self.step() if colony.owners.size == 1 else self.step_together()
        return is_enough

    def note_pending(self) -> None:
        """Count what has been evaluated of the step toward the best, but put no one through survival."""
        if self.pending:
            table = self.pending.table()
            for batch in self.evolution.ask():
                if known := recall(table, batch)[0]:
                    self.evolution.note(known)

    def _evaluate_in_waves(self, budget: int) -> bool:
        """A candidate gets what is left if all before it take their most. What they leave goes to the next wave."""
        colony = self.evolution.colony
        while True:
            finished: list[Batch] = []
            waiting = list(self._unfinished(finished.append))
            claims = [(np.empty(0, np.int64), np.empty(0, np.int64))]
            claims += [(batch.slots, _column(batch, "spent", 1)) for batch in finished]
            claims += [(batch.slots, _column(batch, "limit", 1)) for batch in waiting]
            numbering, wave = Numbering(colony, *map(np.concatenate, zip(*claims, strict=True))), []
            if numbering.total <= budget:
                return True
            for batch in waiting:
                limit = np.minimum(_column(batch, "limit", 1), budget - numbering.before(batch.slots))
                batch.candidates.columns["limit"] = limit
                wave.append(batch.where(limit > _column(batch, "replayed", 0)))
            if not colony.owners.agree(any(wave), operator.or_):
                return False
            self._only_evaluate(iter(wave))

    def _only_evaluate(self, batches: Iterator[Batch]) -> None:
        self.together(lambda: deque(self._evaluate(self.evolution.origin, filter(None, batches)), maxlen=0))

    def _unfinished(self, finished: Callable[[Batch], None] = lambda _: None) -> Iterator[Batch]:
        """The step's candidates that still need evaluations. The others go to `finished`."""
        table = self.pending.table()
        for batch in self.evolution.ask():
            known, unknown = recall(table, batch)
            is_finished = _column(known, "finished", 1) > 0
            if is_finished.any():
                finished(known.where(is_finished))
            yield from filter(None, (unknown, _to_replay(known.where(~is_finished))))


def _column(batch: Batch, name: str, otherwise: int) -> Array:
    """Only candidates of a run with local search have these."""
    return batch.candidates.columns.get(name, np.full(len(batch), otherwise))


def _to_replay(batch: Batch) -> Batch:
    if batch:
        columns = batch.candidates.columns
        batch.candidates = Population(**columns | {"replay": columns["trace"], "replayed": columns["spent"]})
    return batch
