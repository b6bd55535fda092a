"""Whether a resumed run's stored values still hold: a few of its points are evaluated again."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from mpiga.core.errors import notices
from mpiga.evaluation.chunk import Chunk
from mpiga.storage.rows import Key, Origin, Purpose

type Numbers = dict[str | int, float]

FAILED = -1  # The number at this place is 1 for a run that has failed, and is then its only one.
_MOST_RUNS = 6  # of one point
_WIDE = 10  # A difference from the stored value is put down to scatter if it is at most this many times as large.


@dataclass
class Check:
    key: Key
    stored: Numbers
    tolerances: Numbers
    session: int  # that has recorded the point; for a reused one, the number of its source
    runs: list[Numbers] = field(default_factory=list)

    def gap(self, name: str | int) -> float:
        """How far the nearest new run is from the stored number. Within the tolerance, it is 0."""
        distances = [_distance(run[name], self.stored[name]) for run in self.runs if name in run]
        nearest = min(distances, default=0.0)
        return nearest if nearest > self.tolerances[name] else 0.0

    def scatter(self, name: str | int) -> float:
        """How far the new runs are from each other. Within the tolerance, it is 0."""
        numbers = [run[name] for run in self.runs if name in run]
        spread = _distance(max(numbers), min(numbers)) if numbers else 0.0
        return spread if spread > self.tolerances[name] else 0.0

    def is_decided(self, *, is_noisy: bool) -> bool:
        """Two new runs are enough if they agree exactly, or scatter widely. Anything between takes more."""
        differing = [name for name in self.stored if self.gap(name)]
        successes = sum(not run[FAILED] for run in self.runs)
        if not differing or len(self.runs) == _MOST_RUNS:
            return True
        if successes < 2:
            return False
        if all(self.gap(name) <= _WIDE * self.scatter(name) for name in differing):
            return True
        return not (is_noisy or any(map(self.scatter, differing)))


def _distance(first: float, second: float) -> float:
    return 0.0 if first == second else abs(first - second)


class Finding(NamedTuple):
    """The outcome of all checks."""

    changed: Check | None = None
    name: str | int = 0  # of the number that has changed
    scatters: bool = False

    @classmethod
    def of(cls, checks: Sequence[Check]) -> Finding:
        """Scatter at any point counts for all, since two runs of a rough objective can agree by chance."""
        widest: dict[str | int, float] = {}
        for check in checks:
            for name in check.stored:
                widest[name] = max(widest.get(name, 0.0), check.scatter(name))
        for check in checks:
            for name in check.stored:
                if check.gap(name) > _WIDE * widest[name]:
                    return cls(check, name)
        return cls(scatters=any(widest.values()))

    def warn_of_scatter(self) -> None:
        if self.scatters:
            notices.warning("the objective gives different values for the same point, so it is not deterministic")


class Checks:
    """One owner's share. They begin only when the run has something new to evaluate, and share a round with that."""

    def __init__(self, checks: Sequence[Check] = (), *, is_noisy: bool = False, are_all: bool = True) -> None:
        self.checks = checks
        self._are_all = are_all
        self.has_begun = False
        self.undecided = len(checks)
        self._is_noisy = is_noisy

    @property
    def show_change(self) -> bool:
        """Only an owner that has all of the run's checks can tell without asking the others."""
        return self._are_all and not self.undecided and Finding.of(self.checks).changed is not None

    def begin(self, origin: Origin) -> list[Chunk]:
        if self.has_begun:
            return []
        self.has_begun = True
        return [Chunk.probing(origin, Purpose.CHECK, check.key, check) for check in self.checks]

    def take(self, chunk: Chunk) -> list[Chunk]:
        """Returns the chunk that is to run next for this point, if any is."""
        check: Check = chunk.label
        (call,) = chunk.report.calls
        known = {name: number for name, number in call.numbers.items() if not math.isnan(number)}
        check.runs.append({FAILED: 1.0} if call.is_failure else known | {FAILED: 0.0})
        if not check.is_decided(is_noisy=self._is_noisy):
            return [Chunk.probing(chunk.origin, Purpose.CHECK, check.key, check)]
        self.undecided -= 1
        return []
