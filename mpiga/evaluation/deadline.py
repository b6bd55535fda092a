"""The time by which a run that must stop early has ended its evaluations."""

import math
from time import perf_counter

from mpiga.core.errors import Halted


class Deadline:
    def __init__(self) -> None:
        self.at, self.reason = math.inf, "interrupted"  # on `perf_counter`
        self.is_requested = False  # by a signal, which may have reached the objective's processes too

    @property
    def seconds_left(self) -> float:
        return self.at - perf_counter()

    def impose(self, seconds: float, reason: str) -> None:
        """The earliest one holds."""
        if seconds < self.seconds_left:
            self.at, self.reason = perf_counter() + seconds, reason

    def admit(self, seconds: float) -> None:
        """Refuses an evaluation that will take so long that it cannot finish."""
        if perf_counter() + seconds > self.at:
            raise Halted
