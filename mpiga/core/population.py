"""Individuals as columns of arrays, and the ways in which they are grouped."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from mpiga.core.arrays import Array, Table
from mpiga.core.jit import inline, kernel


class Population(SimpleNamespace):
    """Equal-length columns, a row for each individual. Every method treats all columns alike."""

    genes: Array  # in the space's stored form
    values: Array  # a column for each objective, as it was returned; see `Ranking` for any others
    slot: Array  # of a candidate on its way to be evaluated
    cost: Array  # what selection compares: lower is better, never NaN

    def __len__(self) -> int:
        return len(next(iter(self.__dict__.values())))

    @property
    def columns(self) -> Table:
        return self.__dict__

    @property
    def row_bytes(self) -> int:
        return sum(_row_bytes(column) for column in self.columns.values())

    def blank(self, size: int) -> Population:
        """Room for `size` individuals like these."""
        return Population(**{k: np.empty((size, *v.shape[1:]), v.dtype) for k, v in self.columns.items()})

    def parcel(self, size: int, words: Array | None = None, header: int = 0) -> tuple[Population, Array]:
        """Like `blank`, inside one array of words that can travel as a message; or a view of one that has come."""
        ordered = sorted(self.__dict__.items())  # Both ends must agree, however they came by their columns.
        if words is None:
            words = np.empty(header + sum(-(-size * _row_bytes(column) // 8) for _, column in ordered), np.uint64)
        start = 8 * header
        columns = {}
        for name, column in ordered:
            view = columns[name] = np.ndarray((size, *column.shape[1:]), column.dtype, words, start)
            start += -(-view.nbytes // 8) * 8
        return Population(**columns), words

    def __getitem__(self, rows: slice) -> Population:
        """A view."""
        return Population(**{name: column[rows] for name, column in self.__dict__.items()})

    def __setitem__(self, rows: slice | Array, source: Population) -> None:
        for name, column in self.__dict__.items():
            column[rows] = source.__dict__[name]

    def only(self, names: Iterable[str]) -> Population:
        return Population(**{name: self.__dict__[name] for name in names})

    @staticmethod
    def join(parts: Sequence[Population]) -> Population:
        if len(parts) == 1:
            return parts[0]
        return Population(**{name: np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0])})

    def take(self, rows: Array) -> Population:
        return Population(**{name: column.take(rows, axis=0) for name, column in self.columns.items()})

    def put(self, rows: Array, source: Population) -> None:
        """self[rows] = source"""
        others = source.__dict__
        for name, column in self.__dict__.items():
            _put(column, rows, others[name])

    def copy(self, rows: Array, source: Population, source_rows: Array) -> None:
        """self[rows] = source[source_rows]"""
        others = source.__dict__
        for name, column in self.__dict__.items():
            _copy(column, rows, others[name], source_rows)

    def put_either(self, rows: Array, which: Array, source: Population, other: Population) -> None:
        """self[rows] = source where `which`, and other[rows] elsewhere"""
        for name, column in self.__dict__.items():
            _put_either(column, rows, which, source.__dict__[name], other.__dict__[name])


class Pools(NamedTuple):
    """Groups of rows to select from: pool p holds the rows `anchors[p] + offsets`.

    A population is one pool, each island is one, and on a torus so is each cell's neighborhood.
    """

    anchors: Array
    offsets: Array

    @property
    def rows(self) -> Array:
        """With shape (pools, size)."""
        rows: Array = self.anchors[:, None] + self.offsets
        return rows

    @classmethod
    def runs(cls, count: int, size: int) -> Pools:
        """`count` pools of `size` consecutive rows, one after the other."""
        return cls(np.arange(count) * size, np.arange(size))


@dataclass(slots=True)
class Batch:
    """Candidates of one step, on their way from breeding through evaluation to survival."""

    slots: Array  # their places in the step's logical order, ascending
    rows: Array  # where they will be put on this rank
    candidates: Population  # evaluation adds the values, and ranking the cost

    def __len__(self) -> int:
        return len(self.slots)

    def where(self, mask: Array) -> Batch:
        return self.take(np.flatnonzero(mask))

    def take(self, places: Array) -> Batch:
        return Batch(self.slots[places], self.rows[places], self.candidates.take(places))


def evaluated_genes(columns: Table) -> Array:
    """Under Baldwinian learning they are not the genomes that are passed on."""
    return columns.get("learned", columns["genes"])


def _row_bytes(column: Array) -> int:
    return column.itemsize * (column.shape[1] if column.ndim > 1 else 1)


@inline
def copy_row(target: Array, row: int, source: Array, source_row: int) -> None:
    if target.ndim == 1:
        target[row] = source[source_row]
    elif target.shape[1] == 1:
        target[row, 0] = source[source_row, 0]
    else:
        into, out_of = target[row], source[source_row]
        for j in range(len(into)):
            into[j] = out_of[j]


@kernel
def _put(target: Array, rows: Array, source: Array) -> None:
    for i in range(len(rows)):
        copy_row(target, rows[i], source, i)


@kernel
def _copy(target: Array, rows: Array, source: Array, source_rows: Array) -> None:
    for i in range(len(rows)):
        copy_row(target, rows[i], source, source_rows[i])


@kernel
def _put_either(target: Array, rows: Array, which: Array, source: Array, other: Array) -> None:
    for i in range(len(rows)):
        copy_row(target, rows[i], source if which[i] else other, i if which[i] else rows[i])
