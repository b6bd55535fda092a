"""Master and workers: candidates go to whichever rank is free, in chunks sized from their measured cost."""

import math
from collections import deque
from collections.abc import Iterator

import numpy as np

from mpiga.arrays import Array
from mpiga.evaluation.evaluator import Evaluator
from mpiga.evaluation.journal import Journal
from mpiga.jit import clock, warm_up
from mpiga.parallel.comm import Comm, Tag, Transfer
from mpiga.population import Batch, Population

# Sharing pays when a step outlasts the waking of a worker, and a candidate costs more to evaluate than to send.
_WAKE_SECONDS = 1e-3
_SECONDS_PER_BYTE = 1e-9
_SHORTEST_CHUNK, _LONGEST_CHUNK = 150e-6, 50e-3  # seconds
_CHUNK_BYTES, _ROUND_BYTES = 2**22, 2**25


class Dispatcher:
    """Gives batches their values, and notes them in the journal. With no workers, it evaluates them here."""

    def __init__(self, evaluator: Evaluator, comm: Comm, workers: range) -> None:
        self._evaluator, self._comm, self._workers = evaluator, comm, workers
        self._row_bytes = evaluator.inputs.row_bytes
        # Seconds for a candidate. Until it is measured, it is taken to be high.
        self._recent_costs = deque([math.inf], maxlen=2)
        self._step_size = 1
        self.journal = Journal(evaluator.outputs)

    def evaluate(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        count = 0
        for batch in batches:
            if self._workers and self._pays_to_share():
                for done in self._share(batch, batches):
                    count += len(done.slots)
                    yield done
            else:
                self._evaluate_here(batch)
                count += len(batch.slots)
                yield batch
        self._step_size = count or self._step_size

    def dismiss(self) -> None:
        nothing = np.empty(0, np.uint64)
        self._comm.finish([self._comm.send(nothing, worker, Tag.WORK) for worker in self._workers])

    def _pays_to_share(self) -> bool:
        cost = min(self._recent_costs)  # one slow measurement may be a hiccup
        return cost > self._row_bytes * _SECONDS_PER_BYTE and cost * self._step_size > _WAKE_SECONDS

    def _evaluate_here(self, batch: Batch) -> None:
        evaluator = self._evaluator
        outputs = evaluator.blank(len(batch.slots))
        try:
            if self._workers:
                self._recent_costs.append(_timed(evaluator, batch.candidates, outputs) / len(batch.slots))
            else:
                evaluator.fill(batch.candidates, outputs)
        except BaseException:
            rows = evaluator.worth_keeping(outputs)
            self.journal.add(batch.slots[rows], outputs.take(rows))
            raise
        self._record(batch, outputs)

    def _record(self, batch: Batch, outputs: Population) -> None:
        self.journal.add(batch.slots, outputs)
        vars(batch.candidates).update(vars(outputs))

    def _share(self, first: Batch, others: Iterator[Batch]) -> list[Batch]:
        """Shares many batches at once, since ranks stand idle as each round ends."""
        batches, count = [first], len(first)
        enough = max(_ROUND_BYTES // self._row_bytes, 4 * (len(self._workers) + 1))
        while count < enough and (batch := next(others, None)):
            batches.append(batch)
            count += len(batch)
        inputs = Population.join([batch.candidates.only(self._evaluator.inputs.columns) for batch in batches])
        work = _Round(self._evaluator, self._comm, self._workers, inputs, min(self._recent_costs))
        outputs = work.run()
        self._recent_costs.append(work.cost)
        for batch in batches:
            self._record(batch, outputs[: len(batch)])
            outputs = outputs[len(batch) :]
        return batches


class _Round:
    """The evaluation of one set of candidates by a master and its workers.

    A message to a worker begins with its count of candidates, and a reply with the seconds that they took.
    """

    def __init__(self, evaluator: Evaluator, comm: Comm, workers: range, inputs: Population, cost: float) -> None:
        self._evaluator, self._comm, self._workers, self._inputs = evaluator, comm, workers, inputs
        self._size, self._largest_chunk = len(inputs), _CHUNK_BYTES // inputs.row_bytes
        self._outputs = evaluator.blank(self._size)
        self._handed_out = self._finished = 0
        self._seconds, self.cost = 0.0, cost
        self._chunks: dict[int, deque[tuple[slice, Transfer]]] = {worker: deque() for worker in workers}
        # While the master evaluates it cannot hand out work, so it joins in only if that saves a tenth.
        alone, together = (math.ceil(self._size / ranks) for ranks in (len(workers), len(workers) + 1))
        self._master_works = together < 0.9 * alone or self._size == 1
        self._ranks = len(workers) + self._master_works

    def run(self) -> Population:
        for _ in range(2 * (self._size > 1)):
            for worker in self._workers:
                self._feed(worker)
        while self._finished < self._size:
            if self._master_works and self._waiting:
                self._work()
                while reply := self._comm.poll(np.uint64, Tag.VALUES):
                    self._accept(*reply)
            else:
                self._accept(*self._comm.await_message(np.uint64, Tag.VALUES))
        return self._outputs

    @property
    def _waiting(self) -> int:
        return self._size - self._handed_out

    def _next_chunk(self, share: float = 1.0) -> slice:
        """Chunks shrink as the work runs out, so that all ranks finish together."""
        size = math.ceil(self._size / self._ranks)
        if not self._evaluator.is_batch:
            guided = min(self._waiting / (2 * self._ranks), _LONGEST_CHUNK / self.cost) * share
            size = min(size, int(max(guided, _SHORTEST_CHUNK / self.cost)))
        size = max(1, min(size, self._waiting, self._largest_chunk))
        self._handed_out += size
        return slice(self._handed_out - size, self._handed_out)

    def _feed(self, worker: int) -> None:
        """A busy worker gets a chunk in reserve if the master may be busy too, or slow to reach, when it is done."""
        chunks = self._chunks[worker]
        if not self._waiting or len(chunks) == 2:
            return
        if chunks:
            useful = self._master_works or self.cost < _LONGEST_CHUNK
            if not useful or self._evaluator.is_batch or self._waiting < self._ranks:
                return
        chunk = self._next_chunk()
        parcel, words = self._inputs.parcel(chunk.stop - chunk.start, header=1)
        parcel[:], words[0] = self._inputs[chunk], chunk.stop - chunk.start
        chunks.append((chunk, self._comm.send(words, worker, Tag.WORK)))

    def _work(self) -> None:
        chunk = self._next_chunk(share=0.5)  # to be back before a worker runs dry
        self._count(chunk, _timed(self._evaluator, self._inputs[chunk], self._outputs[chunk]))

    def _accept(self, worker: int, reply: Array) -> None:
        chunk, transfer = self._chunks[worker].popleft()
        self._comm.finish([transfer])
        self._count(chunk, float(reply[:1].view(np.float64)[0]))
        self._feed(worker)
        self._outputs[chunk] = self._outputs.parcel(chunk.stop - chunk.start, reply, header=1)[0]

    def _count(self, chunk: slice, seconds: float) -> None:
        self._finished += chunk.stop - chunk.start
        self._seconds += seconds
        self.cost = max(self._seconds / self._finished, 1e-12)


def serve(evaluator: Evaluator, comm: Comm, master: int) -> None:
    """Evaluate chunks until an empty message comes."""
    if evaluator.is_batch:  # it is likely compiled: start numba while the master does, and not in its time
        warm_up()
    replies: list[Transfer] = []
    while len(message := comm.await_message(np.uint64, Tag.WORK, master)[1]):
        count = int(message[0])
        (inputs, _), (outputs, reply) = (
            evaluator.inputs.parcel(count, message, 1),
            evaluator.outputs.parcel(count, header=1),
        )
        reply[:1].view(np.float64)[0] = _timed(evaluator, inputs, outputs)
        replies = [comm.send(reply, master, Tag.VALUES), *(sent for sent in replies if not comm.done([sent]))]
    comm.finish(replies)


def _timed(evaluator: Evaluator, inputs: Population, outputs: Population) -> float:
    start = clock()
    evaluator.fill(inputs, outputs)
    return clock() - start
