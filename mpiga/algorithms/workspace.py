"""The arrays that a rank's strategies work on."""

from dataclasses import dataclass
from typing import Any

from mpiga.core.pareto import pareto_cost
from mpiga.core.population import Pools, Population
from mpiga.core.ranking import Ranking
from mpiga.core.tiling import Tile
from mpiga.parallel.comm import Comm
from mpiga.spaces import Space


@dataclass(slots=True)
class Workspace:
    """A rank's part of the population, and the offspring that wait for survival.

    Each line of the tile is one island. A run with a single population has one line.
    """

    space: Space
    ranking: Ranking
    seed: int
    tile: Tile
    owners: Comm
    objective: Any  # An algorithm that is made for one kind of problem reads it.
    population: Population
    offspring: Population
    offspring_rows: int  # of each line
    slots: int  # of each line, in a step
    steps_per_generation: int
    block: int  # So many candidates are made at a time.
    by_pareto: bool  # Costs are then ranks within an island.
    is_asynchronous: bool
    has_x0: bool
    step: int = 0  # Random numbers are keyed by it.
    generation: int = 0  # of the parents in this step
    begins_generation: bool = True
    is_consistent: bool = True  # An error in the middle of a change leaves it False, and nothing may then be saved.

    def rank_by_pareto(self, pools: Pools) -> None:
        if self.by_pareto:
            rows = pools.rows
            costs = self.ranking.costs(self.population.values[rows.ravel()])
            self.population.cost[rows] = pareto_cost(costs.reshape(*rows.shape, -1))
