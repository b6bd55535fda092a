"""`mpiga evaluate`"""

from pathlib import Path
from typing import Any

import numpy as np

from mpiga.cli.run import solve_with_progress
from mpiga.core import tables
from mpiga.core.arrays import Table
from mpiga.core.display import format_columns, print_json
from mpiga.core.errors import RunError
from mpiga.evaluation.noting import RETURNED_NAN
from mpiga.job import make_task, read_job
from mpiga.run.given_points import NO_SEARCH, evaluation_of
from mpiga.run.options import Options
from mpiga.run.plan import Task
from mpiga.run.record_tables import search_rows
from mpiga.run.result import Result
from mpiga.run.stored_run import reading
from mpiga.storage.kept_files import POINTS, point_folder
from mpiga.storage.rows import Outcome, taken

_SHOWN_POINTS = 20
_SHOWN_GENES = 12


def evaluate_job(
    path: Path,
    overrides: list[str],
    points: Path | None,
    sample: int | None,
    options: Options,
    *,
    keep_files: bool,
    as_json: bool,
) -> None:
    def load() -> Task:
        task = make_task(read_job(path, overrides) | NO_SEARCH, path)
        return evaluation_of(task, points, sample, keep_files=keep_files)

    try:
        result = solve_with_progress(load, options, as_json=as_json)
    except RunError as error:
        have_all_failed = error.result and error.result.failures == error.result.settings["algorithm"]["population"]
        if have_all_failed:
            _print(error.result, as_json=as_json)
        raise
    _print(result, as_json=as_json)


def _print(result: Result, *, as_json: bool) -> None:
    if not result.is_root:
        return
    table = _table(result)
    count = len(next(iter(table.values())))
    if as_json:
        print_json({"points": table, "failures": result.failures, "seed": result.seed, "output": str(result.output)})
        return
    genes = list(tables.of_points(result.population, {}, {}))
    hidden = set(genes) if len(genes) > _SHOWN_GENES else set()
    print(
        format_columns({name: column[:_SHOWN_POINTS].tolist() for name, column in table.items() if name not in hidden})
    )
    failures = f", of which {result.failures:,} failed" * bool(result.failures)
    print(f"\n{count:,} point{'s' * (count > 1)}{failures}, in {result.output}")
    if hidden or count > _SHOWN_POINTS:
        print(f"The table is shortened; --json or `mpiga export {result.output} population` prints all of it.")


def _table(result: Result) -> Table:
    """A row for each point, with why it failed and where its files are, if any point has those."""
    assert result.output
    values = result.table("population")
    slots = range(len(next(iter(values.values()))))
    more: list[tuple[str, Any]] = []
    if (result.output / POINTS).is_dir():
        folders = (point_folder(result.output, slot) for slot in slots)
        more.append(("files", np.array([str(folder) if folder.is_dir() else "" for folder in folders])))
    if result.failures:
        causes = _causes(result.output)
        more.append(("cause", np.array([causes.get(slot, "") for slot in slots])))
    return tables.of_points(values, {"point": np.array(slots) + 1}, dict(more))


def _causes(path: Path) -> dict[int, str]:
    with reading(path) as run:
        rows = search_rows(run, run.record.whole())
    failed = taken(rows, rows["outcome"] == Outcome.FAILURE)
    causes = (cause.decode(errors="ignore") or RETURNED_NAN for cause in failed["cause"])
    return dict(zip(failed["slot"].tolist(), causes, strict=True))
