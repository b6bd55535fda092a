"""Selection: who becomes a parent."""

from mpiga.selection.base import Selection
from mpiga.selection.tournament import Tournament

__all__ = ["Selection", "Tournament"]
