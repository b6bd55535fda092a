"""The schema theorem, and what selection does to the schemata of one population (Whitley, 1994, sections 3 and 4)."""

from typing import Any, Literal

import numpy as np

from mpiga.core.arrays import Array, Table
from mpiga.core.errors import InputError
from mpiga.core.settings import AnyCase, Count, Probability, validated
from mpiga.spaces.schemata import bit_rows
from mpiga.theory.crossovers import Modelled, Pattern, Patterns, disruption
from mpiga.theory.strings import vector


@validated
def schema_bound(
    schema: Pattern,
    share: Any,
    ratio: Any,
    crossover: Modelled | None = None,
    mutation: Probability = 0.0,
    mate: AnyCase[Literal["selected", "random", "opposite"]] = "selected",
    length: Count | None = None,
) -> Any:
    """The least share that a schema can expect in the next generation.

    `ratio` is the mean fitness of its members over that of the population, and `mutation` the probability of each
    bit's flip. A crossover does no harm if the `mate` is a member too. The mate is `selected` as the first parent is,
    or a `random` individual, or in the worst case always `opposite`. With the default, the GA's own crossover and its
    mutation, this is the theorem's full form. Only that one bounds a GA that selects both parents and mutates.
    """
    selected = np.multiply(share, ratio)
    if not np.all((np.minimum(share, ratio) >= 0) & (np.maximum(share, selected) <= 1 + 1e-9)):
        raise InputError("share, and share times ratio, are shares of a population, and so lie between 0 and 1")
    members = {"selected": selected, "random": np.asarray(share), "opposite": 0}[mate]
    broken = crossover.at(0).rate * disruption(schema, crossover, length) if crossover else 0
    return surviving(selected, broken, members, (1 - mutation) ** schema.order)


def surviving(selected: Any, broken: Any, members_among_mates: Any, unmutated: Any) -> Any:
    return selected * (1 - broken * (1 - members_among_mates)) * unmutated


@validated
def schema_table(population: Any, fitness: Any, schemata: Patterns, copies: Any = None) -> Table:
    """For each schema: its members' `count` and `mean` fitness, and their `expected` count after proportional
    selection. Given the `copies` that selection made of each individual, also the count `observed`."""
    rows, fitness = np.asfortranarray(bit_rows(population)), _fitness(fitness)
    amounts = [np.ones(len(fitness)), fitness, *([] if copies is None else [vector(copies, "copies")])]
    if any(len(column) != len(rows) for column in amounts):
        raise InputError(f"a population of {len(rows):,} needs as many values of fitness, and of any copies")
    table, columns = described(schemata), np.array(amounts)
    sums = np.array([columns @ schema.matches(rows) for schema in schemata]).reshape(-1, len(amounts))
    count, total, *observed = sums.T
    with np.errstate(invalid="ignore"):
        expected = total / fitness.mean() if fitness.any() else count
        table |= {"count": count.astype(int), "mean": total / count, "expected": expected}
    return table | ({"observed": observed[0].round().astype(int)} if observed else {})


def described(schemata: Any) -> Table:
    return {
        "schema": np.array(list(map(str, schemata)), object),
        "order": np.array([schema.order for schema in schemata], int),
        "defining_length": np.array([schema.defining_length for schema in schemata], int),
    }


def remainder_copies(fitness: Any, draws: Any) -> Array:
    """Remainder stochastic sampling by hand: an individual gets the whole part of its fitness over the mean, and one
    more copy if its draw, from 0 to 1, exceeds 1 minus the remainder."""
    fitness, draws = _fitness(fitness), vector(draws, "draws")
    if len(draws) != len(fitness) or not fitness.any():
        raise InputError("each individual needs a draw, and one at least a fitness above 0")
    remainder, whole = np.modf((fitness / fitness.mean()).round(12))  # or 2 might come out as 1.999...
    return np.asarray(whole.astype(int) + (draws > (1 - remainder).round(12)))


def _fitness(values: Any) -> Array:
    if (fitness := vector(values, "fitness")).min(initial=0) < 0:
        raise InputError("proportional selection needs fitness that is never negative; subtract the worst")
    return fitness
