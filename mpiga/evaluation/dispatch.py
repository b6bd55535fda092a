"""Giving a step's candidates their values: from the cache, on this rank, or in a round of all its workers."""

import itertools
import math
from collections import deque
from collections.abc import Iterator

from mpiga.core.errors import NoOutcome
from mpiga.core.jit import clock
from mpiga.core.population import Batch, Population
from mpiga.evaluation.cache import Cache
from mpiga.evaluation.checks import Checks
from mpiga.evaluation.chunk import Chunk
from mpiga.evaluation.evaluator import Evaluator
from mpiga.evaluation.known import KnownCalls
from mpiga.evaluation.pending import Pending
from mpiga.evaluation.pool import WorkerPool
from mpiga.evaluation.round import Round
from mpiga.storage.rows import Origin

# Sharing pays when a step outlasts the waking of a worker, and a candidate costs more to evaluate than to send.
_WAKE_SECONDS = 1e-3
_SECONDS_PER_BYTE = 1e-9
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
            known = self.known
            may_be_known = origin.step in known.steps or (known.reusable and known.of(origin.step, inputs))
            is_direct = not (self._policy.is_watching or self.checks.undecided or may_be_known)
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
                    rows = self.evaluator.worth_keeping(outputs)
                    self.pending.add(inputs.slot[rows], outputs.take(rows))
                    raise
                if is_direct and (start or self._notes.is_costly):
                    self._note_cost(start, len(inputs.slot) * self.evaluator.parts)
            if len(inputs.slot) and not is_direct:
                with Round(self, origin, inputs, min(self._recent_costs)) as shared:
                    while shared.is_open:
                        shared.take(self.pool.next_done(shared.supply, master_works=shared.master_works))
                outputs = self.evaluator.joined(shared.outputs)
                self._recent_costs.append(shared.cost)
            parts = group.divide(outputs) if group else [(batch, outputs)]
            for done, own in parts:
                self.pending.entries.append((done.slots, own))
                vars(done.candidates).update(vars(own))
                count += len(done.slots)
            for done, _ in parts:
                yield done
        self._step_size = count * self.evaluator.parts or self._step_size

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
