"""Ctrl-C, held back until the run's state is whole."""

import contextlib
import signal
import threading
from collections.abc import Iterator


class Interrupts:
    """A process that runs `alone` can drop a step half way. Several ranks must wait for their next meeting."""

    def __init__(self, *, alone: bool) -> None:
        self.alone, self.pending, self._allowed = alone, False, False

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        ours = signal.getsignal(signal.SIGINT) is signal.default_int_handler
        if not ours or threading.current_thread() is not threading.main_thread():
            yield
            return
        signal.signal(signal.SIGINT, self._handle)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)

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
