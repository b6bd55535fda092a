"""The jobs that are timed, and the objectives that a user would have written for them."""

import os
import random
import time
from pathlib import Path

import numpy as np


def onemax(X):
    return X.sum(axis=1)


def rastrigin(X):
    return 10 * X.shape[1] + (X * X - 10 * np.cos(2 * np.pi * X)).sum(axis=1)


def nothing(x):
    return 0.0


def busy(x, seconds):
    """Takes this much processor time, so it gets slower if another rank spins on its core."""
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass
    return x[0]


MEDIAN, SIGMA = 0.05, 1.0


def nap(x, median, sigma):
    seconds = median * random.lognormvariate(0, sigma)
    time.sleep(seconds)
    if folder := os.environ.get("NAPS"):
        with Path(folder, str(os.getpid())).open("a") as file:
            print(seconds, file=file)
    return seconds


def own(name, **more):
    return {"objective": f"{__file__}:{name}", **more}


def job(problem, space, generations, population=1024, **more):
    operators = {
        "bits": {"crossover": {"kind": "two_point", "rate": 0.9}, "mutation": "bit_flip"},
        "reals": {"crossover": {"kind": "sbx", "rate": 0.9, "eta": 15}, "mutation": {"kind": "polynomial", "eta": 20}},
    }[space["kind"]]
    algorithm = {"population": population, "selection": {"kind": "tournament", "size": 2}, **operators}
    return {
        "seed": 1,
        "problem": problem,
        "space": space,
        "algorithm": algorithm,
        "stop": {"generations": generations},
    } | more


BITS = {"kind": "bits", "size": 1024}
REALS = {"kind": "reals", "size": 32, "bounds": [-5.12, 5.12]}
ONEMAX = {"builtin": "onemax"}

JOBS = {
    "OneMax, built in": job(ONEMAX, BITS, 20_000),
    "OneMax, NumPy batch": job(own("onemax", batch=True, goal="maximize"), BITS, 3000),
    "Rosenbrock, built in": job({"builtin": "rosenbrock"}, REALS, 10_000),
    "Rastrigin, NumPy batch": job(own("rastrigin", batch=True), REALS, 3000),
    "Empty function, reals": job(own("nothing"), REALS, 3000),
    "Empty function, bits": job(own("nothing"), BITS, 3000),
    "Global, 10 ms": job(own("busy", args=[0.01]), REALS, 5, population=100),
    "Global, 100 µs": job(own("busy", args=[1e-4]), REALS, 300, population=100),
    "Global, OneMax": job(ONEMAX, BITS, 40_000),
    "16 islands of 1,024, OneMax": job(
        ONEMAX, BITS, 6000, model={"kind": "islands", "count": 16, "interval": 5, "migrants": 2}
    ),
    "512 x 512 torus, OneMax": job(ONEMAX, BITS, 300, 512**2, model={"kind": "cellular", "shape": [512, 512]}),
}
