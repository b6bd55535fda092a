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
        self._crossovers = crossovers
        self._mutations = mutations
        self._seed = seed
        self._has_schedules = any(operator.schedules for operator in (*crossovers, *mutations))
        first = crossovers[0] if crossovers else None
        self.arity = first.arity if first else 1
        self.siblings = first.siblings if first else 1
        self.culled = first.culled if first else 0
        self.complementary = bool(first and first.complementary)
        self.reads_standing = any(mutation.reads_standing for mutation in mutations)
        # Each operator's purpose, and whether siblings share its keys. The first mutation's also serve the repair.
        streams = [(CROSSOVER + i * PURPOSES, crossover.complementary) for i, crossover in enumerate(crossovers)]
        self._streams = np.array(streams + [(MUTATION + i * PURPOSES, 0) for i in range(len(mutations) or 1)])

    def matings(self, births: int) -> int:
        return -(-births // (self.siblings - self.culled))

    def children(self, step: int, brood: Brood, slots: Array) -> Population:
        """A child for each row of the brood's parents."""
        crossovers = self._crossovers
        mutations = self._mutations
        if self._has_schedules:
            crossovers = [crossover.at(brood.generation) for crossover in crossovers]
            mutations = [mutation.at(brood.generation) for mutation in mutations]
        keys = np.empty((len(self._streams), len(slots)), np.uint64)
        _derive_keys(self._seed, self._streams, step, slots, brood.sibling, keys)
        if crossovers:
            mated = self._crossed(brood, crossovers[:-1], keys) if len(crossovers) > 1 else brood
            genes = crossovers[-1].cross(mated, keys[len(crossovers) - 1])
        else:
            genes = brood.population.genes.take(brood.parents[:, 0], axis=0)
        for i, mutation in enumerate(mutations, len(crossovers)):
            mutation.mutate(brood, genes, keys[i])
        brood.space.repair(genes, keys[len(crossovers)])
        return Population(genes=genes, **brood.columns)

    def _crossed(self, brood: Brood, crossovers: Sequence[Crossover], keys: Array) -> Brood:
        """The next crossover mates each child with its siblings, which may be in no block of this rank."""
        for crossover, own_keys in zip(crossovers, keys, strict=False):
            genes = np.concatenate([crossover.cross(brood.turned(turn), own_keys) for turn in range(self.arity)])
            parents = np.arange(len(genes)).reshape(self.arity, -1).T.copy()
            brood = Brood(brood.space, Population(genes=genes), parents, brood.sibling, brood.generation)
        return brood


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
def _derive_keys(seed: int, streams: Array, step: int, slots: Array, sibling: Array, keys: Array) -> None:
    for k in range(len(streams)):
        key = step_key(seed, streams[k, 0], step)
        is_shared = streams[k, 1]
        row = keys[k]
        for i in range(len(slots)):
            row[i] = draw(key, slots[i] - is_shared * sibling[i])
