"""From the calls of the user's objective to a candidate's values; and the user's repair."""

import reprlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.functions import Function
from mpiga.core.limits import within_draws
from mpiga.core.population import Population
from mpiga.evaluation.calls import BatchMode, Callee, Calls
from mpiga.evaluation.evaluator import Evaluator
from mpiga.evaluation.noting import Request
from mpiga.operators import copied, repacked
from mpiga.spaces import BinaryCoded, Space
from mpiga.storage.rows import Key, Origin

_BATCH_MODES = (True, False, "packed")


def batch_mode(function: Any, batch: BatchMode, space: Space) -> BatchMode:
    """How the objective is called. Its own `batch` attribute comes first."""
    if not (callable(function) or hasattr(function, "command")):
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
    """A candidate's values are the mean of its repeats. A genome that stands for no point fails with no call."""

    def __init__(self, callee: Callee, calls: Calls) -> None:
        self.calls = calls
        self.space = callee.space
        self._returns = callee.returns
        self._repeats = callee.handling.repeats
        self._width = callee.ranking.width
        self._results_width = callee.returns.results_width
        has_spare_codes = self.space.meaningless(self.space.blank(0)) is not None
        self._is_direct = not (self._returns.limits or self._repeats > 1 or has_spare_codes)
        self._finished: int | None = 0
        self.inputs = Population(genes=self.space.blank(0), slot=np.empty(0, np.int64))
        self.outputs = self.blank(0)

    def blank(self, count: int) -> Population:
        return Population(values=np.empty((count, self._width)))

    def worth_keeping(self, outputs: Population) -> Array:
        return np.arange(self.calls.finished if self._finished is None else self._finished)

    def needs_no_call(self, step: int, inputs: Population, known: Mapping[Key, Array]) -> Array:
        def is_known(slot: int, genome: bytes) -> bool:
            return all(Key(step, slot, 0, repeat, genome) in known for repeat in range(self._repeats))

        genomes = (genome.tobytes() for genome in inputs.genes)
        return np.array(list(map(is_known, inputs.slot.tolist(), genomes, strict=True)), bool)

    def fill(self, origin: Origin, inputs: Population, outputs: Population, turn: int = 0) -> None:
        """A local search counts its evaluations of one candidate by `turn`."""
        slots = inputs.slot
        genes = inputs.genes
        values = outputs.values
        if self._is_direct:
            self._finished = None
            self.calls.make(Request(origin, slots, turn, 0, genes, values))
            return
        is_spare = self.space.meaningless(genes)
        rows = np.arange(len(genes)) if is_spare is None else np.flatnonzero(~is_spare)
        results = np.zeros((self._repeats, len(rows), self._results_width))
        of_functions = slice(self._returns.width, None)  # Constraint functions run only with the first repeat.
        done = 0
        try:
            for repeat in range(self._repeats if len(rows) else 0):
                results[repeat, :, of_functions] = results[0, :, of_functions]
                try:
                    self.calls.make(Request(origin, slots[rows], turn, repeat, genes[rows], results[repeat]))
                finally:
                    done = self.calls.finished if repeat + 1 == self._repeats else 0
        finally:
            # The sum is taken in order, so that the mean does not depend on the size of the batch.
            means = results.cumsum(axis=0)[-1, :done] / self._repeats
            means[:, of_functions] = results[0, :done, of_functions]
            if self._repeats > 1:
                returned = slice(self._returns.objectives, self._returns.width)
                means[:, returned] = within_draws(means[:, returned], results[:, :done, returned], axis=0)
            values[:] = np.nan
            values[rows[:done]] = self._returns.values_of(means)
            self._finished = rows[done] if done < len(rows) else len(genes)


def repairer(function: Function, space: Space, batch: BatchMode) -> Callable[[Array, Array], None]:
    """`function` gets points as the objective does, and returns them mended or mends them in place."""
    who = f"the repair {function.name}"
    space = space.unrounded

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
