"""What the record of evaluations costs: to write, and to resume from."""

import json
import os
import resource
import shutil
import sys
import tempfile
import time
from pathlib import Path

import ours
from tables import header, medians, row
from workloads import busy

ROWS = 10**6
SECONDS = 0.0021  # This is just enough for every call to be recorded.
SPACE = [(-5, 5)] * 32


def record():
    header("An objective of 2 ms", "µs for each call, with no folder", "With one", "Recording")
    with tempfile.TemporaryDirectory() as home:
        folders = (Path(home, str(number)) for number in range(10**6))
        without, within = medians(lambda: _child("write", ""), lambda: _child("write", next(folders)))
    row("32 reals", f"{without * 1e6:,.0f}", f"{within * 1e6:,.0f}", f"{within / without - 1:.2%}")

    header("A killed run with a million rows", "Until its first new evaluation", "Until it is packed", "Peak of a rank")
    with tempfile.TemporaryDirectory() as home:
        ours.output([__file__, "fill", Path(home, "killed")])
        for ranks in (1, 2, 4, 8):
            folder = shutil.copytree(Path(home, "killed"), Path(home, "copy"))
            first, whole, peak = _child("resume", folder, ranks=ranks)
            row(f"{ranks} ranks", f"{first:.1f} s", f"{whole:.1f} s", f"{peak / 1e6:.0f} MB")
            shutil.rmtree(folder)


def _child(*arguments, ranks=1):
    return json.loads(ours.output([__file__, *arguments], ranks))


def _minimize(objective, evaluations, **keywords):
    import mpiga

    stop = mpiga.Stop(evaluations=evaluations)
    return mpiga.minimize(objective, SPACE, algorithm=mpiga.Generational(1000), stop=stop, seed=1, **keywords)


def _write(folder):
    """The first call loads the kernels. Checkpoints are not part of the record, so they are put off."""
    import mpiga

    _minimize(sum, 2000, output=f"{folder}-first" if folder else False)
    rarely = mpiga.Checkpoint(generations=10**6)
    result = _minimize(busy, 3000, args=(SECONDS,), output=folder or False, checkpoint=rarely)
    print(result.seconds / result.nfev)


def _sphere(X):
    return (X * X).sum(axis=1)


def _fill(folder):
    """Every batch is taken for a costly one, so that this need not run for half an hour.

    It dies with 9,000 rows that its last checkpoint lacks.
    """
    from mpiga.evaluation import noting

    noting.COSTLY_SECONDS = 0
    options = {"batch": True, "output": folder, "checkpoint": {"generations": 99}}
    _minimize(_sphere, 2 * ROWS, **options, callback=lambda result: result.nfev >= ROWS and os._exit(0))


def _resume(folder):
    from mpi4py import MPI

    _minimize(_sphere, 2000, batch=True, output=False)
    reached = []
    start = time.perf_counter()

    def note(result):
        if result.nfev > ROWS:
            reached.append(time.perf_counter() - start)

    result = _minimize(_sphere, ROWS + 2000, batch=True, output=folder, resume=True, callback=note)
    seconds = time.perf_counter() - start
    peak = MPI.COMM_WORLD.reduce(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024, MPI.MAX)
    if result.is_root:
        print([reached[0], seconds, peak])


if __name__ == "__main__":
    {"write": _write, "fill": _fill, "resume": _resume}[sys.argv[1]](sys.argv[2])
