"""Who evaluates, and what waiting costs."""

import time

import numpy as np
import pytest
from helpers import Counted
from mpi4py import MPI

import mpiga
from mpiga import Cellular, Generational, Islands, Stop, problems

SPACE = [(0, 1)] * 3


def napping(seconds):
    return Counted(lambda x: time.sleep(seconds) or x[0])


@pytest.mark.parametrize(("model", "population"), [("global", 40), (Islands(2), 20)], ids=str)
def test_every_rank_evaluates(on, model, population):
    for comm in on(2, 4):
        objective = napping(0.01)
        mpiga.minimize(objective, SPACE, model=model, algorithm=Generational(population), stop=Stop(1), comm=comm)
        assert len(objective.values) > 0.5 * 79 / comm.size


def test_as_many_candidates_as_ranks_get_a_rank_each():
    objective = napping(0.1)
    mpiga.minimize(objective, SPACE, algorithm=Generational(7, elite=0), stop=Stop(generations=2))
    assert len(objective.values) == 3


def test_a_slow_rank_gets_less_work(on):
    for comm in on(4):
        objective = napping(0.1 if comm.rank == 2 else 0.005)
        mpiga.minimize(objective, SPACE, algorithm=Generational(200), stop=Stop(generations=0), comm=comm)
        counts = comm.allgather(len(objective.values))
        assert 2 * counts[2] < min(counts[1], counts[3])


def test_a_costly_batch_objective_is_called_once_on_each_rank(on):
    for comm in on(4):
        objective = Counted(lambda X: time.sleep(0.05) or X[:, 0])
        mpiga.minimize(objective, SPACE, batch=True, algorithm=Generational(40, elite=0), stop=Stop(3), comm=comm)
        assert [len(X) for X in objective.points] == [10] * 4


def test_a_very_cheap_objective_stays_on_rank_0(on):
    problems.Sphere()(np.zeros(3))
    for comm in on(3):
        objective = Counted(problems.Sphere())
        mpiga.minimize(objective, SPACE, batch=True, stop=Stop(generations=500), comm=comm)
        assert len(objective.values) > 490 if comm.rank == 0 else len(objective.values) < 10


@pytest.mark.parametrize("model", ["global", Islands(7, interval=1), Cellular((7, 2))], ids=str)
def test_waiting_ranks_leave_the_processor_alone(model):
    options = {"model": model, "algorithm": Generational(14 if isinstance(model, Cellular) else 2), "stop": Stop(3)}
    mpiga.minimize(sum, SPACE, **options)  # compiles
    busy, start = time.process_time(), time.perf_counter()
    mpiga.minimize(napping(0.3 if MPI.COMM_WORLD.rank == 1 else 0.001), SPACE, **options)
    assert time.process_time() - busy < 0.1 * (time.perf_counter() - start)
