"""What becomes of a finished call before anything else sees it: it is timed, recorded and listed for the report."""

from dataclasses import dataclass

import numpy as np

from mpiga.arrays import Array
from mpiga.evaluation.chunk import Call
from mpiga.evaluation.constraints import Constraints
from mpiga.evaluation.overdue import Stopwatch
from mpiga.evaluation.returns import Returns
from mpiga.storage.recorder import Recorder
from mpiga.storage.rows import COSTLY_SECONDS, Key, Origin, Outcome, Purpose, columns_of, named_numbers

_BATCH_ROW_SECONDS = 2e-4  # A batch is costly if each further row adds this much, and a little for its bytes.
_BATCH_BYTE_SECONDS = 2e-7
_MEMORY = 0.9  # A call's weight in the share of costly ones falls by this factor with each later call.
_COSTLY_SHARE = 0.15  # One slow call among cheap ones may be a hiccup, and stays below this.
_NEGLIGIBLE_SHARE = 0.01
_RETURNED_NAN = "the objective returned NaN or None"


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

    def call_keys(self) -> list[Key]:
        pairs = zip(self.slots.tolist(), self.genes, strict=True)
        return [Key(self.origin.step, slot, self.turn, self.repeat, genome.tobytes()) for slot, genome in pairs]


class CallNotes:
    """While the objective `is_costly`, all of its calls are recorded, the quick ones too."""

    def __init__(
        self, recorder: Recorder, returns: Returns, constraints: Constraints | None, genome_bytes: int
    ) -> None:
        self.recorder = recorder
        self.stopwatch = Stopwatch()
        self.is_costly = False
        self.slow_seconds = COSTLY_SECONDS  # A call that takes longer must be noted at once.
        self.evaluated = 0
        self.calls: list[Call] | None = None  # They are listed only while this is a list.
        self._returns = returns
        self._constraints = constraints
        self._row_seconds = min(COSTLY_SECONDS, _BATCH_ROW_SECONDS + genome_bytes * _BATCH_BYTE_SECONDS)
        self._costly_share: float | None = None

    def note(self, request: Request, start: int, stop: int, seconds: float, is_batch: bool = False) -> None:
        """These rows' calls have returned, in so many seconds together."""
        count = stop - start
        seconds = self.stopwatch.note(seconds, 1 if is_batch else count)
        self.evaluated += count
        each = self._row_seconds if is_batch else COSTLY_SECONDS
        is_slow = seconds > COSTLY_SECONDS + each * (count - 1)
        if not (is_slow or self._costly_share or self.calls is not None):
            if self.recorder.sample_room > 0:
                self._sample(request, start, stop, seconds)
            return
        has_failed = np.isnan(request.results[start:stop]).any(axis=1).tolist()
        if is_slow or not all(has_failed):  # A quick failure says nothing about the cost of a success.
            self._weigh(is_slow, count)
        rows = None
        if is_slow or self.is_costly or request.origin.purpose > Purpose.FINAL:
            rows = self._rows(request, start, stop, seconds / count, "")
            self.recorder.keep(rows, seconds, is_costly=is_slow)
        elif self.recorder.sample_room > 0:
            self._sample(request, start, stop, seconds)
        if self.calls is not None:
            # Cheap calls are soon made again, so only the last success and the failures after it matter.
            last_success = max((row for row in range(count) if not has_failed[row]), default=0)
            first = 0 if rows is not None else last_success
            cause = _RETURNED_NAN if is_slow else ""
            self._list(request[start + first : stop], has_failed[first:], cause, rows)

    def note_failure(self, request: Request, seconds: float, cause: str, outcome: Outcome) -> None:
        """The call has raised, crashed or timed out."""
        is_slow = seconds > COSTLY_SECONDS
        if is_slow or self.is_costly or self.calls is not None or self.recorder.sample_room > 0:
            rows = self._rows(request, 0, len(request.genes), seconds, cause, has_returned=False)
            rows["outcome"] = outcome
            if is_slow or self.is_costly or self.calls is not None:
                self.recorder.keep(rows, seconds, is_costly=is_slow)
            else:
                self.recorder.sample(rows)
        if self.calls is not None and outcome == Outcome.FAILURE:
            self._list(request, [True] * len(request.genes), cause, None)

    def _weigh(self, is_slow: bool, count: int) -> None:
        kept = 0.0 if self._costly_share is None else _MEMORY**count
        share = kept * (self._costly_share or 0.0) + (1 - kept) * is_slow
        self._costly_share = share if share > _NEGLIGIBLE_SHARE else 0.0
        self.is_costly = share > _COSTLY_SHARE
        self.slow_seconds = -1.0 if self.is_costly else COSTLY_SECONDS

    def _sample(self, request: Request, start: int, stop: int, seconds: float) -> None:
        end = min(stop, start + self.recorder.sample_room)
        self.recorder.sample(self._rows(request, start, end, seconds / (stop - start), ""))

    def _rows(
        self, request: Request, start: int, stop: int, seconds: float, cause: str, *, has_returned: bool = True
    ) -> Array:
        recorder = self.recorder
        results = request.results[start:stop]
        amounts = results[:, self._returns.objectives :] if self._returns.constraints else None
        if self._constraints and has_returned:
            names, amounts = self._constraints.table(start, stop)
            recorder.layout = recorder.layout._replace(constraints=names)
        rows = recorder.make_rows(
            request.origin, request.slots[start:stop], request.turn, request.repeat, seconds, cause
        )
        rows["genes"] = request.genes[start:stop]
        rows["values"] = self._returns.values_of(results)
        if np.isnan(results).any():
            rows["outcome"] = np.isnan(results).any(axis=1)
        if amounts is not None:
            rows["constraints"] = amounts
        return rows

    def _list(self, request: Request, has_failed: list[bool], cause: str, rows: Array | None) -> None:
        assert self.calls is not None
        numbers = {}
        if request.origin.purpose == Purpose.CHECK and rows is not None:
            numbers = named_numbers(columns_of(rows), 0, self.recorder.layout.constraints)
        for key, results, is_failure in zip(request.call_keys(), request.results.copy(), has_failed, strict=True):
            self.calls.append(Call(key, results, is_failure, cause if is_failure else "", numbers))
