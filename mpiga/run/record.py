"""What a run has found: the best point, the improvements that led to it, and the history."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from mpiga.arrays import Array, Table, Tree
from mpiga.ranking import FAILED
from mpiga.run import tally

ROWS = 2048  # kept of each table, at most


class Best(NamedTuple):
    cost: float = FAILED
    evaluation: int = 0  # which found it, counted from 1 in the logical order
    step: int = 0
    fun: float = np.nan
    genes: Array = np.empty(0)


def better(first: Best, second: Best) -> Best:
    return first if first[:2] <= second[:2] else second


class Finds(NamedTuple):
    """Candidates that beat all that one rank had seen before them. The true improvements are among these."""

    evaluation: Array
    cost: Array
    fun: Array


@dataclass
class News:
    """What some ranks have seen since they last met. No grouping of merges changes the outcome."""

    evaluations: int = 0
    failures: int = 0
    best: Best = field(default_factory=Best)
    finds: list[Finds] = field(default_factory=list)
    tallies: dict[int, Array] = field(default_factory=dict)  # by step

    def absorb(self, other: "News") -> Self:
        self.evaluations += other.evaluations
        self.failures += other.failures
        self.best = better(self.best, other.best)
        self.finds += other.finds
        for step, row in other.tallies.items():
            self.tallies[step] = self.tallies[step] + row if step in self.tallies else row
        return self


def stride(number: int) -> int:
    """A table that has reached row `number` keeps the multiples of this."""
    return 1 << (number // ROWS).bit_length()


def _table(**dtypes: Any) -> Any:
    return field(default_factory=lambda: {name: np.empty(0, dtype) for name, dtype in dtypes.items()})


@dataclass(frozen=True)
class Record:
    evaluations: int = 0
    failures: int = 0
    best: Best = field(default_factory=Best)
    history: Table = _table(generation=int, evaluations=int, failures=int, best=float, mean=float)  # noqa: RUF009
    improvements: Table = _table(number=int, evaluation=int, fun=float)  # noqa: RUF009

    def including(self, news: News) -> "Record":
        evaluation, fun = self._improvements(news.finds)
        improvements, history = self.improvements, self.history
        if len(fun):
            numbers = improvements["number"][-1:].sum() + 1 + np.arange(len(fun))
            improvements = _extended(improvements, numbers, evaluation, fun)
        if news.tallies:
            tallies = np.array(list(news.tallies.values()))
            evaluations = self.evaluations + tallies[:, tally.EVALUATIONS]
            best = np.append(self.best.fun, fun)[evaluation.searchsorted(evaluations, side="right")]
            failures = self.failures + tallies[:, tally.FAILURES]
            steps = np.array(list(news.tallies))
            history = _extended(history, steps, evaluations, failures, best, tally.means(tallies))
        return Record(
            self.evaluations + news.evaluations,
            self.failures + news.failures,
            better(self.best, news.best),
            history,
            improvements,
        )

    def _improvements(self, finds: list[Finds]) -> tuple[Array, Array]:
        if not finds:
            return np.empty(0, int), np.empty(0)
        evaluation, cost, fun = map(np.concatenate, zip(*finds, strict=True))
        order = evaluation.argsort()
        to_beat = np.minimum.accumulate(np.append(self.best.cost, cost[order]))[:-1]
        order = order[cost[order] < to_beat]
        return evaluation[order], fun[order]

    def state(self) -> Tree:
        return vars(self) | {"best": self.best._asdict()}

    @classmethod
    def from_state(cls, state: Tree) -> "Record":
        return replace(cls(**state), best=Best(**state["best"]))


def _extended(table: Table, *columns: Array) -> Table:
    """With more rows, and thinned by the numbers in its first column. The last row always stays."""
    table = {name: np.concatenate([old, new]) for (name, old), new in zip(table.items(), columns, strict=True)}
    numbers = next(iter(table.values()))
    keep = numbers % stride(int(numbers[-1])) == 0
    keep[-1] = True
    return table if keep.all() else {name: column[keep] for name, column in table.items()}
