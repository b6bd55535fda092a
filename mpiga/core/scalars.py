"""The types of values that users give. NumPy's scalars count as Python's, and True and False are not numbers."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

PLAIN_NUMBERS = frozenset({float, int, np.float64, np.float32, np.int64})  # which need no checking


def native(value: Any) -> Any:
    """A NumPy scalar as Python's, and a NumPy vector as a list. Anything else stays as it is."""
    if isinstance(value, np.floating):
        return float(value)  # `item` would leave a long double as it is
    is_scalar = isinstance(value, np.integer | np.bool_ | np.str_)
    is_vector = isinstance(value, np.ndarray) and value.ndim <= 1
    return value.tolist() if is_scalar or is_vector else value


def is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def holds_boolean(value: Any) -> bool:
    """Whether True or False is anywhere in it. Ask before converting it, as NumPy turns them into 1 and 0."""
    if isinstance(value, Sequence) and not isinstance(value, str):
        return not PLAIN_NUMBERS.issuperset(map(type, value)) and any(map(holds_boolean, value))
    array = np.asarray(value)
    if array.dtype == object and hasattr(value, "__array__"):
        return holds_boolean(array.ravel().tolist())
    return bool(array.dtype == bool)
