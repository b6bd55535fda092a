"""`mpiga sweep`, and `mpiga show` for a study."""

import math
import sys
import time
from pathlib import Path

import numpy as np

from mpiga.cli.startup import loading_libraries
from mpiga.core.display import format_rows, print_json
from mpiga.core.errors import notices
from mpiga.parallel.launch import is_first_process
from mpiga.study.results import Study

_QUIET_SECONDS = 5


def run_sweep(path: Path, overrides: list[str], output: Path | None, *, keep_values: bool) -> int:
    """Returns the exit status."""
    with loading_libraries():
        from mpiga.core.jit import warm_up
        from mpiga.study.runner import sweep

        warm_up()
    home, last = output or Path("runs", path.stem), time.monotonic()

    def tell(begun: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last > _QUIET_SECONDS:
            last = time.monotonic()
            print(f"{begun / total:4.0%}  run {begun:,} of {total:,}", file=sys.stderr, flush=True)

    outcomes = sweep(path, overrides, home, tell, keep_values=keep_values)
    if is_first_process():
        words = {"kept": "kept from before", "finished": "finished", "failed": "failed", "stopped": "left for a rerun"}
        notices.warning("%s", ", ".join(f"{outcomes[name]} {word}" for name, word in words.items() if outcomes[name]))
        if not outcomes["stopped"]:  # there may be no time
            show_study(home, as_json=False)
    return 75 if outcomes["stopped"] else 1 if outcomes["failed"] else 0


def show_study(path: Path, *, as_json: bool) -> None:
    study = Study.read(path)
    if as_json:
        print_json({name: column.tolist() for name, column in study.table().items()})
        return
    print(f"{study.finished:,} of {study.planned:,} runs have finished; `mpiga report {path}` compares them")
    for problem in study.problems:
        heading = problem.obstacle or f"the median {problem.measure} after {problem.budget:,} evaluations"
        print(f"\n{problem.name}: {heading}")
        rows = {}
        for setting, runs in () if problem.obstacle else problem.runs.items():
            if runs:
                reached = sum(run.cost_to_target < math.inf for run in runs)
                success = f"; {reached} reached the target" * (runs[0].target is not None)
                infeasible = sum(run.facts["violation"] > 0 for run in runs)
                misses = f"; {infeasible} found no feasible point" * bool(infeasible)
                rows[f"  {setting}"] = f"{np.median(problem.values(setting)):.6g} in {len(runs)} runs{success}{misses}"
        print(format_rows(rows, max(map(len, rows), default=0) + 2))
        if problem.note:
            print(f"  {problem.note}")
