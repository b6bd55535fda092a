from abc import abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from mpiga.arrays import Array
from mpiga.errors import InputError
from mpiga.settings import Choice


class Space(Choice):
    """A genome is stored as a row of `width` items of `dtype`. Users see a *point* of `size` plain values."""

    dtype: ClassVar[Any]
    gene_bits: ClassVar[int] = 64  # of the stored row

    if TYPE_CHECKING:  # a field, which each space puts where its callers expect it

        @property
        def size(self) -> int: ...

    @property
    def width(self) -> int:
        return self.size

    @property
    def genome_bytes(self) -> int:
        return self.width * int(np.dtype(self.dtype).itemsize)

    def blank(self, count: int) -> Array:
        return np.empty((count, self.width), self.dtype)

    @abstractmethod
    def sample(self, keys: Array) -> Array:
        """A uniformly random genome for each key."""

    def repair(self, genes: Array) -> None:
        """Bring children that have left the space back into it."""

    def decode(self, genes: Array, *, batch: bool) -> Array:
        """A private copy of the genomes as points, for a batch objective or for one row at a time."""
        return genes.copy()

    def encode(self, points: ArrayLike) -> Array:
        """The genomes of one point or of several; any point outside the space is refused."""
        try:
            rows = np.atleast_2d(points)
        except ValueError:
            raise InputError(f"x0: every point needs {self.size} values") from None
        if rows.dtype.kind not in "biuf":
            raise InputError("x0: points must hold numbers")
        if rows.ndim != 2 or rows.shape[1] != self.size:
            raise InputError(f"x0: needs {self.size} values in each row, but has shape {rows.shape}")
        for row, fault in enumerate(map(self._fault, rows)):
            if fault:
                raise InputError(f"x0: point {row} is outside the space: {fault}")
        return self._pack(rows)

    @abstractmethod
    def _fault(self, point: Array) -> str | None:
        """Why the point is not in the space."""

    def _pack(self, points: Array) -> Array:
        return np.array(points, self.dtype, order="C")
