"""The model-assisted search. The contract tests hold it to the same result on any rank count and after a resume."""

import tracemalloc

import numpy as np
import pytest
from helpers import Counted, answer, assert_same, checks, command, rugged, write
from hypothesis import given, settings
from hypothesis import strategies as st

import mpiga
from mpiga import Stop, Surrogate, problems, testing

BOX = mpiga.Reals((-5, 5), 6)
ROTATION = np.linalg.qr(np.random.default_rng(0).normal(size=(6, 6)))[0]


def valley(x):
    """A rotated ellipsoid of condition 1e4, whose least value is 0."""
    return float(np.logspace(0, 4, 6) @ (ROTATION @ (x - 1)) ** 2)


def rounds_to(target, objective, space=BOX, seeds=3, **keywords):
    stop = Stop(target=target, generations=2000)
    return np.median([mpiga.minimize(objective, space, stop=stop, seed=seed, **keywords).nit for seed in range(seeds)])


def test_the_model_saves_most_rounds_and_one_setting_switches_it_off():
    plain = rounds_to(1e-8, valley, algorithm=mpiga.CMAES())
    assert rounds_to(1e-8, valley) < plain / 4
    assert rounds_to(1e-8, valley, algorithm={"effort": 0}) > plain / 2


def test_wider_rounds_are_fewer():
    rounds = [rounds_to(1e-6, problems.Rosenbrock(), population=width) for width in (1, 8, 32, 128)]
    assert rounds == sorted(rounds, reverse=True)
    assert rounds[-1] < 100


@pytest.mark.parametrize(("factor", "offset"), [(1e-12, 0), (1e12, 0), (1, 1e3)])
def test_the_unit_and_the_offset_of_the_values_hardly_matter(factor, offset):
    assert rounds_to(1e-6 * factor + offset, lambda x: factor * valley(x) + offset) < 1.5 * rounds_to(1e-6, valley)


def test_it_solves_a_function_that_misleads_the_model():
    assert rounds_to(1e-6, problems.Rastrigin()) < 2000


def test_a_wide_round_also_searches_other_regions():
    """The wide basin draws the first search, and the deep one covers a 400th of the box."""

    def two_basins(X):
        return np.minimum(((X - 2) ** 2).sum(axis=1), 20 * ((X + 3) ** 2).sum(axis=1) - 1)

    space = mpiga.Reals((-5, 5), 3)
    assert rounds_to(-1 + 1e-6, two_basins, space, seeds=15, batch=True, population=256) < 40


def test_failures_teach_it_where_not_to_go():
    """The best valid point is on the edge of the failing half, where an unguided draw fails every second time."""

    def cliff(x):
        return None if x.sum() < 3 else x @ x

    guided, plain = (
        [mpiga.minimize(cliff, BOX, algorithm=Surrogate(effort=effort), stop=Stop(100), seed=seed) for seed in range(5)]
        for effort in (1, 0)
    )
    assert max(result.failures for result in guided) < min(result.failures for result in plain)
    assert [result.fun for result in guided] == pytest.approx([9 / 6] * 5, abs=0.01)


def test_named_parameters_with_a_log_scale_whole_numbers_and_choices():
    def loss(p):
        return np.log10(p["k"] / 300) ** 2 + (p["layers"] - 4) ** 2 + (p["scheme"] != "rk4") + (p["share"] - 0.3) ** 2

    space = {"k": {"low": 1e-3, "high": 1e5, "log": True}, "layers": {"low": 1, "high": 30, "integer": True}}
    assert rounds_to(1e-8, loss, space | {"scheme": ["euler", "rk4", "leapfrog"], "share": (0, 1)}) < 30


def test_with_noise_the_answer_is_truly_good():
    """The noise has a deviation of 1, so single draws cannot tell apart points that are within 1 of the optimum."""
    stop = Stop(evaluations=20_000)
    results = (
        mpiga.minimize(lambda x, rng: x @ x + rng.normal(), BOX, noisy=True, stop=stop, seed=seed) for seed in range(3)
    )
    assert np.median([result.x @ result.x for result in results]) < 0.2


def test_with_noise_it_still_converges_after_many_restarts():
    """Each round that fails altogether ends an attempt, and the next one has a larger sample."""
    optimizer = mpiga.Optimizer([(-5, 5)] * 2, algorithm=Surrogate(512, effort=0, noisy=True), seed=1)
    for step in range(50):
        ids, points = optimizer.ask()
        values = (points * points).sum(axis=1)
        optimizer.tell(ids, values * np.nan if 0 < step < 20 else values)
    assert optimizer.result.fun < 1e-12


def test_a_very_wide_round_does_not_hold_a_number_for_each_candidate_and_center():
    """Those would take 240 MB. With noise, one search gets the whole round."""
    optimizer = mpiga.Optimizer([(-5, 5)] * 2, algorithm=Surrogate(30_000, noisy=True), seed=1)
    ids, points = optimizer.ask()
    tracemalloc.start()
    try:
        optimizer.tell(ids, (points * points).sum(axis=1))
        assert tracemalloc.get_traced_memory()[1] < 120e6
    finally:
        tracemalloc.stop()


def test_it_starts_at_a_good_start_point():
    def narrow(x):
        return min(((x - 4) ** 2).sum() - 30, x @ x)

    assert mpiga.minimize(narrow, BOX, x0=np.full(6, 3.5), stop=Stop(25), seed=1).fun == pytest.approx(-30, abs=1e-3)


@settings(max_examples=40)
@given(
    genes=st.integers(1, 4),
    width=st.sampled_from([1, 3, 16, 70]),
    is_whole=st.booleans(),
    odd=st.sampled_from([0.0, np.inf, -np.inf, np.nan, 1e308, -1e308, 5e-324]),
    seed=st.integers(0, 99),
)
def test_odd_values_raise_nothing_and_points_stay_in_the_space(genes, width, is_whole, odd, seed):
    space = (mpiga.Integers if is_whole else mpiga.Reals)((-3, 3), genes)
    objective = Counted(lambda x: odd if x[0] > 1 else rugged(x))
    result = mpiga.minimize(objective, space, population=width, stop=Stop(evaluations=400), seed=seed)
    assert np.abs(objective.points).max() <= 3
    assert result.fun == np.nanmin(objective.values)


@pytest.mark.parametrize("keywords", [{"population": 1}, {"population": 150}, {"noisy": True}], ids=str)
def test_a_long_run_with_restarts_resumes_to_the_same_bits(keywords):
    def objective(x, rng=None):
        return rugged(x) + (rng.normal() if rng else 0)

    stop = Stop(generations=60 if keywords.get("population") == 150 else 900)
    testing.check_runs(mpiga.Reals((-5, 5), 2), stop, objective, seed=1, **keywords)


@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.parametrize("widths", [(16, 200), (200, 5)])
def test_a_resume_may_change_the_width_and_loses_no_evaluation(widths, asynchronous):
    objective = Counted(valley)
    saved = {"model": mpiga.Global(asynchronous=asynchronous), "output": "run", "resume": True, "seed": 1}
    for width, budget in zip(widths, (450, 4000), strict=True):
        result = mpiga.minimize(objective, BOX, population=width, stop=Stop(evaluations=budget), **saved)
    assert (result.nfev, len(result.population)) == (len(objective.values) - checks(), widths[1])
    assert result.fun == min(objective.values) < 1e-8


def test_ranks_stands_for_their_number_at_the_start():
    write("job.toml", 'seed = 1\nproblem.builtin = "sphere"\nspace.size = 3\nalgorithm.population = "ranks"')

    def run(generations, *more, ranks=1):
        return answer(command("run", "job.toml", "--json", f"--set=stop.generations={generations}", *more, ranks=ranks))

    assert run(4, "-o", "run", ranks=3)["nfev"] == 15
    assert run(20, "-o", "run", "--resume", ranks=2) == run(20, "--set=algorithm.population=3")


def test_a_run_that_began_with_another_default_goes_on_with_that(monkeypatch):
    def run(generations, **keywords):
        return mpiga.minimize(rugged, BOX, stop=Stop(generations), seed=1, **keywords)

    with monkeypatch.context() as patch:
        patch.setattr("mpiga.run.plan.default_kind", lambda *_: "portfolio")
        run(3, output="run")
    assert_same(run(9, output="run", resume=True), run(9, algorithm="portfolio"))
    run(3, output="named", algorithm="portfolio")
    with pytest.raises(mpiga.InputError, match="was 'portfolio' and is now 'surrogate'"):
        run(9, output="named", resume=True)


def test_population_beside_an_algorithm_is_refused():
    with pytest.raises(mpiga.InputError, match="give it to the algorithm"):
        mpiga.minimize(rugged, BOX, population=9, algorithm=mpiga.DE())


def test_a_harmless_edit_in_the_middle_of_a_round_keeps_its_candidates():
    def edited(x):
        return valley(x)

    mpiga.minimize(valley, BOX, stop=Stop(evaluations=70), seed=1, output="run")
    result = mpiga.minimize(edited, BOX, stop=Stop(9), output="run", resume=True, keep_values=True)
    assert_same(result, mpiga.minimize(valley, BOX, stop=Stop(9), seed=1))


@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.parametrize("widths", [(100, 5), (30, 100)])
@pytest.mark.parametrize("objectives", [1, 2])
def test_the_width_may_change_during_the_first_population(widths, asynchronous, objectives):
    objective = Counted(lambda x: (valley(x), x[0])[:objectives])
    saved = {"model": mpiga.Global(asynchronous=asynchronous), "output": "run", "resume": True, "seed": 1}
    for width, budget in zip(widths, (20, 130), strict=True):
        stop = Stop(evaluations=budget)
        result = mpiga.minimize(objective, BOX, objectives=objectives, population=width, stop=stop, **saved)
    assert result.nfev == 130 == len(np.unique(objective.points, axis=0)) == len(objective.points) - checks()
    assert np.ravel(result.fun)[0] == min(values[0] for values in objective.values)
