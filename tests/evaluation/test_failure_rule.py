"""Whose failure it is: the point's or the machine's."""

import errno
import itertools
import os
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import SPACES, answer, assert_same, calls, command, each_model, recorded, rugged, with_model, write

import mpiga
from mpiga import Generational, RunError, Stop
from mpiga.core.errors import MachineFault
from mpiga.evaluation import policy

REALS = SPACES["reals"]


@pytest.fixture(autouse=True)
def short_rests(monkeypatch):
    monkeypatch.setattr(policy, "_LONGEST_REST", 0.01)


class Simulator:
    """A costly objective that returns None where `fails(x, call)` is true."""

    def __init__(self, fails):
        self._fails = fails
        self._numbers = itertools.count(1)

    def __call__(self, x):
        time.sleep(0.003)
        return None if self._fails(x, next(self._numbers)) else rugged(x)


def program(text):
    write("sim", f"#!/bin/bash\necho $1 >> {Path.cwd()}/calls\n{text}\n").chmod(0o755)
    return mpiga.Command(["./sim", "{{x0}}"])


@each_model
def test_an_outage_spends_no_budget_and_changes_nothing(model):
    options = with_model(model) | {"stop": Stop(3), "seed": 1}
    result = mpiga.minimize(Simulator(lambda _, call: 25 <= call < 55), REALS, **options, output="run")
    assert_same(result, mpiga.minimize(rugged, REALS, **options))
    assert set(result.table("evaluations")["outcome"]) == {"success"}
    assert "void" in result.table("record")["outcome"]


def test_a_long_outage_saves_the_run_for_a_resume(monkeypatch):
    monkeypatch.setattr(policy, "LONGEST_OUTAGE", 0.05)
    options = {"algorithm": Generational(10), "stop": Stop(3), "seed": 1}
    is_down = [True]
    simulator = Simulator(lambda _, call: call > 15 and is_down)
    with pytest.raises(MachineFault, match="known to succeed have failed") as caught:
        mpiga.minimize(simulator, REALS, **options, output="run")
    assert mpiga.core.errors.exit_status(caught.value) == 75
    is_down.clear()
    resumed = mpiga.minimize(simulator, REALS, **options, output="run", resume=True)
    assert_same(resumed, mpiga.minimize(rugged, REALS, **options))


@each_model
def test_the_failures_of_points_stand_and_controls_grow_rare(model):
    options = with_model(model) | {"stop": Stop(evaluations=200), "seed": 1, "on_failure": "rank_last"}

    def fails(x, _=None):
        return np.sin(1000 * x[0]) > -0.9

    result = mpiga.minimize(Simulator(fails), REALS, **options, output="run")
    assert_same(result, mpiga.minimize(lambda x: None if fails(x) else rugged(x), REALS, **options))
    assert 1 <= recorded("run")["control"] <= np.log2(result.failures)


def test_twenty_first_failures_stop_the_run_and_a_resume_tries_them_again():
    simulator = program('[ -e "$(dirname "$0")/license" ] || { echo no license >&2; exit 3; }\necho $1')
    options = {"algorithm": Generational(), "stop": Stop(evaluations=40), "seed": 1, "output": "run", "resume": True}
    with pytest.raises(RunError, match=r"first 20 evaluations have all failed.*status 3"):
        mpiga.minimize(simulator, [(0, 1)], **options)
    failed = calls("calls")
    Path("license").touch()
    result = mpiga.minimize(simulator, [(0, 1)], **options)
    assert (result.nfev, result.failures) == (40, 0)
    assert calls("calls")[20:40] == failed


def test_rank_last_reaches_the_budget_where_nearly_all_points_fail():
    simulator = program("awk -v x=$1 'BEGIN { if (x > 0.02) exit 1; print x }'")
    options = {"algorithm": Generational(50), "x0": np.linspace(1, 0, 50)[:, None], "stop": Stop(evaluations=120)}
    result = mpiga.minimize(simulator, [(0, 1)], **options, on_failure="rank_last", seed=1)
    assert (result.nfev, result.fun) == (120, 0)


def test_nothing_stops_a_run_that_has_had_a_success():
    options = {"algorithm": Generational(150), "x0": [[0]], "stop": Stop(0)}
    result = mpiga.minimize(Simulator(lambda x, _: x[0] > 0), [(0, 1)], **options)
    assert (result.nfev, result.failures) == (150, 149)


@pytest.mark.parametrize("signal", ["KILL", "TERM"])
def test_a_program_that_is_killed_once_from_outside_runs_again(signal):
    simulator = program(f'[ $(wc -l < {Path.cwd()}/calls) = "$VICTIM" ] && kill -{signal} $$\necho $1')
    options = {"stop": Stop(evaluations=16), "seed": 1}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VICTIM", "5")
        disturbed = mpiga.minimize(simulator, [(-1, 1)], **options)
    assert len(calls("calls")) == 17
    assert_same(disturbed, mpiga.minimize(simulator, [(-1, 1)], **options))


def test_the_third_end_from_outside_is_the_failure_of_the_point():
    simulator = program("[ $1 = 1.0 ] && kill -KILL $$\necho $1")
    result = mpiga.minimize(simulator, [(0, 1)], algorithm=Generational(3), x0=[[0], [1], [0.5]], stop=Stop(0))
    assert (result.failures, calls("calls").count("1.0")) == (1, 3)


@pytest.mark.parametrize("keywords", [{}, {"on_failure": "rank_last"}, {"isolate": True}], ids=str)
def test_a_quota_that_is_full_for_a_moment_is_no_failure(keywords):
    def writes(x):
        with Path("calls").open("a") as file:
            print(".", file=file)
        if len(calls("calls")) == 5:
            raise OSError(errno.EDQUOT, os.strerror(errno.EDQUOT))
        return rugged(x)

    options = {"stop": Stop(evaluations=20), "seed": 1}
    assert_same(mpiga.minimize(writes, REALS, **options, **keywords), mpiga.minimize(rugged, REALS, **options))


ON_RANKS = """
import os, random, time
from mpiga.evaluation import policy

policy._LONGEST_REST = 0.01  # A usual rest would outlast these runs.

def at_random(x):
    time.sleep(0.003)
    return None if random.random() < 0.45 else x @ x

def on_one_rank(x):
    time.sleep(0.003)
    return None if os.environ.get("PMI_RANK", os.environ.get("PMIX_RANK")) == "1" else x @ x
"""


def run_on_ranks(objective, *options, ranks):
    write("model.py", ON_RANKS)
    job = f"""
        seed = 1
        problem.objective = "model.py:{objective}"
        space = {{ kind = "reals", size = 3, bounds = [-1, 1] }}
        algorithm = {{ kind = "generational", population = 16 }}
        stop.evaluations = 400
        """
    return answer(command("run", write("job.toml", job), "--json", *options, ranks=ranks))


def test_failures_at_random_cost_no_rank_its_work():
    assert run_on_ranks("at_random", "-o", "run", ranks=3)["nfev"] == 400
    assert set(mpiga.load("run").table("evaluations")["rank"][100:]) == {0, 1, 2}


def test_a_rank_that_fails_at_everything_does_no_harm():
    assert run_on_ranks("on_one_rank", ranks=3) == run_on_ranks("on_one_rank", ranks=1)
