"""Sparse products: every neighbour sum, pooling and sparse projection goes through here."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from sksmg.graphs.csr import Csr

# Entries per pass in the gradient of the values, which keeps its memory small.
ENTRIES_AT_ONCE = 1 << 16


def as_adjacency(
    edge_index: Tensor,
    num_nodes: int,
    edge_weight: Tensor | None = None,
    edge_attr: Tensor | None = None,
) -> tuple[Csr, Tensor | None]:
    """Sort PyG's `edge_index` by target, without self-loops, and `edge_attr` with it."""
    if edge_index.numel() and not 0 <= edge_index.min() <= edge_index.max() < num_nodes:
        raise ValueError(f"edge_index must name nodes from 0 to {num_nodes - 1}.")
    kept = (edge_index[0] != edge_index[1]).nonzero().squeeze(1)
    source, target = edge_index[:, kept]
    weight = None if edge_weight is None else edge_weight.reshape(-1)[kept]
    adjacency, order = Csr.from_entries(target, source, weight, (num_nodes, num_nodes))
    return adjacency, None if edge_attr is None else edge_attr[kept[order]]


def as_pooling(batch: Tensor | None, x: Tensor, num_graphs: int | None = None) -> Csr:
    """The matrix that sums each graph's nodes, from PyG's `batch` vector."""
    nodes = torch.arange(len(x), device=x.device)
    if batch is None:
        batch, num_graphs = torch.zeros_like(nodes), 1
    if num_graphs is None:
        num_graphs = int(batch.max()) + 1 if len(batch) else 0
    return Csr.from_entries(batch, nodes, None, (num_graphs, len(x)))[0]


def sparse_matmul(matrix: Csr, x: Tensor, value: Tensor | None = None) -> Tensor:
    """`matrix @ x`, with `value` in place of the matrix's own. Both get gradients."""
    return _SparseMatmul.apply(x, matrix.value if value is None else value, matrix)


def neighbour_sum(adjacency: Csr, x: Tensor, gate: Tensor | None = None) -> Tensor:
    """Σ_{u∈N(v)} w_uv · gate_uv ⊙ x_u for each node v. It is zero-invariant in x.

    Only with a `gate`, of shape (edges, channels), do the messages become a tensor.
    """
    if gate is None:
        return sparse_matmul(adjacency, x)
    messages = gather_sources(adjacency, x) * gate
    return sparse_matmul(Csr.segments(adjacency.ptr, len(gate)), messages, adjacency.value)


def lift(x: Tensor, own: Csr | None) -> Tensor:
    """The vectors of one level of twins, for the nodes of the next."""
    return x if own is None else sparse_matmul(own, x)


def gather_sources(adjacency: Csr, x: Tensor) -> Tensor:
    """`x[adjacency.index]`, with a gradient that is a sum by rows and not a scatter."""
    return _GatherSources.apply(x, adjacency)


def _sum_rows(ptr: Tensor, index: Tensor, value: Tensor | None, x: Tensor) -> Tensor:
    # On a CPU, embedding_bag is several times faster than torch's own CSR product.
    if not len(index) or not x.numel():
        return x.new_zeros(len(ptr) - 1, x.shape[1])
    weights = None if value is None else value.detach().to(x.dtype)
    return functional.embedding_bag(
        index,
        x.detach().contiguous(),
        ptr,
        mode="sum",
        per_sample_weights=weights,
        include_last_offset=True,
    )


class _SparseMatmul(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, value: Tensor | None, matrix: Csr) -> Tensor:
        ctx.matrix, ctx.symmetric = matrix, matrix.symmetric and value is matrix.value
        ctx.save_for_backward(x if ctx.needs_input_grad[1] else None, value)
        return _sum_rows(matrix.ptr, matrix.index, value, x)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        (x, value), matrix = ctx.saved_tensors, ctx.matrix
        grad_x = grad_value = None
        if ctx.needs_input_grad[0]:
            mirror = matrix
            if not ctx.symmetric:
                mirror, order = matrix.transposed()
                value = None if value is None else value.index_select(0, order)
            grad_x = _sum_rows(mirror.ptr, mirror.index, value, grad)
        if ctx.needs_input_grad[1]:
            parts = matrix.row.split(ENTRIES_AT_ONCE), matrix.index.split(ENTRIES_AT_ONCE)
            grad_value = torch.cat(
                [
                    (grad.index_select(0, rows) * x.index_select(0, columns)).sum(1)
                    for rows, columns in zip(*parts, strict=True)
                ]
            )
        return grad_x, grad_value, None


class _GatherSources(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, adjacency: Csr) -> Tensor:
        ctx.adjacency = adjacency
        return x.index_select(0, adjacency.index)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        mirror, order = ctx.adjacency.transposed()
        return _sum_rows(mirror.ptr, order.to(mirror.ptr), None, grad), None
