"""Vectors with an entry for each bit string of some length, in numerical order."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.settings import Count, validated
from mpiga.evaluation.calls import BatchMode
from mpiga.run.evaluators import evaluate_aside
from mpiga.run.plan import Plan, Task
from mpiga.spaces import Bits, BitString, Space, TaggedBits
from mpiga.spaces.schemata import bit_rows
from mpiga.theory.crossovers import Pattern
from mpiga.theory.limits import require_memory, require_model


@validated
def all_strings(length: Count) -> Array:
    """A row for each."""
    require_model(length)
    return np.indices((2,) * length, np.int8).reshape(length, -1).T


def name_of(number: int, length: int) -> str:
    return format(number, f"0{length}b")


def length_of(vector: Array) -> int:
    if vector.ndim < 1 or (size := vector.shape[-1]) < 2 or size & (size - 1):
        raise InputError(f"an entry for each bit string is needed, so 2, 4, 8 or more (got the shape {vector.shape})")
    return int(size).bit_length() - 1


def vector(values: Any, what: str) -> Array:
    try:
        numbers = np.asarray(values, float)
    except TypeError, ValueError, OverflowError:
        numbers = np.array(np.nan)
    if numbers.ndim != 1 or not np.isfinite(numbers).all():
        raise InputError(f"{what} should be a list of finite numbers")
    return numbers


def distribution(values: Any, size: int | None = None) -> Array:
    """Shares from counts or weights; equal ones from None."""
    if values is None and size:
        return np.full(size, 1 / size)
    weights = vector(values, "shares")
    if weights.min(initial=0) < 0 or not weights.any() or len(weights) != (size or 2 ** length_of(weights)):
        raise InputError(f"shares should be {size or '2^L'} numbers, one for each string, none negative and not all 0")
    return np.asarray(weights / weights.sum())


def shares(population: Any) -> Array:
    """The share of each string in a real population."""
    rows = bit_rows(population)
    require_memory(16 << min(rows.shape[1], 10**4), f"a share for each string of {rows.shape[1]} bits")
    if not np.isin(rows, (0, 1)).all():
        raise InputError("bits are 0 or 1")
    numbers = np.ravel_multi_index(tuple(rows.T.astype(bool)), (2,) * rows.shape[1])
    return np.bincount(numbers, minlength=2 ** rows.shape[1]) / len(rows)


@validated
def share_of(schema: Pattern, shares: Any) -> Any:
    """The sum over a schema's strings: of one vector, or of each in a trajectory."""
    length = length_of(shares := np.asarray(shares))
    places = [slice(None) if place == "*" else int(place) for place in schema.padded(length)]
    members = shares.reshape(*shares.shape[:-1], *(2,) * length)[..., *places]
    return members.sum(axis=tuple(range(shares.ndim - 1, members.ndim)))


@validated
def tabulate(objective: Callable[..., Any], space: Any, batch: BatchMode = False) -> Array:
    """The value of each string. `space` is a number of bits, or a space such as `BinaryCoded`."""
    return tabulate_task(Task(Plan(space=space if isinstance(space, Space) else Bits(space)), objective, batch))


def check_tabulable(plan: Plan) -> None:
    if not isinstance(plan.space, BitString) or isinstance(plan.space, TaggedBits):
        raise InputError(f"the exact model needs a bits or binary_coded space, not {plan.space.kind}")
    if plan.ranking.width > 1 or plan.noisy or plan.repair or plan.ranks_per_evaluation > 1:
        raise InputError("the exact model needs one objective on one rank, with no constraints, repair or noise")
    require_model(plan.space.genes)


def tabulate_task(task: Task) -> Array:
    check_tabulable(task.plan)
    genes = np.zeros(1, np.uint64)
    for bit in reversed(range(task.plan.space.genes)):  # a genome's first bit is lowest, and a number's highest
        genes = np.concatenate([genes, genes | np.uint64(1 << bit)])
    return evaluate_aside(task, genes[:, None])[:, 0]
