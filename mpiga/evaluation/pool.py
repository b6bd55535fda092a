"""An owner and its workers, and keeping them all fed."""

import functools
import math
import time
from collections import deque
from collections.abc import Callable

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.errors import Halted, MachineFault, RemoteError, local_notices
from mpiga.core.population import Population
from mpiga.evaluation.chunk import Chunk
from mpiga.evaluation.deadline import Deadline
from mpiga.evaluation.evaluator import Evaluator
from mpiga.evaluation.policy import FailurePolicy
from mpiga.evaluation.worker import DISMISSAL, read_reply, work_message
from mpiga.parallel.comm import Comm, Tag
from mpiga.parallel.waiting import wait_for
from mpiga.storage.rows import Purpose

_MOST_DEATHS = 3

# It is told whether the chunk is for the master itself, and whether it would wait behind another.
type Supply = Callable[[bool, bool], Chunk | None]


class WorkerPool:
    """The owner is the master. It evaluates too, if that is wanted or if no worker can."""

    def __init__(
        self, evaluator: Evaluator, comm: Comm, workers: range, policy: FailurePolicy, deadline: Deadline
    ) -> None:
        self.workers = workers
        self.policy = policy
        self.seconds = dict.fromkeys(workers, 0.0)  # that each has worked
        self.ended_here: Chunk | None = None  # The master was at this chunk when an error ended the step.
        self._evaluator = evaluator
        self._recorder = evaluator.calls.notes.recorder
        self._comm = comm
        self._master = comm.rank
        self._deadline = deadline
        self._busy: dict[int, deque[Chunk]] = {worker: deque() for worker in workers}
        # These two dictionaries are ordered sets.
        self._idle = dict.fromkeys(workers)
        self._with_one: dict[int, None] = {}
        self._in_flight = 0
        self._unawaited: set[int] = set()  # Resting ranks run their controls without holding up the step.
        self._is_halting = False
        self._halted: set[int] = set()

    def next_done(self, supply: Supply, *, master_works: bool, known: deque[Chunk] | None = None) -> Chunk:
        """Keeps all ranks fed, and returns the next chunk whose outcome is final. One must be due.

        The supply may put chunks that need no evaluation into `known`.
        """
        policy = self.policy
        while True:
            self._feed(supply)
            if ready := policy.ready or known:
                return ready.popleft()
            if self._in_flight and self._take_news():
                continue
            is_alone = self._in_flight == len(self._unawaited)
            if chunk := self._next_for_master(supply, may_work=master_works or (is_alone and not self._is_halting)):
                inputs = self._inputs(chunk)
                chunk.outputs = self._evaluator.blank(len(inputs))
                self.ended_here = chunk
                chunk.report = self._evaluator.work(chunk.origin, inputs, chunk.outputs, policy.orders_for(chunk))
                self._judge_own(chunk)
            elif policy.ready or known:
                continue
            elif is_alone and self._is_halting:
                raise Halted
            elif not (is_alone and policy.settle_without_control()):
                self._wait(is_alone=is_alone, master_works=master_works)

    def halt(self) -> None:
        """No rank gets more work. Once all are idle, `next_done` raises `Halted`."""
        for rank in (self._master, *self._busy):
            self._halt(rank)

    def dismiss(self) -> None:
        """Returns once all of the workers' evaluations are in the record."""
        self._comm.finish([self._comm.send(DISMISSAL, worker, Tag.WORK) for worker in self._busy])
        replies_due = {worker: len(chunks) + 1 for worker, chunks in self._busy.items()}

        def have_all_left() -> bool:
            while reply := self._comm.poll(np.uint64, Tag.VALUES):
                worker, words = reply
                self._recorder.adopt(read_reply(self._evaluator, words, 0)[1].unwritten)
                replies_due[worker] = replies_due.get(worker, 0) - 1
            return {worker for worker, count in replies_due.items() if count > 0} <= set(self._comm.dead())

        if self.workers:
            wait_for(have_all_left)

    def _feed(self, supply: Supply) -> None:
        policy = self.policy
        if not self._idle and not self._with_one:
            return
        fresh = functools.partial(supply, False, False)
        # Ranks that are in no doubt are alike, so once one gets nothing, the others need not be asked.
        special = self._idle if policy.again or policy.assigned else self._idle.keys() & policy.doubts.keys()
        for worker in list(special):
            if chunk := policy.next_for(worker, fresh):
                self._send(worker, chunk)
        while (worker := next((rank for rank in self._idle if rank not in policy.doubts), -1)) >= 0:
            if not (chunk := policy.next_for(worker, fresh)):
                return
            self._send(worker, chunk)
        while self._with_one and (policy.controls or not policy.is_watching):
            worker = next((rank for rank in self._with_one if rank not in policy.doubts), -1)
            if worker < 0 or not (chunk := supply(False, True)):
                return
            self._send(worker, chunk)

    def _next_for_master(self, supply: Supply, *, may_work: bool) -> Chunk | None:
        if self._master in self._halted:
            return None
        if may_work:
            return self.policy.next_for(self._master, functools.partial(supply, True, False))
        doubt = self.policy.doubts.get(self._master)
        return self.policy.next_for(self._master, lambda: None) if doubt and doubt.held else None

    def _wait(self, *, is_alone: bool, master_works: bool) -> None:
        """Until a worker replies, or a rank's rest is over."""
        is_master_free = (is_alone or master_works) and self._master not in self._halted
        now = time.monotonic()
        free = (rank for rank in self.policy.doubts if rank in self._idle or (rank == self._master and is_master_free))
        ends = (self.policy.doubts[rank].rests_until for rank in free if self.policy.is_resting(rank))
        # A rest may have ended a moment ago, or its rank may have had nothing to do, so this never spins.
        wake = max(min(ends, default=math.inf), now + 0.05)

        def is_over() -> bool:
            if is_alone:
                self._deadline.admit(0.0)
            return bool(self._in_flight and self._take_news()) or time.monotonic() >= wake

        wait_for(is_over)

    def _take_news(self) -> bool:
        if reply := self._comm.poll(np.uint64, Tag.VALUES):
            self._accept(*reply)
            return True
        dead = [rank for rank in self._comm.dead() if rank in self._busy]
        for worker in dead:
            self._drop(worker)
        return bool(dead)

    def _inputs(self, chunk: Chunk) -> Population:
        return self._evaluator.inputs if chunk.inputs is None else chunk.inputs

    def _send(self, worker: int, chunk: Chunk) -> None:
        words = work_message(self._evaluator, chunk.origin, self._inputs(chunk), self.policy.orders_for(chunk))
        chunk.transfer = self._comm.send(words, worker, Tag.WORK)
        self._busy[worker].append(chunk)
        self._in_flight += 1
        if chunk.origin.purpose == Purpose.CONTROL and self.policy.is_resting(worker):
            self._unawaited.add(worker)
        self._sort(worker)

    def _sort(self, worker: int) -> None:
        self._idle.pop(worker, None)
        self._with_one.pop(worker, None)
        if worker in self._busy and worker not in self._halted and len(self._busy[worker]) < 2:
            (self._with_one if self._busy[worker] else self._idle)[worker] = None

    def _judge_own(self, chunk: Chunk) -> None:
        if not isinstance(chunk.report.error, Halted):
            self.ended_here = None
        self._judge(self._master, chunk)

    def _accept(self, worker: int, words: Array) -> None:
        if worker not in self._busy:  # It has died since, and the chunk has gone to another.
            return
        chunk = self._busy[worker].popleft()
        self._in_flight -= 1
        self._unawaited.discard(worker)
        self._comm.finish([chunk.transfer] if chunk.transfer else [])
        self._sort(worker)
        chunk.outputs, chunk.report = read_reply(self._evaluator, words, len(self._inputs(chunk).slot))
        self.seconds[worker] += chunk.report.seconds
        if chunk.report.unwritten:
            self._recorder.adopt(chunk.report.unwritten)
        if isinstance(chunk.report.error, RemoteError):
            raise chunk.report.error
        self._judge(worker, chunk)

    def _judge(self, rank: int, chunk: Chunk) -> None:
        self.policy.take(rank, chunk)
        if isinstance(chunk.report.error, Halted):
            self._halt(rank)

    def _halt(self, rank: int) -> None:
        """The others work on while they can."""
        self._is_halting = True
        self._halted.add(rank)
        self._sort(rank)

    def _drop(self, worker: int) -> None:
        chunks = self._busy.pop(worker)
        self._in_flight -= len(chunks)
        self._unawaited.discard(worker)
        self._sort(worker)
        self.policy.remove(worker)
        self.policy.again += (chunk for chunk in chunks if chunk.origin.purpose != Purpose.CONTROL)
        local_notices.warning("rank %d gets no more work: it has died", worker)
        if chunks:
            chunks[0].deaths += 1
            if chunks[0].deaths == _MOST_DEATHS:
                raise MachineFault(
                    f"{_MOST_DEATHS} ranks have died while evaluating the same candidates; if the objective can "
                    "crash, set isolate = true"
                )
