"""Calling the user's constraint functions."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.functions import Function
from mpiga.core.streams import SAMPLING, keys_for
from mpiga.evaluation.returned import PLAIN_NUMBERS, as_amounts, violation
from mpiga.spaces import Space

_MOST_TRIES = 1000


class Constraints:
    """Gives the search the violation, and keeps each function's own values of the present points for the record."""

    def __init__(self, functions: Sequence[Function], space: Space, *, take_batch: bool) -> None:
        self.take_batch = take_batch
        self._space = space
        self._functions = functions
        self._labels = [f"the constraint {function.name}" for function in functions]
        self._widths = [0] * len(functions)  # A function may return more values for some points than for others.
        self.begin()

    def begin(self) -> None:
        """Forgets the points so far."""
        self._amounts: list[Any] = [[] for _ in self._functions]  # Each function has an item for each point.
        self._each = list(
            zip((function.call for function in self._functions), self._labels, self._amounts, strict=True)
        )

    def violation_at(self, x: Any) -> float:
        total = 0.0
        for function, label, amounts in self._each:
            amount = function(x)
            if type(amount) in PLAIN_NUMBERS:
                total += 0.0 if amount <= 0 else float(amount)
            else:
                amount = as_amounts(amount, label).flatten()
                total += float(violation(amount))
            amounts.append(amount)
        return total

    def violations(self, genes: Array) -> Array:
        self.begin()
        if not self.take_batch:
            return np.array([self.violation_at(x) for x in self._space.decode(genes, batch=False)])
        total = np.zeros(len(genes))
        for place, (function, label) in enumerate(zip(self._functions, self._labels, strict=True)):
            amounts = as_amounts(function.call(self._space.decode(genes, batch=True)), label)
            if amounts.ndim not in (1, 2) or len(amounts) != len(genes):
                wanted = f"a row for each of {len(genes)} candidates"
                raise InputError(f"{label} should return {wanted}, not {amounts.shape}")
            self._amounts[place] = amounts.reshape(len(genes), -1)
            total += violation(self._amounts[place])
        return total

    def count(self, repair: Callable[[Array, Array], None] | None) -> int:
        """How many values the functions return together. It tries random points until all give numbers at one."""
        for attempt in range(_MOST_TRIES):
            keys = keys_for(0, SAMPLING, attempt, np.zeros(1, np.int64))
            genes = self._space.sample(keys)
            if repair:
                repair(genes, keys)
            is_spare = self._space.meaningless(genes)
            if (is_spare is None or not is_spare[0]) and not np.isnan(self.violations(genes)[0]):
                return sum(np.size(amounts[0]) for amounts in self._amounts)
        raise InputError(
            f"the constraints cannot be counted, as they return NaN or None at {_MOST_TRIES} random points"
        )

    def fill(self, results: Array, place: int) -> None:
        """Puts the values of one of the present points before its violation, which ends `results`."""
        amounts = np.hstack([amounts[place] for amounts in self._amounts])
        if np.isnan(results[-1]):
            results[:] = np.nan
        elif len(amounts) == len(results) - 1:
            results[:-1] = amounts
        else:
            raise InputError(
                f"the constraints have returned {len(results) - 1} values at one point and {len(amounts)} at another; "
                "a strategy that reads each of them needs the same ones everywhere"
            )

    def table(self, start: int, stop: int) -> tuple[tuple[str, ...], Array]:
        """The names and the values for these of the present points. What a function has not returned is NaN."""
        blocks = []
        for place, amounts in enumerate(self._amounts):
            some = amounts[start:stop]
            widths = {getattr(amount, "size", 1) for amount in some}
            self._widths[place] = max(self._widths[place], *widths, 0)
            block = np.full((stop - start, self._widths[place]), np.nan)
            if len(widths) == 1:
                block[: len(some), : min(widths)] = np.vstack(some) if isinstance(some, list) else some
            for row, amount in zip(block, some if len(widths) > 1 else (), strict=False):
                row[: np.size(amount)] = amount
            blocks.append(block)
        return self._names(), np.hstack(blocks)

    def _names(self) -> tuple[str, ...]:
        given = [function.name for function in self._functions]
        names: list[str] = []
        for place, (name, width) in enumerate(zip(given, self._widths, strict=True)):
            stem = name if name.isidentifier() and given.count(name) == 1 else f"g{place}"
            names += [stem] if width == 1 else [f"{stem}_{number}" for number in range(width)]
        return tuple(names)
