"""The same workloads in other libraries. Each function returns evaluations per second."""

import random
import sys
import time

import workloads

POPULATION, BITS, GENES = 1024, 1024, 32


def rate(run, evaluations):
    start = time.perf_counter()
    run()
    return evaluations / (time.perf_counter() - start)


def pymoo(name, generations=25):
    from pymoo.algorithms.soo.nonconvex.ga import GA
    from pymoo.core.problem import Problem
    from pymoo.operators.crossover.pntx import TwoPointCrossover
    from pymoo.operators.crossover.sbx import SBX
    from pymoo.operators.mutation.bitflip import BitflipMutation
    from pymoo.operators.mutation.pm import PM
    from pymoo.operators.sampling.rnd import BinaryRandomSampling
    from pymoo.optimize import minimize

    class Batch(Problem):
        def _evaluate(self, X, out, *args, **kwargs):
            out["F"] = -workloads.onemax(X) if name == "onemax" else workloads.rastrigin(X)

    if name == "onemax":
        problem = Batch(n_var=BITS, n_obj=1, xl=0, xu=1, vtype=bool)
        operators = {
            "sampling": BinaryRandomSampling(),
            "crossover": TwoPointCrossover(prob=0.9),
            "mutation": BitflipMutation(prob=1.0, prob_var=1 / BITS),
        }
    else:
        problem = Batch(n_var=GENES, n_obj=1, xl=-5.12, xu=5.12)
        operators = {"crossover": SBX(prob=0.9, eta=15), "mutation": PM(prob=1.0, prob_var=1 / GENES, eta=20)}
    algorithm = GA(pop_size=POPULATION, eliminate_duplicates=False, **operators)
    return rate(lambda: minimize(problem, algorithm, ("n_gen", generations), seed=1), POPULATION * generations)


def pygmo(name, generations=500):
    import pygmo as pg

    population = pg.population(getattr(pg, name)(GENES), POPULATION, seed=1)
    operators = {"crossover": "sbx", "mutation": "polynomial", "selection": "tournament"}
    sga = pg.sga(gen=generations, cr=0.9, eta_c=15, m=1 / GENES, param_m=20, param_s=2, seed=1, **operators)
    return rate(lambda: pg.algorithm(sga).evolve(population), POPULATION * generations)


def deap(name, generations=15):
    import copy

    import numpy as np
    from deap import algorithms, base, tools

    class Fitness(base.Fitness):
        weights = (1.0 if name == "onemax" else -1.0,)

    class Individual(list):
        def __init__(self, genes, fitness=None):
            super().__init__(genes)
            self.fitness = fitness or Fitness()

    toolbox = base.Toolbox()
    toolbox.register("clone", lambda old: Individual(old, copy.copy(old.fitness)))  # far quicker than its default
    toolbox.register("select", tools.selTournament, tournsize=2)
    if name == "onemax":
        population = [Individual(random.choices((0, 1), k=BITS)) for _ in range(POPULATION)]
        toolbox.register("evaluate", lambda x: (sum(x),))
        toolbox.register("mate", tools.cxTwoPoint)
        toolbox.register("mutate", tools.mutFlipBit, indpb=1 / BITS)
    else:
        population = [Individual(random.uniform(-5.12, 5.12) for _ in range(GENES)) for _ in range(POPULATION)]
        toolbox.register("evaluate", lambda x: tuple(workloads.rastrigin(np.array([x]))))
        toolbox.register("mate", tools.cxSimulatedBinaryBounded, eta=15, low=-5.12, up=5.12)
        toolbox.register("mutate", tools.mutPolynomialBounded, eta=20, low=-5.12, up=5.12, indpb=1 / GENES)

    def run():
        algorithms.eaSimple(population, toolbox, cxpb=0.9, mutpb=1.0, ngen=generations, verbose=False)

    return rate(run, POPULATION * (generations + 1))


def futures(name):
    """One task for each candidate, generation by generation. Run it under `mpiexec python -m mpi4py.futures`."""
    from mpi4py.futures import MPIPoolExecutor

    import mpiga

    job = workloads.JOBS[name]
    optimizer, (seconds,) = mpiga.Optimizer(job["space"], algorithm=job["algorithm"]), job["problem"]["args"]

    def generations(count):
        for _ in range(count):
            ids, points = optimizer.ask()
            optimizer.tell(ids, list(pool.map(workloads.busy, points, [seconds] * len(ids))))

    with MPIPoolExecutor() as pool:
        generations(2)
        count = min(job["stop"]["generations"], 50)
        return rate(lambda: generations(count), count * len(optimizer.ask()[0]))


def futures_busy(ranks):
    from mpi4py.futures import MPIPoolExecutor

    def generation():
        return sum(pool.map(workloads.nap, *zip(*[(None, workloads.MEDIAN, workloads.SIGMA)] * 64, strict=True)))

    with MPIPoolExecutor() as pool:
        generation()
        start, slept = time.perf_counter(), sum(generation() for _ in range(16))
        return slept / (int(ranks) * (time.perf_counter() - start))


if __name__ == "__main__":
    print(globals()[sys.argv[1]](sys.argv[2]))
