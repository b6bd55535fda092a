"""Algorithms: who breeds and who survives."""

from mpiga.algorithms.adaptive import CMAES, GOMEA, PBIL, Adaptive, Climber, CoordinateSearch, Portfolio
from mpiga.algorithms.breeding import Breeding
from mpiga.algorithms.chc import CHC
from mpiga.algorithms.evolutionary import DE, EP, ES, NSGA2
from mpiga.algorithms.front import FrontSearch
from mpiga.algorithms.generational import Canonical, Generational
from mpiga.algorithms.nsga3 import NSGA3
from mpiga.algorithms.results import Results
from mpiga.algorithms.steady_state import G3, Genitor, SteadyState
from mpiga.algorithms.strategy import Strategy
from mpiga.algorithms.surrogate import Surrogate

__all__ = [
    "CHC",
    "CMAES",
    "DE",
    "EP",
    "ES",
    "G3",
    "GOMEA",
    "NSGA2",
    "NSGA3",
    "PBIL",
    "Adaptive",
    "Breeding",
    "Canonical",
    "Climber",
    "CoordinateSearch",
    "FrontSearch",
    "Generational",
    "Genitor",
    "Portfolio",
    "Results",
    "SteadyState",
    "Strategy",
    "Surrogate",
]
