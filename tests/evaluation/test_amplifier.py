"""The example that sizes an amplifier with ngspice."""

import math
import os
import re
import shutil
from pathlib import Path

import pytest
from helpers import ROOT, answer, command, program, write

import mpiga

EXAMPLE = ROOT / "jobs/amplifier"
# Long, narrow channels keep every transistor well above its threshold, where the square law holds.
TEXTBOOK = {"w_input": 2, "w_mirror": 4, "w_tail": 4, "w_output": 40, "w_sink": 20, "length": 3, "c_miller": 10}
# This is near the optimum that SciPy's SLSQP finds, with more current so that it is clear of the limits.
FEASIBLE = {
    "w_input": 19,
    "w_mirror": 3,
    "w_tail": 5.4,
    "w_output": 290,
    "w_sink": 48,
    "length": 0.38,
    "c_miller": 1,
}


@pytest.fixture(autouse=True)
def ngspice():
    if not shutil.which("ngspice"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs ngspice on the PATH")


def by_hand(sizes):
    """What ngspice prints for a netlist that is filled in and read without mpiga."""
    text = (EXAMPLE / "amplifier.cir.in").read_text()
    for name, size in sizes.items():
        text = text.replace("{{" + name + "}}", repr(size))
    done = program("ngspice", "-b", "-n", write("by_hand.cir", text))
    assert done.returncode == 0, done.stderr
    return {name: float(value) for name, value in re.findall(r"^(\w+) *= *(\S+)$", done.stdout, re.MULTILINE)}


def meets_the_specifications(measured):
    return measured["gain"] >= 75 and measured["bandwidth"] >= 2e7 and measured["phase_margin"] >= 60


def run_from(*designs):
    """A short run of the job, with these designs among its first points."""
    lines = [designs[0].keys(), *(design.values() for design in designs)]
    points = write("x0.csv", "".join(",".join(map(str, line)) + "\n" for line in lines)).absolute()
    changes = "--set", f"x0={points}", "--set", "stop.evaluations=32"
    return answer(command("run", EXAMPLE / "job.toml", *changes, "-o", "run", "--json"))


def test_the_circuit_follows_the_square_law():
    length, miller, load, bias = TEXTBOOK["length"], TEXTBOOK["c_miller"] * 1e-12, 5e-12, 5e-6
    tail, sink = (bias * TEXTBOOK[name] / 2 for name in ("w_tail", "w_sink"))
    gm_input = math.sqrt(2 * 140e-6 * TEXTBOOK["w_input"] / length * tail / 2)
    gm_output = math.sqrt(2 * 50e-6 * TEXTBOOK["w_output"] / length * sink)
    lambdas = 1 / (20 * length) + 1 / (15 * length)
    gain = gm_input / (lambdas * tail / 2) * gm_output / (lambdas * sink)
    unity, second_pole, zero = gm_input / miller, gm_output / load, gm_output / miller
    margin = 90 - math.degrees(math.atan(unity / second_pole) + math.atan(unity / zero))
    # The formulas leave out the transistors' own capacitances, and a few percent of current from the Early effect.
    assert by_hand(TEXTBOOK) == {
        "power": pytest.approx(3.3 * (bias + tail + sink), rel=0.02),
        "gain": pytest.approx(20 * math.log10(gain), abs=0.7),
        "bandwidth": pytest.approx(unity / (2 * math.pi), rel=0.04),
        "phase_margin": pytest.approx(margin, abs=1),
    }


def test_the_job_returns_a_design_that_ngspice_confirms():
    # The textbook design takes less power but is too slow, so it wins only if the specifications are ignored.
    slow, start = by_hand(TEXTBOOK), by_hand(FEASIBLE)
    assert slow["power"] < start["power"]
    assert (meets_the_specifications(slow), meets_the_specifications(start)) == (False, True)
    result = run_from(TEXTBOOK, FEASIBLE)
    measured = by_hand(result["x"])
    assert meets_the_specifications(measured)
    assert result["violation"] == 0
    assert result["fun"] == measured["power"] <= start["power"]
    record = mpiga.load("run").table("record")
    best = record["power"].tolist().index(result["fun"])
    assert {name: record[name][best] for name in measured} == measured


def test_a_design_with_no_unity_crossing_fails_and_the_run_goes_on():
    # The narrow mirror cannot carry the tail's current, so the first stage has no gain.
    saturated = FEASIBLE | {"w_input": 150, "w_mirror": 1, "w_tail": 180, "length": 2}
    assert by_hand(saturated)["gain"] < 0
    assert run_from(saturated, FEASIBLE)["violation"] == 0
    (folder,) = (
        path.parent for path in Path("run/failures").glob("*/amplifier.cir") if "w_tail=180" in path.read_text()
    )
    assert "bandwidth" in (folder / "cause.txt").read_text()
