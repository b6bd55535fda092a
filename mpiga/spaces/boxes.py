"""Vectors whose genes lie between bounds."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from mpiga.core.arrays import Array, Word
from mpiga.core.errors import InputError
from mpiga.core.jit import inline, kernel
from mpiga.core.settings import AnyCase, SettingError
from mpiga.core.streams import below, draw, uniform
from mpiga.spaces import bounds
from mpiga.spaces.base import numbers
from mpiga.spaces.rounding import Numeric, within_bounds


class Box(Numeric):
    """`outside` says what becomes of a child's gene that leaves its bounds."""

    outside: AnyCase[Literal["clip", "reflect", "resample"]] = Field(default="clip", kw_only=True)

    @abstractmethod
    def _ends(self, *, at_start: bool) -> Array: ...

    @cached_property
    def low(self) -> Array:
        return self._ends(at_start=False)[0, :]

    @cached_property
    def high(self) -> Array:
        return self._ends(at_start=False)[1, :]

    @cached_property
    def start_range(self) -> Array:
        return self._ends(at_start=True)

    @cached_property
    def free(self) -> Array:
        """The genes that are not fixed."""
        return np.flatnonzero(self.low < self.high)

    @cached_property
    def choices(self) -> Array:
        """The genes that hold a choice among several."""
        return np.arange(0)

    @cached_property
    def grains(self) -> Array:
        """For each gene, the least step that changes the point; 0 for a real one."""
        return np.full(self.size, float(self.dtype == np.int64))

    @property
    def varied(self) -> Array:
        return np.flatnonzero(self.start_range[0] < self.start_range[1])

    def snapped(self, genes: Array) -> Array:
        """The same points, with any gene that stands for a whole number or a grid's value at exactly that number."""
        return genes

    def distances(self, first: Array, second: Array) -> Array:
        gaps = abs(first - second) / np.where(self.low < self.high, self.high - self.low, 1)
        gaps[:, self.choices] = gaps[:, self.choices] > 0
        return np.asarray(gaps.sum(axis=1) / max(len(self.free), 1))

    def sample(self, keys: Array) -> Array:
        genes = self.blank(len(keys))
        _sample(keys, self.start_range[0], self.start_range[1], genes)
        return genes

    def place(self, units: Array, keys: Array) -> Array:
        genes, varied = self.sample(keys), self.varied
        low, high = self.start_range[:, varied]
        offsets = (units * (high - low + (self.dtype == np.int64))).astype(self.dtype)
        genes[:, varied] = np.minimum(low + offsets, high)
        return genes

    def repair(self, genes: Array, keys: Array) -> None:
        if self.outside != "clip":
            _bring_back(genes, keys, self.low, self.high, self.outside == "reflect")
        clip(genes, self.low, self.high)

    def decode(self, genes: Array, *, batch: bool) -> Any:
        return self._rounded(genes.copy()) if self.formats else genes.copy()

    def _unrounded_value(self, place: int, value: float, formats: Sequence[str]) -> Any:
        return within_bounds(value, self.low[place].item(), self.high[place].item(), formats)

    def repack(self, values: Any, like: Array) -> Array:
        rows = numbers(values, self.size)
        if not np.isfinite(rows).all() or (self.dtype == np.int64 and (rows % 1).any()):
            raise InputError(f"genes must be {'whole numbers' if self.dtype == np.int64 else 'finite'}")
        if self.dtype == np.int64 and rows.dtype.kind in "fu":  # a huge value must not wrap round to the other bound
            rows = np.clip(rows.astype(np.float64), -(2.0**62), 2.0**62)
        return self._pack(rows)

    def holds(self, points: Array) -> Array:
        is_grained = np.rint(points) == points if self.dtype == np.int64 and points.dtype.kind == "f" else True
        return np.asarray((bounds.within(points, self.low, self.high) & is_grained).all(axis=1))

    def _fault(self, point: Array) -> str:
        return bounds.outside(point, self.low, self.high) or "its values must be whole numbers"


class Continuous(Box):
    """A box whose genes can be blended."""

    dtype = np.float64


class _Vector(Box):
    bounds: Any
    size: Annotated[int, Field(ge=0, lt=2**62)] = 0
    start: Any = Field(default=None, kw_only=True)

    @model_validator(mode="after")
    def _settle(self) -> Self:
        pairs, size = bounds.settle(self.bounds, self.size, self.dtype)
        vars(self).update(bounds=pairs, size=size)
        if self.start is not None:
            start = vars(self)["start"] = bounds.settle(self.start, size, self.dtype, "start")[0]
            if ((np.array(start) - pairs) * (1, -1) < 0).any():
                raise SettingError("should lie within the bounds", ("start",))
        return self

    def _ends(self, *, at_start: bool) -> Array:
        return bounds.ends((at_start and self.start) or self.bounds, self.size, self.dtype)


class Reals(_Vector, Continuous):
    """Real vectors. `bounds` is a (low, high) pair for each gene, or one pair for all `size` genes.

    `start` gives narrower bounds for the first population. A gene that leaves its bounds is dealt with as
    `outside` says.
    """

    kind = "reals"
    dtype = np.float64


class Integers(_Vector):
    """Vectors of whole numbers, both bounds included. The settings are those of `reals`."""

    kind = "integers"
    dtype = np.int64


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
def clip(genes: Array, low: Array, high: Array) -> None:
    for i in range(len(genes)):
        child = genes[i]
        for j in range(len(child)):
            child[j] = min(child[j] if child[j] > low[j] else low[j], high[j])  # NaN from an overflow goes too


@kernel
def _bring_back(genes: Array, keys: Array, low: Array, high: Array, reflect: bool) -> None:
    for i in range(len(genes)):
        for j in range(genes.shape[1]):
            if low[j] < high[j] and not low[j] <= genes[i, j] <= high[j]:
                span = high[j] - low[j]
                mirrored = high[j] - abs((genes[i, j] - low[j]) % (2 * span) - span)
                genes[i, j] = mirrored if reflect else random_gene(draw(keys[i], -2), j, low[j], high[j])
