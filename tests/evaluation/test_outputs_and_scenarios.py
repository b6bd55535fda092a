"""Values that are only recorded, and candidates that are evaluated on several cases."""

import json
import time
from collections import Counter

import numpy as np
import pytest
from helpers import assert_same, checks, command, rugged, write
from hypothesis import given, settings
from hypothesis import strategies as st

import mpiga
from mpiga import Generational, Stop, testing

BOX = mpiga.Reals((-3, 3), 2)
SHIFTS = [-1.0, 0.0, 2.5]
QUICK = {"algorithm": Generational(6), "stop": Stop(4), "seed": 1}


def shifted(x, shift):
    return float(((x - shift) ** 2).sum())


@pytest.mark.parametrize("algorithm", [None, Generational(8)], ids=["default", "generational"])
@pytest.mark.parametrize("constraints", [None, lambda x: x[0] + 1], ids=["free", "constrained"])
def test_outputs_do_not_change_the_search_even_where_they_are_missing(algorithm, constraints):
    def with_outputs(x):
        return rugged(x), x[0] * x[1], None if x[0] < 0 else x[0] > 1

    keywords = {"algorithm": algorithm, "constraints": constraints, "stop": Stop(6), "seed": 1}
    result = mpiga.minimize(with_outputs, BOX, outputs=["area", "flag"], output="run", **keywords)
    assert_same(result, mpiga.minimize(rugged, BOX, **keywords))
    assert result.outputs["area"] == mpiga.load("run").outputs["area"] == result.x[0] * result.x[1]
    table = result.table("evaluations")
    np.testing.assert_array_equal(table["flag"], np.where(table["x0"] < 0, np.nan, table["x0"] > 1))
    assert ("violation" in table) == bool(constraints)


def test_outputs_follow_the_returned_constraints_and_a_front_has_them_for_each_point():
    def objective(x):
        return {"area": x[0] * x[1], "sum": x.sum(), "a": x[0], "b": x[1] - x[0]}

    limits = [{"sum": ">= 0"}, lambda x: x[0] - 2]
    result = mpiga.minimize(objective, BOX, objectives=["a", "b"], constraints=limits, outputs="area", **QUICK)
    table = result.table("front")
    np.testing.assert_array_equal(table["area"], result.x.prod(axis=1))
    np.testing.assert_array_equal(table["sum"], result.x.sum(axis=1))
    np.testing.assert_array_equal(table["g1"], result.x[:, 0] - 2)


def test_a_command_gets_its_scenario_and_gives_outputs():
    write(
        "job.toml",
        """
        seed = 1
        space.parameters = { k = [0, 4] }
        stop.evaluations = 20

        [problem]
        command = ["awk", "BEGIN { print ({{k}} - {{load}})^2, {{k}} * {{load}} }"]
        outputs = ["work"]
        scenarios = { light = { load = 1 }, heavy = { load = 3 } }
        combine = "worst"
        """,
    )
    result = json.loads(command("run", "job.toml", "-o", "run", "--json").stdout)
    k = result["x"]["k"]
    assert result["fun"] == pytest.approx((abs(k - 2) + 1) ** 2, rel=1e-5)
    assert result["outputs"] == {"work": pytest.approx(2 * k, rel=1e-5)}
    assert Counter(mpiga.load("run").table("evaluations")["scenario"].tolist()) == {"light": 20, "heavy": 20}
    assert "work=" in command("show", "run").stdout


@pytest.mark.parametrize(
    ("combine", "function"), [(None, np.mean), ("sum", sum), ("Worst", max), (np.median, np.median)]
)
@pytest.mark.parametrize("batch", [False, True])
def test_scenarios_search_as_their_combination_does(combine, function, batch):
    def each(x, shift):
        return ((x - shift) ** 2).sum(axis=-1)

    result = mpiga.minimize(each, BOX, scenarios=SHIFTS, combine=combine, batch=batch, **QUICK)
    assert_same(result, mpiga.minimize(lambda x: function([each(x, shift) for shift in SHIFTS]), BOX, **QUICK))


def test_the_worst_of_a_maximum_is_the_least():
    result = mpiga.maximize(shifted, BOX, scenarios=SHIFTS, combine="worst", **QUICK)
    assert result.fun == min(shifted(result.x, shift) for shift in SHIFTS)


def test_a_specification_must_hold_in_every_scenario():
    """The sum must be from 1 to 4 with each shift, so it is at least 2 without one."""
    limits = {"sum": "between 1 and 4"}
    keywords = {"scenarios": [-1, 0, 1], "constraints": limits, "stop": Stop(evaluations=300), "seed": 1}
    result = mpiga.minimize(lambda x, shift: (x @ x, x.sum() + shift), BOX, **keywords)
    assert result.fun == pytest.approx(2, abs=1e-3)
    assert result.constraints["sum"] == result.x.sum() - 1


def test_a_failure_in_one_scenario_is_the_candidates():
    result = mpiga.minimize(lambda x, case: None if case and x[0] < 1 else x @ x, BOX, scenarios=2, **QUICK)
    assert result.failures
    assert result.x[0] >= 1


def test_arrays_reach_an_isolated_function_as_they_are():
    cases = [np.array([1.0, 2.0]), np.array([0.0, 1.0])]
    result = mpiga.minimize(lambda x, case: float(case.dot(x)), BOX, scenarios=cases, isolate=True, **QUICK)
    assert result.fun == pytest.approx(0.5 * result.x[0] + 1.5 * result.x[1])


@settings(max_examples=12, deadline=None)
@given(
    count=st.integers(1, 4),
    more=st.sampled_from(
        [
            {},
            {"cache": True},
            {"noisy": True, "repeats": 2},
            {"model": mpiga.Islands(2)},
            {"algorithm": Generational(4, local_search=mpiga.local_search.SciPy(evaluations=3))},
        ]
    ),
    combine=st.sampled_from(["sum", max]),
)
def test_a_run_with_scenarios_resumes_to_the_same_bits(count, more, combine):
    def objective(x, case, rng=None):
        return shifted(x, case) + (rng.normal() if rng else 0), x[0] - case, x[1]

    keywords = {"algorithm": Generational(6), "seed": 1, "constraints": 1, "outputs": ["second"]} | more
    testing.check_runs(BOX, Stop(5), objective, scenarios=count, combine=combine, **keywords)


@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_broken_off_run_repeats_only_the_unfinished_scenarios(asynchronous):
    def objective(x, shift):
        if len(calls) == 40 and not mended:
            raise OSError("gone")
        time.sleep(0.003)
        calls.append((*x, shift))
        return shifted(x, shift)

    calls = []
    mended = False
    keywords = QUICK | {"scenarios": SHIFTS, "model": mpiga.Global(asynchronous=asynchronous), "output": "run"}
    with pytest.raises(OSError, match="in the scenario"):
        mpiga.minimize(objective, BOX, **keywords)
    so_far = mpiga.load("run")
    assert so_far.fun == pytest.approx(np.mean([shifted(so_far.x, shift) for shift in SHIFTS]))
    mended = True
    result = mpiga.minimize(objective, BOX, resume=True, **keywords)
    assert len(calls) == 3 * result.nfev + checks()


@pytest.mark.parametrize("change", [{"scenarios": [0.0, 1.0]}, {"combine": "sum"}, {"outputs": ["more"]}], ids=str)
def test_a_resume_cannot_change_them(change):
    keywords = QUICK | {"scenarios": SHIFTS, "output": "run", "resume": True}
    mpiga.minimize(shifted, BOX, **keywords)
    with pytest.raises(mpiga.InputError, match="`reuse` it"):
        mpiga.minimize(shifted, BOX, keep_values=True, **keywords | change)


@pytest.mark.parametrize(
    ("keywords", "problem"),
    [
        ({"scenarios": []}, "from 1 to"),
        ({"scenarios": 10**9}, "from 1 to"),
        ({"scenarios": "hot"}, "a list of cases"),
        ({"scenarios": [1, 1]}, "should all differ"),
        ({"combine": "sum"}, "needs scenarios"),
        ({"scenarios": 2, "combine": "max"}, "unknown kind"),
        ({"scenarios": 2, "combine": list}, "one number"),
        ({"objectives": ["f"], "outputs": ["f"]}, "recorded already"),
        ({"scenarios": 2, "objective": mpiga.Command(["echo", "{{x0}}"])}, "never gets the scenario"),
        ({"scenarios": [{"x0": 1}], "objective": mpiga.Command(["echo", "{{x0}}"])}, "another placeholder"),
        ({"scenarios": [{"a": 1}, {"b": 1}], "objective": mpiga.Command(["echo", "{{x0}}{{a}}"])}, "as its 'a'"),
    ],
)
def test_bad_input(keywords, problem):
    with pytest.raises(mpiga.InputError, match=problem):
        mpiga.minimize(**{"objective": shifted, "space": BOX} | QUICK | keywords)


@pytest.mark.parametrize(
    ("text", "results"),
    [
        ("1 -nan True", {}),
        ('{"f": 1, "gap": null, "is_stable": true}', {"keys": {"f": "f"}}),
        ("f=1 g=NaN s=TRUE", {"patterns": {"f": r"f=(\S+)", "gap": r"g=(\S+)", "is_stable": r"s=(\S+)"}}),
    ],
)
def test_an_output_of_a_command_may_be_missing_or_a_truth_value(text, results):
    program = mpiga.Command(["sh", "-c", 'echo "$0"', text, "{{x0}}", "{{x1}}"], results=results)
    aim = {"objectives": ["f"], "outputs": ["gap", "is_stable"], "stop": Stop(evaluations=1)}
    result = mpiga.minimize(program, BOX, **QUICK | aim)
    np.testing.assert_equal(result.outputs, {"gap": np.nan, "is_stable": 1})
