"""Calling the user's function."""

import reprlib
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from mpiga.arrays import Array
from mpiga.errors import InputError
from mpiga.spaces import Bits, Space

BatchMode = bool | Literal["packed"]

_BATCH_MODES = (True, False, "packed")
_PLAIN_NUMBERS = frozenset({float, int, np.float64, np.float32, np.int64})
_PLAIN_GENES = 2**15  # decoded at a time, so that they are still in the cache when the function reads them
_BATCH_GENES = 2**24


class Objective:
    def __init__(self, function: Callable[..., Any], space: Space, batch: BatchMode, args: tuple[Any, ...]) -> None:
        if not callable(function):
            raise InputError(f"the objective should be a function (got {reprlib.repr(function)})")
        batch = getattr(function, "batch", batch) if getattr(function, "batch", None) in _BATCH_MODES else batch
        if batch not in _BATCH_MODES:
            raise InputError(f"batch should be True, False or 'packed' (got {batch!r})")
        if batch == "packed" and not isinstance(space, Bits):
            raise InputError(f"an objective on packed words needs a bits space, not {space.kind}")
        self._function: Callable[[Array], Any] = (lambda x: function(x, *args)) if args else function
        self.space, self.batch = space, batch
        self._rows = max(1, (_BATCH_GENES if batch else _PLAIN_GENES) // space.size)
        self.finished = 0  # how many values the last call filled in, even if it then raised

    def evaluate(self, genes: Array, values: Array) -> None:
        """Fill in a row of `values` for each genome. None becomes NaN."""
        call, self.finished = self._call_once if self.batch else self._call_for_each, 0
        if len(genes) <= self._rows:
            call(genes, values)
            return
        for start in range(0, len(genes), self._rows):
            call(genes[start : start + self._rows], values[start : start + self._rows])

    def _call_for_each(self, genes: Array, values: Array) -> None:
        function, column, row = self._function, values[:, 0], 0
        try:
            for x in self.space.decode(genes, batch=False):
                value = function(x)
                if type(value) in _PLAIN_NUMBERS:
                    column[row] = value
                else:
                    _store(value, values[row])
                row += 1
        except Exception as error:
            error.add_note(f"while evaluating x = {self._show(genes[row : row + 1])[1:-1]}")
            raise
        finally:
            self.finished += row

    def _call_once(self, genes: Array, values: Array) -> None:
        if self.batch == "packed":
            points = genes.view()
            points.setflags(write=False)
        else:
            points = self.space.decode(genes, batch=True)
        try:
            returned = self._function(points)
        except InputError:
            raise
        except Exception as error:
            error.add_note(f"while evaluating a batch of {len(genes)}: X = {self._show(genes[:3])[:-1]}, ...]")
            raise
        store_batch(returned, values)
        self.finished += len(genes)

    def _show(self, genes: Array) -> str:
        return _abridged.repr(self.space.decode(genes, batch=False).tolist())


_abridged = reprlib.Repr()
_abridged.maxlist = 100


def _store(value: Any, row: Array) -> None:
    try:
        row[:] = _numbers(value) if isinstance(value, str | bytes | complex) else value
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"the objective should return one number, but returned {reprlib.repr(value)}") from None


def store_batch(returned: Any, values: Array) -> None:
    """Check that there is a number for each row of `values`, and fill them in."""
    try:
        numbers = _numbers(returned)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"expected a number for each candidate, but got {reprlib.repr(returned)}") from None
    if numbers.shape == values.shape[:1]:
        values[:, 0] = numbers
    elif numbers.shape == values.shape:
        values[:] = numbers
    else:
        raise InputError(
            f"a batch of {len(values)} candidates, one in each row, needs values of shape ({len(values)},), "
            f"but the result has shape {numbers.shape}"
        )


def _numbers(returned: Any) -> Array:
    array = np.asarray(returned)
    if array.dtype.kind not in "fiubO":  # NumPy would parse text and drop imaginary parts
        raise TypeError
    return array.astype(np.float64) if array.dtype.kind == "O" else array
