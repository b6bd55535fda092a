"""Malformed settings, a full disk and too little memory each get one line; and JSON is always valid."""

import json
import math
import resource
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from helpers import command, write

import mpiga
from mpiga import Stop
from mpiga.cli.export import export
from mpiga.core.display import as_json, result_rows
from mpiga.core.errors import explain
from mpiga.interactive.lineage import Lineage
from mpiga.local_search import BitClimber, SciPy
from mpiga.run.plan import Plan

BOX = [(0, 1)] * 2
JOB = """
    track = ["1*"]
    problem.objective = "model.py:loss"
    space = { kind = "bits", size = 5 }
    algorithm = { kind = "canonical", population = 10 }
    stop.generations = 2
"""


@pytest.fixture
def run():
    write("model.py", "def loss(x): return 1.0 + sum(x)")
    write("job.toml", JOB)
    options = {"algorithm": "canonical", "track": "1*", "stop": Stop(2), "output": "run"}
    mpiga.maximize(lambda x: 1.0 + sum(x), mpiga.Bits(5), **options)


def strict_json(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


def with_output(file, *arguments, **options):
    program = [sys.executable, "-m", "mpiga", *arguments]
    return subprocess.run(program, stdout=file, stderr=subprocess.PIPE, text=True, timeout=120, **options)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"objectives": [["a"]]}, r"objectives: should be a count, or a list of names \(got \[\['a'\]\]\)"),
        ({"objectives": [{}]}, "objectives: should be a count, or a list of names"),
        ({"objectives": [1, -1]}, "objectives: should be a count, or a list of names"),
        ({"objectives": ["a", ""]}, "objectives: should be a count, or a list of names"),
        ({"objectives": {1: "minimize"}}, "objectives: should be a count, or a list of names"),
        ({"objectives": np.array([1, -1])}, "objectives: should be a count, or a list of names"),
        ({"objectives": []}, "objectives: should name at least one"),
        ({"constraints": [["a"]]}, "constraints: should be a function"),
        ({"constraints": ["g", "g"]}, "constraints: should have different names"),
        ({"batch": np.array([1, 0])}, "batch should be True, False or 'packed'"),
        ({"batch": np.array([True])}, "batch should be True, False or 'packed'"),
        ({"resume": np.array([1, 0]), "output": "run"}, "resume should be True or False"),
        ({"accept_change": "no"}, "accept_change should be True or False"),
        ({"output": np.array([1, 0])}, "output should be a path or False"),
        ({"x0": "~no-such-user/a.csv"}, "x0: cannot read"),
    ],
)
def test_a_malformed_keyword_is_named(keywords, message):
    with pytest.raises(mpiga.InputError, match=message):
        mpiga.minimize(sum, BOX, **keywords)


def test_an_objective_may_keep_its_data_under_the_name_batch():
    def objective(x):
        return x[0]

    objective.batch = np.ones((3, 2))
    assert mpiga.minimize(objective, BOX, x0=[0, 0], stop=Stop(0)).fun == 0


def test_a_numpy_integer_counts_constraints():
    assert mpiga.minimize(lambda x: (0, 1, 2), BOX, constraints=np.int64(2), stop=Stop(0)).violation == 3


@pytest.mark.parametrize(
    ("space", "algorithm", "cure"),
    [
        (mpiga.Reals((0, 1), 10**6), mpiga.Generational(4, local_search=SciPy()), "l_bfgs_b"),
        (mpiga.Reals((0, 1), 10**6), mpiga.Generational(4, local_search=SciPy("powell")), "l_bfgs_b"),
        (mpiga.Bits(4), mpiga.Generational(10**7, local_search=BitClimber(evaluations=10**5)), "fewer evaluations"),
    ],
)
def test_a_local_search_that_cannot_fit_is_refused(space, algorithm, cure):
    with pytest.raises(mpiga.InputError, match=f"the local search .* GB of memory .*{cure}"):
        mpiga.minimize(sum, space, algorithm=algorithm)


def test_memory_that_runs_out_later_gets_one_line():
    with pytest.raises(MemoryError) as caught:
        mpiga.Reals(BOX).blank(2**55)
    (line,) = explain(caught.value).splitlines()
    assert line.startswith("mpiga: out of memory: Unable to allocate")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="this system has no /dev/full")
@pytest.mark.usefixtures("run")
@pytest.mark.parametrize(
    "arguments",
    [
        "export run history",
        "export run evaluations --format json",
        "show run",
        "show run --json",
        "list",
        "theory tracked run",
        "sbatch job.toml -t 10 --ranks-per-node 1",
        "run job.toml --json",
        "--help",
    ],
)
def test_printing_to_a_full_disk(arguments):
    with Path("/dev/full").open("w") as full:
        done = with_output(full, *arguments.split())
    assert done.returncode == 2
    assert done.stderr.splitlines()[-1] == "mpiga: cannot write the output: No space left on device"
    assert "Error" not in done.stderr


@pytest.mark.usefixtures("run")
@pytest.mark.parametrize("arguments", ["export run", "report run", "theory tracked run --figure run/a.svg"])
def test_a_write_that_fails_halfway_leaves_no_file(arguments):
    """The history fits in the limit, and the other files do not. A first call fills the libraries' caches."""
    assert command(*arguments.split()).returncode == 0
    before = {path: path.is_file() and path.read_bytes() for path in Path("run").rglob("*")}
    done = with_output(
        subprocess.PIPE, *arguments.split(), preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (400, 400))
    )
    (line,) = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (2, "")
    assert line.startswith("mpiga: cannot write run/")
    assert line.endswith("File too large")
    assert {path: path.is_file() and path.read_bytes() for path in Path("run").rglob("*")} == before


@pytest.mark.usefixtures("run")
def test_an_export_that_meets_a_file_of_its_name_writes_none():
    write("out/evaluations.csv", "mine")
    with pytest.raises(mpiga.InputError, match=r"evaluations\.csv: File exists"):
        export(Path("run"), None, Path("out"), "csv")
    assert [path.name for path in Path("out").iterdir()] == ["evaluations.csv"]


def test_json_has_null_for_what_is_not_finite():
    value = {"a": (1, (-math.inf, "NaN")), "b": [np.float32("nan"), np.int64(2)], "c": np.array([[np.inf, 0.1]])}
    assert strict_json(as_json(value)) == {"a": [1, [None, "NaN"]], "b": [None, 2], "c": [[None, 0.1]]}


@pytest.mark.usefixtures("run")
@pytest.mark.parametrize("arguments", ["run job.toml --json", "theory predict job.toml --format json"])
def test_what_the_objective_prints_stays_out_of_json(arguments):
    write("model.py", "import ctypes\nprint('loaded')\ndef loss(x): return ctypes.CDLL(None).puts(b'called')")
    done = command(*arguments.split())
    assert isinstance(strict_json(done.stdout), dict)
    assert {"loaded", "called"} <= set(done.stderr.split())


@pytest.mark.usefixtures("run")
def test_what_a_job_prints_stays_out_of_its_batch_script():
    write("model.py", "print('loaded')\ndef loss(x): return 0")
    assert command("sbatch", "job.toml", "-t", "10", "--ranks-per-node", "1").stdout.startswith("#!/bin/bash\n")


def test_an_interactive_run_shows_and_exports_no_nan():
    plan = Plan.of(space=BOX, algorithm=mpiga.Generational(4), seed=1)
    with closing(Lineage(plan, np.full((4, 2), 0.5), Path("run"), resume=False)) as lineage:
        lineage.save()
    shown = command("show", "run").stdout
    assert "problem      interactive" in shown
    assert "nan" not in shown.split()
    assert strict_json(command("show", "run", "--json").stdout)["fun"] is None
    assert command("export", "run", "population").stdout == "x0,x1\n" + "0.5,0.5\n" * 4
    assert "interactive run, which has no values" in command("report", "run").stderr


def test_a_result_with_no_value_yet_says_so():
    summary = mpiga.Optimizer(BOX, constraints=1).result.summary() | {"output": "run"}
    rows = result_rows(summary)
    assert rows["best value"] == "none, as no evaluation has succeeded"
    assert "nan" not in rows.values()
