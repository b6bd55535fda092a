"""Cases and checks that many tests share."""

import contextlib
import functools
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import psutil
import pytest
from scipy import stats

import mpiga
from mpiga.crossover import Crossover
from mpiga.mutation import Mutation
from mpiga.selection import Selection
from mpiga.streams import keys_for

ROOT = Path(__file__).parents[1]

SPACES = {
    "bits": mpiga.Bits(70),
    "reals": mpiga.Reals([(-5, 5), (0, 1), (2, 2), (-100, -1), (-5, 5)]),
    "integers": mpiga.Integers([(-3, 3), (0, 100), (7, 7), (0, 1), (0, 9)]),
    "permutation": mpiga.Permutation(11),
}
MODELS = {
    "global": (mpiga.Global(), 20),
    "islands": (mpiga.Islands(count=5, interval=3, migrants=2), 4),
    "cellular": (mpiga.Cellular(shape=(4, 5)), 20),
}
each_space = pytest.mark.parametrize("space", SPACES.values(), ids=SPACES)
each_model = pytest.mark.parametrize("model", MODELS)


def with_model(name, **algorithm):
    """Keywords for a run with 20 individuals."""
    model, population = MODELS[name]
    return {"model": model, "algorithm": mpiga.Generational(population, **algorithm)}


def suited(family):
    """Each operator of the family, with each space that it suits."""
    return [
        pytest.param(operator(), space, id=f"{kind}-{name}")
        for kind, operator in family.kinds.items()
        for name, space in SPACES.items()
        if isinstance(space, operator.spaces)
    ]


def every_operator():
    """(space, settings of an algorithm) for all that is registered, so that a new operator joins by itself."""
    cases = [
        pytest.param(case.values[1], {role: case.values[0]}, id=case.id)
        for role, family in (("crossover", Crossover), ("mutation", Mutation))
        for case in suited(family)
    ]
    return cases + [pytest.param(SPACES["reals"], {"selection": s()}, id=kind) for kind, s in Selection.kinds.items()]


def rugged(x):
    """Defined on any space, with values whose sum depends on the order of adding."""
    return float(np.sum(np.sin(x * np.arange(1, len(x) + 1))))


class Counted:
    """An objective that keeps what it was asked."""

    def __init__(self, function=rugged):
        self.function, self.points, self.values = function, [], []

    def __call__(self, x):
        value = self.function(x)
        self.points.append(x)
        self.values.append(value)
        return value


def keys(count, seed=0):
    return keys_for(seed, 0, 0, np.arange(count))


def assert_same(result, expected):
    """Bit for bit, in all that a run promises."""
    for name in ("x", "fun", "nfev", "nit", "failures", "seed", "message", "history", "improvements"):
        np.testing.assert_equal(getattr(result, name), getattr(expected, name), err_msg=name)
    if result.is_root:
        np.testing.assert_array_equal(result.population, expected.population)
        np.testing.assert_array_equal(result.population_fun, expected.population_fun)


def fits(outcomes, probabilities):
    """Whether outcomes numbered from 0 agree with their probabilities, by the chi-squared test."""
    probabilities = np.asarray(probabilities, float)
    counts, possible = np.bincount(outcomes, minlength=len(probabilities)), probabilities > 0
    if len(counts) > len(probabilities) or counts[~possible].any():
        return False
    return stats.chisquare(counts[possible], probabilities[possible] * len(outcomes)).pvalue > 1e-4


def follows(samples, cdf):
    return stats.kstest(samples, cdf).pvalue > 1e-4


@functools.cache
def _launcher():
    # In a child, since a process that has loaded MPI would start it for every run.
    code = "from mpiga.parallel.launch import launcher; print(*launcher(1)[:-1], sep='\\n')"
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.splitlines()


@contextlib.contextmanager
def started(*arguments, ranks=1, env=None, python=sys.executable):
    """Python with these arguments, on several ranks. Nothing of it outlives the block."""
    command = [*([*_launcher(), ranks] if ranks > 1 else []), python, *arguments]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(list(map(str, command)), text=True, env=os.environ | (env or {}), **pipes) as process:
        try:
            yield process
        finally:
            kill(process)


def kill(process):
    if process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
            for member in family:
                with contextlib.suppress(psutil.NoSuchProcess):
                    member.kill()
            psutil.wait_procs(family, timeout=1)


def python(*arguments, timeout=120, **options):
    with started(*arguments, **options) as process:
        stdout, stderr = process.communicate(timeout=timeout)
    return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)


def command(*arguments, **options):
    return python("-m", "mpiga", *arguments, **options)


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text))
    return path


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}
