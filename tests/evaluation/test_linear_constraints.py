"""A linear constraint holds at every point that is evaluated."""

import itertools
import pickle

import numpy as np
import pytest
from helpers import command, write
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import LinearConstraint, NonlinearConstraint, nnls

import mpiga
from mpiga import CMAES, DE, Bits, Generational, Global, Integers, Reals, Stop, local_search, testing
from mpiga.core.errors import InputError
from mpiga.evaluation.linear import repair
from mpiga.run.plan import Plan

CUBE = Reals((0, 1), 4)
SIMPLEX = LinearConstraint(np.ones(4), 1, 1)
WEIGHTS = [SIMPLEX, LinearConstraint([1, 1, 0, 0], ub=0.3)]
MIXED = {
    "rate": {"low": 1e-3, "high": 10, "log": True},
    "method": ["a", "b"],
    "count": {"low": 1, "high": 9, "integer": True},
    "base": 2.0,
}


def repaired(space, constraints, points, **settings):
    plan = Plan.of(Generational(), space=space, constraints=constraints, **settings)
    genes = plan.space.encode(points)
    plan.repairer(batch=False)(genes, np.zeros(len(genes), np.uint64))
    return plan.space.decode(genes, batch=False)


def weights_loss(x):
    """Under WEIGHTS it is least at (0.15, 0.15, 0.35, 0.35), where it is 0.49."""
    assert abs(x.sum() - 1) < 1e-13
    assert x[0] + x[1] <= 0.3
    assert ((x >= 0) & (x <= 1)).all()
    return ((x - [0.5, 0.5, 0, 0]) ** 2).sum()


def on_simplex(point):
    """By sorting (Held, Wolfe and Crowder, 1974)."""
    shifts = (np.sort(point)[::-1].cumsum() - 1) / np.arange(1, len(point) + 1)
    return np.maximum(point - shifts.max(), 0)


@pytest.mark.parametrize("size", [2, 10, 1000])
def test_projection_on_a_simplex(size):
    points = np.random.default_rng(size).random((20, size)) ** 3
    found = repaired(Reals((0, 1), size), LinearConstraint(np.ones(size), 1, 1), points)
    assert_allclose(found, [on_simplex(point) for point in points], atol=1e-13)


@pytest.mark.parametrize(
    ("space", "constraint", "point", "nearest"),
    [
        # Each variable moves in proportion to the square of its range.
        (Reals([(0, 1), (0, 10)]), LinearConstraint([1, 1], ub=4.99), [1, 5], [0.99, 4]),
        (Reals((0, 9), 4), LinearConstraint(np.diff(np.eye(4), axis=0), lb=0), [1, 6, 4, 2], [1, 4, 4, 4]),
        (Reals((0, 1), 2), LinearConstraint([1, 1], lb=2), [0.3, 0.6], [1, 1]),
        (Reals((0, 1), 2), LinearConstraint([[1, 1], [2, 2]], [1, 2], [1, 2]), [0.9, 0.5], [0.7, 0.3]),
        (Reals((-1, 1), 2), LinearConstraint([[1, 1], [1, -1]], ub=0), [0.9, 0.1], [0, 0]),
        (Reals([(0, 1), (0.25, 0.25)]), LinearConstraint([1, 1], 1, 1), [0.1, 0.25], [0.75, 0.25]),
        (Integers((0, 10), 3), LinearConstraint([1, 1, 1], 9, 9), [9, 6, 0], [6, 3, 0]),
        (Integers((0, 10), 2), LinearConstraint([3, 5], 11, 11), [9, 9], [2, 1]),
        # In floating point, 0.1 + 0.2 is above 0.3.
        (Integers([(1, 1), (0, 5)]), LinearConstraint([0.1, 0.2], ub=0.3), [1, 3], [1, 0]),
        (Bits(4), LinearConstraint([5, 1, 1, 0], ub=3), [1, 1, 1, 1], [0, 1, 1, 1]),
    ],
)
def test_known_nearest_points(space, constraint, point, nearest):
    assert_allclose(repaired(space, constraint, point)[0], nearest, atol=1e-11)


def test_named_parameters_are_linear_in_their_values():
    point = {"rate": 8.0, "method": "b", "count": 7}
    (found,) = repaired(MIXED, LinearConstraint([1, 0, 1, 1], 10.5, 10.5), point)
    # The real nearest point has a count of 7 - 6.5 * 8**2 / (8**2 + 9.999**2), which is 4.46.
    assert found == {"rate": pytest.approx(4.5, abs=1e-12), "method": "b", "count": 4, "base": 2.0}


def test_genes_that_need_not_move_keep_their_bits():
    plan = Plan.of(Generational(), space=MIXED, constraints=LinearConstraint([0, 0, 1, 0], ub=4))
    keys = np.arange(50, dtype=np.uint64)
    before = plan.space.sample(keys)
    genes = before.copy()
    plan.repairer(batch=False)(genes, keys)
    is_beyond = plan.space.decode(before, batch=True)["count"] > 4
    assert 0 < is_beyond.sum() < 50
    before[is_beyond, 2] = 4
    assert genes.tobytes() == before.tobytes()


def random_problem(rng, inner, spans):
    """Rows of all four kinds, which hold at the point `inner`."""
    count = rng.integers(1, 6)
    matrix = rng.integers(-3, 4, (count, len(inner))) / 4
    sums = matrix @ inner
    room = rng.uniform(0.01, 0.2, count) * (abs(matrix) @ spans + 1)
    below, above = np.array([(0, 0), (1, 1), (np.inf, 1), (1, np.inf)])[rng.integers(4, size=count)].T
    return LinearConstraint(matrix, sums - below * room, sums + above * room)


def assert_meets(constraint, point):
    sums = (constraint.A * point).sum(axis=1)
    slack = 1e-10 * (constraint.lb == constraint.ub)
    assert ((constraint.lb - slack <= sums) & (sums <= constraint.ub + slack)).all()


@given(st.integers(0, 2**32), st.integers(1, 20))
def test_any_real_point_goes_to_the_nearest_alone_and_in_a_batch(seed, size):
    rng = np.random.default_rng(seed)
    spans = 10 ** rng.uniform(-1, 2, size)
    low = rng.normal(size=size) * spans
    space = Reals(np.c_[low, low + spans])
    inner, *points = low + spans * rng.random((6, size))
    constraint = random_problem(rng, inner, spans)
    found = repaired(space, constraint, points)
    assert_array_equal(repaired(space, constraint, points[-1]), found[-1:])
    assert_array_equal(repaired(space, constraint, [inner, *found]), [inner, *found])
    for point, nearest in zip(points, found, strict=True):
        assert_meets(constraint, nearest)
        # By Karush, Kuhn and Tucker, the way back to the point is a nonnegative sum of the active normals.
        sums = constraint.A @ nearest
        normals = np.r_[constraint.A, -constraint.A, np.eye(size), -np.eye(size)] * spans
        slacks = np.r_[constraint.ub - sums, sums - constraint.lb, space.high - nearest, nearest - space.low]
        assert nnls(normals.T * (slacks < 1e-9), (point - nearest) / spans)[1] < 1e-7


@given(st.integers(0, 2**32))
def test_any_whole_point_goes_to_one_nearly_as_near_as_the_nearest(seed):
    rng = np.random.default_rng(seed)
    every = np.array(list(itertools.product(range(3), repeat=5)))
    inner, point = rng.choice(every, 2)
    constraint = random_problem(rng, inner, np.full(5, 2))
    (found,) = repaired(Integers((0, 2), 5), constraint, point)
    assert_meets(constraint, found)
    sums = every @ constraint.A.T
    feasible = every[((constraint.lb <= sums) & (sums <= constraint.ub)).all(axis=1)]
    (real,) = repaired(Reals((0, 2), 5), constraint, point)
    assert np.linalg.norm(found - real) == pytest.approx(np.linalg.norm(feasible - real, axis=1).min(), abs=1e-3)


def test_a_solver_that_gives_up_lets_no_violation_through(monkeypatch):
    plan = Plan.of(Generational(), space=CUBE, constraints=WEIGHTS)
    monkeypatch.setattr(repair, "project", lambda polytope, start: start)
    genes = np.ones((1, 4))
    plan.repairer(batch=False)(genes, np.zeros(1, np.uint64))
    weights_loss(genes[0])


@pytest.mark.parametrize(
    "keywords",
    [
        {"algorithm": DE(12)},
        {"algorithm": CMAES(8)},
        {"algorithm": Generational(8), "model": mpiga.Islands(2, interval=2)},
        {"algorithm": Generational(9), "model": mpiga.Cellular()},
        {"algorithm": Generational(8), "model": mpiga.Cooperative(2, interval=2)},
        {"algorithm": Generational(4, local_search=local_search.SciPy(evaluations=6))},
        {"algorithm": Generational(8), "repair": np.sqrt},
        {"algorithm": Generational(8), "x0": [1, 1, 1, 1], "start": "latin_hypercube"},
    ],
)
def test_it_holds_under_algorithms_and_models_and_across_a_resume(keywords):
    result = testing.check_runs(CUBE, Stop(generations=6), weights_loss, constraints=WEIGHTS, seed=1, **keywords)
    assert result.failures == 0
    assert result.violation == 0


@pytest.mark.parametrize("keywords", [{}, {"algorithm": DE(8), "model": Global(asynchronous=True)}])
def test_it_holds_under_the_default_and_asynchronously(keywords):
    result = mpiga.minimize(weights_loss, CUBE, constraints=WEIGHTS, stop=Stop(evaluations=60), seed=1, **keywords)
    assert result.failures == 0


@pytest.mark.parametrize("algorithm", [DE(20), CMAES(10)])
def test_the_search_finds_an_optimum_on_a_face(algorithm):
    stop = Stop(evaluations=2000)
    result = mpiga.minimize(weights_loss, CUBE, constraints=WEIGHTS, algorithm=algorithm, stop=stop, seed=1)
    assert_allclose(result.x, [0.15, 0.15, 0.35, 0.35], atol=1e-3)


def test_it_holds_for_mixed_parameters_beside_other_constraints():
    def loss(x):
        assert x["rate"] + x["count"] <= 3.5
        return -x["rate"] * x["count"], x["rate"]

    others = [{"rate": ">= 0.5"}, NonlinearConstraint(lambda x: [x["count"], x["rate"]], 0, 9)]
    constraints = [*others, LinearConstraint([1, 0, 1, 0], ub=3.5)]
    result = mpiga.minimize(loss, MIXED, constraints=constraints, algorithm=DE(12), stop=Stop(20), seed=1)
    assert result.fun == pytest.approx(-3)


def test_a_resume_with_another_matrix_evaluates_no_old_point():
    def run(row, generations, **answers):
        def loss(x):
            sums.append(x @ row)
            return -x.sum()

        sums = []
        constraint = LinearConstraint(row, ub=1)
        keywords = {"algorithm": DE(8), "stop": Stop(generations), "output": "run", "resume": True, "seed": 1}
        mpiga.minimize(loss, CUBE, constraints=constraint, **keywords, **answers)
        return sums

    run([1, 1, 0, 0], 3)
    with pytest.raises(InputError, match="limits of the constraints have changed"):
        run([1, 1, 1, 1], 6, keep_values=True)
    assert max(run([1, 1, 1, 1], 6, accept_change=True)) <= 1


@pytest.mark.parametrize("model", [Global(), Global(asynchronous=True)])
def test_an_optimizer_asks_only_for_such_points(model):
    optimizer = mpiga.Optimizer(CUBE, constraints=[*WEIGHTS, {"last": "<= 0.2"}], algorithm=DE(8), model=model, seed=1)
    for _ in range(20):
        ids, points = optimizer.ask()
        optimizer.tell(ids[::-1], [(weights_loss(x), x[3]) for x in points[::-1]])
        optimizer = pickle.loads(pickle.dumps(optimizer))
    assert optimizer.result.violation == 0
    assert optimizer.result.x[3] <= 0.2


def test_check_evaluates_such_a_point():
    write("total.py", "def total(x):\n    return x.sum()\n")
    problem = 'objective = "total.py:total"\nconstraints = [{ A = [[1, 1, 1]], lb = 0.25, ub = 0.25 }]'
    write("job.toml", f'[problem]\n{problem}\n[space]\nkind = "reals"\nbounds = [0, 1]\nsize = 3\n')
    assert "value = 0.25," in command("check", "job.toml").stdout


@pytest.mark.parametrize(
    ("space", "constraint", "message"),
    [
        (CUBE, LinearConstraint([1, 1, 1], ub=1), "a column for each of the 4 values, not 3"),
        (CUBE, LinearConstraint(np.ones(4), lb=4.001), "no point was found"),
        (CUBE, [SIMPLEX, LinearConstraint([1, 1, 0, 0], lb=1.5)], "no point was found"),
        (CUBE, LinearConstraint(np.zeros(4), lb=1), "no point was found"),
        (Integers((0, 9), 2), LinearConstraint([2, 4], 7, 7), "no point was found"),
        (mpiga.Permutation(4), SIMPLEX, "permutation space; use a NonlinearConstraint"),
        (mpiga.BinaryCoded((0, 1), 4), SIMPLEX, "binary_coded space; use a NonlinearConstraint"),
        (MIXED, LinearConstraint(np.ones(4), ub=9), "for method, .* NonlinearConstraint"),
    ],
)
def test_refusals_come_before_any_evaluation(space, constraint, message):
    with pytest.raises(InputError, match=message):
        mpiga.minimize(pytest.fail, space, constraints=constraint)


def test_only_whole_numbers_can_meet_an_equality_with_no_tolerance():
    assert repaired(Integers((0, 9), 4), SIMPLEX, [9, 1, 1, 1], tolerance=0).tolist() == [[1, 0, 0, 0]]
    with pytest.raises(InputError, match="tolerance: linear holds only to rounding"):
        repaired(CUBE, SIMPLEX, [1, 1, 1, 1], tolerance=0)


def test_a_format_is_refused_only_where_it_would_round_a_constrained_value():
    def run(row):
        program = mpiga.Command(["sh", "-c", 'echo "$1"', "sh", "{{count:.1f}}", "{{rate:.3f}}", "{{method}}"])
        constraint = LinearConstraint(row, lb=4)
        return mpiga.minimize(program, MIXED, constraints=constraint, algorithm=DE(8), stop=Stop(1), seed=1)

    assert run([0, 0, 1, 0]).fun == 4
    with pytest.raises(InputError, match=r"rate, which a format of the command rounds; write \{\{rate\}\}"):
        run([1, 0, 1, 0])
