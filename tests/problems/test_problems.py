import itertools

import numpy as np
import pytest
from helpers import follows
from scipy import optimize, stats

import mpiga
from mpiga import problems

X = np.random.default_rng(0).uniform(-5, 5, (20, 7))
PLACES = np.arange(1, 8)


@pytest.mark.parametrize(
    ("problem", "expected"),
    [
        (problems.Sphere, (X**2).sum(1)),
        (problems.DeJong1, (X**2).sum(1)),
        (problems.Rosenbrock, optimize.rosen(X.T)),
        (problems.DeJong2, optimize.rosen(X.T)),
        (problems.DeJong3, np.floor(X).sum(1)),
        (problems.Rastrigin, 70 + (X**2 - 10 * np.cos(2 * np.pi * X)).sum(1)),
        (problems.Schwefel, 418.9829 * 7 - (X * np.sin(np.sqrt(abs(X)))).sum(1)),
        (problems.Griewank, 1 + (X**2).sum(1) / 4000 - np.cos(X / np.sqrt(PLACES)).prod(1)),
        (
            problems.Ackley,
            20 + np.e - 20 * np.exp(-0.2 * np.sqrt((X**2).mean(1))) - np.exp(np.cos(2 * np.pi * X).mean(1)),
        ),
    ],
    ids=lambda value: getattr(value, "kind", ""),
)
def test_real_functions_follow_their_formulas(problem, expected):
    np.testing.assert_allclose(problem()(X), expected, rtol=1e-7)


def test_known_optima():
    assert problems.Schwefel()([420.968746] * 5) == pytest.approx(0, abs=1e-9)
    assert problems.Ackley()([0] * 5) == problems.Griewank()([0] * 5) == problems.Rastrigin()([0] * 5) == 0
    assert problems.DeJong5()([-32, -32]) == pytest.approx(0.998004, abs=1e-6)
    assert problems.DeJong5()([-16, -32]) == pytest.approx(1.992, abs=1e-3)


def test_the_quartic_has_standard_normal_noise_fixed_for_each_point():
    points = np.random.default_rng(1).uniform(-1.28, 1.28, (5000, 7))
    values = problems.DeJong4()(points)
    assert follows(values - (PLACES * points**4).sum(1), stats.norm.cdf)
    assert problems.DeJong4()(points[17]) == values[17]


def test_block_functions():
    assert list(problems.Trap(4)(np.tri(5, 4, -1))) == [3, 2, 1, 0, 4]
    assert problems.Trap(3)([1, 1, 1, 0, 0, 0, 0, 1, 0]) == 3 + 2 + 1
    assert list(problems.MMDP()(np.tri(7, 6, -1))) == [1, 0, 0.360384, 0.640576, 0.360384, 0, 1]
    with pytest.raises(mpiga.InputError, match="multiple of 6 bits, not 7"):
        problems.MMDP()([0] * 7)


def test_onemax_counts_packed_bits():
    result = mpiga.maximize(problems.OneMax(), mpiga.Bits(130), stop=mpiga.Stop(generations=3))
    np.testing.assert_array_equal(result.population_fun, result.population.sum(axis=1))


@pytest.mark.parametrize("k", [0, 1, 3])
def test_nk_bits_interact_with_exactly_k_neighbors(k):
    strings = np.array(list(itertools.product((0, 1), repeat=9)))
    values = problems.NK(k)(strings)
    walsh = (-1) ** (strings @ strings.T) @ values / len(strings)
    windows = [set((np.arange(k + 1) + start) % 9) for start in range(9)]
    within = [any(set(np.flatnonzero(mask)) <= window for window in windows) for mask in strings]
    np.testing.assert_array_equal(abs(walsh) > 1e-12, within)
    assert 0 < values.min() < values.max() < 1
    assert (problems.NK(k, instance=1)(strings) != values).all()
