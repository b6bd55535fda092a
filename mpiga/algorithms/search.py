"""The live state of a rank, and what an algorithm does with it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from mpiga.core.arrays import Array, Table
from mpiga.core.pareto import pareto_cost
from mpiga.core.population import Batch, Pools, Population
from mpiga.core.ranking import Ranking
from mpiga.core.tiling import Tile
from mpiga.parallel.comm import Comm
from mpiga.spaces import Space

STEP_BITS = 40  # of a step's number; higher ones only vary its keys


@dataclass
class Workspace:
    """A rank's part of the population, and the room in which its candidates wait for survival."""

    space: Space
    ranking: Ranking
    seed: int
    tile: Tile
    population: Population
    offspring: Population
    steps: int  # in a generation
    slots: int  # of each line, in a step
    block: int  # candidates that are made at a time
    by_pareto: bool  # costs are ranks within an island
    owners: Comm
    objective: Any  # for an algorithm that is made for one kind of problem
    state: Table = field(default_factory=dict)  # more to save, with a row for each line

    @cached_property
    def room(self) -> int:
        """The rows of offspring that each line has."""
        return len(self.offspring) // len(self.tile.ys)

    def generation(self, step: int) -> int:
        """That of the parents in this step."""
        return (step % (1 << STEP_BITS) - 1) // self.steps

    def begins_generation(self, step: int) -> bool:
        """An algorithm with one step to a generation rests in the others, which another island's may have."""
        return (step - 1) % self.steps == 0

    def rank_by_pareto(self, pools: Pools) -> None:
        if self.by_pareto:
            rows = pools.rows
            costs = self.ranking.costs(self.population.values[rows.ravel()])
            self.population.cost[rows] = pareto_cost(costs.reshape(*rows.shape, -1))


class Search(ABC):
    """A step is `breed`, then `tell` for all candidates in any grouping and order, then `survive`.

    Only `survive` changes the population or the state. So a step can be dropped at any point, and breeding
    again gives the same candidates.
    """

    def __init__(self, share: Workspace, lines: Array) -> None:
        self.share, self.lines = share, lines
        self.islands = lines + share.tile.ys.start
        self.pools = Pools(share.tile.lines.anchors[lines], share.tile.lines.offsets)

    def line_state(self, name: str, initial: float, *shape: int) -> Array:
        """A saved array, with a row for each line of the tile. Only those of `lines` belong to this search."""
        state = self.share.state.setdefault(name, np.zeros((len(self.share.tile.ys), *shape)))
        state[self.lines] = initial
        return state

    @abstractmethod
    def breed(self, step: int) -> Iterator[Batch]:
        """Each block is made only when it is wanted."""

    def tell(self, batch: Batch) -> None:
        self.share.offspring.put(batch.rows, batch.candidates)

    @abstractmethod
    def survive(self, step: int) -> None: ...

    def prepare(self, step: int) -> None:  # noqa: B027
        """Called on all owners before a step that breeds: fetch what it needs from other ranks."""

    def flush(self) -> None:  # noqa: B027
        """Before a save: put all that must be kept into the share's state."""

    def refresh(self) -> None:  # noqa: B027
        """Called on all owners after their own rows and state have been filled from a checkpoint."""

    def restart(self) -> None:
        """Called on all owners after their own rows have got new values."""
        self.refresh()
