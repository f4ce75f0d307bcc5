"""A node classification task in which the edges are pure noise."""

from __future__ import annotations

import math
from numbers import Integral, Real
from typing import TYPE_CHECKING

import numpy as np
import torch
from sklearn.utils import check_scalar

from sksmg.datasets._random import Seed, private_random_state
from sksmg.graphs.limits import check_limit

if TYPE_CHECKING:
    from torch_geometric.data import Data


def make_noisy_neighbors(
    n_nodes: int = 2000,
    *,
    n_neighbors: int = 10,
    separation: float = 1.4126,
    random_state: Seed = None,
) -> tuple[Data, np.ndarray]:
    """Generate one graph whose nodes come from two Gaussians and whose edges are random.

    The features tell the classes apart and the neighbours do not, so a network that averages
    over all neighbours does worse than one that ignores them.

    Parameters
    ----------
    n_nodes : int, default=2000
        Number of nodes, half in each class.
    n_neighbors : int, default=10
        Edges into each node, from distinct other nodes drawn uniformly.
    separation : float, default=1.4126
        Distance between the two means; each Gaussian has unit variance. The best possible
        accuracy is ``Φ(separation / 2)``, 76% by default, by the sign of ``x.sum(axis=1)``.
    random_state : int, RandomState instance or None, default=None
        Pass an int for the same graph on every call.

    Returns
    -------
    graph : torch_geometric.data.Data
        A directed graph with `x` of shape (n_nodes, 2) and `edge_index`. It holds no labels.
    y : ndarray of shape (n_nodes,)
        Each node's class, 0 or 1.

    References
    ----------
    Zheng et al., "Robust Graph Representation Learning via Neural Sparsification", ICML 2020.

    Examples
    --------
    >>> from sksmg.datasets import make_noisy_neighbors
    >>> graph, y = make_noisy_neighbors(100, random_state=0)
    >>> graph.num_nodes, graph.num_edges, y.shape
    (100, 1000, (100,))
    """
    from torch_geometric.data import Data

    check_scalar(n_nodes, "n_nodes", Integral, min_val=1)
    check_scalar(n_neighbors, "n_neighbors", Integral, min_val=0, max_val=n_nodes - 1)
    check_scalar(separation, "separation", Real, min_val=0)
    if not math.isfinite(separation):
        raise ValueError(f"separation == {separation}, must be finite.")
    n_edges = int(n_nodes) * int(n_neighbors)
    check_limit("SKSMG_MAX_NODES", n_nodes, f"The graph would have {n_nodes:,} nodes")
    check_limit("SKSMG_MAX_EDGES", n_edges, f"The graph would have {n_edges:,} edges")
    rng = private_random_state(random_state)

    y = rng.permutation(n_nodes).astype(np.int64) % 2
    x = rng.standard_normal((n_nodes, 2)) + (y[:, None] - 0.5) * separation / math.sqrt(2)

    # Floyd's algorithm for a sample without replacement, run for all nodes at once.
    target = np.arange(n_nodes)
    source = np.empty((n_neighbors, n_nodes), dtype=np.int64)
    for i, highest in enumerate(range(n_nodes - 1 - n_neighbors, n_nodes - 1)):
        draw = rng.randint(highest + 1, size=n_nodes)
        source[i] = np.where((source[:i] == draw).any(axis=0), highest, draw)
    source += source >= target  # steps over the node itself
    edge_index = np.stack([source.T.ravel(), target.repeat(n_neighbors)])
    return Data(x=torch.from_numpy(x).float(), edge_index=torch.from_numpy(edge_index)), y
