"""The tables and figures of a study."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from mpiga.api.watching import in_words
from mpiga.report import statistics
from mpiga.report.style import COLORS, Exhibit, finite, fit_scale, new_figure, plain
from mpiga.study.results import Problem, Study

_MOST_DRAWN = 12  # problems


def contents(path: Path) -> dict[str, Any]:
    study = Study.read(path)
    tests = statistics.comparisons(study.problems)
    sections = [
        {
            "problem": problem,
            "rows": [] if problem.obstacle else [_row(problem, s) for s, runs in problem.runs.items() if runs],
            "tests": sorted((test for test in tests if test.problem == problem.name), key=lambda test: test.p),
            "differences": {
                key: ["" if value is None else in_words(value) for value in row.values()]
                for key, row in problem.differences().items()
            },
            "exhibits": []
            if problem.obstacle or number >= _MOST_DRAWN
            else [*_curves(problem, number), _spread(problem, number)],
        }
        for number, problem in enumerate(study.problems)
    ]
    return {"study": study, "sections": sections, "test_count": len(tests)}


def _number(value: float, form: str = ".4g") -> str:
    return format(value, form) if math.isfinite(value) else "none"


def _row(problem: Problem, setting: str) -> dict[str, str]:
    runs, values = problem.runs[setting], problem.values(setting)
    low, high = statistics.median_interval(values)
    interval = "too few runs" if math.isnan(low) else f"{_number(low, '.6g')} to {_number(high, '.6g')}"
    row = {
        "Setting": setting,
        "Runs": str(len(runs)),
        f"Median {problem.measure}": _number(np.median(values), ".6g"),
        "95% interval": interval,
    }
    if all(run.target is None for run in problem.every_run):
        return row
    costs = np.array([run.cost_to_target if run.cost_to_target <= problem.budget else math.inf for run in runs])
    successes = int(np.isfinite(costs).sum())
    return row | {
        "Reached the target": "{:.0%} ({:.0%} to {:.0%})".format(
            successes / len(runs), *statistics.success_interval(successes, len(runs))
        ),
        "Median evaluations to it": _number(np.median(costs), ",.0f"),
        "Expected, with restarts": _number(statistics.expected_cost(costs, np.full(len(runs), problem.budget)), ",.0f"),
    }


def _label(problem: Problem) -> str:
    if problem.has_fronts:
        return "Hypervolume"
    return f"Best value ({'minimized' if problem.sign > 0 else 'maximized'})"


def _curves(problem: Problem, number: int) -> list[Exhibit]:
    if problem.has_fronts or any(job["noisy"] for job in problem.jobs.values()):
        return []
    (figure, axes), times, drawn = (
        new_figure(),
        np.unique(np.geomspace(min(10, problem.budget), problem.budget, 200).round()),
        [],
    )
    for setting, runs in ((setting, runs) for setting, runs in problem.runs.items() if runs):
        curves = np.array([run.best_after(times) for run in runs])
        low, median, high = finite(np.quantile(curves, [0.25, 0.5, 0.75], axis=0, method="inverted_cdf"))
        (line,) = axes.plot(times, median, label=plain(setting))
        axes.fill_between(times, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
        drawn += [low, high]
    axes.set(xlabel="Evaluations", ylabel=_label(problem), xscale="log")
    fit_scale(axes, *drawn)
    figure.legend(
        loc="outside upper center", ncols=min(len(drawn) // 2, 70 // (6 + max(len(plain(s)) for s in problem.runs)))
    )
    caption = "The median of the best so far, and the middle half of the runs."
    return [Exhibit(f"{number + 1}-convergence", "Convergence", caption, figure)]


def _spread(problem: Problem, number: int) -> Exhibit:
    values = {setting: finite(problem.values(setting)) for setting, runs in problem.runs.items() if runs}
    figure, axes = new_figure(max(3.8, 1 + 0.25 * len(values)))
    for place, found in enumerate(values.values()):
        heights, color = place + (np.arange(len(found)) * 0.618 % 1 - 0.5) * 0.4, COLORS[place % len(COLORS)]
        axes.plot(found, heights, "o", color=color, markersize=4, alpha=0.7, markeredgewidth=0)
        axes.plot(np.median(found), place, "|", color="black", markersize=22, markeredgewidth=1.5)
    axes.set_yticks(range(len(values)), map(plain, values))
    axes.set(xlabel=f"{_label(problem)} after {problem.budget:,} evaluations", ylim=(len(values) - 0.5, -0.5))
    fit_scale(axes, *values.values(), along="x")
    return Exhibit(f"{number + 1}-spread", "Each run", "A dot for each run, and a bar for their median.", figure)
