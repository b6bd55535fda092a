"""Hill climbers. They try their moves in a random order, keep each that helps, and end at a local optimum."""

import math
from abc import abstractmethod
from typing import Any

import numpy as np

from mpiga.core.arrays import Array
from mpiga.local_search.base import LocalSearch, Start
from mpiga.spaces import BitString, Permutation

__all__ = ["BitClimber", "OrOpt", "TwoOpt"]


class _Climber(LocalSearch):
    @abstractmethod
    def move_count(self, space: Any) -> int: ...

    @abstractmethod
    def moved(self, genome: Array, move: int) -> Array | None:
        """A changed copy; None for a number that stands for no move."""

    def improve(self, start: Start) -> None:
        genome, count = start.candidate.genes[0], self.move_count(start.space)
        least = start.cost(genome)
        # A stride that is prime to the count visits every move, with no list of them.
        move, stride = (int(n) for n in start.rng.integers(count, size=2))
        while math.gcd(stride, count) != 1:
            stride += 1
        untried = count
        while untried:
            move, untried = (move + stride) % count, untried - 1
            if (trial := self.moved(genome, move)) is not None and (cost := start.cost(trial)) < least:
                genome, least, untried = trial, cost, count


class BitClimber(_Climber):
    """Flips one bit at a time."""

    kind = "bit_climber"
    spaces = (BitString,)

    def move_count(self, space: BitString) -> int:
        return space.genes

    def moved(self, genome: Array, move: int) -> Array:
        trial = genome.copy()
        trial[move >> 6] ^= np.uint64(1 << (move & 63))
        return trial


class TwoOpt(_Climber):
    """Reverses one segment at a time."""

    kind = "two_opt"
    spaces = (Permutation,)

    def move_count(self, space: Permutation) -> int:
        return space.size**2

    def moved(self, genome: Array, move: int) -> Array | None:
        first, last = divmod(move, len(genome))
        if first >= last:
            return None
        trial = genome.copy()
        trial[first : last + 1] = genome[first : last + 1][::-1]
        return trial


class OrOpt(_Climber):
    """Moves a run of one, two or three values to another place."""

    kind = "or_opt"
    spaces = (Permutation,)

    def move_count(self, space: Permutation) -> int:
        return 3 * space.size**2

    def moved(self, genome: Array, move: int) -> Array | None:
        length, (source, target) = 1 + move % 3, divmod(move // 3, len(genome))
        if source == target or max(source, target) + length > len(genome):
            return None
        rest = np.concatenate([genome[:source], genome[source + length :]])
        return np.concatenate([rest[:target], genome[source : source + length], rest[target:]])
