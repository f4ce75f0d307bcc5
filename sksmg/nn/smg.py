"""The whole soft-mask network: embedding, masked layers, readout and head."""

import math
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from sksmg.graphs.batch import Features, GraphBatch
from sksmg.graphs.csr import Csr
from sksmg.graphs.twins import Hop, TwinBatch
from sksmg.nn.embedding import Embedded, Embedding, Lifted
from sksmg.nn.randomness import Dropout, Linear, dropout
from sksmg.nn.residual_conv import ResidualSMGConv
from sksmg.nn.smg_conv import SMGConv, masked
from sksmg.nn.soft_mask import SoftMask
from sksmg.nn.sparse import as_adjacency, as_pooling, lift, sparse_matmul
from sksmg.nn.step import Network

# The residual architecture's mask network is narrow, and its masks start nearly open.
MASK_CHANNELS = 16
MASK_BIAS = 2.0
# In training, the chance that a node loses one WL colour, and that a graph loses them all.
COLOUR_DROPOUT = 0.7
GRAPH_COLOUR_DROPOUT = 0.25


@dataclass(frozen=True, slots=True)
class Trace:
    """What a forward pass computed. `SoftMaskGNN.trace` makes these.

    Attributes
    ----------
    output : Tensor of shape (graphs, out_channels)
    graph_vectors : Tensor of shape (graphs, channels)
        With jumping knowledge, every layer's channels side by side.
    node_embeddings : Tensor of shape (nodes, channels)
        The last layer's.
    masks : list of Tensor
        For each layer, of shape (nodes, 1) or (nodes, channels).

    Examples
    --------
    >>> import torch
    >>> from sksmg.nn import SoftMaskGNN
    >>> SoftMaskGNN(1, 8, 2, 1).trace(torch.ones(2, 1), torch.tensor([[0], [1]])).output.shape
    torch.Size([1, 1])
    """

    output: Tensor
    graph_vectors: Tensor
    node_embeddings: Tensor
    masks: list[Tensor]


class SoftMaskGNN(Network):
    """A soft-mask GNN from node features to one output per graph.

    `h⁰` is a linear embedding of the features, and `m⁰ = 1`. Layer k computes its masks `m^k`
    from `m^(k-1) ⊙ h^(k-1)` with a `SoftMask`, and `h^k` with an `SMGConv` or `ResidualSMGConv`.
    A graph's vector is the sum of `h^K` over its nodes, and a two-layer head follows.

    Parameters
    ----------
    in_channels, hidden_channels, num_layers, out_channels : int
    mask : {"node", "channel"} or None, default="node"
        A mask per node (SMG), per node and channel (M-SMG), or fixed at 1.
    jumping_knowledge : bool, default=False
        Concatenate the sums of every layer (-JK).
    architecture : {"paper", "residual"}, default="paper"
        "residual" is the estimators' default network.
    edge_dim, covariate_dim : int, default=0
        The widths of the edge features and of the per-graph covariates.
    dropout : float, default=0.0
        In the head.

    Examples
    --------
    >>> import torch
    >>> from sksmg.nn import SoftMaskGNN
    >>> x, edge_index = torch.ones(4, 3), torch.tensor([[0, 2], [1, 3]])
    >>> network = SoftMaskGNN(3, 16, 2, 5)
    >>> network(x, edge_index, batch=torch.tensor([0, 0, 1, 1])).shape
    torch.Size([2, 5])
    >>> network.trace(x, edge_index).masks[0].shape
    torch.Size([4, 1])
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        num_layers: int,
        out_channels: int,
        *,
        mask: str | None = "node",
        jumping_knowledge: bool = False,
        architecture: str = "paper",
        edge_dim: int = 0,
        covariate_dim: int = 0,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        if mask not in ("node", "channel", None) or architecture not in ("paper", "residual"):
            raise ValueError(
                "mask must be 'node', 'channel' or None, and architecture 'paper' or 'residual', "
                f"not {mask!r} and {architecture!r}."
            )
        d, residual = hidden_channels, architecture == "residual"
        self.jumping_knowledge = jumping_knowledge
        self._residual = residual
        self._foldable = not residual and mask != "channel" and not edge_dim
        self._vector_channels = d * (num_layers if jumping_knowledge else 1)
        self._message_scale, self._readout_scale, self._n_colours = 1.0, 1.0, 0
        self.embedding = Embedding(in_channels, d)
        conv = ResidualSMGConv if residual else SMGConv
        self.convs = nn.ModuleList(conv(d, edge_dim) for _ in range(num_layers))
        soft_masks = [
            SoftMask(d, MASK_CHANNELS if residual else d, d if mask == "channel" else 1)
            for _ in range(num_layers if mask else 0)
        ]
        for soft_mask in soft_masks if residual else ():
            nn.init.constant_(soft_mask.out.bias, MASK_BIAS)
        self.soft_masks = nn.ModuleList(soft_masks)
        views = 2 if residual else 1
        self.head = nn.Sequential(
            Linear(views * self._vector_channels + covariate_dim, views * d),
            nn.ReLU(),
            Dropout(dropout),
            Linear(views * d, out_channels),
        )

    @torch.no_grad()
    def _adapt(
        self, message_scale: float, readout_scale: float, dense_channels: int, n_colours: int
    ) -> None:
        """Fit the constants of a new network to the data. Constant factors are zero-invariant."""
        self._message_scale, self._readout_scale = message_scale, readout_scale
        self._n_colours = n_colours
        weight = self.embedding.weight
        # Few of the sparse columns are set on any one node, so they do not count as fan-in.
        weight.mul_(2 * math.sqrt(len(weight) / max(dense_channels, 16)))
        # A colour starts out as an unknown one does: it adds nothing.
        weight[len(weight) - n_colours :] = 0

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        batch: Tensor | None = None,
        edge_weight: Tensor | None = None,
        edge_attr: Tensor | None = None,
        **options: Any,
    ) -> Tensor:
        """The outputs, of shape (graphs, out_channels). It takes the arguments of `trace`."""
        return self.trace(x, edge_index, batch, edge_weight, edge_attr, **options).output

    def trace(
        self,
        x: Tensor,
        edge_index: Tensor,
        batch: Tensor | None = None,
        edge_weight: Tensor | None = None,
        edge_attr: Tensor | None = None,
        *,
        masks: Any = None,
        covariates: Tensor | None = None,
        num_graphs: int | None = None,
    ) -> Trace:
        """Run the network, and keep what it computed on the way.

        Parameters
        ----------
        x, edge_index, batch, edge_weight, edge_attr : Tensor
            As in PyG.
        masks : sequence of Tensor, default=None
            For each layer, (nodes,) or (nodes, channels), in place of the learned masks.
        covariates : Tensor of shape (graphs, covariate_dim), default=None
        num_graphs : int, default=None
            Needed only if the last graphs have no nodes.

        Returns
        -------
        trace : Trace
            With `output`, `graph_vectors`, `node_embeddings` and a list of `masks`.
        """
        adjacency, edge_attr = as_adjacency(edge_index, len(x), edge_weight, edge_attr)
        pooling = as_pooling(batch, x, num_graphs)
        return self._run(self._embed(x, masks), adjacency, edge_attr, pooling, covariates, masks)

    def _trace(self, batch: GraphBatch, masks: Any = None) -> Trace:
        x, pooling = batch.x, batch.pooling()
        if self.training and self._n_colours:
            x = self._drop_colours(x, pooling)
        h = self._embed(x, masks)
        return self._run(h, batch.adjacency, batch.edge_attr, pooling, batch.covariates, masks)

    def _outputs(self, batch: GraphBatch | TwinBatch) -> Tensor:
        if isinstance(batch, TwinBatch):
            return self._layers(
                self._embed(batch.x, None), batch.hops, None, batch.covariates
            ).output
        return self._trace(batch).output

    def _embed(self, x: Tensor | Features, masks: Any) -> Tensor | Embedded:
        return self.embedding.folded(x) if self._foldable and masks is None else self.embedding(x)

    def _drop_colours(self, x: Features, pooling: Csr) -> Features:
        """Colours make memorising easy. Dropping them also teaches the layers to do without."""
        wide = x.sparse
        assert wide is not None
        keep = dropout(x.dense.new_ones(len(wide.index)), COLOUR_DROPOUT, True)
        graphs = dropout(x.dense.new_ones(pooling.n_rows), GRAPH_COLOUR_DROPOUT, True) > 0
        keep *= graphs.index_select(0, pooling.row).index_select(0, wide.row)
        keep = torch.where(wide.index >= wide.n_columns - self._n_colours, keep, 1.0)
        return replace(x, sparse=replace(wide, value=masked(keep, wide.value)))

    def _run(
        self,
        h: Any,
        adjacency: Csr,
        edge_attr: Tensor | None,
        pooling: Csr,
        covariates: Tensor | None,
        masks: Any = None,
    ) -> Trace:
        if masks is not None and len(masks) != len(self.convs):
            raise ValueError(f"masks must hold {len(self.convs)} layers, not {len(masks)}.")
        if self._message_scale != 1:
            scale = self.embedding.bias.new_full(adjacency.index.shape, self._message_scale)
            adjacency = replace(adjacency, value=masked(scale, adjacency.value))
        hops = [Hop(adjacency, None, pooling)] * (2 * len(self.convs))
        return self._layers(h, hops, edge_attr, covariates, masks)

    def _layers(
        self,
        h: Any,
        hops: list[Hop],
        edge_attr: Tensor | None,
        covariates: Tensor | None,
        masks: Any = None,
    ) -> Trace:
        """Each layer takes two hops: one for its masks, and one for its messages."""
        m, used, sums = None, [], []
        conv: Any
        for k, conv in enumerate(self.convs):
            first, second = hops[2 * k : 2 * k + 2]
            if masks is not None:
                m = masks[k] if masks[k].dim() == 2 else masks[k].unsqueeze(1)
            elif self.soft_masks:
                soft_mask: Any = self.soft_masks[k]
                m = soft_mask._masks(masked(h, m), first.adjacency, first.own)
            if first.own is not None:
                h = Lifted(h, first.own) if self._foldable else lift(h, first.own)
            h = conv._update(h, m, second.adjacency, edge_attr, second.own)
            m = m if m is None else lift(m, second.own)
            used.append(h.new_ones(len(h), 1) if m is None else m)
            if self.jumping_knowledge or k == len(self.convs) - 1:
                sums.append(sparse_matmul(second.pooling, h))
        vectors = torch.cat(sums, dim=1)
        views = [vectors * self._readout_scale]
        if self._residual:
            # The sum serves what grows with a graph, and its normalised form what does not.
            views.append(functional.layer_norm(views[0], vectors.shape[1:]))
        views += [] if covariates is None else [covariates]
        return Trace(self.head(torch.cat(views, dim=1)), vectors, h, used)
