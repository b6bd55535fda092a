"""The Python call in one process."""

import gc
import logging
import math
import sys
import threading
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from helpers import SPACES, Counted, assert_same, each_model, each_space, python, rugged, with_model

import mpiga
from mpiga import Generational, InputError, Stop, crossover, mutation
from mpiga.run import run_folder

REALS = SPACES["reals"]


@each_model
def test_it_finds_known_optima(model):
    options = with_model(model) | {"seed": 1, "stop": Stop(generations=1500)}
    assert mpiga.maximize(sum, mpiga.Bits(40), **options).fun == 40
    assert list(mpiga.minimize(lambda x: abs(x - 3).sum(), mpiga.Integers((0, 9), 6), **options).x) == [3] * 6
    assert mpiga.minimize(lambda x: x @ x, [(-5, 5)] * 3, **options).fun < 1e-3
    assert list(mpiga.maximize(lambda x: x @ np.arange(7), mpiga.Permutation(7), **options).x) == list(range(7))


@each_model
@each_space
def test_the_record_tells_what_was_evaluated(model, space):
    objective = Counted()
    result = mpiga.minimize(objective, space, **with_model(model), stop=Stop(generations=30), seed=2)
    values, history = np.array(objective.values), result.history
    best_so_far = np.minimum.accumulate(values)

    assert (result.nfev, result.nit, result.fun) == (len(values), 30, values.min())
    np.testing.assert_array_equal(result.x, objective.points[values.argmin()])
    assert [rugged(x) for x in result.population] == list(result.population_fun)
    assert result.population_fun.min() == result.fun
    assert list(history["generation"]) == list(range(31))
    np.testing.assert_array_equal(history["best"], best_so_far[history["evaluations"] - 1])
    assert history["mean"][[0, -1]] == pytest.approx([values[:20].mean(), result.population_fun.mean()])
    improved = np.flatnonzero(np.diff(best_so_far, prepend=np.inf))
    np.testing.assert_array_equal(result.improvements["evaluation"], improved + 1)
    np.testing.assert_array_equal(result.improvements["fun"], values[improved])


@each_model
@pytest.mark.parametrize("budget", [1, 7, 20, 103])
def test_a_budget_is_met_exactly(model, budget):
    objective, longer = Counted(), Counted()
    result = mpiga.minimize(objective, REALS, **with_model(model), stop=Stop(evaluations=budget), seed=1)
    mpiga.minimize(longer, REALS, **with_model(model), stop=Stop(evaluations=200), seed=1)
    assert objective.values == longer.values[:budget]
    assert (result.nfev, result.fun) == (budget, min(objective.values))


@pytest.mark.parametrize(("model", "every"), [("global", 1), ("islands", 5), ("cellular", 5)])
def test_target_and_stall_are_settled_at_fixed_generations(model, every):
    full = mpiga.maximize(sum, mpiga.Bits(30), **with_model(model), stop=Stop(generations=300), seed=1)
    result = mpiga.maximize(sum, mpiga.Bits(30), **with_model(model), stop=Stop(target=27), seed=1)
    assert result.nit == math.ceil(np.argmax(full.history["best"] >= 27) / every) * every
    flat = mpiga.minimize(lambda x: 0, REALS, **with_model(model), stop=Stop(stall=7))
    assert (flat.nit, flat.message) == (math.ceil(7 / every) * every, "no improvement in 7 generations")


def test_seconds_and_the_default_rule_end_a_run():
    assert 0.3 <= mpiga.minimize(rugged, REALS, stop=Stop(seconds=0.3)).seconds < 3
    assert mpiga.minimize(lambda x: 0, REALS, algorithm="generational").nit == 200


@pytest.mark.parametrize(("model", "expected"), [("global", list(range(11))), ("islands", [0, 5, 10])])
def test_the_callback_sees_the_run_and_can_end_it(model, expected):
    seen = []

    def callback(result):
        seen.append(result)
        return result.nit == 10

    result = mpiga.minimize(rugged, REALS, **with_model(model), callback=callback)
    assert [so_far.nit for so_far in seen] == expected
    assert (result.nit, result.message) == (10, "stopped by the callback")
    for so_far in seen:
        assert [rugged(x) for x in so_far.population] == list(so_far.population_fun)


def test_a_drawn_seed_repeats_the_run():
    first, second = (mpiga.minimize(rugged, REALS, stop=Stop(generations=3)) for _ in range(2))
    assert first.fun != second.fun
    assert_same(mpiga.minimize(rugged, REALS, stop=Stop(generations=3), seed=first.seed), first)


@each_model
def test_flat_fitness_and_a_reseeded_global_generator_change_nothing(model):
    def meddling(x):
        np.random.seed(None)  # noqa: NPY002
        return 1.0

    options = with_model(model) | {"stop": Stop(generations=20), "seed": 5}
    assert_same(mpiga.minimize(meddling, REALS, **options), mpiga.minimize(lambda x: 1.0, REALS, **options))


@each_space
def test_batch_plain_and_negated_objectives_search_alike(space):
    options = {"stop": Stop(generations=10), "seed": 1}
    plain = mpiga.minimize(rugged, space, **options)
    assert_same(mpiga.minimize(lambda X: [rugged(x) for x in X], space, batch=True, **options), plain)
    negated = mpiga.maximize(lambda x, sign: sign * rugged(x), space, args=(-1,), **options)
    np.testing.assert_array_equal(negated.population, plain.population)
    assert negated.fun == -plain.fun


@pytest.mark.parametrize(
    ("batch", "dtype", "shape"), [(False, np.int64, (70,)), (True, np.int8, (16, 70)), ("packed", np.uint64, (16, 2))]
)
def test_what_an_objective_sees_of_bits(batch, dtype, shape):
    objective = Counted(lambda x: x.sum(axis=-1))
    mpiga.minimize(objective, mpiga.Bits(70), batch=batch, stop=Stop(generations=0))
    assert (objective.points[0].dtype, objective.points[0].shape) == (dtype, shape)


def test_an_objective_may_overwrite_its_argument():
    def careless(x):
        value = rugged(x)
        x[:] = 99
        return value

    options = {"stop": Stop(generations=5), "seed": 1}
    assert_same(mpiga.minimize(careless, REALS, **options), mpiga.minimize(rugged, REALS, **options))


@each_model
@pytest.mark.parametrize("optimize", [mpiga.minimize, mpiga.maximize])
@pytest.mark.parametrize("failure", [math.nan, None, np.ma.masked], ids=str)
def test_failures_rank_last_and_are_counted(model, optimize, failure):
    objective = Counted(lambda x: failure if abs(x[0]) > 3 else x[0])
    result = optimize(objective, REALS, **with_model(model), stop=Stop(generations=40), seed=1)
    values = np.array([math.nan if value is failure else value for value in objective.values])
    assert result.failures == result.history["failures"][-1] == np.isnan(values).sum() > 0
    assert result.fun == (np.nanmin if optimize is mpiga.minimize else np.nanmax)(values)
    assert result.history["mean"][0] == pytest.approx(np.nanmean(values[:20]))
    assert np.isnan(result.population_fun).mean() < 0.5


@each_model
def test_a_run_that_only_fails_stops(model):
    with pytest.raises(mpiga.RunError, match=r"NaN or None for all 2[5-7]\d points"):
        mpiga.minimize(lambda x: None, REALS, **with_model(model), output="run")
    assert mpiga.minimize(rugged, REALS, **with_model(model), stop=Stop(1), output="run").failures == 0


def test_a_small_valid_region_is_found_after_a_first_population_that_missed_it():
    def corner(x):
        return x @ x if x[0] > 0.9 else None

    results = [mpiga.minimize(corner, [(0, 1)] * 3, stop=Stop(30), seed=seed) for seed in range(25)]
    assert any(np.isnan(result.history["best"][0]) for result in results)
    assert all(result.fun < 1 for result in results)


@each_model
@pytest.mark.parametrize("population", [2, 3, 7, 25])
@pytest.mark.parametrize(
    "space", [mpiga.Bits(1), mpiga.Reals([(0, 1)]), mpiga.Integers([(0, 4)]), mpiga.Permutation(1)], ids=repr
)
def test_tiny_populations_and_genomes(model, population, space):
    objective = Counted()
    result = mpiga.minimize(objective, space, algorithm=Generational(population), model=model, stop=Stop(12))
    islands = 8 if model == "islands" else 1
    assert result.population.shape == (islands * population, 1)
    assert result.fun == min(objective.values) == result.population_fun.min()


@pytest.mark.parametrize("elite", [0, 1, 5])
def test_the_elite_survive_without_another_evaluation(elite):
    seen = []
    algorithm = Generational(9, elite=elite, mutation=mutation.Reset(rate=1))
    result = mpiga.minimize(rugged, REALS, algorithm=algorithm, stop=Stop(generations=1), callback=seen.append)
    before, after = (generation.population_fun for generation in seen)
    assert result.nfev == 18 - elite
    assert sorted(set(before) & set(after)) == sorted(before)[:elite]


def test_siblings_are_complements():
    objective = Counted(lambda x: 0)
    algorithm = Generational(40, elite=0, crossover=[crossover.OnePoint(), crossover.Uniform()], mutation=[])
    x0 = np.arange(40).repeat(6).reshape(40, 6)
    mpiga.minimize(objective, mpiga.Integers((0, 39), 6), algorithm=algorithm, x0=x0, stop=Stop(1), seed=1)
    children = np.array(objective.points[40:])
    assert (np.ptp(children[::2] + children[1::2], axis=1) == 0).all()
    assert (np.diff(children) != 0).sum(axis=1).max() > 1  # more than the first crossover alone can do


def test_a_list_of_mutations_is_applied_in_turn():
    twice = Generational(4, crossover=[], mutation=[mutation.BitFlip(rate=1)] * 2)
    result = mpiga.maximize(sum, mpiga.Bits(9), algorithm=twice, x0=np.zeros((4, 9)), stop=Stop(generations=3))
    assert result.fun == 0


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"algorithm": Generational(crossover=crossover.Order())}, "order does not work on the space reals.*sbx"),
        ({"sede": 1}, "did you mean 'seed'"),
        ({"seed": -1}, "seed"),
        ({"stop": 100}, "stop"),
        ({"x0": [9, 9, 9, 9, 9]}, "outside the space"),
        ({"x0": [[0, 0, 2, -1, 0]] * 101}, "101 points"),
        ({"model": mpiga.Islands(migrants=100)}, "migrants"),
        ({"model": mpiga.Cellular((1, 1))}, "at least 2 cells"),
        ({"algorithm": Generational(10**13)}, "GB of memory"),
        ({"model": mpiga.Cellular((10**7, 10**7))}, "GB of memory"),
        ({"model": mpiga.Islands(10**12)}, "GB of memory"),
        ({"batch": "packed"}, "needs a bits space"),
        ({"resume": True}, "name the run folder"),
        ({"callback": 3}, "callback"),
        ({"comm": "world"}, "communicator"),
    ],
)
def test_bad_settings_are_refused_before_any_evaluation(keywords, message):
    objective = Counted()
    with pytest.raises(InputError, match=message):
        mpiga.minimize(objective, REALS, **keywords)
    assert not objective.points


@pytest.mark.parametrize(
    ("objective", "batch", "message"),
    [
        (lambda X: X.sum(axis=0), True, r"shape \(16,\), but the result has shape \(5,\)"),
        (lambda X: X.sum(), True, r"has shape \(\)"),
        (lambda X: X[:, 0] * 1j, True, "should return numbers"),
        (lambda x: x, False, "one number"),
        (lambda x: "1.5", False, "returned '1.5'"),
    ],
)
def test_a_result_that_is_not_one_number_each_is_refused(objective, batch, message):
    with pytest.raises(InputError, match=message):
        mpiga.minimize(objective, REALS, batch=batch)


def test_a_long_run_stays_flat_in_memory_and_time():
    marks = {}

    def objective(X):
        marks["calls"] = marks.get("calls", 0) + 1
        if marks["calls"] % 10_000 == 0:
            gc.collect()  # or what earlier tests have left would go at some time during the run
            marks[marks["calls"]] = sys.getallocatedblocks(), time.process_time()
        return -marks["calls"] * np.ones(len(X))  # an improvement in every generation

    result = mpiga.minimize(objective, [(0, 1)], algorithm=Generational(4), batch=True, stop=Stop(100_000))
    blocks, seconds = np.array([marks[calls] for calls in range(10_000, 100_001, 10_000)]).T
    assert blocks[-1] - blocks[0] < 20_000  # Keeping one object in each generation would make it 90,000.
    assert np.diff(seconds)[-3:].min() < 2 * np.diff(seconds)[:3].min()
    assert list(result.history["generation"]) == [*range(0, 100_000, 64), 100_000]
    assert list(result.improvements["number"]) == [*range(64, 100_000, 64), 100_001]
    assert result.improvements["evaluation"][-1] == result.nfev - 2


@pytest.mark.parametrize("output", [None, "run"])
@pytest.mark.parametrize("space", [mpiga.Bits(256), mpiga.Reals((0, 1), 8)], ids=["bits", "reals"])
@pytest.mark.parametrize(
    ("model", "population"), [("global", 2**20), (mpiga.Islands(64), 2**14), (mpiga.Cellular(), 2**20)], ids=str
)
def test_peak_memory_is_within_three_populations(space, model, population, output):
    def run(population, **keywords):
        options = {"model": model, "algorithm": Generational(population), "batch": True, "stop": Stop(generations=2)}
        mpiga.minimize(lambda X: X[:, 0], space, **options, **keywords)

    run(4, output="warm")
    tracemalloc.start()
    try:
        run(population, output=output)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 3 * 2**20 * (space.genome_bytes + 8) + 2**25


def test_a_run_that_lasts_gets_a_folder_unless_that_is_forbidden(monkeypatch, caplog):
    mpiga.minimize(rugged, REALS, stop=Stop(generations=3))
    monkeypatch.setattr(run_folder, "PROVISIONAL_SECONDS", 0)
    assert mpiga.minimize(rugged, REALS, stop=Stop(generations=3), output=False).output is None
    assert not Path("runs").exists()
    with caplog.at_level(logging.WARNING):
        result = mpiga.minimize(rugged, REALS, stop=Stop(generations=3))
    assert "saving this run in runs/0001" in caplog.text
    assert_same(mpiga.minimize(rugged, REALS, stop=Stop(generations=3), output=result.output, resume=True), result)


def test_masked_values_in_a_batch_are_failures():
    result = mpiga.minimize(lambda X: np.ma.sqrt(X[:, 0]) + 100, [(-5, 5)], batch=True, stop=Stop(5), seed=1)
    assert result.fun >= 100
    assert result.failures > 0


def test_it_runs_in_a_thread():
    results = []
    thread = threading.Thread(target=lambda: results.append(mpiga.minimize(rugged, REALS, stop=Stop(2))))
    thread.start()
    thread.join()
    assert results[0].nit == 2


def test_one_process_needs_no_mpi_library():
    code = "import mpiga; print(mpiga.maximize(sum, mpiga.Bits(8), seed=1, output='run').fun)"
    done = python("-c", code, env={"MPI4PY_LIBMPI": "/nonexistent/libmpi.so"})
    assert (done.stdout, done.stderr) == ("8.0\n", "")
