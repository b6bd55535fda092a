"""One population whose candidates go out and come back one at a time."""

import itertools
from collections import Counter, deque
from collections.abc import Iterable, Iterator

import numpy as np

from mpiga.algorithms import Results
from mpiga.core.arrays import Table
from mpiga.core.population import Batch, Population
from mpiga.models.local_population import LocalPopulation
from mpiga.models.setup import Setup
from mpiga.parallel.comm import Comm

_FIRST = np.zeros(1, np.int64)
_FIRST_KEY = 2**40  # Each asking is keyed by a number of its own, which no step reaches.


class AsynchronousPopulation(LocalPopulation):
    """`ask` never runs out, and a step is complete when enough candidates have arrived, whenever they were bred.

    The first population is the first to arrive. Ranks that would wait for its stragglers get more random points, and
    those that come late enter as children do.
    """

    is_asynchronous = True

    def __init__(self, setup: Setup, owners: Comm) -> None:
        self.founds_in_one_step = False  # A checkpoint of format version 1 may be in the middle of such a step.
        self._arrivals: list[Population] = []
        self._asked = 0
        self._made = deque[Population]()  # These have yet to be handed out.
        self._founder_blocks = 0
        self._known = Counter[bytes]()  # An earlier session has evaluated these genomes.
        super().__init__(setup, owners)
        (self._strategy,) = self._strategies

    @property
    def is_streaming(self) -> bool:
        """A stored population gets its new values in one synchronous step."""
        return not self.is_founding or not (self.step or self.founds_in_one_step)

    @property
    def most_evaluations(self) -> int:
        return 1 if self.is_streaming else super().most_evaluations

    def arrivals_until(self, generation: int) -> int:
        """How many more complete this generation."""
        (algorithm,) = self.setup.algorithms
        done, phase = divmod(max(self.step - 1, 0), algorithm.steps_per_generation)
        births = (generation - done) * algorithm.births_per_generation - phase * algorithm.births
        return births + algorithm.population * self.is_founding - len(self._arrivals)

    def ask(self) -> Iterator[Batch]:
        return iter(self._next_candidate, None) if self.is_streaming else super().ask()

    def tell(self, batch: Batch) -> None:
        if not self.is_streaming:
            super().tell(batch)
            return
        batch.candidates.cost = self.setup.ranking.cost(batch.candidates.values)
        self._complete(batch)
        candidate = batch.candidates
        self._arrivals.append(candidate)
        strategy = self._strategy
        if strategy.is_told_at_once and not self.is_founding:
            self.workspace.is_consistent = False
            self.workspace.step = self.step * self.workspace.slots + len(self._arrivals)
            strategy.tell_at_once(Results(self.workspace, candidate, "is_founder" not in candidate.columns))
            self.workspace.is_consistent = True

    def advance(self) -> None:
        if not self.is_streaming:
            self._arrivals.clear()
            super().advance()
        elif len(self._arrivals) == self._step_size:
            self._place_arrivals()
            self.workspace.step = self.step
            self._made.clear()  # They were bred before the strategy had learned of these.
            super().advance()

    def saved_arrivals(self) -> Table:
        return self._joined_arrivals().columns if self._arrivals else {}

    def resume_stream(self, arrivals: Table, asked: int, recorded: Iterable[bytes]) -> None:
        """An earlier session has asked for so many candidates. The `recorded` genomes are yet to arrive."""
        stored = Population(**arrivals)
        count = min(len(stored), self._step_size - 1) if arrivals else 0
        self._arrivals = [stored[row : row + 1] for row in range(count)]
        self._asked = asked
        self._known = Counter([*recorded, *(genome.tobytes() for genome in arrivals.get("genes", ()))])
        if arrivals and self.is_founding and count < len(stored):  # The population has been made smaller.
            self.introduce(stored[count:])
        self._begin_step()

    @property
    def _step_size(self) -> int:
        return self.tile.size if self.is_founding else self._turns[0][1]

    def _begin_step(self) -> None:
        super()._begin_step()
        if self.is_streaming:
            self.step_evaluations = 1

    def _joined_arrivals(self) -> Population:
        columns = self.workspace.population.columns
        return Population.join([arrival.only(columns) for arrival in self._arrivals])

    def _place_arrivals(self) -> None:
        """A child competes with whoever now has its parents' rows. One with no known parents takes its own row."""
        target = self.workspace.population if self.is_founding else self.workspace.offspring
        target[: len(self._arrivals)] = self._joined_arrivals()
        if not self.is_founding and (parents := self._strategy.parents) is not None:
            for row, arrival in enumerate(self._arrivals):
                parents[row] = arrival.columns.get("parents", row % self.tile.size)
        self._arrivals.clear()

    def _next_candidate(self) -> Batch:
        while not self._made:
            self._made += self._more_founders() if self.is_founding else self._breed()
        self._asked += 1
        return Batch(_FIRST, _FIRST, self._made.popleft())

    def _breed(self) -> Iterator[Population]:
        """It goes on from the slot after the last one, so that an algorithm that takes parents in turn reaches all."""
        strategy = self._strategy
        self.workspace.step = _FIRST_KEY + self._asked
        batches = map(self._prepared, strategy.ask(1 if strategy.is_told_at_once else self.workspace.slots))
        children = Population.join([batch.candidates for batch in batches])
        count = len(children)
        if strategy.parents is not None:
            children.columns["parents"] = strategy.parents[:count].copy()
        first = self._asked % count
        return (children[row : row + 1] for row in itertools.chain(range(first, count), range(first)))

    def _more_founders(self) -> Iterator[Population]:
        """The next block of the first population, and after its last one, more random points."""
        size = self.tile.size
        block = self.workspace.block
        start = self._founder_blocks * block
        if start < size:
            batch = self._refill_block(self.tile.cells(start, start + block))
        else:
            cells = np.arange(min(size, block))
            batch = Batch(
                cells, cells, Population(genes=self.setup.sample(self._founder_blocks * _FIRST_KEY, cells, size))
            )
        genomes = self._prepared(batch).candidates.genes
        self._founder_blocks += 1
        for genes in genomes[:, None]:
            if self._known[genes.tobytes()]:
                self._known[genes.tobytes()] -= 1
            else:
                yield Population(genes=genes, is_founder=_FIRST)
