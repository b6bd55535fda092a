"""What the numbers mean that one call of the objective gives."""

from dataclasses import dataclass

import numpy as np

from mpiga.core.arrays import Array, Table
from mpiga.core.limits import NO_LIMITS, Limits


@dataclass(frozen=True)
class Returns:
    """The objective returns its objectives, and then any constraints that it computes itself.

    A call's *results* are those numbers, and then the values of any constraint functions. A candidate's *values* are
    laid out as `Ranking` says.
    """

    objectives: int = 1
    constraints: tuple[str, ...] = ()
    names: tuple[str, ...] = ()  # of all that the objective returns, if all have one
    limits: Limits = NO_LIMITS  # of all constraints
    keeps_constraints: bool = True  # A run of format version 1 has only their violation among its values.

    @property
    def width(self) -> int:
        return self.objectives + len(self.constraints)

    @property
    def results_width(self) -> int:
        return self.objectives + len(self.limits)

    def values_of(self, results: Array) -> Array:
        if not self.limits:
            return results
        kept = results if self.keeps_constraints else results[:, : self.objectives]
        return np.concatenate([kept, self.limits.violation(results[:, self.objectives :])[:, None]], axis=1)

    def results_of(self, rows: Table, constraint_names: tuple[str, ...]) -> Array:
        """From rows of the record, whose constraints have these names."""
        values = rows["values"]
        if self.keeps_constraints or not len(values):
            return values[:, : self.results_width]
        if not self.constraints:  # The violation stands in for the first function's value, and has the same effect.
            return np.pad(values, [(0, 0), (0, len(self.limits) - 1)])
        places = [constraint_names.index(name) for name in self.constraints]
        return np.column_stack([values[:, : self.objectives], rows["constraints"][:, places]])
