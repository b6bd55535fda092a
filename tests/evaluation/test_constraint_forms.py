"""The forms in which constraints are given, in Python, in jobs and to a command."""

import json
import math
import operator
import sys

import numpy as np
import pytest
from helpers import command, write
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint

import mpiga
from mpiga.job import load_job

BOX = [(-2, 2)] * 2
SIGNS = {"<": operator.lt, "<=": operator.le, "≤": operator.le, ">": operator.gt, ">=": operator.ge, "≥": operator.ge}
NUMBERS = st.sampled_from([0.0, 0.1, -3.0]) | st.floats(-1e9, 1e9)
SPECIFICATIONS = {"gain": ">= 71", "h": "== 0"}


def amplifier(x):
    return x @ x, 70 + x[0], x[0] - x[1]


def pair(x):
    return x


def g1(x):
    return x[0]


def run(objective=amplifier, generations=3, **keywords):
    usual = {"constraints": SPECIFICATIONS, "algorithm": mpiga.DE(12), "stop": mpiga.Stop(generations), "seed": 1}
    return mpiga.minimize(objective, BOX, **usual | keywords)


def told(value, specification, **keywords):
    optimizer = mpiga.Optimizer(BOX, algorithm=mpiga.DE(4), constraints={"v": specification}, seed=1, **keywords)
    ids, _ = optimizer.ask()
    optimizer.tell(ids[0], [0.0, value])
    return optimizer.result


@given(NUMBERS, st.sampled_from(list(SIGNS)), NUMBERS, st.sampled_from(["", " "]))
def test_a_comparison_holds_where_pythons_does(value, sign, limit, gap):
    result = told(value, f"{gap}{sign}{gap}{limit!r}{gap}")
    assert result.feasible == SIGNS[sign](value, limit) == (result.margins["v"] >= 0)
    distance = value - limit if sign in (">", ">=", "≥") else limit - value
    assert result.margins["v"] == pytest.approx(distance, abs=2 * math.ulp(limit))
    assert result.violation == max(0, -result.margins["v"])


@given(NUMBERS, NUMBERS, NUMBERS)
def test_a_range_has_the_margin_of_its_nearer_end(value, first, second):
    low, high = sorted([first, second])
    room = 1e-4 * (low == high)
    result = told(value, f"between {first!r} and {second!r}")
    assert result.margins == {"v": min(value - (low - room), high + room - value)}


@pytest.mark.parametrize(("tolerance", "room"), [(None, 1e-4), (0, 0), (0.5, 0.5), ({"v": 0.25}, 0.25), ({}, 1e-4)])
def test_an_equality_holds_within_its_tolerance(tolerance, room):
    assert told(3.125, "== 3", tolerance=tolerance).margins["v"] == pytest.approx(room - 0.125)


def test_the_search_ends_at_the_limits():
    result = run(generations=150, tolerance=0.25)
    np.testing.assert_allclose(result.x, [1, 0.75], atol=1e-3)
    assert result.feasible


def test_a_batch_of_named_columns_gives_the_same_run():
    def columns(x):
        return {"h": x[:, 0] - x[:, 1], "power": (x * x).sum(axis=1), "gain": 70 + x[:, 0]}

    assert run(columns, batch=True, objectives=["power"]).constraints == run().constraints


@pytest.mark.parametrize("batch", [False, True])
def test_a_mixed_list_has_the_violation_that_scipy_finds(batch):
    linear = LinearConstraint(sparse.csr_array([[1.0, 2.0], [0.0, 1.0]]), -7, [7, np.inf])
    ring = NonlinearConstraint(lambda x: [x @ x, x[0]], [9, -np.inf], [10, -1])

    def left(x):
        return x[..., 0] + 3

    def objective(x):
        return np.stack([x[..., 1], x[..., 0], x[..., 1]], axis=-1)

    result = run(objective, constraints=[left, {"a": ">= 5"}, ring, "b", linear], batch=batch)
    x = result.x
    assert list(result.constraints) == ["a", "b", "left", "g3_0", "g3_1", "linear_0", "linear_1"]
    residuals = [*np.minimum(*linear.residual(x)), *np.minimum(*Bounds(ring.lb, ring.ub).residual(ring.fun(x)))]
    found = [result.margins[name] for name in ("linear_0", "linear_1", "g3_0", "g3_1")]
    np.testing.assert_allclose(found, residuals)
    margins = np.array([x[0] - 5, -x[1], -left(x), *residuals])
    assert result.violation == pytest.approx(-margins[margins < 0].sum())


@pytest.mark.parametrize(
    ("constraints", "keywords", "names"),
    [
        ([{"g1": ">= 0"}, lambda x: x[0]], {}, ["g1", "g2"]),
        ([{"pair_0": ">= 0"}, pair], {}, ["pair_0", "g1_0", "g1_1"]),
        (["a", lambda x: x[0], g1], {}, ["a", "g2", "g1"]),
        (["a", pair], {"objectives": ["pair_1"]}, ["a", "g1_0", "g1_1"]),
        ([{"ub": "<= 1"}], {}, ["ub"]),
    ],
)
def test_each_constraint_has_a_name_of_its_own(constraints, keywords, names):
    result = run(lambda x: (0.0, 0.0), constraints=constraints, output="run", **keywords)
    assert list(mpiga.load("run").constraints) == list(result.constraints) == names


def test_a_function_whose_count_changes_keeps_its_violation():
    table = run(lambda x: 0.0, generations=0, constraints=lambda x: x[x > -1] + 1).table("population")
    expected = np.maximum(table["x0"] + 1, 0) + np.maximum(table["x1"] + 1, 0)
    np.testing.assert_allclose(table["violation"], expected)
    assert (np.minimum(table["x0"], table["x1"]) <= -1).any()


def test_repeats_of_a_value_at_its_limit_meet_it():
    assert (0.1 + 0.1 + 0.1) / 3 > 0.1
    result = run(
        lambda x, rng: (rng.random(), 0.1), constraints={"w": "<= 0.1"}, noisy=True, repeats=3, final_repeats=3
    )
    assert result.margins == {"w": 0}
    assert not result.population_violation.any()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"constraints": {"gain": "at least 75"}}, "constraints.gain: should be written as"),
        ({"constraints": {"gain": 75}}, r"constraints.gain: should be written as .* \(got 75\)"),
        ({"constraints": {"gain": ">= 1e999"}}, "1e999 is too large"),
        ({"constraints": ["gain >= 75", "h"]}, "a name and its limit apart"),
        ({"constraints": {1: ">= 75"}}, "names as its keys"),
        ({"constraints": [{"h": ">= 1"}, "h"]}, "different names"),
        ({"constraints": [2.5]}, "should be a function, a name"),
        ({"objectives": ["gain"]}, "'gain' is the name of an objective"),
        ({"tolerance": {"hh": 1}}, "unknown equality 'hh'; did you mean 'h'"),
        ({"tolerance": {"gain": 1}}, "unknown equality 'gain'"),
        ({"tolerance": {"h": -1}}, "tolerance.h: should be greater"),
        ({"constraints": LinearConstraint([1, 1], 2, 1)}, "lb should be at most ub"),
        ({"constraints": NonlinearConstraint(pair, [0, 0, 0], 1)}, "or 2 for pair"),
        ({"constraints": {"A": [[1, 1], [1]], "ub": 1}}, "rows of equal length"),
        ({"constraints": {"A": [[1, 1]]}}, "needs A or fun, together with lb"),
        ({"constraints": {"type": "ineq", "fun": g1}}, "SciPy's dicts"),
        ({"constraints": Bounds(0, 1)}, "belong to the space"),
        ({"objective": lambda x: {"fun": 0, "gain": 1, "h": 2}}, "a dict needs names in `objectives`"),
    ],
)
def test_bad_input_is_refused(keywords, message):
    with pytest.raises(mpiga.InputError, match=message):
        run(**keywords)


def test_a_resumed_run_equals_the_unbroken_one():
    run(output="run")
    assert run(generations=6, output="run", resume=True).margins == run(generations=6).margins


@pytest.mark.parametrize(
    "change",
    [
        {"constraints": {"gain": ">= 71.5", "h": "== 0"}},
        {"tolerance": 0.5},
        {"constraints": {"h": "== 0", "gain": ">= 71"}},
    ],
    ids=["specification", "tolerance", "order"],
)
def test_changed_limits_outdate_the_values(change):
    def named(x):
        return dict(zip(["power", "gain", "h"], amplifier(x), strict=True))

    keywords = {"objective": named, "objectives": ["power"], "output": "run", "resume": True}
    run(**keywords)
    with pytest.raises(mpiga.InputError, match="the limits of the constraints have changed"):
        run(generations=6, keep_values=True, **keywords | change)
    table = run(generations=6, accept_change=True, **keywords | change).table("evaluations")
    least = 71.5 if ">= 71.5" in change.get("constraints", {}).values() else 71
    gain, h = 70 + table["x0"], table["x0"] - table["x1"]
    np.testing.assert_array_equal(table["gain"], gain)
    expected = np.maximum(least - gain, 0) + np.maximum(abs(h) - change.get("tolerance", 1e-4), 0)
    np.testing.assert_allclose(table["violation"], expected)


def test_a_renamed_constraint_may_keep_its_values():
    run(output="run")
    renamed = {"Gain": ">=71.0", "h": "== 0"}
    result = run(generations=6, constraints=renamed, output="run", resume=True, keep_values=True)
    table = result.table("evaluations")
    assert len(table["Gain"]) == result.nfev
    np.testing.assert_array_equal(table["Gain"], 70 + table["x0"])


def test_a_resume_cannot_change_the_count():
    run(output="run")
    with pytest.raises(mpiga.InputError, match="the count of constraints and outputs has changed"):
        run(constraints=[SPECIFICATIONS, g1], output="run", resume=True, accept_change=True)


JOB = """
seed = 1
algorithm = { kind = "de", population = 4 }
stop.generations = 1
space = { kind = "reals", size = 2, bounds = [-2, 2] }

[problem]
objectives = ["power"]
tolerance = { H = 0.5 }
"""
SIMULATOR = """
import json, sys
a, b = map(float, sys.argv[1:])
print("H =", a - b, "G =", 70 + a, "P =", a * a)
print(json.dumps({"balance": {"h": a - b}, "Gain": 70 + a, "power": a * a}))
"""
MODEL = "def amplifier(x):\n    return x @ x, 70 + x[0], x[0] - x[1]\n\ndef pair(x):\n    return x\n"


@pytest.mark.parametrize(
    "results", ['{ keys = { H = "balance.h" } }', r"{ H = 'H = (\S+)', Gain = 'G = (\S+)', power = 'P = (\S+)' }"]
)
def test_a_command_gives_constraints_by_name(results):
    arguments = [sys.executable, "-S", str(write("simulator.py", SIMULATOR).absolute()), "{{x0}}", "{{x1}}"]
    own = f'command = {json.dumps(arguments)}\nresults = {results}\nconstraints = {{ Gain = ">= 75", H = "== 0" }}'
    found = json.loads(command("run", write("job.toml", JOB + own), "--json").stdout)
    a, b = found["x"]
    assert found["margins"] == pytest.approx({"Gain": a - 5, "H": 0.5 - abs(a - b)})


def mixed_job():
    write("model.py", MODEL)
    forms = (
        '{ Gain = ">= 75", H = "== 0" }, { A = [[1, 1]], ub = 5 }, { fun = "model.py:pair", lb = [0, -inf], ub = 1 }'
    )
    return write("job.toml", f'{JOB}objective = "model.py:amplifier"\nconstraints = [{forms}]\n')


def test_a_job_has_tables_for_scipys_objects():
    plan = load_job(mixed_job()).plan
    assert plan.limits.names == ("Gain", "H", "linear", "pair_0", "pair_1")
    assert plan.limits.low.tolist() == [75, -0.5, -np.inf, 0, -np.inf]
    assert plan.limits.high.tolist() == [np.inf, 0.5, 5, 1, 1]


def test_an_override_keeps_the_spelling_of_names():
    overrides = ['problem.constraints={ Gain = ">= 75", H = "== 0" }', "Problem.constraints.gain=== 80"]
    plan = load_job(mixed_job(), [*overrides, "problem.tolerance.Gain=1"]).plan
    assert plan.limits.names == ("Gain", "H")
    assert plan.limits.low.tolist() == [79, -0.5]


@pytest.mark.parametrize("verb", ["run", "check", "sweep"])
def test_the_commands_refuse_a_bad_tolerance_before_all_else(verb):
    overrides = ["--set", "problem.tolerance.Q=1", *["--set", "Sweep.seeds=2"] * (verb == "sweep")]
    done = command(verb, mixed_job(), *overrides)
    assert (done.returncode, done.stdout) == (2, "")
    (line,) = done.stderr.splitlines()
    assert "tolerance: unknown equality 'Q'" in line
