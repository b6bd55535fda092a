"""When a resume or a sweep may trust stored values."""

import csv
import datetime
import functools
import json
import os
import random
import threading
import types
from pathlib import Path

import numpy as np
import pytest
from helpers import SPACES, Counted, assert_same, command, facts, python, recorded, rugged, run_job, write, write_job

import mpiga
from mpiga import Generational, InputError, Stop, problems
from mpiga.core import fingerprints
from mpiga.core.fingerprints import fingerprint, path_fingerprint

REALS = SPACES["reals"]


def run(objective, budget, space=REALS, **keywords):
    options = {"seed": 1, "output": "run", "resume": True} | keywords
    return mpiga.minimize(objective, space, stop=Stop(evaluations=budget), **options)


def defined(source):
    """As at a prompt."""
    names = {"__name__": "__main__"}
    exec(source, names)
    return names["loss"]


HIDDEN = {
    "a global": "TARGET = {}\ndef loss(x):\n    return abs(x - TARGET).sum()",
    "a closure": "def make(t):\n    return lambda x: abs(x - t).sum()\nloss = make({})",
    "a helper's default": "def gap(x, t={}):\n    return abs(x - t).sum()\ndef loss(x):\n    return gap(x)",
    "a private attribute": "class L:\n  def __call__(s, x):\n    return abs(x - s._t).sum()\nloss = L()\nloss._t = {}",
}


@pytest.mark.parametrize("source", HIDDEN.values(), ids=HIDDEN)
def test_a_change_to_what_the_objective_reads_is_refused(source):
    for budget in (100, 200):
        before = run(defined(source.format(0)), budget)
    changed = defined(source.format(3))
    with pytest.raises(InputError, match=r"the objective has changed: at x = .*fun was .* and is now"):
        run(changed, 300)
    assert_same(mpiga.load("run"), before)
    result = run(changed, 300, accept_change=True)
    assert result.fun == changed(result.x)


def test_a_refused_resume_leaves_nothing_in_the_run():
    source = HIDDEN["a global"]
    run(defined(source.format(0)), 100)
    with pytest.raises(InputError, match="objective has changed"):
        run(defined(source.format(3)), 300)
    assert_same(run(defined(source.format(0)), 300), run(defined(source.format(0)), 300, output="unbroken"))


def test_a_change_that_spares_the_best_point_is_refused():
    limit = 0.9

    def two(x):
        return x[0], 1 - x[0] + 5 * max(0, x[0] - limit)

    run(two, 500, [(0, 1)], objectives=2)
    limit = 0.3
    with pytest.raises(InputError, match="objective has changed"):
        run(two, 1000, [(0, 1)], objectives=2)


def test_a_change_to_what_a_constraint_reads_is_refused():
    cap = 1.0

    def over(x):
        return x[0] - cap

    run(sum, 200, [(0, 2)], constraints=over)
    cap = 1.5
    with pytest.raises(InputError, match="objective has changed"):
        run(sum, 400, [(0, 2)], constraints=over)


@pytest.mark.parametrize(("stored", "checks"), [(50, 1), (450, 5), (3000, 16)])
def test_one_stored_point_in_a_hundred_is_checked(stored, checks):
    objective = Counted()
    for budget in (stored, stored + 10):
        run(objective, budget, algorithm=Generational())
    assert len(objective.values) == stored + 10 + checks == stored + 10 + recorded("run")["check"]


def test_an_objective_that_scatters_goes_on_and_says_so(caplog):
    rng = random.Random(1)
    for budget in (300, 400):
        result = run(lambda x: rugged(x) + rng.random(), budget)
    assert result.nfev == 400
    assert "not deterministic" in caplog.text


def test_a_noisy_objective_is_checked_with_the_noise_that_it_had():
    shift = 0

    def noisy(x, rng):
        return rugged(x) + rng.normal() + shift

    for budget in (100, 200):
        run(noisy, budget, noisy=True)
    shift = 1e-3
    with pytest.raises(InputError, match="objective has changed"):
        run(noisy, 300, noisy=True)


def ignoring(x, _):
    return rugged(x)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (datetime.date(2020, 1, 1), datetime.date(2020, 1, 2)),
        (slice(0, 5), slice(0, 6)),
        (np.zeros(2_000_000), np.eye(1, 2_000_000, 1_234_567)[0]),
        ({"a": [1, {"b": 2}]}, {"a": [1, {"b": 3}]}),
    ],
    ids=["date", "slice", "large array", "nested"],
)
def test_arguments_are_compared_by_content(before, after):
    for budget in (10, 20):
        run(ignoring, budget, args=(before,))
    with pytest.raises(InputError, match=r"args\[0\] has changed"):
        run(ignoring, 30, args=(after,))


@pytest.mark.parametrize("argument", ["data/table", Path("data/table"), {"inputs": ["data"]}], ids=str)
def test_a_file_that_an_argument_names_is_compared_by_content(argument):
    write("data/table", "1.0")
    for budget in (10, 20):
        run(ignoring, budget, args=(argument,))
    write("data/table", "9.0")
    with pytest.raises(InputError, match=r"the (file|folder) data.* has changed"):
        run(ignoring, 30, args=(argument,))


def test_a_file_that_the_objective_itself_writes_does_not_count():
    def logging(x, path):
        with Path(path).open("a") as file:
            print(x, file=file)
        return rugged(x)

    write("log", "")
    assert [run(logging, budget, args=("log",)).nfev for budget in (100, 200, 300)] == [100, 200, 300]


def test_an_object_counts_by_its_attributes_except_those_that_the_run_changes():
    def objective(x, data):
        data.calls += 1
        return rugged(x - data.center)

    data = types.SimpleNamespace(center=1, calls=0)
    for budget, given in ((20, data), (40, data), (60, types.SimpleNamespace(center=1, calls=0))):
        assert run(objective, budget, args=(given,)).nfev == budget
    with pytest.raises(InputError, match=r"center of args\[0\] has changed"):
        run(objective, 80, args=(types.SimpleNamespace(center=2, calls=0),))


@pytest.mark.parametrize(
    ("argument", "keywords", "message"),
    [
        ("inputs/target", {"copy": ["inputs"]}, "inputs has changed"),
        ("inputs/target", {"link": ["inputs"]}, "inputs has changed"),
        ("inputs/target", {"link": ["inputs/target"]}, "target has changed"),
        ("{cwd}/inputs/target", {}, "target has changed"),
    ],
)
def test_a_file_that_a_program_reads_is_compared_by_content(argument, keywords, message):
    write("sim", "#!/bin/sh\nawk -v x=$1 '{ print (x - $1) ^ 2 }' $2\n").chmod(0o755)
    simulator = functools.partial(mpiga.Command, ["./sim", "{{x0}}", argument.format(cwd=Path.cwd())], **keywords)
    write("inputs/target", "1.0")
    run(simulator(), 4, [(0, 10)])
    write("inputs/target", "9.0")
    with pytest.raises(InputError, match=message):
        run(simulator(), 8, [(0, 10)])


def test_a_module_that_a_script_imports_is_tested():
    write("solver.py", "import sys, physics\nprint((float(sys.argv[1]) - physics.T) ** 2)")
    simulator = mpiga.Command(["python3", "-B", "-S", "solver.py", "{{x0}}"])
    write("physics.py", "T = 1.0")
    run(simulator, 4, [(0, 10)])
    write("physics.py", "T = 9.0")
    with pytest.raises(InputError, match="objective has changed"):
        run(simulator, 8, [(0, 10)])


def test_a_sweep_follows_the_same_rule():
    write("model.py", "T = float(open('data').read())\ndef loss(x):\n    return x @ x + T")
    job = write_job(generations=2)
    for data, seeds in (("1.0", 2), ("9.25", 3)):
        write("data", data)
        done = command("sweep", job, "-o", "study", "--set", f"sweep.seeds={seeds}")
    assert "the objective has changed" in done.stderr
    rows = list(csv.DictReader(command("export", "study", "runs").stdout.splitlines()))
    assert [float(row["fun"]) >= 9.25 for row in rows] == [True] * 3
    assert len(list(Path("study").rglob("run.h5"))) == 5


def test_an_accepted_change_keeps_the_old_values_out_of_every_result():
    write("sim", f"#!/bin/sh\nawk -v x=$1 '{{ print $1 + x }}' {Path.cwd()}/offset | tee out\n").chmod(0o755)
    simulator = functools.partial(run, mpiga.Command(["./sim", "{{x0}}"]), space=[(0, 1)], algorithm=Generational(4))
    write("offset", "1")
    before = simulator(8)
    write("offset", "100")
    with pytest.raises(InputError, match="leave none of the budget"):
        simulator(8, accept_change=True)
    result = simulator(16, accept_change=True)
    assert 100 <= result.fun == result.table("evaluations")["fun"].min() == result.improvements["fun"].min()
    assert float(Path("run/best/out").read_text()) == result.fun
    assert float(Path("run/outdated/version-1/best/out").read_text()) == before.fun
    record = result.table("record")
    assert record["fun"][record["version"] == 1].min() == before.fun


def test_a_harmless_edit_keeps_the_values_and_is_recorded():
    source = "def loss(x):\n    return x @ x + {}  # {}"
    job = write_job()
    write("model.py", source.format(0, "old"))
    run_job(job, "-o", "unbroken")
    run_job(job, "-o", "run", "--set", "stop.generations=5")
    write("model.py", source.format(0, "newer"))
    assert "--keep-values" in command("run", job, "-o", "run", "--resume").stderr
    run_job(job, "-o", "run", "--resume", "--keep-values")
    assert_same(mpiga.load("run"), mpiga.load("unbroken"))
    assert [change["keeps_values"] for change in json.loads(facts("run")["accepted_changes"])] == [True]
    write("model.py", source.format(1, "harmful after all"))
    done = command("run", job, "-o", "run", "--resume", "--keep-values")
    assert (done.returncode, "objective has changed" in done.stderr) == (2, True)


def test_a_lambda_is_known_by_its_code_and_not_by_its_line():
    run(lambda x: x[0] + 1, 20)
    assert run(lambda x: x[0] + 1, 40).nfev == 40
    with pytest.raises(InputError, match="objective has changed"):
        run(lambda x: x[0] + 2, 60)


def test_fingerprints_follow_contents():
    large = np.zeros(10_000)
    things = [large, large + np.eye(10_000, 1, -5000)[:, 0], {"a": 1}, {"a": 2}, [1, [2]], [[1], 2], "text", None]
    things += [problems.Trap(3), problems.Trap(4), *(functools.partial(ignoring, _=value) for value in (1, 2))]
    assert len({fingerprint(thing) for thing in things}) == len(things)
    assert fingerprint({"a": large, "b": threading.Lock()}) == fingerprint({"b": threading.Lock(), "a": large.copy()})


def test_a_fingerprint_is_the_same_in_every_process():
    code = "from mpiga.core.fingerprints import fingerprint as f; print(f({*'abcdef'}), f([frozenset('abcdef')]))"
    first, second = (python("-c", code, env={"PYTHONHASHSEED": seed}).stdout for seed in "12")
    assert first == second != ""


def test_a_huge_file_is_known_by_its_size_time_and_a_sample(monkeypatch):
    monkeypatch.setattr(fingerprints, "LARGEST_HASHED", 100)
    path = write("mesh", "a" * 1000)
    before = path_fingerprint(path)
    assert path_fingerprint(path) == before
    os.utime(path, (1, 1))
    assert path_fingerprint(path) != before
