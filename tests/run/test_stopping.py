"""Signals, deadlines and deaths, with real ranks."""

import signal
import time
from pathlib import Path

import psutil
import pytest
from helpers import (
    NAPPING,
    Counted,
    assert_same,
    assert_same_files,
    calls,
    checks,
    command,
    facts,
    rugged,
    started,
    wait_until,
    write,
    write_job,
)

import mpiga


@pytest.fixture(autouse=True)
def job(in_scratch_folder):
    write("model.py", NAPPING)
    write_job(generations=10**9)


def ranks_of(process):
    children = (child for child in psutil.Process(process.pid).children(recursive=True) if "python" in child.name())
    return sorted((child for child in children if "mpiga" in child.cmdline()), key=lambda child: child.pid)


def assert_resumes(*options, **env):
    options = ["run", "job.toml", "--resume", "--set", f"stop.generations={facts('run')['nit'] + 2}", *options]
    assert command(*options, "-o", "run", env=env).returncode == command(*options, "-o", "whole").returncode == 0
    assert_same_files("run", "whole")


@pytest.mark.parametrize(
    ("model", "target", "number"),
    [("global", 2, signal.SIGUSR1), ("islands", None, signal.SIGUSR1), ("{sharded=true}", 1, signal.SIGTERM)],
)
def test_a_signal_to_the_launcher_or_to_one_rank_saves(model, target, number):
    with started("-m", "mpiga", "run", "job.toml", "-o", "run", "--set", f"model={model}", ranks=3) as process:
        wait_until(Path("run/run.h5").exists)
        (process if target is None else ranks_of(process)[target]).send_signal(number)
        _, errors = process.communicate(timeout=60)
    assert (process.returncode, facts("run")["status"], errors.count("resume it from run")) == (75, "stopped", 1)


@pytest.mark.parametrize("model", ["global", "cellular"])
def test_a_signal_in_a_long_evaluation_saves_the_unfinished_step(model):
    options, env = ["--set", f"model={model}"], {"HANG": "1:9", "NAP": "0.03", "CALLS": "calls"}
    with started("-m", "mpiga", "run", "job.toml", "-o", "run", *options, ranks=3, env=env) as process:
        wait_until(Path("hanging").exists)
        ranks_of(process)[2].send_signal(signal.SIGUSR1)
        process.communicate(timeout=30)
    assert (process.returncode, facts("run")["status"]) == (75, "stopped")
    assert facts("run")["nfev"] >= len(calls("calls")) - 4  # all but the chunk that hangs
    assert_resumes(*options)


@pytest.mark.parametrize("model", ["global", "{kind='cellular', shape=[3, 4]}", "{sharded=true}"])
def test_no_evaluation_starts_that_cannot_finish_before_the_deadline(model):
    options = ["--set", f"model={model}"]
    env = {"NAP": "0.4", "CALLS": "calls", "LEFT": "12"}  # the margin takes 6 seconds of these
    done = command("run", "job.toml", "-o", "run", *options, ranks=3, env=env)
    assert (done.returncode, done.stderr.count("time limit is near")) == (75, 1), done.stderr
    assert facts("run")["nfev"] == len(calls("calls")) > 0
    assert_resumes(*options, CALLS="calls")
    assert facts("run")["nfev"] + checks() == len(calls("calls"))


def test_a_python_call_raises_at_the_deadline(monkeypatch):
    objective = Counted(lambda x: time.sleep(0.01) or rugged(x))
    options = {"space": [(0, 1)] * 3, "algorithm": "generational", "stop": {"generations": 2}, "seed": 1}
    monkeypatch.setenv("MPIGA_DEADLINE", str(time.time() + 7.5))
    with pytest.raises(mpiga.Stopped, match="time limit is near"):
        mpiga.minimize(objective, **options, output="run")
    monkeypatch.setenv("MPIGA_DEADLINE", "tomorrow")
    with pytest.raises(mpiga.InputError, match="Unix time"):
        mpiga.minimize(objective, **options)
    monkeypatch.delenv("MPIGA_DEADLINE")
    assert_same(mpiga.minimize(objective, **options, output="run", resume=True), mpiga.minimize(rugged, **options))
    assert len(objective.values) == 298 + checks()


def test_a_program_that_the_schedulers_signal_kills_is_not_scored():
    write("score.sh", "echo . >> $1; test $(wc -l < $1) = 15 && exec sleep 60; echo $2")
    program = f"problem={{command=['sh', '{Path.cwd()}/score.sh', '{Path.cwd()}/calls', '{{{{x0}}}}']}}"
    with started("-m", "mpiga", "run", "job.toml", "-o", "run", "--set", program) as process:
        wait_until(lambda: any(child.name() == "sleep" for child in psutil.Process(process.pid).children()))
        next(child for child in psutil.Process(process.pid).children() if child.name() == "sleep").terminate()
        time.sleep(0.05)
        process.terminate()
        process.communicate(timeout=30)
    assert (process.returncode, facts("run")["nfev"], facts("run")["failures"]) == (75, 14, 0)


def test_a_process_that_the_objective_has_forked_keeps_no_lock():
    write(
        "model.py",
        "import os, time\ndef loss(x):\n    os.fork() or open(f'child-{os.getpid()}', 'w')\n    time.sleep(20)",
    )
    with started("-m", "mpiga", "run", "job.toml", "-o", "run") as process:
        wait_until(lambda: list(Path().glob("child-*")))
        (child,) = psutil.Process(process.pid).children()
        process.kill()
        process.wait()
        try:
            assert mpiga.minimize(rugged, [(0, 1)], stop={"generations": 1}, output="run").nit == 1
        finally:
            child.kill()
