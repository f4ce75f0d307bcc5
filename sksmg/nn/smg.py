"""The whole soft-mask network: embedding, masked layers, readout and head."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from sksmg.graphs.batch import Features, GraphBatch
from sksmg.graphs.csr import Csr
from sksmg.nn.embedding import Embedded, Embedding
from sksmg.nn.randomness import Dropout, Linear, uniform_like, current_generator, dropout
from sksmg.nn.residual_conv import ResidualSMGConv, X
from sksmg.nn.smg_conv import SMGConv, masked
from sksmg.nn.soft_mask import SoftMask
from sksmg.nn.sparse import as_adjacency, as_pooling, sparse_matmul
from sksmg.nn.step import Network, Step


@dataclass(frozen=True, slots=True)
class Trace:
    """What a forward pass computed."""

    output: Tensor  # (graphs, out_channels)
    graph_vectors: Tensor  # (graphs, channels), or layers × channels with jumping knowledge
    node_embeddings: Tensor  # h^K, (nodes, channels)
    masks: list[Tensor]  # per layer, (nodes, 1) or (nodes, channels); empty without masks


class SoftMaskGNN(Network):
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
        typical_degree: float = 1.0,
        typical_size: float = 1.0,
    ) -> None:
        super().__init__()
        self.residual = architecture == "residual"
        self.jumping_knowledge = jumping_knowledge
        self.typical_degree, self.typical_size = typical_degree, typical_size
        self.foldable = not self.residual and mask != "channel" and not edge_dim
        d = hidden_channels
        self.embedding = Embedding(in_channels, d)
        conv = ResidualSMGConv if self.residual else SMGConv
        self.convs = nn.ModuleList(conv(d, edge_dim) for _ in range(num_layers))
        self.soft_masks = nn.ModuleList(
            SoftMask(d, X.get("mw", 16) if self.residual else d, d if mask == "channel" else 1)
            for _ in range(num_layers if mask else 0)
        )
        if self.residual:
            for soft_mask in self.soft_masks:
                nn.init.constant_(soft_mask.out.bias, 2.0)
            nd = X["nd"]
            with torch.no_grad():
                self.embedding.weight.mul_((in_channels / max(nd, 16)) ** 0.5 * X.get("emb", 2))
                if nd > 0:
                    self.embedding.weight[nd:] *= X.get("wlinit", 0)
        width = d * (num_layers if jumping_knowledge else 1)
        width = width * (2 if self.residual and X.get("both", 1) else 1) + covariate_dim
        hw = X.get("hw", 2) * d if self.residual else d
        self.head = nn.Sequential(
            Linear(width, hw), nn.ReLU(), Dropout(dropout), Linear(hw, out_channels)
        )

    def trace(
        self,
        x: Tensor | Features,
        edge_index: Tensor | Csr,
        batch: Tensor | Csr | None = None,
        edge_weight: Tensor | None = None,
        edge_attr: Tensor | None = None,
        *,
        masks: Tensor | None = None,
        covariates: Tensor | None = None,
        num_graphs: int | None = None,
    ) -> Trace:
        adjacency, edge_attr = as_adjacency(edge_index, len(x), edge_weight, edge_attr)
        pooling = as_pooling(batch, x if isinstance(x, Tensor) else x.dense, num_graphs)
        if self.typical_degree != 1:
            value = adjacency.value
            if value is None:
                value = torch.ones(len(adjacency.index), device=adjacency.index.device)
            adjacency = replace(adjacency, value=value / self.typical_degree)
        if self.training and self.residual and x.sparse is not None and X.get("wldrop"):
            sp = x.sparse
            v = torch.ones(len(sp.index)) if sp.value is None else sp.value
            if X.get("wlcol"):
                v = v * dropout(torch.ones(sp.n_columns), X["wldrop"], True)[sp.index]
            else:
                v = dropout(v, X["wldrop"], True)
            x = Features(x.dense, replace(sp, value=v))
        h = z = self.embedding.folded(x) if self.foldable else self.embedding(x)
        if self.residual:
            h = z = dropout(h, X.get("idrop", 0), self.training)
        used, sums = [], []
        for k, conv in enumerate(self.convs):
            m = None
            if masks is not None:
                m = masks[k] if masks[k].dim() == 2 else masks[k].unsqueeze(1)
            elif self.soft_masks:
                logits = self.soft_masks[k]._logits(z, adjacency)
                if self.training and self.residual and X.get("noise"):
                    self.clean.append(logits)
                    logits = logits + X["noise"] * torch.logit(uniform_like(logits), eps=1e-6)
                m = logits.sigmoid()
            h = conv(h, adjacency, m, edge_attr=edge_attr)
            last = k == len(self.convs) - 1
            if not last:
                z = masked(h, m)
            if last or self.jumping_knowledge:
                sums.append(sparse_matmul(pooling, h))
            used += [] if m is None else [m]
        vectors = torch.cat(sums, dim=1)
        parts = [vectors / self.typical_size]
        if self.residual and X.get("both", 1):
            parts.append(functional.layer_norm(parts[0], vectors.shape[1:]) * X.get("lnw", 1))
        if covariates is not None:
            parts.append(covariates)
        return Trace(self.head(torch.cat(parts, dim=1)), vectors, h, used)

    def _trace(self, batch: GraphBatch, masks: Tensor | None = None) -> Trace:
        return self.trace(
            batch.x,
            batch.adjacency,
            batch.pooling(),
            edge_attr=batch.edge_attr,
            masks=masks,
            covariates=batch.covariates,
        )

    def _outputs(self, batch: GraphBatch) -> Tensor:
        return self._trace(batch).output

    def _training_loss(self, batch, step):
        self.clean = []
        out = self._outputs(batch)
        loss = step.loss(out)
        if X.get("kl") and self.clean:
            lg = torch.cat(self.clean, 1)
            r = torch.tensor(X.get("prior", 0.7))
            p = lg.sigmoid()
            kl = p * (functional.logsigmoid(lg) - r.log()) + (1 - p) * (functional.logsigmoid(-lg) - (1 - r).log())
            loss = loss + X["kl"] * kl.mean()
        return loss, out
