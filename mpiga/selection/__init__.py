"""Selection: who becomes a parent, or an emigrant."""

from mpiga.selection.base import Selection
from mpiga.selection.custom import Custom
from mpiga.selection.simple import Best, InTurn, Random
from mpiga.selection.tournament import Rank, Tournament
from mpiga.selection.weighted import SUS, Boltzmann, Remainder, Roulette, Truncation

__all__ = [
    "SUS",
    "Best",
    "Boltzmann",
    "Custom",
    "InTurn",
    "Random",
    "Rank",
    "Remainder",
    "Roulette",
    "Selection",
    "Tournament",
    "Truncation",
]
