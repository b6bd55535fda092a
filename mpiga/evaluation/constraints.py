"""Calling the user's constraint functions."""

import contextlib
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.functions import Function
from mpiga.core.streams import SAMPLING, keys_for
from mpiga.evaluation.returned import PLAIN_NUMBERS, as_amounts
from mpiga.spaces import Space

_MOST_TRIES = 20


class Constraints:
    """Each function fills so many columns as its place in `widths` says. SciPy's objects always get single points."""

    def __init__(self, functions: Sequence[Any], widths: Sequence[int], space: Space, *, take_batch: bool) -> None:
        self._space = space
        self._take_batch = take_batch
        starts = itertools.accumulate(widths, initial=0)
        self._each = [(it, it.call, start, width) for it, start, width in zip(functions, starts, widths, strict=False)]
        self.width = sum(widths)

    def fill_row(self, x: Any, row: Array) -> None:
        for function, call, start, width in self._each:
            amount = call(x)
            if width == 1 and type(amount) in PLAIN_NUMBERS:
                row[start] = amount
            else:
                row[start : start + width] = _fitted(function, _amounts(function, amount).reshape(1, -1), width)

    def fill(self, genes: Array, rows: Array) -> None:
        for function, _, start, width in self._each:
            for place, amounts in self._calls(function, genes):
                rows[place, start : start + width] = _fitted(function, amounts, width)

    def counted_widths(self, repair: Callable[[Array, Array], None] | None) -> tuple[int, ...]:
        """How many values each function returns, at the first of some random points at which it gives numbers."""
        return tuple(self._count(function, repair) or width for function, _, _, width in self._each)

    def _count(self, function: Any, repair: Callable[[Array, Array], None] | None) -> int:
        for attempt in range(_MOST_TRIES):
            keys = keys_for(0, SAMPLING, attempt, np.zeros(1, np.int64))
            genes = self._space.sample(keys)
            with contextlib.suppress(Exception):  # The run meets any fault again, and then `on_failure` decides.
                if repair:
                    repair(genes, keys)
                if (is_spare := self._space.meaningless(genes)) is None or not is_spare[0]:
                    ((_, amounts),) = self._calls(function, genes)
                    if amounts.size > 1 or not np.isnan(amounts).all():
                        return int(amounts.size)
        return 0

    def _calls(self, function: Any, genes: Array) -> list[tuple[slice, Array]]:
        """For each call: the rows of its points, and a row of amounts for each of them."""
        if not (self._take_batch and isinstance(function, Function)):
            points = enumerate(self._space.decode(genes, batch=False))
            return [(slice(row, row + 1), _amounts(function, function.call(x)).reshape(1, -1)) for row, x in points]
        amounts = _amounts(function, function.call(self._space.decode(genes, batch=True)))
        if amounts.ndim not in (1, 2) or len(amounts) != len(genes):
            wanted = f"a row for each of {len(genes)} candidates"
            raise InputError(f"the constraint {function.name} should return {wanted}, not {amounts.shape}")
        return [(slice(None), amounts.reshape(len(genes), -1))]


def _amounts(function: Any, returned: Any) -> Array:
    return as_amounts(returned, f"the constraint {function.name}")


def _fitted(function: Any, amounts: Array, width: int) -> Array:
    """A plain function may return another count of values at some points. Its first column then has their violation."""
    count = amounts.shape[1]
    if count == width:
        return amounts
    rows = np.zeros((len(amounts), width))
    rows[:, 0] = np.maximum(amounts, 0).sum(axis=1)
    if not isinstance(function, Function) and not np.isnan(rows[:, 0]).all():
        raise InputError(f"the constraint {function.name} should always return as many values: {width}, not {count}")
    rows[np.isnan(rows[:, 0])] = np.nan
    return rows
