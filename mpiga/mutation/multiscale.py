"""A mutation that needs no rate and no step."""

import math

import numpy as np
from pydantic import Field

from mpiga.core.arithmetic import exp2
from mpiga.core.arrays import Array, Word
from mpiga.core.jit import inline, kernel
from mpiga.core.streams import below, draw, uniform
from mpiga.mutation.base import ChildMutation
from mpiga.operators import Brood
from mpiga.schedules import Rate
from mpiga.spaces import BitString, Box

__all__ = ["Multiscale"]

_HALVINGS = 40  # from the largest step of a real gene to the smallest


class Multiscale(ChildMutation):
    """Changes k or more genes with probability 1 / k^2, and always one (after Doerr and others, 2017).

    A bit is flipped. A number is drawn anew, or takes a step whose size is uniform on a log scale.
    """

    kind = "multiscale"
    spaces = (BitString, Box)

    probability: Rate = Field(default=1.0, kw_only=True)

    def mutate(self, brood: Brood, children: Array, keys: Array) -> None:
        space, rows = brood.space, self.chosen(keys)
        if isinstance(space, BitString):
            _flip_some(children, rows, keys, space.genes)
        elif len(space.free):
            _move_some(children, rows, keys, space.free, space.low, space.high, space.grains)


@inline
def _how_many(key: Word, genes: int) -> int:
    return int(min(uniform(key, 1) ** (-1 / 2), genes))


@kernel
def _flip_some(children: Array, rows: Array, keys: Array, genes: int) -> None:
    for row in rows:
        first = below(keys[row], 2, genes)
        for turn in range(_how_many(keys[row], genes)):
            bit = (first + (turn > 0) * (1 + below(keys[row], 2 + turn, genes - 1))) % genes  # the first stays flipped
            children[row, bit >> 6] ^= np.uint64(1) << np.uint64(bit & 63)


@kernel
def _move_some(children: Array, rows: Array, keys: Array, free: Array, low: Array, high: Array, grains: Array) -> None:
    for row in rows:
        for turn in range(_how_many(keys[row], len(free))):
            key = draw(keys[row], 2 + turn)
            gene, share = free[below(key, 0, len(free))], 2 * uniform(key, 1) - 1
            grain, value = grains[gene], children[row, gene]
            span, is_whole = high[gene] - low[gene], isinstance(value, np.int64)
            if below(key, 2, 2):  # round the range as a ring, so any other value is as likely
                step = grain + abs(share) * max(span - (not is_whole) * 2 * grain, 0)
                moved = value + (math.floor(step) if is_whole else step)
                children[row, gene] = moved if moved <= high[gene] else moved - span - is_whole
                continue
            halvings = math.log2(span / grain) if grain else _HALVINGS * uniform(key, 4)
            step = max(span * exp2(-halvings * uniform(key, 3)), grain)
            step = math.copysign(math.floor(step) if is_whole else step, share)
            children[row, gene] = value + step if low[gene] <= value + step <= high[gene] else value - step
