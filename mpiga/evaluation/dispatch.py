"""Sharing out a step: candidates go to whichever rank is free, in chunks sized from their measured cost."""

import itertools
import math
from collections import deque
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.errors import NoOutcome
from mpiga.core.jit import clock
from mpiga.core.population import Batch, Population
from mpiga.evaluation.cache import Cache
from mpiga.evaluation.checks import Checks
from mpiga.evaluation.chunk import Chunk, Orders
from mpiga.evaluation.evaluator import Evaluator
from mpiga.evaluation.known import KnownCalls
from mpiga.evaluation.pending import Pending
from mpiga.evaluation.pool import WorkerPool
from mpiga.storage.rows import Origin

# Sharing pays when a step outlasts the waking of a worker, and a candidate costs more to evaluate than to send.
_WAKE_SECONDS = 1e-3
_SECONDS_PER_BYTE = 1e-9
_SHORTEST_CHUNK = 150e-6  # seconds
_LONGEST_CHUNK = 50e-3
_CHUNK_BYTES = 2**22
_ROUND_BYTES = 2**25


class Dispatcher:
    """Gives batches their values, which stay `pending` until the step is complete.

    A cheap objective that is not worth sharing is evaluated directly. Anything else goes through the pool.
    """

    def __init__(self, evaluator: Evaluator, pool: WorkerPool, cache: Cache | None) -> None:
        self.evaluator = evaluator
        self.pool = pool
        self.cache = cache
        self.known = KnownCalls()
        self.checks = Checks()
        self.pending = Pending(evaluator.outputs)
        self._policy = pool.policy
        self._notes = evaluator.calls.notes
        self._row_bytes = evaluator.inputs.row_bytes
        self._has_workers = bool(pool.workers)
        self._recent_costs = deque([math.inf], maxlen=2)  # in seconds for a candidate; taken as high until measured
        self._step_size = 1

    def evaluate(self, origin: Origin, batches: Iterator[Batch]) -> Iterator[Batch]:
        count = 0
        for batch in batches:
            inputs = batch.candidates
            inputs.slot = batch.slots
            group = None
            is_direct = not (self._policy.is_watching or self.checks.undecided or origin.step in self.known.steps)
            if is_direct and self._has_workers:
                is_direct = not self._is_worth_sharing()
            if self.cache or (self._has_workers and not is_direct):
                group = _Group(self._with_more(batch, batches), self.evaluator, self.cache)
                inputs = group.inputs
            outputs = self.evaluator.blank(len(inputs.slot))
            if len(inputs.slot) and is_direct:
                start = self._has_workers and clock()
                try:
                    self.evaluator.fill(origin, inputs, outputs)
                except NoOutcome:  # The machine is in doubt, so the pool takes over.
                    self._policy.grow_wary()
                    is_direct = False
                except BaseException:
                    self.rescue(inputs, outputs, self.evaluator.worth_keeping(outputs))
                    raise
                if is_direct and (start or self._notes.is_costly):
                    self._note_cost(start, len(inputs.slot))
            if len(inputs.slot) and not is_direct:
                with _Round(self, origin, inputs, outputs, min(self._recent_costs)) as shared:
                    while shared.is_open:
                        shared.take(self.pool.next_done(shared.supply, master_works=shared.master_works))
                self._recent_costs.append(shared.cost)
            parts = group.divide(outputs) if group else [(batch, outputs)]
            for done, own in parts:
                self.pending.entries.append((done.slots, own))
                vars(done.candidates).update(vars(own))
                count += len(done.slots)
            for done, _ in parts:
                yield done
        self._step_size = count or self._step_size

    def take_check(self, chunk: Chunk) -> None:
        self._policy.again += self.checks.take(chunk)

    def begin_checks(self, origin: Origin) -> None:
        self._policy.again += self.checks.begin(origin)

    def finish_checks(self, origin: Origin) -> None:
        """With no new work beside them. What else comes in meanwhile waits in the pool."""
        self.begin_checks(origin)
        others = []
        while self.checks.undecided:
            chunk = self.pool.next_done(lambda *_: None, master_works=True)
            if chunk.probe:
                self.take_check(chunk)
            else:
                others.append(chunk)
        self._policy.ready += others

    def rescue(self, inputs: Population, outputs: Population, rows: Array) -> None:
        """Keeps what is done of a step that is ending in an error."""
        self.pending.add(inputs.slot[rows], outputs.take(rows))

    def _is_worth_sharing(self) -> bool:
        cost = min(self._recent_costs)  # One slow measurement may be a hiccup.
        return cost > self._row_bytes * _SECONDS_PER_BYTE and cost * self._step_size > _WAKE_SECONDS

    def _note_cost(self, start: float, count: int) -> None:
        if self._has_workers:
            self._recent_costs.append((clock() - start) / count)
        if self._notes.is_costly:
            self._policy.note_cost(True)

    def _with_more(self, first: Batch, others: Iterator[Batch]) -> list[Batch]:
        batches = [first]
        count = len(first)
        enough = max(_ROUND_BYTES // self._row_bytes, 4 * (len(self.pool.workers) + 1))
        while count < enough and (batch := next(others, None)):
            batch.candidates.slot = batch.slots
            batches.append(batch)
            count += len(batch)
        return batches


class _Group:
    """Batches that are evaluated as one, since ranks stand idle as each round ends. Cached genomes are left out."""

    def __init__(self, batches: list[Batch], evaluator: Evaluator, cache: Cache | None) -> None:
        self._batches = batches
        everyone = Population.join([batch.candidates.only(evaluator.inputs.columns) for batch in batches])
        self._lookup = cache and cache.look_up(everyone.genes)
        self.inputs = everyone.take(self._lookup.new_rows) if self._lookup else everyone

    def divide(self, outputs: Population) -> list[tuple[Batch, Population]]:
        """Each batch with its own outputs, given those of the `inputs`."""
        if self._lookup:
            outputs = Population(values=self._lookup.completed(outputs.values))
        starts = itertools.accumulate(map(len, self._batches), initial=0)
        return [
            (batch, outputs[start : start + len(batch)]) for batch, start in zip(self._batches, starts, strict=False)
        ]


class _Round:
    """The evaluation of one set of candidates by a master and its workers."""

    def __init__(
        self, dispatcher: Dispatcher, origin: Origin, inputs: Population, outputs: Population, cost: float
    ) -> None:
        self.cost = cost
        self._dispatcher = dispatcher
        self._evaluator = dispatcher.evaluator
        self._origin = origin
        self._inputs = inputs.only(self._evaluator.inputs.columns)
        self._outputs = outputs
        self._is_done = np.zeros(len(inputs), bool)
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
        if known := self._dispatcher.known.of(self._origin.step, self._inputs.slot):
            self._is_done = self._evaluator.needs_no_call(self._origin.step, self._inputs, known)
            rows = np.flatnonzero(self._is_done)
            outputs = self._evaluator.blank(len(rows))
            self._evaluator.work(self._origin, self._inputs.take(rows), outputs, Orders(known=known))
            self._outputs[rows] = outputs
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
        self._outputs[chunk.label] = chunk.outputs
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
        dispatcher.rescue(self._inputs, self._outputs, np.flatnonzero(self._is_done))
        chunk = dispatcher.pool.ended_here
        if chunk and chunk.inputs is not None and chunk.outputs is not None:
            dispatcher.rescue(chunk.inputs, chunk.outputs, self._evaluator.worth_keeping(chunk.outputs))

    def supply(self, for_master: bool, in_reserve: bool) -> Chunk | None:
        waiting = len(self._rows) - self._handed_out
        if not waiting or (in_reserve and not self._wants_reserve(waiting)):
            return None
        rows = self._rows[self._handed_out :][: max(1, self._chunk_size(waiting, for_master=for_master))]
        self._handed_out += len(rows)
        is_whole = len(rows) == len(self._is_done)
        inputs = self._inputs if is_whole else self._inputs.take(rows)
        return Chunk(self._origin, inputs, rows, self._dispatcher.known.of(self._origin.step, inputs.slot))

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
