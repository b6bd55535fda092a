"""Reporting an evaluation that takes far longer than usual."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

from mpiga.errors import local_notices

_LEAST_SECONDS, _FIRST_SECONDS, _TIMES_USUAL = 5.0, 3600.0, 10


class Stopwatch:
    """What the evaluating thread notes for the watching one."""

    def __init__(self) -> None:
        self.since: float | None = None  # on `time.perf_counter`; None between evaluations
        self.seconds, self.calls = 0.0, 0  # of those that have succeeded

    @contextlib.contextmanager
    def watched(self, rank: int, limit: float | None, where: Callable[[], object]) -> Iterator[None]:
        done = threading.Event()
        threading.Thread(target=self._watch, args=(done, rank, limit, where), daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def _watch(self, done: threading.Event, rank: int, limit: float | None, where: Callable[[], object]) -> None:
        reported, reports = None, 0
        while not done.wait(min(1.0, (limit or 4) / 4)):
            since, usual = self.since, self.seconds / max(self.calls, 1)
            reports = reports if since == reported else 0
            patience = limit or (max(_TIMES_USUAL * usual, _LEAST_SECONDS) if self.calls else _FIRST_SECONDS)
            if since is not None and (age := time.perf_counter() - since) > patience * 2**reports:
                reported, reports = since, reports + 1
                text = f"an evaluation on rank {rank} is overdue: it has run for {age:.3g} s"
                text += f", where {usual:.2g} s is usual" * bool(self.calls) + f", in {where()}" * bool(where())
                local_notices.warning("%s; `timeout` would end it", text)
