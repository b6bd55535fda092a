"""The record of evaluations: its files, and what a run puts into it."""

import contextlib
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
from helpers import SPACES, Counted, each_model, rugged, with_model
from hypothesis import given
from hypothesis import strategies as st

import mpiga
from mpiga import Generational, Stop
from mpiga.run import run_folder
from mpiga.storage.logs import LogReader, LogWriter, log_paths
from mpiga.storage.rows import Layout, row_type

LAYOUT = Layout(1, "<f8", 2)
counts = st.lists(st.integers(0, 50), min_size=1, max_size=30)


def costly(function):
    def slow(x):
        time.sleep(0.003)
        return function(x)

    return slow


def written(folder, before):
    (folder / "record").mkdir()
    rows = np.zeros(len(before), row_type(LAYOUT))
    rows["before"] = before
    rows["slot"] = np.arange(len(before))
    with contextlib.closing(LogWriter(folder, "test", LAYOUT)) as writer:
        for row in rows:
            writer.add(int(row["before"]), row.tobytes())
        writer.flush()
    (path,) = log_paths(folder)
    return path


@given(before=counts, data=st.data())
def test_a_log_that_is_cut_or_damaged_loses_only_those_rows(tmp_path_factory, before, data):
    path = written(tmp_path_factory.mktemp("log"), before)
    size = row_type(LAYOUT).itemsize + 8 + 4
    text = bytearray(path.read_bytes())
    start = len(text) - size * len(before)
    flipped = data.draw(st.integers(start, len(text) - 1))
    end = data.draw(st.integers(start, len(text)))
    text[flipped] ^= 1
    path.write_bytes(text[:end])
    expected = [row for row in range((end - start) // size) if row != (flipped - start) // size]
    assert LogReader(path).read(0, len(before))["slot"].tolist() == expected


@given(before=counts, wanted=st.integers(0, 51))
def test_bisection_finds_the_first_row_that_a_checkpoint_lacks(tmp_path_factory, before, wanted):
    reader = LogReader(written(tmp_path_factory.mktemp("log"), before))
    assert reader.first_since(wanted) == next((row for row, count in enumerate(before) if count >= wanted), len(before))


@each_model
def test_every_costly_evaluation_has_its_row(model):
    objective = Counted(costly(rugged))
    result = mpiga.minimize(objective, SPACES["reals"], **with_model(model), stop=Stop(evaluations=50), output="run")
    table = result.table("evaluations")
    assert table["evaluation"].tolist() == list(range(1, 51))
    assert sorted(table["fun"]) == sorted(objective.values)
    assert [rugged(x) for x in np.column_stack([table[f"x{gene}"] for gene in range(5)])] == table["fun"].tolist()
    assert table["seconds"].min() >= 0.003


def test_long_genomes_are_all_recorded():
    options = {"algorithm": Generational(), "stop": Stop(evaluations=200), "output": "run"}
    mpiga.minimize(costly(np.sum), [(-1, 1)] * 2000, **options)
    assert mpiga.load("run").table("evaluations")["evaluation"].tolist() == list(range(1, 201))


def test_a_cheap_objective_is_sampled():
    options = {"algorithm": Generational(1000), "stop": Stop(300), "output": "run"}
    result = mpiga.minimize(mpiga.problems.Sphere(), [(-1, 1)] * 100, **options)
    assert 0 < len(result.table("evaluations")["fun"]) < result.nfev / 2


def test_each_constraint_is_kept_by_itself():
    options = {"constraints": lambda x: [x[0] - 0.5, 0.2 - x[1]], "stop": Stop(evaluations=30), "output": "run"}
    table = mpiga.minimize(costly(sum), [(0, 1)] * 2, **options).table("evaluations")
    first, second = table["g0_0"], table["g0_1"]
    np.testing.assert_array_equal(first, table["x0"] - 0.5)
    np.testing.assert_array_equal(second, 0.2 - table["x1"])
    np.testing.assert_array_equal(table["violation"], np.maximum(first, 0) + np.maximum(second, 0))


def test_a_failure_is_recorded_with_its_cause():
    options = {"algorithm": Generational(2), "x0": [[1], [0]], "stop": Stop(0), "output": "run"}
    result = mpiga.minimize(costly(lambda x: 1 / int(x[0])), [(0, 1)], on_failure="rank_last", **options)
    table = result.table("evaluations")
    assert table["outcome"].tolist() == ["success", "failure"]
    assert table["cause"][1].startswith("ZeroDivisionError: division by zero")


def test_a_finished_record_is_one_file_that_h5py_alone_reads():
    objective = Counted(costly(rugged))
    for budget in (10, 30):
        mpiga.minimize(objective, SPACES["reals"], stop=Stop(evaluations=budget), output="run", resume=True)
    assert not Path("run/record").exists()
    with h5py.File("run/record.h5") as file:
        rows = file["evaluations"]
        assert sorted(rows["values"][:, 0]) == sorted(objective.values)
        assert [rugged(x) for x in rows["genes"]] == rows["values"][:, 0].tolist()


def test_the_cache_is_filled_from_the_record():
    objective = Counted(costly(rugged))
    options = {"algorithm": Generational(40), "cache": True, "seed": 1, "output": "run", "resume": True}
    for generations in (3, 9):
        mpiga.minimize(objective, mpiga.Bits(3), stop=Stop(generations), **options)
    assert len(objective.values) == 2**3


def test_a_short_call_that_names_no_folder_leaves_none():
    seen = []
    options = {"algorithm": Generational(3), "stop": Stop(1)}
    result = mpiga.minimize(costly(sum), [(0, 1)], **options, callback=lambda _: seen.append(Path("runs").exists()))
    assert seen == [True, True]
    assert not Path("runs").exists()
    assert (result.output, len(result.table("evaluations")["fun"])) == (None, result.nfev)


def test_a_long_call_that_names_no_folder_keeps_one(monkeypatch, caplog):
    monkeypatch.setattr(run_folder, "PROVISIONAL_SECONDS", 0.005)
    result = mpiga.minimize(costly(sum), [(0, 1)], algorithm=Generational(3), stop=Stop(2))
    assert "saving this run in runs/0001" in caplog.text
    assert len(mpiga.load("runs/0001").table("evaluations")["fun"]) == result.nfev


def test_output_false_writes_nothing():
    def look(_):
        assert not list(Path().iterdir())

    mpiga.minimize(costly(sum), [(0, 1)], algorithm=Generational(3), stop=Stop(1), output=False, callback=look)


def test_a_damaged_pack_is_named():
    mpiga.minimize(costly(sum), [(0, 1)], stop=Stop(evaluations=5), output="run")
    Path("run/record.h5").write_bytes(Path("run/record.h5").read_bytes()[:200])
    with pytest.raises(mpiga.InputError, match=r"record\.h5 cannot be read"):
        mpiga.load("run").table("evaluations")
