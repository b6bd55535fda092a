"""The default search for several objectives."""

from mpiga.algorithms.front.strategy import FrontSearch

__all__ = ["FrontSearch"]
