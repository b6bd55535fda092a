"""The cost of every registered operator on its own, beside the simplest of its family and beside its peers."""

import timeit

import numpy as np
import operator_peers
from tables import figure, header, row

import mpiga
from mpiga.core.population import Pools, Population
from mpiga.core.streams import keys_for
from mpiga.job.catalog import FAMILIES
from mpiga.operators import Brood
from mpiga.replacement.base import Competition
from mpiga.run.memory import keep_freed_blocks
from mpiga.selection.base import Contenders

# Each family's spaces, with short and long genomes, and the simplest operator on each.
SPACES = {
    "bits": (mpiga.Bits, (128, 16_384), {"crossover": "one_point", "mutation": "bit_flip"}),
    "reals": (lambda n: mpiga.Reals((0, 1), n), (16, 2048), {"crossover": "one_point", "mutation": "reset"}),
    "permutation": (mpiga.Permutation, (16, 2048), {"crossover": "order", "mutation": "swap"}),
    "tagged_bits": (mpiga.TaggedBits, (128, 16_384), {"mutation": "bit_flip"}),
}
POOLS = (128, 16_384)


def nanoseconds(function, count):
    """For each of the `count` things that a call makes."""
    function()
    calls = max(1, int(0.02 / timeit.timeit(function, number=1)))
    return min(timeit.repeat(function, number=calls, repeat=3)) / calls / count * 1e9


def keys(count, purpose=0):
    return keys_for(1, purpose, 0, np.arange(count))


def time_variation(family, member, space):
    count = max(64, min(1024, 2**18 // space.genome_bytes))  # one block
    operator = member(
        **{key: 1.0 for key in ["rate" if family == "crossover" else "probability"] if key in member.model_fields}
    )
    population = Population(genes=space.sample(keys(count)), cost=np.random.default_rng(1).random(count))
    parents = np.random.default_rng(1).integers(count, size=(count, getattr(operator, "arity", 1)))
    brood, children = Brood(space, population, parents, np.arange(count) % 2), population.genes.copy()
    streams = Streams(count)
    if family == "crossover":
        return nanoseconds(lambda: operator.cross(brood, streams.next()), count), population.genes
    return nanoseconds(lambda: operator.mutate(brood, children, streams.next()), count), population.genes


def time_choice(family, member, size):
    operator, cost, pools, streams = member(), np.random.default_rng(1).random(size), Pools.runs(1, size), Streams(1)
    if family == "selection":
        return nanoseconds(lambda: operator.select(Contenders(cost, pools, streams.next()), size), size)
    genes, child = mpiga.Bits(128).sample(keys(size)), np.zeros((1, 1), np.int64)
    population = Population(genes=genes, cost=cost, born=cost.copy())
    competition = Competition(population, cost, pools, keys(1), population, cost, np.array([[1, 2]]))
    return nanoseconds(lambda: operator.places(competition, child), 1)


class Streams:
    """Other keys for each call, or the processor would learn the branches."""

    def __init__(self, count):
        self._keys, self._calls = [keys(count, purpose) for purpose in range(1, 65)], 0

    def next(self):
        self._calls += 1
        return self._keys[self._calls % len(self._keys)]


def against_peers(family, kind, points, ours):
    """How many times faster than each peer, at each size."""
    peers = {"DEAP": (operator_peers.DEAP, operator_peers.deap), "pymoo": (operator_peers.PYMOO, operator_peers.pymoo)}
    cells = []
    for name, (table, make) in peers.items():
        if (family, kind) in table:
            ratios = (nanoseconds(*make(family, kind, some)) / cost for some, cost in zip(points, ours, strict=True))
            cells.append(f"{name} {', '.join(map(figure, ratios))}")
    return "; ".join(cells)


def members(family, simplest, space=None):
    kinds = FAMILIES[family][0].kinds
    for kind in sorted(kinds, key=lambda kind: (kind != simplest, kind)):
        is_new = space is None or kind == simplest or space.kind != "tagged_bits" or kind == "inversion"
        if (
            kind not in ("custom", "hill_climbing")
            and is_new
            and (space is None or isinstance(space, kinds[kind].spaces))
        ):
            yield kind, kinds[kind]


def pair(values):
    return ", ".join(map(figure, values))


def operators():
    keep_freed_blocks()
    for family in ("crossover", "mutation"):
        header(family.capitalize(), "Space", "ns for each gene", "Times the simplest", "Times faster than")
        for name, (make, sizes, simplest) in SPACES.items():
            spaces, first = [make(size) for size in sizes], None
            for kind, member in members(family, simplest[family], spaces[0]) if family in simplest else ():
                costs, genes = zip(*(time_variation(family, member, space) for space in spaces), strict=True)
                points = [space.decode(some[:64], batch=True) for space, some in zip(spaces, genes, strict=True)]
                points = [some.astype(bool) if "bits" in name else some for some in points]
                first = costs if first is None else first
                peers = against_peers(family, kind, points, costs) if name != "tagged_bits" else ""
                row(f"`{kind}`", name, pair(np.divide(costs, sizes)), pair(np.divide(costs, first)), peers)
    for family, simplest, unit in (("selection", "random", "parent"), ("replacement", "parent", "step")):
        header(family.capitalize(), f"ns for each {unit}", "Times the simplest", "Times faster than")
        first = None
        for kind, member in members(family, simplest):
            costs = [time_choice(family, member, size) for size in POOLS]
            first = first or costs
            peers = against_peers(family, kind, [np.zeros((size, 1)) for size in (POOLS[0], 2048)], costs)
            row(f"`{kind}`", pair(costs), pair(np.divide(costs, first)), peers)
