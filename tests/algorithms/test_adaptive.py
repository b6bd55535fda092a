"""The default, and the algorithms that it is made of."""

import numpy as np
import pytest
from helpers import MORE_SPACES, SPACES, Counted, assert_same, checks, keys, rugged
from hypothesis import given
from hypothesis import strategies as st

import mpiga
from mpiga import CMAES, GOMEA, PBIL, Climber, CoordinateSearch, Portfolio, Stop, problems
from mpiga.algorithms.adaptive.embedding import Embedding
from mpiga.algorithms.adaptive.linkage import linkage_tree
from mpiga.algorithms.adaptive.matrices import cholesky, product
from mpiga.run.plan import Plan

EVERY_SPACE = SPACES | MORE_SPACES
ROTATION = np.linalg.qr(np.random.default_rng(0).normal(size=(10, 10)))[0]
NUMBERS = ("reals", "integers", "positive", "parameters")
ASYNCHRONOUS = {"model": {"asynchronous": True}}
SCALES = np.logspace(0, 6, 10)


def cost_to_reach(target, objective, space, algorithm=None, budget=50_000, run=mpiga.minimize):
    """The median of three seeds."""
    stop = Stop(target=target, evaluations=budget)
    return np.median([run(objective, space, algorithm=algorithm, stop=stop, seed=seed).nfev for seed in range(3)])


@pytest.mark.parametrize(
    ("settings", "kind"),
    [
        *[
            ({"space": space}, "generational" if name == "tagged_bits" else "portfolio")
            for name, space in EVERY_SPACE.items()
            if name not in NUMBERS
        ],
        *[({"space": EVERY_SPACE[name]}, "surrogate") for name in NUMBERS],
        ({"space": {"scheme": ["a", "b"], "order": ["c", "d"]}}, "portfolio"),
        ({"algorithm": {"population": 500}, "stop": Stop(3)}, "surrogate"),
        ({"algorithm": {"mutation": "gaussian"}}, "generational"),
        ({"constraints": 1}, "surrogate"),
        ({"constraints": 1, "model": "cooperative"}, "de"),
        *[({"objectives": 2} | more, "front_search") for more in ({}, {"model": "islands"}, ASYNCHRONOUS)],
        *[({"objectives": 2} | more, "nsga2") for more in ({"noisy": True}, {"space": SPACES["bits"]})],
        *[(settings, "surrogate") for settings in ({"noisy": True}, {"model": "islands"}, ASYNCHRONOUS)],
        *[({"space": SPACES["bits"]} | more, "generational") for more in ({"noisy": True}, {"model": "islands"})],
        ({"space": SPACES["bits"]} | ASYNCHRONOUS, "steady_state"),
        *[({"model": model}, "generational") for model in ("cellular", "cooperative", {"sharded": True})],
    ],
)
def test_which_default(settings, kind):
    (algorithm,) = Plan.of(**{"space": SPACES["reals"]} | settings).algorithms
    assert algorithm.kind == kind
    assert algorithm.slots >= 16 or kind == "steady_state"


@pytest.mark.parametrize("name", sorted(EVERY_SPACE.keys() - {"tagged_bits"}))
def test_the_default_stays_in_its_space_and_resumes_in_the_middle_of_any_attempt(name):
    space, objective, options = EVERY_SPACE[name], Counted(), {"seed": 1, "output": "run", "resume": True}
    for budget in range(1003, 12_000, 1003):
        result = mpiga.minimize(objective, space, stop=Stop(evaluations=budget), **options)
    assert_same(result, mpiga.minimize(rugged, space, stop=Stop(evaluations=budget), seed=1))
    assert (len(objective.values) - checks(), min(objective.values)) == (budget, result.fun)
    space.encode(objective.points[::7])


@pytest.mark.parametrize(
    "objective",
    [lambda x: 0.0, lambda x: None if x[0] > 0.5 else x[0], lambda x: np.inf * (x[0] - 0.3), lambda x: 1e308 * x[0]],
)
@pytest.mark.parametrize(
    "space", [[(-1, 1)], [(-1, 1), (-1e300, 1e300)], mpiga.Bits(1), mpiga.Bits(2), mpiga.Permutation(2)], ids=str
)
@pytest.mark.filterwarnings("error")
def test_awkward_values_and_spaces(objective, space):
    counted = Counted(objective)
    assert mpiga.minimize(counted, space, stop=Stop(evaluations=4000), seed=1).nfev == 4000
    assert np.isfinite(counted.points).all()


def test_a_resume_refuses_other_members():
    mpiga.minimize(rugged, SPACES["reals"], stop=Stop(1), output="run")
    with pytest.raises(mpiga.InputError, match="another folder"):
        mpiga.minimize(
            rugged, SPACES["reals"], algorithm=Portfolio(members=CMAES()), output="run", resume=True, accept_change=True
        )


def test_a_run_with_no_rule_ends_after_the_documented_stall():
    result = mpiga.minimize(lambda x: 0.0, [(0, 1)] * 8, seed=1)
    assert result.nfev == 16 + 2000 * 8


def test_cma_es_learns_any_rotation_at_about_a_peers_cost():
    """With a sample of 16, the `cma` package takes about 4,400 evaluations for either, from the center."""
    assert cost_to_reach(1e-8, lambda x: (ROTATION @ (x - 1)) ** 2 @ SCALES, [(-5, 5)] * 10, CMAES()) < 1.6 * 4400
    assert cost_to_reach(1e-8, lambda x: (x - 1) ** 2 @ SCALES, [(-5, 5)] * 10, CMAES()) < 4400


def test_cma_es_reaches_a_corner_and_keeps_only_a_diagonal_for_many_genes():
    assert cost_to_reach(1e-9, lambda x: x[0] + (1 - x[1]) + (x[2] - 0.5) ** 2, [(0, 1)] * 3, CMAES()) < 2000
    assert cost_to_reach(1e-8, problems.Sphere(), [(-5, 4)] * 300, CMAES(), 100_000) < 200 * 300


def test_mixed_parameters():
    space = {f"n{i}": {"low": 0, "high": 50, "integer": True} for i in range(4)} | {
        "k": {"low": 1e-6, "high": 1, "log": True}
    }
    space |= {"a": list("pqrst"), "b": list("pqrst")}

    def loss(p):
        return (
            sum((p[f"n{i}"] - 7 * i) ** 2 for i in range(4))
            + np.log(p["k"] * 1e3) ** 2
            + (p["a"] != "t")
            + (p["b"] != "q")
        )

    assert cost_to_reach(1e-8, loss, space) < 5000


def test_coordinate_search_solves_a_separable_function():
    assert cost_to_reach(0.01, problems.Schwefel(), [(-500, 500)] * 10, CoordinateSearch()) < 3000


def test_the_climber_keeps_up_with_a_serial_one():
    """One flip at a time takes n ln(n / 2) + 0.58 n evaluations."""
    assert cost_to_reach(1000, problems.OneMax(), mpiga.Bits(1000), Climber(), run=mpiga.maximize) < 2 * 6800
    assert cost_to_reach(0, lambda x: abs(x - np.arange(20)).sum(), mpiga.Permutation(20)) < 20_000


def test_gomea_solves_scattered_traps_that_climbing_does_not():
    order = np.random.default_rng(0).permutation(60)

    def traps(x):
        ones = x[order].reshape(-1, 5).sum(axis=1)
        return -np.where(ones == 5, 5, 4 - ones).sum()

    assert cost_to_reach(-60, traps, mpiga.Bits(60), GOMEA(), 20_000) < 20_000
    assert cost_to_reach(-60, traps, mpiga.Bits(60), Climber(), 20_000) == 20_000


def test_pbil_follows_a_trend_through_ruggedness():
    assert cost_to_reach(-80, lambda x: 2 * (x.sum() % 5) - x.sum(), mpiga.Bits(80), PBIL()) < 10_000


def test_the_linkage_tree_holds_the_groups_that_vary_together():
    rng = np.random.default_rng(0)
    group = rng.permutation(np.arange(70) // 5)
    masks = linkage_tree(rng.integers(2, size=(100, 14), dtype=np.uint8)[:, group], keys(1))
    found = {tuple(np.flatnonzero(bits)) for bits in mpiga.Bits(70).bits_of(masks)}
    assert len(found) == 68
    assert found >= {tuple(np.flatnonzero(group == number)) for number in range(14)}


@given(st.integers(1, 12))
def test_matrices_agree_with_numpy(size):
    some = np.random.default_rng(size).normal(size=(size + 3, size))
    matrix, factor = product(some.T.copy(), some), np.zeros((size, size))
    assert cholesky(matrix, factor)
    np.testing.assert_allclose(factor.T, np.linalg.cholesky(some.T @ some))
    assert not cholesky(-matrix, factor)


@given(st.floats(0, 1), st.floats(-1e6, 1e6))
def test_the_embedding_stays_within_the_bounds_and_can_be_inverted(share, anywhere):
    embedding, none = Embedding(mpiga.Reals([(-3, 7)])), np.empty((1, 0))
    point = np.array([[-3 + 10 * share]])
    assert embedding.outward(embedding.inward(point)[0], np.ones(1), np.zeros((1, 1)), none) == pytest.approx(point)
    assert -3 <= embedding.outward(np.zeros(1), np.ones(1), np.array([[anywhere]]), none) <= 7


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"algorithm": GOMEA()}, "does not work on the space reals"),
        ({"algorithm": GOMEA(), "space": mpiga.Bits(10**4)}, "up to 8,192"),
        ({"algorithm": CMAES(), "space": {"a": ["x", "y"]}}, "needs a number that can vary"),
        ({"algorithm": CMAES(), "objectives": 2}, "needs one objective"),
        ({"algorithm": CMAES(), "model": "cooperative"}, "cannot keep to a group"),
        ({"algorithm": Portfolio(members=["de"])}, "a portfolio takes"),
        ({"algorithm": Portfolio(members=[CMAES(50)])}, "not to its members"),
        ({"algorithm": "eax", "space": mpiga.Permutation(9)}, "eax minimizes the length of a TSP"),
    ],
)
def test_what_cannot_work_is_refused(settings, message):
    with pytest.raises(mpiga.InputError, match=message):
        Plan.of(**{"space": SPACES["reals"]} | settings)
