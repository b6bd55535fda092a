"""Checking what the user's functions return."""

import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.scalars import PLAIN_NUMBERS as PLAIN_NUMBERS
from mpiga.core.scalars import holds_boolean
from mpiga.evaluation.returns import Returns

_NO_TRUTH = "should return amounts, not True or False; for the constraint a <= b, return a - b"


def as_numbers(returned: Any, who: str) -> Array:
    """None and masked values become NaN. True and False stay, in an array of objects if they are beside numbers."""
    numbers = _converted(returned, who)
    if numbers.dtype == bool or not holds_boolean(returned):
        return numbers
    is_boolean = np.vectorize(holds_boolean, [bool])(np.asarray(returned, object)) & ~np.isnan(numbers)
    return np.where(is_boolean, (numbers != 0).astype(object), numbers)


def _converted(returned: Any, who: str) -> Array:
    try:
        array = np.asarray(returned.astype(np.float64).filled(np.nan) if hasattr(returned, "filled") else returned)
        if array.dtype.kind not in "fiubO":  # NumPy would parse text, and drop imaginary parts
            raise TypeError
        return array.astype(np.float64) if array.dtype.kind == "O" else array
    except TypeError, ValueError, OverflowError:
        raise InputError(f"{who} should return numbers, but returned {reprlib.repr(returned)}") from None


def as_amounts(returned: Any, who: str) -> Array:
    """What a constraint returns."""
    numbers = as_numbers(returned, who)
    _check_amounts(numbers, who)
    return numbers


def _check_amounts(constraints: Array, who: str) -> None:
    """True would count as a violation, which is seldom what is meant."""
    if constraints.dtype.kind in "bO" and constraints.size and holds_boolean(constraints):
        raise InputError(f"{who} {_NO_TRUTH}")


def store_one(returned: Any, row: Array, returns: Returns) -> None:
    numbers = as_numbers(_in_order(returned, returns.names), "the objective")
    if numbers.size != len(row) and not (numbers.ndim == 0 and np.isnan(float(numbers))):
        wanted = "one number" if len(row) == 1 else f"{len(row)} numbers"
        cure = "; several need `objectives`, `constraints` or `outputs`" if len(row) == 1 else ""
        raise InputError(f"the objective should return {wanted}, but returned {reprlib.repr(returned)}{cure}")
    numbers = numbers.ravel()
    _check_amounts(numbers[returns.constraint_columns], "the objective")
    row[:] = numbers


def store_batch(returned: Any, values: Array, returns: Returns) -> None:
    """A row for each candidate, or a mapping of columns by name."""
    if type(returned) is np.ndarray and returned.dtype.kind == "f":  # as it nearly always is
        numbers = returned
    else:
        numbers = as_numbers(_in_order(returned, returns.names), "the objective")
        numbers = numbers.T if isinstance(returned, Mapping) else numbers
    if values.shape[1] == 1 and numbers.shape == values.shape[:1]:
        values[:, 0] = numbers
    elif numbers.shape == values.shape and not (
        isinstance(returned, tuple) and numbers.T.shape == numbers.shape != (1, 1)
    ):
        _check_amounts(numbers[:, returns.constraint_columns], "the objective")
        values[:] = numbers
    else:
        raise InputError(
            f"a batch of {len(values)} candidates, one in each row, needs an array of shape "
            f"{values.shape if values.shape[1] > 1 else values.shape[:1]}, but the result has shape {numbers.shape}"
        )


def _in_order(returned: Any, names: Sequence[str]) -> Any:
    if not isinstance(returned, Mapping):
        return returned
    if not names:
        cure = "a dict needs names in `objectives`"
        raise InputError(f"the objective should return numbers, but returned {reprlib.repr(returned)}; {cure}")
    if missing := [name for name in names if name not in returned]:
        raise InputError(f"the objective returned no {missing[0]!r}, only: {', '.join(map(str, returned))}")
    return [returned[name] for name in names]
