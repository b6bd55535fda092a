"""Sweeps, and their statistics."""

import signal
from pathlib import Path

import numpy as np
import pytest
from helpers import NAPPING, assert_same_files, calls, checks, command, run_job, started, wait_until, write

import mpiga
from mpiga.report import statistics
from mpiga.study.design import read_groups
from mpiga.study.results import Study
from mpiga.study.runner import sweep

STUDY = """
space = { kind = "reals", size = 3, bounds = [-3, 3] }
stop.evaluations = 60

[sweep]
seeds = 3
problems = { own = { problem.objective = "model.py:loss" }, sphere = { problem.builtin = "sphere" } }
settings = { ga = { algorithm.kind = "generational" }, de = { algorithm.kind = "de", stop.evaluations = 90 } }
grid.algorithm.population = [10, 20]
"""


@pytest.fixture(autouse=True)
def study(in_scratch_folder):
    write("model.py", NAPPING)
    write("study.toml", STUDY)


def rerun(*overrides):
    return +sweep(Path("study.toml"), overrides, Path("study"), lambda *_: None, keep_values=False)


def test_each_cell_equals_the_run_made_alone_and_a_stopped_sweep_goes_on():
    options, env = ["-m", "mpiga", "sweep", "study.toml", "-o", "study"], {"NAP": "0.01", "CALLS": "calls"}
    with started(*options, "-n", 3, env=env) as process:
        wait_until(lambda: len(list(Path("study").rglob("run.h5"))) > 2)
        process.send_signal(signal.SIGUSR1)
        process.communicate(timeout=60)
    assert process.returncode == 75
    done = command(*options[2:], "-n", 2, env=env | {"NAP": "0"})
    assert (done.returncode, "24 of 24 runs have finished" in done.stdout) == (0, True), done.stderr
    extra = sum(checks(path.parent) for path in Path("study/own").rglob("run.h5"))
    assert 0 <= len(calls("calls")) - 6 * (60 + 90) - extra <= 3  # Each rank may have been in an evaluation.
    alone = (
        STUDY.partition("[sweep]")[0] + 'problem.objective = "model.py:loss"\nalgorithm = {kind="de", population=20}'
    )
    run_job(write("alone.toml", alone), "--seed", 2, "--set", "stop.evaluations=90", "-o", "alone")
    assert_same_files(next(Path("study/own/de-population=20").glob("*/seed-2")), "alone")


def test_a_rerun_does_only_what_is_missing_or_has_changed_and_loses_nothing():
    assert rerun() == {"finished": 24}
    first = next(Path("study/own").glob("*/*/seed-1"))
    before = (first / "run.h5").read_bytes()
    assert rerun("sweep.seeds=4") == {"kept": 24, "finished": 8}
    write("model.py", "def loss(x): return 1 / 0")
    assert rerun() == {"kept": 12, "failed": 12}
    assert (first / "run.h5").read_bytes() == before


def test_a_signal_in_the_last_moment_of_a_run_stops_the_rest():
    late = "import os, signal\ndef rule(result): return result.nit == 1 and not os.kill(os.getpid(), signal.SIGTERM)"
    write("late.py", late)
    done = command("sweep", "study.toml", "--set", "stop.rule=late.py:rule")
    assert (done.returncode, "1 finished, 23 left" in done.stderr) == (75, True), done.stderr


def test_comparisons_are_at_equal_evaluations_and_name_what_differs():
    rerun()
    problem = Study.read(Path("study")).problems[1]
    options = {"space": [(-3, 3)] * 3, "algorithm": mpiga.DE(10), "stop": {"evaluations": 60}}
    expected = [mpiga.minimize(mpiga.problems.Sphere(), **options, seed=seed).fun for seed in (1, 2, 3)]
    assert (problem.budget, list(problem.values("de population=10"))) == (60, expected)
    assert {
        "algorithm.kind",
        "algorithm.population",
        "algorithm.crossover",
        "stop.evaluations",
    } <= problem.differences().keys()
    assert "space.size" not in problem.differences()


def test_statistics_against_the_tables():
    assert statistics.median_interval(np.arange(1.0, 21)) == (6, 15)
    assert statistics.success_interval(5, 10) == pytest.approx((0.2366, 0.7634), abs=1e-4)
    assert statistics.holm(np.array([0.01, 0.04, 0.03, 0.005])) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert statistics.expected_cost(np.array([10, np.inf, 30]), np.full(3, 100)) == 70


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("sweep.seeds=0", "a count from 1"),
        ("sweep.seeds=[1, 1]", "should all differ"),
        ("sweep.seeds=999999", "the limit is 1,000,000"),
        ("sweep.sedes=3", "did you mean 'seeds'"),
        ("sweep.grid.algorithm.population=5", "should be a list"),
        ("sweep.settings.de.algorithm.elite=1", r"unknown key 'elite'.*setting 'de population=10'"),
        ("sweep=", r"needs a \[sweep\] table"),
    ],
)
def test_bad_sweeps_are_refused_before_any_run(change, message):
    with pytest.raises(mpiga.InputError, match=message):
        read_groups(Path("study.toml"), [change])
