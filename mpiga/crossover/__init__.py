"""Crossover: how parents' genes are combined."""

from mpiga.crossover.base import Crossover
from mpiga.crossover.masks import OnePoint, TwoPoint, Uniform
from mpiga.crossover.permutations import Order
from mpiga.crossover.reals import SBX

__all__ = ["SBX", "Crossover", "OnePoint", "Order", "TwoPoint", "Uniform"]
