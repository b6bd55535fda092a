"""`mpiga run` and `mpiga show`, and scripts, as real processes."""

import json
import signal
from pathlib import Path

import h5py
import numpy as np
import psutil
import pytest
from helpers import ROOT, answer, assert_same, command, kill, python, started, wait_until, write

import mpiga
from mpiga.problems import read_tsplib

each_model = pytest.mark.parametrize("model", ["global", "islands", "cellular"])

MODEL = """
import os, time
import numpy as np

def loss(x):
    time.sleep(float(os.environ.get("NAP", 0)))
    return float(np.sin(x) @ np.arange(1, 5))

def chatty(x):
    print("working")
    os.write(1, b"from a library")
    return loss(x)

def transposed(X):
    return X.sum(axis=0)

def fails_on_rank_1(x):
    from mpi4py import MPI
    if MPI.COMM_WORLD.rank == 1:
        raise ArithmeticError("diverged")
    time.sleep(600)

def fails_everywhere(x):
    raise ArithmeticError("diverged")

def exits(x):
    raise SystemExit(0)
"""
JOB = """
seed = 1
problem.objective = "model.py:loss"
space = { kind = "reals", size = 4, bounds = [-3, 3] }
algorithm = { kind = "generational", population = 12 }
stop.generations = 20
"""


@pytest.fixture(autouse=True)
def job(in_scratch_folder):
    write("model.py", MODEL)
    write("job.toml", JOB)


def test_run_and_show():
    done = command("run", "job.toml", "--seed", 7, "--set", "stop.generations=5")
    assert done.returncode == 0
    assert "generation 0" in done.stderr
    assert "completed 5 generations" in done.stdout
    assert "runs/0001" in done.stdout
    assert "sbx(rate=0.9" in command("show", "runs/0001").stdout.replace("\n", "")
    shown = json.loads(command("show", "runs/0001", "--json").stdout)
    assert (shown["seed"], shown["nit"], shown["nfev"], shown["status"]) == (7, 5, 12 + 5 * 11, "finished")
    assert shown["fun"] == np.sin(shown["x"]) @ np.arange(1, 5)


def test_it_starts_its_own_ranks_and_keeps_chatter_out_of_the_json():
    options = ["run", "job.toml", "--json", "--set", "problem.objective=model.py:chatty"]
    assert answer(command(*options, "-n", 3)) == answer(command(*options))
    with h5py.File("runs/0001/run.h5") as file:
        assert "MPI" in json.loads(file.attrs["software"])["mpi"]


@each_model
def test_a_run_stopped_on_4_ranks_and_resumed_on_3_equals_the_unbroken_one(model):
    options = ["run", "job.toml", "--json", "--set", f"model={model}"]
    assert answer(command(*options, "-o", "parts", "--set", "stop.generations=8", ranks=4))["nit"] == 8
    assert answer(command(*options, "-o", "parts", "--resume", ranks=3)) == answer(command(*options, "-o", "whole"))
    with h5py.File("parts/run.h5") as parts, h5py.File("whole/run.h5") as whole:
        for name in ("history/mean", "history/evaluations", "state/population/genes", "state/population/values"):
            np.testing.assert_array_equal(parts[name], whole[name])


@each_model
@pytest.mark.parametrize(("name", "optimum"), [("berlin52", 7542), ("pr1002", 259045)])
def test_an_instance_file_is_a_job(data, name, optimum, model):
    path = data / "tsplib" / f"{name}.tsp"
    changes = ["--set", f"model.kind={model}", "--set", "stop.generations=3"]
    result = answer(command("run", path, "--json", "--seed", 1, *changes, ranks=4))
    assert sorted(result["x"]) == list(range(read_tsplib(path).space.size))
    assert optimum <= result["fun"] == read_tsplib(path)(result["x"]) < 1.25 * optimum


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["job.toml", "--set", "algorithm.populaton=3"], "did you mean 'population'"),
        (["job.toml", "--set", "space.bounds=[3, -3]"], "low 3.0 is above high -3.0"),
        (["absent.toml"], "cannot read absent.toml"),
        (["job.toml", "--set", "problem.objective=model.py:lost"], "did you mean 'loss'"),
        (["job.toml", "--set", "problem={objective='model.py:transposed', batch=true}"], "has shape (4,)"),
        (["cut.tsp"], "is the file truncated?"),
        (["job.toml", "--set", "algorithm.population=1e13"], "GB of memory"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_one_message_and_touches_no_run(arguments, message):
    write("cut.tsp", "DIMENSION: 3\nEDGE_WEIGHT_TYPE: EUC_2D\nNODE_COORD_SECTION\n1 0 0\n")
    command("run", "job.toml", "-o", "run", "--set", "stop.generations=2")
    before = mpiga.load("run")
    checkpoint = Path("run/run.h5").read_bytes()
    done = command("run", *arguments, "-o", "run", "--resume", "--accept-change", ranks=3)
    assert (done.returncode, done.stdout) == (2, "")
    (line,) = (line for line in done.stderr.splitlines() if "mpiga" in line)
    assert message in line
    assert "Traceback" not in done.stderr
    assert Path("run/run.h5").read_bytes() == checkpoint
    assert_same(mpiga.load("run"), before)


def test_list():
    assert "blend" in command("list", "crossover").stdout
    assert "eta = 15.0" in command("list", "SBX").stdout
    done = command("list", "crosover")
    assert (done.returncode, "did you mean 'crossover'" in done.stderr) == (2, True)


@pytest.mark.parametrize("name", ["own_operators", "nsga2", "parameters"])
def test_jobs_with_functions_fronts_and_names_resume_on_other_ranks_and_show(name):
    options = ["run", ROOT / f"jobs/{name}.toml", "--json"]
    assert answer(command(*options, "-o", "run", "--set", "stop.evaluations=133", ranks=3))["nfev"] == 133
    result = answer(command(*options, "-o", "run", "--resume", ranks=2))
    assert result == answer(command(*options))
    assert json.loads(command("show", "run", "--json").stdout)["x"] == result["x"]
    assert "finished" in command("show", "run").stdout


def test_ctrl_c_saves_when_it_has_started_its_own_ranks():
    options = ["run", "job.toml", "-n", 2, "-o", "run", "--set", "stop.generations=1e9"]
    with started("-m", "mpiga", *options) as process:
        wait_until(Path("run/run.h5").exists)
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=60)
    assert (process.returncode, json.loads(command("show", "run", "--json").stdout)["status"]) == (75, "stopped")


def test_killing_the_command_ends_the_ranks_that_it_started():
    with started("-m", "mpiga", "run", "job.toml", "-n", 2, "-o", "run", "--set", "stop.generations=1e9") as process:
        wait_until(Path("run/run.h5").exists)
        family = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        try:
            wait_until(lambda: not any(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in family), 20)
        finally:
            for member in filter(psutil.Process.is_running, family):
                member.kill()


@pytest.mark.parametrize(
    ("code", "status", "message"),
    [
        ("if mpiga.parallel.launch.is_first_process(): import absent\nmpiga.minimize(sum, [(0, 1)])", 1, "'absent'"),
        ("for _ in range(2): mpiga.minimize(sum, [(0, 1)]).is_root and exit()", 1, "rank 0 has exited"),
        ("mpiga.Reals([(1, 0)])", 2, "is above high"),
    ],
    ids=["before the first run", "exit between runs", "bad settings"],
)
def test_a_script_cannot_leave_ranks_waiting(code, status, message):
    done = python("-c", f"import mpiga, mpiga.parallel.launch\n{code}", ranks=3, timeout=60)
    assert (done.returncode, done.stderr.count(message)) == (status, 1), done.stderr


def test_a_usage_error_appears_once():
    done = command("run", "job.toml", "--resum", ranks=3)
    assert (done.returncode, done.stderr.count("No such option")) == (2, 1)


def test_showing_what_is_not_a_run():
    done, cure = command("show", "."), "Name the folder that `mpiga run` printed, such as runs/0001"
    assert (done.returncode, done.stderr) == (2, f"mpiga: . holds no run: it has no run.h5. {cure}\n")


def assert_one_traceback(done, *parts):
    assert done.returncode == 1
    assert done.stderr.count("Traceback") == 1
    for part in parts:
        assert part in done.stderr


@each_model
@pytest.mark.parametrize(("function", "rank"), [("fails_on_rank_1", "on rank 1 of 3"), ("fails_everywhere", " of 3")])
def test_an_error_in_the_objective_ends_all_ranks(model, function, rank):
    changes = ["--set", f"problem.objective=model.py:{function}", "--set", f"model={model}"]
    done = command("run", "job.toml", "-o", "run", *changes, ranks=3, timeout=60)
    assert_one_traceback(done, "ArithmeticError: diverged", "while evaluating x = [", rank)
    assert "ArithmeticError: diverged" in command("show", "run").stderr


@pytest.mark.parametrize("ranks", [1, 2])
def test_an_objective_that_exits_does_not_pass_for_finished(ranks):
    assert_one_traceback(command("run", "job.toml", "--set", "problem.objective=model.py:exits", ranks=ranks))


def test_an_import_that_fails_on_one_rank_ends_all():
    write("model.py", "from mpi4py import MPI\nif MPI.COMM_WORLD.rank == 2: import absent\ndef loss(x): return 0")
    assert_one_traceback(command("run", "job.toml", ranks=3, timeout=60), "No module named 'absent'", "on rank 2")


@pytest.mark.parametrize(
    "code",
    [
        "mpiga.minimize(sum, [(0, 1)], model=mpiga.Islands(2), callback=lambda result: 1 / 0)",
        "for _ in range(2): 1 / (not mpiga.minimize(sum, [(0, 1)]).is_root)",
    ],
    ids=["in a callback", "between runs"],
)
def test_an_error_in_a_script_ends_all_ranks(code):
    assert_one_traceback(python("-c", f"import mpiga\n{code}", ranks=3, timeout=60), "ZeroDivisionError", "on rank 0")


def test_bad_input_in_a_script_gets_one_message():
    done = python("-c", "import mpiga; mpiga.minimize(sum, [(1, 0)])", ranks=3)
    assert (done.returncode, done.stderr.count("is above high"), "Traceback" in done.stderr) == (2, 1, False)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_ends_all_ranks():
    Path("run").mkdir()
    Path("run/draft.h5").symlink_to("/dev/full")
    done = command("run", "job.toml", "-o", "run", "--set", "model=islands", ranks=3, timeout=60)
    assert (done.returncode, done.stderr.count("No space left on device")) == (1, 1)


def test_separate_copies_from_a_wrong_launcher_are_refused():
    done = command("run", "job.toml", env={"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "0"})
    assert (done.returncode, "4 separate copies" in done.stderr, Path("runs").exists()) == (2, True, False)


@each_model
@pytest.mark.parametrize("ending", ["ctrl-c", "kill"])
def test_a_live_run_can_be_read_ended_and_resumed(model, ending):
    options = ["run", "job.toml", "--json", "--set", f"model={model}"]
    endless = ["-o", "run", "--set", "stop.generations=1e9", "--set", "checkpoint.generations=1"]
    with started("-m", "mpiga", *options, *endless, ranks=3, env={"NAP": "0.0005"}) as process:
        wait_until(Path("run/run.h5").exists)
        seen = set()

        def read_often():
            with h5py.File("run/run.h5") as file:
                assert file["history/best"][-1] == file["best/fun"][()]
                seen.add(file.attrs["nit"])
            return len(seen) > 5

        wait_until(read_often)
        assert json.loads(command("show", "run", "--json").stdout)["status"] == "running"
        if ending == "kill":
            kill(process)
        else:
            for rank in psutil.Process(process.pid).children(recursive=True):
                if "python" in rank.name():
                    rank.send_signal(signal.SIGINT)
            _, errors = process.communicate(timeout=60)
            assert (process.returncode, errors.count("resume it from run")) == (75, 1)
    with h5py.File("run/run.h5") as file:
        options += ["--set", f"stop.generations={file.attrs['nit'] + 4}"]
    assert answer(command(*options, "-o", "run", "--resume", ranks=2)) == answer(command(*options))


def test_the_demo():
    result = answer(command("run", ROOT / "jobs/demo.toml", "-n", 2, "--json"))
    assert result["fun"] < 0.9  # the second deepest valleys are at 0.995


def test_help_and_show_load_no_compiler():
    command("run", "job.toml", "-o", "run")
    for arguments, absent in ((["--help"], "numpy"), (["show", "run"], "numba")):
        done = python("-X", "importtime", "-m", "mpiga", *arguments)
        assert (done.returncode, absent in done.stderr) == (0, False)
