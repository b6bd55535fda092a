"""Costly objectives: how busy many ranks are, and what a master and a command cost."""

import math
import sys
import tempfile
import time
from pathlib import Path

import ours
from tables import figure, header, medians, row
from workloads import MEDIAN, REALS, SIGMA, job, own


def busy_share(settings, ranks):
    """Each rank notes in a file how long it was asked to sleep."""
    with tempfile.TemporaryDirectory() as folder:
        result = ours.run(settings, ranks=ranks, NAPS=folder)
        slept = sum(float(line) for path in Path(folder).iterdir() for line in path.read_text().split())
    return slept / (ranks * result["seconds"])


def costly():
    uneven = job(own("nap", args=[MEDIAN, SIGMA]), REALS, 0, population=64)
    steady = {"algorithm": {"population": 64}, "model": {"asynchronous": True}, "stop": {"evaluations": 12_000}}
    peer = ours.output(["-m", "mpi4py.futures", Path(__file__).with_name("peers.py"), "futures_busy", 32], 32)
    header("Sleeping objective", "Ranks", "Rank time busy")
    row("Log-normal, asynchronous, 12,000 evaluations", "32", f"{busy_share(uneven | steady, 32):.1%}")
    row("Log-normal, generations of 64", "32", f"{busy_share(uneven | {'stop': {'generations': 15}}, 32):.1%}")
    row("Log-normal, generations of 64, `mpi4py.futures`", "32", f"{float(peer.split()[-1]):.1%}")
    row("100 ms, generations of 1,024", "64", f"{busy_share(job(own('nap', args=[0.1, 0]), REALS, 5), 64):.1%}")

    header("The master's time for each evaluation", "µs", "Workers it can feed at 10 ms", "At 1 s", "At 20 minutes")
    for name in ("synchronous", "asynchronous"):
        (seconds,) = medians(lambda name=name: float(ours.output([__file__, name], 2)))
        row(
            name.capitalize(),
            figure(seconds * 1e6),
            *(f"{float(f'{cost / seconds:.2g}'):,.0f}" for cost in (0.01, 1, 1200)),
        )

    echo = job({"command": ["echo", "{{x0}}"]}, REALS, 10, population=100)
    header("A whole evaluation of `echo`, with its private folder", "ms")
    row("Without a time-out", f"{1e3 / medians(lambda: ours.run(echo)['rate'])[0]:.2f}")
    echo["problem"]["timeout"] = 60
    row("With one", f"{1e3 / medians(lambda: ours.run(echo)['rate'])[0]:.2f}")


def _master_seconds(mode):
    """An upper bound: the whole time for each evaluation, when one worker answers at once and one at a time."""
    import mpiga
    from mpiga.evaluation import dispatch
    from mpiga.run import asynchronous

    # As on many ranks with costly evaluations: the master only dispatches, with a message for each candidate.
    dispatch.master_should_work = asynchronous.master_should_work = lambda *_: False
    dispatch._CHUNK_BYTES, dispatch._SECONDS_PER_BYTE, dispatch._WAKE_SECONDS = 1, 0, -math.inf
    options = {
        "model": mpiga.Global(asynchronous=mode == "asynchronous"),
        "algorithm": {"population": 10_000, "mutation": "polynomial"},
    }
    for evaluations in (11_000, 100_000):
        start = time.perf_counter()
        result = mpiga.minimize(lambda x: 0.0, [(0, 1)] * 32, **options, stop=mpiga.Stop(evaluations=evaluations))
    if result.is_root:
        print((time.perf_counter() - start) / evaluations)


if __name__ == "__main__":
    _master_seconds(sys.argv[1])
