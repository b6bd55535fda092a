"""Instance files against their published optima, on two ranks: TSPLIB by default, the others by the example jobs."""

import csv
import json
import os
import statistics
import tempfile
from pathlib import Path

import numpy as np
import ours
from tables import header, medians, row

ROOT = Path(__file__).parents[2]
DATA = Path(os.environ.get("MPIGA_DATA", ROOT.parent / "shared" / "data"))
JOBS = {"qaplib": "qap", "satlib": "maxsat", "knapsack": "knapsack"}
SECONDS = {"pr1002.tsp": 5, "pr2392.tsp": 10}  # for these, only the optimum counts


def _optima(*folders):
    with (DATA / "optima.csv").open() as file:
        return {r["file"]: float(r["optimum"]) for r in csv.DictReader(file) if r["file"].startswith(folders)}


def _solve_all(cases):
    """Ten seeds of each, in one MPI job. Returns the value and the search time of each run."""
    return json.loads(ours.output([__file__, json.dumps(cases)], 2, timeout=7200))


def _table(title, cases, optima):
    header(title, "Goal", "Seeds of 10 that reach it", "Median seconds", "Longest", "Worst gap")
    for (name, (_, _, tolerance, limit)), runs in zip(cases.items(), _solve_all(list(cases.values())), strict=True):
        gaps, seconds = [abs(value / optima[name] - 1) for value, _ in runs], [time for _, time in runs]
        reached = sum(gap <= tolerance + 1e-12 and time <= limit for gap, time in zip(gaps, seconds, strict=True))
        goal = f"{f'{tolerance:.2%}' if tolerance else 'optimal'} in {limit} s"
        times = (f"{time:.2f}" for time in (statistics.median(seconds), max(seconds)))
        row(name.partition("/")[2], goal, str(reached), *times, f"{max(gaps):.3%}")


def tours():
    optima, cases = _optima("tsplib"), {}
    for name, optimum in optima.items():
        tolerance, limit = (0, SECONDS[Path(name).name]) if Path(name).name in SECONDS else (0.0005, 10)
        stop = [f"stop.target={optimum * (1 + tolerance)}", f"stop.seconds={limit}"]
        cases[name] = str(DATA / name), stop, tolerance, limit
    _table("TSPLIB", cases, optima)


def tour_speed():
    def run(path, generations, ranks):
        options = ["--seed", 1, "--json", "--set", f"stop.generations={generations}"]
        with tempfile.TemporaryDirectory() as folder:
            return json.loads(ours.output(["-m", "mpiga", "run", path, "-o", Path(folder, "run"), *options], ranks))

    header("Seconds of search", "Generations", "One rank", "Two ranks", "Speed-up")
    with tempfile.TemporaryDirectory() as folder:
        cities = np.random.default_rng(1).integers(10**6, size=(20_000, 2))
        lines = (f"{number} {x} {y}\n" for number, (x, y) in enumerate(cities, 1))
        large = Path(folder, "20,000 random cities.tsp")
        large.write_text(f"DIMENSION: 20000\nEDGE_WEIGHT_TYPE: EUC_2D\nNODE_COORD_SECTION\n{''.join(lines)}")
        for path, generations in ((DATA / "tsplib/pr1002.tsp", 120), (DATA / "tsplib/pr2392.tsp", 240), (large, 30)):
            one, two = medians(*(lambda r=r, p=path, g=generations: run(p, g, r)["seconds"] for r in (1, 2)))
            row(path.stem, str(generations), f"{one:.2f}", f"{two:.2f}", f"{one / two:.2f} x")


def examples():
    optima, cases = _optima(*JOBS), {}
    for name, optimum in optima.items():
        (file, _, number), job = name.partition("#"), JOBS[name.partition("/")[0]]
        target = optimum * (1.005 if job == "qap" else 0.995)
        changes = [f"problem.file={DATA / file}", f"stop.target={target}", *[f"problem.args={number}"] * bool(number)]
        cases[name] = str(ROOT / "jobs" / job / "job.toml"), changes, 0.005, 30
    _table("Example jobs", cases, optima)


if __name__ == "__main__":
    import dataclasses
    import sys

    from mpiga.job import load_job
    from mpiga.run.options import Options
    from mpiga.run.session import solve

    found = []
    for job, changes, *_ in json.loads(sys.argv[1]):
        task = load_job(Path(job), changes)
        tasks = [dataclasses.replace(task, plan=task.plan.seeded(seed)) for seed in range(10)]
        results = [solve(lambda task=task: task, Options(output=False)) for task in tasks]
        found.append([(result.fun, result.seconds) for result in results])
    if results[0].is_root:
        print(json.dumps(found))
