"""Crossover: how parents' genes are combined."""

from mpiga.crossover.base import Crossover
from mpiga.crossover.climbing import HillClimbing
from mpiga.crossover.custom import Custom
from mpiga.crossover.cuts import Diagonal, MultiParent, NPoint, OnePoint, TwoPoint
from mpiga.crossover.genewise import SBX, Blend, Differential, Geometric
from mpiga.crossover.masks import HUX, Majority, Uniform
from mpiga.crossover.normal import PCX, UNDX
from mpiga.crossover.permutations import PMX, Cycle, Edge, Order
from mpiga.crossover.weighted import SPX, Arithmetic, Heuristic, Linear, Simplex

__all__ = [
    "HUX",
    "PCX",
    "PMX",
    "SBX",
    "SPX",
    "UNDX",
    "Arithmetic",
    "Blend",
    "Crossover",
    "Custom",
    "Cycle",
    "Diagonal",
    "Differential",
    "Edge",
    "Geometric",
    "Heuristic",
    "HillClimbing",
    "Linear",
    "Majority",
    "MultiParent",
    "NPoint",
    "OnePoint",
    "Order",
    "Simplex",
    "TwoPoint",
    "Uniform",
]
