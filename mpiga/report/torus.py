"""Pictures of a torus."""

import io

import numpy as np
from matplotlib.image import imsave

from mpiga.core.arrays import Array, Table
from mpiga.report.style import Exhibit, finite, new_figure

MOST_PIXELS = 512  # along a side
# The two shades mix dark and light with blue and yellow, which all common kinds of color vision tell apart.
_CORNERS = np.array([[[8, 29, 110], [92, 58, 0]], [[140, 205, 255], [255, 225, 70]]])


def fitness_map(values: Array, shape: list[int], label: str, goal: str) -> Exhibit:
    figure, axes = new_figure(4.8)
    colors = "viridis" if goal == "maximize" else "viridis_r"
    low, high = np.nanpercentile(finite(values), [0.5, 99.5])
    edges = (-0.5, shape[1] - 0.5, shape[0] - 0.5, -0.5)
    picture = axes.imshow(
        finite(values),
        colors,
        vmin=low,
        vmax=high,
        extent=edges,
        interpolation="none",
        aspect="equal" if 0.2 < shape[0] / shape[1] < 5 else "auto",
    )
    axes.set(xlabel="Column", ylabel="Row")
    axes.grid(False)
    figure.colorbar(picture, label=label, extend="both")
    which = "Each cell" if list(values.shape) == shape else f"A grid of {values.shape[0]} x {values.shape[1]} cells"
    return Exhibit("torus", "Fitness on the torus", f"{which} of the last generation. Lighter is better.", figure)


def colored(patches: Array) -> Array:
    """A genome keeps its color from frame to frame."""
    low, high = np.percentile(patches[:: 1 + len(patches) // 16], [2, 98], axis=(0, 1, 2))
    shares = np.clip((patches - (low + high) / 2) / np.maximum(high - low, 1) + 0.5, 0, 1)
    light, hue = shares[..., :1], shares[..., 1:]
    dark, bright = (blue + hue * (yellow - blue) for blue, yellow in _CORNERS)
    return np.asarray((dark + light * (bright - dark)).astype(np.uint8))


def neighborhoods(snapshots: Table, shape: list[int]) -> Exhibit:
    pictures, generations = colored(snapshots["patch"]), snapshots["generation"]
    # Once all are alike, later frames show nothing new.
    last = max(np.flatnonzero(snapshots["patch"].std(axis=(1, 2)).sum(axis=1) > 0.5), default=len(pictures) - 1)
    wanted = np.append(0, np.geomspace(max(generations[last] / 16, 1), max(generations[last], 1), 5))
    frames = np.unique(generations.searchsorted(wanted).clip(max=len(pictures) - 1))
    figure, grid = new_figure(4.6, 2, 3)
    for axes in grid.flat:
        axes.set_axis_off()
    for axes, frame in zip(grid.flat, frames, strict=False):
        axes.imshow(pictures[frame], interpolation="none")
        axes.set_title(f"Generation {generations[frame]:,}", fontsize="medium")
    height, width = pictures.shape[1:3]
    which = "the torus" if [height, width] == shape else f"a corner of {height} x {width} cells"
    caption = f"Similar genomes have similar colors. On {which}, neighborhoods form, and then merge."
    return Exhibit("neighborhoods", "Neighborhoods", caption, figure)


def animation(snapshots: Table) -> list[tuple[int, bytes]]:
    frames = []
    for generation, picture in zip(snapshots["generation"].tolist(), colored(snapshots["patch"]), strict=True):
        imsave(buffer := io.BytesIO(), picture, format="png", metadata={"Software": None})  # type: ignore[dict-item]
        frames.append((generation, buffer.getvalue()))
    return frames
