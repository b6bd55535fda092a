"""`x0`: given points, or an earlier run's population, for the first places of the first population."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.core.pareto import pareto_cost
from mpiga.core.population import evaluated_genes
from mpiga.core.ranking import FAILED, INFEASIBLE, Goal, Ranking
from mpiga.run.loading import result_of
from mpiga.run.plan import Plan
from mpiga.run.read_points import PointTable, is_table, is_typed_point, path_of, typed_genome
from mpiga.run.result import Result
from mpiga.run.stored_run import reading
from mpiga.spaces import Bits


def first_genomes(plan: Plan, x0: Any) -> Array:
    size = plan.tiling(1).size
    try:
        if isinstance(x0, Result):
            members = plan.space.encode(x0.population)
            return _of_run(plan, x0, members, members, np.c_[x0.population_fun, x0.population_violation], size)
        if isinstance(x0, str | os.PathLike):
            return _of_path(plan, x0, size)
        genes = plan.space.blank(0) if x0 is None else plan.space.encode(x0)
    except InputError as error:
        raise InputError(f"x0: {error}") from None
    if len(genes) > size:
        raise InputError(f"x0 has {len(genes)} points, but the population holds only {size}")
    return genes


def one_genome(plan: Plan, text: str) -> Array:
    """A row with the point that `text` spells out, or with the best one of the file or run folder that it names."""
    return typed_genome(text, plan.space) if is_typed_point(text) else _of_path(plan, text, 1)


def _of_path(plan: Plan, given: str | os.PathLike[str], count: int) -> Array:
    path = path_of(given)
    read = _of_table if is_table(path) else _of_folder
    return read(plan, path, count)


def _of_table(plan: Plan, path: Path, count: int) -> Array:
    table = PointTable(path, plan.space)
    genes = table.genomes()
    if len(genes) <= count:
        return genes
    goals = _goals(plan.objectives, plan.goal)
    return genes[_best_rows(_as_keys(genes), _costs(plan, goals, table.values(list(goals))), count)]


def _of_folder(plan: Plan, path: Path, count: int) -> Array:
    """Genomes of the same space are taken as they are stored, with all their digits and their order of tags."""
    with reading(path) as stored:
        run, space = result_of(stored), stored.space
        columns = stored.checkpoint.population[:] if stored.checkpoint and stored.has_population else {}
    genes = evaluated_genes(columns) if columns else space.blank(0)
    is_same_bits = isinstance(space, Bits) and space == plan.space  # Unpacked, they take eight times the memory.
    encoded = genes if is_same_bits else plan.space.encode(space.decode(genes, batch=True))
    values = columns.get("values", np.empty((0, len(run.objectives))))
    return _of_run(plan, run, genes if space == plan.space else encoded, encoded, values, count)


def _of_run(plan: Plan, run: Result, members: Array, encoded: Array, values: Array, count: int) -> Array:
    """Its last population, and what is not in that of its best point or its front.

    The population is `members` with `values`. In `encoded`, members that stand for the same point are equal.
    """
    width = len(run.objectives)
    bests = members[:0] if np.isnan(run.fun).all() else plan.space.encode(run.x)
    if not len(members) + len(bests):
        raise InputError("that run has no evaluated point")
    is_new = ~np.isin(_as_keys(bests), _as_keys(encoded))
    genes = np.concatenate([members, bests[is_new]])
    if len(genes) <= count:
        return genes
    keys = _as_keys(np.concatenate([encoded, bests[is_new]]))
    fun = np.concatenate([values[:, :width], np.reshape(run.fun, (-1, width))[: len(bests)][is_new]])
    violation = np.append(values[:, width:][:, -1:].sum(axis=1), np.full(is_new.sum(), run.violation))
    goals = {name: goal for name, goal in _goals(plan.objectives, plan.goal).items() if name in run.objectives}
    if not goals:  # This search says nothing about that run's objectives.
        goals = _goals(run.settings["objectives"], run.settings["goal"])
    columns = [run.objectives.index(name) for name in goals]
    return genes[_best_rows(keys, _costs(plan, goals, np.c_[fun[:, columns], violation]), count)]


def _goals(objectives: dict[str, Goal | None] | None, goal: Goal) -> dict[str, Goal]:
    return {name: own or goal for name, own in (objectives or {"fun": None}).items()}


def _costs(plan: Plan, goals: dict[str, Goal], values: Array) -> Array:
    """`values` has a column for each of `goals`, then the violation."""
    return Ranking(list(goals.values()), constrained=True, penalty=plan.penalty).costs(values)


def _as_keys(genes: Array) -> Array:
    """Each genome as one item, so that whole genomes can be compared."""
    return np.ascontiguousarray(genes).view(f"V{genes.shape[1] * genes.itemsize}").ravel()


def _best_rows(keys: Array, costs: Array, count: int) -> Array:
    """In their own order. Feasible rows beat infeasible ones, and those beat failures.

    Within each of the three, a repeated point comes after all different ones, so that copies do not fill the places.
    """
    by_cost = costs[:, 0].argsort(kind="stable")
    is_repeat = np.ones(len(keys), bool)
    is_repeat[by_cost[np.unique(keys[by_cost], return_index=True)[1]]] = False
    rank = costs[:, 0].copy()
    if costs.shape[1] > 1:
        for group in filter(np.any, (~is_repeat, is_repeat)):  # Apart, or a point would be crowded by its copies.
            rank[group] = pareto_cost(costs[group][None])[0]
    band = np.digitize(costs[:, 0], [INFEASIBLE, FAILED])
    return np.sort(np.lexsort((rank, is_repeat, band))[:count])
