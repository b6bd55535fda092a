"""Numbers written on bit strings."""

from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from mpiga.arrays import Array
from mpiga.jit import kernel
from mpiga.settings import AnyCase, SettingError, Several, several
from mpiga.spaces import bounds
from mpiga.spaces.bits import BitString
from mpiga.spaces.tagged import bit_at
from mpiga.streams import uniforms


class BinaryCoded(BitString):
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
        if (self._counts > 2**self._bits).any():
            raise SettingError("are too few for the values", ("bits",))
        return self

    def _settled_values(self) -> dict[str, Any]:
        try:
            shared = np.ndim(self.values[0]) == 0
            lists = [np.array(list(values), np.float64) for values in ([self.values] if shared else self.values)]
        except (TypeError, ValueError, LookupError):
            lists = [np.empty(0)]
        if not all(values.ndim == 1 and len(values) and np.isfinite(values).all() for values in lists):
            raise SettingError("should be a list of numbers, or a list of such lists", ("values",))
        if len(lists) > 1 and self.size not in (0, len(lists)):
            raise SettingError(f"size is {self.size}, but there are {len(lists)} lists of values")
        return {"values": [values.tolist() for values in lists], "size": self.size or len(lists)}

    @cached_property
    def _bits(self) -> Array:
        needed = [max(1, (len(values) - 1).bit_length()) for values in self.values or ()]
        return np.full(self.size, several(self.bits) or needed or 16, np.int64)

    @cached_property
    def _counts(self) -> Array:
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
        return self._write(np.minimum((units * self._counts).astype(np.int64), self._counts - 1))

    def meaningless(self, genes: Array) -> Array | None:
        if self.spare == "wrap":
            return None
        return np.asarray((self._read(genes) >= self._counts).any(axis=1))

    def decode(self, genes: Array, *, batch: bool) -> Array:
        codes = self._read(genes)
        if self.values:
            table, starts = self._table
            points: Array = table[starts + codes % self._counts]
        else:
            low, high = self._ends
            points = np.minimum(low + codes / (self._counts - 1) * (high - low), high)
        return points

    def _fault(self, point: Array) -> str | None:
        if not self.values:
            return bounds.outside(point, *self._ends)
        strays = (j for j, value in enumerate(point) if value not in self._list(j))
        return next((f"parameter {j} is {point[j]}, which is not among its values" for j in strays), None)

    def _list(self, parameter: int) -> list[float]:
        values: list[float] = self.values[parameter % len(self.values)]
        return values

    def _pack(self, points: Array) -> Array:
        """Between bounds, the nearest code."""
        if self.values:
            return self._write(np.array([[self._list(j).index(x) for j, x in enumerate(row)] for row in points]))
        low, high = self._ends
        return self._write(np.rint((points - low) / np.where(high > low, high - low, 1) * (self._counts - 1)))

    def _read(self, genes: Array) -> Array:
        codes = np.empty((len(genes), self.size), np.int64)
        _read(genes, self._bits, self.gray, codes)
        return codes

    def _write(self, codes: Array) -> Array:
        codes = codes.astype(np.int64).reshape(-1, self.size)
        codes ^= codes >> 1 if self.gray else 0
        return super()._pack(codes.repeat(self._bits, axis=1) >> self.significance & 1)


@kernel
def _read(genes: Array, bits: Array, gray: bool, codes: Array) -> None:
    for i in range(len(genes)):
        words, place = genes[i], 0
        for j in range(len(bits)):
            code = 0
            for k in range(bits[j]):
                code = code << 1 | (bit_at(words, place + k) != 0)
            if gray:
                for shift in (1, 2, 4, 8, 16, 32):
                    code ^= code >> shift
            codes[i, j], place = code, place + bits[j]
