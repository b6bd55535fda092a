"""From parents to children: crossover, then mutation."""

from collections.abc import Sequence

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.jit import kernel
from mpiga.core.population import Pools, Population
from mpiga.core.ranking import grade
from mpiga.core.streams import CROSSOVER, MUTATION, PURPOSES, draw, step_key
from mpiga.crossover import Crossover
from mpiga.mutation import Mutation
from mpiga.operators import Brood


class Variation:
    def __init__(self, crossovers: Sequence[Crossover], mutations: Sequence[Mutation], seed: int) -> None:
        self._crossovers, self._mutations, self._seed = crossovers, mutations, seed
        first = crossovers[0] if crossovers else None
        self.arity, self.siblings, self.culled = (first.arity, first.siblings, first.culled) if first else (1, 1, 0)
        self.complementary = bool(first and first.complementary)
        self.reads_standing = any(mutation.reads_standing for mutation in mutations)
        # Whether children follow from their parents' rows and their keys alone, and making a few too many does no harm.
        self.is_foreseeable = not (self.reads_standing or self.culled or any(c.reads_cost for c in crossovers)) and all(
            operator.kind not in ("custom", "hill_climbing", "headless_chicken")
            for operator in (*crossovers, *mutations)
        )
        # Each operator's purpose, and whether siblings share its keys. The first mutation's also serve the repair.
        streams = [(CROSSOVER + i * PURPOSES, crossover.complementary) for i, crossover in enumerate(crossovers)]
        self._streams = np.array(streams + [(MUTATION + i * PURPOSES, 0) for i in range(len(mutations) or 1)])

    def matings(self, births: int) -> int:
        return -(-births // (self.siblings - self.culled))

    def children(self, step: int, brood: Brood, slots: Array) -> Population:
        """A child for each row of the brood's parents."""
        keys, crossovers = np.empty((len(self._streams), len(slots)), np.uint64), len(self._crossovers)
        _derive_keys(self._seed, self._streams, step, brood.steps, slots, brood.sibling, keys)
        genes = self._cross(brood, keys) if crossovers else brood.population.genes.take(brood.parents[:, 0], axis=0)
        for i, mutation in enumerate(self._mutations, crossovers):
            mutation.at(brood.generation).mutate(brood, genes, keys[i])
        brood.space.repair(genes, keys[crossovers])
        return Population(genes=genes, **brood.columns)

    def _cross(self, brood: Brood, keys: Array) -> Array:
        last = len(self._crossovers) - 1
        for i in range(last):
            # The next crossover mates each child with its siblings, which may be in no block of this rank.
            crossover = self._crossovers[i].at(brood.generation)
            genes = np.concatenate([crossover.cross(brood.turned(turn), keys[i]) for turn in range(self.arity)])
            parents = np.arange(len(genes)).reshape(self.arity, -1).T.copy()
            brood = Brood(brood.space, Population(genes=genes), parents, brood.sibling, brood.generation)
        return self._crossovers[last].at(brood.generation).cross(brood, keys[last])


class RelativeCosts:
    """Where individuals stand in their pools."""

    def __init__(self, cost: Array, pools: Pools) -> None:
        self._grades = grade(cost, pools)

    def of(self, cost: Array, pool: Array) -> Array:
        """From 0, the best, to 1, the worst. Where all are equal, none is good."""
        grades = self._grades
        span = grades.worst[pool] - grades.best[pool]
        share = (grades.of(cost, pool) - grades.best[pool]) / np.where(span > 0, span, np.nan)
        return np.asarray(np.clip(np.nan_to_num(share, nan=1.0), 0, 1))


@kernel
def _derive_keys(seed: int, streams: Array, step: int, steps: int, slots: Array, sibling: Array, keys: Array) -> None:
    each = len(slots) // steps
    for k in range(len(streams)):
        for later in range(steps):
            key, shared, row = step_key(seed, streams[k, 0], step + later), streams[k, 1], keys[k, later * each :]
            for i in range(each):
                row[i] = draw(key, slots[i] - shared * sibling[i])
