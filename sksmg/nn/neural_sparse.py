"""The joint NeuralSparse network: score the edges, keep k per node, and run a backbone."""

import math
from dataclasses import replace

import torch
from torch import Tensor, nn

from sksmg.graphs.batch import GraphBatch
from sksmg.graphs.sampling import NodeBatch
from sksmg.nn.backbones import BACKBONES, NODE_BACKBONES, Backbone, Standardise
from sksmg.nn.edgewise import row_totals
from sksmg.nn.randomness import Dropout, Linear
from sksmg.nn.sparse import sparse_matmul
from sksmg.nn.sparsifier import EdgeScorer, draw
from sksmg.nn.step import Network, Step
from sksmg.nn.top_k import keep_entries, top_k

LOWEST_TEMPERATURE = 0.05


class NeuralSparse(Network):
    """The paper's model. `k=None` keeps every edge.

    With `on_nodes` the backbone's last layer gives each node's outputs. Otherwise a readout and
    a head give each graph's.
    """

    SELF_PATH = False

    def __init__(
        self,
        *,
        in_channels: int,
        out_channels: int,
        edge_dim: int,
        covariate_dim: int,
        on_nodes: bool,
        k: int | None,
        backbone: str,
        hidden_channels: int,
        num_layers: int,
        dropout: float,
        anneal_rate: float,
        scorer_shape: tuple[int, int] | None = None,
    ) -> None:
        super().__init__()
        self.k, self.anneal_rate, d = k, anneal_rate, hidden_channels
        self.scorer = EdgeScorer(*scorer_shape or (in_channels, d), edge_dim)
        widths = [in_channels, *[d] * (num_layers - 1), out_channels if on_nodes else d]
        # Dropout on nodes would drown the small differences between graphs' sums.
        inner_dropout = dropout if on_nodes else 0.0
        conv = (NODE_BACKBONES if on_nodes else BACKBONES)[backbone]
        self.backbone = Backbone(conv, widths, edge_dim, inner_dropout, self.SELF_PATH)
        self.readout = None if on_nodes else Readout(d, covariate_dim, out_channels, dropout)

    def temperature(self, epoch: int) -> float:
        """τ = max(0.05, exp(-r · epoch))."""
        return max(LOWEST_TEMPERATURE, math.exp(-self.anneal_rate * epoch))

    def edge_scores(self, graph: GraphBatch) -> Tensor:
        """z_uv for each entry of the adjacency."""
        return self.scorer(graph.x, graph.adjacency, graph.edge_attr)

    def _must_choose(self, graph: GraphBatch) -> int | None:
        """k, if any node has more edges than that."""
        if self.k is None or self.k >= len(graph.adjacency.index):
            return None
        return self.k if graph.adjacency.ptr.diff().max() > self.k else None

    def _outputs(self, batch: GraphBatch | NodeBatch) -> Tensor:
        graph = batch.graph if isinstance(batch, NodeBatch) else batch
        if k := self._must_choose(graph):
            graph = subgraph(graph, top_k(self.edge_scores(graph), graph.adjacency, k))
        return _of_samples(self._run(graph), batch)

    def _training_loss(self, batch: GraphBatch | NodeBatch, step: Step) -> tuple[Tensor, Tensor]:
        graph = batch.graph if isinstance(batch, NodeBatch) else batch
        if k := self._must_choose(graph):
            tau = self.temperature(step.epoch)
            keep, gate = draw(self.edge_scores(graph), graph.adjacency, k, tau)
            graph = gated(subgraph(graph, keep), gate)
        outputs = _of_samples(self._run(graph), batch)
        return step.loss(outputs), outputs

    def _run(self, graph: GraphBatch) -> Tensor:
        h = self.backbone(graph.x, graph.adjacency, graph.edge_attr)
        return h if self.readout is None else self.readout(h.relu(), graph)


class Readout(nn.Module):
    """An MLP on the sum, mean and maximum of a graph's nodes, and on its covariates."""

    def __init__(self, channels: int, covariate_dim: int, out_channels: int, p: float) -> None:
        super().__init__()
        # Graphs' vectors differ little beside what they share, which stalls training if left in.
        self.norm = Standardise(3 * channels)
        self.head = nn.Sequential(
            Linear(3 * channels + covariate_dim, 2 * channels),
            nn.ReLU(),
            Dropout(p),
            Linear(2 * channels, out_channels),
        )

    def forward(self, h: Tensor, graph: GraphBatch) -> Tensor:
        pooling = graph.pooling()
        total = sparse_matmul(pooling, h)
        owner = pooling.row.long().unsqueeze(1).expand_as(h)
        peak = torch.zeros_like(total).scatter_reduce(0, owner, h, "amax")
        mean = total / row_totals(pooling, None).clamp(min=1)
        vectors = self.norm(torch.cat([total, mean, peak], dim=1))
        if graph.covariates is not None:
            vectors = torch.cat([vectors, graph.covariates], dim=1)
        return self.head(vectors)


def subgraph(graph: GraphBatch, keep: Tensor) -> GraphBatch:
    adjacency, positions = keep_entries(graph.adjacency, keep)
    edge_attr = None if graph.edge_attr is None else graph.edge_attr[positions]
    return replace(graph, adjacency=adjacency, edge_attr=edge_attr)


def gated(graph: GraphBatch, gate: Tensor) -> GraphBatch:
    """The graph with each edge's weight multiplied by its gate."""
    weight = graph.adjacency.value
    value = gate if weight is None else gate * weight
    return replace(graph, adjacency=replace(graph.adjacency, value=value, symmetric=False))


def _of_samples(outputs: Tensor, batch: GraphBatch | NodeBatch) -> Tensor:
    return outputs.index_select(0, batch.samples) if isinstance(batch, NodeBatch) else outputs
