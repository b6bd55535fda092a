"""The live state of an algorithm on one rank."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from mpiga.arrays import Array
from mpiga.population import Batch, Population
from mpiga.spaces import Space
from mpiga.streams import SAMPLING, keys_for
from mpiga.tiling import Tile


@dataclass(frozen=True)
class Setup:
    space: Space
    seed: int
    x0: Array  # genomes for the first places of the first population
    tile: Tile


def no_one(space: Space) -> Population:
    """A population with every column and no rows."""
    return Population(genes=space.blank(0), values=np.empty((0, 1)), cost=np.empty(0))


class Search(ABC):
    """A step is `ask`, then `tell` for all candidates in any grouping and order, then `advance`.

    Only `advance` changes `population`. So a step can be dropped at any point, and asking again gives the
    same candidates.
    """

    def __init__(self, setup: Setup) -> None:
        self.space, self.seed, self.tile, self._x0 = setup.space, setup.seed, setup.tile, setup.x0
        self.population = no_one(self.space).blank(self.tile.stored_size)
        self.next = self.population.blank(self.tile.stored_size)
        self.after_step: Callable[[int, Population], None] | None = None  # where a model migrates
        # A block stays in the processor's cache from breeding to survival. Long genomes still come
        # a thousand at a time, up to 16 MB, for the sake of batch objectives.
        genome = self.space.genome_bytes
        self.block = max(min(2**18 // genome, 8192), min(2**24 // genome, 1024), 1)

    def step_size(self, step: int) -> int:
        """How many candidates the step has, on all ranks together."""
        return self.tile.tiling.size

    def ask(self, step: int) -> Iterator[Batch]:
        """This rank's candidates. Each block is made only when it is wanted."""
        return self.breed(step) if step else self._sample()

    @abstractmethod
    def breed(self, step: int) -> Iterator[Batch]: ...

    def tell(self, step: int, batch: Batch) -> None:
        self.next.put(batch.rows, batch.candidates)

    def advance(self, step: int) -> None:
        self.population, self.next = self.next, self.population
        if self.after_step:
            self.after_step(step, self.population)

    def restored(self) -> None:  # noqa: B027
        """Called on all owners once a checkpoint has been read into their own rows."""

    def _sample(self) -> Iterator[Batch]:
        tile, width = self.tile, self.tile.tiling.shape[1]
        span = self.block * (width // len(tile.xs))
        for start in range(tile.ys.start * width, tile.ys.stop * width, span):
            if len(cells := tile.cells(start, start + span)):
                genes = self.space.sample(keys_for(self.seed, SAMPLING, 0, cells))
                given = cells[cells < len(self._x0)]
                genes[: len(given)] = self._x0[given]
                yield Batch(cells, tile.rows(cells), Population(genes=genes))
