"""How well a plan fills its ranks, if evaluations take equally long."""

import math

from mpiga.algorithms import ES, SteadyState, Strategy
from mpiga.algorithms.surrogate.base import ModelAssisted
from mpiga.models import Cellular, Global
from mpiga.models.topology import squarest
from mpiga.run.plan import Plan

_GOOD_ENOUGH = 0.7


def rounds(plan: Plan, ranks: int) -> tuple[int, int]:
    """A step's candidates, each counted once for each scenario, and how many evaluations in a row they take."""
    tiling, slots = plan.tiling(ranks), max(algorithm.slots for algorithm in plan.algorithms)
    per_line = len(tiling.tile(0).xs) if isinstance(plan.model, Cellular) or tiling.splits[1] > 1 else slots
    total = tiling.size if isinstance(plan.model, Cellular) else slots * tiling.shape[0]
    return total * plan.cases, math.ceil(len(tiling.tile(0).ys) * per_line * plan.cases / (ranks // tiling.owners))


def busy_share(plan: Plan, ranks: int) -> float:
    if plan.is_asynchronous:
        return 1.0
    candidates, in_a_row = rounds(plan, ranks)
    return candidates / (in_a_row * ranks)


def better_settings(plan: Plan, ranks: int) -> str:
    """Settings near these that fill the ranks."""
    algorithm, (lines, size) = plan.algorithms[0], plan.tiling(1).shape
    if isinstance(plan.model, Cellular):
        return f"a shape whose sides divide among the ranks, such as [{math.ceil(lines / ranks) * ranks}, {size}]"
    if isinstance(algorithm, SteadyState) and isinstance(plan.model, Global):
        return "asynchronous = true in the model"
    if isinstance(algorithm, ModelAssisted) and isinstance(plan.model, Global):
        return 'population = "ranks"'
    if lines > ranks or ranks % lines:
        fitting = (
            round(lines / ranks) * ranks
            if lines > ranks
            else min((n for n in range(1, ranks + 1) if ranks % n == 0), key=lambda n: abs(n - lines))
        )
        return f"{'count' if plan.model.kind == 'islands' else 'groups'} = {fitting}"
    return "{} = {}".format(*_for_births(algorithm, ranks // lines))


def _for_births(algorithm: Strategy, multiple: int) -> tuple[str, int]:
    """The setting that rounds a step's children up to a multiple of this."""
    births = math.ceil(algorithm.births / multiple) * multiple
    if isinstance(algorithm, ES | SteadyState):
        return "children", births
    return "population", math.ceil(births / getattr(algorithm, "gap", 1)) + getattr(algorithm, "elite", 0)


def filling(plan: Plan, ranks: int) -> dict[tuple[str, str], object]:
    """By table and key, a population that gives each rank a candidate. None helps a steady-state algorithm."""
    algorithm, *others = plan.algorithms
    if isinstance(plan.model, Cellular):
        return {("model", "shape"): list(squarest(ranks))}
    if others or isinstance(algorithm, SteadyState):
        return {}
    key, value = _for_births(algorithm, max(1, ranks // (plan.tiling(1).shape[0] * plan.cases)))
    return {("algorithm", key): value}


def idle_ranks(plan: Plan, size: int) -> str | None:
    """What to tell the user, if much of the job would stand idle."""
    group = plan.ranks_per_evaluation
    ranks, spare = divmod(size, group)
    takes_steps = plan.stop.generations != 0
    if takes_steps and (share := busy_share(plan, ranks)) < _GOOD_ENOUGH:
        count = rounds(plan, ranks)[0]
        return (
            f"these settings keep {size} ranks at most {share:.0%} busy, as a step has {count} "
            f"candidate{'s' * (count > 1)}; try {better_settings(plan, ranks)}"
        )
    return f"{spare} of the {size} ranks will be idle; start a multiple of {group}" if spare else None
