"""Asynchronous steps: each free rank gets a new child at once, and each step admits whichever child is done."""

import itertools
import math
from collections import Counter, deque
from collections.abc import Iterator

import numpy as np

from mpiga.algorithms.search import STEP_BITS
from mpiga.core.arrays import Array, Tree
from mpiga.core.population import Batch, Population
from mpiga.evaluation.chunk import Chunk
from mpiga.evaluation.dispatch import Dispatcher, master_should_work
from mpiga.run.evolution import Evolution
from mpiga.run.interrupts import Interrupts
from mpiga.run.stepper import Stepper
from mpiga.run.stop import Stop
from mpiga.storage.rows import FINAL_STEP, FIRST_TICKET, Origin

_FIRST = np.zeros(1, np.int64)


class Pipeline(Stepper):
    """A candidate is known by a ticket, which stands in for its step in the record.

    The first population is the first to finish. Ranks that would wait for its stragglers get more random points, and
    those that come late enter as children do.
    """

    def __init__(self, evolution: Evolution, dispatcher: Dispatcher, interrupts: Interrupts, stop: Stop) -> None:
        super().__init__(evolution, dispatcher, interrupts)
        self._stop = stop
        self._size = evolution.colony.tile.size
        self._master_works = master_should_work(10**6, len(dispatcher.pool.workers))
        self._open: dict[int, int] = {}  # for each ticket that is out, the evaluations that were complete before it
        self._recorded: deque[tuple[int, int, Array]] = deque()  # The same, with genomes, of an earlier session.
        self._next_ticket = FIRST_TICKET
        self._asked = 0
        self._is_draining = False
        self._cache_hits = deque[Chunk]()
        self._founders: Iterator[Population] = iter(())

    def state(self) -> Tree:
        tickets = sorted([*self._open, *(ticket for ticket, *_ in self._recorded)])
        return {"open": np.array(tickets, np.int64), "next": self._next_ticket}

    def resume(self, state: Tree) -> None:
        if table := self.dispatcher.known.table:
            tickets, rows = np.unique(table["step"], return_index=True)
            rows = rows[(tickets >= FIRST_TICKET) & (tickets < FINAL_STEP)]
            columns = table["step"][rows].tolist(), table["before"][rows].tolist(), table["genes"][rows]
            self._recorded = deque(zip(*columns, strict=True))
        last = self._recorded[-1][0] if self._recorded else 0
        self._next_ticket = max(int(state.get("next", FIRST_TICKET)), last + 1)
        self._founders = self._first_population(Counter(genome.tobytes() for *_, genome in self._recorded))

    @property
    def needed_from(self) -> int:
        return min([super().needed_from, *self._open.values(), *(before for _, before, _ in self._recorded)])

    @property
    def is_replaying(self) -> bool:
        return bool(self._recorded)

    def step(self) -> None:
        evolution = self.evolution
        is_founding = evolution.colony.is_founding
        if is_founding and (evolution.step or self.pending):
            super().step()
            return
        with self.interrupts:
            done = [self._next_done() for _ in range(self._size if is_founding else 1)]
        for row, chunk in enumerate(done):
            assert chunk.outputs is not None
            vars(chunk.label).update(vars(chunk.outputs))
            evolution.tell(Batch(_FIRST + row, _FIRST + row, chunk.label))
            del self._open[chunk.origin.step]
        evolution.advance()

    def drain(self) -> None:
        self._is_draining = True
        while self._open:
            self.step()

    def _next_done(self) -> Chunk:
        dispatcher = self.dispatcher
        while not (
            chunk := dispatcher.next_done(self._supply, master_works=self._master_works, known=self._cache_hits)
        ):
            pass
        if dispatcher.cache and chunk.inputs is not None and chunk.outputs is not None:
            dispatcher.cache.put(chunk.inputs.genes[0], chunk.outputs.values[0])
        return chunk

    def _supply(self, for_master: bool, in_reserve: bool) -> Chunk | None:
        has_enough = self._is_draining or self._cache_hits or len(self._open) >= self._evaluations_left()
        if has_enough or (in_reserve and not self._master_works):
            return None
        dispatcher = self.dispatcher
        is_new = not self._recorded
        ticket, before, candidate = self._new_candidate() if is_new else self._recorded_candidate()
        self._open[ticket] = before
        origin = Origin(ticket, before, self.evolution.generation + 1)
        chunk = Chunk(
            origin, Population(genes=candidate.genes, slot=_FIRST), candidate, dispatcher.known.of(ticket, _FIRST)
        )
        if dispatcher.cache and (values := dispatcher.cache.get(candidate.genes[0])) is not None:
            chunk.outputs = Population(values=values[None].copy())
            self._cache_hits.append(chunk)
            return None
        if is_new:
            dispatcher.begin_checks(origin)
        return chunk

    def _evaluations_left(self) -> float:
        stop = self._stop
        evolution = self.evolution
        steps = math.inf if stop.generations is None else stop.generations * evolution.steps_per_generation + 1
        founders = (self._size - 1) * (evolution.step == 0)
        return min((stop.evaluations or math.inf) - evolution.evaluations, steps - evolution.step + founders)

    def _recorded_candidate(self) -> tuple[int, int, Population]:
        """Its old ticket finds its values."""
        ticket, before, genome = self._recorded.popleft()
        return ticket, before, Population(genes=genome[None].copy())

    def _new_candidate(self) -> tuple[int, int, Population]:
        evolution = self.evolution
        ticket = self._next_ticket
        self._next_ticket += 1
        self._asked += 1
        if evolution.step == 0:
            return ticket, evolution.evaluations, next(self._founders)
        # Several children are bred in one step, so each gets a step number of its own to be keyed by.
        (batch,) = evolution.colony.ask(evolution.step + (self._asked % 2**20 << STEP_BITS))
        return ticket, evolution.evaluations, batch.candidates

    def _first_population(self, recorded: Counter[bytes]) -> Iterator[Population]:
        """Without the points that an earlier session has evaluated."""
        colony = self.evolution.colony
        blocks = itertools.chain(
            (batch.candidates for batch in colony.ask(0)),
            (colony.more_founders(attempt << STEP_BITS) for attempt in range(1, 2**20)),
        )
        for block in blocks:
            for row in range(len(block)):
                genes = block.genes[row : row + 1]
                if recorded[genes.tobytes()]:
                    recorded[genes.tobytes()] -= 1
                else:
                    yield Population(genes=genes)
