"""Which variables of an answer count as on a bound, and where that is told."""

import json

import numpy as np
import pytest
from helpers import command, write

import mpiga
from mpiga.core.on_bounds import bound_rows, on_bounds


@pytest.mark.parametrize(
    ("parameter", "value", "side"),
    [
        ((0, 10), 0.009, "low"),
        ((0, 10), 0.011, None),
        ((0, 10), 9.995, "high"),
        ({"low": 1e-6, "high": 1, "log": True}, 1e-5, None),
        ({"low": 1e-6, "high": 1, "log": True}, 1.01e-6, "low"),
        ({"low": 1, "high": 3, "integer": True}, 3, "high"),
        ({"low": 1, "high": 100, "integer": True}, 99, None),
        ({"low": 0, "high": 1, "integer": True}, 1, None),
        ({"low": 0, "high": 1, "step": 0.3}, 0.9, "high"),
        ({"low": 0, "high": 1, "step": 0.6}, 0.6, None),
        ((2, 2), 2, None),
        (2, 2, None),
        (["a", "b", "c"], "a", None),
    ],
)
def test_a_named_parameter(parameter, value, side):
    assert on_bounds(mpiga.Parameters({"k": parameter}).describe(), {"k": value}).get("k") == side


@pytest.mark.parametrize(
    ("space", "x", "expected"),
    [
        (mpiga.Reals((0, 1), 3), [1e-9, 0.5, 1], {"x0": "low", "x2": "high"}),
        (mpiga.Reals((0, 1), 3), [], {}),
        (mpiga.Integers([(0, 1), (4, 4), (0, 2)]), [1, 4, 2], {"x2": "high"}),
        (mpiga.BinaryCoded((0, 1), 2, bits=[1, 8]), [0, 0], {"x1": "low"}),
        (mpiga.BinaryCoded(values=[1, 2, 3], size=1), [3], {}),
        (mpiga.Permutation(3), [0, 1, 2], {}),
        (mpiga.Reals((0, 1), 2), [[0, 0], [0.5, 0], [1, 0.3]], {"x1": "low"}),
    ],
)
def test_unnamed_genes_and_fronts(space, x, expected):
    assert on_bounds(space.describe(), np.array(x)) == expected


def test_the_text_stays_short():
    (text,) = bound_rows({"on_bounds": {f"x{j}": "low" for j in range(5000)}, "fun": [[0, 1]]}).values()
    assert "x9 (low) and 4,990 more (--json prints all), for most of the front" in text


def test_run_show_and_the_result_agree():
    write("loss.py", "def loss(p):\n    return (p['a'] - 0.5) ** 2 - p['k']\n")
    space = "a = [0, 1]\nk = { low = 0, high = 1, step = 0.3 }"
    write("job.toml", f'seed = 1\nproblem.objective = "loss.py:loss"\nstop.generations = 10\n[space]\n{space}')
    for done in (command("run", "job.toml", "-o", "run"), command("show", "run")):
        assert "on a bound   k (high); wider bounds" in done.stdout, done.stderr
    assert json.loads(command("show", "run", "--json").stdout)["on_bounds"] == {"k": "high"}
    assert mpiga.load("run").on_bounds == {"k": "high"}
