"""Master and workers: candidates go to whichever rank is free, in chunks sized from their measured cost."""

import math
from collections import deque
from collections.abc import Iterator

import numpy as np

from mpiga.arrays import Array
from mpiga.evaluation.journal import Journal
from mpiga.evaluation.objective import Objective
from mpiga.jit import clock
from mpiga.parallel.comm import Comm, Tag, Transfer
from mpiga.population import Batch

# Sharing pays when a step outlasts the waking of a worker, and a candidate costs more to evaluate than to send.
_WAKE_SECONDS = 1e-3
_SECONDS_PER_BYTE = 1e-9
_SHORTEST_CHUNK, _LONGEST_CHUNK = 150e-6, 50e-3  # seconds
_CHUNK_BYTES, _ROUND_BYTES = 2**22, 2**25


class Dispatcher:
    """Gives batches their values, and notes them in the journal. With no workers, it evaluates them here."""

    def __init__(self, objective: Objective, comm: Comm, workers: range) -> None:
        self._objective, self._comm, self._workers = objective, comm, workers
        self._sending_seconds = objective.space.genome_bytes * _SECONDS_PER_BYTE
        # Seconds for a candidate. Until it is measured, it is taken to be high.
        self._recent_costs = deque([math.inf], maxlen=2)
        self._step_size = 1
        self.journal = Journal()

    def evaluate(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        count = 0
        for batch in batches:
            cost = min(self._recent_costs)  # one slow measurement may be a hiccup
            if self._workers and cost > self._sending_seconds and cost * self._step_size > _WAKE_SECONDS:
                finished = self._share(batch, batches, cost)
            else:
                finished = [self._evaluate_here(batch)]
            for done in finished:
                self.journal.add(done.slots, done.candidates.values)
                count += len(done.slots)
                yield done
        self._step_size = count or self._step_size

    def dismiss(self) -> None:
        nothing = self._objective.space.blank(0)
        self._comm.finish([self._comm.send(nothing, worker, Tag.WORK) for worker in self._workers])

    def _evaluate_here(self, batch: Batch) -> Batch:
        genes = batch.candidates.genes
        values = batch.candidates.values = np.empty((len(genes), 1))
        try:
            if self._workers:
                self._recent_costs.append(_timed(self._objective, genes, values) / len(genes))
            else:
                self._objective.evaluate(genes, values)
        except BaseException:
            self.journal.add(batch.slots[: self._objective.finished], values[: self._objective.finished])
            raise
        return batch

    def _share(self, first: Batch, others: Iterator[Batch], cost: float) -> list[Batch]:
        """Shares many batches at once, since ranks stand idle as each round ends."""
        batches, count = [first], len(first)
        enough = max(_ROUND_BYTES // self._objective.space.genome_bytes, 4 * (len(self._workers) + 1))
        while count < enough and (batch := next(others, None)):
            batches.append(batch)
            count += len(batch)
        genes = np.concatenate([b.candidates.genes for b in batches]) if batches[1:] else first.candidates.genes
        work = _Round(self._objective, self._comm, self._workers, genes, cost)
        values = work.run()
        self._recent_costs.append(work.cost)
        for batch in batches:
            batch.candidates.values, values = values[: len(batch)], values[len(batch) :]
        return batches


class _Round:
    """The evaluation of one array of genomes by a master and its workers."""

    def __init__(self, objective: Objective, comm: Comm, workers: range, genes: Array, cost: float) -> None:
        self._objective, self._comm, self._workers, self._genes = objective, comm, workers, genes
        self._values = np.empty((len(genes), 1))
        self._handed_out = self._finished = 0
        self._seconds, self.cost = 0.0, cost
        self._chunks: dict[int, deque[tuple[slice, Transfer]]] = {worker: deque() for worker in workers}
        # While the master evaluates it cannot hand out work, so it joins in only if that saves a tenth.
        alone, together = (math.ceil(len(genes) / ranks) for ranks in (len(workers), len(workers) + 1))
        self._master_works = together < 0.9 * alone
        self._ranks = len(workers) + self._master_works

    def run(self) -> Array:
        for _ in range(2):
            for worker in self._workers:
                self._feed(worker)
        while self._finished < len(self._genes):
            if self._master_works and self._waiting:
                self._work()
                while reply := self._comm.poll(np.float64, Tag.VALUES):
                    self._accept(*reply)
            else:
                self._accept(*self._comm.await_message(np.float64, Tag.VALUES))
        return self._values

    @property
    def _waiting(self) -> int:
        return len(self._genes) - self._handed_out

    def _next_chunk(self, share: float = 1.0) -> slice:
        """Chunks shrink as the work runs out, so that all ranks finish together."""
        size = math.ceil(len(self._genes) / self._ranks)
        if not self._objective.batch:  # a batch function may cost the same for one row as for all
            guided = min(self._waiting / (2 * self._ranks), _LONGEST_CHUNK / self.cost) * share
            size = min(size, int(max(guided, _SHORTEST_CHUNK / self.cost)))
        size = max(1, min(size, self._waiting, _CHUNK_BYTES // self._objective.space.genome_bytes))
        self._handed_out += size
        return slice(self._handed_out - size, self._handed_out)

    def _feed(self, worker: int) -> None:
        """A busy worker gets a chunk in reserve if the master may be busy too, or slow to reach, when it is done."""
        chunks = self._chunks[worker]
        if not self._waiting or len(chunks) == 2:
            return
        if chunks:
            useful = self._master_works or self.cost < _LONGEST_CHUNK
            if not useful or self._objective.batch or self._waiting < self._ranks:
                return
        chunk = self._next_chunk()
        chunks.append((chunk, self._comm.send(self._genes[chunk], worker, Tag.WORK)))

    def _work(self) -> None:
        chunk = self._next_chunk(share=0.5)  # to be back before a worker runs dry
        self._count(chunk, _timed(self._objective, self._genes[chunk], self._values[chunk]))

    def _accept(self, worker: int, reply: Array) -> None:
        chunk, transfer = self._chunks[worker].popleft()
        self._comm.finish([transfer])
        self._values[chunk] = reply[1:, None]
        self._count(chunk, reply[0])
        self._feed(worker)

    def _count(self, chunk: slice, seconds: float) -> None:
        self._finished += chunk.stop - chunk.start
        self._seconds += seconds
        self.cost = max(self._seconds / self._finished, 1e-12)


def serve(objective: Objective, comm: Comm, master: int) -> None:
    """Evaluate chunks until an empty one comes. A reply holds the seconds taken, then the values."""
    if objective.batch:  # it is likely compiled: start numba now, while the master does, and not in its time
        objective.space.sample(np.empty(0, np.uint64))
    replies: list[Transfer] = []
    while len(message := comm.await_message(objective.space.dtype, Tag.WORK, master)[1]):
        genes = message.reshape(-1, objective.space.width)
        reply = np.empty(1 + len(genes))
        reply[0] = _timed(objective, genes, reply[1:, None])
        replies = [earlier for earlier in replies if not comm.done([earlier])]
        replies.append(comm.send(reply, master, Tag.VALUES))
    comm.finish(replies)


def _timed(objective: Objective, genes: Array, values: Array) -> float:
    start = clock()
    objective.evaluate(genes, values)
    return clock() - start
