"""The default search under constraints. The contract tests hold it to the same result on any rank count."""

import numpy as np
import pytest
from helpers import Counted, rugged
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint

import mpiga
from mpiga import Stop, testing
from mpiga.algorithms.surrogate.region import quadratics

BOX = mpiga.Reals((-5, 5), 6)
ON_SPHERE = {"radius": "== 1"}
LEAST_SUM = -np.sqrt(6 * (1 + 1e-4))  # on that sphere, within the default tolerance


def sum_and_radius(x):
    return x.sum(), x @ x


def solve(objective=sum_and_radius, constraints=ON_SPHERE, evaluations=400, space=BOX, **keywords):
    stop = Stop(evaluations=evaluations)
    return mpiga.minimize(objective, space, constraints=constraints, stop=stop, **{"seed": 1} | keywords)


@pytest.mark.parametrize(
    ("keywords", "evaluations"),
    [
        ({}, 400),
        ({"population": 1}, 250),
        ({"population": 200}, 3000),
        ({"model": mpiga.Islands(3)}, 1200),
        ({"model": mpiga.Global(asynchronous=True)}, 600),
    ],
    ids=str,
)
def test_it_follows_a_curved_equality(keywords, evaluations):
    result = solve(evaluations=evaluations, **keywords)
    assert result.feasible
    assert result.fun == pytest.approx(LEAST_SUM, abs=1e-6)


def test_an_equality_that_is_written_as_an_absolute_value_is_followed_too():
    result = solve(np.sum, lambda x: abs(x @ x - 1) - 1e-6, 6000, [(-2, 2)] * 2)
    assert result.feasible
    assert result.fun == pytest.approx(-np.sqrt(2), abs=1e-3)


def test_it_finds_a_tiny_feasible_region_and_its_best_point():
    """The ball holds less than 1e-16 of the box."""
    result = solve(lambda x: (x[0], ((x - 3) ** 2).sum()), {"distance": "<= 1e-4"})
    assert result.fun == pytest.approx(3 - 0.01, abs=1e-7)


def test_it_reaches_a_vertex_of_several_active_constraints():
    result = solve(lambda x: (x.sum(), *np.exp(x)), {f"e{gene}": f">= {gene + 1}" for gene in range(6)}, 800)
    assert result.x == pytest.approx(np.log(np.arange(1, 7)), abs=1e-6)


def test_it_maximizes_within_a_range():
    stop = Stop(evaluations=400)
    result = mpiga.maximize(sum_and_radius, BOX, constraints={"radius": "between 2 and 6"}, stop=stop, seed=1)
    assert result.fun == pytest.approx(6, abs=1e-6)


def test_units_that_differ_by_powers_of_two_change_no_point():
    def points(factors):
        objective = Counted(lambda x: factors * np.array([rugged(x), x @ x - 4, 1 - x[0] * x[1]]))
        solve(objective, 2, 150)
        return np.array(objective.points)

    np.testing.assert_allclose(points(np.array([2.0**-20, 2.0**20, 1])), points(np.ones(3)), atol=1e-6)


def test_five_printed_digits_are_enough():
    result = solve(lambda x: [float(f"{value:.5g}") for value in sum_and_radius(x)], {"radius": "<= 1"})
    assert result.x.sum() == pytest.approx(-np.sqrt(6), abs=2e-4)


def test_failures_beside_the_optimum_do_not_stop_it():
    result = solve(lambda x: None if x[0] < -0.45 else sum_and_radius(x), evaluations=800)
    assert result.fun == pytest.approx(LEAST_SUM, abs=1e-5)


def test_whole_numbers_log_scales_and_choices():
    """The product would be cheapest at count = 7.3. Of the whole numbers, 7 is the best."""

    def design(p):
        return p["count"] + p["length"] + (p["metal"] != "tin"), p["count"] * p["length"]

    space = {"count": {"low": 1, "high": 40, "integer": True}, "length": {"low": 0.01, "high": 100, "log": True}}
    result = solve(design, {"product": ">= 53.29"}, 1500, space | {"metal": ["iron", "tin", "lead"]})
    assert result.fun == pytest.approx(7 + 53.29 / 7, abs=1e-6)


def test_points_that_all_lie_on_a_linear_equality():
    result = solve(lambda x: x @ x, LinearConstraint(np.arange(6), 11, 11))
    assert result.fun == pytest.approx(11**2 / 55, abs=1e-7)


def test_with_noise_the_answer_is_near_the_limit():
    result = solve(lambda x, rng: (x @ x + 0.1 * rng.normal(), x[0]), {"first": ">= 2"}, 5000, noisy=True)
    assert result.feasible
    assert result.x @ result.x < 4.3


def test_impossible_constraints_end_near_the_least_violation():
    result = solve(constraints={"radius": "<= -1"}, evaluations=800)
    assert result.violation == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("population", [3, 16, 70])
def test_a_run_with_restarts_resumes_to_the_same_bits(population):
    def objective(x):
        return rugged(x), x @ x

    stop = Stop(generations=1500 // population)
    testing.check_runs(mpiga.Reals((-5, 5), 3), stop, objective, seed=1, constraints=ON_SPHERE, population=population)


@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.parametrize("widths", [(4, 18), (18, 4)])
def test_a_resume_may_change_the_width(widths, asynchronous):
    """The size of a trust region's stage follows the width."""
    saved = {"model": mpiga.Global(asynchronous=asynchronous), "output": "run", "resume": True}
    for width, budget in zip(widths, (36, 400), strict=True):
        result = solve(evaluations=budget, population=width, **saved)
    assert result.fun == pytest.approx(LEAST_SUM, abs=1e-6)


def has_line(points):
    """Only a line search sets one gene of a point to both of its bounds."""
    low, high = ({second for first, second in points if first == bound} for bound in (-5, 5))
    return bool((low & high) - {-5, 5})


def test_the_others_get_turns_when_the_trust_region_runs_out_of_fits():
    objective = Counted(lambda x: (x @ x, x[0] - 1))
    solve(objective, 1, 2500, [(-5, 5)] * 2, algorithm={"effort": 0.001})
    assert has_line(objective.points)


def test_a_point_that_is_never_told_does_not_keep_the_others_from_their_turns():
    """The first point after the first population is the trust region's best step."""
    objective = Counted(lambda x: (x @ x, x[0] - 1))
    optimizer = mpiga.Optimizer([(-5, 5)] * 2, constraints=1, model=mpiga.Global(asynchronous=True), seed=1)
    for number in range(900):
        (ticket,), (x,) = optimizer.ask(1)
        if number != 16:
            optimizer.tell(ticket, objective(x))
    assert has_line(objective.points)


@pytest.mark.parametrize("limit", [">= 1e308", "<= -1e200"])
def test_a_huge_limit_raises_nothing(limit):
    assert not solve(constraints={"radius": limit}, evaluations=100, algorithm={"effort": 0}).feasible


@settings(max_examples=30)
@given(
    genes=st.integers(1, 4),
    width=st.sampled_from([1, 16, 70]),
    odd=st.sampled_from([0.0, np.inf, -np.inf, np.nan, 1e308, -1e308, 5e-324]),
    column=st.integers(0, 2),
    edge=st.sampled_from([-4, 1]),
    seed=st.integers(0, 99),
)
def test_odd_values_raise_nothing_and_points_stay_in_the_space(genes, width, odd, column, edge, seed):
    def values(x):
        return np.where((np.arange(3) == column) & (x[0] > edge), odd, [rugged(x), x @ x, x[0]])

    objective = Counted(values)
    limits = {"radius": "between 1 and 4", "first": ">= -1"}
    result = solve(objective, limits, 200, mpiga.Reals((-3, 3), genes), population=width, seed=seed)
    assert np.abs(objective.points).max() <= 3
    feasible = [f for f, radius, first in objective.values if 1 <= radius <= 4 and first >= -1 and not np.isnan(f)]
    assert not feasible or (result.feasible and result.fun == min(feasible))


@settings(max_examples=20)
@given(genes=st.integers(1, 6), radius=st.sampled_from([0.3, 1e-3]), seed=st.integers(0, 99))
def test_the_models_recover_quadratics(genes, radius, seed):
    rng = np.random.default_rng(seed)
    slopes = rng.normal(size=(2, genes))
    halves = rng.normal(size=(2, genes, genes))
    curvatures = halves + halves.transpose(0, 2, 1)
    steps = np.vstack([np.zeros(genes), rng.normal(size=(60, genes))])
    values = 5 + steps @ slopes.T + np.einsum("ij,kjl,il->ik", steps, curvatures, steps) / 2
    for found, true in zip(quadratics.fit(steps, values, radius), (5, slopes, curvatures), strict=True):
        np.testing.assert_allclose(found, true, atol=0.02)
