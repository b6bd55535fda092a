import itertools

import numpy as np
import pandas as pd
import pytest
from helpers import MORE_SPACES, SPACES, Counted, each_space, fits, follows, keys, rugged
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import mpiga
from mpiga import Bits, InputError, Integers, Permutation, Reals


def sample(space, count=20_000):
    return space.decode(space.sample(keys(count)), batch=True)


@each_space
def test_points_survive_a_round_trip(space):
    genes = space.sample(keys(50))
    np.testing.assert_array_equal(space.encode(space.decode(genes, batch=False)), genes)


@given(st.lists(st.integers(0, 1), min_size=1, max_size=200))
def test_bits_are_packed_lowest_first(bits):
    words = Bits(len(bits)).encode(bits)[0]
    assert sum(int(word) << 64 * i for i, word in enumerate(words)) == sum(bit << j for j, bit in enumerate(bits))


def test_samples_are_uniform():
    assert fits(sample(Bits(66))[:, 62:] @ [1, 2, 4, 8], [1 / 16] * 16)
    assert fits(sample(Integers([(-2, 2)]))[:, 0] + 2, [1 / 5] * 5)
    assert follows(sample(Reals([(0, 1), (-3, 5)]))[:, 1], stats.uniform(-3, 8).cdf)
    orders = list(itertools.permutations(range(4)))
    assert fits([orders.index(tuple(order)) for order in sample(Permutation(4))], [1 / 24] * 24)


def test_bounds_may_be_spelled_in_several_ways():
    assert Reals([(0, 1)] * 3) == Reals((0, 1), size=3) == Reals(np.array([[0.0, 1.0]] * 3))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Reals([(0, 1), (2, 1)]), "low 2.0 is above high 1.0 for gene 1"),
        (lambda: Reals([(0, np.inf)]), "finite"),
        (lambda: Reals([(0, np.nan)]), "finite"),
        (lambda: Reals([]), "pair"),
        (lambda: Reals([(0, 1, 2)]), "pair"),
        (lambda: Reals((0, 1)), "needs a size"),
        (lambda: Reals([(0, 1)] * 2, size=3), "size is 3, but there are 2"),
        (lambda: Integers([(0, 1.5)]), "whole"),
        (lambda: Bits(0), "greater than or equal to 1"),
        (lambda: Bits(sise=3), "did you mean 'size'"),
    ],
)
def test_bad_spaces_are_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()


@pytest.mark.parametrize(
    ("space", "point", "message"),
    [
        (Reals([(0, 1)] * 2), [0.5, 1.5], r"gene 1 is 1.5, not within \[0.0, 1.0\]"),
        (Reals([(0, 1)] * 2), [0.5, np.nan], "gene 1 is nan"),
        (Reals([(0, 1)] * 2), [0.5], "needs 2 values"),
        (Integers([(0, 5)]), [0.5], "whole"),
        (Bits(2), [0, 2], "0 or 1"),
        (Bits(2), "01", "numbers"),
        (Permutation(3), [1, 2, 3], "each of 0 to 2 once"),
    ],
)
def test_a_start_point_outside_the_space_is_refused(space, point, message):
    with pytest.raises(InputError, match=message):
        space.encode(point)


def test_gray_and_plain_codes():
    codes = np.array(list(itertools.product((0, 1), repeat=3)))
    for gray, numbers in ((False, range(8)), (True, [0, 1, 3, 2, 7, 6, 4, 5])):
        space = mpiga.BinaryCoded([(10, 24)], bits=3, gray=gray)
        genes = space.repack(codes, space.blank(8))
        np.testing.assert_allclose(space.decode(genes, batch=True)[:, 0], 10 + 2 * np.array(numbers))
        np.testing.assert_array_equal(space.encode(space.decode(genes, batch=True)), genes)


@given(st.lists(st.integers(1, 40), min_size=1, max_size=6), st.booleans())
def test_coded_points_are_the_nearest_on_their_grid(bits, gray):
    space, point = mpiga.BinaryCoded((-3, 8), len(bits), bits, gray), np.random.default_rng(0).uniform(-3, 8, len(bits))
    nearest = space.decode(space.encode(point), batch=False)[0]
    assert (abs(nearest - point) <= 5.5 / (2.0 ** np.array(bits) - 1) + 1e-14).all()


@pytest.mark.parametrize("spare", ["wrap", "worst"])
def test_spare_codes(spare):
    space, objective = mpiga.BinaryCoded(values=range(1200), gray=False, spare=spare), Counted(lambda x: x[0])
    every = space.repack(list(itertools.product((0, 1), repeat=11)), space.blank(2048))
    assert list(space.decode(every, batch=True)[:, 0]) == [*range(1200), *range(848)]
    flip = mpiga.Generational(2000, elite=0, mutation=mpiga.mutation.BitFlip(rate=0.5))
    result = mpiga.maximize(objective, space, algorithm=flip, stop=mpiga.Stop(1), seed=1)
    assert result.failures / 2000 == pytest.approx(848 / 2048 * (spare == "worst"), abs=0.04)
    assert (result.history["failures"][0], len(objective.values)) == (0, 4000 - result.failures)


@pytest.mark.parametrize("make", [Reals, Integers])
def test_children_outside_the_bounds(make):
    def repaired(outside, genes):
        space, genes = make([(2, 6)], outside=outside), np.array(genes, make.dtype)[:, None]
        space.repair(genes, keys(len(genes)))
        return genes[:, 0]

    assert list(repaired("clip", [-1, 4, 7])) == [2, 4, 6]
    assert list(repaired("reflect", [-1, 1, 4, 7, 11, 15])) == [5, 3, 4, 5, 3, 5]
    resampled = repaired("resample", [4] + [9] * 9000)
    assert resampled[0] == 4
    assert follows(resampled, stats.uniform(2, 4).cdf) if make is Reals else fits(resampled - 2, [0.2] * 5)


def test_a_start_range_binds_only_the_first_population():
    space = Reals((-9, 9), 2, start=(5, 6))
    assert follows(sample(space)[:, 1], stats.uniform(5, 1).cdf)
    assert mpiga.minimize(lambda x: x @ x, space, stop=mpiga.Stop(100), seed=1).fun < 0.01
    with pytest.raises(InputError, match="start: should lie within the bounds"):
        Reals((0, 1), 2, start=(0, 2))


@pytest.mark.parametrize("size", [2, 7, 64, 300])
@pytest.mark.parametrize("model", ["global", mpiga.Islands(3)], ids=str)
def test_a_latin_hypercube_has_one_point_in_each_stratum(size, model):
    options = {"algorithm": mpiga.Generational(size), "model": model, "stop": mpiga.Stop(generations=0), "seed": 1}
    points = mpiga.minimize(sum, [(0, size)] * 40, start="latin_hypercube", **options).population.reshape(-1, size, 40)
    assert (np.sort(points.astype(int), axis=1) == np.arange(size)[:, None]).all()
    if size == 300:  # the axes are shuffled independently
        correlations = np.corrcoef(points[0].T)[np.triu_indices(40, 1)]
        assert follows(correlations, stats.norm(0, 1 / np.sqrt(299)).cdf)


def test_named_parameters_are_uniform_on_their_scales():
    columns = sample(MORE_SPACES["parameters"])
    assert follows(np.log(columns["k"]), stats.uniform(np.log(2), np.log(5000)).cdf)
    assert fits(columns["layers"] - 1, [1 / 6] * 6)
    assert fits(np.unique(columns["scheme"], return_inverse=True)[1], [1 / 3] * 3)
    assert set(columns["dt"]) == {0.5}


def test_an_objective_gets_plain_python_values_by_name():
    objective = Counted(lambda p: abs(p["k"] - 100) + abs(p["layers"] - 4) + (p["scheme"] != "rk4"))
    x0 = {"share": 0.25, "k": 2, "layers": 6, "scheme": "leapfrog"}
    result = mpiga.minimize(objective, MORE_SPACES["parameters"], x0=x0, stop=mpiga.Stop(60), seed=1)
    assert objective.points[0] == x0 | {"dt": 0.5}
    assert [type(value) for value in result.x.values()] == [float, float, int, str, float]
    assert (result.x["layers"], result.x["scheme"], result.x["k"]) == (4, "rk4", pytest.approx(100, rel=0.02))
    assert len(result.population["scheme"]) == 16


@pytest.mark.parametrize(
    "crossover", ["sbx", "blend", "spx", "pcx", {"kind": "arithmetic", "weights": [1, 1]}], ids=str
)
def test_choices_are_never_blended(crossover):
    objective, x0 = Counted(lambda p: 0), [{"c": "a", "r": 0}, {"c": "c", "r": 1}] * 10
    algorithm = mpiga.Generational(20, crossover=crossover, mutation=[])
    mpiga.minimize(objective, {"c": ["a", "b", "c"], "r": (0, 1)}, algorithm=algorithm, x0=x0, stop=mpiga.Stop(9))
    assert {point["c"] for point in objective.points} == {"a", "c"}


def test_a_mutated_choice_is_any_choice():
    algorithm = mpiga.Generational(9000, elite=0, mutation=mpiga.mutation.Polynomial(rate=1))
    options = {"algorithm": algorithm, "x0": {"c": [0] * 9000}, "stop": mpiga.Stop(1), "seed": 1}
    result = mpiga.minimize(lambda p: 0, {"c": {"choices": range(5)}}, **options)
    assert fits(result.population["c"], [0.2] * 5)


@pytest.mark.parametrize(
    ("parameters", "x0", "message"),
    [
        ({"k": {"low": 0, "high": 1, "log": True}}, None, "parameters.k: a log scale needs low above 0"),
        ({"k": {"low": 2, "high": 1}}, None, "low 2.0 is above high 1.0"),
        ({"k": {"low": 2}}, None, "parameters.k"),
        ({"k": {"low": 0, "high": 1, "choices": [1]}}, None, "needs low and high, or choices"),
        ({"k": {"low": 0, "hihg": 1}}, None, "did you mean 'high'"),
        ({"k": (0, 1)}, {"k": 2}, r"k: 2 is not a number within \[0.0, 1.0\]"),
        ({"k": (0, 1), "c": ["on", "off"]}, {"k": 1}, "c: a value is missing"),
        ({"c": ["on", "off"]}, {"c": "of"}, "did you mean 'off'"),
    ],
)
def test_bad_parameters_are_refused(parameters, x0, message):
    with pytest.raises(InputError, match=message):
        mpiga.minimize(lambda p: 0, parameters, x0=x0)


@pytest.mark.parametrize("space", (SPACES | MORE_SPACES).values(), ids=SPACES | MORE_SPACES)
def test_an_earlier_run_seeds_a_new_one_with_its_best(space):
    earlier = mpiga.minimize(rugged, space, algorithm=mpiga.Generational(), stop=mpiga.Stop(3), output="earlier")
    for x0 in ("earlier", earlier):
        later = mpiga.minimize(rugged, space, algorithm=mpiga.Generational(30), x0=x0, stop=mpiga.Stop(generations=0))
        different = pd.DataFrame(earlier.table("population")).drop_duplicates()["fun"]
        np.testing.assert_allclose(np.sort(later.population_fun), np.sort(different)[:30], atol=1e-9)


@pytest.mark.parametrize("evaluations", [10, 60])
def test_a_seed_includes_a_best_point_that_is_not_in_the_population(evaluations):
    for seed in range(6):
        stop, output = mpiga.Stop(evaluations=evaluations), f"run{seed}"
        earlier = mpiga.minimize(rugged, SPACES["reals"], stop=stop, seed=seed, output=output)
        for x0 in (earlier, output):
            assert mpiga.minimize(rugged, SPACES["reals"], x0=x0, stop=mpiga.Stop(0)).fun <= earlier.fun


def test_a_seed_puts_feasible_points_first():
    problem = {"objective": sum, "space": [(0, 1)] * 2, "constraints": lambda x: 1.2 - x.sum(), "stop": mpiga.Stop(0)}
    earlier = mpiga.minimize(**problem, algorithm=mpiga.DE(200), seed=1, output="earlier")
    for x0 in (earlier, "earlier"):
        assert not mpiga.minimize(**problem, algorithm=mpiga.DE(10), x0=x0).population_violation.any()
