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
from mpiga.storage.rows import EVERY_SCENARIO, Key, Origin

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
    """It averages the repeats, and combines the scenarios. A genome that stands for no point fails with no call."""

    def __init__(self, callee: Callee, calls: Calls) -> None:
        self.calls = calls
        self.space = callee.space
        self._returns = callee.returns
        self._repeats = callee.handling.repeats
        self._width = callee.ranking.width
        self._results_width = callee.returns.results_width
        has_spare_codes = self.space.meaningless(self.space.blank(0)) is not None
        self._ranking = callee.ranking
        self._combine = callee.handling.combine
        self.parts = callee.handling.cases
        is_one_call = callee.handling.calls == 1 and not self._combine
        self._is_direct = is_one_call and self._width == self._ranking.objectives and not has_spare_codes
        self._finished: int | None = 0
        self.inputs = Population(genes=self.space.blank(0), slot=np.empty(0, np.int64))
        self.outputs = self.blank(0)

    def blank(self, count: int) -> Population:
        return Population(values=np.empty((count, self._width)))

    def worth_keeping(self, outputs: Population) -> Array:
        return np.arange(self.calls.finished if self._finished is None else self._finished)

    def joined(self, parts: Population) -> Population:
        if not self._combine:
            return parts
        each = parts.values.reshape(self.parts, len(parts) // self.parts, self._width)
        return Population(values=self._combine.values(each, self._ranking))

    def needs_no_call(self, origin: Origin, inputs: Population, known: Mapping[Key, Array]) -> Array:
        repeats = range(origin.scenario * self._repeats, (origin.scenario + 1) * self._repeats)

        def is_known(slot: int, genome: bytes) -> bool:
            return all(Key(origin.step, slot, 0, repeat, genome) in known for repeat in repeats)

        genomes = (genome.tobytes() for genome in inputs.genes)
        return np.array(list(map(is_known, inputs.slot.tolist(), genomes, strict=True)), bool)

    def fill(self, origin: Origin, inputs: Population, outputs: Population, turn: int = 0) -> None:
        """A local search counts its evaluations of one candidate by `turn`."""
        if self._is_direct:
            self._finished = None
            self.calls.make(Request(origin, inputs.slot, turn, 0, inputs.genes, outputs.values))
        elif origin.scenario != EVERY_SCENARIO or not self._combine:
            self._fill_scenario(origin, inputs, outputs.values, turn, max(origin.scenario, 0))
        else:
            each = np.empty((self.parts, *outputs.values.shape))
            try:
                for scenario, values in enumerate(each):
                    self._fill_scenario(origin, inputs, values, turn, scenario)
            finally:
                self._finished = 0
            outputs.values[:] = self._combine.values(each, self._ranking)

    def _fill_scenario(self, origin: Origin, inputs: Population, values: Array, turn: int, scenario: int) -> None:
        slots = inputs.slot
        genes = inputs.genes
        is_spare = self.space.meaningless(genes)
        rows = np.arange(len(genes)) if is_spare is None else np.flatnonzero(~is_spare)
        results = np.zeros((self._repeats, len(rows), self._results_width))
        of_functions = slice(self._returns.width, None)  # Constraint functions run only with the first repeat.
        done = 0
        try:
            for repeat in range(self._repeats if len(rows) else 0):
                results[repeat, :, of_functions] = results[0, :, of_functions]
                try:
                    number = scenario * self._repeats + repeat
                    self.calls.make(Request(origin, slots[rows], turn, number, genes[rows], results[repeat]))
                finally:
                    done = self.calls.finished if repeat + 1 == self._repeats else 0
        finally:
            # The sum is taken in order, so that the mean does not depend on the size of the batch.
            means = results.cumsum(axis=0)[-1, :done] / self._repeats
            means[:, of_functions] = results[0, :done, of_functions]
            if self._repeats > 1:
                returned = self._returns.constraint_columns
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
