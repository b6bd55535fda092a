"""The default for numbers in the situations of a cluster's user: few evaluations, wide rounds, noise and whole numbers.

A score is the share of 51 targets, from 100 down to 1e-8 above the optimum, that a run reaches.
"""

import functools
import heapq
import json
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import ioh
import numpy as np
import ours
from quality import TARGETS, with_interval
from tables import header, row

import mpiga

FIRST_INSTANCE = 51  # The search was tuned on lower ones.
BBOB = (ioh.ProblemClass.BBOB, range(1, 25))
CEC_2022 = (ioh.ProblemClass.CEC2022, range(1001, 1013))
CALIBRATION = Path(__file__).parents[2] / "jobs/calibration/job.toml"


class Track(NamedTuple):
    evaluations: int
    width: int = 16
    genes: int = 10
    runs: int = 5  # of each function
    model: str = "global"
    noise: float = 0.0  # This is the deviation of a log-normal factor.
    whole: int = 0  # So many genes are whole numbers.
    suite: tuple = BBOB


TRACKS = {
    "500 evaluations": Track(500, runs=10),
    "500, one at a time": Track(500, 1),
    "2,000 evaluations": Track(2000, runs=10),
    "30 rounds of 8": Track(240, 8, runs=10),
    "30 rounds of 32": Track(960, 32, runs=10),
    "30 rounds of 128": Track(3840, 128, runs=10),
    "30 rounds of 512": Track(15_360, 512),
    "3,840, with 128 in flight": Track(3840, 128, runs=3, model="asynchronous"),
    "20 variables, 40 rounds of 512": Track(20_480, 512, 20, runs=2),
    "50,000 evaluations": Track(50_000),
    "50,000, on 8 islands": Track(50_000, runs=3, model="islands"),
    "20,000, with noise": Track(20_000, runs=4, noise=0.3),
    "10,000, with 6 whole numbers": Track(10_000, runs=4, whole=6),
    "2 variables, 400 evaluations": Track(400, genes=2),
    "5 variables, 1,000 evaluations": Track(1000, genes=5),
    "20 variables, 4,000 evaluations": Track(4000, genes=20, runs=2),
    "40 variables, 30 rounds of 256": Track(7680, 256, 40, runs=2),
    "CEC 2022, 2,000 evaluations": Track(2000, suite=CEC_2022),
    "CEC 2022, 30 rounds of 128": Track(3840, 128, suite=CEC_2022),
}


class Gap:
    """How far points are above the optimum. Whole genes are shifted, so that one of their values is the optimum's."""

    def __init__(self, track, function, run):
        instance = run if track.suite == BBOB else 1
        self._problem = ioh.get_problem(function, instance, track.genes, track.suite[0])
        optimum = self._problem.optimum
        self._shift = (optimum.x - np.round(optimum.x)) * (np.arange(track.genes) < track.whole)
        self._least = optimum.y
        limit = self._problem.bounds.ub[0]
        self.space = mpiga.Reals((-limit, limit), track.genes)
        if track.whole:
            ends = {"low": -int(limit), "high": int(limit)}
            self.space = {f"x{gene}": ends | {"integer": gene < track.whole} for gene in range(track.genes)}

    def __call__(self, points):
        rows = np.column_stack(list(points.values())) if isinstance(points, dict) else points
        return np.array(self._problem((rows + self._shift).tolist())) - self._least


def synchronous(track, gap, algorithm, seed):
    """A noisy run is judged by the true value of its answer."""
    stop = mpiga.Stop(evaluations=track.evaluations, target=None if track.noise else TARGETS[-1])
    settings = {"algorithm": algorithm, "model": track.model, "stop": stop, "seed": seed, "output": False}
    if not track.noise:
        return mpiga.minimize(gap, gap.space, batch=True, **settings).fun

    def noisy(x, rng):
        return gap(x[None])[0] * rng.lognormal(sigma=track.noise)

    return gap(mpiga.minimize(noisy, gap.space, noisy=True, **settings).x[None])[0]


def asynchronous(track, gap, algorithm, seed):
    """Simulated workers take log-normal times, and each gets a new point as it comes free."""
    model = mpiga.Global(asynchronous=True)
    optimizer = mpiga.Optimizer(gap.space, algorithm=algorithm | {"population": 16}, model=model, seed=seed)
    rng = np.random.default_rng(seed)
    ends = []
    now = 0.0
    best = np.inf
    for _ in range(track.evaluations):
        ids, points = optimizer.ask(track.width - len(ends))
        for job in zip(now + rng.lognormal(size=len(ids)), ids, gap(points), strict=True):
            heapq.heappush(ends, job)
        now, number, value = heapq.heappop(ends)
        optimizer.tell(number, value)
        if (best := min(best, value)) <= TARGETS[-1]:
            break
    return best


def score(track, kind, case):
    algorithm = {"kind": kind, "population": max(track.width, 4 if kind == "portfolio" else 1)}
    run = asynchronous if track.model == "asynchronous" else synchronous
    return (run(track, Gap(track, *case), algorithm, case[1]) <= TARGETS).mean()


def tracks():
    header("Work", "Runs of each function", "`surrogate`", "`portfolio`")
    with ProcessPoolExecutor() as pool:
        for name, track in TRACKS.items():
            runs = range(FIRST_INSTANCE, FIRST_INSTANCE + track.runs)
            cases = [(function, run) for function in track.suite[1] for run in runs]
            scores = (pool.map(functools.partial(score, track, kind), cases) for kind in ("surrogate", "portfolio"))
            row(name, str(track.runs), *(with_interval(np.reshape(list(each), (-1, track.runs))) for each in scores))


def choosing():
    header("Variables", "Candidates in a round", "Objectives", "Constraints", "Median ms to choose them", "Longest")
    rosenbrock = mpiga.problems.Rosenbrock()
    plain = [(10, 16), (20, 512), (20, 4096), (100, 128), (1000, 128)]
    others = [(10, 16, 1, 5), (20, 128, 1, 20), (100, 128, 1, 200), (10, 16, 3, 0), (20, 128, 3, 20), (20, 4096, 3, 0)]
    for genes, width, objectives, constraints in [*((*sizes, 1, 0) for sizes in plain), *others]:
        settings = {"objectives": objectives, "constraints": constraints or None, "population": width}
        centers = np.random.default_rng(0).uniform(-2, 2, (objectives - 1 + constraints, genes))
        for seed in (0, 1):  # The first run loads the kernels.
            optimizer = mpiga.Optimizer(mpiga.Reals((-5, 5), genes), seed=seed, **settings)
            seconds = []
            for _ in range(30 if seed else 4):
                start = time.perf_counter()
                ids, points = optimizer.ask()
                asked = time.perf_counter()
                balls = ((points[:, None] - centers) ** 2).sum(axis=2) - 2 * genes
                values = np.column_stack([rosenbrock(points), balls])
                evaluated_at = time.perf_counter()
                optimizer.tell(ids, values)
                seconds.append(time.perf_counter() - evaluated_at + asked - start)
        sizes = (f"{size:,}" for size in (genes, width, objectives, constraints))
        row(*sizes, f"{1e3 * np.median(seconds):.1f}", f"{1e3 * max(seconds):.0f}")


def calibration():
    header("The calibration job, ten seeds", "Median runs of the simulator", "Fewest", "Most")
    with tempfile.TemporaryDirectory() as home:
        arguments = ["-m", "mpiga", "run", CALIBRATION, "--json", "--seed"]
        outputs = [ours.output([*arguments, seed, "-o", Path(home, str(seed))], 2) for seed in range(11, 21)]
    counts = [json.loads(output)["nfev"] for output in outputs]
    row("The default", f"{np.median(counts):.0f}", str(min(counts)), str(max(counts)))
