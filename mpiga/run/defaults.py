"""The algorithm of a run that names none."""

from collections.abc import Mapping, Set
from typing import Any

from mpiga.algorithms import Portfolio
from mpiga.algorithms.adaptive.embedding import axes_of
from mpiga.models import Cellular, Global, Islands, Model
from mpiga.operators import Scope
from mpiga.spaces import Box, Continuous


def default_kind(scope: Scope, model: Model, settings: Set[str]) -> str:
    """By the names of the algorithm's given settings. Ranks and stop rules play no part, so a run can go on."""
    space = scope.space
    ranking = scope.ranking
    is_global = isinstance(model, Global)
    is_bare = settings <= {"population"}
    has_whole_populations = isinstance(model, Islands) or (isinstance(model, Global) and not model.sharded)
    suits_de = ranking.constrained and isinstance(space, Continuous) and not len(space.choices)
    is_per_objective = getattr(model, "per_objective", False)
    has_numbers = isinstance(space, Box) and len(axes_of(space)) > 0
    if has_numbers and has_whole_populations and settings <= {"population", "effort"}:
        if ranking.objectives == 1:
            return "surrogate"
        if not (scope.is_noisy or is_per_objective):
            return "front_search"
    if scope.is_asynchronous:
        return "steady_state"
    if ranking.objectives > 1 and not isinstance(model, Cellular) and not is_per_objective:
        return "nsga2"
    if (
        is_bare
        and (is_global or isinstance(model, Islands))
        and (own := getattr(scope.objective, "algorithm_for", lambda _: None)(scope))
    ):
        return str(own)
    if not is_bare or isinstance(model, Cellular) or getattr(model, "sharded", False):
        return "generational"
    if suits_de:
        return "de"
    # A portfolio's members follow the best point, which under noise is only the luckiest.
    return "portfolio" if is_global and not scope.is_noisy and isinstance(space, Portfolio.spaces) else "generational"


def had_default(job: Mapping[str, Any]) -> bool:
    """Whether a stored job named no algorithm. Format version 1 did not say, so one of its defaults counts as that."""
    is_old_default = job["algorithm"]["kind"] in ("portfolio", "generational", "steady_state", "de", "nsga2")
    return bool(job.get("has_default_algorithm", is_old_default))
