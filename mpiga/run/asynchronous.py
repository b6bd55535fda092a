"""Workers that take a new candidate as soon as a rank is free, and hand back whichever is done first."""

import math
from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from mpiga.core.arrays import Array, Tree
from mpiga.core.population import Batch, Population
from mpiga.evaluation.chunk import Chunk
from mpiga.evaluation.dispatch import Dispatcher
from mpiga.evaluation.round import master_should_work
from mpiga.models.asynchronous import AsynchronousPopulation
from mpiga.run.interrupts import Interrupts
from mpiga.run.local_progress import LocalProgress
from mpiga.run.stop import Stop
from mpiga.run.synchronous import SynchronousWorkers
from mpiga.storage.rows import FINAL_STEP, FIRST_TICKET, Origin

_FIRST = np.zeros(1, np.int64)


class AsynchronousWorkers(SynchronousWorkers):
    """A candidate is known by a ticket, which stands in for its step in the record.

    A stored population that needs new values gets them in one step, from the synchronous methods.
    """

    _search: AsynchronousPopulation

    def __init__(
        self,
        search: AsynchronousPopulation,
        progress: LocalProgress,
        dispatcher: Dispatcher,
        interrupts: Interrupts,
        stop: Stop,
    ) -> None:
        super().__init__(search, progress, dispatcher, interrupts)
        self._stop = stop
        self._master_works = master_should_work(10**6, len(dispatcher.pool.workers))
        self._open: dict[int, int] = {}  # Each ticket that is out has the count of evaluations before it.
        self._recorded: deque[tuple[int, int, Array]] = deque()  # An earlier session's tickets also have genomes.
        self._next_ticket = FIRST_TICKET
        self._cache_hits = deque[Chunk]()
        self._spare: Population | None = None

    def collect(self) -> Iterable[Batch]:
        return self._next_done() if self._search.is_streaming else super().collect()

    @property
    def are_busy(self) -> bool:
        return bool(self._open)

    def state(self) -> Tree:
        waiting = self._open | {ticket: before for ticket, before, _ in self._recorded}
        return {
            "needed_from": min([self._progress.evaluations, *waiting.values()]),
            "tickets": {"open": np.array(sorted(waiting), np.int64), "next": self._next_ticket},
            "arrivals": self._search.saved_arrivals(),
        }

    def resume(self, state: Tree) -> None:
        if table := self.dispatcher.known.table:
            tickets, rows = np.unique(table["step"], return_index=True)
            rows = rows[(tickets >= FIRST_TICKET) & (tickets < FINAL_STEP)]
            columns = table["step"][rows].tolist(), table["before"][rows].tolist(), table["genes"][rows]
            self._recorded = deque(zip(*columns, strict=True))
        last = self._recorded[-1][0] if self._recorded else 0
        self._next_ticket = max(int(state.get("tickets", {}).get("next", FIRST_TICKET)), last + 1)
        self._search.founds_in_one_step = bool(self._pending.entries)
        genomes = (genome.tobytes() for *_, genome in self._recorded)
        self._search.resume_stream(state.get("arrivals", {}), self._next_ticket - FIRST_TICKET, genomes)
        self._progress.begin_step()

    @property
    def is_replaying(self) -> bool:
        return bool(self._recorded)

    def _next_done(self) -> Iterator[Batch]:
        dispatcher = self.dispatcher
        pool = dispatcher.pool
        # With a candidate made ahead, the next free rank need not wait while a model is fitted.
        if self._spare is None and self._open and not (self._master_works or self._recorded or self._has_enough):
            self._spare = next(self._candidates).candidates
        while (chunk := pool.next_done(self._supply, master_works=self._master_works, known=self._cache_hits)).probe:
            dispatcher.take_check(chunk)
        self._interrupts.is_allowed = False  # The search changes with each candidate, so this one cannot be dropped.
        assert chunk.outputs is not None
        candidate = chunk.label
        candidate.values = chunk.outputs.values
        if dispatcher.cache:
            dispatcher.cache.put(candidate.genes[0], candidate.values[0])
        del self._open[chunk.origin.step]
        yield Batch(_FIRST, _FIRST, candidate)

    def _supply(self, for_master: bool, in_reserve: bool) -> Chunk | None:
        if self._has_enough or (in_reserve and not self._master_works):
            return None
        dispatcher = self.dispatcher
        is_new = not self._recorded
        ticket, before, candidate = self._new_candidate() if is_new else self._recorded_candidate()
        self._open[ticket] = before
        origin = Origin(ticket, before, self._search.generation + 1)
        inputs = Population(genes=candidate.genes, slot=_FIRST)
        chunk = Chunk(origin, inputs, candidate, dispatcher.known.of(ticket, inputs))
        if dispatcher.cache and (values := dispatcher.cache.get(candidate.genes[0])) is not None:
            chunk.outputs = Population(values=values[None].copy())
            self._cache_hits.append(chunk)
            return None
        if is_new:
            dispatcher.begin_checks(origin)
        return chunk

    @property
    def _has_enough(self) -> bool:
        return bool(self.is_draining or self._cache_hits or len(self._open) >= self._evaluations_left())

    def _evaluations_left(self) -> float:
        stop = self._stop
        by_generations = math.inf if stop.generations is None else self._search.arrivals_until(stop.generations)
        return min((stop.evaluations or math.inf) - self._progress.evaluations, by_generations)

    def _recorded_candidate(self) -> tuple[int, int, Population]:
        """Its old ticket finds its values."""
        ticket, before, genome = self._recorded.popleft()
        return ticket, before, Population(genes=genome[None].copy())

    def _new_candidate(self) -> tuple[int, int, Population]:
        ticket = self._next_ticket
        self._next_ticket += 1
        candidate = next(self._candidates).candidates if self._spare is None else self._spare
        self._spare = None
        return ticket, max(self._progress.evaluations, 0), candidate
