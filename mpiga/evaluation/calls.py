"""The calls of the objective: each one timed, journaled if it is costly, and tried again or given up if it fails."""

import reprlib
import time
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any, Literal

import numpy as np

from mpiga.arrays import Array
from mpiga.curfew import Curfew
from mpiga.errors import Halted, InputError, MachineFault, RunError, local_notices
from mpiga.evaluation.callers import Caller, GroupCaller
from mpiga.evaluation.failures import Failure, FailureWatch, check_disk
from mpiga.evaluation.handling import Handling
from mpiga.evaluation.overdue import Stopwatch
from mpiga.evaluation.returned import PLAIN_NUMBERS, store_batch, store_one
from mpiga.spaces import Space
from mpiga.storage.keepsakes import Keepsakes
from mpiga.storage.ledger import Key, Ledger
from mpiga.streams import NOISE, PURPOSES, keys_for

BatchMode = bool | Literal["packed"]

_PLAIN_GENES = 2**15  # decoded at a time, so that they are still in the cache when the function reads them
_BATCH_GENES = 2**24
_SLOW_SECONDS = 2e-3
_SIGNAL_SECONDS = 0.5  # that a signal to a whole job may take to reach this process too
_abridged = reprlib.Repr()
_abridged.maxlist = _abridged.maxdict = 100


def shown(space: Space, genes: Array) -> str:
    points = space.decode(genes[:3], batch=False)
    text = _abridged.repr(points if isinstance(points, list) else points.tolist())
    return f"x = {text[1:-1]}" if len(genes) == 1 else f"a batch of {len(genes)}: X = {text[:-1]}, ...]"


def blame(error: BaseException, space: Space, genes: Array) -> None:
    if len(genes) == 1 or not isinstance(error, InputError):
        error.add_note(f"while evaluating {shown(space, genes)}")


class Calls:
    """An evaluation is known by its step, its slot and its turn within the slot."""

    def __init__(
        self, caller: Caller, space: Space, mode: BatchMode, names: tuple[str, ...], handling: Handling, seed: int
    ) -> None:
        self.caller, self._space, self._mode, self._names, self._handling, self._seed = (
            caller,
            space,
            mode,
            names,
            handling,
            seed,
        )
        self.ledger, self.keepsakes, self.stopwatch, self.curfew = Ledger(), Keepsakes(), Stopwatch(), Curfew()
        self.watch: FailureWatch | None = FailureWatch()  # None where a master watches instead
        self.find_folder: Callable[[], Path | None] | None = None  # for a run that may get one late
        self.merit: Callable[[Array, Array], float] | None = None  # of a genome and what was returned for it
        is_in_process = type(caller) is Caller
        self.is_batch, is_separate = bool(mode), not (is_in_process or isinstance(caller, GroupCaller))
        self.is_fallible = is_separate or handling.attempts > 1 or handling.on_failure not in (None, "stop")
        self._is_bare = is_in_process and not handling.noisy  # a function of the point alone
        self._is_plain = self._is_bare and not self.is_fallible
        self._function: Callable[[Any], Any] | None = None
        self._rows = max(1, (_BATCH_GENES if mode else _PLAIN_GENES) // space.size)
        self._has_succeeded = self._has_reported = False
        self.seconds_lost = 0.0  # in calls that have failed
        # Of the last `make`: how many rows are filled, even if it raised; how many it evaluated; why some have failed.
        self.finished = self.evaluated = 0
        self.causes: dict[int, str] = {}

    def make(self, step: int, slots: Array, turn: int, genes: Array, returned: Array) -> None:
        """Fill in a row of `returned` for each genome."""
        self.finished = self.evaluated = 0
        if self.causes:
            self.causes = {}
        if step in self.ledger.steps:
            self._make_those_missing(step, slots, turn, genes, returned)
        elif len(genes) <= self._rows:
            self._make_some(step, slots, turn, genes, returned)
        else:
            for rows in (slice(start, start + self._rows) for start in range(0, len(genes), self._rows)):
                self._make_some(step, slots[rows], turn, genes[rows], returned[rows])

    def _make_those_missing(self, step: int, slots: Array, turn: int, genes: Array, returned: Array) -> None:
        known = [
            self.ledger.earlier.get(_key(step, slot, turn, genome)) for slot, genome in zip(slots, genes, strict=True)
        ]
        while (row := self.finished) < len(genes):
            if known[row] is not None:
                returned[row], self.finished = known[row], row + 1
                continue
            end = next(
                (i for i in range(row, min(row + self._rows, len(genes))) if known[i] is not None), row + self._rows
            )
            self._make_some(step, slots[row:end], turn, genes[row:end], returned[row:end])

    def _make_some(self, step: int, slots: Array, turn: int, genes: Array, returned: Array) -> None:
        stopwatch = self.stopwatch
        if not self._function:
            self.caller.prepare()
            self._function = self.caller.bare() if self._is_bare else None
        try:
            if self._is_plain or (self._mode and not self.is_fallible):
                self._call_trusting(step, slots, turn, genes, returned)
            elif self._is_bare and not self._mode:
                self._call_each_until_all_are_done(step, slots, turn, genes, returned)
            elif not (self._mode and len(genes) > 1 and self._batch_succeeds(step, slots, turn, genes, returned)):
                for row in range(len(genes)):
                    self._call_carefully(
                        step, slots[row : row + 1], turn, genes[row : row + 1], returned[row : row + 1]
                    )
        finally:
            stopwatch.since = None

    def _call_each(self, step: int, slots: Array, turn: int, genes: Array, returned: Array) -> None:
        function, column, row, stopwatch = self._function, returned[:, 0], 0, self.stopwatch
        assert function
        plain, has_slow = PLAIN_NUMBERS if (width := returned.shape[1]) == 1 else (), False
        self.curfew.admit(stopwatch.longest)
        points = self._space.decode(genes, batch=False)
        began = stopwatch.since = start = perf_counter()
        try:
            for x in points:
                value = function(x)
                if type(value) in plain:
                    column[row] = value
                elif (
                    type(value) in (tuple, list) and len(value) == width and PLAIN_NUMBERS.issuperset(map(type, value))
                ):
                    returned[row] = value
                else:
                    store_one(value, returned[row], self._names)
                stopwatch.since = now = perf_counter()
                row += 1
                if now - start > _SLOW_SECONDS:
                    self._note(step, slots[row - 1 : row], turn, genes[row - 1 :], returned[row - 1 :], now - start)
                    if row < len(genes):
                        self.curfew.admit(stopwatch.longest)
                    has_slow, now = True, perf_counter()
                start = now
        finally:
            self.finished, self.evaluated = self.finished + row, self.evaluated + row
        if row and not has_slow:
            stopwatch.note(start - began, row)

    def _call_trusting(self, step: int, slots: Array, turn: int, genes: Array, returned: Array) -> None:
        """Any error ends the run."""
        before = self.finished
        try:
            (self._call if self._mode else self._call_each)(step, slots, turn, genes, returned)
        except MachineFault:
            raise
        except Exception as error:
            check_disk(error)
            self._excuse()
            blame(error, self._space, genes if self._mode else genes[self.finished - before :][:1])
            raise

    def _call_each_until_all_are_done(self, step: int, slots: Array, turn: int, genes: Array, returned: Array) -> None:
        """At full speed from one failure to the next."""
        first = self.finished
        while (row := self.finished - first) < len(genes):
            error = None
            try:
                self._call_each(step, slots[row:], turn, genes[row:], returned[row:])
            except InputError, MachineFault:
                raise
            except (Exception, SystemExit) as raised:
                error = raised
            done = self.finished - first
            for _ in range(row, done):
                self._has_succeeded = True
                self._see(None)
            if error:
                one = slice(done, done + 1)
                self._call_carefully(step, slots[one], turn, genes[one], returned[one], error)

    def _excuse(self) -> None:
        """The signal that stops the run may be what an evaluation has failed of. A resume makes it again."""
        if self.curfew.is_requested:
            raise Halted

    def _note(self, step: int, slots: Array, turn: int, genes: Array, returned: Array, seconds: float) -> None:
        """A call that has succeeded, for as many rows as there are slots."""
        self.stopwatch.note(seconds)
        if seconds > self.ledger.threshold + 2e-4 * (len(slots) - 1):
            records = {_key(step, s, turn, g): r for s, g, r in zip(slots, genes, returned, strict=False)}
            self._look_for_folder()
            self.ledger.write(records, seconds)

    def _look_for_folder(self) -> None:
        if self.find_folder and (folder := self.find_folder()):
            self.ledger.move_to(folder)
            self.keepsakes.folder, self.find_folder = folder, None

    def _batch_succeeds(self, step: int, slots: Array, turn: int, genes: Array, returned: Array) -> bool:
        """If not, its rows are tried one by one, to find those at fault."""
        try:
            self._call(step, slots, turn, genes, returned)
        except InputError, MachineFault:
            raise
        except Exception:
            return False
        for _ in genes:
            self._see(None)
        return True

    def _call(self, step: int, slots: Array, turn: int, genes: Array, returned: Array) -> None:
        """One call: of a batch, or of one point."""
        self.curfew.admit(self.stopwatch.longest)
        space: Any = self._space
        points = space.packed(genes) if self._mode == "packed" else space.decode(genes, batch=bool(self._mode))
        stopwatch = self.stopwatch
        stopwatch.since = start = perf_counter()
        if self._function:
            value = self._function(points if self._mode else points[0])
        else:
            keys = keys_for(self._seed, NOISE + turn * PURPOSES, step, slots)
            value = self.caller.call(points if self._mode else points[0], keys, is_batch=bool(self._mode))
        store_batch(value, returned, self._names) if self._mode else store_one(value, returned[0], self._names)
        seconds, stopwatch.since = perf_counter() - start, None
        if self.caller.files and self.merit:  # first, or a kill could leave the best without its folder
            self.keepsakes.offer_best(self.merit(genes, returned), (step, int(slots[0]), turn), self.caller.files)
        self._note(step, slots, turn, genes, returned, seconds)
        self.finished, self.evaluated = self.finished + len(genes), self.evaluated + len(genes)
        self._has_succeeded = True

    def _call_carefully(
        self,
        step: int,
        slots: Array,
        turn: int,
        genes: Array,
        returned: Array,
        first_error: BaseException | None = None,
    ) -> None:
        """With `first_error`, the first attempt has been made."""
        start, policy = (first_error and self.stopwatch.since) or perf_counter(), self._handling.on_failure
        for attempts_left in reversed(range(self._handling.attempts)):
            try:
                if first_error and attempts_left == self._handling.attempts - 1:
                    raise first_error
                self._call(step, slots, turn, genes, returned)
            except InputError, MachineFault:
                raise
            except (Exception, SystemExit) as error:
                failure = error if isinstance(error, Failure) else Failure.of(error)
                time.sleep(_SIGNAL_SECONDS * failure.is_from_outside)
                self._excuse()
                if attempts_left:
                    continue
                cause = self._keep(failure, genes)
                if policy == "stop" or (policy is None and failure.is_exception):
                    stop = RunError(f"{cause}\n{failure.details}".strip()) if failure is error else error
                    blame(stop, self._space, genes)
                    raise stop from (None if failure is error else error.__cause__)
                self._score_failure(
                    cause, Key(step, int(slots[0]), turn, genes.tobytes()), returned[0], perf_counter() - start
                )
            else:
                self._see(None)
            return

    def _see(self, cause: str | None) -> None:
        if self.watch:
            self.watch.see(cause)

    def _keep(self, failure: Failure, genes: Array) -> str:
        """Returns the cause, and where to read more."""
        self._look_for_folder()
        place = self.keepsakes.keep_failure(
            f"{failure.cause}\n{shown(self._space, genes)}\n\n{failure.details}", self.caller.files
        )
        cause = f"{failure.cause} (kept in {place})" if place else failure.cause
        is_first = place.name == "01" if place else self.keepsakes.folder is None and not self._has_reported
        if is_first and self._handling.on_failure != "stop" and (self._handling.on_failure or not failure.is_exception):
            local_notices.warning("an evaluation has failed: %s", cause)
        self._has_reported = True
        return cause

    def _score_failure(self, cause: str, key: Key, row: Array, seconds: float) -> None:
        row[:], self.causes[self.finished] = np.nan, cause
        self.seconds_lost += seconds
        self._see(cause)
        # A failure that follows another, or no success at all, may be the machine's: a resume tries that point again.
        if self._has_succeeded and seconds > self.ledger.threshold:
            self.ledger.write({key: row}, seconds)
        self._has_succeeded, self.finished = False, self.finished + 1


def _key(step: int, slot: int, turn: int, genome: Array) -> Key:
    return Key(step, int(slot), turn, genome.tobytes())
