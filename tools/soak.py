"""Kills its own runs at random moments, resumes them on random rank counts, and compares them with unbroken ones.

python tools/soak.py [--kills 1000] [--seed 0]
"""

import argparse
import contextlib
import itertools
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import psutil

import mpiga

# Each model has its population for a costly objective, and for a cheap one.
MODELS = {
    'kind = "global"': (20, 20_000),
    'kind = "islands", count = 5, interval = 3': (4, 4_000),
    'kind = "cellular"': (20, 20_000),
    'kind = "global", asynchronous = true': (20, None),
    'kind = "cooperative", groups = 4': (5, 4_000),
    'kind = "global", sharded = true': (20, 20_000),
    'kind = "islands", count = 5, interval = 3, asynchronous = true': (4, 4_000),
}
OBJECTIVES = """
import os, time
import numpy as np

def costly(x):
    time.sleep(0.004)
    with open(f"calls/{os.getpid()}", "a") as file:
        print(x.tobytes().hex(), file=file)
    return float(x @ x)

def costly_and_failing(x):
    return costly(x) / int(np.sin(1000 * x[0]) < 0.3)

def cheap(X):
    return (X * X).sum(axis=1)

def cheap_and_failing(X):
    return np.where(np.sin(1000 * X[:, 0]) < 0.3, cheap(X), np.nan)
"""
COMPARED = ("best", "history", "improvements", "state/population")
VARIABLES = 20


@dataclass
class Trial:
    """One job, which is killed again and again."""

    home: Path
    model: str
    is_costly: bool
    is_failing: bool

    @property
    def objective(self):
        return ("costly" if self.is_costly else "cheap") + "_and_failing" * self.is_failing

    @property
    def is_reproducible(self):
        return self.model != 'kind = "global", asynchronous = true'

    def write_job(self, seed):
        (self.home / "calls").mkdir()
        (self.home / "objectives.py").write_text(OBJECTIVES)
        handling = 'on_failure = "rank_last"' if self.is_costly else "batch = true"
        lines = [
            f"seed = {seed}",
            f'problem = {{ objective = "objectives.py:{self.objective}", {handling} }}',
            f'space = {{ kind = "reals", size = {VARIABLES}, bounds = [-5, 5] }}',
            f"model = {{ {self.model} }}",
            f"algorithm.kind = '{'generational' if self.is_reproducible else 'steady_state'}'",
            f"algorithm.population = {MODELS[self.model][not self.is_costly]}",
            f"checkpoint.generations = {5 if self.is_costly else 1}",
        ]
        (self.home / "job.toml").write_text("\n".join(lines))

    def start(self, folder, ranks, generations):
        options = ["-o", folder, "--resume", "-n", ranks, "--set", f"stop.generations={generations}"]
        words = map(str, [sys.executable, "-m", "mpiga", "run", "job.toml", *options])
        return subprocess.Popen(
            list(words), cwd=self.home, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        )

    def finish(self, folder, ranks, generations):
        with self.start(folder, ranks, generations) as run:
            messages = run.communicate(timeout=600)[1]
        assert run.returncode == 0, messages


def read(path):
    """Reads everything with h5py alone, which tests all checksums."""
    with h5py.File(path) as file:
        names = []
        file.visit(names.append)
        return dict(file.attrs) | {name: file[name][()] for name in names if isinstance(file[name], h5py.Dataset)}


def kill_once(trial, rng):
    """Returns what was killed."""
    with trial.start("broken", rng.randint(1, 4), 10**9) as run:
        if rng.random() < 0.15:  # This meets it as it starts, or reads its folder.
            time.sleep(rng.uniform(0.5, 3))
        else:
            said = list(itertools.takewhile(lambda line: not line.startswith("running in"), run.stderr))
            time.sleep(rng.uniform(0, 0.7))
            assert run.poll() is None, "".join(said) + run.stderr.read()
        family = [psutil.Process(run.pid), *psutil.Process(run.pid).children(recursive=True)]
        ranks = [member for member in family[1:] if is_python(member)] or family[:1]
        victims = {"everything": family, "one rank": [rng.choice(ranks)], "the command": family[:1]}
        choice = rng.choice(list(victims))
        try:
            kill(victims[choice])
            deadline = time.monotonic() + 30
            while any(map(is_alive, family)):
                assert time.monotonic() < deadline, f"the job has outlived {choice}"
                time.sleep(0.02)
        finally:
            kill(family)
    return choice


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def is_python(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return is_alive(process) and "python" in process.name()
    return False


def kill(processes):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()


def audit_calls(trial):
    """Compares the record with the objective's own list of its calls.

    A kill can come between the objective's last line and its return, so the last call of a process may be missing.
    """
    record = mpiga.load(trial.home / "broken").table("record")
    points = np.column_stack([record[f"x{gene}"] for gene in range(VARIABLES)])
    recorded = Counter(point.tobytes().hex() for point in points)
    made, last = Counter(), defaultdict(int)
    for path in (trial.home / "calls").iterdir():
        calls = path.read_text().split()
        made.update(calls)
        if calls:
            last[calls[-1]] += 1
    unrecorded = made - recorded
    assert not recorded - made, "the record has calls that were never made"
    assert not unrecorded - Counter(last), "a finished evaluation is not in the record"
    assert "void" not in record["outcome"], "a failure was taken for the machine's"
    searched = record["evaluation"][record["purpose"] == "search"]
    assert len(set(searched.tolist())) == len(searched), "a finished evaluation was repeated"
    purposes = Counter(f"{purpose} calls" for purpose in record["purpose"].tolist())
    return purposes + Counter({"calls cut off as they returned": unrecorded.total()})


def soak(trial, kills, rng):
    trial.write_job(rng.randrange(2**32))
    broken = trial.home / "broken"
    tally = Counter()
    for _ in range(kills):
        tally[f"kills of {kill_once(trial, rng)}"] += 1
        tally["kills in a checkpoint"] += (broken / "draft.h5").exists()
        for path in filter(Path.exists, (broken / "previous.h5", broken / "run.h5")):
            read(path)
    generations = 7
    if (broken / "run.h5").exists():
        generations += read(broken / "run.h5")["nit"]
    trial.finish("broken", rng.randint(1, 4), generations)
    assert bool(read(broken / "run.h5")["failures"]) == trial.is_failing
    if trial.is_costly:
        tally += audit_calls(trial)
    if trial.is_reproducible:
        trial.finish("whole", 2, generations)
        found = read(broken / "run.h5")
        expected = read(trial.home / "whole" / "run.h5")
        for name in ("nfev", "nit", "failures", *(name for name in expected if name.startswith(COMPARED))):
            assert np.asarray(found[name]).tobytes() == np.asarray(expected[name]).tobytes(), f"{name} differs"
    print(f"{trial.model}; {trial.objective}: sound after {kills} kills in {generations} generations", flush=True)
    return tally


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--per-run", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    rng = random.Random(options.seed)
    tally = Counter()
    for number, start in enumerate(range(0, options.kills, options.per_run)):
        model = list(MODELS)[number % len(MODELS)]
        is_cheap = number % 5 == 4 and MODELS[model][1]
        with tempfile.TemporaryDirectory() as home:
            trial = Trial(Path(home), model, is_costly=not is_cheap, is_failing=number % 2 == 0)
            tally += soak(trial, min(options.per_run, options.kills - start), rng)
    print(f"{options.kills} kills, with no unreadable checkpoint, no difference and no repeated evaluation")
    print(*(f"{count:,} {name}" for name, count in sorted(tally.items())), sep="\n")


if __name__ == "__main__":
    main()
