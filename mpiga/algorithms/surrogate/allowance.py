"""How often a model may be fitted."""

import math

from mpiga.algorithms.strategy import State


class Allowance:
    """A run of many rounds has a cheap objective, so the fits thin out as the rounds mount up.

    It allows the `first` fits at once, and so many more with each doubling of the rounds beyond them.
    """

    def __init__(self, effort: float, *, first: int, per_doubling: int) -> None:
        self._effort = effort
        self._first = first
        self._per_doubling = per_doubling
        self.state: State = {"rounds": 0.0, "fits": 0.0}

    @property
    def is_open(self) -> bool:
        allowed = self._first + self._per_doubling * math.log2(1 + self.state["rounds"] / self._first)
        return bool(self.state["fits"] < self._effort * allowed)

    def add_rounds(self, rounds: float) -> None:
        self.state["rounds"] += rounds

    def spend(self, fits: float) -> None:
        self.state["fits"] += fits
