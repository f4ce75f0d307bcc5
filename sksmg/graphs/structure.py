"""Node features computed from the edges alone.

Each depends only on the node's own graph, never on its batch or on the order of the nodes.
Rings and walks are left at zero in a graph so dense that counting them would be slow.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from sksmg.graphs.packed import Index, gather_segments, owners
from sksmg.graphs.topology import Topology

LONGEST_RING = 6
# Limits on a graph's estimated work, per node.
RING_WORK = 2_000
WALK_WORK = 20_000
# Work done at once, which bounds the temporary memory.
WORK_AT_ONCE = 1_000_000


def suitable(topology: Topology) -> tuple[str, ...]:
    """The features that are quick to compute on nearly all of these nodes."""
    return ("degree", *(name for name in ("rings", "walks") if is_quick(topology, name)), "wl")


def is_quick(topology: Topology, name: str) -> bool:
    """Whether "rings" or "walks" would be computed on nearly all of these nodes."""
    work, limit = (ring_work, RING_WORK) if name == "rings" else (walk_work, WALK_WORK)
    return affordable(topology, work(topology), limit).sum() >= 0.95 * topology.n_nodes


def is_complete(topology: Topology) -> bool:
    """Whether nearly every pair of nodes in a graph is joined."""
    sizes = np.diff(topology.node_ptr)
    return bool(topology.pairs.nnz >= 0.95 * (sizes * (sizes - 1)).sum())


def positions(topology: Topology) -> Index:
    """(nodes, 1): each node's position in its graph. The one feature that order changes."""
    return (np.arange(topology.n_nodes) - topology.node_ptr[topology.graph_of_node])[:, None]


def log_degrees(topology: Topology) -> np.ndarray:
    """(nodes, 2): the logarithms of the number of distinct in- and out-neighbours."""
    out_degree = topology.degree
    if not topology.symmetric:
        out_degree = np.bincount(topology.pairs.indices, minlength=topology.n_nodes)
    return np.log1p(np.column_stack([topology.degree, out_degree]), dtype=np.float32)


def strengths(topology: Topology) -> np.ndarray:
    """(nodes, 2): the mean and the mean size of the weights into each node."""
    # In float32, the sums would depend on the order of the nodes, and could overflow.
    ones = np.ones(topology.n_nodes, dtype=np.float64)
    totals = np.column_stack([topology.pairs @ ones, abs(topology.pairs) @ ones])
    return (totals / np.maximum(topology.degree, 1)[:, None]).astype(np.float32)


def ring_work(topology: Topology) -> np.ndarray:
    """For each node, the walks of up to five steps from it that never turn straight back."""
    simple = topology.simple
    degree = np.diff(simple.indptr).astype(np.float64)
    earlier, walks = degree, simple @ degree - degree
    total = earlier + walks
    for _ in range(LONGEST_RING - 3):
        earlier, walks = walks, simple @ walks - (degree - 1) * earlier
        total += walks
    return total


def walk_work(topology: Topology) -> np.ndarray:
    """For each node, a bound on the work of following its walks for four steps, in products."""
    simple = topology.simple
    walks = np.diff(simple.indptr).astype(np.float64)
    for _ in range(3):
        walks = simple @ walks
    nodes, edges = np.diff(topology.node_ptr), np.diff(simple.indptr[topology.node_ptr])
    products = np.minimum(walks, edges[topology.graph_of_node])
    # Storing a node that a walk reaches costs about ten products. Around a hub, that dominates.
    return products + 10 * np.minimum(walks, nodes[topology.graph_of_node])


def affordable(topology: Topology, work: np.ndarray, limit: int) -> np.ndarray:
    """For each node, whether the mean work over its graph is within the limit."""
    graph = topology.graph_of_node
    return (np.bincount(graph, weights=work - limit) <= 0)[graph]


def ring_counts(topology: Topology) -> np.ndarray:
    """(nodes, 4): log(1 + the number of cycles of 3, 4, 5 and 6 nodes through each node)."""
    simple = topology.simple
    counts = np.zeros((topology.n_nodes, LONGEST_RING - 2))
    for starts in _portions(topology, ring_work(topology), RING_WORK):
        # A path only visits nodes above its first, so a cycle is met once in each direction.
        path = [starts]
        while len(path) < LONGEST_RING:
            entries, ptr = gather_segments(simple.indptr, path[-1])
            parent, step = owners(ptr), simple.indices[entries]
            onward = step > path[0][parent]
            for nodes in path[1:-1]:
                onward &= step != nodes[parent]
            parent = parent[onward]
            if not len(parent):
                break
            path = [*(nodes[parent] for nodes in path), step[onward]]
            if len(path) >= 3:
                closed = np.flatnonzero(simple[path[0], path[-1]])
                on_ring = np.concatenate([nodes[closed] for nodes in path])
                np.add.at(counts[:, len(path) - 3], on_ring, 0.5)
    return np.log1p(counts).astype(np.float32)


def return_probabilities(topology: Topology) -> np.ndarray:
    """(nodes, 7): the chance that a random walk is back at its start after 2 to 8 steps."""
    simple = topology.simple
    degree = np.diff(simple.indptr)
    # D^-½ A D^-½ is symmetric, and its powers have the diagonals of the walk's own.
    root = 1 / np.sqrt(np.maximum(degree, 1))
    values = np.repeat(root, degree) * root[simple.indices]
    step = sparse.csr_array((values, simple.indices, simple.indptr), shape=simple.shape)
    returns = np.zeros((topology.n_nodes, 7), dtype=np.float32)
    for starts in _portions(topology, walk_work(topology), WALK_WORK):
        power = step[starts]
        returns[starts, 0] = (power * power).sum(axis=1)
        for column in (1, 3, 5):
            earlier, power = power, power @ step
            returns[starts, column] = (earlier * power).sum(axis=1)
            returns[starts, column + 1] = (power * power).sum(axis=1)
    return returns


def _portions(topology: Topology, work: np.ndarray, limit: int) -> list[Index]:
    nodes = np.flatnonzero(affordable(topology, work, limit))
    portion = np.cumsum(work[nodes]) // WORK_AT_ONCE
    return np.split(nodes, np.flatnonzero(np.diff(portion)) + 1)


# Integer results are categories, and the others numbers.
FEATURES: dict[str, Callable[[Topology], np.ndarray]] = {
    "identity": positions,
    "degree_code": lambda topology: topology.degree[:, None],
    "degree": log_degrees,
    "strength": strengths,
    "rings": ring_counts,
    "walks": return_probabilities,
}
