"""What a run has found: the best point, the improvements that led to it, and the history."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from mpiga.core.arrays import Array, Table, Tree
from mpiga.core.population import Population
from mpiga.core.ranking import FAILED, INFEASIBLE, Ranking
from mpiga.run import hypervolumes, sums
from mpiga.run.census import Census, tabulated
from mpiga.run.front import Front
from mpiga.run.snapshots import Snapshot, joined
from mpiga.storage.recorder import Blocks

ROWS = 2048  # kept of each table, at most


class Best(NamedTuple):
    cost: float = FAILED
    evaluation: int = 0  # which found it, counted from 1 in the logical order
    step: int = 0
    values: Array = np.full(1, np.nan)
    genes: Array = np.empty(0)


_NOTHING = Best()


def better(first: Best, second: Best) -> Best:
    return first if first[:2] <= second[:2] else second


class Improvements(NamedTuple):
    """Candidates that beat all that one rank had seen before them. The true improvements are among these."""

    evaluation: Array
    cost: Array
    fun: Array


_NO_FINDS = Improvements(np.empty(0, int), np.empty(0), np.empty(0))


@dataclass(slots=True)
class Update:
    """What some ranks have seen since the last stop check. No grouping of merges changes the outcome."""

    evaluations: int = 0
    failures: int = 0
    best: Best = _NOTHING
    finds: list[Improvements] = field(default_factory=list)
    tallies: dict[int, Array] = field(default_factory=dict)  # by generation
    front: Front = field(default_factory=Front)
    thins_front: bool = False
    unwritten: Blocks = field(default_factory=list)  # rows of the record that these ranks cannot write
    snapshots: dict[int, Snapshot] = field(default_factory=dict)  # by generation
    censuses: dict[int, Census] = field(default_factory=dict)  # by generation
    is_interrupted: bool = False
    is_replaying: bool = False

    @classmethod
    def of(cls, evaluations: Table, ranking: Ranking) -> Self:
        """From rows of the record."""
        genes, values, numbers = (np.ascontiguousarray(evaluations[name]) for name in ("genes", "values", "evaluation"))
        update = cls(len(numbers), int(evaluations["has_failed"].sum()))
        costs = ranking.costs(values, strict=True)
        if ranking.objectives > 1:
            update.front.add(Population(genes=genes, values=values), costs, 0, numbers)
        elif costs.min() < FAILED:
            row = costs[:, 0].argmin()
            update.finds.append(Improvements(numbers, costs[:, 0], values[:, 0]))
            update.best = Best(costs[row, 0], numbers[row], 0, values[row], genes[row])
        return update

    def absorb(self, other: Update) -> Self:
        self.evaluations += other.evaluations
        self.failures += other.failures
        if other.finds:
            self.best = better(self.best, other.best)
            self.finds += other.finds
        self.unwritten += other.unwritten
        for generation, snapshot in other.snapshots.items():
            self.snapshots[generation] = joined(self.snapshots.get(generation, {}), snapshot)
        for generation, census in other.censuses.items():
            self.censuses[generation] = census.joined(mine) if (mine := self.censuses.get(generation)) else census
        if other.front:
            self.front.absorb(other.front)
        for step, row in other.tallies.items():
            self.tallies[step] = self.tallies[step] + row if step in self.tallies else row
        return self

    def merge(self, other: Update) -> Self:
        """Also drops the finds that are no improvements, so that the update of many ranks is no longer than one's."""
        self.is_interrupted |= other.is_interrupted
        self.is_replaying |= other.is_replaying
        if self.absorb(other).finds:
            self.finds = [_improvements(self.finds, FAILED)]
        return self


def _improvements(finds: list[Improvements], to_beat: float) -> Improvements:
    evaluation, cost, fun = map(np.concatenate, zip(*finds, strict=True))
    order = evaluation.argsort()
    order = order[cost[order] < np.minimum.accumulate(np.append(to_beat, cost[order]))[:-1]]
    return Improvements(evaluation[order], cost[order], fun[order])


def stride(number: int) -> int:
    """A table that has reached row `number` keeps the multiples of this."""
    return 1 << (number // ROWS).bit_length()


def _empty(**dtypes: Any) -> Callable[[], Table]:
    return lambda: {name: np.empty(0, dtype) for name, dtype in dtypes.items()}


@dataclass(frozen=True)
class Progress:
    evaluations: int = 0
    failures: int = 0
    best: Best = _NOTHING
    history: Table = field(
        default_factory=_empty(generation=int, evaluations=int, failures=int, best=float, mean=float)
    )
    improvements: Table = field(default_factory=_empty(number=int, evaluation=int, fun=float, feasible=bool))
    front: Population | None = None  # of several objectives; `best.step` is then that of its newest point
    census: Table = field(default_factory=dict)  # of tracked schemata
    reference: Array = field(default_factory=lambda: np.empty(0))  # of the hypervolume, as costs; empty until fixed

    def __str__(self) -> str:
        if self.front:
            return f"front of {len(self.front):,}"
        return f"best {self.best.values[0]:.8g}" if self.has_answer else ""

    @property
    def has_answer(self) -> bool:
        return bool(self.front) or self.best.cost < FAILED

    @property
    def witness(self) -> tuple[Array, Array]:
        """A genome of the answer, and its values."""
        return (self.front.genes[0], self.front.values[0]) if self.front else (self.best.genes, self.best.values)

    def including(self, update: Update) -> Progress:
        evaluation, cost, fun = _improvements(update.finds, self.best.cost) if update.finds else _NO_FINDS
        improvements, history = self.improvements, self.history
        if len(fun):
            numbers = improvements["number"][-1:].sum() + 1 + np.arange(len(fun))
            improvements = _extended(improvements, numbers, evaluation, fun, cost < INFEASIBLE)
        best_now, front = better(self.best, update.best), self.front
        if update.front or (front and update.thins_front):
            front = Front([*([front] if front else []), *update.front]).points(thinned=update.thins_front)
            best_now = Best(step=front.columns["step"].max(initial=0))
        reference = self.reference
        if update.tallies:
            tallies = np.array(list(update.tallies.values()))
            evaluations = self.evaluations + tallies[:, 0, sums.EVALUATIONS]
            best = np.append(self.best.values[0], fun)[evaluation.searchsorted(evaluations, side="right")]
            failures = self.failures + tallies[:, 0, sums.FAILURES]
            steps = np.array(list(update.tallies))
            columns = [steps, evaluations, failures, best, sums.means(tallies)]
            if hypervolumes.are_kept(objectives := tallies.shape[1]):
                volumes, reference = hypervolumes.measured(steps, objectives, front, reference)
                columns.append(volumes)
                if "hypervolume" not in history:  # The run is new, or an earlier release has begun it.
                    history = history | {"hypervolume": np.full(len(history["generation"]), np.nan)}
            history = _extended(history, *columns)
        census = self.census
        if update.censuses:
            rows = tabulated(update.censuses)
            census = _extended(census or {name: column[:0] for name, column in rows.items()}, *rows.values())
        counts = self.evaluations + update.evaluations, self.failures + update.failures
        return Progress(*counts, best_now, history, improvements, front, census, reference)

    def state(self) -> Tree:
        return vars(self) | {"best": self.best._asdict(), "front": self.front.columns if self.front else {}}

    @classmethod
    def from_state(cls, state: Tree) -> Progress:
        return replace(
            cls(**state),
            best=Best(**state["best"]),
            front=Population(**state["front"]) if state["front"] else None,
        )


def _extended(table: Table, *columns: Array) -> Table:
    """With more rows, and thinned by the numbers in its first column. The last row always stays."""
    table = {
        name: np.concatenate([old, new]) if len(old) else new
        for (name, old), new in zip(table.items(), columns, strict=True)
    }
    numbers = next(iter(table.values()))
    keep = numbers % stride(int(numbers[-1])) == 0
    keep[-1] = True
    return table if keep.all() else {name: column[keep] for name, column in table.items()}
