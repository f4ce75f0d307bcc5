"""Edge scores as a matrix, for one graph or as the mean of several."""

from __future__ import annotations

import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from sksmg.explain.explanation import Explanation
from sksmg.graphs.export import identify
from sksmg.plot._display import Display, colour_scale, finish, panels
from sksmg.plot._explanations import need_explanation
from sksmg.plot._node_link import MAX_LABELLED, short

# Beyond this many rows a cell would be thinner than a pixel, so cells are merged.
MAX_CELLS = 150


def plot_matrix(
    explanation: Explanation | Sequence[Explanation],
    *,
    cmap: Any = None,
    colorbar: bool = True,
    ax: Any = None,
) -> Display:
    """Draw the edge scores as a matrix: cell `(i, j)` is the edge from i to j, or grey if none.

    Parallel edges show their highest score. So does each block of cells beyond 150 nodes, so
    that one strong connection stays visible.

    Parameters
    ----------
    explanation : Explanation or list of Explanation
        A list shows the mean, in which a missing edge counts as 0. Its graphs must have the same
        nodes in the same order.
    cmap, colorbar, ax
        As in `plot_graph`.

    Returns
    -------
    display : Display

    Examples
    --------
    >>> import numpy as np
    >>> from sksmg import SMGClassifier
    >>> from sksmg.plot import plot_matrix
    >>> X = np.random.default_rng(0).normal(size=(8, 5, 5))
    >>> model = SMGClassifier(max_epochs=2).fit(X, X[:, 0, 1] > 0)
    >>> plot_matrix(model.explain(X)[0]).ax_.images[0].get_array().shape
    (5, 5)
    """
    several = isinstance(explanation, Sequence) and len(explanation) > 0
    group: Any = explanation if several else [explanation]
    for item in group:
        need_explanation(item)
    node_ids = list(group[0].node_ids)
    n = max(len(node_ids), 1)
    block = -(-n // MAX_CELLS)
    total, seen = np.zeros((-(-n // block),) * 2), np.zeros((-(-n // block),) * 2, bool)
    for position, item in enumerate(group):
        if list(item.node_ids) != node_ids:
            raise ValueError(
                f"Explanation {position} has the nodes {reprlib.repr(item.node_ids)}, unlike the "
                f"first. A mean needs the same nodes in the same order; draw them one by one."
            )
        ids, highest = identify(item.graph), np.zeros_like(total)
        at = ids.source // block, ids.target // block
        np.maximum.at(highest, at, item.edge_scores[ids.edge_owner])
        total += highest
        seen[at] = True
    cells = np.where(seen, total / len(group), np.nan)
    axes = panels(ax, 1, (6, 5))
    scale, far = colour_scale(cells[seen], False, None, cmap), len(cells) * block - 0.5
    style = {"cmap": scale.cmap, "norm": scale.norm, "interpolation": "nearest"}
    axes[0].imshow(cells, extent=(-0.5, far, far, -0.5), **style)
    axes[0].set(facecolor="0.88", xlabel="to", ylabel="from")
    named = not np.array_equal(np.fromiter(node_ids, object), np.arange(len(node_ids)))
    if named or n <= 20:
        ticks = range(0, len(node_ids), -(-n // MAX_LABELLED))
        names = [short(node_ids[tick]) for tick in ticks]
        text = {"size": min(9, 280 / max(len(names), 1)), "parse_math": False}
        axes[0].set_xticks(ticks, names, rotation=90 if named else 0, **text)
        axes[0].set_yticks(ticks, names, **text)
    return finish(axes, scale, "importance" if colorbar else None)
