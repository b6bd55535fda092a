"""The amplifier job beside pycma and Optuna, with the same number of ngspice runs for each.

python tools/bench/amplifier.py [mpiga] [pycma] [optuna]
"""

import contextlib
import functools
import json
import math
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import numpy as np
import ours
from tables import header, row

JOB = Path(__file__).parents[2] / "jobs/amplifier/job.toml"
SETTINGS = tomllib.loads(JOB.read_text(encoding="utf-8"))
PROBLEM, SIZES, RUNS = SETTINGS["problem"], SETTINGS["space"]["parameters"], SETTINGS["stop"]["evaluations"]
LEAST = {name: float(limit.removeprefix(">=")) for name, limit in PROBLEM["constraints"].items()}
SEEDS = range(11, 21)
# The peers would learn nothing from a NaN, so a failure counts as 10 mW and as far from every specification.
FAILED = 10.0, dict.fromkeys(LEAST, 3.0)


class BudgetSpent(Exception):
    pass


class Simulator:
    """Runs the job's netlist for a peer, and keeps the least power of a feasible design."""

    def __init__(self, folder):
        ((name, template),) = PROBLEM["templates"].items()
        self._netlist, self._template = Path(folder, name), JOB.with_name(template).read_text(encoding="utf-8")
        self.runs, self.best = 0, math.inf

    def __call__(self, sizes):
        """The power in mW, and shortfalls that are scaled alike and feasible at 0 or below."""
        if self.runs == RUNS:
            raise BudgetSpent
        self.runs += 1
        self._netlist.write_text(re.sub(r"\{\{(\w+)\}\}", lambda match: str(sizes[match[1]]), self._template))
        done = subprocess.run(
            PROBLEM["command"], cwd=self._netlist.parent, capture_output=True, text=True, timeout=PROBLEM["timeout"]
        )
        found = {name: re.findall(pattern, done.stdout) for name, pattern in PROBLEM["results"].items()}
        if done.returncode or not all(found.values()):
            return FAILED
        values = {name: float(texts[-1]) for name, texts in found.items()}
        shortfalls = {name: 1 - values[name] / least for name, least in LEAST.items()}
        shortfalls["bandwidth"] = math.log(LEAST["bandwidth"] / values["bandwidth"])  # It spans several decades.
        if max(shortfalls.values()) <= 0:
            self.best = min(self.best, values["power"])
        # With the logarithm of the power, pycma does worse. TPE uses only ranks.
        return 1e3 * values["power"], shortfalls


def with_mpiga(seed, folder):
    arguments = ["-m", "mpiga", "run", JOB, "--json", "--seed", seed, "-o", Path(folder, "run")]
    result = json.loads(ours.output(arguments))
    assert result["nfev"] <= RUNS
    return result["fun"] if result["violation"] == 0 else math.inf


def with_pycma(seed, folder, feasible_first=False):
    import cma

    simulator = Simulator(folder)
    low, high = np.log([(size["low"], size["high"]) for size in SIZES.values()]).T

    # pycma asks for the objective and the constraints separately, and one run gives both.
    @functools.cache
    def simulate(*shares):
        return simulator(dict(zip(SIZES, np.exp(low + shares * (high - low)), strict=True)))

    with contextlib.suppress(BudgetSpent):
        cma.fmin_con2(
            lambda x: simulate(*x)[0],
            np.full(len(SIZES), 0.5),
            0.25,
            constraints=lambda x: list(simulate(*x)[1].values()),
            find_feasible_first=feasible_first,
            kwargs_confit={"archives": False},  # They only track convergence, and need another package.
            options={"bounds": [0, 1], "seed": seed, "verbose": -9},
        )
    assert simulator.runs == RUNS
    return simulator.best


def with_optuna(seed, folder):
    import optuna

    simulator = Simulator(folder)

    def objective(trial):
        value, shortfalls = simulator({name: trial.suggest_float(name, **size) for name, size in SIZES.items()})
        for name, shortfall in shortfalls.items():
            trial.set_constraint(name, shortfall)
        return value

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed)).optimize(objective, n_trials=RUNS)
    return simulator.best


SEARCHES = {
    "mpiga": {"mpiga's default": with_mpiga},
    "pycma": {
        "pycma, `fmin_con2`": with_pycma,
        "pycma, with `find_feasible_first`": functools.partial(with_pycma, feasible_first=True),
    },
    "optuna": {"Optuna, TPE": with_optuna},
}


def least_power(search, seed):
    with tempfile.TemporaryDirectory() as folder:
        return search(seed, folder)


def amplifier(libraries=tuple(SEARCHES)):
    """A seed that finds no feasible design counts as infinite power."""
    header(f"The amplifier job, {RUNS} runs of ngspice", "Median best feasible µW", "Least", "Most", "Feasible seeds")
    for library in libraries:
        for name, search in SEARCHES[library].items():
            powers = 1e6 * np.array([least_power(search, seed) for seed in SEEDS])
            figures = (f"{p:,.0f}" if p < math.inf else "None" for p in (np.median(powers), min(powers), max(powers)))
            row(name, *figures, f"{np.isfinite(powers).sum()} of {len(SEEDS)}")


if __name__ == "__main__":
    if not set(sys.argv[1:]) <= set(SEARCHES):
        sys.exit(__doc__)
    amplifier(sys.argv[1:] or SEARCHES)
