"""How long evaluations take, and reporting one that takes far longer than usual."""

import time
from collections.abc import Callable

from mpiga.core.errors import local_notices
from mpiga.core.jit import compiling_seconds

_LEAST_SECONDS, _FIRST_SECONDS, _TIMES_USUAL = 5.0, 3600.0, 10
_LOADING_SECONDS = 1e-3


class Stopwatch:
    """What the evaluating thread notes for the watching one."""

    def __init__(self) -> None:
        self.since: float | None = None  # on `time.perf_counter`; None between evaluations
        self.longest = 0.0  # of the recent calls
        self.seconds = 0.0  # in the calls that have returned
        self.seconds_lost = 0.0  # in the others
        self._calls = 0
        self._reported: float | None = None
        self._reports = 0
        self._compiling = compiling_seconds()

    def note(self, seconds: float, calls: int) -> float:
        """Returns the seconds without those in which a compiled objective was loaded."""
        self.longest = max(seconds / calls, 0.95 * self.longest)
        if seconds > _LOADING_SECONDS:
            before = self._compiling
            self._compiling = compiling_seconds()
            seconds = max(seconds - (self._compiling - before), 0.0)
        self.seconds += seconds
        self._calls += calls
        return seconds

    def begin(self) -> None:
        """Whatever has been compiled until now was not the objective."""
        self._compiling = compiling_seconds()

    def report_if_overdue(self, rank: int, limit: float | None, where: Callable[[], object]) -> None:
        since, usual = self.since, self.seconds / max(self._calls, 1)
        reports = self._reports if since == self._reported else 0
        patience = limit or (max(_TIMES_USUAL * usual, _LEAST_SECONDS) if self._calls else _FIRST_SECONDS)
        if since is not None and (age := time.perf_counter() - since) > patience * 2**reports:
            self._reported, self._reports = since, reports + 1
            text = f"an evaluation on rank {rank} is overdue: it has run for {age:.3g} s"
            text += f", where {usual:.2g} s is usual" * bool(self._calls) + f", in {where()}" * bool(where())
            local_notices.warning("%s; `timeout` would end it", text)
