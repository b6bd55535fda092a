"""What the exact model expects of a job."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mpiga.core.arrays import Table
from mpiga.core.errors import InputError
from mpiga.models import Global
from mpiga.run.identity import changes
from mpiga.run.plan import Task
from mpiga.run.result import Result
from mpiga.spaces.schemata import Schema
from mpiga.theory.exact import ExactModel, modelled
from mpiga.theory.strings import check_tabulable, name_of, share_of, tabulate_task


def model_of(task: Task) -> ExactModel:
    """Everything that can refuse the job comes before its strings are evaluated."""
    plan = task.plan
    if not isinstance(plan.model, Global) or plan.model.asynchronous:
        raise InputError('the exact model is of one well-mixed population; use the synchronous model "global"')
    if task.x0 is not None:
        raise InputError("a prediction starts from equal shares of all strings, so leave out x0")
    check_tabulable(plan)
    algorithm = modelled(plan.algorithms[0], plan.space.genes)
    return ExactModel(tabulate_task(task), algorithm, plan.ranking.goals[0])


def predicted(model: ExactModel, generations: int, schemata: Sequence[Schema]) -> Table:
    """For each generation: the mean value, the share of the optima, the commonest string, and each schema's share."""
    is_optimal = model.fitness == (model.fitness.max() if model.goal == "maximize" else model.fitness.min())
    rows: list[dict[str, Any]] = [
        {
            "generation": generation,
            "mean": shares @ model.fitness,
            "optimal": shares.sum(where=is_optimal),
            "commonest": name_of(int(shares.argmax()), model.length),
            "its_share": shares.max(),
            **{str(schema): share_of(schema, shares) for schema in schemata},
        }
        for generation, shares in zip(range(generations + 1), model.evolve(), strict=False)
    ]
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def beside_run(prediction: Table, run: Result, settings: dict[str, Any]) -> Table:
    """With a column `run_...` after each that the run has recorded too. It is NaN where the run has no row."""
    old, new = ({name: side[name] for name in ("space", "goal", "objectives")} for side in (run.settings, settings))
    if found := changes(old, new):
        raise InputError(f"the run in {run.output} is of another problem: {'; '.join(found.values())}")
    recorded = {"mean": (run.history["generation"], run.history["mean"])}
    for column, schema in enumerate(run.settings.get("track") or () if run.census else (), 1):
        recorded[schema] = run.census["generation"], run.census["count"][:, column] / run.census["count"][:, 0]
    table = {}
    for name, expected in prediction.items():
        table[name] = expected
        if name in recorded:
            generations, values = recorded[name]
            table[f"run_{name}"] = seen = np.full(len(expected), np.nan)
            seen[generations[generations < len(seen)]] = values[generations < len(seen)]
    return table
