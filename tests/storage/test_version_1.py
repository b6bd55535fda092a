"""Runs that release 0.1.0 has stored open whole, and resume to what that release found."""

import json
import shutil
import tarfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, answer, assert_same_files, calls, command, contents, facts, python, recorded, write

import mpiga
from mpiga.storage import strategy_states, version_1

ARCHIVE = ROOT / "tests/stored/version-1.tar.xz"
LATER_BUDGET = 90

with tarfile.open(ARCHIVE) as archive:
    EXPECTED = json.load(archive.extractfile("./expected.json"))
RUNS = EXPECTED["runs"]
KILLED = [name for name in RUNS if "calls before the kill" in RUNS[name]]
COMPARED = ("x", "fun", "stderr", "nfev", "nit", "failures", "violation", "final_nfev")


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("version-1")
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder)
    return folder


@pytest.fixture
def take(unpacked, monkeypatch):
    """Copies the jobs here, and one stored folder as `run`."""
    for path in filter(Path.is_file, unpacked.iterdir()):
        shutil.copy(path, path.name)
    monkeypatch.setenv("CALLS", str(write("calls", "").absolute()))
    return lambda name: shutil.copytree(unpacked / name, "run", symlinks=True)


def resume(name, **options):
    if name == "python":
        return python("script.py", "run", LATER_BUDGET, **options)
    limit = f"stop.evaluations={LATER_BUDGET}"
    return command("run", f"{name}.toml", "-o", "run", "--resume", "--json", "--set", limit, **options)


def assert_ends_as_expected(name, done):
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    compared = ["nfev"] if name == "asynchronous" else COMPARED
    for key in compared:  # Another type of processor may round the last digit otherwise.
        np.testing.assert_allclose(np.array(found[key], float), np.array(RUNS[name]["later"][key], float), rtol=1e-9)
    assert facts("run")["format_version"] == 2
    assert not {"journal", "evaluations.log"} & {path.name for path in Path("run").iterdir()}


@pytest.mark.parametrize("name", RUNS)
def test_a_finished_run_opens_whole_and_unchanged(name, take):
    take(f"finished/{name}")
    before = contents("run")
    result = mpiga.load("run")
    added = {"constraints": {}, "margins": {}, "specifications": {}, "outputs": {}, "on_bounds": result.on_bounds}
    assert result.summary() == RUNS[name]["stored"] | added
    for title, columns in RUNS[name]["tables"].items():
        table = result.table(title)
        np.testing.assert_equal({key: table[key].tolist() for key in columns}, columns)
    assert contents("run") == before


@pytest.mark.parametrize("name", RUNS)
def test_a_finished_run_goes_on_with_its_algorithm(name, take):
    take(f"finished/{name}")
    assert_ends_as_expected(name, resume(name))
    stored = RUNS[name]["tables"]["evaluations"]
    table = mpiga.load("run").table("evaluations")
    np.testing.assert_equal({key: table[key][: len(column)].tolist() for key, column in stored.items()}, stored)


@pytest.mark.parametrize("name", KILLED)
def test_a_killed_run_resumes_and_repeats_nothing(name, take):
    take(f"killed/{name}")
    assert_ends_as_expected(name, resume(name, ranks=1 + (name in ("islands", "cellular", "asynchronous"))))
    purposes = recorded("run")
    later = RUNS[name]["later"]
    needed = (later["nfev"] + later["final_nfev"]) * (2 if name == "noise" else 1)
    made = len(RUNS[name]["calls before the kill"]) + len(calls("calls"))
    assert made == needed + purposes["check"] + purposes["control"]


def test_a_run_that_was_killed_before_its_first_checkpoint_resumes(take):
    take("killed-early")
    assert mpiga.load("run").nfev == 5
    assert_ends_as_expected("generational", resume("generational"))
    assert recorded("run") == Counter(search=LATER_BUDGET, check=1)


DYING = """
import os, sys

left = int(sys.argv.pop(1))

def count_down(event, arguments):
    global left
    is_change = event in ("os.rename", "os.remove", "os.mkdir", "os.link", "os.rmdir")
    is_change |= event == "open" and bool(arguments[2] & (os.O_WRONLY | os.O_RDWR))
    if is_change and "/run/" in os.path.abspath(str(arguments[0])):
        left -= 1
        if not left:
            os._exit(9)

sys.addaudithook(count_down)
from mpiga.cli import main
main()
"""


def test_a_kill_at_any_change_of_a_file_leaves_a_run_that_resumes(take):
    """Each session dies one change later than the one before, from the folder as that release left it."""
    write("dying.py", DYING)
    options = ["run", "generational.toml", "-o", "run", "--resume", "--set", f"stop.evaluations={LATER_BUDGET}"]
    for change in range(1, 11):
        take("killed/generational")
        assert python("dying.py", change, *options).returncode == 9
        assert mpiga.load("run").nfev >= len(RUNS["generational"]["calls before the kill"])
        assert_ends_as_expected("generational", resume("generational"))
        assert recorded("run")["search"] == LATER_BUDGET
        shutil.rmtree("run")


def test_an_interactive_run_opens(take):
    take("interactive")
    assert mpiga.load("run").population.tolist() == EXPECTED["interactive"]


def test_a_study_opens_and_keeps_its_runs(take):
    Path(take("study")).rename("study")
    assert json.loads(command("show", "study", "--json").stdout) == EXPECTED["study"]
    done = command("sweep", "study.toml", "-o", "study", "--set", "sweep.seeds=3")
    assert done.returncode == 0, done.stderr
    assert len(list(Path("study").rglob("run.h5"))) == 6


@pytest.mark.parametrize("name", ["islands", "front"])
def test_a_run_from_before_the_release_opens_and_resumes(name):
    """The folders in tests/stored must never be written anew."""
    shutil.copytree(ROOT / "tests/stored/version-1", "old")
    run = ["run", f"old/{name}.toml", "--json", "--resume"]
    shown = answer(command("show", f"old/{name}", "--json"))
    again = answer(command(*run, "-o", f"old/{name}"))
    assert (shown["x"], shown["fun"], shown["nfev"]) == (again["x"], again["fun"], 103)
    for path in (f"old/{name}", "whole"):
        assert answer(command(*run, "-o", path, "--set", "stop.evaluations=300"))["nfev"] == 300
    assert_same_files(f"old/{name}", "whole", ignored="hypervolume")
    if name == "front":  # Its first front was not stored, so it is measured from the resume on.
        assert np.flatnonzero(mpiga.load("old/front").history["hypervolume"] > 0).tolist() == [10, 20]


def test_each_island_takes_only_the_state_of_its_own_algorithm():
    """Version 1 gave every array a row for every island."""
    windows = [mpiga.Generational(selection=mpiga.selection.Roulette(scaling="window", window=size)) for size in (3, 5)]
    job = {"algorithm": [algorithm.describe() for algorithm in (mpiga.CHC(), *windows, mpiga.DE())]}
    arrays = {"threshold": np.arange(4.0), "worst_of_3": np.ones((4, 3)), "worst_of_5": np.ones((4, 5))}
    state = {"islands": arrays, "record": {"evaluations": 0, "improvements": {"fun": []}}}
    version_1.upgrade_state(state, job)
    names = {island: list(own) for island, own in strategy_states.by_island(state["strategies"], range(4)).items()}
    assert names == {0: ["threshold"], 1: ["worst_of_3"], 2: ["worst_of_5"]}
