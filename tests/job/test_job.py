"""Job files, read in this process."""

from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, assert_same, write

import mpiga
from mpiga import InputError, problems
from mpiga.job import load_job
from mpiga.job.catalog import FAMILIES
from mpiga.run.options import Options
from mpiga.run.session import solve

JOB = """
seed = 1

[problem]
builtin = "rastrigin"

[space]
kind = "reals"
size = 4
bounds = [-5.12, 5.12]

[algorithm]
kind = "generational"
population = 16
elite = 2
selection = { kind = "tournament", size = 3 }
crossover = { kind = "sbx", rate = 0.8, eta = 10 }
mutation = [{ kind = "polynomial", eta = 25 }, "reset"]

[model]
kind = "islands"
count = 3
topology = "ring"
interval = 5
migrants = 2

[stop]
generations = 12

[checkpoint]
seconds = 300
"""


def run(path, *overrides, **options):
    return solve(lambda: load_job(Path(path), overrides), Options(**options))


def test_a_job_mirrors_the_python_call():
    expected = mpiga.minimize(
        problems.Rastrigin(),
        [(-5.12, 5.12)] * 4,
        algorithm=mpiga.Generational(
            population=16,
            elite=2,
            selection=mpiga.selection.Tournament(size=3),
            crossover=mpiga.crossover.SBX(rate=0.8, eta=10),
            mutation=[mpiga.mutation.Polynomial(eta=25), mpiga.mutation.Reset()],
        ),
        model=mpiga.Islands(count=3, interval=5, migrants=2),
        stop=mpiga.Stop(generations=12),
        seed=1,
    )
    assert_same(run(write("job.toml", JOB)), expected)


@pytest.mark.parametrize("text", [JOB.replace("\n", "\r\n"), "\ufeff" + JOB, JOB.upper(), JOB.replace(" ", "\t")])
def test_files_as_people_save_them(text):
    Path("saved.toml").write_bytes(text.encode())
    assert load_job(Path("saved.toml")).plan == load_job(write("job.toml", JOB)).plan


def test_overrides():
    changes = [
        "stop.generations=",
        "stop.target=1e-3",
        "model=cellular",
        "model.shape=[4, 4]",
        "algorithm.crossover.eta=2",
    ]
    plan = load_job(write("job.toml", JOB), changes).plan
    assert (plan.stop, plan.model) == (mpiga.Stop(target=0.001), mpiga.Cellular((4, 4)))
    assert plan.algorithms[0].crossover == (mpiga.crossover.SBX(rate=0.8, eta=2),)


@pytest.mark.parametrize("name", problems.Builtin.kinds)
def test_a_builtin_needs_only_a_size(name):
    size = "" if name.startswith("dejong") else "[space]\nsize = 12"
    result = run(write("job.toml", f"[problem]\nbuiltin = '{name}'\n{size}"), "stop.generations=30", "seed=1")
    gain = result.history["mean"][-1] - result.history["mean"][0]
    assert (gain > 0) == (name in ("onemax", "trap", "mmdp", "nk"))


EXAMPLES = [
    path
    for path in sorted((ROOT / "jobs").glob("*.toml"))
    if path.stem not in ("deceptive", "demo", "pictures", "study")
]


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_the_example_jobs_reach_their_targets(path):
    result = run(path)
    assert result.feasible
    assert len(result.fun) > 100 if len(result.objectives) > 1 else result.message.startswith("reached the target")


@pytest.mark.parametrize(
    ("job", "file", "more", "optimum"),
    [
        ("qap", "qaplib/nug12.dat", [], 578),
        ("maxsat", "satlib/uf20-01.cnf", [], 91),
        ("knapsack", "knapsack/knapPI_1_100_1000_1", [], 9147),
        ("knapsack", "knapsack/mknap1.txt", ["problem.args=2"], 4015),
    ],
)
def test_the_jobs_with_readers_find_published_optima(data, job, file, more, optimum):
    path = ROOT / "jobs" / job / "job.toml"
    assert load_job(path).plan.space.size < 20
    assert run(path, f"problem.file={data / file}", f"stop.target={optimum}", "seed=1", *more).fun == optimum


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("problem.file=", "a reader needs a file"),
        ("problem.file=absent.txt", "cannot read"),
        ("problem.repair=instance:repiar", "did you mean 'repair'"),
    ],
)
def test_bad_jobs_with_readers(change, message):
    with pytest.raises(InputError, match=message):
        load_job(ROOT / "jobs/knapsack/job.toml", [change])


def test_every_algorithm_and_model_has_an_example():
    plans = [load_job(path).plan for path in EXAMPLES]
    assert {algorithm.kind for plan in plans for algorithm in plan.algorithms} == set(FAMILIES["algorithm"][0].kinds)
    assert {plan.model.kind for plan in plans} == set(FAMILIES["model"][0].kinds)


def test_paths_are_relative_to_the_job_and_fingerprinted():
    write("there/neighbor_of_model.py", "SHIFT = 3")
    model = write("there/types.py", "from neighbor_of_model import SHIFT\ndef loss(x, k): return k * abs(x[0] - SHIFT)")
    table = write("there/table.csv", "1,2\n")
    job = write(
        "there/job.toml",
        """
        problem = { objective = "types.py:loss", args = [2], depends = ["table.csv"] }
        space = { kind = "integers", bounds = [[0, 9]] }
        stop.generations = 2
        """,
    )
    options = {"output": Path("run"), "resume": True}
    assert list(run(job, **options).x) == [3]
    table.write_bytes(b"1,2\r\n")
    assert run(job, "stop.generations=3", **options).nit == 3
    table.write_text("1,3\n")
    model.write_text(model.read_text() + "\nSHIFT = 4")
    with pytest.raises(InputError, match=r"table\.csv has changed; the objective's file has changed"):
        run(job, **options)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("population", "populaton", "job.toml: algorithm: unknown key 'populaton'; did you mean 'population'"),
        ("eta = 10", "etta = 10", "algorithm.crossover: unknown key 'etta'; did you mean 'eta'"),
        ("[stop]", "[stopp]", "did you mean 'stop'"),
        ("seed = 1", "goal = 'maximize'", r"'goal' belongs in \[problem\]"),
        ('"islands"', '"island"', "model: unknown kind 'island'; did you mean 'islands'"),
        ('"rastrigin"', '"rastrign"', "problem.builtin: unknown kind 'rastrign'; did you mean 'rastrigin'"),
        ('"rastrigin"', '"onemax"', "onemax needs a bits space"),
        ('"rastrigin"', '"dejong5"', "exactly 2 genes"),
        ("rate = 0.8", "rate = 80", r"algorithm.crossover.rate: should be less than or equal to 1 \(got 80\)"),
        ("elite = 2", "elite = 16", "must be less than population"),
        ("size = 4\n", "", "needs a size"),
        ("[-5.12, 5.12]", "[5, -5]", "space.bounds: low 5.0 is above high -5.0"),
        ('builtin = "rastrigin"', "", "exactly one of"),
        ('builtin = "rastrigin"', 'objective = "absent.py:f"', "cannot read absent.py: No such file"),
        ('builtin = "rastrigin"', 'objective = "mine.py:los"', "unknown function or class 'los'; did you mean 'loss'"),
        ('builtin = "rastrigin"', 'objective = "mine.py"', "name a function as"),
        ('builtin = "rastrigin"', 'objective = "absent.module:f"', "no module 'absent.module'"),
        ('builtin = "rastrigin"', 'file = "absent.tsp"', "cannot read absent.tsp"),
        ("seed = 1", "seed = ", "not valid TOML.*line 2"),
        ("seed = 1", f"seed = {'[' * 5000}", "nests"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_jobs_are_refused(old, new, message):
    write("mine.py", "def loss(x): return 0")
    with pytest.raises(InputError, match=message):
        load_job(write("job.toml", JOB.replace(old, new)))


def test_a_job_in_another_encoding_is_named_as_such():
    Path("job.toml").write_text(JOB, encoding="utf-16")
    with pytest.raises(InputError, match="not UTF-8"):
        load_job(Path("job.toml"))


@pytest.mark.parametrize(
    ("job", "text"),
    [
        ("maxsat", "p cnf 3 3\n1 2 0\n-1 3 0\n"),
        ("maxsat", "p wcnf 3 1\n5 1 2 0\n"),
        ("maxsat", "p cnf 3 2\n1 4 0\n2 0\n"),
        ("knapsack", "2 3\n1 2 3\n9 9\n1 1 1\n2 2 2\n7\n"),
        ("knapsack", "1\n3 1 0\n1 2 3\n"),
        ("knapsack", "knapPI_1\nn 2\nc 5\n"),
    ],
)
def test_the_example_readers_refuse_other_layouts(job, text):
    with pytest.raises(mpiga.InputError, match="should"):
        load_job(ROOT / "jobs" / job / "job.toml", [f"problem.file={write('a.txt', text).absolute()}"])


def test_the_last_zero_of_a_formula_is_optional():
    file = write("a.cnf", "p cnf 3 2\n1 2 0\n-1 3").absolute()
    formula = load_job(ROOT / "jobs/maxsat/job.toml", [f"problem.file={file}"]).function
    assert [formula(np.array(x)) for x in ([1, 0, 0], [1, 0, 1])] == [1, 2]
