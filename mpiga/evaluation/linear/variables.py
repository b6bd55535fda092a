"""The values of a space that linear constraints use, and their way from genomes and back."""

import math
from typing import NoReturn

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.scalars import is_number
from mpiga.spaces import Bits, Box, Integers, Parameters, Space
from mpiga.spaces.rounding import rounded

OTHER_FORM = "use a NonlinearConstraint, which lets points that violate it be evaluated"


class Variables:
    """A value that no constraint uses counts as fixed at 0, so that it may be anything, even text."""

    def __init__(self, space: Space, is_used: Array) -> None:
        if not isinstance(space, Bits | Box):
            _refuse(f"a {space.kind} space")
        self._space = space
        self._is_used = is_used
        self.low = np.zeros(space.size)
        self.high = np.zeros(space.size)
        self.is_whole = np.full(space.size, isinstance(space, Bits | Integers))
        self._is_log = np.zeros(space.size, bool)
        if isinstance(space, Parameters):
            self._read_parameters(space)
        elif isinstance(space, Box):
            self.low[is_used] = space.low[is_used]
            self.high[is_used] = space.high[is_used]
        else:
            self.high[is_used] = 1
        self.is_whole &= self.low < self.high
        if isinstance(space, Box) and space.formats:
            self._check_formats(space)

    def of(self, genes: Array) -> Array:
        """As the objective gets them."""
        points = self._space.decode(genes, batch=True)
        if isinstance(points, dict):
            unused = np.zeros(len(genes))
            columns = zip(points.values(), self._is_used, strict=True)
            points = np.array([column if is_used else unused for column, is_used in columns], np.float64).T
        return np.ascontiguousarray(np.where(self._is_used, points, 0), np.float64)

    def genomes(self, values: Array, like: Array) -> Array:
        """The genomes `like` with these values. A gene whose value stays keeps its bits."""
        space = self._space
        is_changed = (values != self.of(like)) & (self.low < self.high)
        if isinstance(space, Bits):
            return space.encode(np.where(is_changed, values, space.bits_of(like)))
        stored = np.log(values, out=values.copy(), where=self._is_log)
        return np.where(is_changed, stored.clip(space.low, space.high).astype(space.dtype), like)

    def _read_parameters(self, space: Parameters) -> None:
        for place, (name, parameter) in enumerate(space.parameters.items()):
            if not self._is_used[place]:
                continue
            options = parameter.options
            if len(options) > 1 or not all(map(is_number, options)):
                _refuse(f"{name}, which is not a range or a fixed number", "give it a column of zeros, or ")
            if parameter.grid:
                _refuse(f"{name}, which has a step", "count its steps with an integer parameter, or ")
            self.low[place] = options[0] if options else parameter.low
            self.high[place] = options[0] if options else parameter.high
            self.is_whole[place] = parameter.integer
            self._is_log[place] = parameter.log

    def _check_formats(self, space: Box) -> None:
        """A format that tells the ends of a range from their neighbors is taken to keep all values."""
        names = list(space.parameters) if isinstance(space, Parameters) else [f"x{j}" for j in range(space.size)]
        for place in np.flatnonzero(self.low < self.high):
            name = names[place]
            low = float(self.low[place])
            high = float(self.high[place])
            if self.is_whole[place]:
                values = [low, low + 1, high - 1, high]
            else:
                values = [low, math.nextafter(low, high), math.nextafter(high, low), high]
            if any(rounded(value, space.formats.get(name, ())) != value for value in values):
                _refuse(f"{name}, which a format of the command rounds", f"write {{{{{name}}}}}, or ")


def _refuse(what: str, cure: str = "") -> NoReturn:
    raise InputError(f"constraints: a linear constraint cannot be kept for {what}; {cure}{OTHER_FORM}")
