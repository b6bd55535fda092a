"""Search spaces: how genomes are stored, drawn at random and shown to the objective."""

from mpiga.spaces.base import Space
from mpiga.spaces.bits import Bits
from mpiga.spaces.boxes import Box, Integers, Reals
from mpiga.spaces.permutation import Permutation

__all__ = ["Bits", "Box", "Integers", "Permutation", "Reals", "Space"]
