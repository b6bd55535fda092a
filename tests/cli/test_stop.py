"""`mpiga stop`. tests/cli/test_sbatch.py has what it means for a batch job."""

import json
import threading
from pathlib import Path

import pytest
from helpers import (
    NAPPING,
    assert_same_files,
    calls,
    command,
    facts,
    recorded,
    run_job,
    started,
    wait_until,
    write,
    write_job,
)

import mpiga
from mpiga.storage import stop_request
from mpiga.storage.lock import Lock


@pytest.fixture(autouse=True)
def job():
    write("model.py", NAPPING)
    write_job()


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_stopped_run_keeps_its_evaluations_and_resumes_to_the_same_bits(ranks):
    env = {"NAP": "0.01", "HANG": f"{ranks - 1}:15", "CALLS": "calls"}
    with started("-m", "mpiga", "run", "job.toml", "-o", "run", "-n", ranks, env=env) as run:
        wait_until(Path("hanging").exists)
        done = command("stop", "run")
        assert (done.returncode, done.stdout) == (0, "the run in run has saved and stopped, and is ready to resume\n")
        assert (facts("run")["status"], facts("run")["message"]) == ("stopped", "asked to stop by `mpiga stop`")
        assert "asked to stop" in run.communicate(timeout=60)[1]
    assert run.returncode == 75
    assert recorded("run")["search"] == len(calls("calls"))
    run_job("job.toml", "-o", "run", "--resume", env={"NAP": "0.01"})  # It lasts long enough to see the old request.
    run_job("job.toml", "-o", "unbroken")
    assert_same_files("run", "unbroken")


def test_a_sweep_stops_too():
    write("study.toml", Path("job.toml").read_text().replace("seed = 1", "sweep.seeds = 3"))
    with started("-m", "mpiga", "sweep", "study.toml", "-o", "study", env={"HANG": "0:300"}) as sweep:
        wait_until(Path("hanging").exists)
        assert mpiga.stop("study") == "stopped"
        assert "1 finished, 2 left for a rerun" in sweep.communicate(timeout=60)[1]
    assert (sweep.returncode, json.loads(Path("study/study.json").read_text())["status"]) == (75, "stopped")


def test_a_request_is_only_for_the_holder_of_the_lock():
    lock = Lock(Path("lock"))
    assert mpiga.stop(".", wait=False) == "running"
    assert stop_request.is_pending(Path())
    lock.release()
    lock = Lock(Path("lock"))
    assert not stop_request.is_pending(Path())
    lock.release()


def test_an_earlier_save_is_not_taken_for_that_of_a_killed_run():
    mpiga.maximize(sum, mpiga.Bits(8), stop=mpiga.Stop(1), output="run")
    holder = "import pathlib, time; from mpiga.storage.lock import Lock; lock = Lock(pathlib.Path('run/lock'))"
    with started("-c", f"{holder}; time.sleep(600)") as process:
        wait_until(Path("run/lock").read_text)
        threading.Thread(target=lambda: (wait_until(Path("run/stop").exists), process.kill())).start()
        assert mpiga.stop("run") == "killed"


@pytest.mark.parametrize("name", [".", "missing", "job.toml"])
def test_no_live_run(name):
    done = command("stop", name)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert done.stderr.startswith(f"mpiga: no run is live in {name}")
