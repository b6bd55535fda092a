"""Exact sums, so that a mean does not depend on how ranks divide the population.

A tally is a row of integers that ranks simply add. Its first places hold a sum in fixed point, 32 bits to a
place and wide enough for any float; the last ones hold counts.
"""

import numpy as np

from mpiga.core.arithmetic import bits_of
from mpiga.core.arrays import Array
from mpiga.core.jit import inline, kernel

_PLACES = 66
FINITE, EVALUATIONS, FAILURES, WIDTH = range(_PLACES, _PLACES + 4)
_LOW = 2**32 - 1


def means(tallies: Array) -> Array:
    """NaN where there was no finite value."""
    with np.errstate(all="ignore"):
        terms = np.ldexp(tallies[..., :_PLACES] / tallies[..., FINITE, None], 32 * np.arange(_PLACES) - 1075)
        in_order: Array = terms.cumsum(axis=-1)[..., -1]
    return in_order


@inline
def _exponent(value: float) -> int:
    exponent: int = bits_of(value) >> 52 & 0x7FF
    return exponent


@kernel
def add_up(values: Array, starts: Array, length: int, tallies: Array) -> None:
    """Adds each column's finite values to its tally. They are taken from `length` rows after each of the starts."""
    for column in range(len(tallies)):
        _add_column(values, column, starts, length, tallies[column])


@inline
def _add_column(values: Array, column: int, starts: Array, length: int, row: Array) -> None:
    """Values of similar size share three places, so each stretch takes a few passes that vectorize."""
    for first in starts:
        for start in range(first, first + length, 256):
            stretch = values[start : min(start + 256, first + length)]
            place = 0
            while place < 64:
                low = middle = high = finite = 0
                following = 64
                for i in range(len(stretch)):
                    bits, exponent = bits_of(stretch[i, column]), _exponent(stretch[i, column])
                    own = 64 if exponent == 0x7FF else exponent >> 5
                    following = min(following, own if own > place else 64)
                    mantissa = bits & (2**52 - 1) | (exponent > 0) << 52
                    sign = (-1 if bits < 0 else 1) if own == place else 0
                    shift = max(exponent, 1) & 31
                    low += sign * ((mantissa << shift) & _LOW)
                    middle += sign * ((mantissa >> (32 - shift)) & _LOW)
                    high += sign * (mantissa >> (32 - shift) >> 32)
                    finite += own == place
                row[place] += low
                row[place + 1] += middle
                row[place + 2] += high
                row[FINITE] += finite
                place = following
