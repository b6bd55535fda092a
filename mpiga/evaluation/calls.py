"""The calls of the objective on one rank: each is timed, recorded, and tried again or given up if it fails."""

import math
import reprlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any, Literal

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.errors import Halted, InputError, MachineFault, NoOutcome, RunError, local_notices
from mpiga.core.ranking import Ranking
from mpiga.core.streams import NOISE, PURPOSES, keys_for
from mpiga.evaluation.callers import Caller, GroupCaller
from mpiga.evaluation.chunk import NO_ORDERS
from mpiga.evaluation.constraints import Constraints
from mpiga.evaluation.deadline import Deadline
from mpiga.evaluation.failures import Failure
from mpiga.evaluation.handling import Handling
from mpiga.evaluation.noting import CallNotes, Request
from mpiga.evaluation.returned import PLAIN_NUMBERS, store_batch, store_one
from mpiga.evaluation.returns import Returns
from mpiga.evaluation.scenarios import Case, Scenario
from mpiga.spaces import Space
from mpiga.storage.kept_files import KeptFiles
from mpiga.storage.rows import Key, Origin, Outcome, Purpose

BatchMode = bool | Literal["packed"]

_PLAIN_GENES = 2**15  # are decoded at a time, so that they are still in the cache when the function reads them
_BATCH_GENES = 2**24
_SIGNAL_SECONDS = 0.5  # A signal to a whole job may take this long to reach this process too.
_abridged = reprlib.Repr(maxlist=100, maxdict=100)


def shown(space: Space, genes: Array) -> str:
    points = space.decode(genes[:3], batch=False)
    text = _abridged.repr(points if isinstance(points, list) else points.tolist())
    return f"x = {text[1:-1]}" if len(genes) == 1 else f"a batch of {len(genes)}: X = {text[:-1]}, ...]"


@dataclass(frozen=True)
class Callee:
    """What is called, and how."""

    caller: Caller
    constraints: Constraints | None
    space: Space
    mode: BatchMode
    returns: Returns
    ranking: Ranking
    handling: Handling
    seed: int


class Calls:
    """Constraint functions run with the first call of an evaluation, and count as part of it."""

    def __init__(self, callee: Callee, notes: CallNotes, kept_files: KeptFiles, deadline: Deadline) -> None:
        self.caller = callee.caller
        self.notes = notes
        self.is_batch = bool(callee.mode)
        self.orders = NO_ORDERS
        self.finished = 0  # So many rows of the last request are filled, even if it has raised.
        self._callee = callee
        self._kept_files = kept_files
        self._deadline = deadline
        self._stopwatch = notes.stopwatch
        handling = callee.handling
        is_in_process = type(self.caller) is Caller
        is_separate = not (is_in_process or isinstance(self.caller, GroupCaller))
        self._is_fallible = is_separate or handling.attempts > 1 or handling.on_failure not in (None, "stop")
        self._is_bare = is_in_process and not (
            handling.noisy or handling.scenarios
        )  # It is a function of the point alone.
        self._function: Callable[[Any], Any] | None = None
        self._most_rows = max(1, (_BATCH_GENES if callee.mode else _PLAIN_GENES) // callee.space.size)
        self._has_reported = False

    def make(self, request: Request) -> None:
        """Fills in a row of `results` for each genome."""
        self.finished = 0
        if not self._function:
            self.caller.prepare()
            self._function = self.caller.bare() if self._is_bare else None
        count = len(request.genes)
        known = [self.orders.known.get(request.key(row)) for row in range(count)] if self.orders.known else []
        singly_until = 0 if self.is_batch or self._function else count
        try:
            while (start := self.finished) < count:
                if known and known[start] is not None:
                    request.results[start] = known[start]
                    self.finished += 1
                    continue
                stop = start + 1 if start < singly_until else min(start + self._most_rows, count)
                if known:
                    stop = next((row for row in range(start, stop) if known[row] is not None), stop)
                part = request if stop - start == count else request[start:stop]
                try:
                    if self._function and not self.is_batch:
                        self._call_each(part, self._function)
                    else:
                        self._call(part)
                except MachineFault:
                    raise
                except (Exception, SystemExit) as error:
                    if not self.is_batch:
                        self._after_error(request[self.finished : self.finished + 1], error)
                    elif stop - start > 1 and self._is_fallible and not isinstance(error, InputError):
                        singly_until = stop  # One by one, they show which are at fault.
                    else:
                        self._after_error(part, error)
        finally:
            self._stopwatch.since = None

    def probe(self, origin: Origin, key: Key) -> None:
        """Makes one call again, with the noise that it had."""
        callee = self._callee
        genes = np.frombuffer(key.genome, callee.space.dtype)[None].copy()
        results = np.zeros((1, callee.returns.results_width))
        self.make(Request(origin._replace(step=key.step), np.array([key.slot]), key.turn, key.repeat, genes, results))

    def _call_each(self, request: Request, function: Callable[[Any], Any]) -> None:
        """The tight loop of a plain function. Cheap calls are noted together."""
        space = self._callee.space
        constraints = self._callee.constraints
        returns = self._callee.returns
        results = request.results
        returned = results[:, : returns.width] if constraints else results
        column = results[:, 0]
        width = returns.width
        plain = PLAIN_NUMBERS if width == 1 else ()
        stopwatch = self._stopwatch
        self._deadline.admit(stopwatch.longest)
        if constraints:
            computed = results[:, width:]
            copies = space.decode(request.genes, batch=False)  # The objective may write to its argument.
        points = space.decode(request.genes, batch=False)
        slow_seconds = self.notes.slow_seconds
        row = noted = 0
        began = start = stopwatch.since = perf_counter()
        try:
            for x in points:
                if constraints:
                    constraints.fill_row(copies[row], computed[row])
                value = function(x)
                if type(value) in plain:
                    column[row] = value
                elif (
                    type(value) in (tuple, list) and len(value) == width and PLAIN_NUMBERS.issuperset(map(type, value))
                ):
                    returned[row] = value
                else:
                    store_one(value, returned[row], returns)
                now = stopwatch.since = perf_counter()
                row += 1
                if now - start > slow_seconds:
                    first, noted = noted, row
                    if first < row - 1:
                        self.notes.note(request, first, row - 1, start - began)
                    self.notes.note(request, row - 1, row, now - start)
                    if row < len(points):
                        self._deadline.admit(stopwatch.longest)
                    slow_seconds = self.notes.slow_seconds
                    began = now = stopwatch.since = perf_counter()
                start = now
        finally:
            self.finished += row
            if noted < row:
                self.notes.note(request, noted, row, start - began)

    def _call(self, request: Request) -> None:
        """One call: of a batch, or of one point."""
        callee = self._callee
        space: Any = callee.space
        genes = request.genes
        results = request.results
        if self._deadline.at < math.inf:
            self._deadline.admit(self._stopwatch.longest)
        if not self._function:
            self.caller.prepare()  # An isolated function that has crashed gets a new process, which is not timed.
        start = self._stopwatch.since = perf_counter()
        if callee.constraints:
            results = results[:, : callee.returns.width]
            if not request.repeat % callee.handling.repeats:
                callee.constraints.fill(genes, request.results[:, callee.returns.width :])
        points = space.packed(genes) if callee.mode == "packed" else space.decode(genes, batch=self.is_batch)
        x = points if self.is_batch else points[0]
        if scenario := callee.handling.scenarios and self._scenario(request):
            x = Case(x, scenario)
        value = (
            self._function(x) if self._function else self.caller.call(x, self._keys(request), is_batch=self.is_batch)
        )
        if self.is_batch:
            store_batch(value, results, callee.returns)
        else:
            store_one(value, results[0], callee.returns)
        seconds = perf_counter() - start
        self._stopwatch.since = None
        if self.caller.files and request.origin.purpose <= Purpose.FINAL and not scenario:
            # This comes first, or a kill could leave the best evaluation without its files.
            cost = callee.ranking.cost(callee.returns.values_of(request.results), strict=True)[0]
            order = (request.origin.step, int(request.slots[0]), self._turn(request))
            self._kept_files.offer_best(float(cost), order, self.caller.files)
        if self.caller.files:
            self._keep_point(request)
        self.finished += len(genes)
        self.notes.note(request, 0, len(genes), seconds, self.is_batch)

    def _keep_point(self, request: Request) -> None:
        if self.caller.files and request.origin.purpose == Purpose.SEARCH:
            repeat = request.repeat if self._callee.handling.calls > 1 else None
            self._kept_files.keep_point(int(request.slots[0]), repeat, self.caller.files)

    def _turn(self, request: Request) -> int:
        return request.turn * self._callee.handling.calls + request.repeat

    def _scenario(self, request: Request) -> Scenario | None:
        handling = self._callee.handling
        return handling.scenarios[request.repeat // handling.repeats] if handling.scenarios else None

    def _shown(self, request: Request) -> str:
        scenario = self._scenario(request)
        return shown(self._callee.space, request.genes) + (f" in the scenario {scenario.name}" if scenario else "")

    def _keys(self, request: Request) -> Array:
        if not self._callee.handling.noisy:
            return request.slots
        purpose = NOISE + self._turn(request) * PURPOSES
        return keys_for(self._callee.seed, purpose, request.origin.step, request.slots)

    def _after_error(self, request: Request, error: BaseException) -> None:
        """The first attempt has failed. This makes any others, and then applies `on_failure`."""
        handling = self._callee.handling
        start = self._stopwatch.since or perf_counter()
        attempts_left = handling.attempts - 1
        # Where no one is watching, the objective is cheap, and asking for another rank would cost more than a try.
        may_run_again = not self.orders.is_watched
        while not isinstance(error, InputError):
            failure = Failure.of(error)
            if failure.is_kill:
                time.sleep(_SIGNAL_SECONDS)
            if self._deadline.is_requested:  # The signal that stops the run may be what the evaluation has failed of.
                raise Halted from None
            if failure.is_from_outside and request.key(0) not in self.orders.last_tries:
                if not may_run_again:
                    ends = 1 if self.orders.is_watched else 2
                    raise NoOutcome(failure.cause, request.key(0), ends) from None
                may_run_again = False
            elif attempts_left and not failure.is_from_outside:
                attempts_left -= 1
            else:
                self._give_up(request, error, failure, perf_counter() - start)
                return None
            try:
                return self._call(request)
            except MachineFault:
                raise
            except (Exception, SystemExit) as again:
                error = again
        if len(request.genes) == 1:
            self._blame(error, request)
        raise error

    def _give_up(self, request: Request, error: BaseException, failure: Failure, seconds: float) -> None:
        policy = self._callee.handling.on_failure
        ends_run = policy == "stop" or (policy is None and failure.is_exception)
        cause = failure.cause
        if self._is_fallible:
            cause = self._keep(failure, request, is_quiet=ends_run)
        self._keep_point(request)
        request.results[:] = np.nan
        self._stopwatch.seconds_lost += seconds
        if not ends_run:
            self.finished += len(request.genes)
            self.notes.note_failure(request, seconds, cause, Outcome.FAILURE)
            return
        self.notes.note_failure(request[:1], seconds, cause, Outcome.VOID)  # A resume tries the point again.
        if error is failure:
            error = RunError(f"{cause}\n{failure.details}".strip())
        self._blame(error, request)
        raise error from error.__cause__

    def _blame(self, error: BaseException, request: Request) -> None:
        error.add_note(f"while evaluating {self._shown(request)}")

    def _keep(self, failure: Failure, request: Request, *, is_quiet: bool) -> str:
        """Returns the cause, and where to read more."""
        kept_files = self._kept_files
        report = f"{failure.cause}\n{self._shown(request)}\n\n{failure.details}"
        place = kept_files.keep_failure(report, self.caller.files)
        cause = f"{failure.cause} (kept in {place})" if place else failure.cause
        is_first = place.name == "01" if place else kept_files.folder is None and not self._has_reported
        if is_first and not is_quiet:
            local_notices.warning("an evaluation has failed: %s", cause)
        self._has_reported = True
        return cause
