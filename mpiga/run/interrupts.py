"""Ctrl-C, held back until the run's state is whole."""

import contextlib
import signal
import threading
from collections.abc import Iterator


class Interrupts:
    def __init__(self) -> None:
        self.pending = False
        self.immediate = False  # set while nothing would be left half changed

    @contextlib.contextmanager
    def caught(self) -> Iterator[None]:
        ours = signal.getsignal(signal.SIGINT) is signal.default_int_handler
        if not ours or threading.current_thread() is not threading.main_thread():
            yield
            return
        signal.signal(signal.SIGINT, self._handle)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)

    def _handle(self, *_: object) -> None:
        self.pending = True
        if self.immediate:
            self.immediate = False
            raise KeyboardInterrupt
