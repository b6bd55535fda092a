"""Schemata in real runs, through Python and through the command."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, command, each_model, rugged, run_job, with_model, write
from oracle import FITNESS

import mpiga
from mpiga import Canonical, Stop, theory

JOB = ROOT / "jobs/deceptive.toml"


@each_model
def test_the_counts_are_those_of_each_population(model):
    schemata, seen = ["1*0", "*" * 63 + "01", "1" * 70], {}

    def objective(x):
        return None if x[5] and x[6] else rugged(x)

    def look(result):
        sound = ~np.isnan(result.population_fun)
        seen[result.nit] = theory.schema_table(result.population[sound], result.population_fun[sound] + 99, schemata)

    run = mpiga.minimize(
        objective, mpiga.Bits(70), **with_model(model), track=schemata, callback=look, stop=Stop(20), seed=1
    )
    table = theory.tracked(run)
    assert len(seen) >= 2
    for generation, expected in seen.items():
        rows = table["generation"] == generation
        assert list(table["count"][rows]) == list(expected["count"])
        np.testing.assert_allclose(table["mean"][rows] + 99, expected["mean"])
    assert any("proportional" in text for text in theory.unmet_assumptions(run))
    assert (model != "global") == any("well-mixed" in text for text in theory.unmet_assumptions(run))


@pytest.mark.parametrize(("goal", "scaling", "gap"), [("maximize", "none", 1), ("minimize", "worst", 0.5)])
def test_the_bound_is_that_of_the_population_and_a_large_run_keeps_it(goal, scaling, gap):
    flip, seen = mpiga.mutation.BitFlip(rate=mpiga.schedules.Linear(0.1, 0, 5)), []
    algorithm = Canonical(50_000, selection=mpiga.selection.Roulette(scaling), mutation=flip, gap=gap)
    schemata = ["1", "1***0", "*011"]

    def look(result):
        values = result.population_fun
        table = theory.schema_table(result.population, values if scaling == "none" else values.max() - values, schemata)
        rate = 0.1 * (1 - result.nit / 5)
        for schema, count, expected in zip(schemata, table["count"], table["expected"], strict=True):
            seen.append(
                gap * theory.schema_bound(schema, count / 50_000, expected / count, "one_point", rate, length=5)
            )

    run = getattr(mpiga, goal)(
        lambda x: FITNESS[x @ [16, 8, 4, 2, 1]],
        mpiga.Bits(5),
        batch=True,
        algorithm=algorithm,
        track=schemata,
        callback=look,
        stop=Stop(5),
        seed=1,
        output="run",
    )
    table = theory.tracked("run")
    np.testing.assert_equal(table, theory.tracked(run))
    np.testing.assert_allclose(table["bound"], seen)
    np.testing.assert_allclose(theory.last_schemata("run")["bound"], table["bound"][-3:] * 50_000)
    np.testing.assert_allclose(theory.last_schemata("run")["mean"], table["mean"][-3:])
    assert (table["share"][3:] > table["bound"][:-3]).all()
    assert not theory.unmet_assumptions(run)


def test_a_stored_runs_code_is_not_run_and_its_schemata_cannot_change():
    write("own.py", "open('imported', 'w').close()\ndef rate(t):\n    return 0.1")
    keywords = {"algorithm": Canonical(8, mutation={"kind": "bit_flip", "rate": "own.py:rate"}), "output": "run"}
    mpiga.maximize(sum, mpiga.Bits(5), track="1", stop=Stop(2), **keywords)
    Path("imported").unlink()
    done = command("theory", "tracked", "run")
    assert "bit flips at one rate" in done.stderr
    assert not Path("imported").exists()
    with pytest.raises(mpiga.InputError, match="track was"):
        mpiga.maximize(sum, mpiga.Bits(5), track="0", resume=True, accept_change=True, **keywords)


def test_the_trap_misleads_the_model_and_the_run_alike():
    run_job(JOB, "-o", "run")
    table = json.loads(command("theory", "predict", JOB, "--against", "run", "--format", "json").stdout)
    assert table["commonest"][-1] == "0" * 12
    assert table["optimal"][-1] < 1e-9 < table["optimal"][0]
    assert table["mean"][0] == pytest.approx(3 * (4 + 3 * 1 + 2 * 4 + 1 * 6) / 16)
    for name in ("0000", "1111"):
        np.testing.assert_allclose(table[f"run_{name}"], table[name], atol=0.02)
    assert theory.shares(mpiga.load("run").population).argmax() == 0
    rows = command("theory", "schemata", "run", "0000", "--order", 1, "--format", "csv").stdout.splitlines()
    assert len(rows) == 1 + 1 + 24
    assert rows[1].split(",")[:4] == ["0000", "4", "3", str(round(table["run_0000"][-1] * 10**5))]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("space.size=40", "needs 123,145.3 GB"),
        ("model.kind=islands", "well-mixed"),
        ("algorithm.crossover=hux", "uniform"),
    ],
)
def test_a_job_that_cannot_be_predicted(change, message):
    done = command("theory", "predict", JOB, "--set", change)
    assert (done.returncode, message in done.stderr, "Traceback" in done.stderr) == (2, True, False)
