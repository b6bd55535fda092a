"""Optimizers with their default settings. Each minimizes `f` over reals in [-5, 5], or bits, until `f` raises."""

import itertools
import warnings

import numpy as np

ENDLESS = 10**9


def mpiga(f, size, seed, bits=False):
    import mpiga

    space = mpiga.Bits(size) if bits else [(-5, 5)] * size
    mpiga.minimize(f, space, algorithm="portfolio", stop=mpiga.Stop(evaluations=ENDLESS), seed=seed, output=False)


def pymoo_ga(f, size, seed, bits=False):
    from pymoo.algorithms.soo.nonconvex.ga import GA
    from pymoo.core.problem import Problem
    from pymoo.operators.crossover.pntx import TwoPointCrossover
    from pymoo.operators.mutation.bitflip import BitflipMutation
    from pymoo.operators.sampling.rnd import BinaryRandomSampling
    from pymoo.optimize import minimize

    class Wrapped(Problem):
        def _evaluate(self, points, out):
            out["F"] = np.array([f(x) for x in (points.astype(int) if bits else points)])

    binary = {"sampling": BinaryRandomSampling(), "crossover": TwoPointCrossover(), "mutation": BitflipMutation()}
    problem = Wrapped(size, xl=0, xu=1, vtype=bool) if bits else Wrapped(size, xl=-5, xu=5)
    minimize(problem, GA(**binary) if bits else GA(), ("n_eval", ENDLESS), seed=seed)


def _pygmo(name):
    def run(f, size, seed):
        import pygmo

        class Wrapped:
            def fitness(self, x):
                return [f(x)]

            def get_bounds(self):
                return [-5] * size, [5] * size

        algorithm = pygmo.algorithm(getattr(pygmo, name)(gen=10**6, seed=seed))
        algorithm.evolve(pygmo.population(Wrapped(), 50, seed=seed))

    return run


def scipy_de(f, size, seed):
    from scipy.optimize import differential_evolution

    differential_evolution(f, [(-5, 5)] * size, maxiter=ENDLESS, tol=0, rng=seed)


def ipop_cma_es(f, size, seed):
    import cma

    rng, options = np.random.default_rng(seed), {"bounds": [-5, 5], "seed": seed, "verbose": -9}
    cma.fmin2(f, lambda: rng.uniform(-4, 4, size), 2, options, restarts=9)


OPTIMIZERS = {
    "mpiga": mpiga,
    "pygmo `sga`": _pygmo("sga"),
    "pymoo GA": pymoo_ga,
    "pygmo `de`": _pygmo("de"),
    "pygmo `sade`": _pygmo("sade"),
    "SciPy DE": scipy_de,
    "IPOP-CMA-ES": ipop_cma_es,
}


class Spent(BaseException):
    pass


def run(name, f, size, seed, **options):
    """One that ends by itself is started again."""
    with warnings.catch_warnings(action="ignore"):
        try:
            for start in itertools.count():
                OPTIMIZERS[name](f, size, seed + 10**6 * start, **options)
        except Spent:
            return
