"""Mutation: random changes to one child."""

from mpiga.mutation.base import Mutation
from mpiga.mutation.genes import BitFlip, Polynomial, Reset
from mpiga.mutation.permutations import Reverse

__all__ = ["BitFlip", "Mutation", "Polynomial", "Reset", "Reverse"]
