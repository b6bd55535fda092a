"""Batch scripts on a real SLURM."""

import os
import shutil
import time
from datetime import datetime
from pathlib import Path

import pytest
from helpers import (
    NAPPING,
    ROOT,
    assert_same_files,
    calls,
    checks,
    facts,
    program,
    run_job,
    wait_until,
    write,
    write_job,
)

pytestmark = pytest.mark.xdist_group("cores")  # beside 32 ranks that compile, a job needs most of its minute to start


@pytest.fixture
def slurm(in_slurm, homes):
    """Runs a command as a user of the cluster, with an environment activated."""

    def run(*arguments, library="mpich", check=True, **env):
        done = program(*in_slurm, *arguments, env={"PATH": f"{homes[library]}:{os.environ['PATH']}"} | env)
        assert done.returncode == 0 or not check, done.stderr
        return done

    return run


def submit(slurm, *options, job="job.toml", **env):
    script = slurm("mpiga", "sbatch", job, *options, **env).stdout
    return slurm("sbatch", "--parsable", write("job.sh", script), **env).stdout.strip()


def ending(slurm, job):
    wait_until(lambda: time.sleep(0.5) or not slurm("squeue", "-h", "-j", job).stdout, 200)
    return dict(item.partition("=")[::2] for item in slurm("scontrol", "show", "job", job).stdout.split())


def log(job):
    return "".join(path.read_text() for path in Path().glob(f"*-{job}*.log"))


@pytest.mark.timeout(300)
def test_jobs_cross_their_time_limits_unless_they_make_no_progress(slurm):
    write("model.py", NAPPING)
    write_job(population=7, generations=9)  # 61 evaluations
    minute, islands = ["--time", 1, "--ranks-per-node"], ["--set", "model={kind='islands', count=2, interval=2}"]
    islands += ["--set", "stop.generations=4"]
    submitted = time.time()
    jobs = {
        "master": submit(slurm, *minute, 3, "-o", "master", NAP="2.8", CALLS="master.calls"),
        "islands": submit(
            slurm,
            *minute,
            2,
            "-o",
            "islands",
            *islands,
            "--srun=pmix",
            library="openmpi",
            NAP="2",
            CALLS="islands.calls",
        ),
    }
    hopeless = submit(slurm, *minute, 2, "-o", "hopeless", NAP="600")
    for name, options in (("master", []), ("islands", islands)):
        run_job("job.toml", "-o", f"{name}-whole", *options)
        end = ending(slurm, jobs[name])
        assert end["JobState"] == "COMPLETED", log(jobs[name])
        # How many minutes it needs depends on how fast the machine starts it.
        assert int(end["Restarts"]) == log(jobs[name]).count("the job's time limit is near") > 0, log(jobs[name])
        last_start = datetime.fromisoformat(end["StartTime"]).timestamp() - submitted
        assert last_start > 45 * int(end["Restarts"]), "a job has stopped long before its limit"
        assert_same_files(name, f"{name}-whole")
        paid_for = facts(name)["nfev"] + checks(name)
        assert len(calls(f"{name}.calls")) == paid_for, "an evaluation began that could not finish"
    end = ending(slurm, hopeless)
    assert (end["JobState"], end["Restarts"]) == ("FAILED", "0")
    assert "no evaluation has been added" in log(hopeless)


def test_a_signal_requeues_one_task_of_an_array_and_a_cancel_does_not(slurm):
    write("model.py", NAPPING)
    name = write_job("it's a $(job).toml", generations=10**9)
    job = submit(slurm, "--time=1:00:00", "--ranks-per-node=2", "--seeds=4-5", "-o", "a b", job=name, NAP="0.01")
    wait_until(lambda: len(list(Path("a b").glob("*/run.h5"))) == 2)
    slurm("scancel", "--batch", "--signal=USR1", f"{job}_5")
    wait_until(lambda: log(f"{job}_5").count("running in") == 2)
    slurm("scancel", job)
    assert [ending(slurm, f"{job}_{seed}")["Restarts"] for seed in (4, 5)] == ["0", "1"]
    assert [(facts(f"a b/seed-{seed}")["seed"], facts(f"a b/seed-{seed}")["status"]) for seed in (4, 5)] == [
        (4, "stopped"),
        (5, "stopped"),
    ]


def test_the_ready_scripts(slurm):
    shutil.copytree(ROOT / "jobs", "jobs")
    for script in Path("jobs").glob("*.sbatch"):
        small = ["--nodes=1", "--ntasks-per-node=2", *["--array=3"] * (script.stem == "seeds")]
        slurm("sbatch", *small, script, "--set", "stop.generations=2")
    wait_until(lambda: time.sleep(0.5) or not slurm("squeue", "-h").stdout, 150)
    names = ("global", "sharded", "islands", "cellular", "cooperative", "seeds/seed-3")
    assert [facts(f"runs/{name}")["status"] for name in names] == ["finished"] * 6


def test_srun_without_pmi_is_refused_before_anything_is_written(slurm):
    write("model.py", NAPPING)
    done = slurm("srun", "--mpi=none", "-n", 2, "mpiga", "run", write_job(), check=False)
    assert (done.returncode, done.stderr.count("2 separate copies"), Path("runs").exists()) == (2, 1, False)
    assert "--mpi=pmi2" in done.stderr


@pytest.mark.parametrize(("library", "pmi"), [("mpich", "pmi2"), ("openmpi", "pmix")])
def test_a_dead_rank_ends_a_plain_srun(slurm, library, pmi):
    write("model.py", NAPPING)
    run = ["srun", f"--mpi={pmi}", "-n", 2, "mpiga", "run", write_job(), "-o", "run"]
    assert slurm(*run, library=library, check=False, NAP="0.01", DIE="1:20").returncode
    run_job("job.toml", "-o", "run", "--resume")
    run_job("job.toml", "-o", "whole")
    assert_same_files("run", "whole")
