"""Each constraint's value and margin in results, tables, the command's output and reports."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest
from helpers import command, write

import mpiga
from mpiga.api.status import status_of
from mpiga.api.watching import setting_rows, status_rows
from mpiga.cli.export import export
from mpiga.report import write_report

BOX = [(0, 2)] * 2


def run(objective, constraints, space=BOX, **keywords):
    usual = {"algorithm": mpiga.DE(8), "stop": mpiga.Stop(3), "seed": 1, "output": "run"}
    return mpiga.minimize(objective, space, constraints=constraints, **usual | keywords)


def test_a_missed_specification_is_told_everywhere():
    result = run(lambda x: (x[0], 71.2, 2.5, 0.25), {"gain": ">= 75", "x": "between 1 and 3", "h": "== 0"}, tolerance=1)
    for found in (result.summary(), mpiga.load("run").summary(), json.loads(command("show", "run", "--json").stdout)):
        assert found["constraints"] == {"gain": 71.2, "x": 2.5, "h": 0.25}
        assert found["margins"] == {"gain": 71.2 - 75, "x": 0.5, "h": 0.75}
        assert found["specifications"] == {"gain": ">= 75", "x": "between 1 and 3", "h": "== 0 ± 1"}
    miss = "gain is 71.2, which misses >= 75 by 3.8"
    assert result.message.endswith(f"no feasible point was found (at the best, {miss})")
    lines = command("show", "run").stdout.splitlines()
    first = lines.index(f"constraints  {miss}")
    assert lines[first + 1] == f"{'':13}x is 2.5, which meets between 1 and 3 by 0.5"
    assert "constraints=[gain >= 75, x between 1 and 3, h == 0 ± 1]" in setting_rows(status_of(Path("run")))["problem"]


def test_hundreds_of_constraints_take_few_lines():
    result = run(lambda x: [0, *range(-200, 100)], 300)
    assert result.message.endswith("g299 is 99, which misses <= 0 by 99; of the others, 96 missed)")
    *shown, others = status_rows(status_of(Path("run")))["constraints"].splitlines()
    assert [line.split()[0] for line in shown] == [f"g{number}" for number in range(290, 300)]
    assert others == "of the others, 89 missed and 201 met (--json prints all)"


def test_a_front_has_a_margin_for_each_point():
    result = run(lambda x: (x[0], x[1] - x[0], x[0]), {"width": "<= 1.5"}, objectives=2, algorithm=mpiga.NSGA2(8))
    width = result.x[:, 0]
    assert len(width) > 1
    for found in (result, mpiga.load("run")):
        np.testing.assert_array_equal(found.margins["width"], 1.5 - width)
        np.testing.assert_array_equal(found.table("front")["width_margin"], 1.5 - width)
    words = f"width is {width.min():.6g} to {width.max():.6g}, which meets <= 1.5 by at least {1.5 - width.max():.3g}"
    assert status_rows(status_of(Path("run")))["constraints"] == words


@pytest.mark.parametrize("objectives", [1, 2])
def test_there_are_no_values_before_a_success(objectives):
    result = mpiga.Optimizer(BOX, objectives=objectives, constraints=["a", "b"], algorithm=mpiga.NSGA2(8)).result
    np.testing.assert_equal(result.margins, dict.fromkeys("ab", np.nan if objectives == 1 else np.empty(0)))


def test_a_noisy_run_is_judged_by_its_fresh_means():
    result = run(lambda x, rng: (x[0], rng.normal(1, 1)), {"load": ">= 0"}, noisy=True, final_repeats=100)
    record = result.table("record")
    draws = record["load"][record["purpose"] == "final"][-100:]
    assert draws.min() < 0
    assert result.constraints["load"] == result.margins["load"] == pytest.approx(draws.mean())
    assert result.feasible
    assert mpiga.load("run").margins == result.margins


@pytest.mark.parametrize("name", ["population", "evaluations"])
def test_columns_never_clash_and_an_export_serves_as_x0(name):
    space = {"a": (0.0, 2.0), "b": (0.0, 2.0)}
    constraints = {"violation": "<= 9", "A": ">= 1", "A_margin": "<= 9", "=cost": "<= 9"}

    def objective(x):
        return x["a"], 2 - x["a"], x["a"] + 0.25, 7, 8

    table = run(objective, constraints, space).table(name)
    titles = list(table)[list(table).index("fun") :]
    values = ["violation_", "A_", "A_margin", "=cost"]
    assert titles[:10] == [
        "fun",
        "violation",
        *values,
        "violation_margin",
        "A_margin_",
        "A_margin_margin",
        "=cost_margin",
    ]
    np.testing.assert_allclose(table["A_margin_"], table["a"] - 0.75)
    export(Path("run"), name, Path("export"), "csv")
    assert ",'=cost," in Path(f"export/{name}.csv").read_text()
    keywords = {"algorithm": mpiga.DE(4), "constraints": constraints, "x0": f"export/{name}.csv"}
    _, points = mpiga.Optimizer(space, **keywords).ask()
    assert points["a"].min() == table["a"][table["a"] >= 0.75].min()


def test_a_report_has_a_table_with_names_as_text():
    run(lambda x: (x[0], 71.2), {"<i>gain": ">= 75"})
    page = write_report(Path("run")).read_text()
    assert "<td>&lt;i&gt;gain</td><td>&gt;= 75</td><td>71.2</td>" in page
    assert "<td>-3.8</td><td><b>missed</b></td>" in page
    assert "<i>" not in page


def test_a_sweep_has_columns_for_the_constraints_of_all_its_settings():
    write("model.py", "def f(x):\n    return x[0], 71.0\n")
    job = """
        problem.objective = "model.py:f"
        space = { kind = "reals", size = 2, bounds = [0, 2] }
        algorithm = { kind = "de", population = 4 }
        stop.generations = 1
        sweep.seeds = 1
        sweep.grid.problem.constraints = [{ Gain = ">= 75" }, { seed = "<= 80" }]
    """
    done = command("sweep", write("study.toml", job), "-o", "study")
    assert done.stdout.count("1 found no feasible point") == 1
    rows = csv.DictReader(io.StringIO(command("export", "study", "runs").stdout))
    found = [[row[title] for title in ("seed", "Gain", "Gain_margin", "seed_", "seed_margin")] for row in rows]
    assert found == [["1", "71.0", "-4.0", "nan", "nan"], ["1", "nan", "nan", "71.0", "9.0"]]
