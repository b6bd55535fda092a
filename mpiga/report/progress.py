"""Figures of how a run has gone."""

import numpy as np
from matplotlib.ticker import MaxNLocator, PercentFormatter

from mpiga.core.arrays import Table
from mpiga.core.display import format_point
from mpiga.report.style import (
    BLUE,
    GREEN,
    ORANGE,
    RED,
    SKY,
    Exhibit,
    finite,
    fit_scale,
    generation_axis,
    new_figure,
    plain,
)
from mpiga.run.result import Result

_MOST_BARS = 32


def convergence(result: Result, label: str, *, skips_first: bool) -> Exhibit:
    """With `skips_first`, the scale leaves out the first population."""
    history, gains = result.history, result.improvements
    if len(result.objectives) > 1:
        return _convergence_of_front(result)
    figure, axes = new_figure()
    kept = gains.get("feasible", slice(None))
    times, best = gains["evaluation"][kept], finite(gains["fun"][kept])
    axes.plot(history["evaluations"], finite(history["mean"]), color=ORANGE, linewidth=0.9, label="Population mean")
    axes.step(
        np.append(times, result.nfev)[: 2 * len(times)],
        np.append(best, best[-1:]),
        where="post",
        color=BLUE,
        label="Best so far",
    )
    axes.set(xlabel="Evaluations", ylabel=label)
    if not skips_first and result.nfev > 100 * np.median(
        times if len(times) else result.nfev
    ):  # most gains came very early
        axes.set_xscale("log")
    else:
        axes.set_xlim(0, result.nfev)
    if skips_first and len(history["mean"]) > 2 and (spread := history["mean"][1] - result.fun) > 0:
        axes.set_ylim(result.fun - 0.05 * spread, result.fun + 1.1 * spread)
    else:
        fit_scale(axes, best, history["mean"])
    figure.legend(loc="outside upper center", ncols=2)
    caption = "The best value against the evaluations spent" + ", of feasible points only" * (
        not np.all(gains.get("feasible", True))
    )
    return Exhibit("convergence", "Convergence", f"{caption}.", figure)


def _convergence_of_front(result: Result) -> Exhibit:
    history = result.history
    names = result.objectives[:6]
    panels = len(names) + (result.reference_point is not None)
    figure, grid = new_figure(1 + 1.4 * panels, panels, sharex=True)
    for axes, name, mean in zip(grid[-len(names) :], names, history["mean"].T, strict=False):
        axes.plot(history["evaluations"], finite(mean))
        axes.set_ylabel(plain(name))
    grid[-1].set_xlabel("Evaluations")
    caption = "The population's mean of each objective."
    if result.reference_point is not None:
        is_measured = ~np.isnan(history["hypervolume"])
        times = np.append(history["evaluations"][is_measured], result.nfev)
        volumes = np.append(history["hypervolume"][is_measured], np.array(result.hypervolume))
        grid[0].plot(times, finite(volumes), color=GREEN, marker="o", markersize=2.5)
        grid[0].set_ylabel("Hypervolume")
        point = format_point(dict(zip(result.objectives, result.reference_point, strict=True)))
        caption = f"The hypervolume of the front so far, up to the reference point {point}. {caption}"
    return Exhibit("convergence", "Convergence", caption, figure)


def diversity(snapshots: Table) -> Exhibit:
    figure, axes = new_figure()
    axes.plot(snapshots["generation"], snapshots["diversity"], marker="o", markersize=2.5, clip_on=False)
    axes.set(ylabel="Mean distance between individuals", ylim=(0, None))
    generation_axis(axes, snapshots["generation"])
    caption = "In a sample: the share of bits or of neighbors that differ, or the mean gap as a share of each range."
    return Exhibit("diversity", "Diversity", caption, figure)


def islands(snapshots: Table, label: str, count: int) -> Exhibit:
    (figure, axes), lines = new_figure(), finite(snapshots["islands"])
    if lines.shape[1] <= 7:
        axes.plot(
            snapshots["generation"], lines, linewidth=1.1, label=[f"{island}" for island in range(lines.shape[1])]
        )
        figure.legend(loc="outside right center", title="Island")
    else:
        first, *_ = axes.plot(snapshots["generation"], lines, color=SKY, linestyle="-", linewidth=0.7, alpha=0.8)
        (median,) = axes.plot(snapshots["generation"], np.nanmedian(lines, axis=1), color="black", linestyle="-")
        figure.legend([first, median], ["An island", "Their median"], loc="outside upper center", ncols=2)
    axes.set_ylabel(label)
    generation_axis(axes, snapshots["generation"])
    fit_scale(axes, lines)
    which = "each island" if count == lines.shape[1] else f"the first {lines.shape[1]} of {count:,} islands"
    return Exhibit("islands", "Islands", f"The best individual of {which}.", figure)


def time_spent(times: Table) -> Exhibit:
    """Many ranks are shown in groups."""
    groups = np.array_split(np.arange(len(times["rank"])), min(len(times["rank"]), _MOST_BARS))
    (figure, axes), whole = (
        new_figure(min(1.4 + 0.3 * len(groups), 3.8)),
        np.sum([times[name] for name in times if name != "rank"], axis=0),
    )
    places, left = np.array([times["rank"][group].mean() for group in groups]), np.zeros(len(groups))
    for name, color in (("evaluating", BLUE), ("breeding", GREEN), ("saving", RED), ("waiting", "#D0D0D0")):
        shares = np.array([times[name][group].sum() / max(whole[group].sum(), 1e-9) for group in groups])
        axes.barh(places, shares, [0.8 * len(group) for group in groups], left, color=color, label=name.capitalize())
        left += shares
    axes.set(xlabel=f"Workspace of {whole.max():,.3g} s", ylabel="Rank", xlim=(0, 1))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    axes.invert_yaxis()
    axes.grid(False)
    figure.legend(loc="outside upper center", ncols=4)
    caption = "Since the run was last started. Breeding includes keeping the record and handing out work."
    return Exhibit("time", "Where the time went", caption, figure)
