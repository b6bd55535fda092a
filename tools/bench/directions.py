"""NSGA-III beside pymoo's, with the same reference directions and the populations of Deb and Jain (2014)."""

import time

import moocore
import numpy as np
from tables import figure, header, row

import mpiga
from mpiga.core.pareto.directions import reference_directions

POPULATIONS = {3: 92, 5: 212, 8: 156}
GENERATIONS = {"dtlz1": {3: 400, 5: 600, 8: 750}, "dtlz2": {3: 250, 5: 350, 8: 500}, "dtlz3": {3: 1000, 5: 1000}}
SEEDS = range(1, 6)


def directions():
    from pymoo.problems import get_problem

    header("IGD", "Objectives", "Generations", "pymoo", "Ours", "Times faster")
    for name, cases in GENERATIONS.items():
        for count, generations in cases.items():
            problem = get_problem(name, n_obj=count)
            peer, ours, speed = np.median([_compared(problem, generations, seed) for seed in SEEDS], axis=0)
            row(name.upper(), str(count), f"{generations:,}", f"{peer:.4f}", f"{ours:.4f}", figure(speed))


def _compared(problem, generations, seed):
    from pymoo.algorithms.moo.nsga3 import NSGA3
    from pymoo.optimize import minimize

    population = POPULATIONS[problem.n_obj]
    lines = reference_directions(problem.n_obj, population)
    settings = {"objectives": problem.n_obj, "algorithm": mpiga.NSGA3(population), "stop": mpiga.Stop(generations - 1)}
    start = time.perf_counter()
    theirs = minimize(problem, NSGA3(lines, population), ("n_gen", generations), seed=seed)
    middle = time.perf_counter()
    ours = mpiga.minimize(problem.evaluate, np.c_[problem.xl, problem.xu], batch=True, seed=seed, **settings)
    speed = (middle - start) / (time.perf_counter() - middle)
    targets = problem.pareto_front(lines)
    return moocore.igd(theirs.pop.get("F"), ref=targets), moocore.igd(ours.population_fun, ref=targets), speed
