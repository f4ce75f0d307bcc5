"""The estimators' default soft-mask layer."""
import torch
from torch import Tensor, nn

from sksmg.graphs.csr import Csr
from sksmg.nn.embedding import Embedded
from sksmg.nn.randomness import Linear, dropout
from sksmg.nn.smg_conv import MaskedConv, masked
from sksmg.nn.sparse import neighbour_sum

X = {}

class ResidualSMGConv(MaskedConv):
    def __init__(self, channels: int, edge_dim: int = 0) -> None:
        super().__init__(channels, edge_dim)
        wide = int(channels * X.get("wide", 1))
        self.W = Linear(2 * channels, wide)
        self.norm = nn.BatchNorm1d(wide) if X.get("bn") else nn.LayerNorm(wide)
        self.out = Linear(wide, channels) if X.get("mlp", 1) else nn.Identity()

    def _update(
        self, h: Tensor | Embedded, adjacency: Csr, m: Tensor | None, gate: Tensor | None
    ) -> Tensor:
        assert isinstance(h, Tensor)
        around = neighbour_sum(adjacency, masked(h, m), gate)
        update = self.out(self.norm(self.W(torch.cat([h, around], dim=1))).relu_())
        return masked(h + dropout(update, X.get("ldrop", 0), self.training), m)
