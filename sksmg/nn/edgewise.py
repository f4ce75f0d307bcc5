"""Computing something for each edge without holding all edges × channels at once."""

from collections.abc import Callable

import torch
from torch import Tensor

from sksmg.graphs.csr import Csr
from sksmg.nn.sparse import neighbour_sum, sparse_matmul

# Few enough that a pass stays in the CPU's cache. A GPU wants fewer, larger passes.
EDGES_AT_ONCE = {"cpu": 1 << 14, "other": 1 << 21}


def edge_parts(adjacency: Csr) -> list[slice]:
    """Runs of entries that cover the matrix; a single one while gradients are recorded."""
    total = max(len(adjacency.index), 1)
    size = EDGES_AT_ONCE["cpu" if adjacency.index.is_cpu else "other"]
    size = total if torch.is_grad_enabled() else size
    return [slice(start, start + size) for start in range(0, total, size)]


def edge_dots(adjacency: Csr, x: Tensor) -> Tensor:
    """x_u · x_v for each edge u → v."""
    source, target = adjacency.index, adjacency.row
    if x.shape[1] <= 4:
        # Summing very short rows is several times slower than going column by column.
        dots = x.new_zeros(len(source))
        for column in x.t().contiguous():
            dots.addcmul_(column.index_select(0, source), column.index_select(0, target))
        return dots
    return torch.cat(
        [
            (x.index_select(0, source[part]) * x.index_select(0, target[part])).sum(1)
            for part in edge_parts(adjacency)
        ]
    )


def row_totals(adjacency: Csr, value: Tensor | None) -> Tensor:
    """(nodes, 1): the sum of each node's incoming values, or their number if there are none."""
    if value is None:
        return adjacency.ptr.diff().unsqueeze(1).float()
    totals = value.new_zeros(adjacency.n_rows)
    return totals.index_add(0, adjacency.row, value).unsqueeze(1)


def gated_sum(
    adjacency: Csr, x: Tensor, edge_attr: Tensor | None, gate: Callable[[Tensor], Tensor] | None
) -> Tensor:
    """Σ_{u∈N(v)} w_uv · gate(e_uv) ⊙ x_u for each node v."""
    if gate is None or edge_attr is None:
        return sparse_matmul(adjacency, x)
    if torch.is_grad_enabled():
        return neighbour_sum(adjacency, x, gate(edge_attr))
    total = x.new_zeros(adjacency.n_rows, x.shape[1])
    for part in edge_parts(adjacency):
        messages = x.index_select(0, adjacency.index[part]) * gate(edge_attr[part])
        if adjacency.value is not None:
            messages = messages * adjacency.value[part].unsqueeze(1)
        total.index_add_(0, adjacency.row[part], messages.to(total))
    return total
