"""Ctrl-C, held back until the run's state is whole."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any

_PATIENCE_SECONDS = 3


class Interrupts:
    """A process that runs `alone` drops its step at once. Several ranks try to reach their next meeting first; if that
    takes long, evaluations are slow enough to be in the journal, and the step is dropped too."""

    def __init__(self, *, alone: bool) -> None:
        self.alone, self.pending, self._allowed = alone, False, False
        self._deadline, self._over = 0.0, threading.Event()
        self._reminder = threading.Thread(target=self._remind, daemon=True)

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Takes SIGINT and SIGUSR1, unless the user's program has."""
        usual: dict[int, Any] = {signal.SIGINT: signal.default_int_handler, signal.SIGUSR1: signal.SIG_DFL}
        with contextlib.ExitStack() as restore:
            for number, handler in usual.items():
                if signal.getsignal(number) is handler and threading.current_thread() is threading.main_thread():
                    restore.callback(signal.signal, number, signal.signal(number, self._handle))
            restore.callback(self._stop_reminding)
            yield

    def __enter__(self) -> None:
        """Marks work that may be dropped."""
        if self.alone and self.pending:
            raise KeyboardInterrupt
        self._allowed = True

    def __exit__(self, *_: object) -> None:
        self._allowed = False

    def _handle(self, number: int, _: object) -> None:
        if not (self.pending or self.alone):
            self._deadline, self._number = time.monotonic() + _PATIENCE_SECONDS, number
            self._reminder.start()
        self.pending = True
        if self._allowed and time.monotonic() >= self._deadline:
            self._allowed = False
            raise KeyboardInterrupt

    def _remind(self) -> None:
        while not self._over.wait(0.5):
            os.kill(os.getpid(), self._number)

    def _stop_reminding(self) -> None:
        self._over.set()
        if self._reminder.is_alive():
            self._reminder.join()
