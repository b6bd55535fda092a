"""The record of evaluations as the tables that users see."""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np

from mpiga.core import tables
from mpiga.core.arrays import Table
from mpiga.run.stored_run import StoredRun, objective_names, reading
from mpiga.storage.rows import Outcome, Purpose, taken


def table_of(path: Path, name: str) -> Table:
    """`evaluations` has the calls that the search rests on. `record` has all, of any purpose, outcome or version."""
    with reading(path) as run:
        return _table(run, run.record.whole(), name)


def held_in_memory(path: Path) -> Callable[[str], Table]:
    """For a folder that is about to be removed."""
    with reading(path) as run:
        return functools.partial(_table, run, run.record.whole())


def search_rows(run: StoredRun, rows: Table) -> Table:
    """The run's own calls, and those that it has reused."""
    is_valid = (rows["version"] == run.manifest.version) & (rows["outcome"] != Outcome.VOID)
    return taken(rows, is_valid & np.isin(rows["purpose"], (Purpose.SEARCH, Purpose.REUSED)))


def _table(run: StoredRun, rows: Table, name: str) -> Table:
    if name == "evaluations":
        rows = search_rows(run, rows)
    before = {"evaluation": rows["evaluation"], "generation": rows["generation"]}
    after = tables.of_values(rows["values"], objective_names(run.job), run.ranking.limits, run.ranking.outputs)
    # A run of format version 1 has its constraints only here, and not among its values.
    is_summed = run.ranking.constrained and not run.ranking.limits
    more = [*zip(run.record.layout.constraints, rows["constraints"].T, strict=True)] if is_summed else []
    scenario, repeat = np.divmod(rows["repeat"], run.job["repeats"])
    if run.scenarios:
        more.append(("scenario", np.array([each["name"] for each in run.scenarios])[scenario]))
    if run.job["repeats"] > 1:
        more.append(("repeat", repeat))
    more += [
        ("outcome", _names(Outcome)[rows["outcome"]]),
        ("cause", np.strings.decode(rows["cause"], "utf-8", "ignore")),
        ("seconds", rows["seconds"].astype(np.float64)),
        ("rank", rows["rank"]),
    ]
    if run.manifest.reused:
        more.append(("reused", rows["purpose"] == Purpose.REUSED))
    if name == "record":
        more += [
            ("purpose", _names(Purpose)[rows["purpose"]]),
            ("version", rows["version"]),
            ("session", rows["session"]),
        ]
    points = run.space.decode(np.ascontiguousarray(rows["genes"]), batch=True)
    return tables.of_points(points, before, tables.extended(after, more))


def _names(enumeration: type[Outcome | Purpose]) -> np.ndarray:
    return np.array([member.name.lower() for member in enumeration])
