"""A user's own strategy. `helpers.Archive` also goes through the contract tests, on one rank and on several."""

import re
from typing import Any, ClassVar

import h5py
import numpy as np
import pytest
from helpers import ROOT, SPACES, Archive, Counted, answer, command, rugged, write

import mpiga
from mpiga import Islands, Stop, testing

REALS = mpiga.Reals((-1, 1), 3)
SAMPLER = re.search(r"```python\n(# sampler.py.*?)```", (ROOT / "docs/extending.md").read_text(), re.DOTALL)[1]
JOB = """
seed = 1
problem.builtin = "sphere"
space.size = 4
algorithm = { kind = "sampler.py:EliteSampler", elite = 12 }
"""


class Listener(mpiga.Strategy):
    heard: ClassVar[list] = []
    takes_several_objectives = True

    def ask(self, count):
        return self.rng.uniform(-1, 1, (count, 3))

    def tell(self, results):
        names = ("points", "cost", "objectives", "constraints", "has_failed", "is_own")
        self.heard.append({name: getattr(results, name) for name in names})


@pytest.fixture
def heard():
    Listener.heard.clear()
    return lambda name: np.concatenate([results[name] for results in Listener.heard])


def three(x):
    return [x[0], x[1] - 0.5, x[2] + 0.5]


@pytest.mark.parametrize(
    ("objective", "keywords"),
    [
        (lambda x: [x.sum(), *three(x)], {"constraints": 3}),
        (np.sum, {"constraints": three}),
        (np.sum, {"constraints": [lambda x: x[0], lambda x: three(x)[1:]], "cache": True}),
        (np.sum, {"constraints": three, "penalty": 2, "model": mpiga.Global(asynchronous=True)}),
        (np.sum, {"constraints": three, "isolate": True, "model": Islands(2, interval=1)}),
        (lambda X: X.sum(axis=1), {"constraints": lambda X: np.transpose(three(X.T)), "batch": True}),
        (lambda x, rng: x.sum(), {"constraints": three, "noisy": True, "repeats": 2}),
    ],
    ids=["returned", "function", "functions", "asynchronous", "islands", "batch", "repeats"],
)
def test_it_is_told_each_constraint(heard, objective, keywords):
    result = mpiga.maximize(objective, REALS, algorithm=Listener(), stop=Stop(3), seed=1, output="run", **keywords)
    points = heard("points")
    assert len(points) >= 64
    np.testing.assert_array_equal(heard("constraints"), np.transpose(three(points.T)))
    np.testing.assert_array_equal(heard("objectives")[:, 0], points.sum(axis=1))
    violations = np.maximum(three(result.population.T), 0).sum(axis=0)
    np.testing.assert_allclose(result.population_violation, violations)
    np.testing.assert_allclose(mpiga.load("run").table("population")["violation"], violations)
    assert result.violation == np.maximum(three(result.x), 0).sum()


def test_it_is_told_failures_and_whose_points_they_are(heard):
    x0 = [[0.9, 0, 0]]
    model = Islands(2, interval=2, migrants=3)
    objective = Counted(lambda x: None if x[0] > 0.5 else x[1])
    mpiga.maximize(objective, REALS, algorithm=Listener(8), model=model, x0=x0, stop=Stop(2), seed=1)
    points = heard("points")
    assert list(heard("is_own")) == [False] * 16 + [True] * 32 + [False] * 6
    assert list(points[0]) == x0[0]
    np.testing.assert_array_equal(heard("has_failed"), points[:, 0] > 0.5)
    np.testing.assert_array_equal(heard("cost"), np.where(points[:, 0] > 0.5, np.inf, -points[:, 1]))


def test_constraints_whose_count_changes_keep_their_violation():
    result = mpiga.minimize(np.sum, REALS, algorithm=Listener(), constraints=lambda x: x[x > 0], stop=Stop(2), seed=1)
    assert result.population_violation.tolist() == [sum(x[x > 0]) for x in result.population]


def strategy(**methods):
    usual = {"ask": lambda self, count: np.zeros((count, 3)), "tell": lambda self, results: None}
    return type("Mine", (mpiga.Strategy,), {"__module__": __name__} | usual | methods)()


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"ask": lambda self, count: None}, "Mine.ask should return 16 points, but returned None"),
        ({"ask": lambda self, count: np.zeros((2, 3))}, "16 points, not 2"),
        ({"ask": lambda self, count: np.zeros((count, 2))}, "Mine.ask.*3 values"),
        ({"ask": lambda self, count: np.full((count, 3), 2.0)}, "Mine.ask.*not within"),
        ({"ask": lambda self, count: np.full((count, 3), np.nan)}, "Mine.ask"),
        ({"start": lambda self: None}, "should return a dict"),
        ({"start": lambda self: {"seen": []}}, "'seen' is \\[\\]"),
        ({"tell": lambda self, results: self.state.update(late=1)}, "'late' is not among those"),
        ({"start": lambda self: {"a": {"b": 1}}}, "should hold numbers"),
        (
            {"tell": lambda self, results: setattr(self, "_seen", 1)},
            "cannot set self._seen; keep what changes in self.state",
        ),
        ({"tell": lambda self, points, values: None}, r"called as tell\(self, results\)"),
        ({"tell": mpiga.Strategy.tell}, "should define tell"),
        ({"__init__": lambda self: None}, "cannot have __init__"),
        ({"restart": lambda self: None}, "cannot define 'restart'"),
        ({"step": 1.0}, "needs a type"),
        ({"population": 1}, "needs a type"),
        ({"spaces": ["reals"]}, "should hold classes"),
    ],
)
def test_what_it_hands_over_is_checked(methods, message):
    with pytest.raises(mpiga.InputError, match=message):
        mpiga.minimize(rugged, REALS, algorithm=strategy(**methods), stop=Stop(2))


def test_a_proposal_must_be_a_permutation():
    with pytest.raises(mpiga.InputError, match="each of 0 to 2 once"):
        mpiga.minimize(rugged, mpiga.Permutation(3), algorithm=strategy(), stop=Stop(2))


def test_the_check_passes_a_sound_strategy():
    testing.check(SPACES["reals"], algorithm=Archive(), objectives=2, constraints=3)


class Awkward(mpiga.Strategy):
    """Its state has a NumPy number and one array under two names. It changes as it is asked, and may then fail."""

    fails_at: ClassVar[int] = 0

    T0: float = 1.0
    shape: Any = None
    weights: np.ndarray = np.ones(3)

    def start(self):
        both = np.zeros(3)
        return {"first": both, "second": both, "asked": np.float64(0)}

    def ask(self, count):
        self.state["first"] += 1
        self.state["asked"] += 1
        if self.state["asked"] == self.fails_at:
            raise ArithmeticError
        return self.rng.random((count, 3)) / (self.state["asked"].clip(1, 9) + self.state["second"])

    def tell(self, results):
        pass


def test_a_resume_after_an_error_in_ask_equals_the_unbroken_run(monkeypatch):
    def run(**keywords):
        algorithm = Awkward(T0=2.0, shape=lambda x: x)
        return mpiga.minimize(rugged, REALS, algorithm=algorithm, stop=Stop(6), seed=1, **keywords)

    saved = {"output": "run", "resume": True, "checkpoint": mpiga.Checkpoint(generations=2)}
    with monkeypatch.context() as patch, pytest.raises(ArithmeticError):  # noqa: PT012
        patch.setattr(Awkward, "fails_at", 4)
        run(**saved)
    testing.assert_same(run(**saved), run())


def test_a_resume_notices_a_change_deep_in_a_setting():
    def run(weights):
        mpiga.minimize(rugged, REALS, algorithm=Awkward(weights=weights), stop=Stop(1), output="run", resume=True)

    run(np.zeros(2000))
    with pytest.raises(mpiga.InputError, match=r"algorithm\.weights"):
        run(np.eye(2000)[1000])


def remembering(self, count):
    vars(self)["calls"] = vars(self).get("calls", 0) + 1
    return np.full((count, 3), 1 / self.calls)


@pytest.mark.parametrize("ask", [remembering, lambda self, count: np.random.default_rng().random((count, 3))])
def test_the_check_finds_undeclared_state_and_foreign_chance(ask):
    with pytest.raises(AssertionError, match="the runs differ"):
        testing.check(REALS, algorithm=strategy(ask=ask))


def test_a_stored_state_with_other_names_is_refused():
    def run(generations, **more):
        settings = {"algorithm": Archive(), "output": "run", "resume": True}
        return mpiga.minimize(rugged, REALS, stop=Stop(generations), **settings, **more)

    run(2)
    with h5py.File("run/run.h5", "r+") as file:
        assert file["state/strategies/0/state/points"].shape == (1, 48, 3)
        file.move("state/strategies/0/state/asked", "state/strategies/0/state/count")
    with pytest.raises(mpiga.InputError, match="lacks 'asked'"):
        run(4)
    assert run(4, accept_change=True).nit == 4


def test_the_documented_strategy_resumes_from_a_job_on_islands_and_other_ranks():
    write("sampler.py", SAMPLER)
    write("job.toml", JOB + 'model = { kind = "islands", count = 3, interval = 2 }')

    def run(stop, *more, ranks=1):
        return command("run", "job.toml", "--json", "--set", stop, *more, ranks=ranks)

    expected = answer(run("stop.evaluations=480", "-o", "whole"))
    answer(run("stop.evaluations=200", "-o", "run", ranks=2))
    assert answer(run("stop.evaluations=480", "-o", "run", "--resume", ranks=3)) == expected
    write("sampler.py", SAMPLER + "HELPER = 1\n")
    refused = run("stop.evaluations=600", "-o", "run", "--resume")
    assert refused.returncode == 2
    assert "--accept-change" in refused.stderr
    assert answer(run("stop.evaluations=600", "-o", "run", "--resume", "--accept-change"))["nfev"] == 600


def test_the_documented_strategy_runs_asynchronously_on_ranks():
    write("sampler.py", SAMPLER)
    write("job.toml", JOB + "model.asynchronous = true\nstop.evaluations = 1500")
    result = answer(command("run", "job.toml", "--json", ranks=3))
    assert result["nfev"] == 1500
    assert result["fun"] < 0.1


def test_the_check_command_tries_the_strategy():
    write("sampler.py", SAMPLER.replace("np.clip(centers + steps,", "100 + np.clip(centers + steps,"))
    done = command("check", write("job.toml", JOB))
    assert done.returncode == 2
    assert "EliteSampler.ask returned something outside the space" in done.stderr
