"""The default for several objectives beside pymoo's algorithms.

A figure is the IGD+ of all feasible points that a run has evaluated, with objectives scaled to the true front's range.
"""

import functools
import warnings
from concurrent.futures import ProcessPoolExecutor

import moocore
import numpy as np
from tables import header, row

import mpiga

CASES = [
    *[(name, 2) for name in ("zdt1", "zdt3", "zdt6")],
    *[(name, 3) for name in ("dtlz1", "dtlz2", "convex_dtlz2")],
    *[(name, 5) for name in ("dtlz1", "dtlz2", "dtlz3")],
    ("dtlz2", 8),
]
CONSTRAINED_CASES = [("truss2d", 2), ("welded_beam", 2), ("bnh", 2), ("carside", 3)]
PARTITIONS = {2: 99, 3: 12, 5: 5, 8: 3}
FIRST_SEED = 11


def ours(factor, problem, evaluations, seed):
    """The first objective is multiplied by the factor."""

    def objective(X):
        values = np.column_stack(problem.evaluate(X, return_values_of=["F", "G"]))
        values[:, 0] *= factor
        return values

    settings = {"objectives": problem.n_obj, "constraints": problem.n_ieq_constr or None, "output": False}
    space = mpiga.Reals(np.c_[problem.xl, problem.xu])
    mpiga.minimize(objective, space, batch=True, stop=mpiga.Stop(evaluations=evaluations), seed=seed, **settings)


def pymoos(name, problem, evaluations, seed):
    from pymoo.algorithms.moo import age2, nsga3, rvea
    from pymoo.optimize import minimize
    from pymoo.util.ref_dirs import get_reference_directions

    directions = get_reference_directions("das-dennis", problem.n_obj, n_partitions=PARTITIONS[problem.n_obj])
    if name == "age":
        minimize(problem, age2.AGEMOEA2(100), ("n_eval", evaluations), seed=seed)
    else:
        algorithm = nsga3.NSGA3 if name == "nsga3" else rvea.RVEA
        minimize(problem, algorithm(directions), ("n_gen", -(-evaluations // len(directions))), seed=seed)


SOLVERS = {
    "`front_search`": functools.partial(ours, 1),
    "With one objective times a million": functools.partial(ours, 1e6),
    "AGE-MOEA2": functools.partial(pymoos, "age"),
    "NSGA-III": functools.partial(pymoos, "nsga3"),
    "RVEA": functools.partial(pymoos, "rvea"),
}


def evaluated(case, evaluations, run):
    """The undominated points among the feasible ones that a solver has evaluated with a seed."""
    problem = problem_of(case)
    seen = []
    problem.callback = lambda X, out: seen.append(np.column_stack([out["F"], out["G"]] if "G" in out else [out["F"]]))
    with warnings.catch_warnings(action="ignore"):
        SOLVERS[run[0]](problem, evaluations, run[1])
    objectives, constraints = np.hsplit(np.vstack(seen)[:evaluations], [problem.n_obj])
    return moocore.filter_dominated(objectives[(constraints <= 0).all(axis=1)])


def problem_of(case):
    from pymoo.problems import get_problem

    return get_problem(case[0], **({"n_obj": case[1]} if "dtlz" in case[0] else {}))


def true_front(case):
    """Its directions are not those that a peer aims along."""
    directions = np.random.default_rng(0).dirichlet(np.ones(case[1]), 2000)
    return problem_of(case).pareto_front(directions if case[1] > 2 else 2000)


def table(pool, cases, evaluations, seeds):
    header(f"IGD+ after {evaluations:,} evaluations", *SOLVERS)
    runs = [(solver, FIRST_SEED + seed) for solver in SOLVERS for seed in range(seeds)]
    rows = []
    for case in cases:
        fronts = list(pool.map(functools.partial(evaluated, case, evaluations), runs))
        # Where the true front is not known, the best that any of the runs has found stands in for it.
        best = true_front(case) if case in CASES else moocore.filter_dominated(np.vstack(fronts))
        scale = np.ptp(best, axis=0)
        distances = [moocore.igd_plus(front / scale, ref=best / scale) for front in fronts]
        rows.append(np.log(distances).reshape(-1, seeds).mean(axis=1))
        row(f"{case[0]}, {case[1]} objectives", *(f"{distance:.2g}" for distance in np.exp(rows[-1])))
    row("Geometric mean", *(f"{distance:.3g}" for distance in np.exp(np.mean(rows, axis=0))))


def many_objectives():
    with ProcessPoolExecutor() as pool:
        table(pool, CASES, 2000, 3)
        table(pool, CASES, 30_000, 2)
        table(pool, CONSTRAINED_CASES, 1000, 3)
