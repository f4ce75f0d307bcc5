"""Weisfeiler-Lehman colours: a hash of each node's neighbourhood, as a category.

Saved models hold these hashes, so the functions here must never change their results.
"""

import numpy as np
from scipy import sparse

from sksmg.graphs.columns import look_up
from sksmg.graphs.packed import Index, Values, pointers
from sksmg.graphs.topology import Topology

DEPTH = 3
# A colour enters the vocabulary if this many graphs have it, the commonest first.
MIN_GRAPHS = 3
MAX_COLOURS = 16_384


def mix(values: np.ndarray) -> np.ndarray:
    """Scramble 64-bit integers, with the constants of SplitMix64."""
    mixed = values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))


def sum_runs(values: np.ndarray, ptr: Index) -> np.ndarray:
    """Sums modulo 2**64, which hash a multiset whatever its order."""
    totals = np.zeros(len(values) + 1, dtype=np.uint64)
    np.cumsum(values, out=totals[1:])
    return np.diff(totals[ptr])


def hash_rows(blocks: list[tuple[Values, np.ndarray]], n_rows: int) -> np.ndarray:
    """One hash per row, of which of the blocks' binary columns are set."""
    hashes, start = np.zeros(n_rows, dtype=np.uint64), 0
    for block, binary in blocks:
        if binary.any():
            matrix = sparse.csr_array(block if binary.all() else block[:, np.flatnonzero(binary)])
            column_hashes = mix(start + np.arange(matrix.shape[1]))
            hashes += sum_runs(column_hashes[matrix.indices] * (matrix.data != 0), matrix.indptr)
            start += matrix.shape[1]
    return hashes


def refine(topology: Topology, node_hash: np.ndarray, edge_hash: np.ndarray | None) -> np.ndarray:
    """(nodes, DEPTH): each node's colour after each round. `edge_hash` is per packed edge."""
    colours = np.empty((topology.n_nodes, DEPTH), dtype=np.uint64)
    colour = node_hash
    for depth in range(DEPTH):
        if edge_hash is None:
            around = sum_runs(mix(colour)[topology.pairs.indices], topology.pairs.indptr)
        else:
            messages = mix(mix(colour)[topology.matrix.indices] + edge_hash[topology.order])
            around = sum_runs(messages, topology.matrix.indptr)
        colour = colours[:, depth] = mix(mix(~colour) + around)
    return colours


def learn_vocabulary(colours: np.ndarray, graph_of_node: Index) -> np.ndarray:
    distinct, rank = np.unique(colours.ravel(), return_inverse=True)
    holders = np.unique(np.repeat(graph_of_node, DEPTH) * len(distinct) + rank)
    n_graphs = np.bincount(holders % max(len(distinct), 1), minlength=len(distinct))
    commonest = np.argsort(-n_graphs, kind="stable")[:MAX_COLOURS]
    return np.sort(distinct[commonest[n_graphs[commonest] >= MIN_GRAPHS]])


def recur(colours: np.ndarray, vocabulary: np.ndarray) -> bool:
    """Whether most two-round colours are known. If not, colours only help to memorise graphs."""
    return bool(2 * look_up(vocabulary, colours[:, 1])[1].sum() > len(colours))


def number(colours: np.ndarray, vocabulary: np.ndarray) -> Index:
    """Each colour's place in the vocabulary, from 1. An unknown colour is 0."""
    position, known = look_up(vocabulary, colours.ravel())
    return np.where(known, position + 1, 0).reshape(colours.shape)


def indicators(numbers: Index, count: int) -> sparse.csr_array:
    """(nodes, count): a 1 for each known colour of each node."""
    known = (numbers > 0) & (numbers <= count)
    ptr = pointers(known.sum(axis=1))
    ones = np.ones(ptr[-1], dtype=np.float32)
    return sparse.csr_array((ones, numbers[known] - 1, ptr), shape=(len(numbers), count))
