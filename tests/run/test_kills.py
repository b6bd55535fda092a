"""A run that is killed has kept every costly evaluation that it finished."""

import csv
import json
from collections import Counter
from pathlib import Path

import pytest
from helpers import answer, calls, command, kill, python, recorded, started, wait_until, write

import mpiga

SLOW = """
import os, time

def slow(x):
    '''Takes a ticket, and hangs if it is beyond the limit.'''
    with open("begun", "a") as file:
        file.write(".")
        file.flush()
        number = file.tell()
    time.sleep(600 if number > int(os.environ.get("LIMIT", 999)) else 0.005)
    with open("done", "a") as file:
        print(x.tobytes().hex(), file=file)
    return float(x @ x)

def fragile(x):
    return slow(x) / int(x[0] < 0)

def buggy(x):
    from mpi4py import MPI
    buggy.calls = getattr(buggy, "calls", 0) + 1
    time.sleep(0.003)
    return 1 / (buggy.calls < 30 or MPI.COMM_WORLD.rank != 1)
"""
JOB = """
problem.objective = "model.py:slow"
space = { kind = "reals", size = 3, bounds = [-1, 1] }
algorithm = { kind = "generational", population = 8 }
stop.generations = 3
"""


def slow_job(*changes):
    write("model.py", SLOW)
    write("job.toml", JOB)
    settings = [word for change in changes for word in ("--set", change)]
    return ["run", "job.toml", "--json", "-o", "run", "--resume", *settings]


def kill_after(arguments, finished, ranks=1, folder="run"):
    """Once that many calls are in the record, and the next one hangs."""
    with started(*arguments, ranks=ranks, env={"LIMIT": str(finished)}) as process:
        wait_until(lambda: recorded(folder).total() == finished)
        kill(process)


@pytest.mark.parametrize(
    ("changes", "finished", "ranks"),
    [
        (["stop.generations=0"], 5, 1),
        ([], 19, 3),
        (["model={kind='islands', count=3, interval=1}"], 41, 3),
        (["model={kind='islands', count=3, interval=1, asynchronous=true}"], 61, 3),
        (["model=cellular"], 21, 2),
        (["model=cooperative"], 37, 2),
        (["algorithm.local_search={kind='scipy', evaluations=4}"], 45, 2),
        (["checkpoint.generations=1", "problem.isolate=true"], 19, 2),
        (["problem.objective=model.py:fragile", "problem.on_failure=rank_last"], 21, 1),
        (["problem.objective=model.py:fragile", "problem.on_failure=rank_last", "model=cellular"], 21, 3),
    ],
    ids=str,
)
def test_after_a_kill_only_what_was_in_flight_is_repeated(changes, finished, ranks):
    options = slow_job(*changes)
    kill_after(["-m", "mpiga", *options], finished, ranks)
    result = answer(command(*options, ranks=2))
    purposes = recorded("run")
    assert purposes["search"] == result["nfev"]
    assert purposes["check"] == 1
    assert len(calls("done")) == purposes.total()
    assert result == answer(command(*options, "-o", "unbroken", "--seed", result["seed"]))


@pytest.mark.parametrize(("finished", "ranks"), [(5, 2), (21, 1)])
def test_an_asynchronous_run_loses_nothing_to_a_kill(finished, ranks):
    options = slow_job("model.asynchronous=true", "algorithm.kind=", "checkpoint.generations=1")
    kill_after(["-m", "mpiga", *options], finished, 3)
    assert answer(command(*options, ranks=ranks))["nfev"] == 32
    assert recorded("run") == Counter(search=32, check=1)
    assert len(calls("done")) == 33


def test_a_torn_row_is_dropped_and_the_record_guards_its_folder():
    options = slow_job("stop.generations=0")
    kill_after(["-m", "mpiga", *options], 5)
    assert "already holds a run" in command("run", "job.toml", "-o", "run").stderr
    assert "seed was" in command(*options, "--seed", 1).stderr
    (log,) = Path("run/record").glob("*.log")
    log.write_bytes(log.read_bytes()[:-3])
    assert answer(command(*options))["nfev"] == 8
    assert len(calls("done")) == 8 + 1 + 1  # The torn one and a check are the extra calls.


@pytest.mark.parametrize(("changes", "finished"), [([], 5), (["checkpoint.generations=1"], 21)], ids=str)
def test_a_killed_run_is_shown_and_exported_whole_without_a_resume(changes, finished):
    kill_after(["-m", "mpiga", *slow_job(*changes)], finished)
    rows = list(csv.DictReader(command("export", "run", "evaluations").stdout.splitlines()))
    assert [int(row["evaluation"]) for row in rows] == list(range(1, finished + 1))
    shown = json.loads(command("show", "run", "--json").stdout)
    assert (shown["nfev"], shown["fun"]) == (finished, min(float(row["fun"]) for row in rows))


def test_an_error_on_a_worker_saves_what_is_done():
    done = command(*slow_job("problem.objective=model.py:buggy", "stop.generations=999"), ranks=3)
    assert (done.returncode, done.stderr.count("Traceback"), "on rank 1 of 3" in done.stderr) == (1, 1, True)
    shown = json.loads(command("show", "run", "--json").stdout)
    assert (shown["status"], shown["nfev"] >= 29, "ZeroDivisionError" in shown["error"]) == ("failed", True, True)


@pytest.mark.parametrize(("model", "ranks"), [("global", 1), ("global", 3), ("islands", 3)])
def test_a_python_call_with_no_folder_keeps_its_first_evaluations(model, ranks):
    write("model.py", SLOW)
    script = f"""
        import sys
        import mpiga, model
        where = {{"output": "runs/0001", "resume": True}} if sys.argv[1:] else {{}}
        search = {{"algorithm": mpiga.Generational(6), "model": "{model}"}}
        mpiga.minimize(model.slow, [(0, 1)], **search, **where, stop=mpiga.Stop(0))
        """
    kill_after([write("script.py", script)], 4, ranks, "runs/0001")
    assert python("script.py", "again").returncode == 0
    assert len(calls("done")) == mpiga.load("runs/0001").nfev + 1
