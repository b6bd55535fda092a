"""What a search makes of the reused rows of its record."""

import numpy as np

from mpiga.core.arrays import Array, Table
from mpiga.core.pareto import pareto_cost
from mpiga.core.population import Population
from mpiga.evaluation.known import Reusable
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
        genes, values, is_whole = _candidates(plan, rows if searches else taken(rows, slice(0)))
        costs = ranking.costs(values)
        cost = pareto_cost(costs[None])[0] if ranking.objectives > 1 and len(costs) else costs[:, 0]
        has_failed = ranking.has_failed(values)
        # A point that lacks a scenario has no values yet. As a founder, it is evaluated in that scenario alone.
        order = np.lexsort((cost, ~is_whole, has_failed))
        founders = order[: min(room, np.count_nonzero(~has_failed))]
        others = order[len(founders) :][::-1]  # A strategy that keeps only the latest then keeps the best.
        others = others[is_whole[others]]
        self.founders = genes[founders]
        self.others = Population(genes=genes[others], values=values[others], is_reused=np.ones(len(others), bool))
        # The count of evaluations starts below 0, so that it is 0 once these founders have been looked up.
        self.progress = Progress(evaluations=-int(np.count_nonzero(is_whole[founders])))
        if len(whole := order[is_whole[order]]):
            numbers = np.zeros(len(whole), np.int64)
            found = {"genes": genes[whole], "values": values[whole], "evaluation": numbers, "has_failed": numbers}
            update = Update.of(found, ranking)
            update.evaluations = 0
            self.progress = self.progress.including(update)


def _candidates(plan: Plan, rows: Table) -> tuple[Array, Array, Array]:
    """Genomes, values, and whether each has all scenarios. One that it has stands in for any that it lacks."""
    genes = np.ascontiguousarray(rows["genes"])
    values = np.ascontiguousarray(rows["values"])
    if not (plan.combine and len(genes)):
        return genes, values, np.ones(len(genes), bool)
    _, firsts, candidates = np.unique(genes, axis=0, return_index=True, return_inverse=True)
    each = values[None, firsts].repeat(plan.cases, axis=0)
    each[rows["repeat"] // plan.repeats, candidates] = values
    return genes[firsts], plan.combine.values(each, plan.ranking), np.bincount(candidates) == plan.cases
