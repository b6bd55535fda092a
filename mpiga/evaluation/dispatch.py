"""Sharing out a step: candidates go to whichever rank is free, in chunks sized from their measured cost."""

import math
from collections import deque
from collections.abc import Iterator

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
from mpiga.evaluation.pool import Supply, WorkerPool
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
            batch.candidates.slot = batch.slots
            if self.cache or (self._has_workers and not self._is_direct(origin)):
                for done in self._evaluate_many(origin, batch, batches):
                    count += len(done.slots)
                    yield done
            else:
                self._complete(batch, self.outputs_of(origin, batch.candidates))
                count += len(batch.slots)
                yield batch
        self._step_size = count or self._step_size

    def outputs_of(self, origin: Origin, inputs: Population) -> Population:
        if self._is_direct(origin):
            outputs = self.evaluator.blank(len(inputs.slot))
            try:
                start = self._has_workers and clock()
                self.evaluator.fill(origin, inputs, outputs)
            except NoOutcome:  # The machine is in doubt, so the pool takes over.
                self._policy.grow_wary()
                return self._share(origin, inputs)
            except BaseException:
                self.rescue(inputs, outputs, self.evaluator.worth_keeping(outputs))
                raise
            if start:
                self._recent_costs.append((clock() - start) / len(inputs.slot))
            if self._notes.is_costly:
                self._policy.note_cost(True)
            return outputs
        return self._share(origin, inputs)

    def next_done(self, supply: Supply, *, master_works: bool, known: deque[Chunk] | None = None) -> Chunk | None:
        """The pool's next chunk; or None if that was a check."""
        chunk = self.pool.next_done(supply, master_works=master_works, known=known)
        if not chunk.probe:
            return chunk
        self._policy.again += self.checks.take(chunk)
        return None

    def begin_checks(self, origin: Origin) -> None:
        self._policy.again += self.checks.begin(origin)

    def finish_checks(self, origin: Origin) -> None:
        """With no new work beside them. What else comes in meanwhile waits in the pool."""
        self.begin_checks(origin)
        others = []
        while self.checks.undecided:
            if chunk := self.next_done(lambda *_: None, master_works=True):
                others.append(chunk)
        self._policy.ready += others

    def rescue(self, inputs: Population, outputs: Population, rows: Array) -> None:
        """Keeps what is done of a step that is ending in an error."""
        self.pending.add(inputs.slot[rows], outputs.take(rows))

    def _is_direct(self, origin: Origin) -> bool:
        if self._policy.is_watching or self.checks.undecided or origin.step in self.known.steps:
            return False
        if not self._has_workers:
            return True
        cost = min(self._recent_costs)  # One slow measurement may be a hiccup.
        return cost <= self._row_bytes * _SECONDS_PER_BYTE or cost * self._step_size <= _WAKE_SECONDS

    def _share(self, origin: Origin, inputs: Population) -> Population:
        work = _Round(self, origin, inputs.only(self.evaluator.inputs.columns), min(self._recent_costs))
        outputs = work.run()
        self._recent_costs.append(work.cost)
        return outputs

    def _complete(self, batch: Batch, outputs: Population) -> None:
        self.pending.add(batch.slots, outputs)
        vars(batch.candidates).update(vars(outputs))

    def _evaluate_many(self, origin: Origin, first: Batch, others: Iterator[Batch]) -> list[Batch]:
        """Many batches at once, since ranks stand idle as each round ends."""
        batches = [first]
        count = len(first)
        enough = max(_ROUND_BYTES // self._row_bytes, 4 * (len(self.pool.workers) + 1))
        while count < enough and (batch := next(others, None)):
            batch.candidates.slot = batch.slots
            batches.append(batch)
            count += len(batch)
        inputs = Population.join([batch.candidates.only(self.evaluator.inputs.columns) for batch in batches])
        if self.cache:
            outputs = self.evaluator.blank(count)
            self.cache.fill(
                inputs.genes, outputs.values, lambda rows: self.outputs_of(origin, inputs.take(rows)).values
            )
        else:
            outputs = self.outputs_of(origin, inputs)
        for batch in batches:
            self._complete(batch, outputs[: len(batch)])
            outputs = outputs[len(batch) :]
        return batches


class _Round:
    """The evaluation of one set of candidates by a master and its workers."""

    def __init__(self, dispatcher: Dispatcher, origin: Origin, inputs: Population, cost: float) -> None:
        self.cost = cost
        self._dispatcher = dispatcher
        self._evaluator = dispatcher.evaluator
        self._origin = origin
        self._inputs = inputs
        self._outputs = self._evaluator.blank(len(inputs))
        self._is_done = np.zeros(len(inputs), bool)
        self._rows = self._rows_to_evaluate()
        self._handed_out = 0
        self._evaluated = 0
        self._seconds = 0.0
        self._is_first = cost == math.inf
        self._workers = len(dispatcher.pool.workers)
        self._master_works = master_should_work(len(self._rows), self._workers)
        self._ranks = self._workers + self._master_works

    def run(self) -> Population:
        dispatcher = self._dispatcher
        left = len(self._rows)
        if left:
            dispatcher.begin_checks(self._origin)
        try:
            while left or (dispatcher.checks.has_begun and dispatcher.checks.undecided):
                if chunk := dispatcher.next_done(self._supply, master_works=self._master_works):
                    self._take(chunk)
                    left -= len(chunk.label)
                elif dispatcher.checks.show_change:  # The resume will be refused, so no more work is wanted.
                    dispatcher.pool.halt()
        except BaseException:
            self._rescue()
            raise
        return self._outputs

    def _rows_to_evaluate(self) -> Array:
        """The others are in the record, and get their values here and now."""
        if known := self._dispatcher.known.of(self._origin.step, self._inputs.slot):
            self._is_done = self._evaluator.needs_no_call(self._origin.step, self._inputs, known)
            rows = np.flatnonzero(self._is_done)
            outputs = self._evaluator.blank(len(rows))
            self._evaluator.work(self._origin, self._inputs.take(rows), outputs, Orders(known=known))
            self._outputs[rows] = outputs
        return np.flatnonzero(~self._is_done)

    def _take(self, chunk: Chunk) -> None:
        assert chunk.outputs is not None
        self._outputs[chunk.label] = chunk.outputs
        self._is_done[chunk.label] = True
        report = chunk.report
        # A failure may be far quicker than a success. Chunks that were sized by it could hold hours of work.
        is_typical = not (report.last_failures and self._dispatcher.pool.policy.controls)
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

    def _supply(self, for_master: bool, in_reserve: bool) -> Chunk | None:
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
            size = min(size, _CHUNK_BYTES // self._inputs.row_bytes)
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
        is_useful = self._master_works or self.cost < _LONGEST_CHUNK
        return is_useful and not self._evaluator.calls.is_batch and waiting >= self._ranks


def master_should_work(candidates: int, workers: int) -> bool:
    """While it evaluates it cannot hand out work, so it joins in only if that saves a tenth of the time."""
    return not workers or math.ceil(candidates / (workers + 1)) < 0.9 * math.ceil(candidates / workers)
