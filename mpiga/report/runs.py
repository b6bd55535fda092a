"""Which figures a run gets."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from mpiga import tables
from mpiga.arrays import Table
from mpiga.errors import InputError, notices
from mpiga.population import evaluated_genes
from mpiga.report import points, progress, schemata, torus
from mpiga.report.style import Exhibit, plain
from mpiga.result import Result
from mpiga.run.loading import result_of
from mpiga.spaces import BinaryCoded, Box, Space
from mpiga.status import status_of
from mpiga.storage import folder, logbook
from mpiga.storage.format import Stored
from mpiga.theory import tracked, unmet_assumptions
from mpiga.watching import is_interactive, setting_rows, status_rows

_MOST_GENES = 2**22  # that are decoded


def contents(path: Path) -> dict[str, Any]:
    status = status_of(path)
    if is_interactive(status):
        raise InputError(f"{path} holds an interactive run, which has no values to draw; `mpiga run` reopens it")
    with closing(folder.read(path)) as stored:
        exhibits, snapshots = list(_exhibits(stored, result_of(stored))), stored.tree.get("snapshots", {})
    frames = torus.animation(snapshots) if "patch" in snapshots else []
    return {"result": status_rows(status), "settings": setting_rows(status), "error": status["error"]} | {
        "exhibits": exhibits,
        "frames": frames,
    }


def _exhibits(stored: Stored, result: Result) -> Iterator[Exhibit]:
    job, snapshots, space = stored.job, stored.tree.get("snapshots", {}), Space.described(stored.job["space"])
    goals = [goal or job["goal"] for goal in (job["objectives"] or {"": None}).values()]
    label = f"{plain(result.objectives[0]) if job['objectives'] else 'Objective'} ({goals[0]}d)"
    shape, is_single = job["model"].get("shape"), len(goals) == 1
    if is_single or len(result.history["generation"]):
        yield progress.convergence(result, label, skips_first=_first(job["algorithm"])["kind"] == "eax")
    if not is_single:
        last = stored.population[:: 1 + len(stored.population) // 2000].get("values", result.fun[:0])
        yield points.front(result, last, goals)
    if is_single and (cities := stored.tree.get("problem", {}).get("cities")) is not None:
        yield points.tour(cities, result)
    if "patch" in snapshots:
        yield torus.neighborhoods(snapshots, shape)
    if shape and len(stored.population):
        down, across = (-(-side // torus.MOST_PIXELS) for side in shape)
        values = np.concatenate([part[:, 0] for part in stored.population.column("values")])
        yield torus.fitness_map(values.reshape(shape)[::down, ::across], shape, label, goals[0])
    if "islands" in snapshots:
        yield progress.islands(snapshots, label, len(stored.population) // _first(job["algorithm"])["population"])
    if snapshots:
        yield progress.diversity(snapshots)
    if result.census:
        yield schemata.against_bound(tracked(result), unmet_assumptions(result))
    if isinstance(space, Box | BinaryCoded) and len(space.varied) and (found := _evaluated(stored, space)):
        some, source = found
        genes = tables.of_points(space.decode(some["genes"], batch=True), {}, {})
        x = result.x if isinstance(result.x, dict) else dict(zip(genes, np.ravel(result.x), strict=False))
        yield points.parameters(
            genes, some["values"][:, 0], x | {"": result.fun} if is_single else {}, space, label, source
        )
    if stored.tree.get("time"):
        yield progress.time_spent(stored.tree["time"])


def _first(algorithms: Any) -> Any:
    return algorithms[0] if isinstance(algorithms, list) else algorithms


def _evaluated(stored: Stored, space: Space) -> tuple[Table, str] | None:
    """Some points and their values: from the log, or else from the population."""
    like, most = (
        {"genes": space.blank(0), "values": np.empty((0, stored.job["layout"]["values"]))},
        _MOST_GENES // space.size + 1,
    )
    try:
        table, source = logbook.read(stored.path.parent, stored.tree.get("log", {}), like), "the log of evaluations"
    except InputError as error:
        notices.warning("%s", error)
        table = like
    if not len(table["genes"]):
        table, source = stored.population[:: 1 + len(stored.population) // min(most, 4000)], "the last population"
    if not table or not np.isfinite(table["values"][:, 0]).any():
        return None
    rows = slice(None, None, 1 + len(table["genes"]) // most)
    return {
        "genes": np.ascontiguousarray(evaluated_genes(table)[rows]),
        "values": table["values"][rows],
    }, source
