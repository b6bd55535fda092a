"""Schemata in a real run, beside the schema theorem's bound."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from mpiga.algorithms import Generational
from mpiga.core.arrays import Array, Table
from mpiga.core.errors import InputError
from mpiga.core.settings import Natural, several, validated
from mpiga.crossover import Crossover
from mpiga.mutation import Mutation
from mpiga.run.loading import load, result_of
from mpiga.run.result import Result
from mpiga.run.stored_run import reading
from mpiga.spaces import BitString, Space
from mpiga.spaces.schemata import Schema
from mpiga.theory import crossovers
from mpiga.theory.counting import schemata_of_order
from mpiga.theory.exact import is_plain_flip
from mpiga.theory.theorem import described, schema_table, surviving

Run = Result | str | os.PathLike[str]


def tracked(run: Run) -> Table:
    """A row for each generation and tracked schema of a result or a run folder.

    `count`, `share` and `mean` are of the members with a finite value. `bound` is the least share that the theorem
    expects in the next generation; see `unmet_assumptions` for whether it applies.
    """
    result = _result(run)
    if not result.census:
        raise InputError('this run has tracked no schemata; name some before it starts, as in track = ["11**"]')
    census, schemata = result.census, [Schema(pattern) for pattern in result.settings["track"]]
    theorem, generations = _Theorem(result.settings), census["generation"]
    fitness = theorem.fitness(census["mean"], census["least"][:, None], census["greatest"][:, None])
    with np.errstate(all="ignore"):
        share = census["count"][:, 1:] / census["count"][:, :1]
        selected = np.where((fitness[:, :1] > 0) & (share > 0), share * fitness[:, 1:] / fitness[:, :1], share)
    bounds = [theorem.bounds(schemata, row, int(t)) for t, row in zip(generations, selected, strict=True)]
    return {
        "generation": generations.repeat(len(schemata)),
        "schema": np.tile(described(schemata)["schema"], len(generations)),
        "count": census["count"][:, 1:].ravel(),
        "share": share.ravel(),
        "mean": census["mean"][:, 1:].ravel(),
        "bound": np.ravel(bounds),
    }


@validated
def last_schemata(folder: Path, schemata: crossovers.Patterns = (), order: Natural | None = None) -> Table:
    """The schema table of a stored run's last population, with the bound for the next generation as a count.

    It has the given schemata and all of the given order; with neither, the tracked ones or else those of order 1.
    """
    with reading(folder.expanduser()) as run:
        result = result_of(run)
        population = run.checkpoint.population[:] if run.checkpoint and run.has_population else {}
    theorem, values = _Theorem(result.settings), population["values"][:, 0] if population else np.empty(0)
    if not (is_finite := np.isfinite(values)).any():
        raise InputError(f"the run in {folder} has no population with finite values yet")
    space, values, chosen = theorem.space, values[is_finite], list(schemata)
    chosen += [] if order is None else schemata_of_order(space.genes, order)
    if not chosen:
        chosen = list(map(Schema, result.settings.get("track") or ())) or schemata_of_order(space.genes, 1)
    fitness = theorem.fitness(values, values.min(), values.max())
    table = schema_table(space.bits_of(space.packed(population["genes"][is_finite])), fitness, chosen)
    weakest = fitness.argmin()
    return table | {
        "mean": values[weakest] + (table["mean"] - fitness[weakest]) * theorem.sign,
        "bound": theorem.bounds(chosen, table["expected"] / len(values), result.nit) * len(values),
    }


def unmet_assumptions(run: Run) -> list[str]:
    """Where the run differs from the GA that the theorem is about. The bound is then only for comparison."""
    return _Theorem(_result(run).settings).unmet


def _bit_space(settings: Mapping[str, Any]) -> BitString:
    space = Space.described(settings["space"])
    if not isinstance(space, BitString) or len(settings["objectives"] or ()) > 1:
        raise InputError("schemata need a run on bit strings with one objective")
    return space


def _result(run: Run) -> Result:
    return run if isinstance(run, Result) else load(run)


class _Theorem:
    """Its full form, for a run's settings."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.space, (algorithm, *_) = _bit_space(settings), several(settings["algorithm"])
        goal = next(iter((settings["objectives"] or {}).values()), None) or settings["goal"]
        selections = several(algorithm.get("selection"))
        scalings = {table.get("scaling") for table in selections}
        self.sign, self._is_raw = 1 if goal == "maximize" else -1, scalings == {"none"}
        crossings = _operators(Crossover, algorithm.get("crossover"))
        mutations = _operators(Mutation, algorithm.get("mutation"))
        self._crossovers = [c for c in crossings[:1] if c and crossovers.is_modelled(c)]
        self._flips = list(filter(is_plain_flip, mutations))
        is_generational, self._born = algorithm["kind"] in ("canonical", "generational"), 1.0
        if is_generational:
            sizes = Generational(**{name: algorithm[name] for name in ("population", "elite", "gap")})
            self._born = sizes.births / sizes.population
        assumptions = {
            "one well-mixed population": settings["model"]["kind"] == "global",
            "the generational GA, with no local search": is_generational and not algorithm["local_search"],
            'proportional selection, with scaling "none" or "worst"': self._is_raw or scalings == {"worst"},
            "mates that are drawn independently": not algorithm.get("distinct"),
            "one-point, two-point or uniform crossover": len(self._crossovers) == len(crossings),
            "bit flips at one rate": len(self._flips) == len(mutations),
            "bits that keep their places": self.space.kind != "tagged_bits",
            "no constraints or repair": not (settings["constraints"] or settings["repair"]),
        }
        self.unmet = [assumption for assumption, holds in assumptions.items() if not holds]

    def fitness(self, values: Array, least: Any, greatest: Any) -> Array:
        """What selection is proportional to."""
        return np.asarray(values if self._is_raw else values - least if self.sign > 0 else greatest - values)

    def bounds(self, schemata: Sequence[Schema], selected: Array, generation: int) -> Array:
        """Survivors can only add to a share, so they are left out."""
        broken, unmutated = np.zeros(len(schemata)), 1.0
        for crossover in (crossover.at(generation) for crossover in self._crossovers):
            broken += [crossover.rate * crossovers.chance_to_split(s, crossover, self.space.genes) for s in schemata]
        for flip in self._flips:
            unmutated *= 1 - flip.at(generation).site_rate(self.space.genes)
        orders = np.array([schema.order for schema in schemata])
        return np.asarray(self._born * surviving(selected, broken, selected, unmutated**orders))


def _operators(family: Any, tables: Any) -> list[Any]:
    """None for one that has a user's function, as a stored run's code is never run."""
    return [
        None if '"function"' in json.dumps(table, default=str) else TypeAdapter(family).validate_python(table)
        for table in several(tables)
    ]
