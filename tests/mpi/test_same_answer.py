"""The same bits on any number of ranks, and across a resume on another number."""

import functools
import threading
import time

import h5py
import numpy as np
import pytest
from helpers import (
    SHARDED,
    SPACES,
    Counted,
    accepts,
    assert_same,
    checks,
    each_model,
    every_operator,
    every_search,
    holding,
    rugged,
    with_model,
)
from mpi4py import MPI

import mpiga
from mpiga import Cellular, Generational, Islands, Stop, problems, testing

REALS = SPACES["reals"]
minimize = functools.partial(mpiga.minimize, seed=1)
serial = functools.partial(minimize, comm=MPI.COMM_SELF)


def slow(x):
    """Costly enough to be shared, and uneven enough to come back out of order."""
    time.sleep(1e-4 * (1 + x[0] % 3))
    return rugged(x)


@pytest.mark.parametrize(("space", "part"), every_operator(on_every_space=False))
def test_every_operator_on_3_ranks_and_across_a_resume(on, space, part):
    for comm in on(3):
        for model in (Islands(4, interval=2), Cellular(), SHARDED):
            if accepts(space=space, algorithm=holding(part), model=model):
                testing.check_runs(space, Stop(4), algorithm=holding(part), model=model, seed=1, comm=comm)


@pytest.mark.parametrize("keywords", every_search())
def test_every_search_on_3_ranks_and_across_a_resume(on, keywords):
    for comm in on(3):
        testing.check_runs(stop=Stop(generations=11), **keywords, comm=comm)


@each_model
def test_local_search_on_workers_meets_a_budget_exactly(on, mpi_tmp_path, model):
    options = with_model(model, local_search=mpiga.local_search.BitClimber(evaluations=25)) | {"space": mpiga.Bits(9)}
    objective = Counted(slow)
    for count, budget in ((4, 33), (7, 703), (3, 1200)):
        stop = Stop(evaluations=budget)
        for comm in on(count):
            result = minimize(objective, **options, stop=stop, output=mpi_tmp_path, resume=True, comm=comm)
            assert_same(result, serial(rugged, **options, stop=stop))
        assert MPI.COMM_WORLD.allreduce(len(objective.values)) == budget + checks(mpi_tmp_path)
        MPI.COMM_WORLD.Barrier()
    assert objective.values


def test_the_public_check_uses_all_ranks():
    def by_rank(x, rng):
        return x * 0 + MPI.COMM_WORLD.rank % 2

    testing.check(mpiga.Bits(5), mutation=lambda x, rng: rng.permutation(x))
    with pytest.raises(AssertionError, match="the runs differ"):
        testing.check_runs(mpiga.Bits(5), Stop(2), algorithm=Generational(mutation=by_rank), model=Islands(7), seed=1)


@each_model
@pytest.mark.parametrize("space", SPACES.values(), ids=SPACES)
def test_the_same_bits_on_any_rank_count(on, model, space):
    options = with_model(model) | {"stop": Stop(generations=7)}
    expected = serial(rugged, space, **options)
    for comm in on(1, 2, 3, 4, 7):
        result = minimize(slow, space, **options, comm=comm)
        assert_same(result, expected)
        assert result.is_root == (comm.rank == 0) == (result.population is not None)


@each_model
@pytest.mark.parametrize("space", SPACES.values(), ids=SPACES)
def test_stopped_on_4_ranks_and_resumed_on_3(on, mpi_tmp_path, model, space):
    options = with_model(model) | {"output": mpi_tmp_path / "run", "resume": True}
    for comm, stop in ((4, Stop(generations=8)), (3, Stop(generations=20))):
        for ranks in on(comm):
            result = minimize(slow, space, **options, stop=stop, comm=ranks)
            assert_same(result, serial(rugged, space, **with_model(model), stop=stop))


@each_model
def test_a_budget_is_exact_and_can_be_extended(on, mpi_tmp_path, model):
    objective = Counted(slow)
    for count, budget in ((4, 9), (7, 103), (2, 105), (3, 200)):
        stop = Stop(evaluations=budget)
        for comm in on(count):
            result = minimize(
                objective, REALS, **with_model(model), stop=stop, output=mpi_tmp_path, resume=True, comm=comm
            )
            assert_same(result, serial(rugged, REALS, **with_model(model), stop=stop))
        assert MPI.COMM_WORLD.allreduce(len(objective.values)) == budget + checks(mpi_tmp_path)
        MPI.COMM_WORLD.Barrier()


@pytest.mark.parametrize(
    ("ranks", "model", "population"),
    [
        (4, "global", 7),
        (5, "global", 3),
        (7, Cellular((3, 5)), 15),
        (7, Cellular((3, 5), "moore"), 15),
        (6, Cellular((4, 7), "moore", radius=2, replacement="always"), 28),
        (4, Cellular((1, 9)), 9),
        (7, Cellular((2, 2)), 4),
        (7, Islands(2, interval=1), 9),
        (3, Islands(1), 9),
        (3, Islands(50, interval=2), 2),
    ],
    ids=str,
)
def test_awkward_divisions_need_no_padding(on, ranks, model, population):
    objective, options = Counted(slow), {"model": model, "algorithm": Generational(population), "stop": Stop(9)}
    for comm in on(ranks):
        result = minimize(objective, REALS, **options, comm=comm)
        assert_same(result, serial(rugged, REALS, **options))
        assert comm.allreduce(len(objective.values)) == result.nfev


@pytest.mark.parametrize(
    "settings",
    [
        {"population": 3},
        {"population": 8, "elite": 6},
        {"population": 23, "elite": 0, "selection": {"kind": "tournament", "size": 5}, "crossover": "spx"},
        {"population": 23, "gap": 0.4, "crossover": {"kind": "diagonal", "parents": 3}},
        {"population": 23, "distinct": True, "selection": ["best", "sus"]},
    ],
    ids=str,
)
def test_sharding_changes_nothing_and_may_change_at_a_resume(on, mpi_tmp_path, settings):
    options = {"space": REALS, "algorithm": Generational(**settings)}
    for count, model, budget in ((7, SHARDED, 41), (2, "global", 60), (2, SHARDED, 77), (5, SHARDED, 150)):
        stop = Stop(evaluations=budget)
        for comm in on(count):
            result = minimize(rugged, **options, model=model, stop=stop, output=mpi_tmp_path, resume=True, comm=comm)
            assert_same(result, serial(rugged, **options, stop=stop))


@pytest.mark.parametrize(
    ("model", "population"),
    [("global", 300_001), (SHARDED, 700_001), (Islands(11, interval=2), 30_001), (Cellular(), 501 * 601)],
    ids=str,
)
def test_populations_of_many_blocks_and_stripes(on, mpi_tmp_path, model, population):
    options = {"objective": problems.Rastrigin(), "space": REALS, "model": model, "algorithm": Generational(population)}
    for count, stop in ((4, Stop(evaluations=800_000)), (3, Stop(generations=4))):
        for comm in on(count):
            result = minimize(**options, stop=stop, output=mpi_tmp_path, resume=True, comm=comm)
            if comm.rank == 0:
                assert_same(result, serial(**options, stop=stop))


@each_model
@pytest.mark.parametrize("stop", [Stop(target=-3.9, generations=99), Stop(stall=4)], ids=["target", "stall"])
def test_rules_that_need_all_news_end_at_the_same_generation(on, model, stop):
    def sometimes_fails(x):
        return None if x[1] > 0.8 else rugged(x)

    expected = serial(sometimes_fails, REALS, **with_model(model), stop=stop)
    for comm in on(2, 7):
        assert_same(minimize(sometimes_fails, REALS, **with_model(model), stop=stop, comm=comm), expected)


@each_model
def test_the_callback_runs_on_rank_0_alone(on, model):
    def run(comm):
        seen = []
        result = minimize(
            rugged, REALS, **with_model(model), callback=lambda r: seen.append(r) or r.nit >= 8, comm=comm
        )
        return [*seen, result]

    expected = run(MPI.COMM_SELF)
    for comm in on(3):
        for result, twin in zip(run(comm), expected if comm.rank == 0 else expected[-1:], strict=True):
            assert_same(result, twin)


@each_model
def test_flat_fitness_and_a_closure_that_holds_a_lock(on, mpi_tmp_path, model):
    lock = threading.Lock()

    def flat(x):
        with lock:
            np.random.seed(0)  # noqa: NPY002
            return 0.0

    for generations in (4, 9):
        options = with_model(model) | {"stop": Stop(generations)}
        for comm in on(3):
            result = minimize(flat, REALS, **options, output=mpi_tmp_path, resume=True, comm=comm)
            assert_same(result, serial(flat, REALS, **options))


@pytest.mark.parametrize(
    ("model", "population"), [("global", 6), (Islands(4, interval=1, migrants=2), 3), (Cellular((2, 4)), 8)], ids=str
)
def test_genomes_of_2_megabytes(on, model, population):
    def ends(x):
        time.sleep(0.005)
        return x[0] + x[-1]

    options = {
        "space": mpiga.Reals((0, 1), 2**18),
        "model": model,
        "algorithm": Generational(population),
        "stop": Stop(2),
    }
    for comm in on(2, 3, 4):
        result = minimize(ends, **options, comm=comm)
        if comm.rank == 0:
            assert_same(result, serial(ends, **options))


def test_a_champion_hops_once_for_each_exchange_across_ranks(on):
    options = {
        "model": Islands(7, interval=1),
        "algorithm": Generational(3, crossover=[], mutation=[]),
        "stop": Stop(3),
    }
    for comm in on(2, 3, 7):
        result = mpiga.maximize(sum, mpiga.Bits(1), **options, x0=np.eye(21)[15, :, None], comm=comm)
        if comm.rank == 0:
            assert list(result.population.reshape(7, 3).max(axis=1)) == [1, 1, 0, 0, 0, 1, 1]


TIMING = ("seconds", "rank")


@each_model
def test_snapshots_and_the_record_are_the_same_on_any_ranks(on, mpi_tmp_path, model):
    def recorded(comm):
        folder = mpi_tmp_path / str(comm.size)
        result = minimize(rugged, REALS, **with_model(model), stop=Stop(evaluations=333), output=folder, comm=comm)
        if result.is_root:
            table = {name: column for name, column in result.table("evaluations").items() if name not in TIMING}
            with h5py.File(folder / "run.h5") as file:
                return table, {name: data[()] for name, data in file["snapshots"].items()}
        return None

    found = [recorded(comm) for comm in on(1, 4)]
    if MPI.COMM_WORLD.rank == 0:
        np.testing.assert_equal(*found)


def test_a_drawn_seed_is_shared():
    result = mpiga.minimize(rugged, REALS, **with_model("islands"), stop=Stop(3))
    assert_same(result, serial(rugged, REALS, **with_model("islands"), stop=Stop(3), seed=result.seed))


@each_model
def test_errors_that_all_ranks_know_of_can_be_caught(model):
    with pytest.raises(mpiga.InputError, match=r"all ranks need the same settings.*seed was 0 and is now 1"):
        minimize(rugged, REALS, **with_model(model), seed=MPI.COMM_WORLD.rank)
    with pytest.raises(mpiga.RunError, match=r"NaN or None for all 2[5-7]\d"):
        minimize(lambda x: None, REALS, **with_model(model))


@pytest.mark.parametrize("space", [mpiga.Reals((0, 9), 5), mpiga.Integers((0, 9), 5)])
def test_linear_constraints_on_3_ranks_and_across_a_resume(on, space):
    constraints = {"A": [[1, 1, 1, 1, 1], [3, 1, 0, 2, 0]], "lb": [12, 0], "ub": [12, 10]}
    for comm in on(3):
        keywords = {"algorithm": Generational(8), "model": Islands(3, interval=2), "constraints": constraints}
        testing.check_runs(space, Stop(4), seed=1, comm=comm, **keywords)
