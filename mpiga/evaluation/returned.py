"""Checking what the user's functions return."""

import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mpiga.arrays import Array
from mpiga.errors import InputError

PLAIN_NUMBERS = frozenset({float, int, np.float64, np.float32, np.int64})  # which need no checking
_NO_TRUTH = "should return amounts, not True or False; for the constraint a <= b, return a - b"


def as_numbers(returned: Any, who: str) -> Array:
    """None and masked values become NaN."""
    try:
        array = np.asarray(returned.astype(np.float64).filled(np.nan) if hasattr(returned, "filled") else returned)
        if array.dtype.kind not in "fiubO":  # NumPy would parse text, and drop imaginary parts
            raise TypeError
        return array.astype(np.float64) if array.dtype.kind == "O" else array
    except TypeError, ValueError, OverflowError:
        raise InputError(f"{who} should return numbers, but returned {reprlib.repr(returned)}") from None


def as_amounts(returned: Any, who: str) -> Array:
    """What a constraint returns. True would count as a violation, which is seldom what is meant."""
    if (numbers := as_numbers(returned, who)).dtype == bool:
        raise InputError(f"{who} {_NO_TRUTH}")
    return numbers


def store_one(returned: Any, row: Array, names: Sequence[str] = ()) -> None:
    ordered = _in_order(returned, names)
    if len(row) > 1 and isinstance(ordered, tuple | list) and any(isinstance(v, bool | np.bool_) for v in ordered[1:]):
        raise InputError(f"the objective {_NO_TRUTH}")
    numbers = as_numbers(ordered, "the objective")
    if numbers.size != len(row) and not (numbers.ndim == 0 and np.isnan(numbers)):
        wanted = "one number" if len(row) == 1 else f"{len(row)} numbers"
        cure = "; several need `objectives`" if len(row) == 1 else ""
        raise InputError(f"the objective should return {wanted}, but returned {reprlib.repr(returned)}{cure}")
    row[:] = numbers.ravel()


def store_batch(returned: Any, values: Array, names: Sequence[str] = ()) -> None:
    """A row for each candidate, or a mapping of columns by name."""
    if type(returned) is np.ndarray and returned.dtype.kind == "f":  # as it nearly always is
        numbers = returned
    else:
        numbers = as_numbers(_in_order(returned, names), "the objective")
        numbers = numbers.T if isinstance(returned, Mapping) else numbers
    if values.shape[1] == 1 and numbers.shape == values.shape[:1]:
        values[:, 0] = numbers
    elif numbers.shape == values.shape and not (
        isinstance(returned, tuple) and numbers.T.shape == numbers.shape != (1, 1)
    ):
        values[:] = numbers
    else:
        raise InputError(
            f"a batch of {len(values)} candidates, one in each row, needs an array of shape "
            f"{values.shape if values.shape[1] > 1 else values.shape[:1]}, but the result has shape {numbers.shape}"
        )


def _in_order(returned: Any, names: Sequence[str]) -> Any:
    if not (names and isinstance(returned, Mapping)):
        return returned
    if missing := [name for name in names if name not in returned]:
        raise InputError(f"the objective returned no {missing[0]!r}, only: {', '.join(map(str, returned))}")
    return [returned[name] for name in names]


def violation(constraints: Array) -> Array:
    """The sum of the positive values in each row. NaN stays."""
    total: Array = np.maximum(constraints, 0).sum(axis=-1)
    return total
