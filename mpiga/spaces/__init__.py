"""Search spaces: how genomes are stored, drawn at random and shown to the objective."""

from mpiga.spaces.base import Space
from mpiga.spaces.bits import Bits, BitString
from mpiga.spaces.boxes import Box, Continuous, Integers, Reals
from mpiga.spaces.coded import BinaryCoded
from mpiga.spaces.parameter import Parameter
from mpiga.spaces.parameters import Parameters
from mpiga.spaces.permutation import Permutation
from mpiga.spaces.tagged import TaggedBits

__all__ = [
    "BinaryCoded",
    "BitString",
    "Bits",
    "Box",
    "Continuous",
    "Integers",
    "Parameter",
    "Parameters",
    "Permutation",
    "Reals",
    "Space",
    "TaggedBits",
]
