"""How a checkpoint keeps the strategies' states. Islands whose arrays are alike share a group, with a row for each."""

from collections import defaultdict
from collections.abc import Container, Mapping

import numpy as np

from mpiga.core.arrays import Table, Tree


def grouped(states: Mapping[int, Table]) -> Tree:
    alike = defaultdict[object, list[int]](list)
    for island, state in sorted(states.items()):
        alike[tuple((name, array.dtype, array.shape) for name, array in state.items())].append(island)
    return {str(number): _group(islands, states) for number, islands in enumerate(alike.values())}


def _group(islands: list[int], states: Mapping[int, Table]) -> Tree:
    arrays = {name: np.stack([states[island][name] for island in islands]) for name in states[islands[0]]}
    return {"islands": np.array(islands), "state": arrays}


def by_island(groups: Tree, wanted: Container[int]) -> dict[int, Table]:
    return {
        island: {name: rows[row, ...] for name, rows in group["state"].items()}
        for group in groups.values()
        for row, island in enumerate(group["islands"].tolist())
        if island in wanted
    }
