"""The loop stays short and shallow."""

import inspect
import sys
import textwrap
import traceback

import numpy as np
from helpers import ROOT

import mpiga
from mpiga.run.loop import loop


def run(objective, **stop):
    settings = {"algorithm": mpiga.Generational(), "batch": True, "seed": 1, "output": False}
    mpiga.minimize(objective, mpiga.Reals((-1, 1), 10), stop=mpiga.Stop(**stop), **settings)


def test_a_step_of_the_generational_ga_makes_at_most_50_calls():
    """The median leaves out the steps with a stop check, which come by the clock."""
    counts = [0]

    def objective(X):
        counts.append(0)
        return np.zeros(len(X))

    def count(frame, event, _):
        counts[-1] += event == "call" and frame.f_code is not objective.__code__

    sys.setprofile(count)
    try:
        run(objective, generations=300)
    finally:
        sys.setprofile(None)
    assert np.median(counts) <= 50


def test_the_objective_runs_at_most_10_frames_below_the_call():
    depths = []

    def objective(X):
        names = [frame.name for frame in traceback.extract_stack()]
        depths.append(names[::-1].index("minimize"))
        return X[:, 0]

    run(objective, evaluations=350)
    assert max(depths) <= 10


def test_the_documented_loop_is_the_real_one():
    body = textwrap.dedent(inspect.getsource(loop).rpartition('"""\n')[2])
    assert body in (ROOT / "docs/architecture.md").read_text()
