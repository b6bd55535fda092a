"""Cooperative coevolution (Potter and De Jong, 1994)."""

from dataclasses import replace
from typing import Annotated, Any, Self, cast

import numpy as np
from pydantic import Field

from mpiga.algorithms import Breeding
from mpiga.algorithms.variation import Variation
from mpiga.algorithms.vectorized import Vectorized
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
        if obstacle := algorithm.why_not("cooperative"):
            raise InputError(f"cooperative cannot have {obstacle}")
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

    def local_population(self, setup: Setup, owners: Comm) -> LocalPopulation:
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

    def __init__(self, algorithm: Breeding, seed: int, part: _Part, context: Array) -> None:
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
    may_refill = True

    def __init__(self, model: Cooperative, setup: Setup, owners: Comm) -> None:
        self._parts = [_Part(setup.space, genes) for genes in model.genes(setup.space)]
        super().__init__(setup, owners)
        self._interval = model.interval * self.workspace.steps_per_generation

    def _start_strategies(self) -> list[Vectorized]:
        algorithm = cast(Breeding, self.setup.algorithms[0])
        space = self.setup.space
        lines = len(self.tile.ys)
        self.state.update(
            context=np.zeros((lines, space.width), space.dtype),
            best=np.zeros((lines, space.width), space.dtype),
            best_cost=np.full(lines, np.inf),
            is_stale=np.zeros(lines, bool),
        )
        strategies: list[Vectorized] = []
        for line, group in enumerate(self.tile.ys):
            variation = _PartVariation(algorithm, self.setup.seed, self._parts[group], self.state["context"][0])
            strategies.append(algorithm.bound(self.workspace, np.array([line]), _variation=variation))
        return strategies

    def _awaits_refill(self) -> bool:
        return bool(self.state["is_stale"][0])

    def _refill_block(self, cells: Array) -> Batch:
        batch = super()._refill_block(cells)
        genes = batch.candidates.genes
        groups = cells // self.tile.tiling.shape[1]
        for group in np.unique(groups) if self.step else ():
            part = self._parts[group]
            is_own = groups == group
            genes[is_own] = part.within(self.state["context"][0], part.of(genes[is_own]))
        return batch

    def _end_refill(self) -> None:
        if self.is_founding:
            self.state["best_cost"][:] = np.inf
        self.is_founding = False
        self.is_refilling = False
        self.state["is_stale"][:] = False
        if not self.step:  # The first population gives the first context.
            self._exchange(0)

    def _exchange(self, generation: int) -> None:
        population = self.workspace.population
        state = self.state
        mine = population.only(("genes", "cost")).take(extremes.best(population.cost, self.tile.lines, 1)[:, 0])
        bests = self.owners.agree(mine, lambda first, second: Population.join([first, second]))
        context = state["best"][0]
        if (least := bests.cost.min()) <= state["best_cost"][0]:
            state["best"][:] = bests.genes[bests.cost.argmin()]
            state["best_cost"][:] = least
            for part, genome in zip(self._parts, bests.genes, strict=True):
                context = part.within(context, part.of(genome[None]))[0]
        state["context"][:] = context
        state["is_stale"][:] = True
        self.is_refilling = True
