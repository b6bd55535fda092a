"""Stopping early: signals, `mpiga stop` and the scheduler's deadline, held back until the run's state is whole."""

import contextlib
import math
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from mpiga.core.background import repeating
from mpiga.evaluation.deadline import Deadline
from mpiga.parallel.relay import Relay
from mpiga.parallel.supervisor import early_request
from mpiga.parallel.world import World
from mpiga.storage import stop_request

_LOOK_SECONDS = 0.2
_REQUEST_SECONDS = 1.0  # A shared file system should not be asked more often.
_PATIENCE_SECONDS = 3  # from a signal to the deadline
_NOTICE_SECONDS = 1  # before the deadline, in which a stop check ends the run
_LATE_SECONDS, _STUCK_SECONDS = 0.5, 10  # after it
_USUAL: dict[int, Any] = {
    signal.SIGUSR1: signal.SIG_DFL,
    signal.SIGTERM: signal.SIG_DFL,
    signal.SIGINT: signal.default_int_handler,
}


class Interrupts:
    """A run that must stop tries these in turn, around its deadline:

    1. It saves at its next stop check.
    2. It starts no evaluation that would end too late, and saves the unfinished step.
    3. It interrupts what an owner is still waiting for, saves, and ends the job.
    4. It ends the job unsaved: an owner is stuck in compiled code. The last checkpoint and the record hold.

    A signal to a process that runs alone goes straight to the third, but ends nothing. A request in the run's folder
    acts as a signal does.
    """

    def __init__(self, world: World) -> None:
        self.alone = world.size == 1
        self.deadline = Deadline()
        self._world = world
        self.is_stepping = False  # It is an owner, and is not saving.
        self.is_allowed = False  # The present work may be dropped.
        self._taken: list[int] = []

    @property
    def pending(self) -> bool:
        return self.deadline.is_requested or self.deadline.seconds_left < _NOTICE_SECONDS

    def set_deadline(self, seconds_left: float, saving_seconds: float) -> None:
        if seconds_left < math.inf:
            margin = min(max(seconds_left / 50, 6), 60) + 2 * saving_seconds
            self.deadline.impose(seconds_left - margin, "the job's time limit is near")

    @contextlib.contextmanager
    def held(self, folders: Callable[[], Iterable[Path | None]]) -> Iterator[None]:
        """On all ranks together. Takes the signals, unless the user's program has, and watches the `folders`."""
        relay = Relay(self._world) if self._world.allows_threads else None
        with contextlib.ExitStack() as restore:
            if signal.getsignal(signal.SIGUSR1) == early_request:
                restore.callback(self._leave_request_for_next_run)
            for number, usual in _USUAL.items() if threading.current_thread() is threading.main_thread() else ():
                if signal.getsignal(number) in (usual, early_request):
                    restore.callback(signal.signal, number, signal.signal(number, self._handle))
                    self._taken.append(number)
            if early_request.has_come:
                self._request()
            restore.enter_context(repeating(lambda: self._look(relay), _LOOK_SECONDS))
            restore.enter_context(repeating(lambda: self._look_for_request(folders()), _REQUEST_SECONDS))
            yield
        if relay:
            relay.close()

    def _request(self, reason: str = "interrupted") -> None:
        # The reason is set first, since another thread may act on the request at once.
        self.deadline.impose(-_LATE_SECONDS if self.alone else _PATIENCE_SECONDS, reason)
        self.deadline.is_requested = True

    def _look_for_request(self, folders: Iterable[Path | None]) -> None:
        if any(map(stop_request.is_pending, filter(None, folders))):
            self._request("asked to stop by `mpiga stop`")

    def _leave_request_for_next_run(self) -> None:
        """This run may have ended before it saw the request."""
        early_request.has_come |= self.deadline.is_requested

    def _handle(self, *_: object) -> None:
        self._request()
        if self.is_allowed and self.deadline.seconds_left <= -_LATE_SECONDS:
            self.is_allowed = False
            raise KeyboardInterrupt

    def _look(self, relay: Relay | None) -> None:
        """In a thread, since the main one may be deep in an evaluation."""
        if relay and relay.pass_on(self.deadline.is_requested):
            self._request()
        late = -self.deadline.seconds_left
        if late > _LATE_SECONDS and self.is_allowed and self._taken:
            signal.pthread_kill(threading.main_thread().ident or 0, self._taken[0])
        if late > _STUCK_SECONDS and self.is_stepping and not self.alone:
            self._world.abort(KeyboardInterrupt(f"{self.deadline.reason}; the last checkpoint and the record hold"))
