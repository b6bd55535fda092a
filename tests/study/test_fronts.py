"""Sweeps with several objectives."""

from pathlib import Path

import pytest
from helpers import command, write

from mpiga.report import statistics, write_report
from mpiga.study.results import Study
from mpiga.study.runner import sweep

# Each setting's front is the same two points, shifted.
MODEL = "def pair(x, shift): return x[0] + shift, 2 * x[0] - shift, shift - 5"
STUDY = """
space = { kind = "bits", size = 1 }
stop.evaluations = 40
algorithm = { kind = "nsga3", population = 20 }

[problem]
objective = "model.py:pair"
objectives = { loss = "minimize", gain = "maximize" }
constraints = 1

[sweep]
seeds = 4
settings = { far.problem.args = [1], near.problem.args = [0], infeasible.problem.args = [9] }
"""


def swept(*overrides):
    write("model.py", MODEL)
    sweep(write("study.toml", STUDY), overrides, Path("study"), lambda *_: None, keep_values=False)
    return Study.read(Path("study"))


def test_fronts_are_compared_by_hypervolume_up_to_one_reference_point():
    """The fronts are (1, -1), (2, 1) and (0, 0), (1, 2). Together they span 2 in loss and 3 in gain."""
    study = swept()
    (problem,) = study.problems
    assert problem.reference_point == pytest.approx({"loss": 2.2, "gain": -1.3})
    areas = [1 * 0.3 + 0.2 * 2.3, 1 * 1.3 + 1.2 * 3.3, 0]
    assert study.table()["hypervolume"] == pytest.approx([area for area in areas for _ in range(4)])
    winners = {(test.better, test.worse) for test in statistics.comparisons([problem]) if test.superiority == 1}
    assert winners == {("near", "far"), ("near", "infeasible"), ("far", "infeasible")}
    write_report(Path("study"))
    for text in (Path("study/report.html").read_text(), command("show", "study").stdout):
        assert "edian hypervolume" in text
        assert "reference point loss=2.2 gain=-1.3" in text


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ("sweep.settings.far.stop.evaluations=60", "the same stop.evaluations"),
        ("sweep.settings.far.problem.objectives.gain=minimize", "objectives or goals"),
    ],
)
def test_unlike_fronts_are_not_compared(change, reason):
    study = swept(change)
    assert reason in study.problems[0].obstacle
    assert set(study.table()["reference_point"]) == {""}


def test_a_study_with_no_feasible_point_says_so():
    swept(*(f"sweep.settings.{name}.problem.args=[7]" for name in ("far", "near")))
    write_report(Path("study"))
    assert "No run has found a feasible point" in Path("study/report.html").read_text()
