"""What the numbers mean that one call of the objective gives."""

from dataclasses import dataclass

import numpy as np

from mpiga.core.arrays import Array, Table
from mpiga.evaluation.returned import violation


@dataclass(frozen=True)
class Returns:
    """The objective returns its objectives, and then any constraints that it computes itself.

    A candidate's *values* are laid out as `Ranking` says. A call's *results* are the numbers that the objective
    returns; or, where functions give the constraints, the values.
    """

    objectives: int = 1
    constraints: tuple[str, ...] = ()
    names: tuple[str, ...] = ()  # of all that the objective returns, if all have one
    keeps_constraints: bool = False  # The values hold each of them, and not only their violation.

    @property
    def width(self) -> int:
        return self.objectives + len(self.constraints)

    def values_of(self, results: Array) -> Array:
        if not self.constraints:
            return results
        kept = results if self.keeps_constraints else results[:, : self.objectives]
        return np.column_stack([kept, violation(results[:, self.objectives :])])

    def results_of(self, rows: Table, constraint_names: tuple[str, ...]) -> Array:
        """From rows of the record, whose constraints have these names."""
        if not (self.constraints and len(rows["values"])):
            return rows["values"]
        places = [constraint_names.index(name) for name in self.constraints]
        return np.column_stack([rows["values"][:, : self.objectives], rows["constraints"][:, places]])
