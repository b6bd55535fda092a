"""`mpiga.evaluate` and `mpiga evaluate`."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    MORE_SPACES,
    NAPPING,
    SPACES,
    answer,
    calls,
    checks,
    command,
    rugged,
    two_objectives,
    write,
    write_job,
)

import mpiga

BOX = [(0, 10)] * 2
PROGRAM = """
[problem]
command = ["sh", "-c", "echo {{k}} > kept; test {{k}} != 2 && echo {{k}}"]

[space]
k = { low = 1, high = 9, integer = true }
"""


def test_points_keep_their_order_and_their_copies():
    points = [[3, 4], [0, 0], [3, 4], [1, 2]]
    result = mpiga.evaluate(lambda x: x @ x, BOX, points, cache=True)
    assert result.population.tolist() == points
    assert result.population_fun.tolist() == result.table("evaluations")["fun"].tolist() == [25, 0, 25, 5]


@pytest.mark.parametrize("name", SPACES | MORE_SPACES)
def test_a_sample_and_then_its_best_point(name):
    space = (SPACES | MORE_SPACES)[name]
    sampled = mpiga.evaluate(rugged, space, sample=7, output="run")
    again = mpiga.evaluate(rugged, space, "run")
    assert (sampled.nfev, again.nfev, again.fun) == (7, 1, sampled.population_fun.min())


def test_a_sample_fills_the_space_and_is_recorded_whole():
    count = 100_000  # The record's sample of cheap calls would hold a third of them.
    result = mpiga.evaluate(lambda x: x[:, 0], [(0, count)], sample=count, batch=True)
    assert np.array_equal(np.sort(result.table("evaluations")["x0"].astype(int)), np.arange(count))


def test_the_front_of_a_run():
    run = mpiga.evaluate(two_objectives, BOX, sample=40, objectives=2)
    again = mpiga.evaluate(two_objectives, BOX, run, objectives=2)
    assert 1 < again.nfev < 40
    assert np.array_equal(again.population_fun, run.fun)


def test_a_run_of_another_space_is_refused():
    with pytest.raises(mpiga.InputError, match="does not fit this space"):
        mpiga.evaluate(sum, BOX, mpiga.evaluate(sum, [(0, 1)] * 3, sample=2))


def test_a_noisy_point_is_the_mean_of_its_repeats():
    result = mpiga.evaluate(lambda x, rng: rng.random(), BOX, [1, 2], noisy=True, repeats=4)
    assert result.final_nfev == 0
    assert result.fun == pytest.approx(result.table("record")["fun"].sum() / 4)


def test_a_repair_mends_the_points():
    result = mpiga.evaluate(sum, BOX, [[1.2, 2.9]], repair=np.round)
    assert (result.population.tolist(), result.fun) == ([[1, 3]], 4)


def test_all_points_are_tried_though_all_fail():
    with pytest.raises(mpiga.RunError, match="all 30 points"):
        mpiga.evaluate(mpiga.Command(["false", "{{x0}}", "{{x1}}"]), BOX, sample=30, output="run")
    assert mpiga.load("run").table("evaluations")["outcome"].tolist() == ["failure"] * 30
    for name in ("show", "export", "report"):
        done = command(name, "run")
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({}, "give either points"),
        ({"points": [1, 2], "sample": 3}, "give either points"),
        ({"points": []}, "no points"),
        ({"points": [[1, 2], [1, 20]]}, "point 1 is outside the space"),
        ({"points": "missing.csv"}, "missing.csv"),
        ({"points": "missing"}, "holds no run"),
        ({"sample": 2.5}, "whole number"),
        ({"sample": 2, "algorithm": "de"}, "takes no algorithm"),
        ({"sample": 2, "keep_files": True}, "only a command"),
    ],
)
def test_bad_input(keywords, message):
    with pytest.raises(mpiga.InputError, match=message):
        mpiga.evaluate(sum, BOX, **keywords)
    assert not Path("runs").exists()


def test_the_table_names_each_points_files_and_failure():
    write("job.toml", PROGRAM)
    write("points.csv", "k\n5\n2\n7\n")
    table = answer(command("evaluate", "job.toml", "points.csv", "--keep-files", "--json"))["points"]
    assert (table["point"], table["k"], table["fun"]) == ([1, 2, 3], [5, 2, 7], [5, None, 7])
    assert [Path(folder, "kept").read_text() for folder in table["files"]] == ["5\n", "2\n", "7\n"]
    assert ["status 1" in cause for cause in table["cause"]] == [False, True, False]
    done = command("evaluate", "job.toml", write("bad.csv", "k\n2\n"))
    assert done.returncode == 1
    assert "1 point, of which 1 failed" in done.stdout


def test_a_killed_evaluation_resumes_on_other_ranks_and_ignores_the_jobs_search():
    write("model.py", NAPPING)
    write_job()
    arguments = ["evaluate", "job.toml", "--sample", 25, "--set", "model=islands", "--set", "x0=missing.csv"]
    env = {"NAP": "0.01", "CALLS": "calls"}
    assert command(*arguments, "-o", "run", env=env | {"DIE": "0:9"}).returncode == -9
    resumed = command(*arguments, "-o", "run", "--resume", "-n", 2, env=env)
    assert len(resumed.stdout.splitlines()) == 24, resumed.stderr
    assert len(calls("calls")) == 25 + checks()
    unbroken = json.loads(command(*arguments, "--json").stdout)
    assert unbroken["points"]["fun"] == mpiga.load("run").population_fun.tolist()
