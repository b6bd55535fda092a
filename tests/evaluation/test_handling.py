"""Costly Python objectives: failures, isolation, the cache, noise and asynchronous runs."""

import faulthandler
import os
import signal
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
from helpers import (
    SPACES,
    Counted,
    assert_same,
    checks,
    each_model,
    rugged,
    two_objectives,
    wait_until,
    with_model,
)

import mpiga
from mpiga import Generational, Global, RunError, Stop

REALS = SPACES["reals"]
ASYNCHRONOUS = Global(asynchronous=True)


def count(name):
    return len(Path(name).read_text()) if Path(name).exists() else 0


def fragile(x):
    if x[0] > 2:
        raise ArithmeticError("diverged")
    return rugged(x)


@each_model
@pytest.mark.parametrize("keywords", [{}, {"batch": True}, {"isolate": True}], ids=str)
def test_an_exception_can_rank_last_with_its_traceback_kept(model, keywords):
    options = with_model(model) | {"stop": Stop(4), "seed": 1}
    objective = (lambda X: [fragile(x) for x in X]) if "batch" in keywords else fragile
    result = mpiga.minimize(objective, REALS, **options, **keywords, on_failure="rank_last", output="run")
    assert_same(result, mpiga.minimize(lambda x: None if x[0] > 2 else rugged(x), REALS, **options))
    assert 'raise ArithmeticError("diverged")' in Path("run/failures/01/cause.txt").read_text()


@pytest.mark.parametrize(
    ("keywords", "calls", "error"), [({"retries": 1}, 2, ArithmeticError), ({"on_failure": "retry"}, 3, RunError)]
)
def test_retries_come_before_the_policy(keywords, calls, error):
    seen = []
    with pytest.raises(error, match="diverged"):
        mpiga.minimize(lambda x: seen.append(x) or fragile(x), [(3, 4)], stop=Stop(evaluations=1), **keywords)
    assert len(seen) == calls


def test_an_isolated_crash_or_hang_costs_one_evaluation():
    def hazardous(x):
        with Path("pids").open("a") as file:
            print(os.getpid(), file=file)
        faulthandler.disable()
        {1: lambda: os.kill(os.getpid(), signal.SIGSEGV), 3: lambda: time.sleep(600)}.get(x[0], int)()
        return x[0]

    options = {"algorithm": Generational(6), "x0": np.arange(6)[:, None], "stop": Stop(0), "output": "run"}
    result = mpiga.minimize(hazardous, [(0, 9)], timeout=0.5, **options)
    np.testing.assert_array_equal(result.population_fun, [0, np.nan, 2, np.nan, 4, 5])
    pids = Path("pids").read_text().split()
    assert (len(set(pids)), pids[::2]) == (3, pids[1::2])
    assert "killed by SIGSEGV" in Path("run/failures/01/cause.txt").read_text()
    assert "timed out after 0.5 s" in Path("run/failures/02/cause.txt").read_text()
    assert not any(Path("/proc", pid).exists() for pid in pids)


def test_an_isolated_exception_still_stops_the_run():
    with pytest.raises(RunError, match=r"(?s)ArithmeticError: diverged.*Traceback"):
        mpiga.minimize(fragile, [(3, 4)], isolate=True)


def test_an_overdue_evaluation_is_reported(caplog):
    mpiga.minimize(lambda _: wait_until(lambda: caplog.text) or 0, [(0, 1)], overdue=0.2, stop=Stop(evaluations=1))
    assert caplog.text.count("on rank 0 is overdue") == 1


@pytest.mark.parametrize("isolate", [False, True])
def test_setup_runs_once_where_the_objective_does(isolate):
    def setup(context):
        with Path("setups").open("a") as file:
            file.write(".")
        return os.getpid(), context.local_rank

    result = mpiga.minimize(
        lambda x, k, loaded: k * (loaded == (os.getpid(), 0)),
        REALS,
        args=(7,),
        setup=setup,
        isolate=isolate,
        stop=Stop(2),
    )
    assert (result.fun, count("setups")) == (7, 1)


@each_model
@pytest.mark.parametrize("settings", [{}, {"local_search": "bit_climber"}], ids=str)
def test_the_cache_saves_calls_and_changes_nothing(model, settings):
    objective, options = Counted(), with_model(model, **settings) | {"stop": Stop(evaluations=500), "seed": 1}
    assert_same(
        mpiga.minimize(objective, mpiga.Bits(3), cache=True, **options),
        mpiga.minimize(rugged, mpiga.Bits(3), **options),
    )
    assert len(objective.values) <= 8


@pytest.mark.parametrize("model", [Global(), ASYNCHRONOUS], ids=["synchronous", "asynchronous"])
def test_the_cache_is_bounded(model):
    def calls(size):
        objective, algorithm = Counted(), mpiga.SteadyState(20, unique=True)
        mpiga.minimize(objective, mpiga.Bits(3), algorithm=algorithm, model=model, cache=size, stop=Stop(20), seed=1)
        return len(objective.values)

    assert calls(8) == 8 < calls(2) < calls(False) == 420


def noisy_sphere(x, rng):
    return x @ x + rng.normal()


def test_noise_is_fresh_and_repeats_are_averaged():
    draws = []
    options = {"algorithm": Generational(10, elite=0), "stop": Stop(3), "seed": 1, "noisy": True, "finalists": 0}
    result = mpiga.minimize(lambda x, rng: draws.append(rng.random()) or draws[-1], [(0, 0)], repeats=3, **options)
    assert len(set(draws)) == len(draws) == 3 * result.nfev
    np.testing.assert_allclose(result.population_fun, np.reshape(draws[-30:], (3, 10)).mean(axis=0))
    assert_same(
        mpiga.minimize(lambda X, rngs: [rng.random() for rng in rngs], [(0, 0)], batch=True, repeats=3, **options),
        result,
    )


def test_a_noisy_result_is_an_honest_mean_and_not_the_luckiest_draw():
    runs = [
        mpiga.minimize(noisy_sphere, [(-1, 1)] * 2, noisy=True, algorithm=Generational(20), stop=Stop(4), seed=s)
        for s in range(150)
    ]
    errors = np.array([run.fun - run.x @ run.x for run in runs])
    assert abs(errors.mean()) < 3 / np.sqrt(10 * 150)
    assert np.mean([run.stderr for run in runs]) == pytest.approx(1 / np.sqrt(10), rel=0.1)
    assert np.mean([run.history["best"][-1] for run in runs]) < -1.5
    assert {run.final_nfev for run in runs} == {60}


def test_an_infinite_draw_counts_as_a_value():
    def rough(x, rng):
        if x[0] <= 0:
            return 5 + x[0] ** 2
        return np.inf if rng.random() < 0.7 else x[0]

    options = {"algorithm": Generational(2), "x0": [[0], [0.5]], "stop": Stop(0), "noisy": True}
    results = [mpiga.minimize(rough, [(-1, 1)], **options, seed=seed) for seed in range(10)]
    assert {(result.x[0], result.fun) for result in results} == {(0, 5)}


def test_failed_draws_count_against_a_finalist_and_are_reported():
    def rough(x, rng):
        return None if rng.random() < x[0] else -x[0]

    options = {"algorithm": Generational(2), "stop": Stop(0), "noisy": True, "final_repeats": 40, "seed": 1}
    assert mpiga.minimize(rough, [(0, 1)], x0=[[0], [0.2]], **options).fun == 0
    assert "fresh evaluations failed" in mpiga.minimize(rough, [(0, 1)], x0=[[0.2], [0.2]], **options).message


@each_model
def test_a_noisy_run_resumes_and_its_finalists_are_paid_for_once(model):
    calls, options = [], with_model(model) | {"noisy": True, "seed": 1}
    for budget in (50, 120, 120):
        calls.clear()
        result = mpiga.minimize(
            lambda x, rng: calls.append(x) or noisy_sphere(x, rng),
            REALS,
            **options,
            stop=Stop(evaluations=budget),
            output="run",
            resume=True,
        )
    assert not calls
    assert_same(result, mpiga.minimize(noisy_sphere, REALS, **options, stop=Stop(evaluations=120)))
    with h5py.File("run/run.h5") as file:
        assert (file["best/fun"][()], file["best/stderr"][()]) == (result.fun, result.stderr)


def test_a_noisy_front_is_of_means():
    result = mpiga.minimize(
        lambda x, rng: np.array([x[0], 1 - x[0]]) + 0.01 * rng.normal(size=2),
        [(0, 1)],
        objectives=2,
        noisy=True,
        stop=Stop(9),
        seed=1,
    )
    assert result.fun.shape == result.stderr.shape == (len(result.x), 2)
    assert abs(result.fun.sum(axis=1).mean() - 1) < 0.005


@pytest.mark.parametrize("budget", [7, 103])
def test_an_asynchronous_run_meets_its_budget_and_can_be_extended(budget):
    objective, options = (
        Counted(),
        {"model": ASYNCHRONOUS, "algorithm": {"population": 20}, "output": "run", "resume": True},
    )
    for limit in (budget, 200):
        result = mpiga.minimize(objective, REALS, **options, stop=Stop(evaluations=limit))
        assert (result.nfev, result.fun) == (len(objective.values) - checks(), min(objective.values))
        assert result.nfev == limit


def test_an_asynchronous_run_takes_constraints_and_several_objectives():
    result = mpiga.minimize(
        two_objectives, REALS, objectives=2, constraints=lambda x: x[0], model=ASYNCHRONOUS, stop=Stop(3), seed=1
    )
    assert (result.x[:, 0] <= 0).all()
    np.testing.assert_array_equal([two_objectives(x) for x in result.x], result.fun)


def test_asynchronous_migrants_enter_an_interval_later():
    options = {
        "model": mpiga.Islands(5, interval=2, asynchronous=True),
        "algorithm": Generational(3, crossover=[], mutation=[]),
    }
    for generations, reached in ((3, 1), (4, 2), (7, 2), (8, 3)):
        result = mpiga.maximize(sum, mpiga.Bits(1), **options, x0=np.eye(15, 1), stop=Stop(generations))
        assert result.population.reshape(5, 3).any(axis=1).sum() == reached


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"repeats": 3}, "noisy = true"),
        ({"noisy": True, "cache": True}, "freeze the noise"),
        ({"noisy": True, "algorithm": {"local_search": "scipy"}}, "climb the noise"),
        ({"model": ASYNCHRONOUS, "algorithm": "coordinate_search"}, "use cma_es"),
        ({"model": mpiga.Islands(asynchronous=True, move=True)}, "are copies"),
        ({"ranks_per_evaluation": 2}, "at least as many ranks"),
        ({"on_failure": "ignore"}, "'stop', 'retry' or 'rank_last'"),
    ],
)
def test_what_cannot_work_is_refused(keywords, message):
    with pytest.raises(mpiga.InputError, match=message):
        mpiga.minimize(rugged, REALS, **keywords)
