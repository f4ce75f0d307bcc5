"""Where nodes go: stress majorisation of each component, then the components side by side.

Points are complex numbers here, and an edge is about 1 long.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from sksmg.graphs.export import GraphIds

# The distances that one round may look at. A larger component keeps those to some pivots only.
DISTANCES = 1_000_000
MIN_PIVOTS = 20
ROUNDS = 150
STARTS, SHAKES = 10, 4
GAP = 1.0


def positions(ids: GraphIds, pos: Any) -> np.ndarray:
    """(n_nodes, 2): the user's positions, checked, or else a layout."""
    n = len(ids.node_ids)
    if pos is None or not n:
        points = _lay_out(n, ids.source, ids.target)
        return np.column_stack([points.real, points.imag])
    if isinstance(pos, Mapping):
        if missing := [node for node in ids.node_ids if node not in pos]:
            raise ValueError(f"pos has no position for node {missing[0]!r}. Give every node one.")
        pos = [pos[node] for node in ids.node_ids]
    array = np.array(pos, dtype=float)
    if array.shape != (n, 2) or not np.isfinite(array).all():
        raise ValueError(f"pos must be finite and of shape ({n}, 2), but has shape {array.shape}.")
    return array


def _lay_out(n: int, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    points = np.zeros(n, dtype=complex)
    if not n:
        return points
    ends = source.astype(np.int32), target.astype(np.int32)  # as older SciPy's searches need
    links = sparse.csr_array((np.ones(len(source)), ends), shape=(n, n))
    links = (links + links.T).astype(bool)
    _, labels = csgraph.connected_components(links, directed=False)
    groups = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
    for group in groups:
        if len(group) > 1:
            points[group] = _component(links[group][:, group])
    sizes = np.array([(points[g].real.max(), points[g].imag.max()) for g in groups]) + GAP
    # Shelves, tallest component first, that together are a little wider than high.
    width = max(sizes[:, 0].max(), 1.2 * np.sqrt(sizes.prod(axis=1).sum()))
    left = top = shelf = 0.0
    for i in np.argsort(-sizes[:, 1], kind="stable"):
        if left + sizes[i, 0] > width:
            left, top, shelf = 0.0, top - shelf, 0.0
        shelf = max(shelf, sizes[i, 1])
        points[groups[i]] += complex(left, top - (shelf + sizes[i, 1]) / 2)
        left += sizes[i, 0]
    return points


def _component(links: sparse.csr_array) -> np.ndarray:
    """Points whose distances follow the graph's, with their lower left corner at 0."""
    n, rng = links.shape[0], np.random.default_rng(0)
    pivots = rng.permutation(n)[: max(MIN_PIVOTS, DISTANCES // n)]
    hops = csgraph.dijkstra(links, unweighted=True, indices=pivots).T.astype(np.float32)
    # Classical scaling is the start. The jitter parts nodes that have the same neighbours.
    centred = hops**2 - (hops**2).mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    start = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -2:] @ [1j, 1]
    start *= hops.mean() / np.abs(start[:, None] - start[pivots]).mean()
    # Where only some nodes are pivots, the edges keep neighbours together.
    edges = links.nonzero() if len(pivots) < n else (np.zeros(0, int),) * 2
    # A ring that starts twisted stays so. Small graphs, where it shows, are shaken a few times.
    small, points = 4 < n <= 80, start
    jitter = np.linspace(0.05, 0.9, STARTS if small else 1)[:, None]
    for _ in range(SHAKES if small and n > 10 else 1):
        noise = rng.normal(size=(len(jitter), n, 2)) @ [1, 1j]
        points = _relax(points + jitter * noise, hops, pivots, edges)
    points -= points.mean()
    points *= np.exp(-0.5j * np.angle((points**2).sum()))  # the long axis lies flat
    return points - complex(points.real.min(), points.imag.min())


def _relax(starts: np.ndarray, hops: np.ndarray, pivots: np.ndarray, edges: Any) -> np.ndarray:
    """Lower the stress, Σ (distance / hops - 1)², from each start, and return the best."""
    points, (row, column) = starts.astype(np.complex64), edges
    pull = np.divide(1, hops, out=np.zeros_like(hops), where=hops > 0)
    weight = pull**2
    total = weight.sum(axis=1) + np.bincount(row, minlength=len(hops))
    for _ in range(ROUNDS):
        apart = points[:, :, None] - points[:, None, pivots]
        step = (apart * (pull / (np.abs(apart) + 1e-6) - weight)).sum(axis=2)
        along = points[:, row] - points[:, column]
        np.add.at(step.T, row, (along / (np.abs(along) + 1e-6) - along).T)
        points += 0.9 * step / total
    return points[((np.abs(apart) * pull - 1) ** 2).sum(axis=(1, 2)).argmin()]
