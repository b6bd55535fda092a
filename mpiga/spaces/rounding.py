"""Points as an external program reads them, after formats such as ".3f" have rounded their values.

Only points are rounded. Genomes keep all their digits, so the search does not depend on the formats.
"""

from collections.abc import Sequence
from decimal import Decimal
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from mpiga.core.arrays import Array
from mpiga.core.scalars import is_number
from mpiga.spaces.base import Space, numbers

# The precision and the type of a Python format. Its width, sign and fill do not change the value.
type Format = Annotated[str, Field(pattern=r"^(\.\d{1,3})?[efgn%]?$")]


class Numeric(Space):
    """A space whose values a format can round."""

    # By the names of the placeholders. A run takes them from its command, so they are no setting of the user's.
    formats: dict[str, tuple[Format, ...]] = Field(default={}, kw_only=True, repr=False)

    def with_formats(self, formats: dict[str, tuple[str, ...]]) -> Self:
        return self.model_copy(update={"formats": formats})

    @property
    def unrounded(self) -> Self:
        return self.with_formats({}) if self.formats else self

    def describe(self) -> dict[str, Any]:
        description = super().describe()
        if not self.formats:
            del description["formats"]
        return description

    def __eq__(self, other: object) -> bool:
        """Spaces that differ only in their formats have the same genomes."""
        return isinstance(other, Numeric) and Space.__eq__(self.unrounded, other.unrounded)

    __hash__ = Space.__hash__

    def _formats_by_place(self) -> dict[int, tuple[str, ...]]:
        places = range(self.size if self.formats else 0)
        return {j: self.formats[f"x{j}"] for j in places if f"x{j}" in self.formats}

    def _rounded(self, points: Array) -> Array:
        """In place."""
        for j, formats in self._formats_by_place().items():
            round_column(points[:, j], formats)
        return points

    def encode(self, points: Any) -> Array:
        if not self.formats:
            return super().encode(points)
        rows = numbers(points, self.size).astype(np.float64)
        for j, formats in self._formats_by_place().items():
            rows[:, j] = [self._unrounded_value(j, value, formats) for value in rows[:, j].tolist()]
        return super().encode(rows)

    def _unrounded_value(self, place: int, value: float, formats: Sequence[str]) -> Any:
        """The value of the space that `value` stands for, if rounding has taken it outside."""
        raise NotImplementedError


def rounded(value: Any, formats: Sequence[str]) -> Any:
    """The number in the text that a format writes. Of several formats, the one that keeps the most counts."""
    if not (formats and is_number(value) and abs(value) < np.inf):
        return value
    return min((_read_back(value, spec) for spec in formats), key=lambda number: abs(number - value))


def _read_back(value: float, spec: str) -> float:
    is_whole = isinstance(value, int)
    text = format(value, spec.replace("n", "d" if is_whole else "g"))  # "n" would follow the locale
    number = Decimal(text.replace("%", "e-2"))
    return int(number) if is_whole else float(number)


def round_column(column: Array, formats: Sequence[str]) -> None:
    column[:] = [rounded(value, formats) for value in column.tolist()]


def within_bounds(value: Any, low: float, high: float, formats: Sequence[str]) -> Any:
    """A bound for a value that lies between it and its rounded form. Any other value stays as it is."""
    if is_number(value) and rounded(low, formats) <= value <= rounded(high, formats):
        return min(max(value, low), high)
    return value


def among_options(value: Any, options: Sequence[Any], formats: Sequence[str]) -> Any:
    """An option for its rounded form. Any other value stays as it is."""
    if not formats or value in options:
        return value
    return next((option for option in options if rounded(option, formats) == value), value)
