"""What a model is given, and the first population."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from mpiga.algorithms import Strategy
from mpiga.core.arithmetic import ones_from
from mpiga.core.arrays import Array, Word
from mpiga.core.jit import inline, kernel
from mpiga.core.population import Population
from mpiga.core.ranking import Ranking
from mpiga.core.streams import SAMPLING, STRATA, draw, keys_for, uniforms
from mpiga.core.tiling import Tiling
from mpiga.operators import Column
from mpiga.spaces import Space

Start = Literal["uniform", "latin_hypercube"]


@dataclass(frozen=True)
class Setup:
    space: Space
    ranking: Ranking
    algorithms: tuple[Strategy, ...]  # line i has number i mod their count
    columns: dict[str, Column]  # that individuals carry, besides genes, values and cost
    tiling: Tiling
    seed: int
    start: Start
    x0: Array  # genomes for the first places of the first population
    repair: Callable[[Array, Array], None] | None  # of genomes in place, given their keys
    objective: Any

    def sample(self, step: int, cells: Array, group: int, parts: int = 1) -> Array:
        """Random genomes. Each `group` cells make one Latin hypercube, in one of `parts` parts of the space."""
        space, keys = self.space, keys_for(self.seed, SAMPLING, step, cells)
        if self.start == "uniform" and parts == 1:
            return space.sample(keys)
        genes, axes = space.blank(len(cells)), len(space.varied)
        for first in range(0, len(cells), rows := 1 + 2**20 // axes):
            some, (groups, members) = slice(first, first + rows), np.divmod(cells[first : first + rows], group)
            units = uniforms(keys[some], axes)
            if self.start == "latin_hypercube":
                _stratify(keys_for(self.seed, STRATA, step, groups), members, group, units)
            _confine(groups, parts, units)
            genes[some] = space.place(units, keys[some])
        return genes


def empty_population(space: Space, ranking: Ranking, columns: dict[str, Column]) -> Population:
    """A population with every column and no rows."""
    genes = space.blank(0)
    more = {name: column(genes, 0) for name, column in sorted(columns.items())}
    return Population(genes=genes, values=np.empty((0, ranking.width)), cost=np.empty(0), **more)


@inline
def _shuffled(key: Word, index: int, size: int, bits: int) -> int:
    """Item `index` of a keyed permutation of `size` < 2^bits items: a cipher, repeated until it lands among them."""
    x, mask = np.uint64(index), ~ones_from(bits)
    while True:
        for turn in range(4):
            x = (x * (draw(key, 2 * turn) | np.uint64(1)) + draw(key, 2 * turn + 1)) & mask
            x ^= x >> np.uint64(bits // 2)
        if np.int64(x) < size:
            return int(np.int64(x))


@kernel
def _stratify(keys: Array, members: Array, size: int, units: Array) -> None:
    bits = 4
    while 1 << bits < size:
        bits += 1
    for i in range(len(units)):
        for axis in range(units.shape[1]):
            units[i, axis] = (_shuffled(draw(keys[i], axis), members[i], size, bits) + units[i, axis]) / size


@kernel
def _confine(part: Array, parts: int, units: Array) -> None:
    """Halves the cube along one axis after another, until each part has a box of its own."""
    for i in range(len(units)):
        depth = 0
        while part[i] % (1 << depth) + (1 << depth) < parts:
            depth += 1
        for level in range(depth - 1, -1, -1):
            axis = level % units.shape[1]
            units[i, axis] = ((part[i] >> level & 1) + units[i, axis]) / 2
