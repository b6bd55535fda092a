"""Loading, exporting, seeding from a sheet, watching and launching."""

import json
import signal
import time
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from helpers import (
    MORE_SPACES,
    NAPPING,
    SPACES,
    Counted,
    assert_same,
    each_model,
    rugged,
    two_objectives,
    wait_until,
    with_model,
    write,
    write_job,
)
from hypothesis import given
from hypothesis import strategies as st

import mpiga
from mpiga import Stop
from mpiga.api.status import status_of
from mpiga.cli.export import export
from mpiga.core.spreadsheets import read_csv, write_csv

EVERY_SPACE = SPACES | MORE_SPACES
AWKWARD = {"<script>": (0, 1), "fun": {"low": 1, "high": 9, "integer": True}, "how": ["=1+1", "-é", "a,b", True]}


@pytest.mark.parametrize("space", EVERY_SPACE.values(), ids=EVERY_SPACE)
def test_a_loaded_result_is_the_same_and_its_export_seeds_a_run(space):
    result = mpiga.minimize(rugged, space, stop=Stop(evaluations=103), output="run", seed=1)
    assert_same(mpiga.load("run"), result)
    export(Path("run"), None, None, "csv")
    again = mpiga.minimize(rugged, space, algorithm=result_kind(space), x0="run/export/population.csv", stop=Stop(0))
    np.testing.assert_allclose(again.population_fun, result.population_fun, atol=1e-9)


def result_kind(space):
    return "generational" if space.kind == "tagged_bits" else None


def test_a_front_loads_and_has_flat_tables():
    result = mpiga.minimize(
        two_objectives, SPACES["reals"], objectives=["a", "b"], constraints=lambda x: x[0], stop=Stop(3), output="run"
    )
    assert_same(loaded := mpiga.load("run"), result)
    titles = ["generation", "evaluations", "failures", "mean_a", "mean_b", "hypervolume"]
    assert list(pd.DataFrame(loaded.table("history"))) == titles
    assert list(pd.DataFrame(loaded.table("evaluations")))[6:10] == ["x4", "a", "b", "violation"]
    np.testing.assert_array_equal(pd.DataFrame(loaded.table("front"))[["a", "b"]], result.fun)
    with pytest.raises(mpiga.InputError, match="did you mean 'history'"):
        loaded.table("histroy")


@each_model
def test_the_record_has_each_evaluation_once_and_snapshots_hide_the_breaks(model):
    objective, options = Counted(), with_model(model) | {"space": SPACES["reals"], "seed": 1}
    for budget in (7, 103, 104, 300):
        result = mpiga.minimize(objective, **options, stop=Stop(evaluations=budget), output="run", resume=True)
        table = pd.DataFrame(result.table("evaluations"))
        assert list(table["evaluation"]) == list(range(1, budget + 1))
        assert sorted(result.table("record")["fun"]) == sorted(objective.values)
    assert list(table["fun"]) == [rugged(x) for x in table.loc[:, "x0":"x4"].to_numpy()]
    mpiga.minimize(rugged, **options, stop=Stop(evaluations=300), output="whole")
    with h5py.File("run/run.h5") as parts, h5py.File("whole/run.h5") as whole:
        np.testing.assert_equal(
            *({name: data[()] for name, data in file["snapshots"].items()} for file in (parts, whole))
        )


@pytest.mark.parametrize(("name", "expected"), [("bits", 1 / 2), ("permutation", 1 - 2 / 10)])
def test_the_diversity_of_random_genomes(name, expected):
    mpiga.minimize(rugged, SPACES[name], algorithm=mpiga.Generational(), stop=Stop(0), output="run", seed=1)
    with h5py.File("run/run.h5") as file:
        assert file["snapshots/diversity"][0] == pytest.approx(expected, abs=0.08)


def test_text_stays_text_and_an_edited_export_is_kept():
    result = mpiga.minimize(lambda p: p["<script>"], AWKWARD, stop=Stop(0), output="run", seed=1)
    export(Path("run"), None, None, "csv")
    text = (path := Path("run/export/population.csv")).read_text(encoding="utf-8-sig")
    assert text.startswith("<script>,fun,how,fun_\n")
    assert (",'=1+1," in text, ",=1+1" in text) == (True, False)
    again = mpiga.minimize(lambda p: 0, AWKWARD, x0=path, stop=Stop(0))
    np.testing.assert_equal(again.population, result.population)
    export(Path("run"), None, None, "json")
    assert json.loads(Path("run/export-2/population.json").read_text())["how"] == list(result.population["how"])
    with pytest.raises(mpiga.InputError, match="File exists"):
        export(Path("run"), "population", Path("run/export"), "csv")


@given(st.text(st.sampled_from("=+-@'\"a,;\n"), min_size=1, max_size=4).map(lambda text: f"{text}z"))
def test_any_text_comes_back_and_is_no_formula(text):
    with Path("a.csv").open("w", newline="") as file:
        write_csv({"a": np.array([text, "b"]), "b": np.array([-1, 2])}, file)
    assert read_csv(Path("a.csv"))[0][1][1] in ((text, "-1"), (text.strip(), "-1"))
    assert not pd.read_csv("a.csv")["a"][0].startswith(tuple("=+-@"))


@pytest.mark.parametrize(
    "text",
    [
        "x0,x1\n0.5,-1\n2,3",
        "\ufeffX1;note;X0\r\n-1;good;0,5\r\n\r\n;;\r\n3;;2\r\n",
        "My best points,\n\nx0, x1\n0.5, -1\n2.0, 3e0\n",
        "sep=;\nx0;x1\n0.5;-1\n2;3",
        "0.5\t-1\n2\t3\n",
        '"x0","x1"\n"0.5","-1"\n"2","3"',
    ],
)
def test_sheets_as_people_save_them(text):
    Path("a.csv").write_bytes(text.encode())
    assert mpiga.minimize(sum, [(-5, 5)] * 2, x0="a.csv", stop=Stop(0)).population[:2].tolist() == [[0.5, -1], [2, 3]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x0,y\n1,2", "line 1: there is no column named 'x1'"),
        ("x0,x1\n1,2\n1,", "line 3: x1 should be a number"),
        ("x0,x1\n1,9", r"line 2: the point is outside the space: gene 1 is 9"),
        ("x0,x1\n0,5,1,5", "line 2: there are more cells than titles"),
        ("x0;x1\n0,5;1.000", "has both 0,5 on line 2 and 1.000"),
        ("1,2,3", "needs a row of titles"),
        ("x0,x1", "holds no points"),
    ],
)
def test_bad_sheets(text, message):
    with pytest.raises(mpiga.InputError, match=message):
        mpiga.minimize(sum, [(-5, 5)] * 2, x0=write("a.csv", text))


def test_a_launched_run_can_be_watched_stopped_resumed_and_followed(monkeypatch, capsys):
    monkeypatch.setenv("NAP", "0.01")
    write("model.py", NAPPING)
    run = mpiga.launch(write_job(generations=10**4), ranks=2, settings={"checkpoint": {"generations": 1}})
    try:
        wait_until(lambda: (run.folder / "run.h5").exists() and run.status()["nit"] > 5)
        status = run.status()
    finally:
        stopped = run.stop()
    assert (status["status"], status["ranks"], run.status()["status"]) == ("running", 2, "stopped")
    assert status["seconds_left"] > 10**4 * 11 * 0.01 / 2 * 0.9
    assert status["time"]["evaluating"] * 2 * status["seconds"] > 0.8 * status["nfev"] * 0.01
    more = {"stop.generations": stopped.nit + 25, "checkpoint.generations": 1}
    assert mpiga.launch("job.toml", output=run.folder, resume=True, settings=more).follow().nit == stopped.nit + 25
    assert "of the nearest limit" in capsys.readouterr().out
    with pytest.raises(mpiga.InputError, match="cannot read absent"):
        mpiga.launch("absent.toml").wait()


def test_a_killed_run_is_not_shown_as_running():
    write("model.py", NAPPING)
    run = mpiga.launch(write_job(generations=10**9))
    wait_until((run.folder / "run.h5").exists)
    run._process.send_signal(signal.SIGKILL)
    wait_until(lambda: time.sleep(0.05) or not run.is_running)
    assert status_of(run.folder)["status"] == "killed"
