"""The packed CSR store of encoded graphs, from which batches are cut by index arithmetic."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from sksmg.graphs.batch import Features, GraphBatch, send
from sksmg.graphs.csr import Csr
from sksmg.graphs.packed import Index, pointers

# The share of a GPU's free memory that the store may take; the rest is for activations.
DEVICE_SHARE = 0.4


@dataclass(frozen=True, slots=True)
class EncodedGraphs:
    """All graphs as one batch, with each graph's offsets kept on the host.

    The host therefore knows the size of every batch, and never has to ask the device.
    """

    whole: GraphBatch
    node_ptr: Index
    edge_ptr: Index
    feature_ptr: Index | None  # offsets into the entries of the sparse features
    edge_order: Index  # for each entry of the adjacency, its position among the packed edges

    def __len__(self) -> int:
        return len(self.node_ptr) - 1

    def to(self, device: torch.device) -> EncodedGraphs:
        """The store on `device` if it fits there, and otherwise where it is."""
        if device.type == "cuda":
            sizes = []

            def measure(tensor: Tensor) -> Tensor:
                sizes.append(tensor.nbytes)
                return tensor

            self.whole.map(measure)
            if sum(sizes) > DEVICE_SHARE * torch.cuda.mem_get_info(device)[0]:
                return self
        return replace(self, whole=self.whole.map(lambda tensor: tensor.to(device)))

    def batch(self, rows: Index) -> GraphBatch:
        """The graphs at `rows`, in that order, on the store's device."""
        whole = self.whole
        if len(rows) == len(self) and np.array_equal(rows, np.arange(len(self))):
            return whole
        like = whole.adjacency.ptr
        nodes, edges = _Runs(self.node_ptr, rows, like), _Runs(self.edge_ptr, rows, like)
        adjacency = _take_rows(whole.adjacency, nodes, edges)
        adjacency.index -= edges.spread(nodes.shift)
        adjacency.n_columns = adjacency.n_rows
        sparse = None
        if whole.x.sparse is not None and self.feature_ptr is not None:
            entries = _Runs(self.feature_ptr, rows, whole.x.sparse.ptr)
            sparse = _take_rows(whole.x.sparse, nodes, entries)
        covariates = whole.covariates
        return GraphBatch(
            Features(nodes.take(whole.x.dense), sparse),
            adjacency,
            None if whole.edge_attr is None else edges.take(whole.edge_attr),
            nodes.ptr,
            None if covariates is None else covariates[send(torch.tensor(rows), like.device)],
        )


class _Runs:
    """The runs `ptr[r]:ptr[r + 1]` of a long array, for some r, laid end to end."""

    def __init__(self, ptr: Index, rows: Index, like: Tensor) -> None:
        new_ptr = pointers(ptr[rows + 1] - ptr[rows])
        self.size = int(new_ptr[-1])
        self.ptr, self.shift = (
            send(torch.tensor(array, dtype=like.dtype), like.device)
            for array in (new_ptr, ptr[rows] - new_ptr[:-1])
        )
        self.owner = torch.repeat_interleave(self.ptr.diff(), output_size=self.size)
        self.positions = self.spread(self.shift)
        self.positions += torch.arange(self.size, dtype=like.dtype, device=like.device)

    def spread(self, values: Tensor) -> Tensor:
        """One value per run, repeated for each of its elements."""
        return values.index_select(0, self.owner)

    def take(self, array: Tensor) -> Tensor:
        return array.index_select(0, self.positions)


def _take_rows(matrix: Csr, rows: _Runs, entries: _Runs) -> Csr:
    ptr = torch.cat([rows.take(matrix.ptr) - rows.spread(entries.shift), entries.ptr[-1:]])
    value = None if matrix.value is None else entries.take(matrix.value)
    return Csr(ptr, entries.take(matrix.index), value, matrix.n_columns, matrix.symmetric)
