"""Evaluation with local search, in which a candidate may take many calls of the objective.

A candidate's *trace* is the values of those calls. A search that a budget or an error cuts short is later run again
from the start, with its trace standing in for the objective.
"""

import contextlib
from collections.abc import Callable

import numpy as np

from mpiga.algorithms.local_search_plan import NO_METHOD, LocalSearchPlan
from mpiga.core.arrays import Array
from mpiga.core.population import Population
from mpiga.core.ranking import Ranking
from mpiga.core.streams import Generators
from mpiga.crossover import HillClimbing
from mpiga.crossover.climbing import or_plain
from mpiga.evaluation.cache import Cache
from mpiga.evaluation.evaluator import Evaluator
from mpiga.evaluation.objective import Objective
from mpiga.local_search.base import Start
from mpiga.operators import Brood
from mpiga.storage.rows import EVERY_SCENARIO, Origin


class _Spent(BaseException):
    """Ends a search from inside. The user's `except Exception` must not catch it."""


class LocalSearchEvaluator(Evaluator):
    def __init__(
        self,
        local_searches: LocalSearchPlan,
        objective: Objective,
        ranking: Ranking,
        repair: Callable[[Array, Array], None] | None,
        cache: Cache | None,
    ) -> None:
        self._local_searches, self._objective, self._ranking, self._repair = local_searches, objective, ranking, repair
        self.inputs, self.outputs, self._generators = local_searches.inputs, local_searches.outputs, Generators()
        self._cache = cache
        self.calls = objective.calls
        self._origin = Origin(0)

    def _evaluate(self, slots: Array, turn: int, genes: Array, values: Array) -> None:
        if not self._cache:
            self._objective.fill(self._origin, Population(genes=genes, slot=slots), Population(values=values), turn)
            return
        lookup = self._cache.look_up(genes)
        rows = lookup.new_rows
        fresh = self._objective.blank(len(rows))
        if len(rows):
            self._objective.fill(self._origin, Population(genes=genes[rows], slot=slots[rows]), fresh, turn)
        values[:] = lookup.completed(fresh.values, is_final=not self.calls.orders.is_watched)

    def fill(self, origin: Origin, inputs: Population, outputs: Population) -> None:
        self._origin = origin._replace(scenario=EVERY_SCENARIO)  # Each step of a local search needs them all.
        given, made = inputs.columns, outputs.columns
        made["learned"][:], made["trace"][:], made["spent"][:] = inputs.genes, given["replay"], given["replayed"]
        made["finished"][:], outputs.values[:] = 0, np.nan
        plain = np.flatnonzero(given["method"] == NO_METHOD)
        values, done = np.empty((len(plain), self._ranking.width)), plain[:0]
        try:
            if len(plain):
                self._evaluate(inputs.slot[plain], 0, inputs.genes[plain], values)
            done = plain
        except BaseException:
            done = plain[:0] if self._cache else plain[self._objective.worth_keeping(outputs)]
            raise
        finally:
            outputs.values[done] = made["trace"][done, : values.shape[1]] = values[: len(done)]
            made["spent"][done] = made["finished"][done] = 1
        for row in np.flatnonzero(given["method"] != NO_METHOD):
            self._search(inputs[row : row + 1], outputs[row : row + 1])

    def blank(self, count: int) -> Population:
        outputs = super().blank(count)
        outputs.columns["spent"][:] = 0
        return outputs

    def worth_keeping(self, outputs: Population) -> Array:
        return np.flatnonzero(outputs.columns["spent"])

    def _search(self, candidate: Population, outcome: Population) -> None:
        space, ranking, given, made = self._objective.space, self._ranking, candidate.columns, outcome.columns
        number, limit, replayed = (int(given[name][0]) for name in ("method", "limit", "replayed"))
        trace, used, least = made["trace"].reshape(-1, 1, ranking.width), 0, np.nan

        def cost(genome: Array) -> float:
            nonlocal used, least
            if used == limit:
                raise _Spent
            genes, values = np.array(genome, ndmin=2), trace[used]
            (self._repair or space.repair)(genes, given["key"])
            if used >= replayed:
                self._evaluate(candidate.slot, used, genes, values)
            used += 1
            merit = ranking.cost(values, strict=True)[0]
            if not merit >= least:
                least, made["learned"][:], outcome.values[:] = merit, genes, values
            made["spent"][0] = max(used, replayed)
            return float(ranking.cost(values)[0] if ranking.penalty else merit)

        method, generation = self._local_searches.methods[number], int(given["generation"][0])
        start = Start(space, candidate, cost, self._generators.keyed(given["key"][0]), generation)
        with contextlib.suppress(_Spent):
            if isinstance(method, HillClimbing):
                _climb(method, start)
            elif method:
                method.at(generation).improve(start)
            if not used:
                cost(candidate.genes[0])
            made["finished"][0] = 1
        made["finished"][0] |= limit == self._local_searches.full_limit(number)


def _climb(settings: HillClimbing, start: Start) -> None:
    """Runs until the attempts are spent."""
    space, given = start.space, start.candidate.columns
    crossover = or_plain(settings.crossover, space).at(start.generation).always()
    pair = Population(genes=given["mates"].reshape(2, -1).copy(), cost=given["mate_costs"][0].copy())
    child, failures = start.candidate.genes[0], 0
    while True:
        cost, worse, key = start.cost(child), int(pair.cost[1] >= pair.cost[0]), start.rng.bit_generator.random_raw(1)
        failures += 1
        if cost < pair.cost[worse] or failures > settings.patience:
            pair.genes[worse], pair.cost[worse], failures = child, cost, 0
        brood = Brood(space, pair, start.rng.permutation(2)[None], np.zeros(1, np.int64))
        genes = space.sample(key) if failures == settings.patience else crossover.cross(brood, key)
        space.repair(genes, key)
        child = genes[0]
