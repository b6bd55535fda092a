"""The documented table of which algorithm runs with which space, model and aim. A new refusal fails here."""

import re

import numpy as np
import pytest
from helpers import MORE_SPACES, ROOT, SHARDED, SPACES, TOURS, Counted, accepts

import mpiga
from mpiga import Stop
from mpiga.job.catalog import FAMILIES

SECTION = (ROOT / "docs/algorithms.md").read_text().partition("## What runs with what")[2].partition("\n## ")[0]
TABLE = {kind: cells.split(" | ") for kind, cells in re.findall(r"^\| `(\w+)` \| (.*) \|$", SECTION, re.MULTILINE)}
ASYNCHRONOUS = mpiga.Global(asynchronous=True)
COLUMNS = [
    *({"model": model} for model in (ASYNCHRONOUS, SHARDED, "cellular", "cooperative")),
    {"constraints": 1},
    {"objectives": 2},
]
ASYNCHRONOUS_KINDS = [kind for kind, cells in TABLE.items() if cells[1] == "yes" and cells[-1] != "only"]
TSP = TOURS["symmetric"]
NAMED_SPACES = {
    "reals": [SPACES["reals"], MORE_SPACES["parameters"]],
    "bits": [SPACES["bits"], MORE_SPACES["binary_coded"]],
    "tagged bits": [MORE_SPACES["tagged_bits"]],
    "integers": [SPACES["integers"]],
    "permutations": [TSP.space],
}


def spaces_of(kind):
    return list(NAMED_SPACES) if TABLE[kind][0] == "any" else TABLE[kind][0].split(", ")


def test_the_table_has_every_algorithm():
    assert TABLE.keys() == FAMILIES["algorithm"][0].kinds.keys()


@pytest.mark.parametrize("kind", TABLE)
def test_each_cell_is_true(kind):
    settings = {"algorithm": kind, "objective": TSP if kind == "eax" else None}
    settings |= {"objectives": 2} if TABLE[kind][-1] == "only" else {}
    for name, spaces in NAMED_SPACES.items():
        for space in spaces:
            assert accepts(space=space, **settings) == (name in spaces_of(kind)), space.kind
    settings["space"] = NAMED_SPACES[spaces_of(kind)[0]][0]
    assert accepts(model="islands", **settings)
    cells = ["yes" if accepts(**settings | column) else "no" for column in COLUMNS]
    if not accepts(**settings | {"objectives": None}):
        cells[-1] = "only"
    assert cells == TABLE[kind][1:]


@pytest.mark.parametrize("out", [1, 24])
@pytest.mark.parametrize("kind", ASYNCHRONOUS_KINDS)
def test_each_asynchronous_algorithm_beats_random_search_with_results_out_of_order(kind, out):
    """Of 4,000 random points, the best is above 0.2 on the reals, and has more than 10 ones, with near certainty."""
    is_real = "reals" in spaces_of(kind)
    space = mpiga.Reals((-1, 1), 10) if is_real else mpiga.Bits(60)
    population = 100 if kind == "g3" else 20  # A small population of G3 collapses, in synchronous runs too.
    optimizer = mpiga.Optimizer(space, algorithm={"kind": kind, "population": population}, model=ASYNCHRONOUS, seed=1)
    rng = np.random.default_rng(0)
    running = list(zip(*optimizer.ask(out), strict=True))
    for _ in range(4000):
        number, x = running.pop(rng.integers(out))
        optimizer.tell(number, float(x @ x))
        running += zip(*optimizer.ask(1), strict=True)
    assert optimizer.result.nfev == 4000
    assert optimizer.result.fun < (0.1 if is_real else 10)


@pytest.mark.parametrize("kind", ASYNCHRONOUS_KINDS)
def test_each_asynchronous_algorithm_resumes_within_a_step_and_wastes_nothing(kind):
    space = NAMED_SPACES[spaces_of(kind)[0]][0]
    objective = Counted()
    settings = {"algorithm": {"kind": kind, "population": 10}, "model": ASYNCHRONOUS, "output": "run", "resume": True}
    for budget in (4, 13, 57):
        before = len(objective.values)
        result = mpiga.minimize(objective, space, stop=Stop(evaluations=budget), seed=1, **settings)
        assert result.nfev == budget == len(result.table("evaluations")["evaluation"])
        assert result.fun == min(objective.values)
    assert len(objective.values) - before == 57 - 13 + 1  # The one more call checks the stored values.
    result = mpiga.minimize(objective, space, stop=Stop(generations=9), seed=1, **settings)
    assert result.nit == 9
