"""Times mpiga beside its peers, and prints the tables of docs/performance.md and docs/quality.md.

python tools/bench [SECTION ...]
"""

import sys
import tempfile
import time
from pathlib import Path

import ours
from amplifier import amplifier
from commands import commands
from constrained import constrained, engineering
from costly import costly
from directions import directions
from fronts import fronts
from instances import examples, tour_speed, tours
from looking import reports, sweeps
from many_objectives import many_objectives
from operator_costs import operators
from quality import bbob, pbo
from record import record
from reuse import reuse
from scale import checkpoints, large, traffic
from tables import header, medians, row
from theory import theory
from tracks import calibration, choosing, tracks
from width import width
from workloads import BITS, JOBS, ONEMAX, REALS, job, own

PEERS = Path(__file__).with_name("peers.py")
WAYS = ("python", "command")


def our_rate(settings, through="python", ranks=1):
    return lambda: ours.run(settings, through, ranks)["rate"]


def peer_rate(peer, name, ranks=1):
    return lambda: float(ours.output([*["-m", "mpi4py.futures"] * (ranks > 1), PEERS, peer, name], ranks).split()[-1])


def per_second(rate):
    return f"{rate / 1e6:.3g} M" if rate >= 1e6 else f"{rate / 1e3:.3g} k"


def breeding():
    header("Children per second", "`minimize`", "`mpiga run`", "Peers, and the slower of ours against each")
    for name, problem, peers in (
        ("OneMax, built in", "onemax", ["pymoo", "deap"]),
        ("OneMax, NumPy batch", "onemax", ["pymoo", "deap"]),
        ("Rosenbrock, built in", "rosenbrock", ["pygmo"]),
        ("Rastrigin, NumPy batch", "rastrigin", ["pygmo", "pymoo", "deap"]),
    ):
        rates = medians(*(our_rate(JOBS[name], way) for way in WAYS), *(peer_rate(peer, problem) for peer in peers))
        against = (f"{p} {per_second(r)}: {min(rates[:2]) / r:,.1f} x" for p, r in zip(peers, rates[2:], strict=True))
        row(name, *map(per_second, rates[:2]), "; ".join(against))
    header("Time for each call, breeding included", "`minimize`", "`mpiga run`")
    for name in ("Empty function, reals", "Empty function, bits"):
        row(name, *(f"{1e6 / rate:.2f} µs" for rate in medians(*(our_rate(JOBS[name], way) for way in WAYS))))


def parallel():
    header("Speed-up on two ranks", "One rank, per second", "`minimize`", "`mpiga run`", "`mpi4py.futures` (3 ranks)")
    for name in list(JOBS)[-5:]:
        measurements = [our_rate(JOBS[name], way, ranks) for way in WAYS for ranks in (1, 2)]
        if "args" in JOBS[name]["problem"]:
            measurements += [peer_rate("futures", name, ranks) for ranks in (2, 3)]
        one, two, command_one, command_two, *futures = medians(*measurements)
        peer = "{:.2f} x ({:.2f} x)".format(*(rate / one for rate in futures)) if futures else ""
        row(name, per_second(one), f"{two / one:.2f} x", f"{command_two / command_one:.2f} x", peer)


def steps():
    header("µs for a step of one child", "Population", "`minimize`", "`mpiga run`")
    for kind, problem, space in (("steady_state", {"builtin": "rosenbrock"}, REALS), ("genitor", ONEMAX, BITS)):
        for population in (100, 10_000):
            settings = job(problem, space, 0) | {"algorithm": {"kind": kind, "population": population}}
            settings["stop"] = {"generations": 50_000 // population}
            rates = medians(*(our_rate(settings, way) for way in WAYS))
            # The first population counts as evaluations, but not as steps.
            row(
                f"`{kind}`, {problem['builtin']}",
                f"{population:,}",
                *(f"{(1 + population / 5e4) * 1e6 / r:.1f}" for r in rates),
            )


def sizes():
    header("One rank", "Population", "Genes", "ns for each child", "Peak memory above the least, in populations")
    least = ours.run(job(ONEMAX, BITS, 1, 8), "python")["peak"]
    for problem, space, gene_bytes in ((ONEMAX, BITS, 1 / 8), ({"builtin": "sphere"}, REALS, 8)):
        for population, scale in ((16, 1), (1024, 1), (1024, 10), (1024, 100), (10**5, 1), (10**6, 1), (10**7, 1)):
            genes = space["size"] * scale
            own_bytes = population * (genes * gene_bytes + 8)
            generations = min(max(10, int(4e9 / own_bytes)), 30_000)
            result = ours.run(job(problem, space | {"size": genes}, generations, population), "python")
            memory = f"{(result['peak'] - least) / own_bytes:.1f}" if own_bytes > 1e8 else ""
            row(problem["builtin"], f"{population:,}", f"{genes:,}", f"{1e9 / result['rate']:,.0f}", memory)


def defaults():
    header("The default, with a free objective", "Genes", "µs for each evaluation", "Peak memory")
    reals = [(own("nothing"), REALS | {"size": size}) for size in (10, 100, 256, 1000, 10_000)]
    for problem, space in (*reals, *((own("nothing"), BITS | {"size": size}) for size in (100, 1000, 10_000, 100_000))):
        result = ours.run({"problem": problem, "space": space, "stop": {"seconds": 3}, "seed": 1}, "python")
        row(space["kind"], f"{space['size']:,}", f"{1e6 / result['rate']:.1f}", f"{result['peak'] / 1e6:.0f} MB")


def startup():
    def help_seconds():
        start = time.perf_counter()
        ours.output(["-m", "mpiga", "--help"])
        return time.perf_counter() - start

    def cold_seconds():
        with tempfile.TemporaryDirectory() as empty:
            return ours.run(first_generation, NUMBA_CACHE_DIR=empty)["wall"]

    first_generation = job({"builtin": "rastrigin"}, REALS, 1)
    header("`mpiga --help`", "A run of one generation", "The same with no kernel cache")
    row(*(f"{s:.2f} s" for s in medians(help_seconds, lambda: ours.run(first_generation)["wall"], cold_seconds)))


SECTIONS = {
    section.__name__: section
    for section in (breeding, parallel, steps, costly, fronts, operators, sizes, large, checkpoints, traffic, startup)
}
SECTIONS |= {
    section.__name__: section
    for section in (bbob, pbo, defaults, tours, tour_speed, examples, reports, sweeps, theory, width, commands, record)
}
SECTIONS |= {section.__name__: section for section in (tracks, choosing, calibration, amplifier, directions)}
SECTIONS |= {section.__name__: section for section in (constrained, engineering, many_objectives, reuse)}
if __name__ == "__main__":
    for chosen in sys.argv[1:] or SECTIONS:
        SECTIONS[chosen]()
