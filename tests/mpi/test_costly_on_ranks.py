"""Costly objectives on several ranks."""

import logging
import os
import socket
import time

import numpy as np
import pytest
from helpers import SPACES, Counted, assert_same, checks, each_model, rugged, with_model
from mpi4py import MPI
from threadpoolctl import threadpool_info

import mpiga
from mpiga import Generational, Global, Islands, Stop

REALS, WORLD = SPACES["reals"], MPI.COMM_WORLD


@each_model
def test_noise_is_the_same_on_any_rank_count(on, model):
    def noisy(x, rng):
        time.sleep(2e-4)
        return rugged(x) + rng.normal()

    options = with_model(model) | {"noisy": True, "repeats": 2, "stop": Stop(3), "seed": 1}
    expected = mpiga.minimize(noisy, REALS, **options, comm=MPI.COMM_SELF)
    for comm in on(2, 5):
        result = mpiga.minimize(noisy, REALS, **options, comm=comm)
        assert_same(result, expected)
        assert result.stderr == expected.stderr


@each_model
def test_failures_of_points_are_the_same_on_any_rank_count(on, model):
    def fragile(x):
        time.sleep(5e-4)
        return rugged(x) / int(x[1] < 0.6)

    options = with_model(model) | {"on_failure": "rank_last", "stop": Stop(6), "seed": 1}
    expected = mpiga.minimize(fragile, REALS, **options, comm=MPI.COMM_SELF)
    for comm in on(2, 7):
        assert_same(mpiga.minimize(fragile, REALS, **options, comm=comm), expected)


@pytest.mark.parametrize(("broken", "after"), [({0}, 0), ({1}, 0), ({0}, 3), ({1}, 3), ({1, 2, 3}, 0), ({1, 2, 3}, 3)])
@pytest.mark.parametrize("population", [2, 8, 30])
def test_a_rank_that_breaks_is_never_scored(monkeypatch, broken, after, population):
    monkeypatch.setattr(socket, "gethostname", lambda: f"host{WORLD.rank in broken}")

    def objective(x):
        calls.append(x)
        if WORLD.rank in broken and len(calls) > after:
            raise OSError("stale file handle")
        time.sleep(0.005)
        return rugged(x)

    calls, options = [], {"algorithm": Generational(population), "stop": Stop(6), "seed": 1}
    result = mpiga.minimize(objective, REALS, on_failure="rank_last", **options)
    assert_same(result, mpiga.minimize(rugged, REALS, **options, comm=MPI.COMM_SELF))


def test_the_cache_is_shared_by_a_masters_workers():
    objective = Counted(lambda x: time.sleep(0.002) or rugged(x))
    mpiga.minimize(objective, mpiga.Bits(3), algorithm=Generational(20), cache=True, stop=Stop(20))
    assert WORLD.allreduce(len(objective.values)) <= 8


@pytest.mark.parametrize(
    "stop", [Stop(evaluations=203), Stop(generations=9), Stop(target=0.01), Stop(seconds=0.3)], ids=str
)
@pytest.mark.parametrize("population", [4, 20])
def test_an_asynchronous_run_counts_every_call_and_resumes(on, mpi_tmp_path, stop, population):
    def bowl(x):
        """It has no local optimum, so the target is reached whatever the timing."""
        return x[0] ** 2 + x[1]

    objective = Counted(lambda x: time.sleep(0.003 * x[1]) or bowl(x))
    options = {
        "model": Global(asynchronous=True),
        "algorithm": {"population": population},
        "output": mpi_tmp_path,
        "resume": True,
    }
    for count, limit in ((3, Stop(evaluations=31)), (7, stop)):
        for comm in on(count):
            result = mpiga.minimize(objective, REALS, **options, stop=limit, comm=comm, seed=1)
    values = [value for part in WORLD.allgather(objective.values) for value in part]
    assert (result.nfev + checks(mpi_tmp_path), result.fun) == (len(values), min(values))
    assert result.nfev == (stop.evaluations or (stop.generations and 10 * population) or result.nfev)
    assert objective.values
    if result.is_root:
        assert [bowl(x) for x in result.population] == list(result.population_fun)


def test_a_slow_evaluation_holds_up_no_other_asynchronous_rank(mpi_tmp_path):
    def objective(x):
        """The first call on rank 3 lasts until the others have made most of the run's 300."""
        (mpi_tmp_path / f"{WORLD.rank}-{len(counts)}").touch()
        time.sleep(0.005)
        deadline = time.monotonic() + 60
        while (count := len([*mpi_tmp_path.iterdir()])) < 250 and WORLD.rank == 3 and time.monotonic() < deadline:
            time.sleep(0.05)
        counts.append(count)
        return rugged(x)

    counts = []
    mpiga.minimize(objective, REALS, model=Global(asynchronous=True), population=10, stop=Stop(evaluations=300))
    assert WORLD.bcast(counts, root=3)[0] >= 250


def test_an_asynchronous_rank_does_not_wait_while_its_next_candidate_is_made(on, monkeypatch):
    class Thoughtful(mpiga.Strategy):
        def ask(self, count):
            time.sleep(0.3)
            return self.space.sample(self.rng.bit_generator.random_raw(count))

        def tell(self, results):
            pass

    def objective(x):
        starts.append(time.monotonic())
        time.sleep(0.4)
        return rugged(x)

    monkeypatch.setattr("mpiga.run.asynchronous.master_should_work", lambda *_: False)  # as with many ranks
    starts = []
    for comm in on(2):
        mpiga.minimize(
            objective, REALS, algorithm=Thoughtful(1), model=Global(asynchronous=True), stop=Stop(6), comm=comm
        )
    assert np.diff(WORLD.bcast(starts, root=1))[2:].min() < 0.4 + 0.3


@each_model
@pytest.mark.parametrize("size", [2, 3])
def test_a_group_of_ranks_evaluates_together(model, size):
    def together(x, comm, loaded):
        assert (comm.size, loaded) == (size, WORLD.rank)
        calls.append(x)
        return rugged(comm.bcast(x, root=size - 1))

    calls, options = [], with_model(model) | {"stop": Stop(1), "seed": 1}
    result = mpiga.minimize(
        together, REALS, **options, ranks_per_evaluation=size, setup=lambda context: context.local_rank
    )
    assert_same(result, mpiga.minimize(rugged, REALS, **options, comm=MPI.COMM_SELF))
    assert WORLD.allreduce(len(calls)) == size * result.nfev


@pytest.mark.parametrize("users_own", [False, True])
def test_threads_are_held_to_a_ranks_share_unless_the_user_has_set_them(monkeypatch, users_own):
    def threads(_=None):
        return max(pool["num_threads"] for pool in threadpool_info())

    before, share = threads(), max(1, len(os.sched_getaffinity(0)) // 7)
    if users_own:
        monkeypatch.setenv("OMP_NUM_THREADS", "2")
    result = mpiga.maximize(threads, REALS, model=Islands(7), algorithm=Generational(2), stop=Stop(0))
    assert result.fun == (before if users_own else min(before, share))
    assert threads() == before


@pytest.mark.parametrize(
    ("keywords", "advice"),
    [
        ({"algorithm": Generational(9)}, "57% busy, as a step has 8 candidates; try population = 15"),
        ({"algorithm": mpiga.SteadyState(4)}, "try asynchronous = true"),
        ({"model": Islands(8)}, "try count = 7"),
        ({"algorithm": Generational(15)}, None),
    ],
)
def test_idle_ranks_are_reported_with_better_settings(caplog, keywords, advice):
    with caplog.at_level(logging.WARNING):
        mpiga.minimize(np.sum, REALS, stop=Stop(1), **keywords)
    assert advice in caplog.text if advice and WORLD.rank == 0 else not caplog.text
