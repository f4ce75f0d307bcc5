"""Making a choice of directed edges symmetric."""

import numpy as np

from sksmg.graphs.packed import Index


def mirror_edges(source: Index, target: Index, n_nodes: int) -> Index:
    """For each edge u → v the position of v → u, or -1. Parallel edges pair off in order."""
    forward = source.astype(np.int64) * n_nodes + target
    order = np.argsort(forward, kind="stable")
    forward = forward[order]
    backward = target[order].astype(np.int64) * n_nodes + source[order]
    repeat = np.arange(len(order)) - np.searchsorted(forward, forward)
    found = np.searchsorted(forward, backward) + repeat
    exists = found < len(order)
    found[~exists] = 0
    exists &= forward[found] == backward
    mirror = np.empty(len(order), dtype=np.int64)
    mirror[order] = np.where(exists, order[found], -1)
    return mirror


def symmetrise(keep: np.ndarray, mirror: Index, rule: str) -> tuple[np.ndarray, np.ndarray]:
    """The edges to keep under "union" or "mutual", and those that need a reversed copy."""
    mirror_kept = keep[mirror] & (mirror >= 0)
    if rule == "mutual":
        return keep & mirror_kept, np.zeros_like(keep)
    return keep | mirror_kept, keep & (mirror < 0)
