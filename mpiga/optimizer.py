"""Ask and tell, for those who own the loop."""

import time

import numpy as np
from numpy.typing import ArrayLike

from mpiga.algorithms import Algorithm
from mpiga.arrays import Array
from mpiga.errors import InputError
from mpiga.evaluation.objective import store_batch
from mpiga.models import Model
from mpiga.parallel.comm import Comm
from mpiga.population import Batch, Population
from mpiga.ranking import Goal, Ranking
from mpiga.result import Result
from mpiga.run import memory, report
from mpiga.run.evolution import Evolution
from mpiga.run.plan import Plan
from mpiga.run.record import Record
from mpiga.spaces import Space


class Optimizer:
    """The search of `minimize`, in one process and with no loop: the same seed gives the same candidates."""

    def __init__(
        self,
        space: Space | ArrayLike,
        *,
        goal: Goal = "minimize",
        algorithm: Algorithm | None = None,
        model: Model | None = None,
        seed: int | None = None,
        x0: ArrayLike | None = None,
    ) -> None:
        plan = self._plan = Plan.of(space=space, goal=goal, algorithm=algorithm, model=model, seed=seed).seeded()
        self._comm, tiling = Comm(), plan.tiling(1)
        memory.check_room(plan.space, tiling, self._comm)
        self._evolution = Evolution(plan.start(plan.first_genomes(x0), tiling, self._comm), Ranking(plan.goal))
        self._record, self._start = Record(), time.perf_counter()
        self._begin_step()

    def ask(self) -> tuple[Array, Array]:
        """The ids of this generation's candidates that have not been told, and their points, one in each row."""
        waiting = self._batch.where(self._waiting)
        return self._evolution.evaluations + waiting.slots, self._plan.space.decode(
            waiting.candidates.genes, batch=True
        )

    def tell(self, ids: ArrayLike, values: ArrayLike) -> None:
        """Give values to any of the candidates, in any order. The last one completes the generation."""
        ids = np.atleast_1d(ids)
        if ids.ndim != 1 or (len(ids) and ids.dtype.kind not in "iu"):
            raise InputError("ids should be whole numbers that came from ask()")
        slots, order = np.unique(ids.astype(np.int64) - self._evolution.evaluations, return_index=True)
        if len(slots) < len(ids):
            raise InputError("an id is told twice")
        for slot in slots[(slots < 0) | (slots >= len(self._batch)) | ~self._waiting.take(slots, mode="clip")]:
            raise InputError(f"id {slot + self._evolution.evaluations} is not waiting for a value")
        numbers = np.empty((len(ids), 1))
        store_batch([values] if np.isscalar(values) or values is None else values, numbers)
        told = Batch(slots, self._batch.rows[slots], self._batch.candidates.take(slots))
        told.candidates.values = numbers[order]
        self._evolution.tell(told)
        self._waiting[slots] = False
        if not self._waiting.any():
            self._evolution.advance()
            self._record = self._record.including(self._evolution.take_news())
            self._begin_step()

    @property
    def result(self) -> Result:
        """Of all that has been told so far."""
        evolution = self._evolution
        record = self._record.including(evolution.postscript())
        result = report.report(self._plan, record, evolution.step, "", time.perf_counter() - self._start)
        result._load = report.from_memory(evolution.search, self._comm, evolution.step)
        return result

    def _begin_step(self) -> None:
        blocks = [(batch.slots, batch.rows, batch.candidates.genes) for batch in self._evolution.ask()]
        slots, rows, genes = map(np.concatenate, zip(*blocks, strict=True))
        self._batch = Batch(slots, rows, Population(genes=genes))
        self._waiting = np.ones(len(slots), bool)
