"""Moves that keep a permutation a permutation. Each acts on a random segment of two genes or more."""

from typing import ClassVar

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.jit import kernel
from mpiga.core.streams import below, shuffle, two_below
from mpiga.mutation.base import ChildMutation
from mpiga.operators import Brood
from mpiga.spaces import Permutation

__all__ = ["Insert", "Reverse", "Scramble", "Swap"]

_SWAP, _INSERT, _REVERSE, _SCRAMBLE = range(4)


class _Move(ChildMutation):
    spaces = (Permutation,)
    move: ClassVar[int]

    def mutate(self, brood: Brood, children: Array, keys: Array) -> None:
        if brood.space.size > 1:
            _rearrange(children, self.chosen(keys), keys, self.move, brood.space.blank(1)[0])


class Swap(_Move):
    """Swaps two genes."""

    kind = "swap"
    move = _SWAP


class Insert(_Move):
    """Moves one gene to another place."""

    kind = "insert"
    move = _INSERT


class Reverse(_Move):
    """Reverses a segment. On a tour it is a 2-opt move."""

    kind = "reverse"
    move = _REVERSE


class Scramble(_Move):
    """Shuffles a segment."""

    kind = "scramble"
    move = _SCRAMBLE


@kernel
def _rearrange(children: Array, rows: Array, keys: Array, move: int, scratch: Array) -> None:
    for row in rows:
        first, last = two_below(keys[row], 1, children.shape[1])
        segment, end = children[row, first : last + 1], last - first
        if move == _SWAP:
            segment[0], segment[end] = segment[end], segment[0]
        elif move == _SCRAMBLE:
            shuffle(keys[row], 3, segment)
        else:  # by way of a copy, so that the loops vectorize
            for j in range(len(segment)):
                scratch[j] = segment[j]
            if move == _REVERSE:
                for j in range(len(segment)):
                    segment[j] = scratch[np.uint64(end - j)]
            else:
                back = below(keys[row], 3, 2)
                segment[0], segment[end] = scratch[end], scratch[0]
                moved, source = segment[back:], scratch[1 - back :]
                for j in range(end):
                    moved[j] = source[j]
