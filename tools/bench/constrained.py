"""The default under constraints, on the problems of CEC 2006 and on some from engineering.

A score is the share of 41 targets, from 1 down to 1e-8 of the best known value, that a feasible point reaches.
"""

import contextlib
import functools
import heapq
import warnings
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np
from quality import with_interval
from scipy import optimize
from tables import header, row

import mpiga

TARGETS = np.logspace(0, -8, 41)
NUMBERS = [number for number in range(1, 25) if number not in (20, 22)]  # These two have hardly any feasible point.
TOLERANCE = 9.99e-5  # The solvers aim just inside the 1e-4 that counts.
FIRST_SEED = 11  # The search was tuned with lower ones.


class Work(NamedTuple):
    evaluations: int
    runs: int = 3  # of each problem
    digits: int = 17
    factor: float = 1.0  # of the first constraint
    width: int = 16
    model: str = "global"


WORK = {
    "2,000 evaluations": Work(2000, 5),
    "2,000, with five digits": Work(2000, digits=5),
    "2,000, with one constraint times a million": Work(2000, 5, factor=1e6),
    "20,000 evaluations": Work(20_000, 2),
    "1,000, one at a time": Work(1000, 2, width=1),
    "30 rounds of 128": Work(3840, width=128),
    "3,840, with 128 in flight": Work(3840, 2, width=128, model="asynchronous"),
    "8,000, on 8 islands": Work(8000, 2, model="islands"),
}


class Spent(Exception):
    pass


class Problem:
    """It is called with a point of the unit cube, and returns the objective, the equalities and the inequalities."""

    def __init__(self, number, work):
        import pygmo

        self._work = work
        self._problem = pygmo.problem(original := pygmo.cec2006(number))
        self._low, self._high = self._problem.get_bounds()
        self._known = self._problem.fitness(original.best_known())[0]
        self._calls = 0
        self.size = len(self._low)
        self.gap = np.inf
        self.factors = np.append(work.factor, np.ones(self._problem.get_nc() - 1))
        self.is_equality = np.arange(self._problem.get_nc()) < self._problem.get_nec()

    def __call__(self, point):
        if self._calls == self._work.evaluations or self.gap <= TARGETS[-1]:
            raise Spent
        self._calls += 1
        values = self._problem.fitness(self._low + np.clip(point, 0, 1) * (self._high - self._low))
        if (np.where(self.is_equality, abs(values[1:]) - 1e-4, values[1:]) <= 0).all():
            self.gap = min(self.gap, (values[0] - self._known) / max(1, abs(self._known)))
        values[1:] *= self.factors
        return np.array([float(f"{value:.{self._work.digits}g}") for value in values])


def ours(algorithm, problem, work, seed):
    """Simulated workers take log-normal times."""
    specifications = {f"c{place}": "== 0" if it else "<= 0" for place, it in enumerate(problem.is_equality)}
    tolerance = {f"c{place}": TOLERANCE * problem.factors[place] for place in np.flatnonzero(problem.is_equality)}
    is_asynchronous = work.model == "asynchronous"
    optimizer = mpiga.Optimizer(
        mpiga.Reals((0, 1), problem.size),
        algorithm=algorithm or {"population": 16 if is_asynchronous else work.width},
        model=mpiga.Global(asynchronous=True) if is_asynchronous else work.model,
        constraints=specifications,
        tolerance=tolerance,
        seed=seed,
    )
    while not is_asynchronous:
        ids, points = optimizer.ask()
        optimizer.tell(ids, np.array([problem(point) for point in points]))
    rng = np.random.default_rng(seed)
    ends = []
    now = 0.0
    while True:
        for number, point in zip(*optimizer.ask(work.width - len(ends)), strict=True):
            heapq.heappush(ends, (now + rng.lognormal(), number, point))
        now, number, point = heapq.heappop(ends)
        optimizer.tell(number, problem(point))


def scipys(method, options, problem, work, seed):
    """From random starts, one point at a time. A point that it asks for again counts once."""
    rng = np.random.default_rng(seed)
    remembered = functools.lru_cache(4 * problem.size)(lambda point: problem(np.frombuffer(point)))

    def slack(point):
        values = remembered(point.tobytes())[1:]
        room = np.where(problem.is_equality, TOLERANCE * problem.factors, -1e-9)
        return np.append(room - values, (room + values)[problem.is_equality])

    while True:
        start = rng.random(problem.size)
        scale = np.fmax(abs(remembered(start.tobytes())[0]), 1)
        optimize.minimize(
            lambda point, scale=scale: remembered(point.tobytes())[0] / scale,
            start,
            method=method,
            bounds=[(0, 1)] * problem.size,
            constraints={"type": "ineq", "fun": slack},
            options=options,
        )


SOLVERS = {
    "`surrogate`": functools.partial(ours, None),
    "`de`": functools.partial(ours, mpiga.DE()),
    "SLSQP": functools.partial(scipys, "SLSQP", {"ftol": 1e-12}),
}


def score(solver, work, case):
    problem = Problem(case[0], work)
    with contextlib.suppress(Spent), warnings.catch_warnings(action="ignore"):
        SOLVERS[solver](problem, work, case[1])
    return (problem.gap <= TARGETS).mean()


def constrained():
    header("CEC 2006", "Runs of each problem", *SOLVERS, "`surrogate` on the even problems")
    with ProcessPoolExecutor() as pool:
        for name, work in WORK.items():
            cases = [(number, FIRST_SEED + run) for number in NUMBERS for run in range(work.runs)]
            solvers = list(SOLVERS)[: 3 if (work.width, work.model) == (16, "global") else 1]
            scores = [
                np.reshape([*pool.map(functools.partial(score, it, work), cases)], (-1, work.runs)) for it in solvers
            ]
            even = scores[0][np.array(NUMBERS) % 2 == 0].mean()
            row(name, str(work.runs), *map(with_interval, scores), *[""] * (3 - len(scores)), f"{even:.3f}")


def engineering():
    from pymoo.problems import get_problem

    header("Median of five seeds, 500 evaluations", "`surrogate`", "`de`", "`de` after 100,000")
    for name in ("pressure_vessel", "cantilevered_beam", "welded_beam", "carside"):
        problem = get_problem(name)

        def objective(X, problem=problem):
            """Only the first objective counts."""
            objectives, constraints = problem.evaluate(X)
            return np.column_stack([objectives[:, 0], constraints])

        def median(algorithm, evaluations, problem=problem, objective=objective):
            settings = {"constraints": problem.n_ieq_constr, "stop": mpiga.Stop(evaluations=evaluations), "batch": True}
            space = mpiga.Reals(np.c_[problem.xl, problem.xu])
            runs = [
                mpiga.minimize(objective, space, algorithm=algorithm, seed=seed, output=False, **settings)
                for seed in range(FIRST_SEED, FIRST_SEED + 5)
            ]
            return f"{np.median([run.fun if run.feasible else np.inf for run in runs]):.7g}"

        row(name, median(None, 500), median("de", 500), median("de", 100_000))
