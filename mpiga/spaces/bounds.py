"""Bounds as users write them."""

from typing import Any

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.scalars import holds_boolean
from mpiga.core.settings import SettingError

LARGEST_REAL = 1e300
_PAIRS = "should be a pair of numbers (low, high), or a list of pairs"
_NAME_THEM = 'a log scale or choices need named parameters, such as {"k": {"low": 1, "high": 100, "log": True}}'
_PAIR_UP = "for a pair for each gene, write list(zip(lows, highs))"


def settle(bounds: Any, size: int, dtype: Any, key: str = "bounds") -> tuple[list[Any], int]:
    """The bounds and their count, in one form for equal spaces, so that a resume sees no change between them.

    `size` is 0 if it was not given.
    """
    pairs = _pairs(np.transpose([bounds.lb, bounds.ub]) if hasattr(bounds, "lb") else bounds, dtype, key)  # SciPy's
    are_ends = pairs.shape == (2, 2) and isinstance(bounds, tuple) and isinstance(bounds[0], np.ndarray)
    if are_ends or (pairs.shape == (2, 2) and (pairs[:, 0] == pairs[:, 1]).all() and pairs[0, 0] < pairs[1, 0]):
        raise SettingError(f"look like all lows and then all highs; {_PAIR_UP}", (key,))
    if pairs.ndim == 1 and not size:
        raise SettingError("one pair of bounds needs a size; or give a list of pairs, one for each gene")
    if pairs.ndim == 2 and size not in (0, len(pairs)):
        raise SettingError(f"size is {size}, but there are {len(pairs)} pairs of {key}")
    pairs = np.atleast_2d(pairs)
    for gene in np.flatnonzero(pairs[:, 0] > pairs[:, 1]):
        low, high = pairs[gene]
        raise SettingError(f"low {low} is above high {high} for gene {gene}", (key,))
    return (pairs[0] if (pairs == pairs[0]).all() else pairs).tolist(), size or len(pairs)


def ends(bounds: list[Any], size: int, dtype: Any) -> Array:
    """A row of lows and a row of highs."""
    return np.array(np.broadcast_to(bounds, (size, 2)).T, dtype, order="C")


def within(points: Array, low: Array, high: Array) -> Array:
    return np.asarray((low <= points) & (points <= high))


def outside(point: Array, low: Array, high: Array) -> str:
    for gene in np.flatnonzero(~within(point, low, high)):
        return f"gene {gene} is {point[gene]}, not within [{low[gene]}, {high[gene]}]"
    return ""


def _pairs(bounds: Any, dtype: Any, key: str) -> Array:
    limit, limit_in_words = (LARGEST_REAL, "at most 1e300") if dtype == np.float64 else (2**53 - 1, "below 2^53")
    too_large = SettingError(f"should be finite, and {limit_in_words} in size", (key,))
    try:
        pairs = np.array(bounds, np.float64)
    except OverflowError:
        raise too_large from None
    except TypeError, ValueError:
        raise SettingError(f"{_PAIRS}; {_NAME_THEM}", (key,)) from None
    if pairs.ndim not in (1, 2) or pairs.shape[-1] != 2 or not pairs.size:
        raise SettingError(f"{_PAIRS}; {_PAIR_UP}", (key,))
    if not (abs(pairs) <= limit).all():  # so that high - low cannot overflow, or lose units
        raise too_large
    if dtype == np.float64 and np.isin(pairs, (0, 1)).all(axis=-1).any() and holds_boolean(bounds):
        raise SettingError(
            'False and True are not a range; use Bits, or a named parameter such as {"on": [False, True]}', (key,)
        )
    if not (pairs.astype(dtype) == pairs).all():
        raise SettingError("should be whole numbers", (key,))
    return pairs.astype(dtype)
