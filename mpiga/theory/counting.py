"""How many hyperplanes there are, and how many a population samples (Whitley, 1994, section 5)."""

import itertools
import math

from mpiga.core.errors import InputError
from mpiga.core.settings import Count, Natural, validated
from mpiga.spaces.schemata import Schema

_MOST_PLACES = 2**27  # in all of the schemata of a list


@validated
def hyperplanes(length: Count, order: Natural | None = None) -> int:
    """Of one order; or of all from 1 up, which leaves out the whole space."""
    count: int = 3**length - 1 if order is None else 2**order * math.comb(length, order)
    return count


@validated
def sampled_hyperplanes(length: Count, population: Count, copies: Count = 8) -> int:
    """Those of the highest order at which a random population has `copies` members of each.

    Fitzpatrick and Grefenstette (1988) found this to exceed population^3 from 64 bits up, for the powers of two from
    2^6 to 2^20.
    """
    return hyperplanes(length, min(max((population // copies).bit_length() - 1, 0), length))


@validated
def schemata_of_order(length: Count, order: Natural) -> list[Schema]:
    if order > length:
        raise InputError(f"a schema of {length} bits cannot have the order {order}")
    _check_size(hyperplanes(length, order), length)
    found = []
    for positions in itertools.combinations(range(length), order):
        pattern = ["*"] * length
        for bits in itertools.product("01", repeat=order):
            for position, bit in zip(positions, bits, strict=True):
                pattern[position] = bit
            found.append(Schema("".join(pattern)))
    return found


@validated
def all_schemata(length: Count) -> list[Schema]:
    """All 3^length of them, by order."""
    _check_size(3 ** min(length, 99), length)
    return [schema for order in range(length + 1) for schema in schemata_of_order(length, order)]


def _check_size(count: int, length: int) -> None:
    if count > (most := min(_MOST_PLACES // length, 10**6)):
        raise InputError(f"that is more than {most:,} schemata; name those that you want, or use a lower order")
