"""Graphs whose class is a planted motif."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np
import torch
from sklearn.utils import check_scalar

from sksmg.datasets._random import Seed, private_random_state
from sksmg.graphs.limits import check_limit

if TYPE_CHECKING:
    from torch_geometric.data import Data

Edge = tuple[int, int]


@dataclass(frozen=True, slots=True)
class _Motif:
    n_nodes: int
    edges: list[Edge]
    # The sizes of separate rings that can stand in for the motif, one for each of its cycles.
    rings: tuple[int, ...] = ()


def _ring(size: int) -> list[Edge]:
    return [(i, (i + 1) % size) for i in range(size)]


_MOTIFS = {
    None: _Motif(0, []),
    "house": _Motif(5, [*_ring(5), (1, 4)], (3, 4)),
    "cycle": _Motif(5, _ring(5), (6,)),
    "diamond": _Motif(4, [*_ring(4), (0, 2)], (3, 3)),
    "clique": _Motif(4, list(combinations(range(4), 2)), (3, 3, 3)),
    "wheel": _Motif(6, _ring(5) + [(i, 5) for i in range(5)], (3,) * 5),
    "grid": _Motif(9, _ring(8) + [(i, 8) for i in (1, 3, 5, 7)], (4,) * 4),
    "star": _Motif(9, [(i, 8) for i in range(8)]),
}
_DECOY_SIZES = (3, 4, 5, 6)
# Node features lie on a circle of this many steps.
_STEPS = 6


def make_motif_graphs(
    n_graphs: int = 200,
    *,
    motifs: Sequence[str | None] = ("house", "cycle"),
    n_tree_nodes: int = 20,
    n_decoys: int = 0,
    noise_edges: int = 0,
    node_features: bool = False,
    random_state: Seed = None,
) -> tuple[list[Data], np.ndarray]:
    """Generate undirected graphs whose class is the motif planted in them.

    Each graph is a Barabási–Albert tree, with its motif and any decoys joined to it by one edge
    each. The defaults give BA-2motifs. The order of graphs, nodes and edges is random.

    Parameters
    ----------
    n_graphs : int, default=200
        Number of graphs, spread evenly over the classes.
    motifs : sequence of str or None, default=("house", "cycle")
        One motif per class: "house" (5 nodes), "cycle" (5), "diamond" (4), "clique" (4),
        "wheel" (6), "grid" (9), "star" (9), or None for no motif.
    n_tree_nodes : int, default=20
        Size of the tree. A class with less planted in it gets a larger tree, so that the
        number of nodes says nothing about the class.
    n_decoys : int, default=0
        Rings of 3 to 6 nodes in every graph; never of 5 if "cycle" is a motif. With any decoys,
        a class whose motif has fewer cycles gets further rings, so that the number of edges
        says nothing about the class either.
    noise_edges : int, default=0
        Random undirected edges added to each graph.
    node_features : bool, default=False
        Give each node a point on the unit circle as `x`, such that the ends of a real edge are
        at most 60° apart. Noise edges then join nodes at least 120° apart, for as long as such
        pairs last. A node's point is uniformly distributed, whatever the class.
    random_state : int, RandomState instance or None, default=None
        Pass an int for the same graphs on every call.

    Returns
    -------
    X : list of torch_geometric.data.Data
        `edge_index` holds both directions of each edge. Boolean `node_gt` and `edge_gt` mark
        the motif. If there are noise edges, boolean `edge_noise` marks them.
    y : ndarray of shape (n_graphs,)
        The position in `motifs` of each graph's motif.

    References
    ----------
    Luo et al., "Parameterized Explainer for Graph Neural Network", NeurIPS 2020.

    Examples
    --------
    >>> from sksmg.datasets import make_motif_graphs
    >>> X, y = make_motif_graphs(10, motifs=(None, "house"), n_decoys=2, random_state=0)
    >>> sorted({(int(label), int(graph.node_gt.sum())) for graph, label in zip(X, y)})
    [(0, 0), (1, 5)]
    """
    classes = _look_up(motifs)
    check_scalar(n_graphs, "n_graphs", Integral, min_val=1)
    check_scalar(n_tree_nodes, "n_tree_nodes", Integral, min_val=1)
    check_scalar(n_decoys, "n_decoys", Integral, min_val=0)
    check_scalar(noise_edges, "noise_edges", Integral, min_val=0)
    check_scalar(node_features, "node_features", (bool, np.bool_))
    n_nodes = int(n_graphs) * (int(n_tree_nodes) + min(_DECOY_SIZES) * int(n_decoys))
    n_edges = 2 * int(n_graphs) * int(noise_edges)
    check_limit("SKSMG_MAX_NODES", n_nodes, f"The graphs would have at least {n_nodes:,} nodes")
    check_limit("SKSMG_MAX_EDGES", n_edges, f"The graphs would have at least {n_edges:,} edges")
    rng = private_random_state(random_state)

    richest = max((motif.rings for motif in classes), key=len) if n_decoys else ()
    stand_ins = [richest[len(motif.rings) :] for motif in classes]
    planted = [motif.n_nodes + sum(rings) for motif, rings in zip(classes, stand_ins, strict=True)]
    decoy_sizes = [size for size in _DECOY_SIZES if size != 5 or "cycle" not in motifs]

    y = rng.permutation(n_graphs).astype(np.int64) % len(classes)
    graphs = []
    for label in y:
        rings = [*stand_ins[label], *rng.choice(decoy_sizes, n_decoys).tolist()]
        tree_size = int(n_tree_nodes) + max(planted) - planted[label]
        graphs.append(_graph(classes[label], rings, tree_size, noise_edges, node_features, rng))
    return graphs, y


def _look_up(motifs: Sequence[str | None]) -> list[_Motif]:
    names = list(_MOTIFS)
    if isinstance(motifs, str) or not len(motifs) or any(name not in names for name in motifs):
        raise ValueError(f"motifs={motifs!r} must be a sequence of names from {names}.")
    if len(set(motifs)) < len(motifs):
        raise ValueError(f"motifs={motifs!r} names a motif twice; each class needs its own.")
    return [_MOTIFS[name] for name in motifs]


def _graph(
    motif: _Motif,
    rings: list[int],
    tree_size: int,
    noise_edges: int,
    node_features: bool,
    rng: np.random.RandomState,
) -> Data:
    from torch_geometric.data import Data

    edges, n_nodes = _tree(tree_size, rng), tree_size
    for part in (motif, *(_Motif(size, _ring(size)) for size in rings)):
        if part.n_nodes:
            edges += [(n_nodes + u, n_nodes + v) for u, v in part.edges]
            edges.append((rng.randint(tree_size), n_nodes + rng.randint(part.n_nodes)))
            n_nodes += part.n_nodes
    n_real = len(edges)
    steps = _depths(edges, n_nodes, rng.randint(tree_size)) % _STEPS if node_features else None
    edges += _noise(edges, n_nodes, noise_edges, steps, rng)

    # Nodes and edges were made in an order that shows the motif, so both are shuffled.
    new_id = rng.permutation(n_nodes).astype(np.int64)
    old_id = np.argsort(new_id)
    pairs = new_id[np.array(edges, dtype=np.int64).reshape(-1, 2)]
    directed = np.concatenate([pairs, pairs[:, ::-1]])
    order = np.lexsort(directed.T[::-1])
    made_as = np.tile(np.arange(len(edges)), 2)[order]
    arrays = {
        "edge_index": np.ascontiguousarray(directed[order].T),
        "node_gt": (old_id >= tree_size) & (old_id < tree_size + motif.n_nodes),
        "edge_gt": (made_as >= tree_size - 1) & (made_as < tree_size - 1 + len(motif.edges)),
    }
    if noise_edges:
        arrays["edge_noise"] = made_as >= n_real
    if steps is not None:
        angle = 2 * np.pi * (steps[old_id] / _STEPS + rng.uniform())
        arrays["x"] = np.column_stack([np.cos(angle), np.sin(angle)]).astype(np.float32)
    return Data(**{name: torch.from_numpy(a) for name, a in arrays.items()}, num_nodes=n_nodes)


def _tree(n_nodes: int, rng: np.random.RandomState) -> list[Edge]:
    """Each new node joins an end of a random edge, which picks nodes in proportion to degree."""
    edges = [(0, 1)][: n_nodes - 1]
    for node in range(2, n_nodes):
        edge, end = divmod(rng.randint(2 * len(edges)), 2)
        edges.append((edges[edge][end], node))
    return edges


def _depths(edges: list[Edge], n_nodes: int, root: int) -> np.ndarray:
    """Distances from `root`, which differ by at most 1 along an edge."""
    neighbours: list[list[int]] = [[] for _ in range(n_nodes)]
    for u, v in edges:
        neighbours[u].append(v)
        neighbours[v].append(u)
    depth, queue = {root: 0}, [root]
    for u in queue:
        for v in neighbours[u]:
            if v not in depth:
                depth[v] = depth[u] + 1
                queue.append(v)
    return np.array([depth[node] for node in range(n_nodes)])


def _noise(
    edges: list[Edge],
    n_nodes: int,
    count: int,
    steps: np.ndarray | None,
    rng: np.random.RandomState,
) -> list[Edge]:
    """`count` new pairs of nodes; with `steps`, pairs that are far apart on the circle first."""
    n_free = n_nodes * (n_nodes - 1) // 2 - len(edges)
    if count > n_free:
        raise ValueError(
            f"noise_edges={count}, but a graph of {n_nodes} nodes has room for only {n_free}. "
            "Lower it, or raise n_tree_nodes."
        )
    gap = np.subtract.outer(np.arange(_STEPS), np.arange(_STEPS)) % _STEPS
    far = (gap > 1) & (gap < _STEPS - 1)
    if steps is None:
        steps = np.zeros(n_nodes, dtype=np.int64)
    per_step = np.bincount(steps, minlength=_STEPS)
    n_far = int(per_step @ far @ per_step) // 2

    taken = {(min(edge), max(edge)) for edge in edges}
    added: list[Edge] = []
    while len(added) < count:
        draws = np.sort(rng.randint(n_nodes, size=(4 * count, 2)), axis=1)
        are_far = far[steps[draws[:, 0]], steps[draws[:, 1]]].tolist()
        for (u, v), is_far in zip(draws.tolist(), are_far, strict=True):
            if u != v and (u, v) not in taken and (is_far or len(added) >= n_far):
                taken.add((u, v))
                added.append((u, v))
                if len(added) == count:
                    break
    return added
