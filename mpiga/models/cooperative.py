"""Cooperative coevolution (Potter and De Jong, 1994)."""

from dataclasses import replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from mpiga.algorithms import CHC, Algorithm, Breeding, Search
from mpiga.algorithms.variation import Variation
from mpiga.core import extremes
from mpiga.core.arrays import Array
from mpiga.core.errors import InputError, unknown
from mpiga.core.population import Batch, Population
from mpiga.core.settings import Count
from mpiga.core.tiling import Tiling
from mpiga.models.base import Algorithms, Model
from mpiga.models.local_population import LocalPopulation
from mpiga.models.setup import Setup
from mpiga.operators import Brood, Scope
from mpiga.parallel.comm import Comm
from mpiga.spaces import Bits, Box, Parameters, Space


class Cooperative(Model):
    """A subpopulation for each of the `groups` of genes: a number of equal groups, or lists of genes or names.

    Each is evaluated inside a shared context vector. After every `interval` generations the context takes the best
    of each group, or goes back to the best point so far if the last such mix led nowhere, and all are evaluated anew.
    """

    kind = "cooperative"

    groups: Count | tuple[tuple[int | str, ...], ...] = 2
    interval: Annotated[int, Field(ge=2)] = 10

    def resolve(self, algorithms: Algorithms, scope: Scope) -> tuple[Self, Algorithms]:
        _, (algorithm,) = super().resolve(algorithms, scope)
        if not isinstance(scope.space, Bits | Box) or scope.ranking.objectives > 1:
            raise InputError(
                "cooperative needs one objective on bits, reals, integers or parameters; islands takes any"
            )
        if isinstance(algorithm, CHC) or not isinstance(algorithm, Breeding) or algorithm.learning:
            name = (algorithm.learning or algorithm).kind
            raise InputError(f"{name} changes whole genomes, so it cannot keep to a group; use the islands model")
        groups = self.genes(scope.space)
        for genes in {len(genes): genes for genes in groups}.values():
            algorithm.resolve(scope._replace(space=_Part(scope.space, genes).space))
        return self, algorithms

    def genes(self, space: Space) -> list[Array]:
        if isinstance(self.groups, int):
            if self.groups > space.size:
                raise InputError(f"{space.size} genes cannot make {self.groups} groups")
            return np.array_split(np.arange(space.size), self.groups)
        names = list(space.parameters) if isinstance(space, Parameters) else []
        for name in (gene for group in self.groups for gene in group if isinstance(gene, str) and gene not in names):
            raise InputError(
                f"groups: {unknown('parameter', name, names)}" if names else "groups: number the genes from 0"
            )
        groups = [[names.index(gene) if isinstance(gene, str) else gene for gene in group] for group in self.groups]
        if not all(groups) or sorted(gene for group in groups for gene in group) != list(range(space.size)):
            every = ", ".join(names) or f"the genes 0 to {space.size - 1}"
            raise InputError(f"groups should hold each of {every} once, and none be empty")
        return [np.array(group) for group in groups]

    def tiling(self, population: int, ranks: int) -> Tiling:
        count = self.groups if isinstance(self.groups, int) else len(self.groups)
        return Tiling((count, population), (min(count, ranks), 1))

    def settle(self, setup: Setup, owners: Comm) -> LocalPopulation:
        return _Cooperation(self, setup, owners)


class _Part:
    """Some genes of a space, as a space of their own."""

    def __init__(self, whole: Any, genes: Array) -> None:
        self._whole, self.genes = whole, genes
        self.space: Any
        if isinstance(whole, Bits):
            self.space = Bits(len(genes))
        elif isinstance(whole, Parameters):
            named = list(whole.parameters.items())
            self.space = whole.replace(parameters=dict(named[gene] for gene in genes))
        else:
            self.space = type(whole)(np.c_[whole.low, whole.high][genes], outside=whole.outside)

    def of(self, genomes: Array) -> Array:
        if isinstance(self._whole, Bits):
            return self.space.repack(self._whole.bits_of(genomes)[:, self.genes], self.space.blank(len(genomes)))  # type: ignore[no-any-return]
        return genomes.take(self.genes, axis=1)

    def within(self, context: Array, parts: Array) -> Array:
        is_packed = isinstance(self._whole, Bits)
        genomes = (self._whole.bits_of(context[None]) if is_packed else context[None]).repeat(len(parts), axis=0)
        genomes[:, self.genes] = self.space.bits_of(parts) if is_packed else parts
        return self._whole.repack(genomes, self._whole.blank(len(parts))) if is_packed else genomes


class _PartVariation(Variation):
    """Individuals are stored whole, as they were evaluated. Operators see only the group's genes."""

    def __init__(self, algorithm: Algorithm, seed: int, part: _Part, context: Array) -> None:
        super().__init__(algorithm.crossovers, algorithm.mutations, seed)
        self._part, self._context = part, context

    def children(self, step: int, brood: Brood, slots: Array) -> Population:
        part, home = self._part, brood.population.take(brood.parents.ravel())
        home.genes, steps = part.of(home.genes), home.columns.get("steps")
        if steps is not None:
            home.columns["steps"] = steps.take(part.genes, axis=1)
        parents = np.arange(len(home)).reshape(brood.parents.shape)
        children = super().children(step, replace(brood, space=part.space, population=home, parents=parents), slots)
        children.genes = part.within(self._context, children.genes)
        if steps is not None:
            whole = steps[:: self.arity].copy()
            whole[:, part.genes], children.columns["steps"] = children.columns["steps"], whole
        return children


class _Cooperation(LocalPopulation):
    may_renew = True

    def __init__(self, model: Cooperative, setup: Setup, owners: Comm) -> None:
        self._interval, self._parts = model.interval, [_Part(setup.space, genes) for genes in model.genes(setup.space)]
        super().__init__(setup, owners)

    def _start_searches(self) -> list[Search]:
        (algorithm,), lines, state = self.setup.algorithms, self.tile.ys, self.share.state
        state["context"], state["best"] = np.zeros((2, len(lines), self.setup.space.width), self.setup.space.dtype)
        state["best_cost"], state["is_stale"] = np.full(len(lines), np.inf), np.zeros(len(lines), bool)
        variations = (_PartVariation(algorithm, self.setup.seed, self._parts[i], state["context"][0]) for i in lines)
        return [algorithm.start(self.share, np.array([line]), variation) for line, variation in enumerate(variations)]

    @property
    def is_refilling(self) -> bool:
        return self.is_founding or bool(self.share.state["is_stale"][0])

    def advance(self, step: int) -> None:
        if self.is_founding:
            self.share.state["best_cost"][:] = np.inf
        super().advance(step)

    def _refilled(self) -> None:
        self.share.state["is_stale"][:] = False

    def _refill_block(self, step: int, cells: Array) -> Batch:
        batch = super()._refill_block(step, cells)
        if step:
            genes, groups = batch.candidates.genes, cells // self.tile.tiling.shape[1]
            for group in np.unique(groups):
                part, own = self._parts[group], groups == group
                genes[own] = part.within(self.share.state["context"][0], part.of(genes[own]))
        return batch

    def _end_generation(self, generation: int) -> None:
        if generation % self._interval:
            return
        population, state = self.share.population, self.share.state
        mine = population.only(("genes", "cost")).take(extremes.best(population.cost, self.tile.lines, 1)[:, 0])
        bests = self.owners.agree(mine, lambda first, second: Population.join([first, second]))
        context = state["best"][0]
        if (least := bests.cost.min()) <= state["best_cost"][0]:
            state["best"][:], state["best_cost"][:] = bests.genes[bests.cost.argmin()], least
            for part, genome in zip(self._parts, bests.genes, strict=True):
                context = part.within(context, part.of(genome[None]))[0]
        state["context"][:], state["is_stale"][:] = context, True
