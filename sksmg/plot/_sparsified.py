"""A graph before and after sparsifying."""

from __future__ import annotations

from typing import Any

import numpy as np

from sksmg.plot._display import PALETTE, Display, finish, panels
from sksmg.plot._explanations import PLAIN, checked_ids
from sksmg.plot._layout import positions
from sksmg.plot._node_link import NodeLink, has_edges

KEPT, DROPPED = "0.25", "#E8A07A"


def plot_sparsified(
    before: Any, after: Any, *, classes: Any = None, pos: Any = None, ax: Any = None
) -> Display:
    """Draw a graph and its sparsified copy side by side, with the dropped edges marked.

    The titles count directed edges. An undirected edge is marked if both directions are gone.

    Parameters
    ----------
    before, after : graph
        In any form, with the same nodes in the same order.
    classes : array-like of shape (n_nodes,), default=None
        Labels to colour the nodes by.
    pos : array-like of shape (n_nodes, 2) or dict, default=None
        Positions in node order, or by node id. By default, a layout of `before`.
    ax : array-like of two Axes, default=None
        None makes a new figure.

    Returns
    -------
    display : Display

    Examples
    --------
    >>> import networkx as nx
    >>> from sksmg.plot import plot_sparsified
    >>> display = plot_sparsified(nx.complete_graph(4), nx.cycle_graph(4))
    >>> [ax.get_title() for ax in display.ax_]
    ['before: 12 edges', 'after: 8 edges']
    """
    old, new = checked_ids(before), checked_ids(after)
    n = len(old.node_ids)
    if len(new.node_ids) != n:
        raise ValueError(
            f"before has {n} nodes and after has {len(new.node_ids)}. Pass a graph and its own "
            "sparsified copy."
        )
    if classes is not None and np.shape(classes) != (n,):
        raise ValueError(f"classes must hold {n} labels, but has shape {np.shape(classes)}.")
    pos = positions(old, pos)
    axes = panels(ax, 2, (5, 4.4) if n <= 150 else (7, 6.2))
    rgba, legend = _class_colours(classes, n)

    directed = not has_edges(old.target, old.source, old.source, old.target, n).all()
    kept = has_edges(old.source, old.target, new.source, new.target, n)
    if not directed:
        kept |= has_edges(old.target, old.source, new.source, new.target, n)
    left, right = NodeLink(axes[0], pos), NodeLink(axes[1], pos)
    left.edges(old.source[~kept], old.target[~kept], 0, DROPPED, directed)
    left.edges(old.source[kept], old.target[kept], 0, KEPT, directed)
    right.edges(new.source, new.target, 0, KEPT, directed or None)
    for panel, name, ids in (left, "before", old), (right, "after", new):
        panel.nodes(rgba)
        panel.labels(old, rgba)
        panel.ax.set_title(f"{name}: {len(ids.source):,} edges")
    _legend(axes[0], {"kept": KEPT, "dropped": DROPPED}, {})
    if legend:
        _legend(axes[1], legend, {"marker": "o", "linestyle": ""})
    return finish(axes, None, None, pos)


def _class_colours(classes: Any, n: int) -> tuple[np.ndarray, dict[str, Any]]:
    """Each node's colour, and each class's if they are few enough for a legend."""
    from matplotlib import colormaps, colors

    if classes is None:
        return np.tile(PLAIN, (n, 1)), {}
    names, codes = np.unique(np.asarray(classes), return_inverse=True)
    if len(names) > len(PALETTE):
        return colormaps["viridis"](codes / (len(names) - 1)), {}
    return colors.to_rgba_array(PALETTE)[codes], dict(zip(map(str, names), PALETTE, strict=False))


def _legend(ax: Any, colours: dict[str, Any], style: dict[str, Any]) -> None:
    from matplotlib.lines import Line2D

    handles = [Line2D([], [], color=colour, **style) for colour in colours.values()]
    below = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "ncols": 4, "frameon": False}
    ax.legend(handles, list(colours), **below)
