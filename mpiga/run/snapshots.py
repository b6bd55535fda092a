"""What a report shows of the population as it changes: its diversity, each island's best, and a patch of the torus."""

from collections.abc import Mapping

import numpy as np

from mpiga.algorithms.workspace import Workspace
from mpiga.core import extremes
from mpiga.core.arrays import Array, Table
from mpiga.core.population import Pools
from mpiga.core.streams import SAMPLING, keys_for
from mpiga.core.tiling import Tile, Tiling
from mpiga.spaces import Space

_IN_A_DOUBLING = 8  # of the generation: so 140 in a million generations
_MOST_SAMPLED, _SAMPLED_BYTES, _MOST_ISLANDS, _PATCH = 32, 2**16, 64, 96

Snapshot = dict[str, tuple[Array, ...]]  # by name: some places in the whole, and what is in them


def is_due(generation: int) -> bool:
    return generation % (1 << (generation // (2 * _IN_A_DOUBLING)).bit_length()) == 0


class SnapshotTaker:
    """Takes one owner's part of each snapshot."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, tile, tiling = workspace, workspace.tile, workspace.tile.tiling
        height, width = tiling.shape
        count = min(max(_SAMPLED_BYTES // workspace.space.genome_bytes, 2), _MOST_SAMPLED, tiling.size)
        # One from each stretch of the population, so that none is taken twice.
        limits = np.arange(count + 1) * tiling.size // count
        cells = limits[:-1] + (keys_for(0, SAMPLING, 0, limits[:-1]) >> np.uint64(1)).astype(np.int64) % np.diff(limits)
        self._sampled = np.flatnonzero(tiling.owner(cells) == workspace.owners.rank)
        self._rows = tile.rows(cells[self._sampled])
        self._patch, self._islands = np.arange(0), np.arange(0)
        if any(tiling.halo):
            whole = Tile(Tiling(tiling.shape, (1, 1)), range(min(height, _PATCH)), range(min(width, _PATCH)))
            self._patch = np.flatnonzero(tiling.owner(whole.cells()) == workspace.owners.rank)
            self._patch_rows = tile.rows(whole.cells()[self._patch])
        elif height > 1:
            self._islands = np.arange(tile.ys.start, min(tile.ys.stop, _MOST_ISLANDS))

    def take(self) -> Snapshot:
        population, lines = self._workspace.population, self._workspace.tile.lines
        snapshot: Snapshot = {"sample": (self._sampled, population.genes.take(self._rows, axis=0))}
        if len(self._patch):
            snapshot["patch"] = self._patch, self._workspace.space.shades(population.genes, self._patch_rows)
        if len(self._islands):
            rows = extremes.best(population.cost, Pools(lines.anchors[: len(self._islands)], lines.offsets), 1)
            snapshot["islands"] = self._islands, population.values[rows[:, 0], 0]
        return snapshot


def joined(first: Snapshot, second: Snapshot) -> Snapshot:
    both = first.keys() & second.keys()
    return (
        first
        | second
        | {name: tuple(map(np.concatenate, zip(first[name], second[name], strict=True))) for name in both}
    )


class Snapshots:
    """Rank 0's whole snapshots."""

    def __init__(self, space: Space, shape: tuple[int, int]) -> None:
        self._space, self._patch_width, self._rows = space, min(shape[1], _PATCH), list[Table]()

    def add(self, snapshots: Mapping[int, Snapshot]) -> None:
        for generation, snapshot in snapshots.items():
            row = {name: contents[places.argsort()] for name, (places, contents) in snapshot.items()}
            sample = row.pop("sample")
            distances = self._space.distances(sample, np.roll(sample, len(sample) // 2, axis=0))
            row |= {"generation": np.array(generation), "diversity": np.asarray(distances.mean())}
            if "patch" in row:
                row["patch"] = row["patch"].reshape(-1, self._patch_width, 2)
            self._rows.append(row)

    def state(self) -> Table:
        return {name: np.array([row[name] for row in self._rows]) for name in self._rows[0]} if self._rows else {}

    def resume(self, state: Table) -> None:
        self._rows = [dict(zip(state, row, strict=True)) for row in zip(*state.values(), strict=True)]
