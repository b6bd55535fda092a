"""Ask and tell, for those who own the loop."""

import time
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from mpiga.api.keywords import SearchKeywords, check_keywords
from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.ranking import Goal
from mpiga.evaluation.returned import store_batch, store_one
from mpiga.parallel.comm import Comm
from mpiga.run import memory, report
from mpiga.run.evolution import Evolution
from mpiga.run.plan import Plan
from mpiga.run.progress import Progress
from mpiga.run.result import Result
from mpiga.run.seeding import first_genomes


class Optimizer:
    """The search of `minimize`, in one process and with no loop: the same seed gives the same candidates."""

    def __init__(self, space: Any, *, goal: Goal = "minimize", **keywords: Unpack[SearchKeywords]) -> None:
        settings = check_keywords(keywords, SearchKeywords)
        x0 = settings.pop("x0", None)
        plan = self._plan = Plan.of(space=space, goal=goal, **settings).seeded()
        if plan.constraint_functions or any(algorithm.learning for algorithm in plan.algorithms):
            raise InputError(
                "an Optimizer makes no evaluations itself: give constraints as a count, tell them after the "
                "objectives, and use minimize for local search"
            )
        memory.check_room(plan, tiling := plan.tiling(1), Comm())
        self._evolution = Evolution(plan.settle(first_genomes(plan, x0), tiling, Comm(), batch=False), plan.track)
        self._progress, self._start, self._settings = Progress(), time.perf_counter(), plan.describe()
        self._first_id, self._waiting, self._left = 0, np.empty(0, bool), 0
        self._begin_step()

    def ask(self) -> tuple[Array, Any]:
        """The ids of this step's candidates that have not been told, and their points, one in each row."""
        places = np.flatnonzero(self._waiting)
        return self._first_id + places, self._plan.space.decode(self._genes[places], batch=True)

    def tell(self, ids: ArrayLike, values: Any) -> None:
        """Give values to any of the candidates, in any order. The last one completes the step."""
        places, returns = self._places(np.atleast_1d(ids)), self._plan.returns
        returned = np.empty((len(places), returns.width))
        if np.ndim(ids):
            store_batch(values, returned, returns.names, returns.objectives)
        else:
            store_one(values, returned[0], returns.names, returns.objectives)
        self._tell(places, returns.values_of(returned))
        if not self._left:
            self._complete_step()
            self._begin_step()

    @property
    def result(self) -> Result:
        """Of all that has been told so far."""
        plan, evolution, seconds = self._plan, self._evolution, time.perf_counter() - self._start
        progress = self._progress.including(evolution.postscript())
        result = report.report(plan.space, plan.ranking, self._settings, progress, evolution.generation, seconds)
        result._load = report.from_memory(evolution.colony)
        return result

    def _places(self, ids: Array) -> Array:
        if ids.ndim != 1 or (len(ids) and ids.dtype.kind not in "iu"):
            raise InputError("ids should be whole numbers that came from ask()")
        places = ids.astype(np.int64) - self._first_id
        if len(np.unique(places)) < len(places):
            raise InputError("an id is told twice")
        for place in places[(places < 0) | (places >= len(self._waiting)) | ~self._waiting.take(places, mode="clip")]:
            raise InputError(f"id {place + self._first_id} is not waiting for a value")
        return places

    def _tell(self, places: Array, values: Array) -> None:
        order = places.argsort()
        homes, rows = self._homes[:, places[order]]
        for home in np.unique(homes):
            told = self._batches[home].take(rows[homes == home])
            told.candidates.values = values[order[homes == home]]
            self._evolution.tell(told)
        self._waiting[places], self._left = False, self._left - len(places)

    def _complete_step(self) -> None:
        self._evolution.advance()
        self._progress = self._progress.including(self._evolution.take_news())

    def _begin_step(self) -> None:
        """Passes over steps that need no evaluation."""
        while True:
            self._first_id += len(self._waiting)
            self._batches, space = list(self._evolution.ask()), self._plan.space
            # For each candidate: its slot, its batch and its row there.
            parts = [[b.slots, np.full(len(b), i), np.arange(len(b))] for i, b in enumerate(self._batches)]
            places = np.hstack([np.empty((3, 0), np.int64), *parts])
            order = places[0].argsort()
            self._genes = np.concatenate([space.blank(0), *(b.candidates.genes for b in self._batches)])[order]
            self._homes, self._waiting, self._left = places[1:, order], np.ones(len(order), bool), len(order)
            if (spare := space.meaningless(self._genes)) is not None:
                self._tell(np.flatnonzero(spare), np.full((spare.sum(), self._plan.ranking.width), np.nan))
            if self._left:
                return
            self._complete_step()
