"""NSGA-II beside pymoo's, on pymoo's own test functions and with its hypervolume."""

import statistics
import time

import numpy as np
from tables import figure, header, row

import mpiga

POPULATION, EVALUATIONS, SEEDS = 100, 25_000, range(1, 6)


def fronts():
    from pymoo.algorithms.moo.nsga2 import NSGA2
    from pymoo.indicators.hv import HV
    from pymoo.optimize import minimize
    from pymoo.problems import get_problem

    header("Hypervolume", "pymoo", "Our last population", "Our front", "Times faster")
    for name in ("zdt1", "zdt2", "zdt3", "zdt4", "zdt6", "dtlz2"):
        problem = get_problem(name)
        volume = HV(ref_point=np.full(problem.n_obj, 1.1))

        def objective(X, problem=problem):
            problem._evaluate(X, out := {})
            return out["F"]

        def ours(seed, problem=problem, objective=objective):
            space, stop = np.c_[problem.xl, problem.xu], mpiga.Stop(evaluations=EVALUATIONS)
            algorithm = mpiga.NSGA2(POPULATION)
            return mpiga.minimize(
                objective, space, objectives=problem.n_obj, batch=True, algorithm=algorithm, stop=stop, seed=seed
            )

        ours(0)
        runs = []
        for seed in SEEDS:
            start = time.perf_counter()
            theirs = minimize(problem, NSGA2(POPULATION), ("n_eval", EVALUATIONS), seed=seed)
            middle = time.perf_counter()
            result = ours(seed)
            speed = (middle - start) / (time.perf_counter() - middle)
            runs.append((volume(theirs.F), volume(result.population_fun), volume(result.fun), speed))
        peer, last, front, speed = map(statistics.median, zip(*runs, strict=True))
        row(name.upper(), f"{peer:.4f}", *(f"{v:.4f} ({v / peer - 1:+.1%})" for v in (last, front)), figure(speed))
