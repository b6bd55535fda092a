"""Times each case of width_cases.py against its floor: copying the genomes and calling the objective.

python tools/bench/width.py [python|command] [PATTERN] prints a line of JSON for each case, on any number of ranks.
"""

import contextlib
import io
import itertools
import json
import re
import shutil
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import ours
import tomli_w
from tables import figure, header, row
from width_cases import AXES

SECONDS = 0.25


def width():
    ways = list(itertools.product((1, 2), ("python", "command")))
    print_table([ours.output([__file__, way], ranks, timeout=3600) for ranks, way in ways])


def print_table(outputs):
    columns = [map(json.loads, output.splitlines()) for output in outputs]
    header("Axis", "Sizes", "µs for each evaluation", "Times the floor", "`mpiga run`", "Two ranks", "Both")
    for name, group in itertools.groupby(zip(*columns, strict=True), lambda cases: cases[0]["name"]):
        first, *others = zip(*group, strict=True)
        ratios = (np.median([a["each"] / b["each"] for a, b in zip(other, first, strict=True)]) for other in others)
        row(
            name,
            " / ".join(f"{case['size']:,}" for case in first),
            " / ".join(figure(1e6 * case["each"]) for case in first),
            " / ".join(figure(case["each"] / case["floor"]) for case in first),
            *(f"{ratio:.2f}" for ratio in ratios),
        )


def through_python(path, stop):
    import mpiga
    from mpiga.api.keywords import Keywords
    from mpiga.job import load_job

    task = load_job(path)
    keywords = {name: getattr(task.plan, name) for name in task.plan.model_fields_set & Keywords.__annotations__.keys()}
    keywords |= {"stop": mpiga.Stop(**stop), "batch": task.batch, "args": task.args, "output": False}
    start = time.perf_counter()
    result = mpiga.minimize(task.function, task.plan.space, **keywords)
    return time.perf_counter() - start, result.seconds, result.nfev


def through_command(path, stop):
    """In this process, so without the start-up that another table gives."""
    from mpiga.cli import app

    ((rule, limit),), start = stop.items(), time.perf_counter()
    arguments = ["run", str(path), "--json", "-o", str(path.parent / "run"), "--set", f"stop.{rule}={limit}"]
    with tempfile.TemporaryFile("w+") as printed, contextlib.redirect_stderr(io.StringIO()):
        sys.__stdout__, original = printed, sys.__stdout__
        status = app(arguments, standalone_mode=False)
        sys.stdout = sys.__stdout__ = original
        wall = time.perf_counter() - start
        assert not status
        printed.seek(0)
        summary = json.loads(printed.read() or '{"seconds": 0, "nfev": 0}')
    if summary["nfev"]:  # only rank 0 has one; another might remove the next run's folder
        shutil.rmtree(path.parent / "run")
    return wall, summary["seconds"], summary["nfev"]


def floor(path):
    """For each candidate of a step as large as the population."""
    from mpiga.core.streams import keys_for
    from mpiga.job import load_job

    task = load_job(path)
    plan, extra = task.plan, (*[np.random.default_rng()] * task.plan.noisy, *task.args)
    count = min(plan.tiling(1).size, 2**27 // plan.space.genome_bytes, 10**5)
    genes, rows = plan.space.sample(keys_for(0, 0, 0, np.arange(count))), np.random.default_rng(0).permutation(count)
    points = plan.space.decode(genes[: 2**22 // plan.space.size], batch=bool(task.batch))
    calls = [points] if task.batch else list(points)
    functions = [(task.function, extra), *((f.call, ()) for f in (*plan.constraint_functions, plan.repair) if f)]
    copying = min(timeit.repeat(lambda: genes.take(rows, axis=0), number=1, repeat=3)) / count
    calling = min(timeit.repeat(lambda: [f(x, *more) for f, more in functions for x in calls], number=1, repeat=3))
    return copying + calling / min(count, 2**22 // plan.space.size)


def measure(way, pattern):
    from mpi4py.MPI import COMM_WORLD as world

    run = {"python": through_python, "command": through_command}[way]
    folder = Path(world.bcast(tempfile.mkdtemp() if world.rank == 0 else None))
    for name, (sizes, job) in AXES.items():
        for size in sizes if re.search(pattern, name) else ():
            path = folder / "job.toml"
            if world.rank == 0:
                path.write_text(tomli_w.dumps(job(size)))
            world.barrier()
            if size == sizes[0]:
                run(path, {"generations": 12})  # loads the kernels
            wall, founding, founders = world.bcast(run(path, {"generations": 0}))
            _, seconds, evaluations = run(path, {"seconds": SECONDS + 2 * founding})
            if world.rank == 0:
                each = (seconds - founding) / max(evaluations - founders, 1)
                print(
                    json.dumps({"name": name, "size": size, "first": wall, "each": each, "floor": floor(path)}),
                    flush=True,
                )
    world.barrier()
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    measure(*[*sys.argv[1:], ""][:2])
