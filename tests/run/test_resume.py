"""The run folder, in one process."""

import functools
import json
import os
import re
import signal
import threading
from pathlib import Path

import h5py
import numpy as np
import pytest
from helpers import (
    SPACES,
    Counted,
    assert_same,
    checks,
    contents,
    each_model,
    each_space,
    rugged,
    with_model,
)

import mpiga
from mpiga import Checkpoint, Generational, InputError, Stop, problems
from mpiga.run import memory

REALS = SPACES["reals"]
go_on = functools.partial(mpiga.minimize, algorithm=Generational(), output="run", resume=True, seed=1)
unbroken = functools.partial(mpiga.minimize, algorithm=Generational(), seed=1)


@each_model
@each_space
def test_a_run_in_parts_equals_the_unbroken_one(model, space):
    options, objective = with_model(model), Counted()
    for generations in (0, 8, 20, 30):
        result = go_on(objective, space, **options, stop=Stop(generations))
    assert_same(result, unbroken(rugged, space, **options, stop=Stop(30)))
    assert_same(go_on(objective, space, **options, stop=Stop(30)), result)
    assert len(objective.values) == result.nfev + checks()


@each_model
def test_a_budget_can_be_extended(model):
    objective = Counted()
    for budget in (3, 11, 103, 103, 104, 200):
        result = go_on(objective, REALS, **with_model(model), stop=Stop(evaluations=budget))
        assert len(objective.values) == budget + checks()
        assert_same(result, unbroken(rugged, REALS, **with_model(model), stop=Stop(evaluations=budget)))
    assert go_on(objective, REALS, **with_model(model), stop=Stop(evaluations=50)).nfev == 200


def test_thinned_history_does_not_show_the_breaks():
    options = {"objective": problems.Sphere(), "space": REALS, "algorithm": Generational(4)}
    for generations in (2047, 2051, 4099, 5001):
        result = go_on(**options, stop=Stop(generations))
    assert_same(result, unbroken(**options, stop=Stop(5001)))


@pytest.mark.parametrize(
    "ending",
    [
        {"stop": Stop(target=-2)},
        {"stop": Stop(stall=3)},
        {"stop": Stop(seconds=0.05)},
        {"callback": lambda r: r.nit > 3},
    ],
)
@each_model
def test_a_finished_run_evaluates_nothing_more(model, ending):
    objective = Counted()
    first = go_on(objective, REALS, **with_model(model), **ending)
    assert_same(go_on(objective, REALS, **with_model(model), **ending), first)
    assert len(objective.values) == first.nfev


class Mishap:
    """An objective in which something happens at one call."""

    def __init__(self, call, event):
        self.calls, self.call, self.event = 0, call, event

    def __call__(self, x):
        self.calls += 1
        if self.calls == self.call:
            self.event()
        return rugged(x)


@each_model
@pytest.mark.parametrize("call", [5, 67])
@pytest.mark.parametrize(
    ("event", "error"),
    [(lambda: 1 / 0, ZeroDivisionError), (lambda: signal.raise_signal(signal.SIGINT), mpiga.Stopped)],
)
def test_an_error_or_ctrl_c_saves_and_raises_with_the_partial_result(model, call, event, error):
    objective, options = Mishap(call, event), with_model(model) | {"stop": Stop(generations=9)}
    with pytest.raises(error) as caught:
        go_on(objective, REALS, **options)
    so_far = unbroken(rugged, REALS, **with_model(model), stop=Stop(evaluations=call - 1))
    assert (caught.value.result.nfev, caught.value.result.fun) == (call - 1, so_far.fun)
    result = go_on(objective, REALS, **options)
    assert_same(result, unbroken(rugged, REALS, **options))
    assert objective.calls == result.nfev + 1 + checks()
    assert not Path("run/error.txt").exists()


@each_model
def test_ctrl_c_at_any_instant_leaves_a_run_that_resumes(model):
    options = with_model(model) | {"objective": problems.Rastrigin(), "space": REALS}

    def interrupt_soon(result):
        if not timers:
            timers.append(threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT)))
            timers[0].start()

    for delay in np.linspace(0.001, 0.02, 15):  # noqa: B007
        timers = []
        with pytest.raises(mpiga.Stopped) as caught:
            go_on(**options, stop=Stop(generations=10**9), callback=interrupt_soon)
    stop = Stop(caught.value.result.nit + 3)
    assert_same(go_on(**options, stop=stop), unbroken(**options, stop=stop))


def test_h5py_alone_reads_a_run():
    result = mpiga.maximize(rugged, SPACES["bits"], algorithm=Generational(), stop=Stop(generations=4), output="run")
    with h5py.File("run/run.h5") as file:
        job = json.loads(file.attrs["job"])
        assert (file.attrs["format_version"], file.attrs["status"]) == (2, "finished")
        assert (job["seed"], job["goal"], job["algorithm"]["mutation"]["kind"]) == (result.seed, "maximize", "bit_flip")
        assert json.loads(file.attrs["software"])["numpy"] == np.__version__
        assert file["best/fun"][()] == rugged(file["best/x"][()]) == result.fun
        np.testing.assert_array_equal(file["history/mean"], result.history["mean"])
        assert file["state/population/genes"].shape == (100, 2)
        assert file["state/population/genes"].fletcher32


def test_checkpoints_come_at_the_given_period_and_the_one_before_is_kept():
    def stored(name):
        with h5py.File(f"run/{name}.h5") as file:
            return file.attrs["nit"]

    seen = {}
    go_on(
        rugged,
        REALS,
        stop=Stop(generations=14),
        checkpoint=Checkpoint(generations=4),
        callback=lambda result: result.nit > 4 and seen.update({result.nit: (stored("previous"), stored("run"))}),
    )
    assert (seen[5], seen[8], seen[9], seen[14]) == ((0, 4), (0, 4), (4, 8), (8, 12))
    assert (stored("previous"), stored("run")) == (12, 14)


def test_the_stored_seed_is_taken():
    first = mpiga.minimize(rugged, REALS, stop=Stop(2), output="run")
    assert mpiga.minimize(rugged, REALS, stop=Stop(4), output="run", resume=True).seed == first.seed


def shifted(x, by=0):
    return rugged(x + by)


@pytest.mark.parametrize(
    ("change", "message", "acceptable"),
    [
        ({"resume": False}, "already holds a run", False),
        ({"seed": 2}, "seed was 1 and is now 2", False),
        ({"space": [(0, 1)] * 5}, "space.bounds was", False),
        ({"algorithm": Generational(50)}, "algorithm.population was 100 and is now 50", False),
        ({"model": mpiga.Islands()}, "model.kind was 'global' and is now 'islands'", False),
        (
            {"algorithm": Generational(crossover=mpiga.crossover.SBX(eta=2))},
            "crossover.eta was 15.0 and is now 2",
            True,
        ),
        ({"algorithm": Generational(elite=3)}, "elite was 1 and is now 3", True),
        ({"objective": lambda x, by: 0.0}, "the objective has changed", True),
        ({"args": (np.ones(5),)}, r"args\[0\] has changed", True),
        ({"x0": [0, 0, 2, -1, 0]}, "x0 has changed", True),
    ],
)
def test_a_changed_job_is_refused_and_the_run_left_alone(change, message, acceptable):
    job = {"objective": shifted, "space": REALS, "args": (np.zeros(5),), "stop": Stop(evaluations=250)}
    go_on(**job)
    before, changed = contents("run"), job | change | {"stop": Stop(generations=5)}
    with pytest.raises(InputError, match=message):
        go_on(**changed, accept_change=not acceptable)
    assert contents("run") == before
    if acceptable:
        assert go_on(**changed, accept_change=True).nit == 5
        with h5py.File("run/run.h5") as file:
            (accepted,) = json.loads(file.attrs["accepted_changes"])
        assert accepted["generation"] == 1
        assert re.search(message, accepted["changes"][0])


@each_model
def test_an_accepted_change_of_objective_evaluates_the_population_anew(model):
    before = go_on(shifted, REALS, **with_model(model), args=(0,), stop=Stop(generations=3))
    changed = with_model(model) | {"args": (1,), "accept_change": True}
    assert go_on(shifted, REALS, **changed, stop=Stop(evaluations=before.nfev + 7)).nfev == before.nfev + 7
    result = go_on(shifted, REALS, **changed, stop=Stop(generations=3))
    np.testing.assert_array_equal(result.population, before.population)
    assert list(result.population_fun) == [shifted(x, 1) for x in result.population]
    assert (result.fun, result.nfev, result.nit) == (result.population_fun.min(), before.nfev + 20, 3)


def test_an_accepted_change_of_operator_keeps_what_was_paid_for():
    objective, stop = Counted(), Stop(evaluations=190)
    before = go_on(objective, REALS, stop=stop)
    after = go_on(objective, REALS, stop=stop, algorithm=Generational(mutation="reset"), accept_change=True)
    assert (after.fun, after.nfev, len(objective.values)) == (before.fun, 190, 190 + checks())


def test_a_change_that_needs_other_state_is_refused():
    go_on(rugged, REALS, stop=Stop(1))
    with pytest.raises(InputError, match="other state"):
        go_on(rugged, REALS, algorithm=Generational(mutation=mpiga.mutation.Gaussian(adapt="self")), accept_change=True)


def test_a_folder_that_a_live_run_writes_is_refused():
    def intrude(result):
        with pytest.raises(InputError, match="another run is writing"):
            go_on(rugged, REALS)
        return True

    assert go_on(rugged, REALS, callback=intrude).message == "stopped by the callback"


@pytest.mark.parametrize("damage", ["truncate", "flip"])
def test_a_damaged_checkpoint_falls_back_with_a_warning(damage, caplog):
    go_on(rugged, REALS, stop=Stop(5))
    last = go_on(rugged, REALS, stop=Stop(8))
    data = bytearray(Path("run/run.h5").read_bytes())
    if damage == "flip":
        data[data.index(last.population[:50].tobytes()) + 11] ^= 1
    Path("run/run.h5").write_bytes(data[: len(data) // 2] if damage == "truncate" else data)
    whole = Path("run/previous.h5").read_bytes()
    assert_same(go_on(rugged, REALS, stop=Stop(12)), unbroken(rugged, REALS, stop=Stop(12)))
    assert "using the checkpoint before it" in caplog.text
    assert Path("run/previous.h5").read_bytes() == whole


def test_a_newer_format_is_refused():
    go_on(rugged, REALS, stop=Stop(1))
    with h5py.File("run/run.h5", "r+") as file:
        file.attrs["format_version"] = 3
    with pytest.raises(InputError, match="format version 3"):
        go_on(rugged, REALS)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_keeps_the_checkpoint_and_the_result():
    go_on(rugged, REALS, stop=Stop(2))
    before = Path("run/run.h5").read_bytes()
    Path("run/draft.h5").symlink_to("/dev/full")
    with pytest.raises(mpiga.RunError, match="No space left on device; the checkpoint before it is kept") as caught:
        go_on(rugged, REALS, stop=Stop(4))
    assert caught.value.result.nit == 4
    assert Path("run/run.h5").read_bytes() == before
    # A dataset of the draft that was left open would crash HDF5 later.
    datasets = h5py.h5f.get_obj_ids(types=h5py.h5f.OBJ_DATASET)
    assert not any(h5py.h5f.get_name(dataset).endswith(b"draft.h5") for dataset in datasets)


def test_a_run_that_the_user_has_open_is_read_and_resumed_whole():
    for generations in (2, 4):
        go_on(rugged, REALS, stop=Stop(generations))
    with h5py.File("run/run.h5"):
        assert mpiga.load("run/run.h5").nit == 4
        assert go_on(rugged, REALS, stop=Stop(1)).nit == 4


def test_a_large_population_is_read_from_its_folder(monkeypatch):
    expected = unbroken(rugged, REALS, stop=Stop(3))
    monkeypatch.setattr(memory, "_LARGE_BYTES", 100)
    assert_same(unbroken(rugged, REALS, stop=Stop(3)), expected)
    assert Path("runs/0001/run.h5").exists()
    earlier, _ = (go_on(rugged, REALS, stop=Stop(generations)) for generations in (1, 2))
    with pytest.raises(mpiga.RunError, match="has gone on"):
        _ = earlier.population
