"""What everything in the registry must do. The same cases run on several ranks in tests/mpi."""

import numpy as np
import pytest
from helpers import SPACES, Counted, accepts, every_operator, every_search, holding, keys, rugged
from hypothesis import given, settings
from hypothesis import strategies as st

import mpiga
from mpiga import Stop, testing
from mpiga.core.population import Population
from mpiga.operators import Brood
from mpiga.problems import TSP
from mpiga.run.plan import Plan

CASES = every_operator(on_every_space=True)
VARIATIONS = [case for case in CASES if case.values[1].keys() & {"crossover", "mutation"}]


@pytest.mark.parametrize(("space", "part"), CASES)
def test_every_operator_keeps_the_contract(space, part):
    testing.check(space, **part)


def resized(space, size):
    if isinstance(space, mpiga.Parameters):
        return space
    if hasattr(space, "bounds"):
        return type(space)(np.resize(space.bounds, (size, 2)))
    return type(space)(size)


@pytest.mark.parametrize(("space", "part"), VARIATIONS)
@settings(max_examples=12)
@given(size=st.sampled_from([1, 2, 3, 63, 64, 65, 129, 2100]), count=st.integers(0, 20), seed=st.integers(0, 2**32))
def test_at_any_length(space, part, size, count, seed):
    if accepts(space=(space := resized(space, size)), algorithm=holding(part)):
        testing.check_breeding(space, Plan.of(space=space, algorithm=holding(part)).algorithms[0], count, seed)


@pytest.mark.parametrize(("space", "part"), [case for case in CASES if "crossover" in case.values[1]])
def test_equal_parents_give_copies(space, part):
    crossover = part["crossover"].at(0)
    population = Population(genes=space.sample(keys(1)).repeat(crossover.arity, axis=0), cost=np.zeros(crossover.arity))
    brood = Brood(space, population, np.tile(np.arange(crossover.arity), (200, 1)), np.zeros(200, int))
    children = crossover.cross(brood, keys(200))
    np.testing.assert_array_equal(space.unpack(children), space.unpack(population.genes[[0] * 200]))


@pytest.mark.parametrize("limit", [1.0, 1e300])
@pytest.mark.parametrize("outside", ["clip", "reflect", "resample"])
@pytest.mark.parametrize(("space", "part"), [case for case in VARIATIONS if case.id.endswith("positive")])
def test_parents_on_the_bounds_have_finite_children_in_range(space, part, outside, limit):
    objective, x0 = Counted(lambda x: 0.0), limit * np.array([[0, 0, 1, 1], [0, 1, 0, 1], [1, 1, 0, 0]] * 4)
    mpiga.minimize(objective, mpiga.Reals((0, limit), 4, outside=outside), algorithm=holding(part), x0=x0, stop=Stop(8))
    assert ((np.array(objective.points) >= 0) & (np.array(objective.points) <= limit)).all()


class CountedTSP(TSP):
    def __init__(self, tsp):
        super().__init__(tsp.data, tsp.metric)
        self.values = []

    def __call__(self, tours):
        self.values += list(lengths := super().__call__(tours))
        return lengths


@pytest.mark.parametrize("keywords", every_search())
def test_every_search_resumes_and_tells_the_truth(keywords):
    testing.check_runs(stop=Stop(generations=11), **keywords)
    function = keywords.get("objective", rugged)
    objective = CountedTSP(function) if isinstance(function, TSP) else Counted(function)
    result = mpiga.minimize(**keywords | {"objective": objective}, stop=Stop(evaluations=303))
    assert result.nfev == 303 == len(objective.values) + result.failures
    sound = ~np.isnan(result.population_fun).reshape(len(result.population_fun), -1).any(axis=1)
    points = result.population
    points = (
        [dict(zip(points, row, strict=True)) for row in zip(*points.values(), strict=True)]
        if isinstance(points, dict)
        else points[sound]
    )
    np.testing.assert_array_equal([function(x) for x in points], result.population_fun[sound])
    if "objectives" not in keywords and "constraints" not in keywords:
        assert result.fun == min(objective.values) == function(result.x)
        if not result.failures:
            improved = np.flatnonzero(np.diff(np.minimum.accumulate(objective.values), prepend=np.inf))
            in_logical_order = not isinstance(keywords.get("algorithm"), list | mpiga.CHC)
            assert not in_logical_order or list(result.improvements["evaluation"]) == list(improved + 1)


@pytest.mark.parametrize("algorithm", mpiga.Strategy.kinds.values())
@pytest.mark.parametrize("population", [2, 3, 7, 25])
@pytest.mark.parametrize("space", [mpiga.Bits(1), mpiga.Reals([(0, 1)]), mpiga.Permutation(1)], ids=lambda s: s.kind)
def test_tiny_sizes_work_or_are_refused_before_any_evaluation(algorithm, population, space):
    objective = Counted(lambda x: None if len(objective.values) % 3 == 1 else x[0])
    try:
        result = mpiga.minimize(objective, space, algorithm=algorithm(population), stop=Stop(evaluations=300))
    except mpiga.InputError:
        assert not objective.values
    else:
        controls = len(objective.values) - 300  # On a busy machine a call can seem costly, and so bring one.
        assert (result.nfev, len(result.population)) == (300, population)
        assert abs(result.failures - 100) <= controls <= 10


@pytest.mark.parametrize(
    ("part", "message"),
    [
        ({"mutation": lambda x, rng: np.random.default_rng().permutation(x)}, "not from rng"),
        (
            {"selection": lambda cost, count, rng: np.random.default_rng().integers(len(cost), size=count)},
            "not from rng",
        ),
        ({"local_search": lambda x, f, rng: np.random.default_rng().permutation(x)}, "the runs differ"),
    ],
)
def test_the_check_finds_a_breach(part, message):
    with pytest.raises(AssertionError, match=message):
        testing.check(SPACES["permutation"], **part)


@pytest.mark.parametrize(
    ("space", "part", "message"),
    [
        ("permutation", {"crossover": lambda parents, rng: parents.max(axis=0)}, "each of 0 to 10 once"),
        ("reals", {"crossover": lambda parents, rng: parents[0, :2]}, "needs 5 values"),
        ("reals", {"crossover": lambda parents, rng: parents[[0, 1, 1]]}, "one child or 2, not 3"),
        ("reals", {"mutation": lambda x, rng: x * np.nan}, "finite"),
        ("bits", {"mutation": lambda x, rng: x + 1}, "0 or 1"),
        ("bits", {"selection": lambda cost, count, rng: [99] * count}, "indices below 12"),
        ("integers", {"local_search": lambda x, f, rng: f(x + 0.5)}, "whole numbers"),
        ("reals", {"mutation": {"kind": "reset", "rate": lambda t: t / 2}}, "for generation 3 is out of range"),
        ("reals", {"mutation": lambda x: x}, r"called as function\(x, rng\), but takes \(x\)"),
    ],
)
def test_what_a_users_function_returns_is_validated(space, part, message):
    with pytest.raises(mpiga.InputError, match=message):
        mpiga.minimize(rugged, SPACES[space], algorithm=holding(part), seed=1)


@pytest.mark.parametrize(
    ("space", "keywords", "cure"),
    [
        ("permutation", {"algorithm": {"crossover": "sbx"}}, "sbx does not work.*cycle, edge.*order, pmx"),
        ("bits", {"algorithm": "chc", "model": "cellular"}, "torus cannot have chc.*global or islands"),
        ("reals", {"algorithm": "chc"}, "chc needs.*steady_state"),
        ("bits", {"algorithm": "de"}, "differential, does not work.*generational"),
        ("reals", {"algorithm": {"crossover": "geometric"}}, "negative; arithmetic"),
        ("bits", {"algorithm": {"mutation": "inversion"}}, "inversion does not work.*bit_flip"),
        ("bits", {"algorithm": {"selection": {"kind": "sus", "scaling": "none"}}}, 'maximizing.*"worst"'),
        ("reals", {"algorithm": {"crossover": ["sbx", "spx"]}}, "same number of parents"),
        ("reals", {"algorithm": {"mutation": {"kind": "reset", "rate": "per_bit"}}}, "rate for bit_flip"),
        ("reals", {"algorithm": ["de", "es"]}, "needs the islands model"),
        ("reals", {"algorithm": [mpiga.DE(9), mpiga.ES(5)], "model": "islands"}, "same population"),
        ("reals", {"model": mpiga.Islands(6, "hypercube")}, "power of 2.*torus"),
        ("reals", {"model": mpiga.Islands(2, [(0, 2)])}, "not among 0 to 1"),
        ("reals", {"model": mpiga.Islands(replacement="crowding")}, "no parents.*worst"),
        ("reals", {"model": mpiga.Islands(per_objective=True)}, "several objectives"),
        ("reals", {"model": {"kind": "islands", "topology": "rng"}}, "'ring'"),
        ("reals", {"model": "cellular", "objectives": 2}, "several objectives.*global and islands"),
        ("reals", {"objectives": 2, "stop": Stop(target=0)}, "target needs one objective"),
        ("reals", {"objectives": 2, "algorithm": {"local_search": "scipy"}}, "one objective"),
        ("reals", {"penalty": 5}, "needs constraints"),
        ("permutation", {"model": "cooperative"}, "islands takes any"),
        ("reals", {"model": mpiga.Cooperative([[0, 1], [1, 2, 3, 4]])}, "each of the genes 0 to 4 once"),
        ("permutation", {"start": "latin_hypercube"}, '"uniform"'),
        ("reals", {"algorithm": {"crossover": mpiga.crossover.SBX}}, "with parentheses"),
    ],
)
def test_a_pairing_that_cannot_work_is_refused_with_one_that_can(space, keywords, cure):
    objective = Counted()
    with pytest.raises(mpiga.InputError, match=cure):
        mpiga.minimize(objective, SPACES[space], **keywords)
    assert not objective.values
