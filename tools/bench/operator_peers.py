"""The operators that DEAP and pymoo have too. Each maker returns a function, and how many children a call makes."""

import random
import types

import numpy as np
from deap import tools
from pymoo.core.population import Population
from pymoo.core.problem import Problem
from pymoo.operators.crossover import dex, erx, hux, ox, pcx, pntx, sbx, ux
from pymoo.operators.mutation import bitflip, gauss, inversion, pm
from pymoo.operators.selection import rnd, tournament

# By family and kind, given the number of genes.
DEAP = {
    ("crossover", "one_point"): lambda n: (tools.cxOnePoint, {}),
    ("crossover", "two_point"): lambda n: (tools.cxTwoPoint, {}),
    ("crossover", "uniform"): lambda n: (tools.cxUniform, {"indpb": 0.5}),
    ("crossover", "blend"): lambda n: (tools.cxBlend, {"alpha": 0.5}),
    ("crossover", "sbx"): lambda n: (tools.cxSimulatedBinary, {"eta": 15}),
    ("crossover", "order"): lambda n: (tools.cxOrdered, {}),
    ("crossover", "pmx"): lambda n: (tools.cxPartialyMatched, {}),
    ("mutation", "bit_flip"): lambda n: (tools.mutFlipBit, {"indpb": 1 / n}),
    ("mutation", "gaussian"): lambda n: (tools.mutGaussian, {"mu": 0, "sigma": 0.1, "indpb": 1 / n}),
    ("mutation", "polynomial"): lambda n: (tools.mutPolynomialBounded, {"eta": 20, "low": 0, "up": 1, "indpb": 1 / n}),
    ("mutation", "reset"): lambda n: (tools.mutUniformInt, {"low": 0, "up": 1, "indpb": 1 / n}),
    ("mutation", "swap"): lambda n: (tools.mutShuffleIndexes, {"indpb": 1 / n}),
    ("mutation", "reverse"): lambda n: (tools.mutInversion, {}),
    ("selection", "tournament"): lambda n: (tools.selTournament, {"tournsize": 2}),
    ("selection", "roulette"): lambda n: (tools.selRoulette, {}),
    ("selection", "sus"): lambda n: (tools.selStochasticUniversalSampling, {}),
    ("selection", "random"): lambda n: (tools.selRandom, {}),
    ("selection", "best"): lambda n: (tools.selBest, {}),
}
PYMOO = {
    ("crossover", "one_point"): pntx.SinglePointCrossover,
    ("crossover", "two_point"): pntx.TwoPointCrossover,
    ("crossover", "n_point"): lambda: pntx.PointCrossover(3),
    ("crossover", "uniform"): ux.UniformCrossover,
    ("crossover", "hux"): hux.HalfUniformCrossover,
    ("crossover", "sbx"): sbx.SBX,
    ("crossover", "pcx"): pcx.PCX,
    ("crossover", "differential"): dex.DEX,
    ("crossover", "order"): ox.OrderCrossover,
    ("crossover", "edge"): erx.EdgeRecombinationCrossover,
    ("mutation", "bit_flip"): bitflip.BitflipMutation,
    ("mutation", "gaussian"): gauss.GaussianMutation,
    ("mutation", "polynomial"): pm.PM,
    ("mutation", "reverse"): inversion.InversionMutation,
    ("selection", "tournament"): lambda: tournament.TournamentSelection(_lower_wins),
    ("selection", "random"): rnd.RandomSelection,
}


def _lower_wins(population, pairs, **_):
    cost = population.get("F")[:, 0]
    return np.where(cost[pairs[:, 0]] < cost[pairs[:, 1]], pairs[:, 0], pairs[:, 1])[:, None]


def deap(family, kind, points):
    """On lists. Its crossovers overwrite the parents, so they get plain copies: far quicker than its own clones."""
    function, settings = DEAP[family, kind](points.shape[1])
    individuals = points.tolist()
    if family == "selection":
        fitness = type("Fitness", (float,), {"values": property(lambda self: (float(self),))})
        members = [types.SimpleNamespace(fitness=fitness(random.random())) for _ in individuals]
        return lambda: function(members, len(members), **settings), len(members)
    if family == "mutation":
        return lambda: [function(x, **settings) for x in individuals], len(individuals)
    pairs = list(zip(individuals[::2], individuals[1::2], strict=True))
    return lambda: [function(a.copy(), b.copy(), **settings) for a, b in pairs], len(individuals)


def pymoo(family, kind, points):
    """Through `do`, as its algorithms call them."""
    operator, rng = PYMOO[family, kind](), np.random.default_rng(1)
    problem = Problem(n_var=points.shape[1], xl=0.0, xu=1.0)
    population = Population.new(X=points, F=rng.random((len(points), 1)))
    if family == "selection":
        return lambda: operator.do(problem, population, len(points), 1, to_pop=False, random_state=rng), len(points)
    if family == "mutation":
        return lambda: operator.do(problem, population, random_state=rng), len(points)
    parents = rng.integers(len(points), size=(len(points) // operator.n_offsprings, operator.n_parents))
    return lambda: operator.do(problem, population, parents, random_state=rng), len(points)
