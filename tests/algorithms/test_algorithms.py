"""Each algorithm against its definition and against published figures."""

import numpy as np
import pytest
from helpers import SPACES, Counted, assert_same, checks, rugged, two_objectives
from scipy import stats

import mpiga
from mpiga import Stop, local_search, problems, selection

REALS = SPACES["reals"]
COPYING = {"crossover": [], "mutation": []}


def generations(objective, space, algorithm, count, **keywords):
    seen = []
    mpiga.minimize(objective, space, algorithm=algorithm, stop=Stop(count), callback=seen.append, seed=1, **keywords)
    return seen


def takeover_times(size, runs, **keywords):
    """Of the runs in which the one best individual is not lost."""
    options = {"batch": True, "x0": np.eye(size, 1), "stop": Stop(generations=70)} | keywords
    means = (mpiga.maximize(lambda X: X[:, 0], mpiga.Bits(1), seed=s, **options).history["mean"] for s in range(runs))
    return np.array([np.argmax(mean == 1) for mean in means if mean[-1] == 1])


def test_takeover_by_tournaments():
    times = takeover_times(256, 300, algorithm=mpiga.Generational(256, elite=0, **COPYING))
    assert times.mean() == pytest.approx(mpiga.theory.takeover_time(256), rel=0.1)
    # More sharply, by the Markov chain of the number of copies.
    copies = np.arange(257)
    step = stats.binom(256, (1 - (1 - copies / 256) ** 2)[:, None]).pmf(copies)
    done = np.array([np.linalg.matrix_power(step, t)[1, -1] for t in range(40)])
    assert stats.ttest_1samp(times, (1 - done / done[-1]).sum()).pvalue > 1e-3


@pytest.mark.parametrize(("neighborhood", "steps"), [("von_neumann", 4 + 7), ("moore", 7)])
def test_takeover_of_a_torus_by_the_best_neighbor(neighborhood, steps):
    algorithm = mpiga.Generational(selection="best", **COPYING)
    assert set(takeover_times(9 * 14, 3, model=mpiga.Cellular((9, 14), neighborhood), algorithm=algorithm)) == {steps}
    assert mpiga.theory.torus_takeover_time((9, 14), neighborhood) == steps


def test_takeover_of_a_torus_by_local_tournaments():
    times = takeover_times(1024, 60, model=mpiga.Cellular((32, 32)), algorithm=mpiga.Generational(**COPYING))
    assert times.mean() == pytest.approx(43, abs=1.5)


@pytest.mark.parametrize(
    ("objective", "gate"),
    [
        (lambda X: X**2 @ np.arange(1, 21), 8000),
        (lambda X: (X.cumsum(axis=1) ** 2).sum(axis=1), 20_000),
        (problems.Rosenbrock(), 36_000),
    ],
    ids=["ellipsoid", "schwefel 1.2", "rosenbrock"],
)
def test_g3_with_pcx_meets_the_published_figures(objective, gate):
    space, stop = mpiga.Reals((-1e3, 1e3), 20, start=(-10, -5)), Stop(target=1e-20, evaluations=gate + 1)
    runs = [mpiga.minimize(objective, space, batch=True, algorithm=mpiga.G3(100), stop=stop, seed=s) for s in range(9)]
    assert np.median([run.nfev for run in runs]) <= gate


def test_the_presets_are_settings():
    def run(algorithm):
        return mpiga.minimize(rugged, SPACES["bits"], algorithm=algorithm, stop=Stop(5), seed=1)

    spelled = mpiga.Generational(9, elite=0, selection="roulette", crossover="one_point", mutation="bit_flip")
    assert_same(run(mpiga.Canonical(9)), run(spelled))
    assert_same(run(mpiga.Genitor(9)), run(mpiga.SteadyState(9, children=1, selection="rank", replacement="worst")))


def test_a_generation_gap_replaces_a_random_share_but_not_the_elite():
    algorithm = mpiga.Generational(400, elite=3, gap=0.25, mutation=mpiga.mutation.Reset(rate=1))
    before, after = (result.population_fun for result in generations(rugged, REALS, algorithm, 1))
    survived = np.isin(np.sort(before), after)
    assert (survived.sum(), survived[:3].all()) == (300, True)
    assert stats.mannwhitneyu(np.flatnonzero(survived)[3:], np.flatnonzero(~survived)).pvalue > 1e-3


@pytest.mark.parametrize("children", [1, 3])
def test_a_steady_state_generation_is_a_population_of_children_that_replace_the_worst(children):
    objective = Counted()
    seen = generations(objective, REALS, mpiga.SteadyState(10, children), 3)
    population, rest = objective.values[:10], objective.values[10:]
    for result in seen[1:]:
        for count in np.diff([*range(0, 10, children), 10]):
            population, rest = sorted(population)[:-count] + rest[:count], rest[count:]
        assert sorted(result.population_fun) == sorted(population)
    assert [result.nfev for result in seen] == [10, 20, 30, 40]


def test_first_in_first_out():
    objective, oldest = Counted(), mpiga.replacement.Oldest(elitist=False)
    last = generations(objective, REALS, mpiga.SteadyState(7, replacement=oldest), 3)[-1]
    assert list(last.population_fun) == objective.values[-7:]


@pytest.mark.parametrize("survival", ["plus", "comma"])
def test_an_evolution_strategy_keeps_the_best(survival):
    objective = Counted()
    before, after = generations(objective, REALS, mpiga.ES(4, 15, survival), 1)
    pool = objective.values if survival == "plus" else objective.values[4:]
    assert (sorted(after.population_fun), after.nfev - before.nfev) == (sorted(pool)[:4], 15)


def test_self_adaptation_converges_where_a_fixed_step_cannot():
    def best(**settings):
        algorithm = mpiga.ES(**settings)
        return mpiga.minimize(problems.Sphere(), [(-5, 5)] * 10, algorithm=algorithm, stop=Stop(300), seed=1).fun

    assert best() < 1e-20 < 1e-3 < best(mutation=mpiga.mutation.Gaussian(0.01, rate=1))


def test_evolutionary_programming_survives_by_tournaments():
    def kept(opponents):
        objective = Counted()
        after = generations(objective, REALS, mpiga.EP(100, opponents=opponents), 1)[-1]
        return np.isin(np.sort(objective.values), after.population_fun)

    few, many = kept(2), kept(20_000)
    assert few[0]
    assert 60 < few[:100].sum() < 95 < many[:100].sum()


def test_differential_evolution_improves_each_member_from_three_others():
    objective, x0 = Counted(lambda x: x @ np.sin(np.arange(9))), np.eye(9)
    algorithm = mpiga.DE(9, crossover=mpiga.crossover.Differential(0.5, 1, rate=1))
    before, after = generations(objective, [(-9, 9)] * 9, algorithm, 1, x0=x0)
    trials = np.array(objective.points[9:])
    assert (np.sort(trials) == [-0.5, *[0] * 6, 0.5, 1]).all()
    assert not trials.diagonal().any()
    np.testing.assert_array_equal(after.population_fun, np.minimum(before.population_fun, objective.values[9:]))


def test_chc_lowers_its_threshold_then_diverges():
    """Equal strings never mate, so d falls from 200 / 4 to -1. Then it is 0.2275 * 200."""
    objective = Counted(lambda x: 0)
    seen = generations(objective, mpiga.Bits(200), mpiga.CHC(), 200, x0=np.zeros((50, 200)))
    evaluations = np.diff([result.nfev for result in seen])
    assert list(evaluations[:52]) == [0] * 51 + [49]
    assert np.mean(objective.points[50:99]) == pytest.approx(0.35, abs=0.015)
    assert sorted(seen[52].population.sum(axis=1))[:2] > [0, 0]
    assert seen[52].population.sum(axis=1).min() == 0
    assert 10 < evaluations[52] < 40  # pairs are 91 bits apart on average, and need more than 91
    assert np.flatnonzero(evaluations == 49)[1] == 51 + 47


def test_chc_keeps_the_best_unique_individuals():
    objective = Counted()
    before, after = generations(objective, mpiga.Bits(60), mpiga.CHC(20), 1)
    assert after.nfev > before.nfev
    assert sorted(after.population_fun) == sorted(set(objective.values))[:20]


@pytest.mark.parametrize(
    "algorithm", [mpiga.SteadyState(20, unique=True), mpiga.NSGA2(20), mpiga.CHC(20)], ids=lambda a: a.kind
)
def test_a_run_without_duplicates_ends_in_a_space_smaller_than_its_population(algorithm):
    x0 = np.zeros((20, 3))
    result = mpiga.maximize(sum, mpiga.Bits(3), algorithm=algorithm, x0=x0, stop=Stop(evaluations=2000), seed=1)
    assert (result.nfev, result.fun) == (2000, 3)
    if algorithm.kind != "chc":  # its restarts bring in copies
        assert sorted(result.population_fun) == [0] * 13 + [1, 1, 1, 2, 2, 2, 3]


def zdt1(X):
    g = 1 + 9 * X[:, 1:].mean(axis=1)
    return np.c_[X[:, 0], g * (1 - np.sqrt(X[:, 0] / g))]


def test_nsga2_covers_the_known_front():
    result = mpiga.minimize(zdt1, [(0, 1)] * 30, objectives=2, batch=True, algorithm="nsga2", stop=Stop(250), seed=1)
    for points, share in ((result.fun, 0.998), (np.unique(result.population_fun, axis=0), 0.99)):
        volume = np.diff(points[:, 0], append=1.1) @ (1.1 - np.minimum.accumulate(points[:, 1]))
        assert volume > share * (1.1**2 - 1 / 3)  # the true front is 1 - sqrt(x)
    assert len(result.fun) == 1000
    np.testing.assert_array_equal(zdt1(result.x), result.fun)


@pytest.mark.parametrize("model", ["global", "islands", mpiga.Islands(per_objective=True)], ids=str)
def test_the_front_is_that_of_all_evaluations(model):
    objective = Counted(lambda x: dict(zip(("loss", "gain"), two_objectives(x), strict=True)))
    objectives = {"gain": "maximize", "loss": "minimize"}
    result = mpiga.minimize(objective, REALS, objectives=objectives, model=model, stop=Stop(evaluations=2345), seed=1)
    costs = np.unique([(-value["gain"], value["loss"]) for value in objective.values], axis=0)
    front = costs[costs[:, 1] < np.minimum.accumulate(np.append(np.inf, costs[:-1, 1]))]
    np.testing.assert_array_equal(result.fun * (-1, 1), front)
    np.testing.assert_allclose(
        result.history["mean"][0],
        np.mean([[v["gain"], v["loss"]] for v in objective.values[: len(result.population)]], axis=0),
    )


def g01(x):
    a, b, c = x[9:12]
    limits = [2 * x[0] + 2 * x[1] + a + b - 10, 2 * x[0] + 2 * x[2] + a + c - 10, 2 * x[1] + 2 * x[2] + b + c - 10]
    return (
        5 * (x[:4] - x[:4] ** 2).sum(0) - x[4:].sum(0),
        *limits,
        *(x[9:12] - 8 * x[:3]),
        *(x[9:12] - 2 * x[3:9:2] - x[4:9:2]),
    )


def g04(x):
    u = 85.334407 + 0.0056858 * x[1] * x[4] + 0.0006262 * x[0] * x[3] - 0.0022053 * x[2] * x[4]
    v = 80.51249 + 0.0071317 * x[1] * x[4] + 0.0029955 * x[0] * x[1] + 0.0021813 * x[2] ** 2
    w = 9.300961 + 0.0047026 * x[2] * x[4] + 0.0012547 * x[0] * x[2] + 0.0019085 * x[2] * x[3]
    value = 5.3578547 * x[2] ** 2 + 0.8356891 * x[0] * x[4] + 37.293239 * x[0] - 40792.141
    return value, u - 92, -u, v - 110, 90 - v, w - 25, 20 - w


def g06(x):
    a, b = x
    return (a - 10) ** 3 + (b - 20) ** 3, 100 - (a - 5) ** 2 - (b - 5) ** 2, (a - 6) ** 2 + (b - 5) ** 2 - 82.81


def g08(x):
    a, b = x
    return -(np.sin(2 * np.pi * a) ** 3) * np.sin(2 * np.pi * b) / (a**3 * (a + b)), a * a - b + 1, 1 - a + (b - 4) ** 2


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(
    ("problem", "bounds", "constraints", "optimum"),
    [
        (g01, [(0, 1)] * 9 + [(0, 100)] * 3 + [(0, 1)], 9, -15),
        (g04, [(78, 102), (33, 45)] + [(27, 45)] * 3, 6, -30665.539),
        (g06, [(13, 100), (0, 100)], 2, -6961.81388),
        (g08, [(0, 10)] * 2, 2, -0.095825),
    ],
    ids=["g01", "g04", "g06", "g08"],
)
def test_constrained_problems_end_feasible_at_their_optima(problem, bounds, constraints, optimum, seed):
    settings = {"constraints": constraints, "stop": Stop(target=optimum + 1e-4 * abs(optimum), evaluations=30_000)}
    with np.errstate(invalid="ignore", divide="ignore"):  # g08 has no value on one of its bounds.
        result = mpiga.minimize(lambda X: np.transpose(problem(X.T)), bounds, batch=True, seed=seed, **settings)
    assert max(problem(result.x)[1:]) <= 0 == result.violation
    assert result.fun == pytest.approx(optimum, rel=1e-3)


@pytest.mark.parametrize("batch", [False, True])
def test_with_nothing_feasible_the_least_violation_is_returned_and_flagged(batch):
    constraints = [lambda x: 3 - x[..., 0], lambda x: np.stack([x[..., 0] - 1, x[..., 0] - 2], axis=-1)]
    result = mpiga.minimize(lambda x: x[..., 0], [(-9, 9)], constraints=constraints, batch=batch, seed=1)
    assert (result.feasible, result.violation) == (False, pytest.approx(2))
    assert 1 - 1e-6 < result.x[0] < 2 + 1e-6
    assert "no feasible point" in result.message


def test_a_weak_penalty_leads_the_search_outside_but_the_result_is_feasible():
    options = {"constraints": lambda x: 1 - x[0], "algorithm": "de", "stop": Stop(100), "seed": 1}
    result = mpiga.minimize(lambda x: x[0] ** 2, [(-9, 9)], penalty=1, **options)
    assert result.population.mean() == pytest.approx(0.5, abs=1e-3)  # the least of x^2 + (1 - x)
    assert result.feasible
    assert result.x[0] >= 1


@pytest.mark.parametrize("search", [None, local_search.BitClimber()])
def test_only_repaired_points_are_evaluated(search):
    def at_most_three(x):
        x[np.flatnonzero(x)[3:]] = 0

    objective = Counted(lambda x: x @ np.arange(9))
    algorithm = mpiga.Generational(20, local_search=search)
    result = mpiga.maximize(objective, mpiga.Bits(9), repair=at_most_three, algorithm=algorithm, stop=Stop(30), seed=1)
    assert (result.fun, np.sum(objective.points, axis=1).max()) == (max(objective.values), 3)


@pytest.mark.parametrize("lamarckian", [True, False])
def test_only_lamarckian_learning_is_inherited(lamarckian):
    objective, climber = Counted(sum), local_search.BitClimber(lamarckian=lamarckian, on="first")
    algorithm, x0 = mpiga.Generational(4, local_search=climber, **COPYING), np.ones((4, 12))
    first, second = generations(objective, mpiga.Bits(12), algorithm, 1, x0=x0)
    assert (first.nfev, second.nfev) == (4 * (1 + 12 + 12), first.nfev + 3)
    assert not first.population.any()
    assert objective.values[-3:] == [0 if lamarckian else 12] * 3


@pytest.mark.parametrize("search", [local_search.TwoOpt, local_search.OrOpt])
def test_permutation_searches_end_at_a_local_optimum(search):
    tsp = problems.TSP(np.random.default_rng(1).random((9, 2)) * 1000, "EUC")
    algorithm = mpiga.Generational(5, local_search=search(evaluations=5000))
    result = mpiga.minimize(tsp, tsp.space, algorithm=algorithm, stop=Stop(generations=0), seed=1)
    for tour, length in zip(result.population.tolist(), result.population_fun, strict=True):
        if search is local_search.TwoOpt:
            moved = [tour[:a] + tour[a:b][::-1] + tour[b:] for b in range(10) for a in range(b)]
        else:
            cuts = [(tour[a : a + n], tour[:a] + tour[a + n :]) for n in (1, 2, 3) for a in range(10 - n)]
            moved = [rest[:place] + run + rest[place:] for run, rest in cuts for place in range(len(rest) + 1)]
        assert tsp(moved).min() == length


@pytest.mark.parametrize("method", ["Nelder-Mead", "L-BFGS-B", "powell", "slsqp", "tnc", "cobyla"])
def test_a_scipy_method_polishes_within_its_allowance(method):
    objective = Counted(lambda x: (x - 0.3) @ (x - 0.3))
    algorithm = mpiga.Generational(3, local_search=local_search.SciPy(method, evaluations=150))
    result = mpiga.minimize(objective, [(-1, 1)] * 2, algorithm=algorithm, stop=Stop(generations=0), seed=1)
    assert result.population_fun.max() < 1e-5
    assert result.nfev == len(objective.values) <= 450


def test_a_users_local_search_cannot_lose_its_start():
    algorithm = mpiga.Generational(2, local_search=lambda x, f, rng: [f(x), f(x + 1)] and x + 2)
    result = mpiga.minimize(lambda x: x @ x, [(0, 9)], algorithm=algorithm, x0=[[0], [3]], stop=Stop(generations=0))
    assert (list(result.population_fun), result.nfev) == ([0, 9], 6)


def test_a_budget_takes_a_prefix_of_the_local_searches():
    options = {"algorithm": mpiga.Generational(6, local_search="bit_climber"), "model": mpiga.Islands(2), "seed": 1}
    whole, parts = Counted(), Counted()
    expected = mpiga.minimize(whole, mpiga.Bits(8), **options, stop=Stop(evaluations=700))
    for budget in (1, 5, 103, 104, 700):
        result = mpiga.minimize(
            parts, mpiga.Bits(8), **options, stop=Stop(evaluations=budget), output="run", resume=True
        )
        assert (len(parts.values) - checks(), result.fun) == (budget, min(parts.values))
    assert_same(result, expected)
    assert set(parts.values) == set(whole.values)


def test_an_error_in_a_local_search_loses_no_evaluation():
    def flaky(x):
        calls.append(x)
        return 1 / (len(calls) != 45) * rugged(x)

    calls, options = [], {"algorithm": mpiga.Generational(6, local_search="bit_climber"), "stop": Stop(2), "seed": 1}
    with pytest.raises(ZeroDivisionError) as caught:
        mpiga.minimize(flaky, mpiga.Bits(8), **options, output="run")
    result = mpiga.minimize(flaky, mpiga.Bits(8), **options, output="run", resume=True)
    assert (caught.value.result.nfev, len(calls)) == (44, result.nfev + 1 + checks())
    assert_same(result, mpiga.minimize(rugged, mpiga.Bits(8), **options))


def test_a_stop_rule_of_ones_own():
    def converged(result):
        return np.sort(result.population_fun)[5] < 0.01

    options = {"stop": Stop(rule=converged, generations=999), "seed": 1, "output": "run", "resume": True}
    result = mpiga.minimize(problems.Sphere(), [(-5, 5)] * 3, **options)
    assert (result.message, converged(result)) == ("stopped by the stop rule", True)
    assert not converged(mpiga.minimize(problems.Sphere(), [(-5, 5)] * 3, stop=Stop(result.nit - 1), seed=1))
    assert_same(mpiga.minimize(problems.Sphere(), [(-5, 5)] * 3, **options), result)


def test_a_list_of_selections_gives_each_parent_its_own():
    objective, x0 = Counted(lambda x: x[3]), -np.eye(5)
    mates = [selection.InTurn(), selection.Best()]
    algorithm = mpiga.Generational(
        5, elite=0, selection=mates, crossover={"kind": "arithmetic", "weights": [1, 1], "rate": 1}, mutation=[]
    )
    generations(objective, [(-1, 0)] * 5, algorithm, 1, x0=x0)
    np.testing.assert_array_equal(objective.points[5:], (x0 + x0[3]) / 2)
