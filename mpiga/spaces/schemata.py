"""Schemata: patterns of 0, 1 and * that stand for sets of bit strings."""

import re
import reprlib
from typing import Any, Self

import numpy as np
from pydantic_core import core_schema

from mpiga.core.arrays import Array
from mpiga.core.errors import InputError


class Schema(str):
    """Character j stands for bit j. Against longer strings, the bits beyond its end are free. `#` is read as `*`."""

    __slots__ = ()

    def __new__(cls, pattern: str) -> Self:
        if not isinstance(pattern, str) or not re.fullmatch(r"[01*#]+", pattern.strip()):
            raise InputError(f'a schema is a text of 0, 1 and *, such as "1**0" (got {reprlib.repr(pattern)})')
        return super().__new__(cls, pattern.strip().replace("#", "*"))

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> Any:
        return core_schema.no_info_plain_validator_function(cls)

    @property
    def positions(self) -> list[int]:
        """Of the fixed bits."""
        return [found.start() for found in re.finditer("[01]", self)]

    @property
    def order(self) -> int:
        """How many bits are fixed."""
        return len(self) - self.count("*")

    @property
    def defining_length(self) -> int:
        """From the first fixed bit to the last."""
        return max(len(self.strip("*")) - 1, 0)

    def padded(self, length: int) -> Self:
        if len(self) > length:
            raise InputError(f"the schema {reprlib.repr(self)} has {len(self)} places, but a string has {length} bits")
        return type(self)(self.ljust(length, "*"))

    def matches(self, strings: Any) -> Array:
        """Which of these bit strings it holds: one or several, as text or as rows."""
        rows = bit_rows(strings)
        self.padded(rows.shape[1])
        matches = np.ones(len(rows), bool)
        for position in self.positions:
            matches &= rows[:, position] == int(self[position])
        return matches


def bit_rows(strings: Any) -> Array:
    """Strings such as "0110", or sequences of bits, as a row each."""
    texts = [strings] if isinstance(strings, str) else strings
    try:
        rows = np.atleast_2d([list(map(int, text)) for text in texts] if isinstance(texts[0], str) else texts)
    except ValueError, TypeError, LookupError:
        rows = np.empty(0)
    if rows.ndim != 2 or rows.dtype.kind not in "biuf":
        raise InputError(f"bit strings of one length are needed (got {reprlib.repr(strings)})")
    return rows
