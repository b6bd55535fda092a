"""What an earlier run or a CSV file has evaluated, by the names of its parameters and its values."""

import os
import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mpiga.core.arrays import Array, Table
from mpiga.core.errors import InputError
from mpiga.core.settings import several
from mpiga.run.plan import Plan
from mpiga.run.read_points import PointTable, is_table, path_of
from mpiga.run.record_tables import search_rows
from mpiga.run.result import Result
from mpiga.run.stored_run import StoredRun, objective_names, reading
from mpiga.spaces import Space
from mpiga.storage import version_1
from mpiga.storage.rows import Outcome, joined

NO_SCENARIO = -1


@dataclass
class Source:
    """Each array has a row for each call of the objective."""

    points: Any  # as a batch objective gets them
    values: Table  # by name
    scenarios: Array  # Each is a place among those of the new run, or `NO_SCENARIO`.
    has_failed: Array
    seconds: Array
    # A CSV file has none of the rest.
    job: dict[str, Any] | None = None
    space: Space | None = None
    genes: Array | None = None


def paths_of(given: Any) -> list[Path]:
    paths = []
    for item in several(given):
        if isinstance(item, Result) and item.output is None:
            raise InputError("reuse: that result has no run folder; give its run an `output`")
        path = item.output if isinstance(item, Result) else item
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"reuse: should be run folders or CSV files (got {reprlib.repr(item)})")
        paths.append(path_of(path))
    return paths


def read_source(path: Path, plan: Plan, new_job: dict[str, Any]) -> Source:
    if is_table(path):
        return _of_table(path, plan)
    with reading(path) as run:
        if "render" in run.job["problem"]:
            raise InputError("it is an interactive run, which has no values")
        return _of_run(run, plan, new_job)


def _of_table(path: Path, plan: Plan) -> Source:
    table = PointTable(path, plan.space, is_reused=True)
    names = [*(plan.objectives or ["fun"]), *plan.returns.constraints]
    values = table.named_values(names, plan.ranking.outputs)
    has_failed = np.isnan([values[name] for name in names]).any(axis=0)
    places = {scenario.name: place for place, scenario in enumerate(plan.scenarios or ())}
    cases = [places.get(cell, NO_SCENARIO) for cell in table.texts("scenario")] if places else [0] * len(has_failed)
    return Source(table.points(), values, np.array(cases), has_failed, np.full(len(cases), np.nan))


def _of_run(run: StoredRun, plan: Plan, new_job: dict[str, Any]) -> Source:
    job = run.job
    rows = _with_answer(run, search_rows(run, run.record.whole()))
    values = dict(zip(objective_names(job), rows["values"].T, strict=False))
    values = dict(zip(run.record.layout.constraints, rows["constraints"].T, strict=True)) | values
    ranking = run.ranking  # The names in the job are the latest, and the record may have older ones.
    values |= zip((*ranking.limits.names, *ranking.outputs), rows["values"].T[ranking.objectives :], strict=False)
    genes = np.ascontiguousarray(rows["genes"])
    return Source(
        points=run.space.decode(genes, batch=True),
        values=values,
        scenarios=_places_of(run.scenarios, plan)[rows["repeat"] // job["repeats"]],
        has_failed=rows["outcome"] != Outcome.SUCCESS,
        seconds=rows["seconds"],
        job=version_1.comparable_job(job, new_job) if run.is_version_1 else job,
        space=run.space,
        genes=genes,
    )


def _with_answer(run: StoredRun, rows: Table) -> Table:
    """The record has only a sample of cheap evaluations, which may lack the best."""
    rows = {name: rows[name] for name in ("genes", "values", "constraints", "repeat", "outcome", "seconds")}
    progress = run.saved_progress()
    if not progress.has_answer or run.scenarios or run.job["noisy"]:
        return rows
    genes, values = (progress.front.genes, progress.front.values) if progress.front else progress.witness
    genes, values = np.atleast_2d(genes, values)
    recorded = set(map(np.ndarray.tobytes, rows["genes"]))
    is_new = np.array([genome.tobytes() not in recorded for genome in genes])
    blank = {name: np.zeros((is_new.sum(), *column.shape[1:]), column.dtype) for name, column in rows.items()}
    blank["constraints"][:] = blank["seconds"][:] = np.nan
    return joined([rows, blank | {"genes": genes[is_new], "values": values[is_new]}])


def _places_of(earlier: tuple[Mapping[str, str], ...], plan: Plan) -> Array:
    """A run with no scenarios counts as one with the first."""
    if not earlier:
        return np.zeros(1, np.int64)
    if not plan.scenarios:
        raise InputError("it has scenarios, and this run has none; give at least one of them")
    places = {scenario.describe()["digest"]: place for place, scenario in enumerate(plan.scenarios)}
    return np.array([places.get(scenario["digest"], NO_SCENARIO) for scenario in earlier])
