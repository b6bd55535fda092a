"""What `reuse` saves after a bound is widened or a specification is tightened, and what it costs."""

import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import ioh
import numpy as np
from tables import header, row

import mpiga

FUNCTIONS = (1, 2, 6, 8, 9, 10, 11, 12, 13, 14)  # These are BBOB's with one optimum, but for the flat and the sloped.
INSTANCES = range(51, 54)
GENES = 8
FIRST_NIGHT = 1000
BUDGET = 4000
PRECISION = 1e-3


def counts(case):
    """The evaluations to the new optimum, with and without the first run."""
    change, function, instance = case
    problem = ioh.get_problem(function, instance, GENES)
    best = problem.optimum.x

    def solve(is_first, **keywords):
        bounds = np.tile([-5.0, 5.0], (GENES, 1))
        if change == "bound":  # It cuts the optimum off at first.
            bounds[0, 1] = best[0] - 0.5 if is_first else 5
            return mpiga.minimize(lambda x: problem(x), mpiga.Reals(bounds), **keywords)
        limits = {"sum": f"<= {best.sum() - (0.5 if is_first else 1.5)}"}
        return mpiga.minimize(lambda x: (problem(x), x.sum()), mpiga.Reals(bounds), constraints=limits, **keywords)

    long_run = {"stop": mpiga.Stop(evaluations=BUDGET), "output": False, "seed": 0}
    least = problem.optimum.y if change == "bound" else solve(False, **long_run).fun
    stop = mpiga.Stop(evaluations=BUDGET, target=least + PRECISION * max(least - problem.optimum.y, 1))
    with tempfile.TemporaryDirectory() as home:
        first = solve(True, stop=mpiga.Stop(evaluations=FIRST_NIGHT), seed=instance, output=home)
        settings = {"stop": stop, "seed": instance + 1, "output": False}
        return solve(False, reuse=first, keep_values=True, **settings).nfev, solve(False, **settings).nfev


def seconds_to_start(rows):
    space = {f"x{gene}": (-5, 5) for gene in range(10)}

    def objective(p):
        return sum(value * value for value in p.values())

    def timed(**keywords):
        start = time.perf_counter()
        mpiga.minimize(objective, space | {"x0": (-6, 6)}, stop=mpiga.Stop(evaluations=32), **keywords)
        return time.perf_counter() - start

    with tempfile.TemporaryDirectory() as home:
        points = np.random.default_rng(0).uniform(-5, 5, (rows, 10))
        table = Path(home, "points.csv")
        titles = ",".join([*space, "fun"])
        np.savetxt(table, np.c_[points, (points**2).sum(axis=1)], delimiter=",", header=titles, comments="")
        timed(output=Path(home, "warm"))
        plain = timed(output=Path(home, "plain"))
        from_table = timed(output=Path(home, "table"), reuse=table)
        space["x1"] = (-7, 7)
        return from_table - plain, timed(output=Path(home, "run"), reuse=Path(home, "table")) - plain


def reuse():
    header("Change", "Median evaluations with `reuse`", "Without", "Median ratio")
    with ProcessPoolExecutor() as pool:
        for change in ("bound", "specification"):
            cases = [(change, function, instance) for function in FUNCTIONS for instance in INSTANCES]
            found = np.array(list(pool.map(counts, cases)))
            row(
                change, *(f"{count:.0f}" for count in np.median(found, axis=0)), f"{np.median(np.divide(*found.T)):.2f}"
            )
    header("Rows", "Seconds added by a CSV file", "By a run folder")
    for rows in (10_000, 100_000):
        row(f"{rows:,}", *(f"{seconds:.1f}" for seconds in seconds_to_start(rows)))
