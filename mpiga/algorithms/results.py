"""What a strategy is told."""

from typing import Any

import numpy as np

from mpiga.algorithms.workspace import Workspace
from mpiga.core.arrays import Array
from mpiga.core.population import Population, evaluated_genes


class Results:
    """Evaluated points. Each property is a private copy, with a row for each point."""

    __slots__ = ("_workspace", "are_own", "births", "individuals")

    def __init__(self, workspace: Workspace, individuals: Population, are_own: bool, births: int = 0) -> None:
        self.births = births  # A vectorized strategy was asked for so many children for each island.
        self.individuals = individuals  # They are in their stored form, and will be overwritten.
        self.are_own = are_own
        self._workspace = workspace

    def __len__(self) -> int:
        return len(self.individuals)

    @property
    def points(self) -> Any:
        """As a batch objective gets them: an array, or a dict of columns for named parameters."""
        return self._workspace.space.decode(evaluated_genes(self.individuals.columns), batch=True)

    @property
    def cost(self) -> Array:
        """One number to compare points by. Lower is better whatever the goal, and a failure is infinite.

        Feasible points come before all others. With several objectives it ranks the points by front and crowding,
        and holds only among these results.
        """
        return self.individuals.cost.copy()

    @property
    def objectives(self) -> Array:
        """A column for each objective, as it was returned."""
        return self.individuals.values[:, : self._workspace.ranking.objectives].copy()

    @property
    def constraints(self) -> Array:
        """A column for each constraint: how far it is beyond its limit, which is 0 or below where it holds."""
        ranking = self._workspace.ranking
        return ranking.limits.excess(ranking.constraints(self.individuals.values))

    @property
    def has_failed(self) -> Array:
        return self._workspace.ranking.has_failed(self.individuals.values)

    @property
    def is_own(self) -> Array:
        """False for what the strategy has not proposed: the first population, with any `x0`, and migrants."""
        return np.full(len(self), self.are_own)
