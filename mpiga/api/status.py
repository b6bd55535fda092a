"""How a run stands, for those who watch it."""

import json
import time
from pathlib import Path
from typing import Any

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.hypervolume import hypervolume_of_result
from mpiga.core.margins import stored_constraints, stored_outputs
from mpiga.core.on_bounds import on_bounds
from mpiga.run.result import FACTS, plain
from mpiga.run.stored_run import StoredRun, reading
from mpiga.storage import folder


def status_of(path: Path) -> dict[str, Any]:
    """The result so far and more, in plain types. `status` is running, finished, stopped, killed or failed."""
    is_live = folder.is_live(path)
    error = path / folder.ERROR
    cause = error.read_text(encoding="utf-8").strip() if error.is_file() else None
    if cause and not folder.holds_run(path) and not is_live:
        raise InputError(f"the run in {path} failed before its first checkpoint:\n{cause}")
    with reading(path) as run:
        summary = _summary(run)
    facts = run.facts
    times = run.checkpoint.tree.get("time", {}) if run.checkpoint else {}
    status = "running" if is_live else "failed" if cause else _last_status(run)
    progress = 1.0 if status == "finished" else facts.get("progress") or None
    age = time.time() - facts["saved"] if progress and is_live and facts["status"] == "running" else 0.0
    seconds = {name: column.sum() for name, column in times.items() if name != "rank"}
    whole = sum(seconds.values())
    return summary | {
        "saved": facts["saved"],
        "output": str(path),
        "status": status,
        "progress": progress,
        "seconds_left": max(summary["seconds"] * (1 / progress - 1) - age, 0.0) if progress else None,
        "ranks": len(times["rank"]) if times else None,
        "time": {name: part / whole for name, part in seconds.items() if whole},
        "job": run.job,
        "accepted_changes": run.manifest.accepted_changes,
        "reused": run.manifest.reused,
        "error": cause,
    }


def _summary(run: StoredRun) -> dict[str, Any]:
    if not (run.checkpoint and run.is_finished):
        from mpiga.run.loading import result_of  # It is slow to import, and the record may have more to tell.

        result = result_of(run)
        return with_hypervolume(result.summary(), result.reference_point, run.job)
    best = run.checkpoint.tree["best"]
    x = json.loads(best["x"][0]) if run.job["space"]["kind"] == "parameters" else best["x"]
    summary = {"x": x, "fun": best["fun"], "stderr": best.get("stderr")} | {name: run.facts[name] for name in FACTS}
    summary = plain(summary | stored_constraints(run.job, best) | {"outputs": stored_outputs(run.job, best)})
    summary["on_bounds"] = on_bounds(run.job["space"], x)
    return with_hypervolume(summary, run.checkpoint.tree.get("reference_point"), run.job)


def with_hypervolume(summary: dict[str, Any], reference_point: Array | None, job: dict[str, Any]) -> dict[str, Any]:
    """A result's summary, with these two facts if the run has them."""
    if reference_point is None:
        return summary
    return summary | {
        "hypervolume": hypervolume_of_result(np.array(summary["fun"]), summary["violation"], reference_point, job),
        "reference_point": dict(zip(job["objectives"], reference_point.tolist(), strict=True)),
    }


def _last_status(run: StoredRun) -> str:
    """A session that ends in an orderly way clears `started`, though it may have had nothing to save."""
    if run.manifest.is_fruitless:
        return "failed"
    if run.manifest.started and not run.is_finished:
        return "killed"
    if not run.checkpoint:
        return "killed" if run.is_version_1 else "stopped"
    status = str(run.facts["status"])
    if status == "finished" and not run.is_finished:
        return "stopped"
    return "killed" if status == "running" else status
