"""One-point, two-point and uniform crossover, as distributions over masks of the bits that one parent gives."""

import itertools
import math
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import AfterValidator

from mpiga.core.arrays import Array
from mpiga.core.settings import Count, Natural, SettingError, Several, validated
from mpiga.crossover import Crossover, OnePoint, TwoPoint, Uniform
from mpiga.spaces.schemata import Schema


def is_modelled(crossover: Crossover) -> bool:
    return isinstance(crossover, OnePoint | TwoPoint | Uniform) and not vars(crossover).get("reduced")


def _modelled(crossover: Crossover) -> Crossover:
    if not is_modelled(crossover):
        raise SettingError("the theory covers one_point, two_point and uniform crossover, without `reduced`")
    return crossover


if TYPE_CHECKING:  # callers may give text, which `validated` turns into the object
    type Modelled = Any
    type Pattern = Any
    type Patterns = Any
else:
    Pattern, Patterns = Schema, Several[Schema]
    Modelled = Annotated[Crossover, AfterValidator(_modelled)]


@validated
def disruption(schema: Pattern, crossover: Modelled = "one_point", length: Count | None = None) -> float:
    """The probability that a crossover takes the fixed bits from both parents. The strings are by default as long as
    the schema. The crossover's `rate` is not included."""
    return chance_to_split(schema, crossover.at(0), len(schema.padded(length or len(schema))))


def chance_to_split(schema: Schema, crossover: Crossover, length: int) -> float:
    if schema.order < 2:
        return 0.0
    if isinstance(crossover, Uniform):
        swap: float = crossover.swap
        return 1 - swap**schema.order - (1 - swap) ** schema.order
    if isinstance(crossover, OnePoint):
        return schema.defining_length / (length - 1)
    positions = schema.positions  # they stay together if both cuts fall into one gap of the ring
    gaps = np.diff([*positions, positions[0] + length]).tolist()
    return 1 - sum(math.comb(gap, 2) for gap in gaps) / math.comb(length, 2)


@validated
def reachable_children(distance: Natural, crossover: Modelled = "one_point") -> int:
    """How many strings, other than themselves, two parents at this Hamming distance can have as children."""
    if distance < 2:
        return 0
    if isinstance(crossover, Uniform):
        return int(2**distance - 2)
    return 2 * (distance - 1) if isinstance(crossover, OnePoint) else distance * (distance - 1)


def masks(crossover: Crossover, length: int) -> tuple[Array, Array]:
    """Each set of bits that the second parent can give, as a string's number, and its probability."""
    if isinstance(crossover, Uniform):
        every = np.arange(2**length)
        swapped = np.bitwise_count(every).astype(int)
        return every, crossover.swap**swapped * (1 - crossover.swap) ** (length - swapped)
    tails = [2 ** (length - cut) - 1 for cut in range(length)]
    found = tails[1:] if isinstance(crossover, OnePoint) else [a ^ b for a, b in itertools.combinations(tails, 2)]
    return np.array(found or [0]), np.full(len(found) or 1, 1 / (len(found) or 1))
