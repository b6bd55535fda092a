"""The answer of a noisy run. Its best value is the luckiest draw, so the finalists are evaluated afresh."""

import numpy as np

from mpiga.core import extremes
from mpiga.core.arrays import Array, Table
from mpiga.core.pareto import spread_out, undominated
from mpiga.core.population import Batch, Pools, Population
from mpiga.core.ranking import Ranking
from mpiga.evaluation.dispatch import Dispatcher
from mpiga.evaluation.handling import Handling
from mpiga.models import LocalPopulation
from mpiga.run.progress import Progress
from mpiga.storage.rows import FINAL_STEP, Origin, Purpose, taken

_FRONT_SHARE = 4  # A front has this many times the finalists.


def judge_finalists(handling: Handling, search: LocalPopulation, dispatcher: Dispatcher, progress: Progress) -> Table:
    """On all owners together. Returns the winners' genes, means, standard errors and counts of failed draws.

    Only rank 0 has the progress.
    """
    ranking = search.workspace.ranking
    owners = search.owners
    repeats = handling.final_repeats
    genes, evaluations = owners.broadcast((_finalists(handling.finalists, search, progress), int(progress.evaluations)))
    spent = 0

    def measure(genes: Array, stage: int) -> Table:
        nonlocal spent
        spent += len(genes) * repeats
        slots = np.array_split(np.arange(len(genes) * repeats), owners.size)[owners.rank]
        origin = Origin(FINAL_STEP + 2 * evaluations + stage, evaluations, purpose=Purpose.FINAL)
        batches = [Batch(slots, slots, Population(genes=genes[slots // repeats]))] if len(slots) else []
        evaluated = [batch.candidates.values for batch in dispatcher.evaluate(origin, iter(batches))]
        mine = np.concatenate([np.empty((0, ranking.width)), *evaluated])
        draws = owners.agree(mine, lambda a, b: np.concatenate([a, b]))
        draws = draws.reshape(len(genes), repeats, -1)
        summary = _summary(draws, ranking)
        return summary | {"genes": genes, "values": ranking.judged_by_means(summary["values"], draws)}

    finalists = measure(genes, 0)
    if ranking.objectives > 1:
        finalists = taken(finalists, finalists["failures"] <= np.median(finalists["failures"]))
        finalists = taken(finalists, undominated(ranking.costs(finalists["values"], strict=True)))
    elif len(genes) > 1:  # The best of several means is still lucky, so the winner's is measured once more.
        order = np.lexsort((ranking.cost(finalists["values"], strict=True), finalists["failures"]))
        finalists = measure(genes[order[:1]], 1)
    return finalists | {"after": np.array(evaluations), "spent": np.array(spent)}


def _summary(draws: Array, ranking: Ranking) -> Table:
    """Infinity is a value like any other. A failed draw has none, and is counted instead."""
    is_value = ~ranking.has_failed(draws)[..., None]
    counts = is_value.sum(axis=1)
    with np.errstate(all="ignore"):
        means = np.where(is_value, draws, 0.0).sum(axis=1) / counts
        squares = np.where(is_value, (draws - means[:, None]) ** 2, 0.0).sum(axis=1)
        errors = np.where(np.isinf(means), np.inf, np.sqrt(squares / (counts - 1)) / np.sqrt(counts))
    return {"values": means, "errors": errors, "failures": draws.shape[1] - counts[:, 0]}


def _finalists(count: int, search: LocalPopulation, progress: Progress) -> Array:
    workspace, owners = search.workspace, search.owners
    if workspace.ranking.objectives > 1:
        front = progress.front
        return (
            front.genes[spread_out(front.columns["costs"], _FRONT_SHARE * count)] if front else workspace.space.blank(0)
        )
    mine = Population(genes=workspace.space.blank(0), cost=np.empty(0), cell=np.empty(0, np.int64))
    if not search.is_founding:
        cells = search.tile.cells()
        own = workspace.population.only(("genes", "values")).take(search.tile.rows(cells))
        cost = workspace.ranking.cost(own.values, strict=True)
        rows = extremes.best(cost, Pools.runs(1, len(cost)), min(10 * count, len(cost)))[0]
        mine = Population(genes=own.genes[rows], cost=cost[rows], cell=cells[rows])
    everyone = owners.reduce(mine, lambda a, b: Population.join([a, b]))
    if not owners.is_root:
        return mine.genes
    order = np.lexsort((everyone.columns["cell"], everyone.cost))[: 10 * count]
    distinct = {genome.tobytes(): genome for genome in (progress.best.genes, *everyone.genes[order])}
    return np.array(list(distinct.values())[:count])
