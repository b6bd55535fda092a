"""Calling the user's objective, constraints and repair."""

import reprlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mpiga.arrays import Array
from mpiga.errors import InputError
from mpiga.evaluation.calls import BatchMode, Calls, blame
from mpiga.evaluation.evaluator import Evaluator
from mpiga.evaluation.returned import PLAIN_NUMBERS, as_amounts, violation
from mpiga.functions import Function
from mpiga.operators import copied, repacked
from mpiga.population import Population
from mpiga.ranking import Ranking
from mpiga.spaces import BinaryCoded, Space

_BATCH_MODES = (True, False, "packed")


@dataclass(frozen=True)
class Returns:
    """What the objective returns: its objectives, then any constraints."""

    objectives: int = 1
    constraints: int = 0
    names: tuple[str, ...] = ()  # of both, if all have one

    @property
    def width(self) -> int:
        return self.objectives + self.constraints

    def condense(self, returned: Array, values: Array) -> None:
        """Copies the objectives, and adds the constraints to the violation."""
        values[:, : self.objectives] = returned[:, : self.objectives]
        if self.constraints:
            values[:, -1] += violation(returned[:, self.objectives :])


def batch_mode(function: Any, batch: BatchMode, space: Space) -> BatchMode:
    """How the objective is called. Its own `batch` attribute comes first."""
    if not (callable(function) or hasattr(function, "file_fingerprints")):
        raise InputError(f"the objective should be a function or a Command (got {reprlib.repr(function)})")

    def is_mode(value: Any) -> bool:
        return np.isscalar(value) and value in _BATCH_MODES

    if not is_mode(batch):
        raise InputError(f"batch should be True, False or 'packed' (got {reprlib.repr(batch)})")
    own: Any = getattr(function, "batch", None)
    mode: BatchMode = own if is_mode(own) else batch
    if mode == "packed" and space.kind not in ("bits", "tagged_bits"):
        raise InputError(f"an objective on packed words needs a bits space, not {space.kind}")
    return mode


class Objective(Evaluator):
    """From what the calls return to a candidate's values: the mean of its repeats, and its constraints."""

    def __init__(
        self,
        calls: Calls,
        space: Space,
        returns: Returns,
        ranking: Ranking,
        constraints: Sequence[Function],
        constraints_take_batch: bool,
        repeats: int,
    ) -> None:
        self._calls, self.space, self._returns, self._ranking, self._repeats = calls, space, returns, ranking, repeats
        self._constraints, self._constraints_take_batch, self._width = (
            constraints,
            constraints_take_batch,
            ranking.width,
        )
        self.is_batch, self.is_fallible, calls.merit = calls.is_batch, calls.is_fallible, self._merit
        self._is_direct = not ranking.constrained and repeats == 1 and space.meaningless(space.blank(0)) is None
        self.inputs = Population(genes=space.blank(0), slot=np.empty(0, np.int64))
        self.outputs, self.causes, self.evaluated = self.blank(0), {}, 0
        self._finished: int | None = 0

    def blank(self, count: int) -> Population:
        return Population(values=np.empty((count, self._width)))

    @property
    def seconds(self) -> float:
        return self._calls.stopwatch.seconds + self._calls.seconds_lost

    def prepare(self) -> None:
        self._calls.caller.prepare()

    def fill(self, step: int, inputs: Population, outputs: Population) -> None:
        self.evaluate(step, inputs.slot, 0, inputs.genes, outputs.values)

    def worth_keeping(self, outputs: Population) -> Array:
        return np.arange(self._calls.finished if self._finished is None else self._finished)

    def evaluate(self, step: int, slots: Array, turn: int, genes: Array, values: Array) -> None:
        """Fill in a row of `values` for each genome."""
        calls = self._calls
        if self._is_direct:
            self._finished = None
            calls.make(step, slots, turn, genes, values)
            self.causes, self.evaluated = calls.causes, calls.evaluated
            return
        spare, self.causes, self.evaluated, done = self.space.meaningless(genes), {}, 0, 0
        rows = np.arange(len(genes)) if spare is None else np.flatnonzero(~spare)
        returned = np.zeros((self._repeats, len(rows), self._returns.width))
        found = np.zeros((len(rows), self._width))
        try:
            if len(rows):
                found[:, -1] += self._violations(genes[rows])  # first, as they are likely cheaper and may be what fails
                for repeat in range(self._repeats):
                    try:
                        calls.make(step, slots[rows], turn * self._repeats + repeat, genes[rows], returned[repeat])
                    finally:
                        done = calls.finished * (repeat + 1 == self._repeats)
                    self.causes |= {int(rows[row]): cause for row, cause in calls.causes.items()}
                    self.evaluated = max(self.evaluated, calls.evaluated)
        finally:
            # Summed in order, so that the mean does not depend on the size of the batch.
            self._returns.condense(returned.cumsum(axis=0)[-1, :done] / self._repeats, found[:done])
            values[:], values[rows[:done]] = np.nan, found[:done]
            self._finished = rows[done] if done < len(rows) else len(genes)

    def _merit(self, genes: Array, returned: Array) -> float:
        values = np.zeros((1, self._width))
        values[:, -1] += self._violations(genes)
        self._returns.condense(returned, values)
        return float(self._ranking.cost(values, strict=True)[0])

    def _violations(self, genes: Array) -> Array | int:
        return sum(self._violation(constraint, genes) for constraint in self._constraints)

    def _violation(self, constraint: Function, genes: Array) -> Array:
        who, totals = f"the constraint {constraint.name}", list[Any]()
        try:
            if not self._constraints_take_batch:
                for x in self.space.decode(genes, batch=False):
                    value = constraint.call(x)
                    totals.append(value if type(value) in PLAIN_NUMBERS else violation(as_amounts(value, who).ravel()))
                return violation(np.array(totals, float)[:, None])
            numbers = as_amounts(constraint.call(self.space.decode(genes, batch=True)), who)
        except Exception as error:
            blame(error, self.space, genes if self._constraints_take_batch else genes[len(totals) :][:1])
            raise
        if numbers.ndim not in (1, 2) or len(numbers) != len(genes):
            raise InputError(f"{who} should return a row for each of {len(genes)} candidates, not {numbers.shape}")
        return violation(numbers.reshape(len(genes), -1))


def repairer(function: Function, space: Space, batch: BatchMode) -> Callable[[Array, Array], None]:
    """`function` gets points as the objective does, and returns them mended or mends them in place."""
    who = f"the repair {function.name}"

    def repair(genes: Array, keys: Array) -> None:
        points = space.decode(genes, batch=bool(batch))
        if batch:
            mended = points if (returned := function.call(points)) is None else returned
        else:
            mended = [x if (returned := function.call(x)) is None else copied(returned) for x in points]
        mended = repacked(space, mended, genes, who, as_points=isinstance(space, BinaryCoded))
        if len(mended) != len(genes):
            raise InputError(f"{who} should return {len(genes)} points, not {len(mended)}")
        genes[:] = mended
        space.repair(genes, keys)

    return repair
