"""Reused values are doubted as stored ones are, and are part of a run's answer from its start."""

import csv
import io
import shutil

import numpy as np
import pytest
from helpers import Counted, command, rugged, write

import mpiga
from mpiga import Generational, Stop


def run(objective=rugged, evaluations=30, **keywords):
    usual = {"algorithm": Generational(10), "stop": Stop(evaluations=evaluations), "seed": 1}
    return mpiga.minimize(objective, [(-3, 3)] * 2, **usual | keywords)


def test_a_resume_checks_a_reused_answer():
    def objective(x):
        return rugged(x) + offset

    offset = 0
    run(objective, output="first")
    run(objective, stop=Stop(0), reuse="first", output="second")
    offset = 100
    with pytest.raises(mpiga.InputError, match="cannot resume"):
        run(objective, output="second", resume=True)
    result = run(objective, output="second", resume=True, accept_change=True)
    assert result.fun == objective(result.x)


def test_reused_rows_come_first_in_a_table():
    first = run(output="first")
    is_reused = run(reuse=first, seed=2, output="second").table("evaluations")["reused"].tolist()
    assert is_reused == sorted(is_reused, reverse=True)


@pytest.mark.parametrize("keywords", [{}, {"scenarios": [0, 1]}], ids=str)
def test_a_run_with_no_checkpoint_yet_has_the_reused_answer(keywords):
    def objective(x, shift=0):
        if calls_left and not calls_left.pop():
            shutil.copytree("second", "killed")
        return rugged(x + shift)

    calls_left = []
    first = run(objective, output="first", **keywords)
    calls_left = [False, True]  # The first call is the check.
    run(objective, reuse=first, seed=2, output="second", keep_values=True, **keywords)
    killed = mpiga.load("killed")
    assert (killed.fun, killed.nfev) == (first.fun, 0)


def test_nothing_is_taken_from_a_run_that_only_failed():
    objective = Counted(lambda x: rugged(x) if has_license else np.nan)
    has_license = False
    with pytest.raises(mpiga.RunError):
        run(objective, 10, output="first")
    has_license = True
    assert run(objective, 10, reuse="first", keep_values=True).failures == 0


def test_an_edited_constraint_function_is_called_even_if_it_differs_at_one_point():
    first = run(evaluations=100, constraints=lambda x: -1.0, output="first")
    result = run(evaluations=1, constraints=lambda x: 1.0 if (x == first.x).all() else -1.0, reuse=first)
    assert result.fun > first.fun


def test_a_sweep_asks_about_an_edit_and_tabulates_the_outputs():
    write("model.py", "def f(x):\n    return x @ x, 2 * (x @ x)\n")
    job = """
        problem = { objective = "model.py:f", outputs = ["twice"] }
        space = { kind = "reals", size = 2, bounds = [0, 2] }
        algorithm = { kind = "generational", population = 4 }
        stop.generations = 1
    """
    assert command("run", write("job.toml", job), "-o", "first").returncode == 0
    write("model.py", "def f(x):\n    square = x @ x\n    return square, 2 * square\n")
    study = write("study.toml", job + "    reuse = 'first'\n        sweep.seeds = 1\n")
    done = command("sweep", study, "-o", "study")
    assert done.returncode == 2
    assert "cannot reuse first" in done.stderr
    assert command("sweep", study, "-o", "study", "--keep-values").returncode == 0
    (row,) = csv.DictReader(io.StringIO(command("export", "study", "runs").stdout))
    assert float(row["twice"]) == 2 * float(row["fun"])
