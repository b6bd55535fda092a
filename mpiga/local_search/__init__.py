"""Local search: what a hybrid does to a candidate where it is evaluated."""

from mpiga.local_search.base import LocalSearch
from mpiga.local_search.climbers import BitClimber, OrOpt, TwoOpt
from mpiga.local_search.functions import Custom, SciPy

__all__ = ["BitClimber", "Custom", "LocalSearch", "OrOpt", "SciPy", "TwoOpt"]
