"""Strategies that work on all of a rank's islands at once, so that many small ones cost no more than one large one."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Annotated

from pydantic import Field

from mpiga.algorithms.results import Results
from mpiga.algorithms.strategy import Strategy
from mpiga.core.arrays import Array, Table
from mpiga.core.population import Batch, Pools, Population


class Vectorized(Strategy):
    """It asks in blocks of genomes, and `tell` lets them into the population. Its state has a row for each island.

    Only `tell` changes the population or the state. So a step can be dropped at any point, and asking again gives
    the same candidates.
    """

    needs_whole_steps = True

    population: Annotated[int, Field(ge=2, lt=2**62)] = 100

    @abstractmethod
    def ask(self, count: int) -> Iterable[Batch]:
        """`count` children for each island. A block may be made only when it is wanted."""

    @abstractmethod
    def tell(self, results: Results) -> None:
        """The results are the workspace's offspring, in the rows that the batches have named."""

    def prepare(self) -> None:
        """If it `is_sharded`, all owners call this before a step, so that it can fetch from other ranks."""

    def introduce(self, individuals: Population, lines: Array) -> None:
        """Hears of individuals that it has not proposed, and that the model is about to put on these lines."""

    @property
    def is_told_at_once(self) -> bool:
        """If so, an asynchronous run asks for one candidate at a time, and calls `tell_at_once` for each."""
        return False

    def tell_at_once(self, results: Results) -> None:
        raise NotImplementedError

    @property
    def islands(self) -> Array:
        return self._islands

    @property
    def parents(self) -> Array | None:
        """If its children compete with their parents: the parents' rows, for each row of the offspring."""
        return None

    @cached_property
    def _pools(self) -> Pools:
        """Each island's rows of the population."""
        lines = self._workspace.tile.lines
        return Pools(lines.anchors[self._lines], lines.offsets)

    def saved_states(self) -> dict[int, Table]:
        """By island."""
        islands = enumerate(self._islands.tolist() if self.state else ())
        return {island: {name: rows[row] for name, rows in self.state.items()} for row, island in islands}

    def restore(self, states: Mapping[int, Table]) -> None:
        """A name that they lack keeps its first value."""
        for row, island in enumerate(self._islands.tolist() if self.state else ()):
            for name in self.state.keys() & states.get(island, {}).keys():
                self.state[name][row] = states[island][name]
