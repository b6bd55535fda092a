"""Reports, what they need recorded, and sweeps."""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import ours
import tomli_w
from tables import ROUNDS, header, row
from workloads import BITS, ONEMAX, REALS, job

SPHERE, TORUS = {"builtin": "sphere"}, {"kind": "cellular", "shape": [1024, 1024]}


def _timed(*arguments, ranks=1):
    start = time.perf_counter()
    ours.output(["-m", "mpiga", *arguments], ranks)
    return time.perf_counter() - start


def reports():
    header("Run", "Its time", "Of which recording", "`run.h5`", "`record.h5`", "`mpiga report`", "The page")
    for name, settings in {
        "A million generations of 8": job(SPHERE, REALS, 10**6, 8),
        "1,024 x 1,024 torus, 100 generations": job(ONEMAX, BITS, 100, 1024**2, model=TORUS),
        "16 islands of 1,024, 2,000 generations": job(ONEMAX, BITS, 2000, model={"kind": "islands", "count": 16}),
    }.items():
        with tempfile.TemporaryDirectory() as home:
            (path := Path(home, "job.toml")).write_text(tomli_w.dumps(settings))
            whole, recording = json.loads(ours.output([__file__, path, run := Path(home, "run")]))
            seconds = _timed("report", run)
            sizes = [f"{(run / name).stat().st_size / 1e6:.1f} MB" for name in ("run.h5", "record.h5", "report.html")]
            row(name, f"{whole:.1f} s", f"{recording / whole:.1%}", *sizes[:2], f"{seconds:.1f} s", sizes[2])


def sweeps():
    study = {"problem": {"builtin": "rastrigin"}, "space": {"size": 10}, "stop": {"evaluations": 10_000}}
    study["algorithm"] = {"kind": "portfolio"}
    study["sweep"] = {"seeds": 100, "grid": {"algorithm.population": [16, 24, 32]}}

    def seconds(ranks):
        with tempfile.TemporaryDirectory() as home:
            (path := Path(home, "study.toml")).write_text(tomli_w.dumps(study))
            whole = _timed("sweep", path, "-o", Path(home, "study"), ranks=ranks)
            return whole, json.loads(Path(home, "study/study.json").read_text())["seconds"]

    header("300 runs of 10,000 evaluations", "One rank", "Two ranks", "Speed-up")
    times = np.median([(seconds(1), seconds(2)) for _ in range(ROUNDS)], axis=0)
    for name, one, two in zip(("The whole command", "First run to last"), *times, strict=True):
        row(name, f"{one:.1f} s", f"{two:.1f} s", f"{one / two:.2f} x")


def _record(path, folder):
    """Times all that serves only the report, which is too little to show between two runs."""
    from mpiga.core.jit import clock
    from mpiga.evaluation.noting import CallNotes
    from mpiga.job import load_job
    from mpiga.run.options import Options
    from mpiga.run.session import solve
    from mpiga.run.snapshots import SnapshotTaker
    from mpiga.storage.recorder import Recorder

    spent = []

    def timed(method):
        def call(*arguments, **keywords):
            start, answer = clock(), method(*arguments, **keywords)
            spent.append(clock() - start)
            return answer

        return call

    for owner, name in ((SnapshotTaker, "take"), (CallNotes, "_add"), (Recorder, "flush")):
        setattr(owner, name, timed(getattr(owner, name)))
    print([solve(lambda: load_job(path), Options(folder, wants_population=False)).seconds, sum(spent)])


if __name__ == "__main__":
    _record(*map(Path, sys.argv[1:]))
