"""Ctrl-C, held back until the run's state is whole."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any


class Interrupts:
    """A process that runs `alone` can drop a step half way. Several ranks must wait for their next meeting."""

    def __init__(self, *, alone: bool) -> None:
        self.alone, self.pending, self._allowed = alone, False, False

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Takes SIGINT and SIGUSR1, unless the user's program has."""
        usual: dict[int, Any] = {signal.SIGINT: signal.default_int_handler, signal.SIGUSR1: signal.SIG_DFL}
        with contextlib.ExitStack() as restore:
            for number, handler in usual.items():
                if signal.getsignal(number) is handler and threading.current_thread() is threading.main_thread():
                    restore.callback(signal.signal, number, signal.signal(number, self._handle))
            yield

    def __enter__(self) -> None:
        """Marks work that may be dropped."""
        if self.alone and self.pending:
            raise KeyboardInterrupt
        self._allowed = self.alone

    def __exit__(self, *_: object) -> None:
        self._allowed = False

    def _handle(self, *_: object) -> None:
        self.pending = True
        if self._allowed:
            self._allowed = False
            raise KeyboardInterrupt
