"""A trust-region search on quadratic models of the objective and of each constraint."""

from mpiga.algorithms.surrogate.region.attempts import TrustRegion

__all__ = ["TrustRegion"]
