"""Figures of a run beside the theory."""

from collections.abc import Sequence

import numpy as np
from matplotlib.lines import Line2D

from mpiga.core.arrays import Table
from mpiga.report.style import COLORS, GRAY, Exhibit, finite, generation_axis, new_figure, plain

_DOTS = {"linestyle": "", "marker": "o", "markersize": 3.5, "markerfacecolor": "none"}


def against_bound(tracked: Table, unmet: Sequence[str]) -> Exhibit:
    figure, axes = new_figure()
    names = list(dict.fromkeys(tracked["schema"]))
    for name, color in zip(names, COLORS, strict=False):
        own = {title: column[tracked["schema"] == name] for title, column in tracked.items()}
        axes.plot(own["generation"], own["share"], "-", color=color, label=plain(name))
        axes.plot(own["generation"] + 1, own["bound"], "--", color=color, linewidth=1)
    bound = Line2D([], [], color=GRAY, linestyle="--", linewidth=1, label="Its bound")
    figure.legend(handles=[*axes.get_legend_handles_labels()[0], bound], loc="outside upper center", ncols=4)
    axes.set(ylabel="Workspace of the population", ylim=(0, None))
    generation_axis(axes, tracked["generation"])
    caption = (
        "Each dashed line is the schema theorem's bound, worked out from the generation before. It bounds the expected "
        "share, so a small population can fall below it by chance."
    )
    caption += f" Only the first {len(COLORS)} schemata are drawn." * (len(names) > len(COLORS))
    caption += f" Here it is only for comparison, as the theorem assumes {'; '.join(unmet)}." * bool(unmet)
    return Exhibit("schemata", "Tracked schemata", caption, figure)


def prediction(table: Table, schemata: Sequence[str]) -> Exhibit:
    figure, (above, below) = new_figure(5, 2, sharex=True)
    curves = [(above, "mean", "Exact model", GRAY), (below, "optimal", "Optima", GRAY)]
    curves += [(below, name, plain(name), color) for name, color in zip(schemata, COLORS, strict=False)]
    some = np.unique(np.linspace(0, len(table["generation"]) - 1, 61).astype(int))
    for axes, name, label, color in curves:
        axes.plot(table["generation"], finite(table[name]), ":" if name == "optimal" else "-", color=color, label=label)
        if (seen := table.get(f"run_{name}")) is not None:
            label = "Real run" if name == "mean" else ""
            axes.plot(table["generation"][some], finite(seen[some]), color=color, label=label, **_DOTS)
    above.set_ylabel("Mean value")
    below.set(ylabel="Workspace of the population", ylim=(0, None))
    for axes in (above, below):
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    generation_axis(below, table["generation"])
    return Exhibit("prediction", "Prediction", "Lines are the exact model, and dots a real run.", figure)
