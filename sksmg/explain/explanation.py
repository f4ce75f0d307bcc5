"""The record that `explain` returns for one graph."""

from __future__ import annotations

from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

import numpy as np
import torch

from sksmg.explain.attribution import Attribution
from sksmg.graphs.export import GraphIds, identify, induced_subgraph
from sksmg.graphs.packed import Index


@dataclass(frozen=True, eq=False, kw_only=True)
class Explanation:
    """Which parts of one graph decided a prediction. `explain` makes these.

    Attributes
    ----------
    graph : object
        The graph, as it was passed.
    target : label or int
        The class explained, or the position of the target.
    node_ids, edge_ids : sequence
        The input's own ids: networkx nodes and edges, atom and bond indices, a matrix's rows
        and `(i, j)` pairs, or a PyG graph's node numbers and columns of `edge_index`.
    node_scores : ndarray of shape (n_nodes,)
        Unsigned importance from 0 to 1, where 1 is the graph's most important node.
    edge_scores : ndarray of shape (n_edges,)
        Unsigned importance from 0 to 1. A self-loop scores 0.
    node_contributions : ndarray of shape (n_nodes,)
        Signed: positive where the node pushes the class's log-odds, or the number, up, compared
        with a typical node of the training graphs.
    masks : ndarray of shape (num_layers, n_nodes)
        The layers' own masks. Channel masks and ensembles add a last axis.

    Examples
    --------
    >>> from sksmg import SMGClassifier
    >>> from sksmg.datasets import make_motif_graphs
    >>> X, y = make_motif_graphs(20, random_state=0)
    >>> explanation = SMGClassifier(max_epochs=2).fit(X, y).explain(X[:1])[0]
    >>> explanation.node_scores.shape
    (25,)
    >>> explanation.subgraph(5).num_nodes
    5
    """

    graph: Any = field(repr=False)
    target: Any
    node_ids: Any
    edge_ids: Any = field(repr=False)
    node_scores: np.ndarray
    edge_scores: np.ndarray = field(repr=False)
    node_contributions: np.ndarray
    masks: np.ndarray = field(repr=False)

    @classmethod
    def _of(cls, graph: Any, found: Attribution, target: Any, unit: float) -> Explanation:
        ids = identify(graph)
        return cls(
            graph=graph,
            target=target,
            node_ids=ids.node_ids,
            edge_ids=ids.edge_ids,
            node_scores=found.node_scores,
            edge_scores=_edge_scores(ids, found),
            node_contributions=found.node_contributions * unit,
            masks=found.masks.copy(),
        )

    def subgraph(self, top: int | float = 0.25) -> Any:
        """The subgraph induced by the highest-scoring nodes, in the input's own form.

        Parameters
        ----------
        top : int or float, default=0.25
            A number of nodes, or a share of them, rounded up.

        Returns
        -------
        graph
            SMILES give the SMILES of the fragment.
        """
        return induced_subgraph(self.graph, top_positions(self.node_scores, top))

    def to_pyg(self) -> Any:
        """Convert to PyG's record, with the scores as its masks.

        Returns
        -------
        explanation : torch_geometric.explain.Explanation
            With `edge_index`, `node_mask` of shape (n_nodes, 1), and `edge_mask` with a value
            for each directed edge.
        """
        from torch_geometric.explain import Explanation as PyGExplanation

        ids, x = identify(self.graph), getattr(self.graph, "x", None)
        return PyGExplanation(
            x=x.detach().clone() if isinstance(x, torch.Tensor) else None,
            edge_index=torch.tensor(np.stack([ids.source, ids.target]), dtype=torch.long),
            node_mask=torch.tensor(self.node_scores[:, None], dtype=torch.float32),
            edge_mask=torch.tensor(self.edge_scores[ids.edge_owner], dtype=torch.float32),
            num_nodes=len(self.node_scores),
        )


def _edge_scores(ids: GraphIds, found: Attribution) -> np.ndarray:
    """The geometric mean of the ends' scores, plus what the edge's own values add."""
    roots, scores = np.sqrt(found.node_scores), np.zeros(len(ids.edge_ids))
    # A self-loop carries no message, and is not in the adjacency.
    carries = ids.source != ids.target
    source, target, owner = ids.source[carries], ids.target[carries], ids.edge_owner[carries]
    scores[owner] = roots[source] * roots[target]
    if found.edge_shares.any():
        # The shares are in the adjacency's order: by target, then by source.
        order = np.argsort(target.astype(np.int64) * len(roots) + source, kind="stable")
        # A node's score sums over its edges, and in a dense graph would drown each one's own share.
        spread = min(1, 2 * len(roots) / len(source))
        scores += np.bincount(owner[order], found.edge_shares, len(scores)) / spread
        scores /= max(scores.max(), 1)
    return scores


def top_positions(scores: np.ndarray, top: int | float) -> Index:
    """The positions of the highest scores. Ties go to the lower position."""
    if isinstance(top, Integral) and top >= 1:
        count = int(top)
    elif isinstance(top, Real) and 0 < top <= 1:
        count = int(np.ceil(round(top * len(scores), 9)))
    else:
        raise ValueError(f"top must be a count of 1 or more, or a share in (0, 1], not {top!r}.")
    return np.argsort(-scores, kind="stable")[:count]
