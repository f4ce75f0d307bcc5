"""Three views of an explanation: the graph, the molecule and the masks."""

from __future__ import annotations

import reprlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from sksmg.explain.explanation import Explanation
from sksmg.graphs.export import GraphIds, identify
from sksmg.graphs.forms import molecules
from sksmg.graphs.inputs import as_input
from sksmg.graphs.packed import Selection
from sksmg.plot._display import Display, colour_scale, finish, panels
from sksmg.plot._layout import positions
from sksmg.plot._molecule import draw_molecule
from sksmg.plot._node_link import NodeLink

PLAIN = 0.85, 0.85, 0.85, 1.0


@dataclass(frozen=True, slots=True)
class _Subject:
    """A graph and the numbers to show on it."""

    graph: Any
    ids: GraphIds
    values: np.ndarray | None
    signed: bool
    label: str
    edge_strength: Any = 0.1


def checked_ids(graph: Any) -> GraphIds:
    """The ids of one graph, after the checks that an estimator would make of its edges."""
    if isinstance(graph, list) and graph and isinstance(graph[0], Explanation):
        raise TypeError("Pass one explanation, such as explain(X)[0], and not the list.")
    ids = identify(graph)
    as_input([graph]).pack(None, Selection((), ()))
    return ids


def _subject(item: Any, values: Any, signed: bool) -> _Subject:
    explained = isinstance(item, Explanation)
    graph = item.graph if explained else item
    ids = checked_ids(graph)
    if values is not None:
        values, n = np.asarray(values, dtype=float), len(ids.node_ids)
        if values.shape != (n,) or not np.isfinite(values).all():
            raise ValueError(
                f"values must be {n} finite numbers, one per node, but has shape {values.shape} "
                f"with {np.sum(~np.isfinite(values))} that are not finite."
            )
        return _Subject(graph, ids, values, signed or bool((values < 0).any()), "value")
    if not explained:
        return _Subject(graph, ids, None, signed, "")
    values = item.node_contributions if signed else item.node_scores
    label = "contribution" if signed else "importance"
    return _Subject(graph, ids, values, signed, label, item.edge_scores[ids.edge_owner])


def _colours(subject: _Subject, vmax: float | None, cmap: Any) -> tuple[Any, np.ndarray]:
    if subject.values is None:
        return None, np.tile(PLAIN, (len(subject.ids.node_ids), 1))
    scale = colour_scale(subject.values, subject.signed, vmax, cmap)
    return scale, scale.to_rgba(subject.values)


def _draw_graph(ax: Any, subject: _Subject, rgba: np.ndarray, pos: np.ndarray) -> None:
    panel = NodeLink(ax, pos)
    panel.edges(subject.ids.source, subject.ids.target, subject.edge_strength)
    panel.nodes(rgba, None if subject.values is None else np.abs(subject.values))
    panel.labels(subject.ids, rgba)


def need_explanation(item: Any) -> None:
    if not isinstance(item, Explanation):
        raise TypeError(f"Pass one Explanation, such as explain(X)[0], not {reprlib.repr(item)}.")


def plot_graph(
    explanation: Any,
    values: Any = None,
    *,
    signed: bool = False,
    pos: Any = None,
    vmax: float | None = None,
    cmap: Any = None,
    colorbar: bool = True,
    ax: Any = None,
) -> Display:
    """Draw a graph with its nodes coloured by score, and its important edges dark and wide.

    A directed graph gets arrows, and a graph of up to 50 nodes gets their ids if there is room.

    Parameters
    ----------
    explanation : Explanation or graph
        A graph may be in any form that the estimators take.
    values : array-like of shape (n_nodes,), default=None
        Numbers to show in place of the explanation's. Negative ones imply `signed`.
    signed : bool, default=False
        Show `node_contributions`, on a scale that diverges from 0, and not `node_scores`.
    pos : array-like of shape (n_nodes, 2) or dict, default=None
        Positions in node order, or by node id. The default layout is the same on every call.
    vmax : float, default=None
        The top of the colour scale. By default it is the largest size among the values.
    cmap : str or Colormap, default=None
        The default maps are safe for colour-blind readers.
    colorbar : bool, default=True
    ax : matplotlib.axes.Axes, default=None
        None makes a new figure.

    Returns
    -------
    display : Display

    Examples
    --------
    >>> import networkx as nx
    >>> from sksmg.plot import plot_graph
    >>> plot_graph(nx.path_graph(3), [-2, 0, 1]).mappable_.get_clim()
    (-2.0, 2.0)
    """
    subject = _subject(explanation, values, signed)
    pos = positions(subject.ids, pos)
    axes = panels(ax, 1, (6.4, 4.8) if len(pos) <= 150 else (9, 7))
    scale, rgba = _colours(subject, vmax, cmap)
    _draw_graph(axes[0], subject, rgba, pos)
    return finish(axes, scale, subject.label if colorbar else None, pos)


def plot_molecule(
    explanation: Any,
    values: Any = None,
    *,
    signed: bool = False,
    vmax: float | None = None,
    cmap: Any = None,
    colorbar: bool = True,
    ax: Any = None,
) -> Display:
    """Draw a molecule with RDKit, with its atoms highlighted by score. Needs the `chem` extra.

    Parameters
    ----------
    explanation : Explanation, str or rdkit.Chem.Mol
    values : array-like of shape (n_atoms,), default=None
        Numbers to show in place of the explanation's. Negative ones imply `signed`.
    signed : bool, default=False
        Show `node_contributions`, on a scale that diverges from 0, and not `node_scores`.
    vmax, cmap, colorbar, ax
        As in `plot_graph`.

    Returns
    -------
    display : Display

    Examples
    --------
    >>> from sksmg.plot import plot_molecule
    >>> plot_molecule("CCO", [0.1, 0.2, 0.9]).mappable_.get_clim()
    (0.0, 0.9)
    """
    subject = _subject(explanation, values, signed)
    if not molecules.matches(subject.graph):
        raise TypeError(
            f"plot_molecule needs a SMILES string or an RDKit Mol, not a "
            f"{type(subject.graph).__name__}. Use plot_graph for other graphs."
        )
    axes = panels(ax, 1, (5.6, 4) if len(subject.ids.node_ids) <= 100 else (12, 8))
    scale, rgba = _colours(subject, vmax, cmap)
    draw_molecule(axes[0], subject.graph, None if scale is None else rgba)
    return finish(axes, scale, subject.label if colorbar else None)


def plot_masks(
    explanation: Explanation,
    *,
    pos: Any = None,
    vmin: float = 0.0,
    cmap: Any = None,
    colorbar: bool = True,
    ax: Any = None,
) -> Display:
    """Draw one panel for each layer's mask, averaged over channels and ensemble members.

    Molecules are drawn by RDKit, unless `pos` is given.

    Parameters
    ----------
    explanation : Explanation
    vmin : float, default=0.0
        The bottom of the colour scale, whose top is 1. Raise it if all masks are nearly open.
    pos, cmap, colorbar
        As in `plot_graph`.
    ax : array-like of Axes, default=None
        One for each layer. None makes a new figure.

    Returns
    -------
    display : Display

    Examples
    --------
    >>> from sksmg import SMGClassifier
    >>> from sksmg.datasets import make_motif_graphs
    >>> from sksmg.plot import plot_masks
    >>> X, y = make_motif_graphs(8, random_state=0)
    >>> model = SMGClassifier(num_layers=2, max_epochs=2).fit(X, y)
    >>> [ax.get_title() for ax in plot_masks(model.explain(X)[0]).ax_]
    ['layer 1', 'layer 2']
    """
    need_explanation(explanation)
    if not 0 <= vmin < 1:
        raise ValueError(f"vmin must be at least 0 and below 1, not {vmin!r}.")
    graph, masks = explanation.graph, np.atleast_3d(explanation.masks).mean(axis=2)
    ids = identify(graph)
    if pos is not None or not molecules.matches(graph):
        pos = positions(ids, pos)
    axes = panels(ax, len(masks), (4.4, 3.6) if masks.shape[1] <= 150 else (5.5, 4.8))
    scale = colour_scale(masks, False, 1.0, cmap)
    scale.set_clim(vmin, 1.0)
    for layer, (panel, mask) in enumerate(zip(axes, masks, strict=True), start=1):
        if pos is None:
            draw_molecule(panel, graph, scale.to_rgba(mask))
        else:
            _draw_graph(panel, _Subject(graph, ids, mask, False, ""), scale.to_rgba(mask), pos)
        panel.set_title(f"layer {layer}")
    return finish(axes, scale, "mask" if colorbar else None, pos)
