"""What every picture shares: its axes, its colour scale and the record that it returns."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

# ColorBrewer maps that are safe for colour-blind readers, without the ends that would hide text.
SEQUENTIAL = "YlOrBr", 0.0, 0.72
DIVERGING = "RdBu_r", 0.14, 0.86
# Okabe and Ito's palette, which is safe too.
PALETTE = "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#F0E442", "#D55E00", "#000000"
PANELS_PER_ROW = 4


@dataclass(frozen=True, eq=False)
class Display:
    """What a plotting function drew.

    Attributes
    ----------
    figure_ : matplotlib.figure.Figure
    ax_ : matplotlib.axes.Axes, or an array of them if there are several panels
    mappable_ : matplotlib.cm.ScalarMappable or None
        The colour scale. Pass it to `figure_.colorbar` for one bar beside several pictures.
    pos_ : ndarray of shape (n_nodes, 2) or None
        Where the nodes are. Pass it as `pos` to draw the graph again in the same layout.

    Examples
    --------
    >>> import numpy as np
    >>> from sksmg.plot import plot_graph
    >>> display = plot_graph(1 - np.eye(3))
    >>> display.pos_.shape
    (3, 2)
    """

    figure_: Any
    ax_: Any
    mappable_: Any = None
    pos_: np.ndarray | None = field(default=None, repr=False)


def panels(ax: Any, count: int, size: tuple[float, float]) -> np.ndarray:
    """The user's axes as a flat array, or new ones of `size` inches each."""
    if ax is not None:
        axes = np.ravel(np.asarray(ax, dtype=object))
        if len(axes) != count:
            raise ValueError(f"ax must hold {count} axes, one per panel, but holds {len(axes)}.")
        return axes
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError(
            "Plotting needs matplotlib. Install the 'plot' extra: pip install 'sksmg[plot]'"
        ) from error
    rows = math.ceil(count / PANELS_PER_ROW)
    columns = math.ceil(count / rows)
    figure = pyplot.figure(figsize=(columns * size[0], rows * size[1]), layout="constrained")
    return np.array([figure.add_subplot(rows, columns, i + 1) for i in range(count)])


def inches(ax: Any) -> np.ndarray:
    """The width and height of the room that the axes have."""
    box = ax.get_position(original=True).transformed(ax.figure.transSubfigure)
    return box.size / ax.figure.dpi


def colour_scale(values: np.ndarray, signed: bool, vmax: float | None, cmap: Any) -> Any:
    """A scale from 0 to `vmax`, or with `signed` one that has 0 at its centre."""
    from matplotlib import cm, colormaps, colors

    if vmax is None:
        vmax = float(np.abs(values).max(initial=0)) or 1.0
    elif not 0 < vmax < math.inf:
        raise ValueError(f"vmax must be a number above 0, not {vmax!r}.")
    if cmap is None:
        name, start, end = DIVERGING if signed else SEQUENTIAL
        cmap = colors.ListedColormap(colormaps[name](np.linspace(start, end, 255)), name)
    return cm.ScalarMappable(colors.Normalize(-vmax if signed else 0, vmax), cmap)


def finish(axes: np.ndarray, scale: Any, label: str | None, pos: Any = None) -> Display:
    """Add a colour bar if there is a `label` for it, and record what was drawn."""
    figure = axes[0].figure
    if scale is not None and label is not None:
        figure.colorbar(scale, ax=list(axes), label=label, shrink=0.8, fraction=0.05, pad=0.03)
    return Display(figure.figure, axes[0] if len(axes) == 1 else axes, scale, pos)
