"""Calling the user's objective, constraints and repair."""

import reprlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from mpiga.arrays import Array
from mpiga.errors import InputError
from mpiga.evaluation.evaluator import Evaluator
from mpiga.evaluation.returned import as_numbers, store_batch, store_one, violation
from mpiga.functions import Function
from mpiga.operators import copied, repacked
from mpiga.population import Population
from mpiga.spaces import BinaryCoded, Space

BatchMode = bool | Literal["packed"]

_BATCH_MODES = (True, False, "packed")
_PLAIN_NUMBERS = frozenset({float, int, np.float64, np.float32, np.int64})
_PLAIN_GENES = 2**15  # decoded at a time, so that they are still in the cache when the function reads them
_BATCH_GENES = 2**24
_abridged = reprlib.Repr()
_abridged.maxlist = _abridged.maxdict = 100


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


class Objective(Evaluator):
    def __init__(
        self,
        function: Callable[..., Any],
        space: Space,
        batch: BatchMode,
        args: tuple[Any, ...] = (),
        returns: Returns = Returns(),
        constraints: Sequence[Function] = (),
    ) -> None:
        if not callable(function):
            raise InputError(f"the objective should be a function (got {reprlib.repr(function)})")
        if batch not in _BATCH_MODES:
            raise InputError(f"batch should be True, False or 'packed' (got {batch!r})")
        own = getattr(function, "batch", None)
        self._mode = own if own in _BATCH_MODES else batch
        if self._mode == "packed" and space.kind not in ("bits", "tagged_bits"):
            raise InputError(f"an objective on packed words needs a bits space, not {space.kind}")
        self._function: Callable[[Any], Any] = (lambda x: function(x, *args)) if args else function
        self.space, self.is_batch, self._returns = space, bool(self._mode), returns
        self._constraints, self._constraints_take_batch = constraints, bool(batch)
        self._width = returns.objectives + bool(constraints or returns.constraints)
        self._is_direct = self._width == returns.objectives and space.meaningless(space.blank(0)) is None
        self.inputs, self.outputs = Population(genes=space.blank(0)), Population(values=np.empty((0, self._width)))
        self._rows = max(1, (_BATCH_GENES if self._mode else _PLAIN_GENES) // space.size)
        self._finished = 0

    def blank(self, count: int) -> Population:
        return Population(values=np.empty((count, self._width)))

    def fill(self, inputs: Population, outputs: Population) -> None:
        self.evaluate(inputs.genes, outputs.values)

    def worth_keeping(self, outputs: Population) -> Array:
        return np.arange(self._finished)

    def evaluate(self, genes: Array, values: Array) -> None:
        """Fill in a row of `values` for each genome."""
        self._finished = 0
        if self._is_direct:
            self._call(genes, values)
            return
        spare = self.space.meaningless(genes)
        rows = np.arange(len(genes)) if spare is None else np.flatnonzero(~spare)
        returned, found = np.empty((len(rows), self._returns.width)), np.zeros((len(rows), self._width))
        try:
            if len(rows):
                for constraint in self._constraints:  # first, as they are likely cheaper and may be what fails
                    found[:, -1] += self._violation(constraint, genes[rows])
                self._call(genes[rows], returned)
        finally:
            done = self._finished
            self._returns.condense(returned[:done], found[:done])
            values[:], values[rows[:done]] = np.nan, found[:done]
            self._finished = rows[done] if done < len(rows) else len(genes)

    def _call(self, genes: Array, values: Array) -> None:
        call = self._call_once if self.is_batch else self._call_for_each
        if len(genes) <= self._rows:
            call(genes, values)
            return
        for start in range(0, len(genes), self._rows):
            call(genes[start : start + self._rows], values[start : start + self._rows])

    def _call_for_each(self, genes: Array, values: Array) -> None:
        function, column, row = self._function, values[:, 0], 0
        plain = _PLAIN_NUMBERS if values.shape[1] == 1 else ()
        try:
            for x in self.space.decode(genes, batch=False):
                value = function(x)
                if type(value) in plain:
                    column[row] = value
                else:
                    store_one(value, values[row], self._returns.names)
                row += 1
        except Exception as error:
            self._blame(error, genes[row : row + 1])
            raise
        finally:
            self._finished += row

    def _call_once(self, genes: Array, values: Array) -> None:
        if self._mode == "packed":
            points = self.space.packed(genes)  # type: ignore[attr-defined]
            points.setflags(write=False)
        else:
            points = self.space.decode(genes, batch=True)
        try:
            returned = self._function(points)
        except Exception as error:
            self._blame(error, genes)
            raise
        store_batch(returned, values, self._returns.names)
        self._finished += len(genes)

    def _violation(self, constraint: Function, genes: Array) -> Array:
        who, totals = f"the constraint {constraint.name}", list[float]()
        try:
            if not self._constraints_take_batch:
                for x in self.space.decode(genes, batch=False):
                    totals.append(float(violation(as_numbers(constraint.call(x), who).ravel())))
                return np.array(totals)
            numbers = as_numbers(constraint.call(self.space.decode(genes, batch=True)), who)
        except Exception as error:
            self._blame(error, genes if self._constraints_take_batch else genes[len(totals) :][:1])
            raise
        if numbers.ndim not in (1, 2) or len(numbers) != len(genes):
            raise InputError(f"{who} should return a row for each of {len(genes)} candidates, not {numbers.shape}")
        return violation(numbers.reshape(len(genes), -1))

    def _blame(self, error: Exception, genes: Array) -> None:
        points = self.space.decode(genes[:3], batch=False)
        shown = _abridged.repr(points if isinstance(points, list) else points.tolist())
        if len(genes) == 1:
            error.add_note(f"while evaluating x = {shown[1:-1]}")
        elif not isinstance(error, InputError):
            error.add_note(f"while evaluating a batch of {len(genes)}: X = {shown[:-1]}, ...]")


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
