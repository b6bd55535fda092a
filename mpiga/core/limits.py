"""The ranges that the constraints' values must lie in."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.jit import kernel


class Limit(NamedTuple):
    """An equality is a range as wide as twice its tolerance."""

    name: str
    low: float = -math.inf
    high: float = 0.0
    stated: str = ""  # The ends do not show a strict comparison or a tolerance, so those are kept in words.

    @property
    def specification(self) -> str:
        if self.stated:
            return self.stated
        if self.low == self.high:
            return f"== {self.low:.12g}"
        if self.low == -math.inf:
            return f"<= {self.high:.12g}"
        return f">= {self.low:.12g}" if self.high == math.inf else f"between {self.low:.12g} and {self.high:.12g}"


class Limits:
    """Its methods take the constraints' values, with a column for each."""

    def __init__(self, limits: Iterable[Limit] = ()) -> None:
        self.each = tuple(limits)
        self.names = tuple(limit.name for limit in self.each)
        self.low = np.array([limit.low for limit in self.each], np.float64)
        self.high = np.array([limit.high for limit in self.each], np.float64)

    def __len__(self) -> int:
        return len(self.each)

    def excess(self, values: Array) -> Array:
        """How far each value lies beyond its nearer limit. It is 0 or below where the constraint holds."""
        with np.errstate(invalid="ignore"):  # An infinite value on its open side is NaN there, which fmax ignores.
            return np.asarray(np.fmax(self.low - values, values - self.high))

    def margins(self, values: Array) -> Array:
        """How far each value lies from its nearer limit. It is below 0 where the constraint is missed."""
        return 0.0 - self.excess(values)  # A plain minus would give -0.0 at a limit.

    def violation(self, values: Array) -> Array:
        """The sum of the positive excesses in each row. NaN stays."""
        totals = np.zeros(len(values))
        _add_excesses(np.ascontiguousarray(values), self.low, self.high, totals)
        return totals

    def describe(self) -> dict[str, dict[str, Any]]:
        """JSON has no infinity, so an open side is None."""
        return {
            limit.name: {
                "range": [end if math.isfinite(end) else None for end in (limit.low, limit.high)],
                "specification": limit.specification,
            }
            for limit in self.each
        }

    @classmethod
    def described(cls, table: Mapping[str, Any]) -> Self:
        def limit(name: str, entry: Mapping[str, Any]) -> Limit:
            low, high = entry["range"]
            ends = -math.inf if low is None else low, math.inf if high is None else high
            return Limit(name, *ends, entry["specification"])

        return cls(map(limit, table, table.values(), strict=True))


NO_LIMITS = Limits()


def within_draws(means: Array, draws: Array, axis: int) -> Array:
    """Rounding can put the mean of equal values beside them, and so beyond a limit that each of them meets."""
    return np.asarray(np.clip(means, np.fmin.reduce(draws, axis), np.fmax.reduce(draws, axis)))


@kernel
def _add_excesses(values: Array, low: Array, high: Array, totals: Array) -> None:
    for i in range(len(values)):
        for j in range(len(low)):
            value = values[i, j]
            if value < low[j]:
                totals[i] += low[j] - value
            elif not value <= high[j]:
                totals[i] += value - high[j]
