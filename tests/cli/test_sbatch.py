"""Batch scripts and the decision to requeue. tests/cluster has them on a real SLURM."""

import logging
import os
import sys
from pathlib import Path

import pytest
from helpers import NAPPING, command, facts, program, started, wait_until, write, write_job

import mpiga
from mpiga.cli import sbatch
from mpiga.parallel import slurm


@pytest.fixture(autouse=True)
def job(in_scratch_folder, monkeypatch):
    write("model.py", NAPPING)
    write_job()
    monkeypatch.setattr(sbatch, "launcher", lambda *_, **__: None)  # it would load MPI into the tests' process
    for name, text in {
        "sinfo": "echo 'main* 64 2'; echo 'main* 96 2'; echo 'big 128 1'",
        "squeue": 'case "$*" in *%L) echo 1-00:00:00;; *) test -z "$BUSY" && echo "${STATE:-RUNNING None}";; esac',
        "scontrol": 'echo "$@" > asked',
    }.items():
        write(f"bin/{name}", f"#!/bin/sh\n{text}\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}:{os.environ['PATH']}")


def script(*overrides, nodes=1, time="24:00:00", ranks=None, partition=None, seeds=None, output=None):
    allocation = sbatch.Allocation(nodes, time, ranks, 1, partition, None, seeds)
    return sbatch.batch_script(Path("job.toml"), list(overrides), output, allocation, None, False)


@pytest.mark.parametrize(
    ("text", "seconds"),
    {"90": 5400, "2:05": 125, "1:02:03": 3723, "2-3": 183600, "2-3:04": 183840, "1-0:0:9": 86409, "24h": None}.items(),
)
def test_slurms_time_formats(text, seconds):
    assert slurm.parse_time(text) == seconds


def test_ranks_fill_the_cores_of_the_smallest_node():
    assert "--ntasks-per-node=32\n" in script()
    assert "--ntasks-per-node=128\n" in script(partition="big")


@pytest.mark.parametrize(
    ("overrides", "setting"),
    [
        ([], "algorithm.population=513"),
        (["model={kind='islands', count=8}"], "algorithm.population=65"),
        (["model=cellular"], "model.shape=[16, 32]"),
        (["algorithm.kind=es"], "algorithm.children=512"),
        (["algorithm.population=12"], None),
        (["algorithm.kind=steady_state", "model.asynchronous=true"], None),
    ],
)
def test_an_idle_allocation_gets_a_population(overrides, setting, caplog):
    with caplog.at_level(logging.WARNING):
        text = script(*overrides, nodes=16)
    assert text.count("--set=") == len(overrides) + bool(setting)
    assert not setting or (f"--set={setting}" in text and f"the script sets {setting}, for 100%" in caplog.text)


def test_a_run_that_has_begun_keeps_its_population():
    command("run", "job.toml", "-o", "run", "--set", "algorithm.population=33")
    assert "--set=algorithm.population=33" in script(nodes=16, output=Path("run"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "24h"}, "--time should be"),
        ({"time": "0"}, "--time should be"),
        ({"partition": "a\n#SBATCH --qos=x"}, "one name"),
        ({"partition": "small"}, "one of: big, main"),
        ({"seeds": "1;2"}, "like 1-30"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(mpiga.InputError, match=message):
        script(**options)


def test_a_population_is_not_enlarged_beyond_the_budget():
    assert "algorithm.population=" in script("stop.evaluations=100000", nodes=8, ranks=64)
    assert "algorithm.population=" not in script("stop.evaluations=2000", nodes=8, ranks=64)


def test_a_job_that_was_asked_to_stop_is_not_requeued_but_its_resume_is():
    run = ["requeue", "run", "--", sys.executable, "-m", "mpiga", "run", "job.toml", "-o", "run", "--resume"]
    with started("-m", "mpiga", *run, env={"SLURM_JOB_ID": "7", "NAP": "0.01", "HANG": "0:5"}) as job:
        wait_until(Path("hanging").exists)
        assert mpiga.stop("run") == "stopped"
        assert "not requeued, as `mpiga stop`" in job.communicate(timeout=60)[1]
    assert (job.returncode, Path("asked").exists()) == (75, False)
    command(*run, env={"SLURM_JOB_ID": "7", "NAP": "0.01", "DIE": "0:9"})
    assert Path("asked").read_text() == "requeue 7\n"


def test_the_users_text_stays_text():
    name = "it's $(touch a) `touch b`\n#SBATCH %j"
    done = command("sbatch", write_job(f"{name}.toml"), "--time=5", "--ranks-per-node=1", "-o", name + " run")
    done = program("bash", write("job.sh", done.stdout), env={"SLURM_JOB_ID": "7", "SLURM_NTASKS": "1"})
    assert (done.returncode, facts(name + " run")["status"]) == (0, "finished"), done.stderr
    assert not {"a", "b", "asked"} & {path.name for path in Path().iterdir()}


@pytest.mark.parametrize(
    ("env", "status", "asked"),
    [
        ({"DIE": "0:5", "NAP": "0.01", "SLURM_ARRAY_JOB_ID": "6", "SLURM_ARRAY_TASK_ID": "0"}, 75, "requeue 6_0\n"),
        ({"DIE": "0:5", "NAP": "0.01", "STATE": "COMPLETING None"}, 75, None),
        ({"DIE": "0:5", "NAP": "0.01", "BUSY": "1"}, 75, "requeue 7\n"),
        ({"DIE": "0:1"}, 1, None),
        ({"NAP": "soon"}, 1, None),
    ],
    ids=["killed", "cancelled", "squeue times out", "no progress", "failed"],
)
def test_a_job_is_requeued_only_after_progress(env, status, asked):
    run = [sys.executable, "-m", "mpiga", "run", "job.toml", "-o", "run", "--resume"]
    done = command("requeue", "run", "--", *run, env=env | {"SLURM_JOB_ID": "7"})
    assert (done.returncode, Path("asked").read_text() if Path("asked").exists() else None) == (status, asked)
