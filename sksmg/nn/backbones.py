"""The four layers that can run on a sparsified graph: GCN, GraphSAGE, GAT and GIN.

Each projects before it aggregates, so wide sparse features are never made dense. An edge's
signed weight w multiplies its message, and normalisations use |w|.
"""

from dataclasses import replace
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from sksmg.graphs.batch import Features
from sksmg.graphs.csr import Csr
from sksmg.nn.edgewise import gated_sum, row_totals
from sksmg.nn.embedding import project
from sksmg.nn.randomness import Linear, current_generator, dropout


def glorot(rows: int, columns: int) -> nn.Parameter:
    bound = (6 / (rows + columns)) ** 0.5
    return nn.Parameter(
        torch.empty(rows, columns).uniform_(-bound, bound, generator=current_generator())
    )


class Standardise(nn.Module):
    """Batch normalisation without a gain, which also takes a batch of one row."""

    mean: Tensor
    variance: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("variance", torch.ones(channels))

    def forward(self, x: Tensor) -> Tensor:
        learn = self.training and len(x) > 1
        return functional.batch_norm(x, self.mean, self.variance, training=learn, eps=1e-4)


class Conv(nn.Module):
    """h'_v = aggregate(W h) + R h_v + b. The self path R lets a node ignore its neighbours."""

    def __init__(self, in_channels: int, out_channels: int, edge_dim: int, self_path: bool) -> None:
        super().__init__()
        self.self_path = self_path
        self.weight = glorot(in_channels, out_channels * (2 if self_path else 1))  # [W ‖ R]
        self.bias = nn.Parameter(torch.zeros(out_channels))
        self.edge_gate = Linear(edge_dim, out_channels) if edge_dim else None

    def forward(self, x: Tensor | Features, adjacency: Csr, edge_attr: Tensor | None) -> Tensor:
        h = project(x, self.weight)
        if not self.self_path:
            return self._aggregate(h, adjacency, edge_attr) + self.bias
        h, own = h.chunk(2, dim=1)
        return self._aggregate(h, adjacency, edge_attr) + own + self.bias

    def _aggregate(self, h: Tensor, adjacency: Csr, edge_attr: Tensor | None) -> Tensor:
        raise NotImplementedError

    def _sum(self, h: Tensor, adjacency: Csr, edge_attr: Tensor | None) -> Tensor:
        if (layer := self.edge_gate) is None:
            return gated_sum(adjacency, h, None, None)
        return gated_sum(adjacency, h, edge_attr, lambda e: 1 + layer(e))


def _degree(adjacency: Csr) -> Tensor:
    return row_totals(adjacency, None if adjacency.value is None else adjacency.value.abs())


class GCN(Conv):
    """Σ_{u∈N(v)∪{v}} w_uv h_u / √(d_u d_v), with d = 1 + Σ|w| (Kipf and Welling, 2017)."""

    def _aggregate(self, h: Tensor, adjacency: Csr, edge_attr: Tensor | None) -> Tensor:
        scale = (1 + _degree(adjacency)).rsqrt()
        h = h * scale
        return (h + self._sum(h, adjacency, edge_attr)) * scale


class SAGE(Conv):
    """Σ_{u∈N(v)} w_uv h_u / Σ|w|, always with the self path (Hamilton et al., 2017)."""

    def __init__(self, in_channels: int, out_channels: int, edge_dim: int, self_path: bool) -> None:
        super().__init__(in_channels, out_channels, edge_dim, self_path=True)

    def _aggregate(self, h: Tensor, adjacency: Csr, edge_attr: Tensor | None) -> Tensor:
        degree = _degree(adjacency)
        return self._sum(h, adjacency, edge_attr) / torch.where(degree > 0, degree, 1)


class GAT(Conv):
    """A mean over N(v) ∪ {v} weighted by w_uv exp(LeakyReLU(a·[h_u ‖ h_v])), with one head.

    Veličković et al., 2018.
    """

    def __init__(self, in_channels: int, out_channels: int, edge_dim: int, self_path: bool) -> None:
        super().__init__(in_channels, out_channels, edge_dim, self_path)
        self.attention = glorot(out_channels, 2)

    def _aggregate(self, h: Tensor, adjacency: Csr, edge_attr: Tensor | None) -> Tensor:
        source, target = (h @ self.attention).float().unbind(1)
        row = adjacency.row
        own = functional.leaky_relu(source + target, 0.2)
        logits = source.index_select(0, adjacency.index) + target.index_select(0, row)
        logits = functional.leaky_relu(logits, 0.2)
        peak = own.detach().scatter_reduce(0, row.long(), logits.detach(), "amax")
        value, own = (logits - peak.index_select(0, row)).exp(), (own - peak).exp().unsqueeze(1)
        if adjacency.value is not None:
            value = value * adjacency.value
        attended = replace(adjacency, value=value, symmetric=False)
        total = (own + _degree(attended)).clamp(min=1e-12)
        return (own * h + self._sum(h, attended, edge_attr)) / total


class GIN(Conv):
    """MLP(h_v + Σ_{u∈N(v)} w_uv h_u), where W is the MLP's first layer (Xu et al., 2019)."""

    norm: type[nn.Module] = Standardise

    def __init__(self, in_channels: int, out_channels: int, edge_dim: int, self_path: bool) -> None:
        width = max(out_channels, 16)  # a last layer may have a single output
        super().__init__(in_channels, width, edge_dim, self_path=False)
        # Around the MLP, since inside it a sum over many neighbours would drown the node.
        self.root = glorot(in_channels, out_channels) if self_path else None
        self.mlp = nn.Sequential(self.norm(width), nn.ReLU(), Linear(width, out_channels))

    def forward(self, x: Tensor | Features, adjacency: Csr, edge_attr: Tensor | None) -> Tensor:
        h = self.mlp(super().forward(x, adjacency, edge_attr))
        return h if self.root is None else h + project(x, self.root)

    def _aggregate(self, h: Tensor, adjacency: Csr, edge_attr: Tensor | None) -> Tensor:
        return h + self._sum(h, adjacency, edge_attr)


class NodeGIN(GIN):
    """GIN without batch statistics, which in a sampled neighbourhood are not the graph's."""

    norm = nn.LayerNorm


BACKBONES: dict[str, type[Conv]] = {"gcn": GCN, "sage": SAGE, "gat": GAT, "gin": GIN}
NODE_BACKBONES = BACKBONES | {"gin": NodeGIN}


class Backbone(nn.Module):
    """Layers of one kind, with ReLU and dropout between them. `widths` starts at the input's."""

    def __init__(
        self, conv: type[Conv], widths: list[int], edge_dim: int, dropout: float, self_path: bool
    ) -> None:
        super().__init__()
        self.dropout = dropout
        self.convs = nn.ModuleList(
            conv(before, after, edge_dim, self_path) for before, after in pairwise(widths)
        )

    def forward(self, x: Tensor | Features, adjacency: Csr, edge_attr: Tensor | None) -> Tensor:
        h = self.convs[0](x, adjacency, edge_attr)
        for conv in self.convs[1:]:
            h = conv(dropout(h.relu(), self.dropout, self.training), adjacency, edge_attr)
        return h
