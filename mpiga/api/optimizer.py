"""Ask and tell, for those who own the loop."""

import time
from collections.abc import Iterator
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from mpiga.api.keywords import SearchKeywords, check_keywords
from mpiga.core.arrays import Array
from mpiga.core.errors import InputError, RunError
from mpiga.core.population import Batch
from mpiga.core.ranking import Goal
from mpiga.core.scalars import native
from mpiga.evaluation.constraint_forms import Linear
from mpiga.evaluation.returned import store_batch, store_one
from mpiga.parallel.comm import Comm
from mpiga.run import memory, report
from mpiga.run.local_progress import LocalProgress
from mpiga.run.loop import loop
from mpiga.run.plan import Plan
from mpiga.run.progress import Progress
from mpiga.run.result import Result
from mpiga.run.seeding import first_genomes

_IS_BROKEN = "this Optimizer cannot go on after the error that it has raised"


class Optimizer:
    """The search of `minimize`, in one process, with you as its worker: the same seed gives the same candidates."""

    def __init__(self, space: Any, *, goal: Goal = "minimize", **keywords: Unpack[SearchKeywords]) -> None:
        settings = check_keywords(keywords, SearchKeywords)
        x0 = settings.pop("x0", None)
        plan = Plan.of(space=space, goal=goal, **settings).completed(ranks=1).seeded()
        has_functions = not all(isinstance(form, Linear) for form in plan.constraint_functions)
        if has_functions or any(algorithm.learning for algorithm in plan.algorithms):
            raise InputError(
                "an Optimizer makes no evaluations itself: give constraints as specifications, names or a count, "
                "tell their values after the objectives, and use minimize for local search"
            )
        plan = self._plan = plan.with_constraints_counted(batch=False)
        tiling = plan.tiling(1)
        memory.check_room(plan, tiling, Comm())
        self._search = plan.local_population(first_genomes(plan, x0), tiling, Comm(), batch=False)
        self._local = LocalProgress(self._search, plan.track)
        self._progress = Progress()
        self._start = time.perf_counter()
        self._settings = plan.describe()
        self._open_loop()
        self._out: dict[int, _Handout] = {}  # They are known by their first ids. A synchronous search has one.
        self._next_id = 0
        self._go_on([])

    def ask(self, count: int | None = None) -> tuple[Array, Any]:
        """The ids of the candidates that have not been told, and their points, one in each row.

        Under `Global(asynchronous=True)`, a `count` gives so many new candidates, whatever is still out.
        """
        if count is None:
            handouts = list(self._out.values()) or self._new_handouts(1)
        else:
            handouts = self._new_handouts(self._checked(count))
        ids = [handout.first_id + np.flatnonzero(handout.is_waiting) for handout in handouts]
        genes = [handout.genes[handout.is_waiting] for handout in handouts]
        space = self._plan.space
        points = space.decode(np.concatenate([space.blank(0), *genes]), batch=True)
        return np.concatenate([np.empty(0, np.int64), *ids]), points

    def tell(self, ids: ArrayLike, values: Any) -> None:
        """Give values to any of the candidates, in any order. The last one of a step completes it."""
        numbers = self._checked_ids(np.atleast_1d(ids))
        returns = self._plan.returns
        returned = np.empty((len(numbers), returns.width))
        if np.ndim(ids):
            store_batch(values, returned, returns)
        else:
            store_one(values, returned[0], returns)
        for part in np.arange(len(numbers))[:, None] if self._plan.is_asynchronous else [slice(None)]:
            self._tell(numbers[part], returned[part])

    @property
    def result(self) -> Result:
        """Of all that has been told so far."""
        plan = self._plan
        self._local.count_unfinished(batch for handout in self._out.values() for batch in handout.told())
        progress = self._progress.including(self._local.remainder())
        self._local.begin_step()
        seconds = time.perf_counter() - self._start
        result = report.report(plan.space, plan.ranking, self._settings, progress, self._search.generation, seconds)
        result._load = report.from_memory(self._search)
        return result

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_user", "_loop")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A new loop asks for the present step again, whose candidates are out already."""
        vars(self).update(state)
        self._open_loop()
        next(self._loop)

    def _open_loop(self) -> None:
        self._user = _User()
        self._loop = loop(self._search, self._user, self._local, self._user, self._user)

    def _checked(self, count: Any) -> int:
        if not self._plan.is_asynchronous:
            raise InputError("ask takes a count only with model=mpiga.Global(asynchronous=True)")
        if type(count := native(count)) is not int or count < 0:
            raise InputError(f"count should be a whole number from 0 (got {count!r})")
        return count

    def _checked_ids(self, ids: Array) -> Array:
        if ids.ndim != 1 or (len(ids) and ids.dtype.kind not in "iu"):
            raise InputError("ids should be whole numbers that came from ask()")
        ids = ids.astype(np.int64)
        if len(ids) > 1 and len(np.unique(ids)) < len(ids):
            raise InputError("an id is told twice")
        if self._plan.is_asynchronous:
            unknown = [number for number in ids.tolist() if number not in self._out]
        else:
            unknown = [number for handout in self._out.values() for number in handout.not_waiting(ids)]
        if unknown:
            raise InputError(f"id {unknown[0]} is not waiting for a value")
        return ids

    def _tell(self, ids: Array, returned: Array) -> None:
        """The ids are of one handout."""
        handout = self._out[ids[0] if self._plan.is_asynchronous else self._only_id()]
        results = returned
        if linear := self._plan.constraint_calls(batch=False):
            sums = np.empty((len(ids), linear.width))
            linear.fill(handout.genes[ids - handout.first_id], sums)
            results = np.concatenate([returned, sums], axis=1)
        handout.tell(ids, self._plan.returns.values_of(results))
        if not handout.left:
            del self._out[handout.first_id]
            self._go_on(handout.told())

    def _only_id(self) -> int:
        if not self._out:
            raise RunError(_IS_BROKEN)
        return next(iter(self._out))

    def _new_handouts(self, count: int) -> list[_Handout]:
        handouts: list[_Handout] = []
        while len(handouts) < count:
            if not self._search.workspace.is_consistent or not self._plan.is_asynchronous:
                raise RunError(_IS_BROKEN)
            handout = self._hand_out([next(self._user.candidates)])
            if handout.left:
                handouts.append(handout)
            else:
                self._go_on(handout.told())
        return handouts

    def _hand_out(self, batches: list[Batch]) -> _Handout:
        handout = _Handout(batches, self._next_id, self._plan)
        self._next_id += len(handout.genes)
        if handout.left:
            self._out[handout.first_id] = handout
        return handout

    def _go_on(self, results: list[Batch]) -> None:
        """Runs the loop until it needs values again."""
        while True:
            self._user.results = results
            if next(self._loop, StopIteration) is StopIteration:
                raise RunError(_IS_BROKEN)
            self._progress = self._progress.including(self._local.take_update())
            if self._plan.is_asynchronous or (handout := self._hand_out(list(self._user.candidates))).left:
                return
            results = handout.told()


class _Handout:
    """Candidates that go back to the loop together. They have consecutive ids, in the order of their slots."""

    def __init__(self, batches: list[Batch], first_id: int, plan: Plan) -> None:
        self.first_id = first_id
        self._batches = batches
        order = np.concatenate([np.empty(0, np.int64), *(batch.slots for batch in batches)]).argsort()
        self._places = order.argsort()
        self.genes = np.concatenate([plan.space.blank(0), *(batch.candidates.genes for batch in batches)])[order]
        self._values = np.full((len(order), plan.ranking.width), np.nan)
        is_spare = plan.space.meaningless(self.genes)  # A genome that stands for no point fails at once.
        self.is_waiting = np.ones(len(order), bool) if is_spare is None else ~is_spare
        self.left = np.count_nonzero(self.is_waiting)

    def not_waiting(self, ids: Array) -> Array:
        places = ids - self.first_id
        return ids[(places < 0) | (places >= len(self.genes)) | ~self.is_waiting.take(places, mode="clip")]

    def tell(self, ids: Array, values: Array) -> None:
        self._values[ids - self.first_id] = values
        self.is_waiting[ids - self.first_id] = False
        self.left -= len(ids)

    def told(self) -> list[Batch]:
        told = []
        start = 0
        for batch in self._batches:
            places = self._places[start : start + len(batch)]
            start += len(batch)
            batch.candidates.values = self._values[places]
            told.append(batch.where(~self.is_waiting[places]) if self.left else batch)
        return list(filter(None, told))


class _User:
    """The loop's workers, stop check and checkpoints. The user evaluates, and decides when to stop."""

    def __init__(self) -> None:
        self.candidates: Iterator[Batch] = iter(())
        self.results: list[Batch] = []

    def submit(self, candidates: Iterator[Batch]) -> None:
        self.candidates = candidates

    def collect(self) -> list[Batch]:
        return self.results

    def __enter__(self) -> None:
        pass

    def __exit__(self, *details: Any) -> None:
        pass

    def is_met(self) -> bool:
        return False

    def save_if_due(self) -> None:
        pass
