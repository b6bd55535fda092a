"""What becomes of a finished call before anything else sees it: it is timed, recorded and listed for the report."""

import math
from dataclasses import dataclass

import numpy as np

from mpiga.core.arrays import Array
from mpiga.evaluation.chunk import Call
from mpiga.evaluation.overdue import Stopwatch
from mpiga.evaluation.returns import Returns
from mpiga.storage.recorder import Recorder
from mpiga.storage.rows import COSTLY_SECONDS, Key, Origin, Outcome, Purpose, named_numbers

_BATCH_ROW_SECONDS = 2e-4  # A batch is costly if each further row adds this much, and a little for its bytes.
_BATCH_BYTE_SECONDS = 2e-7
_MEMORY = 0.9  # A call's weight in the share of costly ones falls by this factor with each later call.
_COSTLY_SHARE = 0.15  # One slow call among cheap ones may be a hiccup, and stays below this.
_NEGLIGIBLE_SHARE = 0.01
_FEW_ROWS = 4
RETURNED_NAN = "the objective returned NaN or None"


@dataclass(slots=True)
class Request:
    """Calls to make: one for each genome."""

    origin: Origin
    slots: Array
    turn: int
    repeat: int
    genes: Array
    results: Array

    def __getitem__(self, rows: slice) -> Request:
        return Request(self.origin, self.slots[rows], self.turn, self.repeat, self.genes[rows], self.results[rows])

    def key(self, row: int) -> Key:
        return Key(self.origin.step, self.slots.item(row), self.turn, self.repeat, self.genes[row].tobytes())


class CallNotes:
    """While the objective `is_costly`, all of its calls are recorded, the quick ones too."""

    def __init__(self, recorder: Recorder, returns: Returns, genome_bytes: int) -> None:
        self.recorder = recorder
        self.stopwatch = Stopwatch()
        self.is_costly = False
        self.keeps_all = False  # Cheap calls are then recorded as costly ones are, and not sampled.
        self.slow_seconds = COSTLY_SECONDS  # A call that takes longer must be noted at once.
        self.evaluated = 0
        self.calls: list[Call] | None = None  # They are listed only while this is a list.
        self._returns = returns
        self._row_seconds = min(COSTLY_SECONDS, _BATCH_ROW_SECONDS + genome_bytes * _BATCH_BYTE_SECONDS)
        self._costly_share: float | None = None

    def note(self, request: Request, start: int, stop: int, seconds: float, is_batch: bool = False) -> None:
        """These rows' calls have returned, in so many seconds together."""
        count = stop - start
        seconds = self.stopwatch.note(seconds, 1 if is_batch else count)
        self.evaluated += count
        each = self._row_seconds if is_batch else COSTLY_SECONDS
        is_slow = seconds > COSTLY_SECONDS + each * (count - 1)
        # A quick failure says nothing about the cost of a success.
        is_weighed = self._costly_share or self.calls is not None
        if is_slow or (is_weighed and not self._failures(request, start, stop).all()):
            self._weigh(is_slow, count)
        recorder = self.recorder
        is_kept = is_slow or self.is_costly or self.keeps_all or request.origin.purpose > Purpose.FINAL
        if is_kept:
            self._add(request, start, stop, seconds / count)
            recorder.commit(seconds, is_costly=is_slow)
        elif (room := recorder.sample_limit - recorder.sampled) > 0:
            self._add(request, start, min(stop, start + room), seconds / count)
            recorder.count_sample(min(count, room))
        if self.calls is not None:
            # Cheap calls are soon made again, so only the last success and the failures after it matter.
            skipped = 0 if is_kept else max(np.flatnonzero(~self._failures(request, start, stop))[-1:], default=0)
            for row in range(start + skipped, stop):
                self._list(request, row, RETURNED_NAN if is_slow else "")

    def note_failure(self, request: Request, seconds: float, cause: str, outcome: Outcome) -> None:
        """The call has raised, crashed or timed out."""
        recorder = self.recorder
        is_slow = seconds > COSTLY_SECONDS
        is_kept = is_slow or self.is_costly or self.keeps_all or self.calls is not None
        if is_kept or recorder.sampled < recorder.sample_limit:
            rows = self._rows(request, 0, len(request.genes), seconds, cause)
            rows["outcome"] = outcome
            recorder.add(request.origin, rows.tobytes())
            recorder.count_sample(len(rows))
        if is_kept:
            recorder.commit(seconds, is_costly=is_slow)
        if self.calls is not None and outcome == Outcome.FAILURE:
            for row in range(len(request.genes)):
                self._list(request, row, cause)

    def _failures(self, request: Request, start: int, stop: int) -> Array:
        return self._returns.has_failed(request.results[start:stop])

    def _weigh(self, is_slow: bool, count: int) -> None:
        kept = 0.0 if self._costly_share is None else _MEMORY**count
        share = kept * (self._costly_share or 0.0) + (1 - kept) * is_slow
        self._costly_share = share if share > _NEGLIGIBLE_SHARE else 0.0
        self.is_costly = share > _COSTLY_SHARE
        self.slow_seconds = -1.0 if self.is_costly else COSTLY_SECONDS

    def _add_each(self, request: Request, start: int, stop: int, seconds: float) -> None:
        """For a few rows, this is quicker than NumPy."""
        recorder = self.recorder
        values, constraints = self._numbers(request, start, stop)
        for place, numbers in enumerate(values.tolist()):
            is_failure = any(map(math.isnan, numbers)) and bool(self._returns.ranking.has_failed(values[place]))
            packed = values[place].tobytes() + constraints[place].tobytes()
            row = recorder.row(request.origin, request.key(start + place), seconds, is_failure, "", packed)
            recorder.add(request.origin, row)

    def _add(self, request: Request, start: int, stop: int, seconds: float) -> None:
        """Each of the calls has taken `seconds`."""
        if stop - start <= _FEW_ROWS:
            self._add_each(request, start, stop, seconds)
            return
        values, constraints = self._numbers(request, start, stop)
        rows = self._rows(request, start, stop, seconds, "")
        rows["values"] = values
        rows["constraints"] = constraints
        rows["outcome"] = self._failures(request, start, stop)
        self.recorder.add(request.origin, rows.tobytes())

    def _numbers(self, request: Request, start: int, stop: int) -> tuple[Array, Array]:
        """The values of these calls, and their constraints and outputs one by one."""
        results = request.results[start:stop]
        return self._returns.values_of(results), results[:, self._returns.objectives :]

    def _rows(self, request: Request, start: int, stop: int, seconds: float, cause: str) -> Array:
        origin = request.origin
        rows = self.recorder.rows_like(origin, request.key(start), seconds, cause, stop - start)
        rows["slot"] = request.slots[start:stop]
        rows["genes"] = request.genes[start:stop]
        if origin.is_numbered:
            rows["evaluation"] = request.slots[start:stop] + (origin.before + 1)
        return rows

    def _list(self, request: Request, row: int, cause: str) -> None:
        """The cause counts only if the call has failed."""
        assert self.calls is not None
        results = request.results[row].copy()
        is_failure = any(map(math.isnan, results.tolist())) and bool(self._returns.has_failed(results))
        numbers = {}
        if request.origin.purpose == Purpose.CHECK and not is_failure:
            values, constraints = self._numbers(request, row, row + 1)
            numbers = named_numbers(values[0], constraints[0], self.recorder.layout.constraints)
        self.calls.append(Call(request.key(row), results, is_failure, cause if is_failure else "", numbers))
