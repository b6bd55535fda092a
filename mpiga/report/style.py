"""How figures look: fit for a paper, and readable with any color vision."""

from typing import Any, NamedTuple

import numpy as np
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mpiga.core.arrays import Array

# Okabe and Ito's colors.
BLUE, RED, GREEN, ORANGE, SKY, PINK, GRAY = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#56B4E9", "#CC79A7", "#6B6B6B"
COLORS = BLUE, RED, GREEN, ORANGE, PINK, SKY, "#000000"
STYLE: Any = {
    "figure.constrained_layout.use": True,
    "savefig.dpi": 200,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.formatter.use_mathtext": True,
    "axes.formatter.limits": (-4, 6),
    "axes.prop_cycle": cycler(linestyle=["-", "--", ":", "-."]) * cycler(color=COLORS),
    "grid.color": "#E8E8E8",
    "legend.frameon": False,
    "lines.linewidth": 1.6,
    "svg.hashsalt": "mpiga",
}


class Exhibit(NamedTuple):
    name: str  # of its files
    title: str
    caption: str
    figure: Figure


def new_figure(height: float = 3.8, rows: int = 1, columns: int = 1, **options: Any) -> tuple[Figure, Any]:
    figure = Figure((6.4, height))
    return figure, figure.subplots(rows, columns, **options)


def plain(text: object) -> str:
    """The user's text as a label: short, and never read as a formula or hidden from a legend."""
    text = str(text)
    return (
        (text if len(text) <= 40 else f"{text[:39]}…").replace("$", r"\$").replace("_", "\u200b_", text.startswith("_"))
    )


def finite(values: Array) -> Array:
    """With gaps for what cannot be drawn."""
    return np.where(abs(values) < 1e300, values, np.nan)


def fit_scale(axes: Axes, *columns: Array, along: str = "y") -> None:
    """Logarithmic for values that span several powers of ten."""
    values = np.concatenate([finite(np.ravel(column)) for column in columns])
    sizes = values[values > 0]
    if not len(sizes) or (values < 0).any() or sizes.max() < 200 * sizes.min():
        return
    if (values == 0).any():
        powers = np.log10(sizes.max()) - (least := np.floor(np.log10(sizes.min())))
        getattr(axes, f"set_{along}scale")("symlog", linthresh=max(10.0**least, 1e-300), linscale=max(powers / 12, 0.3))
        getattr(axes, f"{along}axis").get_major_locator().set_params(numticks=8)
        getattr(axes, f"set_{along}lim")(-0.3 * 10.0**least, 3 * sizes.max())
    else:
        getattr(axes, f"set_{along}scale")("log")


def generation_axis(axes: Axes, generations: Array) -> None:
    axes.set_xlabel("Generation")
    if generations[-1] > 1000:
        axes.set_xscale("symlog", linthresh=1, linscale=0.4)
    else:
        axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    axes.set_xlim(0, max(generations[-1], 1))
