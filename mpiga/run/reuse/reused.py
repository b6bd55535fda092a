"""What a search makes of the reused rows of its record."""

import numpy as np

from mpiga.core.arrays import Table
from mpiga.core.pareto import pareto_cost
from mpiga.core.population import Population
from mpiga.core.ranking import Ranking
from mpiga.evaluation.known import Reusable
from mpiga.evaluation.scenarios import Combine
from mpiga.run.plan import Plan
from mpiga.run.progress import Progress, Update
from mpiga.storage.rows import taken


class Reused:
    """The best points are the `founders` of the first population, and the strategies are told of the `others`."""

    def __init__(self, plan: Plan, rows: Table, room: int, *, searches: bool) -> None:
        """The first population has `room` for so many. Unless the run `searches`, the rows only save it calls."""
        ranking = plan.ranking
        self.calls: Reusable = {}
        results = plan.returns.results_of(rows, ())
        for genome, first, own in zip(rows["genes"], rows["repeat"].tolist(), results, strict=True):
            self.calls.setdefault(genome.tobytes(), {}).update(dict.fromkeys(range(first, first + plan.repeats), own))
        searched = rows if searches else taken(rows, slice(0))
        candidates = Candidates(searched, ranking, plan.combine, plan.cases, plan.repeats)
        genes, values, is_whole = candidates.genes, candidates.values, candidates.is_whole
        order = candidates.order
        # A point that lacks a scenario has no values yet. As a founder, it is evaluated in that scenario alone.
        founders = order[: min(room, np.count_nonzero(~ranking.has_failed(values)))]
        others = order[len(founders) :][::-1]  # A strategy that keeps only the latest then keeps the best.
        others = others[is_whole[others]]
        self.founders = genes[founders]
        self.others = Population(genes=genes[others], values=values[others], is_reused=np.ones(len(others), bool))
        # The count of evaluations starts below 0, so that it is 0 once these founders have been looked up.
        self.progress = candidates.progress(evaluations=-int(np.count_nonzero(is_whole[founders])))


class Candidates:
    """The points of reused rows. For one that lacks a scenario, the values in another stand in."""

    def __init__(self, rows: Table, ranking: Ranking, combine: Combine | None, cases: int, repeats: int) -> None:
        self._ranking = ranking
        genes = np.ascontiguousarray(rows["genes"])
        values = np.ascontiguousarray(rows["values"])
        self.is_whole = np.ones(len(genes), bool)  # It has all scenarios.
        if combine and len(genes):
            genes, firsts, points = np.unique(genes, axis=0, return_index=True, return_inverse=True)
            each = values[None, firsts].repeat(cases, axis=0)
            each[rows["repeat"] // repeats, points] = values
            values = combine.values(each, ranking)
            self.is_whole = np.bincount(points) == cases
        self.genes = genes
        self.values = values
        costs = ranking.costs(values)
        cost = pareto_cost(costs[None])[0] if ranking.objectives > 1 and len(costs) else costs[:, 0]
        self.order = np.lexsort((cost, ~self.is_whole, ranking.has_failed(values)))  # The best come first.

    def progress(self, evaluations: int = 0) -> Progress:
        """That of a run which has found these points, and nothing else."""
        progress = Progress(evaluations=evaluations)
        if not len(whole := self.order[self.is_whole[self.order]]):
            return progress
        numbers = np.zeros(len(whole), np.int64)
        found = {"genes": self.genes[whole], "values": self.values[whole], "evaluation": numbers, "has_failed": numbers}
        update = Update.of(found, self._ranking)
        update.evaluations = 0
        return progress.including(update)
