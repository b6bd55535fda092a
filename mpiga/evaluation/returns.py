"""What the numbers mean that one call of the objective gives."""

from dataclasses import dataclass

import numpy as np

from mpiga.core.arrays import Array, Table
from mpiga.core.limits import Limits
from mpiga.core.ranking import Ranking


@dataclass(frozen=True)
class Returns:
    """The objective returns its objectives, then any constraints that it computes itself, and then any outputs.

    A call's *results* are those numbers, and then the values of any constraint functions. A candidate's *values* are
    laid out as its `ranking` says.
    """

    ranking: Ranking
    constraints: tuple[str, ...]  # that it returns
    names: tuple[str, ...]  # of all that it returns, if all have one
    limits: Limits  # of all constraints. The ranking of a run of format version 1 has only their violation.

    @property
    def objectives(self) -> int:
        return self.ranking.objectives

    @property
    def constraint_columns(self) -> slice:
        """Those that the objective returns."""
        return slice(self.objectives, self.objectives + len(self.constraints))

    @property
    def width(self) -> int:
        return self.objectives + len(self.constraints) + len(self.ranking.outputs)

    @property
    def further_names(self) -> tuple[str, ...]:
        """Those of the results after the objectives."""
        return (*self.constraints, *self.ranking.outputs, *self.limits.names[len(self.constraints) :])

    @property
    def results_width(self) -> int:
        return self.objectives + len(self.limits) + len(self.ranking.outputs)

    def has_failed(self, results: Array) -> Array:
        """An output may be missing."""
        is_missing = np.isnan(results)
        is_missing[..., self.constraint_columns.stop : self.width] = False
        return np.asarray(is_missing.any(axis=-1))

    def values_of(self, results: Array) -> Array:
        ranking = self.ranking
        if ranking.width == ranking.objectives:
            return results
        objectives = results[:, : ranking.objectives]
        constraints = results[:, ranking.objectives :]
        if len(ranking.limits) < len(self.limits):
            return np.column_stack([objectives, self.limits.violation(constraints)])
        if ranking.outputs:
            constraints = np.hstack([results[:, self.constraint_columns], results[:, self.width :]])
        return ranking.values_of(objectives, constraints, results[:, self.constraint_columns.stop : self.width])

    def results_of(self, rows: Table, further_names: tuple[str, ...]) -> Array:
        """From rows of the record, whose further columns have these names."""
        ranking = self.ranking
        values = rows["values"]
        objectives = values[:, : ranking.objectives]
        if len(ranking.limits) == len(self.limits) or not len(values):
            returned, computed = np.hsplit(ranking.constraints(values), [len(self.constraints)])
            return np.hstack([objectives, returned, ranking.outputs_in(values), computed])
        if not self.constraints:  # The violation stands in for the first function's value, and has the same effect.
            return np.pad(values, [(0, 0), (0, len(self.limits) - 1)])
        return np.hstack([objectives, rows["constraints"][:, list(map(further_names.index, self.constraints))]])
