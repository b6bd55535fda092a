"""Which rows of a table, a result or a folder start a run, when there are too many."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import write
from pymoo.util.nds.non_dominated_sorting import NonDominatedSorting

import mpiga
from mpiga import Stop
from mpiga.cli.export import export

LINE = [(0, 100)]
each_source = pytest.mark.parametrize("source", ["result", "run", "population.csv", "evaluations.csv"])


def chosen(x0, count, space=LINE, **keywords):
    kind = "nsga2" if len(keywords.get("objectives", ())) > 1 else "generational"
    return mpiga.Optimizer(space, algorithm={"kind": kind, "population": count}, x0=x0, **keywords).ask()[1]


def earlier(source, objective, points, space=LINE, **keywords):
    """A run that has evaluated just these points, in one of the forms that x0 takes."""
    x0 = np.c_[points] if space is LINE else points
    options = {"algorithm": {"population": len(points)}, "stop": Stop(0), "output": "run"}
    result = mpiga.minimize(objective, space, x0=x0, **options, **keywords)
    export(Path("run"), None, Path(), "csv")
    return result if source == "result" else source


@each_source
@pytest.mark.parametrize(
    ("keywords", "expected"),
    [
        ({}, [6, 7, 8, 9]),
        ({"penalty": 0.5}, [0, 1, 2, 3]),  # The cost is 3.5 + x / 2 below 7.
        ({"penalty": 1.2}, [4, 5, 6, 7]),  # It is 8.4 - x / 5, and then x.
    ],
)
def test_feasibility_or_the_penalty_decides(source, keywords, expected):
    x0 = earlier(source, lambda x: x[0], range(10), constraints=lambda x: 7 - x[0])
    assert chosen(x0, 4, constraints=1, **keywords).ravel().tolist() == expected


def test_an_exported_population_keeps_its_feasible_points():
    x0 = earlier("population.csv", lambda x: x[0], range(10), constraints=lambda x: 7 - x[0])
    assert chosen(x0, 4, constraints=1).ravel().tolist() == [6, 7, 8, 9]


@each_source
def test_the_goal_decides_and_failures_come_last(source):
    x0 = earlier(source, lambda x: None if x[0] in (0, 9) else x[0], range(10))
    assert chosen(x0, 4).ravel().tolist() == [1, 2, 3, 4]
    assert chosen(x0, 4, goal="maximize").ravel().tolist() == [5, 6, 7, 8]


@each_source
def test_several_objectives_go_by_front_and_by_name(source):
    values = np.random.default_rng(1).random((60, 2))
    goals = {"a": "minimize", "b": "maximize"}
    x0 = earlier(source, lambda x: values[int(x[0])], range(60), objectives=goals)
    expected = np.sort(np.concatenate(NonDominatedSorting().do(values * [1, -1])[:2])).tolist()
    for objectives in (goals, dict(reversed(goals.items()))):
        assert chosen(x0, len(expected), objectives=objectives).ravel().tolist() == expected
    assert chosen(x0, 4, objectives={"b": "maximize"}).ravel().tolist() == sorted(values[:, 1].argsort()[-4:])


@each_source
def test_a_front_that_is_too_large_keeps_its_ends_and_its_lone_points(source):
    x0 = earlier(source, lambda x: (x[0], -x[0]), [0, 1, 2, 3, 40, 70, 98, 99, 99.5, 100], objectives=2)
    assert chosen(x0, 4, objectives=["f0", "f1"]).ravel().tolist() == [0, 40, 70, 100]


@pytest.mark.parametrize("source", ["result", "run"])
def test_a_run_with_other_objectives_is_ranked_by_its_own(source):
    x0 = earlier(source, lambda x: x[0], range(10), objectives={"profit": "maximize"})
    assert chosen(x0, 4).ravel().tolist() == [6, 7, 8, 9]


@each_source
def test_repeats_come_after_different_points_but_before_infeasible_ones(source):
    x0 = earlier(source, lambda x: x[0], [0, 1, 1, 1, 2, 3, 4, 4], constraints=lambda x: 1 - x[0])
    assert chosen(x0, 4, constraints=1).ravel().tolist() == [1, 2, 3, 4]
    assert chosen(x0, 6, constraints=1).ravel().tolist() == [1, 1, 1, 2, 3, 4]


@each_source
@pytest.mark.parametrize("objective", ["fun", "violation", "evaluation"])
def test_columns_that_the_export_has_renamed(source, objective):
    space = {"fun": (0, 9), "Violation": (0, 9), "fun_": 3}
    points = [{"fun": k, "Violation": k} for k in range(10)]
    aim = {"objectives": [objective]}
    x0 = earlier(source, lambda p: -p["fun"], points, space, constraints=lambda p: p["fun"] - 7.5, **aim)
    assert chosen(x0, 4, space, constraints=1, **aim)["fun"] == pytest.approx([4, 5, 6, 7])


def test_a_best_point_is_kept_though_another_has_its_value():
    options = {"algorithm": mpiga.Generational(4), "stop": Stop(0), "output": "run"}
    result = mpiga.minimize(lambda x: 0.0, LINE, x0=np.c_[1:5], **options)
    result.x = np.array([50.0])
    assert chosen(result, 5).ravel().tolist() == [1, 2, 3, 4, 50]


@pytest.mark.parametrize("failed", ["", "nan", "NA", "#N/A"])
def test_rows_with_no_value_come_last(failed):
    path = write("a.csv", f"x0,fun,violation\n1,{failed},0\n2,-9,{failed}\n3,inf,0\n4,5,0\n5,1,inf\n6,7,0\n")
    assert chosen(path, 4).ravel().tolist() == [3, 4, 5, 6]


@pytest.mark.parametrize("cause", ["a; b; 1; 2", 'said "no", twice', "one\ttab", "two\nlines; 3", "page\fbreak"])
@pytest.mark.parametrize("separator", ",;\t")
def test_other_columns_are_ignored_whatever_they_hold(cause, separator):
    x = np.arange(8)
    columns = {"evaluation": x, "x0": x, "fun": -x, "violation": np.maximum(x - 5, 0), "stress": x - 5}
    table = pd.DataFrame(columns | {"outcome": "ok", "seconds": 0.5, "rank": x, "cause": cause})
    table.to_csv("a.csv", sep=separator, index=False)
    assert chosen("a.csv", 4, constraints=["stress"]).ravel().tolist() == [2, 3, 4, 5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x0,cost\n" + "1,1\n" * 5, "has 5 points.*no column named 'fun'"),
        ("x0,fun\n" + '1,"1,200"\n' * 5, r"line 2: fun should be a number \(got '1,200'\)"),
        ("x0;fun\n1;0,5\n" + "1;1.200\n" * 4, "has both 0,5 on line 2 and 1.200"),
    ],
)
def test_values_that_cannot_rank_the_rows(text, message):
    with pytest.raises(mpiga.InputError, match=message):
        chosen(write("a.csv", text), 4)
