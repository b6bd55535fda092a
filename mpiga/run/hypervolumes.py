"""The history's column of hypervolumes, and the generations that get one.

They are among those that thin the front. Rank 0 then has the whole of it, however the clock has spaced the stop checks.
"""

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.hypervolume import hypervolume, reference_for
from mpiga.core.population import Population
from mpiga.run.front import THINS_FRONT_EVERY

# By the number of objectives: how many are measured each time that the generation doubles. For 1,000 points one takes
# 0.06, 0.2 or 1.4 ms, and with five objectives 13 ms, which is as long as twenty cheap generations.
_IN_A_DOUBLING = {2: 4, 3: 4, 4: 1}


def are_kept(objectives: int) -> bool:
    return objectives in _IN_A_DOUBLING


def measured(generations: Array, objectives: int, front: Population | None, reference: Array) -> tuple[Array, Array]:
    """The column for these new rows, and the reference point, which the first feasible front fixes.

    `front` is the one at the last of the generations.
    """
    column = np.full(len(generations), np.nan)
    if _is_due(int(generations[-1]), objectives):
        costs = front.columns["costs"] if front else np.empty((0, objectives))
        reference = reference if len(reference) else reference_for(costs)
        column[-1] = hypervolume(costs, reference)
    return column, reference


def _is_due(generation: int, objectives: int) -> bool:
    """The gaps double, as those of the history's rows do, so thinning the history drops none of these."""
    doublings = (generation // (2 * THINS_FRONT_EVERY * _IN_A_DOUBLING[objectives])).bit_length()
    return generation % (THINS_FRONT_EVERY << doublings) == 0
