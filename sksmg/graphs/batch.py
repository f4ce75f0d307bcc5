"""What a network reads: encoded graphs as tensors."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from sksmg.graphs.csr import Csr


@dataclass(frozen=True, slots=True)
class Features:
    """The node feature matrix `[dense ‖ sparse]`. Wide, mostly empty columns stay sparse."""

    dense: Tensor
    sparse: Csr | None = None

    def __len__(self) -> int:
        return len(self.dense)

    @property
    def width(self) -> int:
        return self.dense.shape[1] + (0 if self.sparse is None else self.sparse.n_columns)

    def map(self, function: Callable[[Tensor], Tensor]) -> Features:
        sparse = None if self.sparse is None else self.sparse.map(function)
        return Features(function(self.dense), sparse)


@dataclass(frozen=True, slots=True)
class GraphBatch:
    """Graphs laid end to end as one. `edge_attr` follows the entries of `adjacency`."""

    x: Features
    adjacency: Csr  # a row per target node; no self-loops
    edge_attr: Tensor | None
    node_ptr: Tensor
    covariates: Tensor | None

    def __len__(self) -> int:
        return len(self.node_ptr) - 1

    def pooling(self) -> Csr:
        """The (graphs, nodes) matrix that sums each graph's nodes."""
        return Csr.segments(self.node_ptr, len(self.x))

    def map(self, function: Callable[[Tensor], Tensor]) -> GraphBatch:
        return GraphBatch(
            self.x.map(function),
            self.adjacency.map(function),
            None if self.edge_attr is None else function(self.edge_attr),
            function(self.node_ptr),
            None if self.covariates is None else function(self.covariates),
        )

    def to(self, device: torch.device) -> GraphBatch:
        here = self.node_ptr.device
        # A copy would lose the transposes that the matrices have already found.
        if here == device or here.type == device.type == "cpu":
            return self
        return self.map(lambda tensor: send(tensor, device))


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy to a device. From pinned memory the host does not wait for the copy."""
    if device.type == "cuda" and tensor.device.type == "cpu":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)
