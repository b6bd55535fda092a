"""Algorithms: who breeds and who survives."""

from mpiga.algorithms.base import Algorithm
from mpiga.algorithms.generational import Generational
from mpiga.algorithms.search import Search, Setup

__all__ = ["Algorithm", "Generational", "Search", "Setup"]
