"""A search that fits models of the objective to its evaluations."""

from mpiga.algorithms.surrogate.strategy import Surrogate

__all__ = ["Surrogate"]
