"""Numbers written on bit strings."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from mpiga.core.arithmetic import reverse_bits
from mpiga.core.arrays import Array
from mpiga.core.jit import kernel
from mpiga.core.settings import AnyCase, SettingError, Several, several
from mpiga.core.streams import uniforms
from mpiga.spaces import bounds
from mpiga.spaces.bits import BitString
from mpiga.spaces.rounding import Numeric, among_options, within_bounds


class BinaryCoded(BitString, Numeric):
    """Parameters written in `bits` bits each (16 by default), most significant first, in Gray code or plain.

    Each parameter takes evenly spaced values between its `bounds`, or one of its list in `values`. A code
    beyond the end of a list wraps round, or with `spare = "worst"` counts as a failure without being evaluated.
    """

    kind = "binary_coded"

    bounds: Any = None
    size: Annotated[int, Field(ge=0, le=10**8)] = 0
    bits: Several[Annotated[int, Field(ge=1, le=52)]] | None = None  # one number for all, or one for each
    gray: bool = True
    values: Any = None  # a list for each parameter, or one list for all `size`
    spare: AnyCase[Literal["wrap", "worst"]] = "wrap"

    @model_validator(mode="after")
    def _settle(self) -> Self:
        if (self.bounds is None) == (self.values is None):
            raise SettingError("needs either bounds or values")
        if self.values is None:
            pairs, size = bounds.settle(self.bounds, self.size, np.float64)
            vars(self).update(bounds=pairs, size=size)
        else:
            vars(self).update(self._settled_values())
        if len(several(self.bits)) not in (0, 1, self.size):
            raise SettingError(f"should be one number, or {self.size} of them", ("bits",))
        if (self.counts > 2**self._bits).any():
            raise SettingError("are too few for the values", ("bits",))
        return self

    def _settled_values(self) -> dict[str, Any]:
        try:
            shared = np.ndim(self.values[0]) == 0
            lists = [np.array(list(values), np.float64) for values in ([self.values] if shared else self.values)]
        except TypeError, ValueError, LookupError, OverflowError:
            lists = [np.empty(0)]
        if not all(values.ndim == 1 and len(values) and np.isfinite(values).all() for values in lists):
            raise SettingError("should be a list of finite numbers, or a list of such lists", ("values",))
        if len(lists) > 1 and self.size not in (0, len(lists)):
            raise SettingError(f"size is {self.size}, but there are {len(lists)} lists of values")
        return {"values": [values.tolist() for values in lists], "size": self.size or len(lists)}

    @cached_property
    def _bits(self) -> Array:
        needed = [max(1, (len(values) - 1).bit_length()) for values in self.values or ()]
        return np.full(self.size, several(self.bits) or needed or 16, np.int64)

    @cached_property
    def counts(self) -> Array:
        """How many codes of each parameter mean something."""
        return np.full(self.size, [len(values) for values in self.values] if self.values else 2**self._bits, np.int64)

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        """All lists of values end to end, and where each parameter's begins."""
        starts = np.cumsum([0, *map(len, self.values[:-1])])
        return np.concatenate(self.values), np.full(self.size, starts)

    @cached_property
    def _ends(self) -> Array:
        return bounds.ends(self.bounds, self.size, np.float64)

    @cached_property
    def genes(self) -> int:
        return int(self._bits.sum())

    @cached_property
    def significance(self) -> Array:
        places: Array = self._bits.cumsum().repeat(self._bits) - 1 - np.arange(self.genes)
        return places

    def sample(self, keys: Array) -> Array:
        return self.place(uniforms(keys, self.size), keys)

    def place(self, units: Array, keys: Array) -> Array:
        return self._write(np.minimum((units * self.counts).astype(np.int64), self.counts - 1))

    def meaningless(self, genes: Array) -> Array | None:
        if self.spare == "wrap":
            return None
        return np.asarray((self._read(genes) >= self.counts).any(axis=1))

    def decode(self, genes: Array, *, batch: bool) -> Array:
        codes = self._read(genes)
        if self.values:
            table, starts = self._table
            return self._rounded(table[starts + codes % self.counts])
        _spread(codes, self.counts, self._ends[0], self._ends[1], points := np.empty(codes.shape))
        return self._rounded(points)

    def _unrounded_value(self, place: int, value: float, formats: Sequence[str]) -> Any:
        if self.values:
            return among_options(value, self._list(place), formats)
        low, high = self._ends[:, place].tolist()
        return within_bounds(value, low, high, formats)

    def holds(self, points: Array) -> Array:
        if not self.values:
            return np.asarray(bounds.within(points, *self._ends).all(axis=1))
        return np.asarray(np.all([np.isin(column, self._list(j)) for j, column in enumerate(points.T)], axis=0))

    def _fault(self, point: Array) -> str:
        if not self.values:
            return bounds.outside(point, *self._ends)
        strays = (j for j, value in enumerate(point) if value not in self._list(j))
        return next(f"parameter {j} is {point[j]}, which is not among its values" for j in strays)

    def _list(self, parameter: int) -> list[float]:
        values: list[float] = self.values[parameter % len(self.values)]
        return values

    def _pack(self, points: Array) -> Array:
        """Between bounds, the nearest code."""
        if self.values:
            return self._write(np.array([[self._list(j).index(x) for j, x in enumerate(row)] for row in points]))
        low, high = self._ends
        return self._write(np.rint((points - low) / np.where(high > low, high - low, 1) * (self.counts - 1)))

    def _read(self, genes: Array) -> Array:
        codes = np.empty((len(genes), self.size), np.int64)
        _read(genes, self._bits, self.gray, codes)
        return codes

    def _write(self, codes: Array) -> Array:
        codes = np.ascontiguousarray(codes, np.int64).reshape(-1, self.size)
        genes = np.zeros((len(codes), self.width), self.dtype)
        _write(codes, self._bits, self.gray, genes)
        return genes


@kernel
def _read(genes: Array, bits: Array, gray: bool, codes: Array) -> None:
    """A code's most significant bit comes first, which is lowest in a word. It may straddle two."""
    for i in range(len(genes)):
        words, row, place = genes[i], codes[i], 0
        for j in range(len(bits)):
            shift, last = np.uint64(place & 63), np.uint64((place + bits[j] - 1) >> 6)
            window = words[np.uint64(place >> 6)] >> shift | words[last] << np.uint64(1) << np.uint64(63) - shift
            row[j], place = window, place + bits[j]
        for j in range(len(bits)):
            code = reverse_bits(np.uint64(row[j])) >> np.uint64(64 - bits[j])
            plain = code
            for level in range(6):
                plain ^= plain >> np.uint64(1 << level)
            row[j] = plain if gray else code


@kernel
def _write(codes: Array, bits: Array, gray: bool, genes: Array) -> None:
    for i in range(len(genes)):
        words, place = genes[i], 0
        for j in range(len(bits)):
            code, shift = np.uint64(codes[i, j] ^ (codes[i, j] >> 1) * gray), np.uint64(place & 63)
            window = reverse_bits(code) >> np.uint64(64 - bits[j])
            words[place >> 6] |= window << shift
            words[(place + bits[j] - 1) >> 6] |= window >> np.uint64(1) >> np.uint64(63) - shift
            place += bits[j]


@kernel
def _spread(codes: Array, counts: Array, low: Array, high: Array, points: Array) -> None:
    for i in range(len(codes)):
        row, point = codes[i], points[i]
        for j in range(len(row)):
            point[j] = min(low[j] + row[j] / (counts[j] - 1) * (high[j] - low[j]), high[j])
