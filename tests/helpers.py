"""Cases and checks that many tests share."""

import contextlib
import functools
import itertools
import json
import os
import subprocess
import sys
import textwrap
import time
from collections import Counter
from pathlib import Path

import h5py
import numpy as np
import psutil
import pytest
from scipy import stats

import mpiga
from mpiga.core.streams import keys_for
from mpiga.job.catalog import FAMILIES
from mpiga.problems import EAX, TSP
from mpiga.run.plan import Plan
from mpiga.storage.folder import holds_run
from mpiga.testing import assert_same, rugged

__all__ = ["assert_same", "rugged"]

ROOT = Path(__file__).parents[1]

SPACES = {
    "bits": mpiga.Bits(70),
    "reals": mpiga.Reals([(-5, 5), (0, 1), (2, 2), (-100, -1), (-5, 5)]),
    "integers": mpiga.Integers([(-3, 3), (0, 100), (7, 7), (0, 1), (0, 9)]),
    "permutation": mpiga.Permutation(11),
}
MORE_SPACES = {
    "tagged_bits": mpiga.TaggedBits(70),
    "binary_coded": mpiga.BinaryCoded([(-1, 1), (0, 5), (3, 3)], bits=[7, 30, 40]),
    "positive": mpiga.Reals((0, 9), 4, outside="reflect"),
    "parameters": mpiga.Parameters(
        {
            "share": (0, 1),
            "k": {"low": 2, "high": 1e4, "log": True},
            "layers": {"low": 1, "high": 6, "integer": True},
            "scheme": ["euler", "rk4", "leapfrog"],
            "dt": 0.5,
        }
    ),
}
TOURS = {
    "symmetric": TSP(np.random.default_rng(0).integers(999, size=(40, 2)), "EUC"),
    "directed": TSP(np.random.default_rng(0).integers(999, size=(40, 40))),
}
SHARDED = mpiga.Global(sharded=True)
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


def any_two(cost, count, rng):
    return rng.permutation(max(count, len(cost)))[:count] % len(cost)


def swap_parents(parents, rng):
    return parents[::-1] if rng.random() < 0.5 else parents[0]


def look_twice(x, f, rng):
    f(x)
    return x


# The settings that some kinds need, and variants that take other paths.
VARIANTS = {
    "selection": {
        "custom": [{"function": any_two}],
        "tournament": [{}, {"probability": 0.7}, {"size": 4, "probability": 0.7}],
        "roulette": [{}, {"scaling": "sigma"}, {"scaling": "window", "window": 3}],
        "in_turn": [{}, {"shuffled": True}],
    },
    "crossover": {
        "custom": [{"function": swap_parents}],
        "two_point": [{}, {"reduced": True}],
        "undx": [{}, {"parents": 4}],
        "sbx": [{}, {"eta": mpiga.schedules.Linear(1, 30, horizon=4)}],
    },
    "mutation": {
        "custom": [{"function": lambda x, rng: x}],
        "bit_flip": [{}, {"rate": "per_bit"}, {"rate": "fogarty", "redraw": True}],
        "gaussian": [{}, {"adapt": "self", "rate": 1}, {"adapt": "worse"}],
    },
    "replacement": {"custom": [{"function": any_two}], "parent": [{}, {"accept": "boltzmann"}]},
    "local_search": {
        "custom": [{"function": look_twice}],
        "bit_climber": [{}, {"lamarckian": False, "on": "children", "probability": 0.5}],
    },
}


def every_operator(*, on_every_space):
    """(space, {role: operator}) for all that is registered, so that a new operator joins the contract by itself."""
    cases = []
    for role, variants in VARIANTS.items():
        for kind, member in FAMILIES[role][0].kinds.items():
            for number, settings in enumerate(variants.get(kind, [{}])):
                part = {role: member(**settings, **{"evaluations": 9} if role == "local_search" else {})}
                suited = [
                    pytest.param(space, part, id=f"{role}-{kind}-{number}-{name}")
                    for name, space in (SPACES | MORE_SPACES).items()
                    if accepts(space=space, algorithm=holding(part))
                ]
                assert suited, kind
                cases += suited if on_every_space and role not in ("selection", "replacement") else suited[:1]
    return cases


def holding(part, population=12):
    return (mpiga.SteadyState if "replacement" in part else mpiga.Generational)(population, **part)


def accepts(**settings):
    try:
        Plan.of(**settings)
    except mpiga.InputError:
        return False
    return True


def two_objectives(x):
    return rugged(x), rugged(x + 1)


def inside(x):
    return [x[0] - 0.5, rugged(x + 2)]


class Archive(mpiga.Strategy):
    """A user's strategy whose state grows, changes as it is asked, and depends on all that it is told."""

    spaces = (mpiga.Reals,)
    takes_several_objectives = True

    def start(self):
        return {"points": np.empty((0, self.space.size)), "scores": np.empty(0), "asked": 0}

    def ask(self, count):
        self.state["asked"] += count
        best = self.state["points"][self.state["scores"].argmin()]
        steps = self.rng.normal(size=(count, len(best))) / self.state["asked"] ** 0.25
        return np.clip(best + steps, self.space.low, self.space.high)

    def tell(self, results):
        scores = results.objectives.sum(axis=1) + results.constraints @ np.arange(results.constraints.shape[1])
        self.state["points"] = np.concatenate([self.state["points"], results.points])
        self.state["scores"] = np.append(self.state["scores"], scores + results.is_own)


def every_search():
    """Keywords for each algorithm under each model that accepts it, and for each feature that keeps state."""
    models = [mpiga.Global(), mpiga.Islands(4, interval=2), mpiga.Cellular(), mpiga.Cooperative(4, interval=2), SHARDED]
    aims = {"": {}, "-constrained": {"constraints": inside}, "-two": {"objective": two_objectives, "objectives": 2}}
    cases = {}
    for (kind, algorithm), model, (name, aim) in itertools.product(
        FAMILIES["algorithm"][0].kinds.items(), models, aims.items()
    ):
        settings = {"algorithm": algorithm(9), "model": model} | {k: v for k, v in aim.items() if k != "objective"}
        for space in [space for space in (SPACES["reals"], SPACES["bits"]) if accepts(space=space, **settings)][:1]:
            cases[f"{kind}-{'sharded' if model is SHARDED else model.kind}{name}"] = settings | aim | {"space": space}

    def islands(**settings):
        return {
            "space": SPACES["reals"],
            "algorithm": mpiga.Generational(8),
            "model": mpiga.Islands(4, **{"interval": 2} | settings),
        }

    for topology in ("two_way_ring", "torus", "hypercube", "star", "complete", "none", "random", [(0, 3), (2, 0)]):
        cases[f"topology-{topology}"] = islands(topology=topology, migrants=2)
    climber = mpiga.local_search.BitClimber(evaluations=7, lamarckian=False)
    mixed = [mpiga.CHC(8), mpiga.Genitor(local_search=climber), mpiga.Canonical(gap=0.5), mpiga.SteadyState(children=3)]
    cases |= {
        "dynamic": islands(topology="random", probability=0.6, accept="boltzmann", emigrants="roulette", move=True),
        "unhurried": islands(asynchronous=True, topology="star", migrants=2),
        "unhurried-dynamic": islands(asynchronous=True, topology="random", probability=0.7, accept="better_than_mean"),
        "choosy": islands(topology="complete", accept="better_than_mean", replacement="conservative"),
        "restarts": islands(trigger="convergence", interval=1, start="separate") | {"objective": lambda x: 0.0},
        "per_objective": islands(per_objective=True) | aims["-two"],
        "mixed": islands() | {"space": SPACES["bits"], "algorithm": mixed, "start": "latin_hypercube"},
        "mixed-reals": islands()
        | {"algorithm": [mpiga.ES(8), mpiga.DE(), mpiga.G3(), mpiga.Generational(crossover="linear")]},
        "penalty-repair": islands() | {"constraints": inside, "penalty": 3, "repair": np.round},
        "chc-restarts": {"space": mpiga.Bits(4), "algorithm": mpiga.CHC(6), "model": mpiga.Islands(4, interval=3)},
        "cooperative-named": {
            "space": MORE_SPACES["parameters"],
            "algorithm": mpiga.ES(4),
            "model": mpiga.Cooperative([["k", "scheme"], ["share"], ["layers", "dt"]], interval=2),
        },
        "adaptive-and-bred": islands()
        | {"algorithm": [mpiga.CMAES(8), mpiga.SteadyState(children=3), mpiga.Climber()]},
        "users": {"space": SPACES["reals"], "algorithm": Archive(9)},
        "users-constrained": islands() | {"algorithm": Archive(8), "constraints": inside},
        "users-two": islands() | {"algorithm": [Archive(8), mpiga.NSGA2()]} | aims["-two"],
        "directions": islands()
        | {"algorithm": [mpiga.NSGA3(8), mpiga.NSGA2()], "constraints": inside}
        | {"objective": lambda x: (*two_objectives(x), x[0]), "objectives": 3},
        "adaptive-restarts": islands(trigger="convergence", interval=1) | {"algorithm": mpiga.Portfolio(8)},
        **{
            f"eax-{name}-{model.kind}": {"objective": tsp, "space": tsp.space, "algorithm": EAX(7), "model": model}
            for name, tsp in TOURS.items()
            for model in models[:2]
        },
        **{
            f"tracked-{name}": {"space": space, "algorithm": mpiga.Generational(9), "model": model}
            | {"track": ["1*0", "*" * 62 + "0*1*1"]}
            for name, space, model in (
                ("sharded", SPACES["bits"], SHARDED),
                ("islands", MORE_SPACES["binary_coded"], models[1]),
                ("cellular", MORE_SPACES["tagged_bits"], models[2]),
                ("cooperative", SPACES["bits"], models[3]),
            )
        },
        "spare-codes": {"space": mpiga.BinaryCoded(values=[1, 2, 4, 8, 16], size=3, spare="worst")},
    }
    return [pytest.param(keywords | {"seed": 1}, id=name) for name, keywords in cases.items()]


class Counted:
    """An objective that keeps what it was asked."""

    def __init__(self, function=rugged):
        self._function, self.points, self.values = function, [], []

    def __call__(self, x):
        value = self._function(x)
        self.points.append(x)
        self.values.append(value)
        return value


def keys(count, seed=0):
    return keys_for(seed, 0, 0, np.arange(count))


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


def launcher(ranks):
    return [*_launcher(), ranks] if ranks > 1 else []


def started(*arguments, ranks=1, env=None, python=sys.executable):
    """Python with these arguments, on several ranks."""
    return launched(*launcher(ranks), python, *arguments, env=env)


@contextlib.contextmanager
def launched(*command, env=None):
    """Nothing of it outlives the block."""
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


def python(*arguments, ranks=1, python=sys.executable, **options):
    return program(*launcher(ranks), python, *arguments, **options)


def program(*arguments, timeout=120, env=None):
    with launched(*arguments, env=env) as process:
        stdout, stderr = process.communicate(timeout=timeout)
    return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)


def command(*arguments, **options):
    return python("-m", "mpiga", *arguments, **options)


def run_job(*arguments, **options):
    done = command("run", *arguments, **options)
    assert done.returncode == 0, done.stderr


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text))
    return path


# An objective that the environment steers. DIE and HANG list a rank and its call, as in "1:5 2:9".
NAPPING = """
import itertools, os, time
from pathlib import Path
import numpy as np

if "LEFT" in os.environ:  # counted from when the kernels are loaded, which a busy machine takes long for
    import mpiga
    warm = mpiga.Optimizer([(0, 1)] * 4, algorithm="generational")
    for _ in range(2):
        warm.tell(warm.ask()[0], warm.ask()[1][:, 0])
    os.environ["MPIGA_DEADLINE"] = str(time.time() + float(os.environ["LEFT"]))
rank, numbers = os.environ.get("PMI_RANK") or os.environ.get("PMIX_RANK", "0"), itertools.count(1)

def loss(x):
    call = f"{rank}:{next(numbers)}"
    if call in os.environ.get("DIE", "").split():
        os.kill(os.getpid(), 9)
    if call in os.environ.get("HANG", "").split():
        Path("hanging").touch()
        time.sleep(600)
    if "CALLS" in os.environ:
        with open(os.environ["CALLS"], "a") as file:
            file.write(f"{x.tobytes().hex()}\\n")
    time.sleep(float(os.environ.get("NAP", 0)))
    return float(np.sin(x) @ np.arange(1, len(x) + 1))
"""


def write_job(name="job.toml", population=12, generations=20):
    """For NAPPING, as model.py."""
    space = 'space = { kind = "reals", size = 4, bounds = [-3, 3] }'
    sizes = f"algorithm = {{ kind = 'generational', population = {population} }}\nstop.generations = {generations}"
    return write(name, f'seed = 1\nproblem.objective = "model.py:loss"\n{space}\n{sizes}\n')


def calls(name):
    return Path(name).read_text().split()


def recorded(folder):
    """How many rows of each purpose a run's record has, even while the run is starting."""
    if not holds_run(Path(folder)):
        return Counter()
    return Counter(mpiga.load(folder).table("record")["purpose"].tolist())


def checks(folder="run"):
    """How many calls the resumes of a run have made to check its stored values."""
    return recorded(folder)["check"]


def facts(folder):
    with h5py.File(Path(folder, "run.h5"), locking=False) as file:
        return dict(file.attrs)


def assert_same_files(folder, expected, ignored=None):
    def read(folder):
        with h5py.File(Path(folder, "run.h5")) as file:
            groups = ("best", "history", "improvements", "state/population")
            return {
                group: {name: data[()] for name, data in file[group].items() if name != ignored} for group in groups
            }

    np.testing.assert_equal(read(folder), read(expected))


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file() and path.name != "lock"}


def answer(done):
    assert done.returncode == 0, done.stderr
    return {key: value for key, value in json.loads(done.stdout).items() if key not in ("seconds", "output")}


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
