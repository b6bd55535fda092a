"""What the numbers mean that one call of the objective gives."""

from dataclasses import dataclass

import numpy as np

from mpiga.core.arrays import Array, Table
from mpiga.evaluation.returned import violation


@dataclass(frozen=True)
class Returns:
    """The objective returns its objectives, and then any constraints that it computes itself.

    A call's *results* are those numbers. Where functions give the constraints instead, the last result is their
    violation. A candidate's *values* are its objectives and then, if there are constraints, the violation.
    """

    objectives: int = 1
    constraints: tuple[str, ...] = ()
    names: tuple[str, ...] = ()  # of all that the objective returns, if all have one

    @property
    def width(self) -> int:
        return self.objectives + len(self.constraints)

    def values_of(self, results: Array) -> Array:
        if not self.constraints:
            return results
        return np.column_stack([results[:, : self.objectives], violation(results[:, self.objectives :])])

    def results_of(self, rows: Table, constraint_names: tuple[str, ...]) -> Array:
        """From rows of the record, whose constraints have these names."""
        if not (self.constraints and len(rows["values"])):
            return rows["values"]
        places = [constraint_names.index(name) for name in self.constraints]
        return np.column_stack([rows["values"][:, : self.objectives], rows["constraints"][:, places]])
