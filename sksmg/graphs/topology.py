"""The edges of packed graphs, sorted by target: the one place that applies the edge rules."""

from functools import cached_property

import numpy as np
from scipy import sparse

from sksmg.graphs.packed import Index, PackedGraphs, owners, pointers


class Topology:
    """Self-loops are dropped. Parallel edges stay apart, so their weights add up in a sum.

    Attributes
    ----------
    matrix : the weights, a row per target and a column per source
    order : for each entry of `matrix`, its position among the packed edges
    """

    def __init__(self, graphs: PackedGraphs) -> None:
        self.node_ptr = graphs.node_ptr
        self.n_nodes = n = graphs.num_nodes
        source, target = graphs.endpoints()
        key = target.astype(np.int64)
        key *= n
        key += source
        loops = source == target
        key[loops] = -1
        dtype = np.int32 if max(len(key), n) < 2**31 else np.int64
        self.order: Index = np.argsort(key, kind="stable")[loops.sum() :].astype(dtype)
        del key
        ptr = pointers(np.bincount(target[~loops], minlength=n)).astype(dtype)
        if graphs.weight is None:
            weight = np.ones(len(self.order), dtype=np.float32)
        else:
            weight = graphs.weight.reshape(-1)[self.order].astype(np.float32, copy=False)
        self.matrix = sparse.csr_array((weight, source[self.order], ptr), shape=(n, n))

    @cached_property
    def graph_of_node(self) -> Index:
        return owners(self.node_ptr)

    @cached_property
    def symmetric(self) -> bool:
        matrix, mirror = self.matrix, self.matrix.T.tocsr()
        parts = ("indptr", "indices", "data")
        return all(np.array_equal(getattr(matrix, p), getattr(mirror, p)) for p in parts)

    @cached_property
    def pairs(self) -> sparse.csr_array:
        """`matrix` with parallel edges merged into one, of their total weight."""
        if self.matrix.has_canonical_format:
            return self.matrix
        pairs = self.matrix.copy()
        pairs.sum_duplicates()
        return pairs

    @cached_property
    def degree(self) -> Index:
        """The number of distinct nodes with an edge into each node."""
        return np.diff(self.pairs.indptr)

    @cached_property
    def simple(self) -> sparse.csr_array:
        """Who is joined to whom, as ones, whatever the direction, weight or number of edges."""
        pairs = self.pairs
        ones = np.ones(pairs.nnz, dtype=np.float32)
        simple = sparse.csr_array((ones, pairs.indices, pairs.indptr), shape=pairs.shape)
        return simple if self.symmetric else simple.maximum(simple.T).tocsr()
