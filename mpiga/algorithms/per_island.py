"""Runs a strategy that knows only one population on each of a rank's islands, and checks what it hands over."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from mpiga.algorithms.custom import normalize_state
from mpiga.algorithms.results import Results
from mpiga.algorithms.strategy import State, Strategy
from mpiga.algorithms.vectorized import Vectorized
from mpiga.algorithms.workspace import Workspace
from mpiga.core.arrays import Array, Table
from mpiga.core.errors import InputError
from mpiga.core.pareto import pareto_cost
from mpiga.core.population import Batch, Population
from mpiga.core.streams import IMMIGRATION, PROPOSAL, PURPOSES, SURVIVAL
from mpiga.operators import repacked

PROPOSED = "(proposed) "  # Under this prefix, a checkpoint in mid-step has what a strategy has already been asked for.
_ASKING = PROPOSAL + PURPOSES
_TELLING = SURVIVAL + PURPOSES
_INTRODUCING = IMMIGRATION + 2 * PURPOSES


def started(strategy: Strategy, workspace: Workspace, lines: Array, **more: Any) -> Vectorized:
    """The strategy at work on these lines of the tile."""
    if not isinstance(strategy, Vectorized):
        return PerIsland.model_construct(population=strategy.population).bound(workspace, lines, _strategy=strategy)
    return strategy.bound(workspace, lines, **more)


class PerIsland(Vectorized):
    """It keeps each island's population for the strategy: the last generation, with the best so far among them.

    A strategy may change its state as it is asked. So it is asked once in a step, and its answer is kept.
    """

    def start(self) -> State:
        workspace = self._workspace
        self._strategy: Strategy
        self._copies = [self._strategy.bound(workspace, line) for line in self._lines[:, None]]
        self._is_users = not self._strategy._is_library_code
        self._declared = set(self._copies[0].state)
        for copy in self._copies:
            self._normalize(copy)
        self._proposed: dict[int, Population] = {}
        cells = np.arange(self.population)
        self._slots = [island * workspace.slots + cells for island in self._islands]
        self._rows = [line * workspace.offspring_rows + cells for line in self._lines]
        starts = ((line * self.population, line * workspace.offspring_rows) for line in self._lines.tolist())
        self._stretches = [[slice(start, start + self.population) for start in pair] for pair in starts]
        self._is_told_at_once = workspace.is_asynchronous and not self._strategy.needs_whole_steps
        return {}

    def ask(self, count: int) -> list[Batch]:
        batches = []
        for place in range(len(self._copies)):
            if place not in self._proposed or self._workspace.is_asynchronous:
                self._workspace.is_consistent = False
                self._proposed[place] = self._proposals(self._copies[place], count)
                self._workspace.is_consistent = True
            candidates = Population(**vars(self._proposed[place]))
            candidates.genes = candidates.genes.copy()  # A repair changes them in place.
            batches.append(Batch(self._slots[place][:count], self._rows[place][:count], candidates))
        return batches

    def tell(self, results: Results) -> None:
        for place, (own_rows, child_rows) in enumerate(self._stretches):
            children = results.individuals[child_rows]
            if not self._is_told_at_once:
                self._forward(place, children, _TELLING, are_own=True)
            self._survive(own_rows, children)
        self._proposed.clear()

    @property
    def is_told_at_once(self) -> bool:
        return self._is_told_at_once

    def tell_at_once(self, results: Results) -> None:
        self._forward(0, results.individuals, _TELLING, are_own=results.are_own)

    def introduce(self, individuals: Population, lines: Array) -> None:
        order = lines.argsort(kind="stable")
        starts, stops = (lines[order].searchsorted(self._lines, side) for side in ("left", "right"))
        for place in np.flatnonzero(starts < stops).tolist():
            self._forward(place, individuals.take(order[starts[place] : stops[place]]), _INTRODUCING, are_own=False)

    def _forward(self, place: int, individuals: Population, purpose: int, *, are_own: bool) -> None:
        """Tells the strategy of one island."""
        strategy = self._copies[place]
        if self._workspace.by_pareto:
            individuals = Population(**individuals.columns | {"cost": self._pareto_cost(individuals)})
        strategy.rekey(purpose)
        strategy.tell(Results(self._workspace, individuals, are_own))
        self._normalize(strategy)

    def _normalize(self, strategy: Strategy) -> None:
        if self._is_users:
            normalize_state(strategy.kind, strategy.state, self._declared)

    def saved_states(self) -> dict[int, Table]:
        states = [_arrays(strategy) for strategy in self._copies]
        for place, proposed in () if self._workspace.is_asynchronous else self._proposed.items():
            states[place] |= {PROPOSED + name: column for name, column in proposed.columns.items()}
        return dict(zip(self._islands.tolist(), states, strict=True))

    def restore(self, states: Mapping[int, Table]) -> None:
        for place, island in enumerate(self._islands.tolist()):
            stored = states.get(island, {})
            for name, holder, key in _entries(self._copies[place].state):
                if name in stored:
                    holder[key] = _restored(stored[name])
            self._normalize(self._copies[place])
            if names := [name for name in stored if name.startswith(PROPOSED)]:
                self._proposed[place] = Population(**{name.removeprefix(PROPOSED): stored[name] for name in names})
            else:
                self._copies[place].forget_proposals()

    def _proposals(self, strategy: Strategy, count: int) -> Population:
        """The library's own strategies give genomes. Points are checked against the space."""
        strategy.rekey(_ASKING)
        proposed = strategy.ask(count)
        self._normalize(strategy)
        if isinstance(proposed, Population):
            return proposed
        space = self._workspace.space
        if proposed is None:
            raise InputError(f"{strategy.kind}.ask should return {count} points, but returned None")
        genes = repacked(space, proposed, space.blank(count), f"{strategy.kind}.ask", as_points=True)
        if len(genes) != count:
            raise InputError(f"{strategy.kind}.ask should return {count} points, not {len(genes)}")
        return Population(genes=genes)

    def _survive(self, rows: slice, children: Population) -> None:
        population = self._workspace.population
        if self._workspace.by_pareto:
            both = Population.join([population[rows], children])
            both.cost = self._pareto_cost(both)
            population[rows] = both.take(both.cost.argsort(kind="stable")[: self.population])
            return
        best = rows.start + population.cost[rows].argmin()
        if population.cost[best] < children.cost[children.cost.argmin()]:
            worst = children.cost.argmax()
            for name, column in children.columns.items():
                column[worst] = population.columns[name][best]
        population[rows] = children

    def _pareto_cost(self, individuals: Population) -> Array:
        return np.asarray(pareto_cost(self._workspace.ranking.costs(individuals.values)[None])[0])


def without_proposals(state: Table) -> Table:
    return {name: array for name, array in state.items() if not name.startswith(PROPOSED)}


def _entries(state: State, prefix: str = "") -> Iterator[tuple[str, State, str]]:
    """For each value: its name in a checkpoint, the dict that holds it, and its key there."""
    for key, value in state.items():
        if isinstance(value, dict):
            yield from _entries(value, f"{prefix}{key}_")
        else:
            yield f"{prefix}{key}", state, key


def _restored(stored: Array) -> Any:
    """A number comes back as one of Python's own, unless that would change its precision."""
    if stored.ndim:
        return stored.copy()
    return stored.item() if stored.dtype in (np.int64, np.float64, bool) else stored[()]


def _arrays(strategy: Strategy) -> Table:
    return {name: np.asarray(holder[key]) for name, holder, key in _entries(strategy.state)}
