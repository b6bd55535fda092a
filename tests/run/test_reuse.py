"""A new run starts from what earlier ones have evaluated."""

import json
import shutil
import tarfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, Counted, assert_same, checks, command, contents, rugged, write
from hypothesis import given, settings
from hypothesis import strategies as st

import mpiga
from mpiga import Generational, Stop, testing

BOX = mpiga.Reals((-3, 3), 3)
NAMED = {"a": (0, 1), "b": {"low": 0.01, "high": 10, "log": True}, "c": ["x", "y"]}


def loss(p):
    return (p["a"] - 0.7) ** 2 + np.log(p["b"]) ** 2 + (p["c"] == "x") + p.get("d", 0.3)


def run(objective=rugged, space=BOX, evaluations=100, **keywords):
    return mpiga.minimize(objective, space, **{"stop": Stop(evaluations=evaluations), "seed": 1} | keywords)


def reused_rows(result):
    table = result.table("evaluations")
    return {name: column[table["reused"]] for name, column in table.items()}


SIMULATOR = """\
#!/bin/sh
echo "$@" >> "$CALLS"
sleep 0.003
awk "BEGIN { a = $1; b = $2; c = $3; load = $4
  printf \\"cost %.12g gain %.12g area %.12g\\", (a - 3)^2 + (b - load)^2 + (c - 0.8)^2, a + b, a * b }"
"""
STUDY = """
seed = {seed}
{reuse}
space.parameters = {{ a = [0, {high}], b = [0, 4] {c_space} }}
stop.evaluations = 48

[problem]
command = ["./simulate", "{{{{a}}}}", "{{{{b}}}}", "{c}", "{load}"]
objectives = ["cost"]
constraints = {{ gain = ">= {gain}" {area} }}
results.patterns = {{ cost = 'cost (\\S+)', gain = 'gain (\\S+)', area = 'area (\\S+)' }}
{outputs}
{scenarios}
"""


def test_a_study_through_five_changes_repeats_no_call_but_its_checks(monkeypatch):
    write("simulate", SIMULATOR).chmod(0o755)
    monkeypatch.setenv("CALLS", str(write("calls", "").absolute()))
    job = dict.fromkeys(("c_space", "area", "scenarios"), "")
    job |= {"high": 2, "c": 0.5, "load": 1, "gain": 3, "outputs": 'outputs = ["area"]'}
    keep = ["--keep-values"]
    # Each has a change, the flags that it needs, and the least cost by hand.
    changes = [
        ({}, [], 1.09),
        ({"high": 5}, [], 0.09),
        ({"gain": 5}, [], 0.59),
        ({"c": "{{c}}", "c_space": ", c = { low = 0, high = 1, was = 0.5 }"}, keep, 0.5),
        ({"outputs": "", "area": ', area = "<= 4"'}, [], 1),
        ({"load": "{{scenario}}", "scenarios": "scenarios = [1, 0]"}, keep, 1.5),
    ]
    for number, (change, flags, least) in enumerate(changes):
        job |= change
        write("job.toml", STUDY.format(seed=number, reuse=f'reuse = "run{number - 1}"' * bool(number), **job))
        done = command("run", "job.toml", "-o", f"run{number}", "--json", *flags)
        assert done.returncode == 0, done.stderr
        assert json.loads(done.stdout)["fun"] == pytest.approx(least, abs=0.02), number
        assert ("reusing" in done.stderr) == bool(number)
    calls = Counter(Path("calls").read_text().splitlines())
    checked = sum(checks(f"run{number}") for number in range(6))
    assert 5 <= checked <= 15
    assert calls.total() - len(calls) == checked
    assert "evaluations from run4" in command("show", "run5").stdout


@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"population": 1},
        {"population": 150},
        {"algorithm": Generational(10)},
        {"model": mpiga.Islands(3)},
        {"model": mpiga.Global(asynchronous=True)},
        {"output": False},
        {"x0": [1, 1, 1]},
    ],
    ids=str,
)
def test_reused_rows_count_against_no_budget_and_can_be_the_answer(keywords):
    objective = Counted()
    first = run(objective, output="first", algorithm="cma_es")
    before = contents("first")
    result = run(objective, evaluations=40, reuse=first, seed=2, **keywords)
    assert result.nfev == 40
    assert len(objective.values) == 100 + 40 + 2  # The best is checked, and one more for each hundred.
    assert result.fun == min(objective.values)
    assert contents("first") == before


def test_the_same_seed_pays_for_none_of_the_same_points():
    objective = Counted()
    run(objective, evaluations=8, output="first", algorithm=Generational(20))
    run(objective, evaluations=12, reuse="first", algorithm=Generational(20))
    assert len(objective.values) == 8 + 1 + 12 == len(np.unique(objective.points, axis=0)) + 1


def test_points_outside_the_space_are_left_and_counted(caplog):
    table = run(output="first").table("evaluations")
    result = run(space=[(-3, 3), (0, 3), (-3, 3)], evaluations=1, reuse="first", output="second")
    inside = table["x1"] >= 0
    assert sorted(reused_rows(result)["fun"]) == sorted(table["fun"][inside])
    assert f"{inside.sum()} evaluations from first; left out: {(~inside).sum()} outside the space" in caplog.text
    assert result.x[1] >= 0


@settings(max_examples=15, deadline=None)
@given(
    a=st.sampled_from([(0, 1), (0.5, 2), {"low": 0.1, "high": 1, "log": True}]),
    b=st.sampled_from([NAMED["b"], (0.5, 20), {"low": 1e-3, "high": 2, "log": True}]),
    c=st.sampled_from([["x", "y"], ["z", "y"], "y"]),
    d=st.sampled_from([{}, {"d": 0.3}, {"d": {"low": 0, "high": 1, "was": 0.3}}]),
)
def test_each_reused_value_belongs_to_its_point_in_the_new_space(tmp_path_factory, a, b, c, d):
    home = tmp_path_factory.mktemp("reuse")
    earlier = run(loss, NAMED, 30, algorithm=Generational(30), output=home / "first").table("evaluations")
    space = mpiga.Parameters(d | {"c": c, "a": a, "b": b})
    rows = reused_rows(run(loss, space, 1, reuse=home / "first", output=home / "second"))
    np.testing.assert_allclose(rows["fun"], loss(rows), rtol=1e-12)
    is_inside = np.isin(earlier["c"], c)
    for name in "ab":
        is_inside &= (earlier[name] >= space.parameters[name].low) & (earlier[name] <= space.parameters[name].high)
    assert len(rows["fun"]) == is_inside.sum()


def test_an_output_becomes_an_objective_and_a_new_output_is_missing():
    def objective(x):
        return {"f": rugged(x), "size": x @ x, "first": x[0]}

    earlier = run(objective, objectives=["f"], outputs=["size"], output="first").table("evaluations")
    result = run(objective, evaluations=1, objectives=["size", "f"], outputs=["first"], reuse="first", output="second")
    assert result.fun.min(axis=0).tolist() <= [earlier["size"].min(), earlier["f"].min()]
    assert earlier["f"].min() in result.fun[:, 1]
    assert np.isnan(reused_rows(result)["first"]).all()


def test_a_new_constraint_function_judges_the_earlier_points():
    earlier = run(output="first").table("evaluations")
    result = run(evaluations=1, constraints=lambda x: 1 - x[0], reuse="first", output="second")
    np.testing.assert_array_equal(reused_rows(result)["g0"], 1 - earlier["x0"])
    assert result.x[0] >= 1


def test_one_more_scenario_is_all_that_the_best_points_pay_for():
    def objective(x, shift):
        calls.append(shift)
        return rugged(x + shift)

    calls = []
    run(objective, evaluations=20, scenarios=[0.1, 0.2], output="first")
    calls.clear()
    result = run(objective, evaluations=16, scenarios=[0.3, 0.2, 0.1], reuse="first", keep_values=True)
    assert (len(calls), calls.count(0.3)) == (1 + 16, 16)
    assert result.fun == pytest.approx(np.mean([rugged(result.x + shift) for shift in (0.1, 0.2, 0.3)]))


def test_noisy_draws_are_averaged_and_the_answer_is_measured_afresh():
    def noisy(x, rng):
        return x @ x + rng.normal()

    earlier = run(noisy, evaluations=20, noisy=True, repeats=3, output="first").table("evaluations")
    result = run(noisy, evaluations=5, noisy=True, reuse="first", output="second")
    np.testing.assert_allclose(reused_rows(result)["fun"], earlier["fun"].reshape(20, 3).mean(axis=1))
    assert result.stderr > 0.1


@pytest.mark.parametrize(
    "keywords", [{}, {"population": 70}, {"model": mpiga.Islands(2)}, {"model": "cellular"}], ids=str
)
def test_a_run_with_reuse_resumes_to_the_same_bits(keywords):
    run(evaluations=50, output="first")
    testing.check_runs(BOX, Stop(6), rugged, reuse="first", seed=2, **keywords)


def test_the_earlier_folder_may_be_deleted_and_rows_are_handed_on():
    run(output="first")
    expected = run(reuse="first", seed=2)
    run(evaluations=30, reuse="first", seed=2, output="second")
    shutil.rmtree("first")
    assert_same(run(reuse="first", seed=2, output="second", resume=True), expected)
    assert len(reused_rows(run(evaluations=1, reuse=["second", "second"], output="third"))["fun"]) == 200
    with pytest.raises(mpiga.InputError, match="it began with first to reuse"):
        run(reuse="third", seed=2, output="second", resume=True)


def test_an_accepted_change_discards_the_reused_values_too():
    def objective(x):
        return rugged(x) + offset

    offset = 0
    run(objective, output="first")
    run(objective, evaluations=20, reuse="first", output="second")
    offset = 100
    result = run(objective, evaluations=80, output="second", resume=True, accept_change=True)
    assert result.fun == objective(result.x)
    assert not result.table("evaluations")["reused"].any()


def test_an_edit_needs_keep_values_and_a_change_is_refused_even_then():
    run(output="first")
    with pytest.raises(mpiga.InputError, match=r"cannot reuse first: the objective has changed\. Pass --keep-values"):
        run(lambda x: rugged(x), reuse="first", output="second")
    changed = Counted(lambda x: rugged(x) + 1e-3)
    with pytest.raises(mpiga.InputError, match=r"cannot reuse first: at x = .*, fun was"):
        run(changed, reuse="first", keep_values=True, output="second")
    assert len(changed.values) == 4
    assert run(lambda x: rugged(x), reuse="first", keep_values=True, output="second").nfev == 100


def test_a_csv_file_made_elsewhere():
    rows = [(0.7, 1, "y"), (0.1, 2.5, "x"), (5, 1, "y")]
    lines = [f"{c};{a};{b};{loss({'a': a, 'b': b, 'c': c}):.6g};note".replace(".", ",") for a, b, c in rows]
    Path("old.csv").write_text("\r\n".join(["C;A;B;Fun;remark", *lines, "x;0,5;3;;crashed"]), encoding="utf-8-sig")
    space = NAMED | {"d": {"low": 0, "high": 1, "was": 0.3}}
    result = run(loss, space, 1, reuse="old.csv", output="run")
    np.testing.assert_allclose(reused_rows(result)["fun"], [0.3, 0.36 + np.log(2.5) ** 2 + 1.3, np.nan], rtol=1e-5)
    assert run(loss, space, 30, output="run", resume=True).nfev == 30


def test_a_run_of_format_version_1(monkeypatch):
    with tarfile.open(ROOT / "tests/stored/version-1.tar.xz") as archive:
        archive.extractall()
    monkeypatch.setenv("CALLS", str(write("calls", "").absolute()))
    earlier = mpiga.load("finished/de")
    write("job.toml", 'reuse = "finished/de"\n' + Path("de.toml").read_text())
    done = command("run", "job.toml", "-o", "run", "--json", "--set", "stop.evaluations=1")
    assert json.loads(done.stdout)["fun"] <= earlier.fun, done.stderr
    assert set(reused_rows(mpiga.load("run"))["fun"]) >= set(earlier.table("evaluations")["fun"])


@pytest.mark.parametrize(
    ("keywords", "problem"),
    [
        ({"reuse": "nowhere"}, "cannot reuse nowhere: nowhere holds no run"),
        ({"reuse": 3}, "should be run folders or CSV files"),
        ({"space": NAMED | {"d": (0, 1)}}, "it has no parameter d; say which value"),
        ({"space": {"a": (0, 1), "b": (1, 2)}}, "it has varied c"),
        ({"space": BOX}, "only one has named parameters"),
        ({"constraints": {"gain": ">= 1"}}, "it has recorded no 'gain'"),
    ],
)
def test_bad_input_is_refused_before_any_evaluation(keywords, problem):
    objective = Counted(loss)
    run(objective, NAMED, 5, output="first")
    with pytest.raises(mpiga.InputError, match=problem):
        run(**{"objective": objective, "space": NAMED, "reuse": "first", "output": "second"} | keywords)
    assert len(objective.values) == 5
    assert not Path("second").exists()


@pytest.mark.parametrize("change", ["bound", "specification"])
def test_reuse_saves_most_of_the_evaluations_to_a_new_optimum(change):
    def objective(x):
        return np.logspace(0, 2, 8) @ (x - 2) ** 2

    def solve(high, **keywords):
        if change == "bound":
            return mpiga.minimize(objective, [(-5, high), *[(-5, 5)] * 7], **keywords)
        return mpiga.minimize(objective, [(-5, 5)] * 8, constraints=lambda x: x[0] - high, **keywords)

    before, after = (1.5, 5) if change == "bound" else (1.5, 1)
    stop = Stop(target=(change != "bound") + 1e-3, evaluations=2000)
    ratios = []
    for seed in range(3):
        earlier = solve(before, stop=Stop(evaluations=300), seed=seed, output=f"run{seed}")
        ratios.append(solve(after, stop=stop, seed=9, reuse=earlier).nfev / solve(after, stop=stop, seed=seed).nfev)
    assert np.median(ratios) <= 0.5


def test_given_points_pay_only_for_a_new_scenario():
    def objective(x, shift):
        calls.append(shift)
        return rugged(x + shift)

    calls = []
    first = mpiga.evaluate(objective, BOX, sample=30, scenarios=[0.1], output="first", seed=1)
    result = mpiga.evaluate(objective, BOX, first.population, scenarios=[0.1, 0.2], reuse=first, keep_values=True)
    assert Counter(calls) == {0.1: 30 + 1, 0.2: 30}
    assert list(result.population_fun) == [(rugged(x + 0.1) + rugged(x + 0.2)) / 2 for x in first.population]
