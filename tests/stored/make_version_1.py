"""How version-1.tar.xz was made. Only release e50c411 can run this, and the archive must never be written anew.

Each job is stored finished, and killed in mid-step with a journal. expected.json has what that release read from each
finished folder, and what it found when it went on to a larger budget.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import mpiga
from mpiga.interactive.lineage import Lineage
from mpiga.run.plan import Plan

STORED_BUDGET = 45
LATER_BUDGET = 90
FATAL_CALL = 30

MODEL = """
import itertools, os, time
import numpy as np

numbers = itertools.count(1)

def loss(x):
    if next(numbers) == int(os.environ.get("FATAL_CALL", 0)):
        os.kill(os.getpid(), 9)
    with open(os.environ["CALLS"], "a") as file:
        print(np.asarray(x).tobytes().hex(), file=file)
    time.sleep(0.003)
    return float(np.sum((x - 0.3) ** 2 * np.arange(1, len(x) + 1)))

def noisy(x, rng):
    return loss(x) + rng.random()

def fragile(x):
    return loss(x) / int(x[0] < 0.5)

def two(x):
    return loss(x), float(x[0] - x[1])

def specified(x):
    return loss(x), 0.5 - x[0], x[1]

def inside(x):
    return [0.5 - x[0], x[1]]

def shift(x, rng):
    return x + 0.1 * rng.normal(size=len(x))
"""
SOLVER = """#!/bin/sh
[ "$(wc -l < "$CALLS")" = "$((${FATAL_CALL:-0} - 1))" ] && kill -9 $PPID && exit
echo "$1" >> "$CALLS"
sleep 0.003
cat input
"""
SCRIPT = """
import json, sys
import mpiga, model

def scaled(x, factor, table):
    return factor * model.loss(x) + table["offset"]

result = mpiga.minimize(
    scaled, [(-1, 1)] * 3, args=(2, {"offset": 1.5}), constraints=model.inside, algorithm=mpiga.DE(8), seed=1,
    stop=mpiga.Stop(evaluations=int(sys.argv[2])), checkpoint=mpiga.Checkpoint(generations=2), output=sys.argv[1],
    resume=True,
)
print(json.dumps(result.summary()))
"""
REALS = 'space = { kind = "reals", size = 3, bounds = [-1, 1] }'
BITS = 'space = { kind = "bits", size = 20 }'
LOSS = 'problem.objective = "model.py:loss"'


def job(*lines, kind="generational", space=REALS, problem=LOSS, population=8):
    algorithm = f'algorithm.kind = "{kind}"\nalgorithm.population = {population}'
    return "\n".join(["seed = 1", problem, space, algorithm, "checkpoint.generations = 2", *lines, ""])


def objective(name, more=""):
    return f'problem = {{ objective = "model.py:{name}"{more} }}'


FOR_BITS = ("canonical", "chc", "climber", "gomea", "pbil")
FOR_REALS = ("cma_es", "coordinate_search", "de", "ep", "g3", "generational", "genitor", "portfolio", "steady_state")
JOBS = {
    **{kind: job(kind=kind, space=BITS) for kind in FOR_BITS},
    **{kind: job(kind=kind) for kind in FOR_REALS},
    "es": job("algorithm.children = 8", kind="es", population=3),
    "nsga2": job(kind="nsga2", problem=objective("two", ', objectives = ["a", "b"]')),
    "eax": job(kind="eax", space="", problem='problem.file = "cities.csv"'),
    "islands": job('model = { kind = "islands", count = 3, interval = 1 }', population=3),
    "late-migrants": job('model = { kind = "islands", count = 3, interval = 1, asynchronous = true }', population=3),
    "cellular": job('model = { kind = "cellular", shape = [3, 3] }', population=9),
    "cooperative": job('model = { kind = "cooperative", groups = 3 }', population=3),
    "sharded": job("model.sharded = true"),
    "asynchronous": job("model.asynchronous = true", kind="steady_state"),
    "noise": job(problem=objective("noisy", ", noisy = true, repeats = 2, final_repeats = 2, finalists = 2")),
    "failures": job(problem=objective("fragile", ', on_failure = "rank_last"')),
    "constraint-function": job(problem=objective("loss", ', constraints = "model.py:inside"')),
    "returned-constraints": job(problem=objective("specified", ", constraints = 2")),
    "local-search": job('algorithm.local_search = { kind = "bit_climber", evaluations = 3 }', space=BITS, population=4),
    "own-operator": job('algorithm.mutation = "model.py:shift"'),
    "command": job(problem='problem = { command = ["./solver", "{{x0}}"], templates = { input = "input.in" } }'),
}


def python(*arguments, **environment):
    Path("calls").write_text("")
    environment |= {"CALLS": str(Path("calls").absolute()), "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run([sys.executable, *arguments], env=os.environ | environment, capture_output=True, text=True)


def run(name, folder, budget, **environment):
    if name == "python":
        return python("script.py", folder, str(budget), **environment)
    options = ["-o", folder, "--resume", "--json", "--set", f"stop.evaluations={budget}"]
    return python("-m", "mpiga", "run", f"{name}.toml", *options, **environment)


def store(name):
    done = run(name, f"finished/{name}", STORED_BUDGET)
    assert done.returncode == 0, done.stderr
    result = mpiga.load(f"finished/{name}")
    tables = {
        title: {key: column.tolist() for key, column in result.table(title).items()}
        for title in ("history", "population", "evaluations")
    }
    expected = {"stored": result.summary(), "tables": tables}
    expected["later"] = json.loads(run(name, f"scratch/{name}", LATER_BUDGET).stdout)
    if name != "eax":  # Its objective is compiled, so it has no journal.
        run(name, f"killed/{name}", LATER_BUDGET, FATAL_CALL=str(FATAL_CALL))
        expected["calls before the kill"] = Path("calls").read_text().split()
    return expected


def store_interactive():
    plan = Plan.of(space=[(0, 1)] * 3, algorithm={"kind": "generational", "population": 12}, seed=1)
    lineage = Lineage(plan, plan.space.blank(0), Path("interactive"), resume=False)
    lineage.add(lineage.genes[::-1] / 2)
    lineage.close()
    return lineage.genes.tolist()


def main():
    archive = Path(__file__).with_name("version-1.tar.xz").absolute()
    os.chdir(tempfile.mkdtemp(prefix="stored-", dir="/tmp"))
    files = {"model.py": MODEL, "solver": SOLVER, "script.py": SCRIPT, "input.in": "{{x1}}\n"}
    files["cities.csv"] = "x,y\n" + "".join(f"{i * 37 % 101},{i * i % 89}\n" for i in range(40))
    files["study.toml"] = job("stop.evaluations = 20", "sweep = { seeds = 2, grid.algorithm.elite = [1, 2] }")
    for name, text in (files | {f"{name}.toml": text for name, text in JOBS.items()}).items():
        Path(name).write_text(text)
    Path("solver").chmod(0o755)
    expected = {"runs": {name: store(name) for name in (*JOBS, "python")}, "interactive": store_interactive()}
    run("generational", "killed-early", LATER_BUDGET, FATAL_CALL="6")
    python("-m", "mpiga", "sweep", "study.toml", "-o", "study")
    expected["study"] = json.loads(python("-m", "mpiga", "show", "study", "--json").stdout)
    Path("expected.json").write_text(json.dumps(expected))
    shutil.rmtree("scratch")
    Path("calls").unlink()
    with tarfile.open(archive, "w:xz") as file:
        file.add(".")


if __name__ == "__main__":
    main()
