"""Earlier points as genomes of a new space."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from mpiga.core.arrays import Array
from mpiga.core.errors import InputError
from mpiga.run.reuse.sources import Source
from mpiga.spaces import Parameter, Parameters, Space


def genomes_in(space: Space, source: Source) -> tuple[Array, Array]:
    """A genome for each point, and whether it truly stands for that point. If not, the point is outside the space."""
    if source.genes is not None and source.space == space:
        return source.genes, np.ones(len(source.genes), bool)
    if isinstance(space, Parameters) != isinstance(source.points, Mapping):
        raise InputError("of the two spaces, only one has named parameters")
    if isinstance(space, Parameters):
        return _of_parameters(space, source)
    if (size := source.points.shape[1]) != space.size:
        raise InputError(f"its points have {size} values, and not {space.size}; name the parameters to add or fix some")
    is_inside = space.holds(source.points)
    genes = np.zeros_like(space.blank(len(is_inside)))
    genes[is_inside] = space.encode(source.points[is_inside])
    return genes, is_inside & _are_same(space.decode(genes, batch=True), source.points).all(axis=1)


def _of_parameters(space: Parameters, source: Source) -> tuple[Array, Array]:
    earlier = source.space.parameters if isinstance(source.space, Parameters) else {}
    for name in (name for name in earlier if name not in space.parameters and earlier[name].value is None):
        raise InputError(f"it has varied {name}, which this space lacks; give {name} a fixed value")
    genes = space.blank(len(source.has_failed))
    columns = {}
    for place, (name, parameter) in enumerate(space.parameters.items()):
        column = columns[name] = _column(name, parameter, source)
        genes[:, place] = _stored(parameter, column)
        # The logarithm of a value does not always lead back to the same bits, but the earlier gene does.
        if parameter.log and not parameter.grain and name in earlier and source.genes is not None:
            gene = source.genes[:, list(earlier).index(name)]
            genes[:, place] = np.where(abs(gene - genes[:, place]) < 1e-12, gene, genes[:, place])
    is_inside = ~np.isnan(genes).any(axis=1)
    genes[~is_inside] = space.low
    for name, column in space.decode(genes, batch=True).items():
        if not space.parameters[name].options:
            is_inside[is_inside] = _are_same(column[is_inside], columns[name][is_inside].astype(np.float64))
    return genes, is_inside


def _column(name: str, parameter: Parameter, source: Source) -> Array:
    if name in source.points:
        return np.asarray(source.points[name])
    if (value := parameter.value if parameter.was is None else parameter.was) is None:
        raise InputError(f"it has no parameter {name}; say which value that had then, as in was = 0.3")
    return np.full(len(source.has_failed), value)


def _stored(parameter: Parameter, column: Array) -> Array:
    """NaN for a value that the parameter cannot take."""
    if not parameter.grain and column.dtype.kind in "fiu":
        numbers = np.where((column >= parameter.low) & (column <= parameter.high), column, np.nan)
        return np.log(numbers) if parameter.log else numbers

    @functools.lru_cache(maxsize=None, typed=True)
    def gene_of(value: Any) -> float:
        try:
            return parameter.encode(value, strict=True)
        except InputError:
            return np.nan

    return np.array(list(map(gene_of, column.tolist())))


def _are_same(first: Array, second: Array) -> Array:
    """A code or a command's format may round a value to another."""
    return np.asarray(np.isclose(first, second, rtol=1e-12, atol=0))
