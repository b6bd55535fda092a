"""Vectors whose genes lie between bounds."""

from functools import cached_property
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from mpiga.arrays import Array, Word
from mpiga.jit import inline, kernel
from mpiga.settings import SettingError
from mpiga.spaces.base import Space
from mpiga.streams import below, uniform


class Box(Space):
    """`bounds` is a (low, high) pair for each gene, or one pair for all `size` genes."""

    limit: ClassVar[float]  # on the size of a bound, so that high - low cannot overflow

    bounds: Any
    size: Annotated[int, Field(ge=0, lt=2**62)] = 0

    @model_validator(mode="after")
    def _settle(self) -> Self:
        pairs = self._pairs()
        if pairs.ndim == 1 and not self.size:
            raise SettingError("one pair of bounds needs a size; or give a list of pairs, one for each gene")
        if pairs.ndim == 2 and self.size not in (0, len(pairs)):
            raise SettingError(f"size is {self.size}, but there are {len(pairs)} pairs of bounds")
        pairs = np.atleast_2d(pairs)
        for gene in np.flatnonzero(pairs[:, 0] > pairs[:, 1]):
            low, high = pairs[gene]
            raise SettingError(f"low {low} is above high {high} for gene {gene}", ("bounds",))
        # One form for equal spaces, so that a resume sees no change between them.
        bounds = pairs[0] if (pairs == pairs[0]).all() else pairs
        vars(self).update(size=self.size or len(pairs), bounds=bounds.tolist())
        return self

    def _pairs(self) -> Array:
        try:
            pairs = np.array(self.bounds, np.float64)
        except (TypeError, ValueError, OverflowError):
            pairs = np.empty(0)
        if pairs.ndim not in (1, 2) or pairs.shape[-1] != 2 or not pairs.size:
            raise SettingError("should be a pair of numbers (low, high), or a list of pairs", ("bounds",))
        if not (abs(pairs) <= self.limit).all():
            raise SettingError(f"should be finite, and within ±{self.limit:.3g}", ("bounds",))
        if not (pairs.astype(self.dtype) == pairs).all():
            raise SettingError("should be whole numbers", ("bounds",))
        return pairs.astype(self.dtype)

    @cached_property
    def low(self) -> Array:
        return np.full(self.size, np.array(self.bounds)[..., 0], self.dtype)

    @cached_property
    def high(self) -> Array:
        return np.full(self.size, np.array(self.bounds)[..., 1], self.dtype)

    def sample(self, keys: Array) -> Array:
        genes = self.blank(len(keys))
        _sample(keys, self.low, self.high, genes)
        return genes

    def _fault(self, point: Array) -> str | None:
        for gene in np.flatnonzero(~((self.low <= point) & (point <= self.high))):
            return f"gene {gene} is {point[gene]}, not within [{self.low[gene]}, {self.high[gene]}]"
        return None if (point.astype(self.dtype) == point).all() else "its values must be whole numbers"


class Reals(Box):
    """Real vectors. A child's gene that leaves its bounds is clipped."""

    kind = "reals"
    dtype = np.float64
    limit: ClassVar[float] = 1e300

    def repair(self, genes: Array) -> None:
        _clip(genes, self.low, self.high)


class Integers(Box):
    """Vectors of whole numbers, both bounds included."""

    kind = "integers"
    dtype = np.int64
    limit: ClassVar[float] = 2**53 - 1


@inline
def random_gene(key: Word, index: int, low: Any, high: Any) -> Any:
    if isinstance(low, float):
        return min(low + uniform(key, index) * (high - low), high)
    return low + below(key, index, high - low + 1)


@kernel
def _sample(keys: Array, low: Array, high: Array, genes: Array) -> None:
    for i in range(len(genes)):
        for j in range(genes.shape[1]):
            genes[i, j] = random_gene(keys[i], j, low[j], high[j])


@kernel
def _clip(genes: Array, low: Array, high: Array) -> None:
    for i in range(len(genes)):
        child = genes[i]
        for j in range(len(child)):
            child[j] = min(max(child[j], low[j]), high[j])
