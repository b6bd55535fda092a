"""The loss and gain equations of one-point crossover, term by term (Bridges and Goldberg, 1987; Whitley, 1994).

With s the shares after selection, a string Z has the next share s[Z] (1 - rate * losses) + rate * gains. The
generators and terms are those of the string of zeros; exclusive-or with Z gives those of any other. In a generator, #
is any bit, and the ones are the sentries between which a cut must fall.
"""

import itertools
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field

from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.settings import validated
from mpiga.spaces.schemata import Schema
from mpiga.theory.strings import distribution, length_of

_Length = Annotated[int, Field(ge=1, le=18)]  # there are about length * 2^(length - 1) terms


@validated
def loss_generators(length: _Length) -> list[str]:
    """The mates that can break the string of zeros, from the widest down."""
    return [f"{'0' * left}1{'#' * inner}1{'0' * right}" for left, inner, right in _sentries(length)]


@validated
def gain_generators(length: _Length) -> list[tuple[str, str]]:
    """The pairs that can make it anew: one ends in zeros, and the other begins with them."""
    return [
        (f"{'#' * left}1".ljust(length, "0"), f"1{'#' * right}".rjust(length, "0"))
        for left, _, right in _sentries(length)
    ]


def loss_terms(length: int) -> dict[str, float]:
    """For each such mate, the probability that neither child is the string of zeros."""
    return {
        string: Schema(generator.replace("0", "*")).defining_length / (length - 1)
        for generator in loss_generators(length)
        for string in _generated(generator)
    }


def gain_terms(length: int) -> dict[tuple[str, str], float]:
    """For each such pair, the probability that one child is."""
    return {
        pair: (second.index("1") - first.index("1")) / (length - 1)
        for first, second in gain_generators(length)
        for pair in itertools.product(_generated(first), _generated(second))
    }


def losses(string: str, selected: Any) -> float:
    shares, number, length = _read(string, selected)
    return float(sum(chance * shares[int(mate, 2) ^ number] for mate, chance in loss_terms(length).items()))


def gains(string: str, selected: Any) -> float:
    shares, number, length = _read(string, selected)
    terms = gain_terms(length).items()
    return float(sum(chance * shares[int(a, 2) ^ number] * shares[int(b, 2) ^ number] for (a, b), chance in terms))


def _read(string: str, selected: Any) -> tuple[Array, int, int]:
    length = length_of(shares := distribution(selected))
    if not Schema(string).order == len(string) == length:
        raise InputError(f"these shares need a string of {length} bits (got {string!r})")
    return shares, int(string, 2), length


def _sentries(length: int) -> Iterator[tuple[int, int, int]]:
    """How many bits lie before, between and after the two."""
    for inner in reversed(range(length - 1)):
        for left in range(length - 1 - inner):
            yield left, inner, length - 2 - inner - left


def _generated(generator: str) -> list[str]:
    return ["".join(bits) for bits in itertools.product(*("01" if place == "#" else place for place in generator))]
