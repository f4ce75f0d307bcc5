"""Batches in which nodes that a network cannot tell apart are computed once.

After j hops of message passing, a node's vector depends only on its features and on what lies
within j steps. Nodes that agree in that, even across graphs, are twins at level j. Where features
are categories, as in molecules and social graphs, most nodes have twins at the first levels.
The outputs and gradients are those of the whole batch.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from sksmg.graphs.batch import Features
from sksmg.graphs.colours import mix, sum_runs
from sksmg.graphs.csr import Csr
from sksmg.graphs.encoded import EncodedGraphs
from sksmg.graphs.packed import Index, gather_segments


@dataclass(frozen=True, slots=True)
class Hop:
    """One round of messages, from one level's nodes (columns) to the next one's (rows)."""

    adjacency: Csr
    own: Csr | None  # picks each row's own earlier vector; None if the levels are the same
    pooling: Csr  # sums the rows over each graph


@dataclass(frozen=True, slots=True)
class TwinBatch:
    x: Features  # of level 0
    hops: list[Hop]
    covariates: Tensor | None

    def __len__(self) -> int:
        return self.hops[0].pooling.n_rows


class Twins:
    """Each node's class at each level, for a store on the CPU without edge features."""

    def __init__(self, graphs: EncodedGraphs, n_hops: int) -> None:
        self.graphs, self.n_hops = graphs, n_hops
        adjacency = graphs.whole.adjacency
        # Odd multipliers lose no bits modulo 2**64, where a collision is all but impossible.
        factors = np.ones(len(adjacency.index), dtype=np.uint64)
        if adjacency.value is not None:
            factors |= mix(_bits(adjacency.value))
        parts = factors, adjacency.index.numpy(), adjacency.ptr.numpy()
        matrix = sparse.csr_array(parts, shape=(adjacency.n_rows, adjacency.n_columns))
        self.levels = [_hash_features(graphs.whole.x)]
        while len(self.levels) <= n_hops:
            self.levels.append(mix(mix(~self.levels[-1]) + matrix @ mix(self.levels[-1])))

    @staticmethod
    def likely(x: Features) -> bool:
        """Whether many nodes have the same features, judged by the first few."""
        count = min(len(x), 2_000)
        return len(np.unique(_hash_features(_take(x, np.arange(count))))) < count / 2

    def batch(self, rows: Index) -> TwinBatch:
        whole = self.graphs.whole
        nodes, node_ptr = gather_segments(self.graphs.node_ptr, rows)
        _, first, classes = np.unique(self.levels[0][nodes], True, True)
        x, hops = _take(whole.x, nodes[first]), []
        dtype = whole.adjacency.index.numpy().dtype
        class_of = np.empty(len(whole.x), dtype=dtype)
        for level in self.levels[1:]:
            count = len(first)
            class_of[nodes] = classes
            _, finer_first, finer = np.unique(level[nodes], True, True)
            own = None
            if len(finer_first) > count:
                steps = np.arange(len(finer_first) + 1, dtype=dtype)
                own = _csr(steps, classes[finer_first], count)
                first, classes = finer_first, finer
            adjacency = _take_rows(whole.adjacency, nodes[first])
            adjacency.index = torch.from_numpy(class_of).index_select(0, adjacency.index)
            adjacency.n_columns = count
            hops.append(Hop(adjacency, own, _csr(node_ptr.astype(dtype), classes, len(first))))
            if own is None:  # a level that splits no class is the last that could
                break
        hops += hops[-1:] * (self.n_hops - len(hops))
        covariates = None if whole.covariates is None else whole.covariates[torch.tensor(rows)]
        return TwinBatch(x, hops, covariates)


def _csr(ptr: Index, index: Index, n_columns: int) -> Csr:
    return Csr(torch.from_numpy(ptr), torch.from_numpy(index.astype(ptr.dtype)), None, n_columns)


def _take_rows(matrix: Csr, rows: Index) -> Csr:
    entries, ptr = (torch.from_numpy(a) for a in gather_segments(matrix.ptr.numpy(), rows))
    value = None if matrix.value is None else matrix.value.index_select(0, entries)
    return Csr(ptr.to(matrix.ptr), matrix.index.index_select(0, entries), value, matrix.n_columns)


def _take(x: Features, rows: Index) -> Features:
    wide = None if x.sparse is None else _take_rows(x.sparse, rows)
    return Features(x.dense[torch.from_numpy(rows)], wide)


def _bits(values: Tensor) -> np.ndarray:
    return values.float().numpy().view(np.uint32)


def _hash_features(x: Features) -> np.ndarray:
    hashes = np.zeros(len(x), dtype=np.uint64)
    for column in _bits(x.dense).T:
        hashes = mix(hashes + column)
    if x.sparse is not None:
        entries = mix(x.sparse.index.numpy())
        if x.sparse.value is not None:
            entries = mix(entries + _bits(x.sparse.value))
        hashes += sum_runs(entries, x.sparse.ptr.numpy())
    return hashes
