"""Which figures a run gets."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mpiga.api.status import status_of
from mpiga.api.watching import is_interactive, setting_rows, status_rows
from mpiga.core import tables
from mpiga.core.arrays import Table, Tree
from mpiga.core.errors import InputError, notices
from mpiga.core.margins import margins_in, tightest
from mpiga.core.population import evaluated_genes
from mpiga.report import points, progress, schemata, torus
from mpiga.report.style import Exhibit, plain
from mpiga.run.loading import result_of
from mpiga.run.record_tables import search_rows
from mpiga.run.stored_run import StoredRun, reading
from mpiga.spaces import BinaryCoded, Box
from mpiga.storage.format import LongTable
from mpiga.theory import tracked, unmet_assumptions

_MOST_GENES = 2**22  # that are decoded
_MOST_CONSTRAINTS = 40


def contents(path: Path) -> dict[str, Any]:
    status = status_of(path)
    if is_interactive(status):
        raise InputError(f"{path} holds an interactive run, which has no values to draw; `mpiga run` reopens it")
    with reading(path) as run:
        tree = run.checkpoint.tree if run.checkpoint and not run.is_outdated else {}
        exhibits = list(_exhibits(run, tree))
    snapshots = tree.get("snapshots", {})
    frames = torus.animation(snapshots) if "patch" in snapshots else []
    result = status_rows(status)
    result.pop("constraints", None)  # They have a table of their own.
    margins, other_margins = tightest(margins_in(status), _MOST_CONSTRAINTS)
    return {
        "result": result,
        "settings": setting_rows(status),
        "error": status["error"],
        "margins": margins,
        "other_margins": other_margins,
        "exhibits": exhibits,
        "frames": frames,
    }


def _exhibits(run: StoredRun, tree: Tree) -> Iterator[Exhibit]:
    """`tree` is that of the checkpoint, if the run has one that is up to date."""
    job, space, result, goals = run.job, run.space, result_of(run), run.ranking.goals
    snapshots = tree.get("snapshots", {})
    population = run.checkpoint.population if run.checkpoint and run.has_population else None
    label = f"{plain(result.objectives[0]) if job['objectives'] else 'Objective'} ({goals[0]}d)"
    shape, is_single = job["model"].get("shape"), len(goals) == 1
    if (is_single and len(result.improvements["fun"])) or len(result.history["generation"]):
        yield progress.convergence(result, label, skips_first=_first(job["algorithm"])["kind"] == "eax")
    if not is_single:
        last = population[:: 1 + len(population) // 2000]["values"] if population else result.fun[:0]
        yield points.front(result, last, goals)
    if is_single and (cities := tree.get("problem", {}).get("cities")) is not None:
        yield points.tour(cities, result)
    if "patch" in snapshots:
        yield torus.neighborhoods(snapshots, shape)
    if shape and population:
        down, across = (-(-side // torus.MOST_PIXELS) for side in shape)
        values = np.concatenate([part[:, 0] for part in population.column("values")])
        yield torus.fitness_map(values.reshape(shape)[::down, ::across], shape, label, goals[0])
    if "islands" in snapshots and population:
        yield progress.islands(snapshots, label, len(population) // _first(job["algorithm"])["population"])
    if snapshots:
        yield progress.diversity(snapshots)
    if result.census:
        yield schemata.against_bound(tracked(result), unmet_assumptions(result))
    if isinstance(space, Box | BinaryCoded) and len(space.varied) and (found := _evaluated(run, population)):
        some, source = found
        genes = tables.of_points(space.decode(some["genes"], batch=True), {}, {})
        x = result.x if isinstance(result.x, dict) else dict(zip(genes, np.ravel(result.x), strict=False))
        yield points.parameters(
            genes, some["values"][:, 0], x | {"": result.fun} if is_single else {}, space, label, source
        )
    if tree.get("time"):
        yield progress.time_spent(tree["time"])


def _first(algorithms: Any) -> Any:
    return algorithms[0] if isinstance(algorithms, list) else algorithms


def _evaluated(run: StoredRun, population: LongTable | None) -> tuple[Table, str] | None:
    """Some points and their values: from the record, or else from the population."""
    most = _MOST_GENES // run.space.size + 1
    table, source = {}, "the record of evaluations"
    try:
        table = search_rows(run, run.record.whole())
    except InputError as error:
        notices.warning("%s", error)
    if population and not len(table.get("genes", ())):
        table, source = population[:: 1 + len(population) // min(most, 4000)], "the last population"
    if not table or not np.isfinite(table["values"][:, 0]).any():
        return None
    rows = slice(None, None, 1 + len(table["genes"]) // most)
    return {
        "genes": np.ascontiguousarray(evaluated_genes(table)[rows]),
        "values": table["values"][rows],
    }, source
