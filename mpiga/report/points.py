"""Figures of what a run has found."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mpiga.core.arrays import Array, Table
from mpiga.report.style import BLUE, RED, SKY, Exhibit, finite, fit_scale, new_figure, plain
from mpiga.run.result import Result
from mpiga.spaces import Parameters, Space

_MOST_PANELS, _MOST_POINTS = 12, 4000


def parameters(points: Table, values: Array, best: dict[str, Any], space: Space, label: str, source: str) -> Exhibit:
    """`best` has each gene of the best point, and its value under the name ''."""
    settings = space.parameters if isinstance(space, Parameters) else {}
    varied = [name for name in points if name not in settings or settings[name].value is None]
    names, rows = varied[:_MOST_PANELS], np.flatnonzero(np.isfinite(finite(values)))
    rows = rows[:: 1 + len(rows) // _MOST_POINTS]
    columns = min(3, len(names)) if len(names) != 4 else 2
    figure, grid = new_figure(
        1.6 + 1.5 * (lines := math.ceil(len(names) / columns)), lines, columns, sharey=True, squeeze=False
    )
    for name, axes in itertools.zip_longest(names, grid.flat):
        if name is None:
            axes.set_visible(False)
            continue
        places, mark = points[name][rows], best.get(name)
        if name in settings and (options := list(settings[name].options)):
            places = np.array([options.index(option) for option in places.tolist()]) + (rows * 0.618 % 1 - 0.5) * 0.5
            mark = options.index(mark) if best else None
            axes.set_xticks(
                range(len(options)), map(plain, options), rotation=30 * (sum(len(str(o)) for o in options) > 16)
            )
        elif name in settings and settings[name].log:
            axes.set_xscale("log")
        dots = axes.scatter(
            places,
            values[rows],
            5,
            rows / max(len(values) - 1, 1),
            cmap="cividis_r",
            vmin=0,
            vmax=1,
            linewidths=0,
            rasterized=True,
        )
        if best:
            axes.plot(mark, best[""], "*", color=RED, markersize=11, markeredgecolor="white", markeredgewidth=0.6)
        axes.set_xlabel(plain(name))
    fit_scale(grid[0, 0], values[rows])
    figure.supylabel(label, fontsize="medium")
    figure.colorbar(dots, ax=grid, ticks=[0, 1], aspect=30, shrink=0.7).set_ticklabels(["First", "Last"])
    which = f" for the first {len(names)} of {len(varied):,} genes" * (len(varied) > len(names))
    caption = f"{len(rows):,} points of {source}{which}, colored by their order." + " The star is the best." * bool(
        best
    )
    return Exhibit("parameters", "Parameters against fitness", caption, figure)


def front(result: Result, last: Array, goals: Sequence[str]) -> Exhibit:
    count, values = min(len(result.objectives), 5), finite(result.fun)
    labels = [f"{plain(name)} ({goal}d)" for name, goal in zip(result.objectives, goals, strict=True)]
    figure, grid = new_figure(4.4 if count == 2 else 6, count - 1, count - 1, sharex="col", sharey="row", squeeze=False)
    for (row, column), axes in np.ndenumerate(grid):
        axes.set_visible(column <= row)
        axes.plot(
            *finite(last[:, [column, row + 1]]).T, "o", color=SKY, markersize=5, markerfacecolor="none", rasterized=True
        )
        axes.plot(
            *values[:, [column, row + 1]].T, ".", color=BLUE, markersize=3, linestyle="", rasterized=len(values) > 2000
        )
        axes.set(xlabel=labels[column], ylabel=labels[row + 1])
        axes.label_outer()
    figure.legend(
        grid[0, 0].lines[::-1], ["Front of the whole run", "Last population"], loc="outside upper center", ncols=2
    )
    return Exhibit(
        "front", "Pareto front", f"{len(values):,} points that no other has beaten in every objective.", figure
    )


def tour(cities: Array, result: Result) -> Exhibit:
    (figure, axes), ring, size = new_figure(5), cities[np.append(result.x, result.x[0])], len(cities)
    axes.plot(*ring.T, color=BLUE, linewidth=min(1.6, 30 / math.sqrt(size)), rasterized=size > 5000)
    if size <= 3000:
        axes.plot(*cities.T, "o", color="black", markersize=min(4, 45 / math.sqrt(size)), markeredgewidth=0)
    axes.set(xlabel="x", ylabel="y")
    axes.set_aspect("equal", "datalim")
    axes.grid(False)
    return Exhibit("tour", "Best tour", f"{size:,} cities, with a length of {result.fun:,.12g}.", figure)
