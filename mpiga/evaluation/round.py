"""One round: candidates go to whichever rank is free, in chunks that are sized from their measured cost."""

import math
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.population import Population
from mpiga.evaluation.chunk import Chunk, Orders
from mpiga.storage.rows import Origin

if TYPE_CHECKING:
    from mpiga.evaluation.dispatch import Dispatcher

_SHORTEST_CHUNK = 150e-6  # seconds
_LONGEST_CHUNK = 50e-3
_CHUNK_BYTES = 2**22


class Round:
    """The evaluation of one set of candidates by a master and its workers.

    Its *rows* are the candidates in the first scenario, then in the second, and so on.
    """

    def __init__(self, dispatcher: Dispatcher, origin: Origin, inputs: Population, cost: float) -> None:
        self.cost = cost
        self._dispatcher = dispatcher
        self._evaluator = dispatcher.evaluator
        self._origin = origin
        self._inputs = inputs.only(self._evaluator.inputs.columns)
        self._count = len(self._inputs)
        self._is_done = np.zeros(self._evaluator.parts * self._count, bool)
        self.outputs = self._evaluator.blank(len(self._is_done))
        self._rows = self._rows_to_evaluate()
        self._left = len(self._rows)
        self._most_rows = _CHUNK_BYTES // self._inputs.row_bytes
        self._handed_out = 0
        self._evaluated = 0
        self._seconds = 0.0
        self._is_first = cost == math.inf
        self._workers = len(dispatcher.pool.workers)
        self.master_works = master_should_work(len(self._rows), self._workers)
        self._ranks = self._workers + self.master_works

    def __enter__(self) -> Self:
        if self._left:
            self._dispatcher.begin_checks(self._origin)
        return self

    def __exit__(self, error_type: Any, *_: Any) -> None:
        if error_type:
            self._rescue()

    @property
    def is_open(self) -> bool:
        checks = self._dispatcher.checks
        return bool(self._left or (checks.has_begun and checks.undecided))

    def _rows_to_evaluate(self) -> Array:
        """The others are in the record, and get their values here and now."""
        known = self._dispatcher.known.of(self._origin.step, self._inputs)
        for scenario in range(self._evaluator.parts if known else 0):
            origin = self._origin._replace(scenario=scenario)
            candidates = np.flatnonzero(self._evaluator.needs_no_call(origin, self._inputs, known))
            outputs = self._evaluator.blank(len(candidates))
            self._evaluator.work(origin, self._inputs.take(candidates), outputs, Orders(known=known))
            self.outputs[scenario * self._count + candidates] = outputs
            self._is_done[scenario * self._count + candidates] = True
        return np.flatnonzero(~self._is_done)

    def take(self, chunk: Chunk) -> None:
        dispatcher = self._dispatcher
        if chunk.probe:
            dispatcher.take_check(chunk)
            if dispatcher.checks.show_change:  # The resume will be refused, so no more work is wanted.
                dispatcher.pool.halt()
            return
        assert chunk.outputs is not None
        self._left -= len(chunk.label)
        self.outputs[chunk.label] = chunk.outputs
        self._is_done[chunk.label] = True
        report = chunk.report
        # A failure may be far quicker than a success. Chunks that were sized by it could hold hours of work.
        is_typical = not (report.calls and report.last_failures and dispatcher.pool.policy.controls)
        if report.evaluated and is_typical:
            self._seconds += report.seconds
            self._evaluated += report.evaluated
            self.cost = max(self._seconds / self._evaluated, 1e-12)

    def _rescue(self) -> None:
        dispatcher = self._dispatcher
        is_done = self._is_done.reshape(-1, self._count)
        is_whole = is_done.all(axis=0)
        whole = self._evaluator.joined(self.outputs.take(np.flatnonzero(is_done & is_whole)))
        dispatcher.pending.add(self._inputs.slot[is_whole], whole)
        chunk = dispatcher.pool.ended_here
        if chunk and chunk.inputs is not None and chunk.outputs is not None and len(is_done) == 1:
            rows = self._evaluator.worth_keeping(chunk.outputs)
            dispatcher.pending.add(chunk.inputs.slot[rows], self._evaluator.joined(chunk.outputs.take(rows)))

    def supply(self, for_master: bool, in_reserve: bool) -> Chunk | None:
        waiting = len(self._rows) - self._handed_out
        if not waiting or (in_reserve and not self._wants_reserve(waiting)):
            return None
        rows = self._rows[self._handed_out :][: max(1, self._chunk_size(waiting, for_master=for_master))]
        scenario = int(rows[0]) // self._count
        rows = rows[: rows.searchsorted((scenario + 1) * self._count)]
        self._handed_out += len(rows)
        inputs = self._inputs if len(rows) == self._count else self._inputs.take(rows % self._count)
        origin = self._origin._replace(scenario=scenario)
        return Chunk(origin, inputs, rows, self._dispatcher.known.of(origin.step, inputs))

    def _chunk_size(self, waiting: int, *, for_master: bool) -> int:
        """Chunks shrink as the work runs out, so that all ranks finish together."""
        size = math.ceil(len(self._rows) / self._ranks)
        if self._workers:
            size = min(size, self._most_rows)
        if self._evaluator.calls.is_batch:
            return size
        wanted = _LONGEST_CHUNK / self.cost
        if self._workers:  # The master takes less, to be back before a worker runs dry.
            wanted = min(waiting / (2 * self._ranks), wanted) / (1 + for_master)
        size = min(size, int(max(wanted, _SHORTEST_CHUNK / self.cost)))
        # Early answers may be the quick ones.
        return min(size, 1 + self._evaluated // self._ranks) if self._is_first else size

    def _wants_reserve(self, waiting: int) -> bool:
        """A busy worker gets another chunk if the master may be busy too, or slow to reach, when it is done."""
        is_useful = self.master_works or self.cost < _LONGEST_CHUNK
        return is_useful and not self._evaluator.calls.is_batch and waiting >= self._ranks


def master_should_work(candidates: int, workers: int) -> bool:
    """While it evaluates it cannot hand out work, so it joins in only if that saves a tenth of the time."""
    return not workers or math.ceil(candidates / (workers + 1)) < 0.9 * math.ceil(candidates / workers)
