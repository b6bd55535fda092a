"""The undominated points among all that a run has evaluated."""

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.pareto import spread_out, undominated
from mpiga.core.population import Population
from mpiga.core.ranking import FAILED

SIZE = 1000  # to which the front is thinned now and then
THINS_FRONT_EVERY = 10  # generations; a stop check must fall on each of these.


class Front(list[Population]):
    """Points in parts, with the columns genes, values, costs, step and slot. No grouping changes their front."""

    def add(self, candidates: Population, costs: Array, step: int, slots: Array) -> None:
        genes, values = candidates.genes, candidates.values
        self.absorb([Population(genes=genes, values=values, costs=costs, step=np.full(len(slots), step), slot=slots)])

    def absorb(self, parts: list[Population]) -> None:
        self += parts
        if sum(map(len, self[1:])) > max(4 * SIZE, len(self[0])):
            self[:] = [self.points()]

    def points(self, *, thinned: bool = False) -> Population:
        """In order of the objectives. Of equal points, the first to be evaluated."""
        everyone = Population.join(self)
        columns = everyone.columns
        rows = np.lexsort((columns["slot"], columns["step"]))
        rows = rows[columns["costs"][rows, 0] < FAILED]
        rows = rows[undominated(columns["costs"][rows])] if len(rows) else rows
        return everyone.take(rows[spread_out(columns["costs"][rows], SIZE)] if thinned else rows)
