from abc import abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from pydantic import TypeAdapter

from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.jit import kernel
from mpiga.core.settings import Choice


class Space(Choice):
    """A genome has `genes` genes, stored as a row of `width` items. The objective sees a point of `size` values."""

    dtype: ClassVar[Any]
    gene_bits: ClassVar[int] = 64  # of the stored row
    must_align: ClassVar[bool] = False
    must_unblend: ClassVar[bool] = False

    if TYPE_CHECKING:  # a field, which each space puts where its callers expect it

        @property
        def size(self) -> int: ...

    @cached_property
    def genes(self) -> int:
        return self.size

    @cached_property
    def width(self) -> int:
        return self.genes

    @property
    def genome_bytes(self) -> int:
        return self.width * int(np.dtype(self.dtype).itemsize)

    @classmethod
    def described(cls, description: dict[str, Any]) -> Space:
        return TypeAdapter(Space).validate_python(description)

    def distances(self, first: Array, second: Array) -> Array:
        """Between the genomes of each row, from 0 to 1."""
        return np.asarray((first != second).mean(axis=1))

    def shades(self, genes: Array, rows: Array) -> Array:
        """Two bytes for each of these genomes, which are alike for similar ones. They read only a few genes."""
        shades = np.empty((len(rows), 2), np.uint8)
        _project(genes, rows, *self._projection, shades)
        return shades

    @cached_property
    def _projection(self) -> tuple[Array, Array, Array]:
        """Some genes, their middle values, and for each shade their weights."""
        some = np.unique(np.linspace(0, self.width - 1, 8).astype(np.int64))
        low, high = (
            np.broadcast_to(getattr(self, end, last), self.width)[some].astype(float)
            for end, last in (("low", 0), ("high", self.width))
        )
        weights = np.array([some * 0 + 1.0, np.resize([1.0, -1.0], len(some))]) * 127 / len(some)
        return some, (low + high) / 2, weights * 2 / np.where(high > low, high - low, 1)

    def blank(self, count: int) -> Array:
        return np.empty((count, self.width), self.dtype)

    @abstractmethod
    def sample(self, keys: Array) -> Array:
        """A uniformly random genome for each key."""

    def place(self, units: Array, keys: Array) -> Array:
        """The genomes at these points of the unit cube, which has an axis for each of `varied`."""
        raise NotImplementedError

    @property
    def varied(self) -> Array:
        """Which of a point's values can vary; none, if the space is no cube."""
        return np.arange(self.size)

    def align(self, genes: Array, parents: Array) -> tuple[Array, Array]:
        """The genomes and rows on which to cross these parents, gene for gene."""
        return genes, parents

    def unblend(self, children: Array, genes: Array, parents: Array, keys: Array) -> None:
        """Give genes that must not be blended the value of one parent."""

    def repair(self, genes: Array, keys: Array) -> None:
        """Bring children that have left the space back into it. Operators leave draw -2 of the keys to this."""

    def meaningless(self, genes: Array) -> Array | None:
        """Which genomes stand for no point, if any can."""
        return None

    def decode(self, genes: Array, *, batch: bool) -> Any:
        """A private copy of the genomes as points, for a batch objective or for one at a time."""
        return genes.copy()

    @property
    def unrounded(self) -> Self:
        """The space without a command's formats, for code that makes genomes of its points again."""
        return self

    def encode(self, points: Any) -> Array:
        """The genomes of one point or of several. Any point outside the space is refused."""
        rows = numbers(points, self.size)
        for row in np.flatnonzero(~self.holds(rows)):
            raise InputError(f"point {row} is outside the space: {self._fault(rows[row])}")
        return self._pack(rows)

    def unpack(self, genes: Array) -> Any:
        """The genomes as the user's operators see them."""
        return self.unrounded.decode(genes, batch=False)

    def repack(self, values: Any, like: Array) -> Array:
        """What those operators have made of the genomes `like`. It may still need `repair`."""
        return self.encode(values)

    @abstractmethod
    def holds(self, points: Array) -> Array:
        """Which rows are in the space."""

    @abstractmethod
    def _fault(self, point: Array) -> str:
        """Why a point is not."""

    def _pack(self, points: Array) -> Array:
        return np.array(points, self.dtype, order="C")


@kernel
def _project(genes: Array, rows: Array, some: Array, middles: Array, weights: Array, shades: Array) -> None:
    for i in range(len(rows)):
        genome, first, second = genes[rows[i]], 128.0, 128.0
        for j in range(len(some)):
            offset = genome[some[j]] - middles[j]
            first, second = first + weights[0, j] * offset, second + weights[1, j] * offset
        shades[i, 0], shades[i, 1] = first, second


def numbers(points: Any, size: int) -> Array:
    """One point or several, as rows."""
    try:
        rows: Array = np.atleast_2d(points)
    except ValueError:
        raise InputError(f"every point needs {size} values") from None
    if rows.dtype.kind not in "biuf":
        raise InputError("points must hold numbers")
    if rows.ndim != 2 or rows.shape[1] != size:
        raise InputError(f"each point needs {size} values, but the shape is {np.shape(points)}")
    return rows
