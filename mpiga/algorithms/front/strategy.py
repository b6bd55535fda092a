"""The search for a front, which shares each round among its sources of candidates by what they have gained."""

import math

import numpy as np

from mpiga.algorithms.adaptive.embedding import Embedding
from mpiga.algorithms.front import offspring
from mpiga.algorithms.front.comparison import LARGEST, Comparison
from mpiga.algorithms.front.model import Model
from mpiga.algorithms.results import Results
from mpiga.algorithms.strategy import State
from mpiga.algorithms.surrogate.allowance import Allowance
from mpiga.algorithms.surrogate.base import ModelAssisted, zeros
from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.population import Population
from mpiga.operators import Column, Scope
from mpiga.spaces import Space

_LEAST_BATCH = 16  # Candidates are made so many at a time.
_LEAST_PARENTS = 4  # Until the elite has so many, candidates are random.
_LARGEST_ELITE = 200
_RECENT = 300  # The model is fitted to the elite, and to so many of the latest points.
_MOST_FROM_MODEL = 256  # in one batch
_MODEL_GENERATIONS = 8
_LEAST_SHARE = 0.12  # A source that has gained nothing lately still gets about this share.


class FrontSearch(ModelAssisted):
    """For several objectives: it breeds from an elite that is spread over the front, and also evolves it on a model.

    Each way of breeding, and the model, gets candidates in proportion to what its last ones have added to the front.
    `population` is how many candidates it offers at once. `effort` scales how often the model is fitted, and 0
    switches it off.
    """

    kind = "front_search"
    takes_several_objectives = True

    def check(self, scope: Scope) -> None:
        super().check(scope)
        if scope.ranking.objectives == 1:
            raise InputError("front_search needs several objectives; surrogate takes one")

    def usual_stop(self, space: Space) -> dict[str, int]:
        """A front of reals never stops improving."""
        evaluations = min(max(2000 * space.genes, 20_000), 200_000)
        return {"stall": super().usual_stop(space)["stall"], "generations": max(evaluations // self.population, 100)}

    def columns(self, space: Space) -> dict[str, Column]:
        """A candidate carries the number of its source, or 0. The model is the last source."""
        return super().columns(space) | {"source": zeros}

    def start(self) -> State:
        self._ranking = self._workspace.ranking
        self._embedding = Embedding(self.space)
        self._variations = offspring.variations_for(self.space)
        self._allowance = Allowance(self.effort if self._is_modelled else 0, first=150, per_doubling=30)
        sources = len(self._variations) + 1
        genes = self.space.blank(0)
        values = np.empty((0, self._ranking.separate_width))
        return {
            "elite": {"genes": genes, "values": values},
            "recent": {"genes": genes, "values": values},
            "arrivals": {"genes": genes, "values": values, "source": zeros(genes)},  # They have yet to meet the elite.
            "waiting": {"genes": genes, "source": zeros(genes)},  # They have yet to be handed out.
            "told": 0,
            "gains": np.append(np.full(sources - 1, 1e-3), 3e-3),  # The model starts ahead of the other sources.
            "tries": np.ones(sources),
            "allowance": self._allowance.state,
        }

    def ask(self, count: int) -> Population:
        state = self.state
        waiting = state["waiting"]
        if len(waiting["genes"]) < count:
            self._admit_arrivals()
            if len(state["elite"]["genes"]) < _LEAST_PARENTS or state["told"] < _LEAST_BATCH:
                genes = self.space.sample(self.rng.bit_generator.random_raw(count))
                return Population(genes=genes, source=zeros(genes))
            self._make_batch(max(count, _LEAST_BATCH, self._elite_size // 2))
        proposed = Population(**{name: column[:count].copy() for name, column in waiting.items()})
        _keep(waiting, slice(count, None))
        return proposed

    def tell(self, results: Results) -> None:
        told = results.individuals
        self.state["told"] += len(told.genes)
        values = self._ranking.separate(told.values).clip(-LARGEST, LARGEST)
        source = told.source if results.are_own else zeros(told.genes)
        _extend(self.state["arrivals"], genes=told.genes, values=values, source=source)

    @property
    def _elite_size(self) -> int:
        """A small elite nears the front sooner, and a large one covers it better."""
        return int(min(5 * self._ranking.objectives + self.state["told"] // 150, _LARGEST_ELITE))

    def _admit_arrivals(self) -> None:
        state = self.state
        elite = state["elite"]
        arrivals = Population(**state["arrivals"])
        _keep(state["arrivals"], slice(0))
        successes = np.flatnonzero(~np.isnan(arrivals.values[:, 0]))
        genes = arrivals.genes[successes]
        values = arrivals.values[successes]
        gains = np.zeros(len(arrivals))
        if len(successes):
            comparison = Comparison(self._ranking, elite["values"] if len(elite["values"]) else values)
            if len(elite["values"]):
                gains[successes] = comparison.gains(values, elite["values"])
            _extend(elite, genes=genes, values=values)
            best = comparison.best(elite["values"], self._elite_size, values[:0])
            _keep(elite, np.union1d(best, comparison.extremes(elite["values"])))
        if self._is_modelled:
            _extend(state["recent"], genes=genes, values=values)
            _keep(state["recent"], slice(-_RECENT, None))
        self._credit(arrivals.source, gains)

    def _credit(self, sources: Array, gains: Array) -> None:
        """The longer the run, the more slowly it forgets."""
        state = self.state
        memory = math.exp(-np.count_nonzero(sources) / (300 + 0.05 * state["told"]))
        for name, amounts in (("gains", gains), ("tries", None)):
            state[name] = memory * state[name] + np.bincount(sources, amounts, len(state[name]) + 1)[1:]

    def _shares(self, count: int) -> Array:
        """Each source's weight in a batch of this size."""
        state = self.state
        rates = state["gains"] / (state["tries"] + 1e-9) + 1e-100
        rates[-1] *= self._allowance.is_open
        shares = rates / rates.sum() + _LEAST_SHARE * (rates > 0)
        shares[-1] = min(shares[-1], shares[:-1].sum() * _MOST_FROM_MODEL / max(count - _MOST_FROM_MODEL, 1))
        return np.asarray(shares)

    def _make_batch(self, count: int) -> None:
        state = self.state
        self._allowance.add_rounds(1)
        shares = self._shares(count)
        # This is stochastic universal sampling.
        places = (np.arange(count) + self.rng.random()) / count * shares.sum()
        sources = np.minimum(shares.cumsum().searchsorted(places, "right"), np.flatnonzero(shares)[-1])
        *bred, modelled = np.bincount(sources, minlength=len(shares)).tolist()
        parts = [
            offspring.children(self.space, state["elite"]["genes"], variation, own, self.rng)
            for variation, own in zip(self._variations, bred, strict=True)
            if own
        ]
        if modelled:
            self._allowance.spend(1)
            parts.append(self._evolved_on_model(modelled))
        _extend(state["waiting"], genes=np.concatenate(parts), source=sources + 1)

    def _evolved_on_model(self, count: int) -> Array:
        """The points that the model expects to add most to the elite."""
        elite = Population(**self.state["elite"])
        known = Population.join([elite, Population(**self.state["recent"])])
        model = Model(self._embedding, known.genes, known.values)
        comparison = Comparison(self._ranking, elite.values)
        size = max(32, 2 * count)
        found = {"genes": elite.genes[:0], "values": elite.values[:0]}
        for _ in range(_MODEL_GENERATIONS):
            # Each point found so far is three times as likely a parent as a member of the elite.
            parents = np.concatenate([np.tile(found["genes"], (3, 1)), elite.genes])
            broods = [offspring.children(self.space, parents, way, size, self.rng) for way in self._variations[:3]]
            genes = np.concatenate(broods)
            _extend(found, genes=genes, values=model.predict(genes))
            _keep(found, comparison.best(found["values"], size, elite.values))
        return np.asarray(found["genes"][comparison.best(found["values"], count, elite.values)])


def _extend(table: State, **columns: Array) -> None:
    table.update({name: np.concatenate([table[name], column]) for name, column in columns.items()})


def _keep(table: State, rows: Array | slice) -> None:
    table.update({name: column[rows] for name, column in table.items()})
