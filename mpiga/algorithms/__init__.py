"""Algorithms: who breeds and who survives."""

from mpiga.algorithms.base import Algorithm
from mpiga.algorithms.chc import CHC
from mpiga.algorithms.generational import Canonical, Generational
from mpiga.algorithms.search import Search, Share
from mpiga.algorithms.steady_state import G3, Genitor, SteadyState
from mpiga.algorithms.strategies import DE, EP, ES, NSGA2

__all__ = [
    "CHC",
    "DE",
    "EP",
    "ES",
    "G3",
    "NSGA2",
    "Algorithm",
    "Canonical",
    "Generational",
    "Genitor",
    "Search",
    "Share",
    "SteadyState",
]
