"""Replacement: who makes way for a child, or for an immigrant."""

from mpiga.replacement.base import Replacement
from mpiga.replacement.members import Conservative, Custom, KillTournament, Oldest, Random, Worst
from mpiga.replacement.parents import Crowding, Parent

__all__ = ["Conservative", "Crowding", "Custom", "KillTournament", "Oldest", "Parent", "Random", "Replacement", "Worst"]
