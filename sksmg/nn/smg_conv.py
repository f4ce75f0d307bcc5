"""The soft-mask layer of the paper."""

from torch import Tensor, nn

from sksmg.graphs.csr import Csr
from sksmg.nn.embedding import Deferred, linear, linear_of_pair
from sksmg.nn.randomness import Linear
from sksmg.nn.sparse import as_adjacency, lift, neighbour_sum


class MaskedConv(nn.Module):
    """What the soft-mask layers share: the call, and the gate that edge features set.

    The gate `g_uv = G e_uv + b`, which starts near 1, multiplies the message. Added to it, edge
    features would leave a message where `h_u` is zero, and Lemma 3.1 would fail.
    """

    def __init__(self, channels: int, edge_dim: int) -> None:
        super().__init__()
        self.G = Linear(edge_dim, channels) if edge_dim else None
        if self.G is not None:
            nn.init.ones_(self.G.bias)

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        mask: Tensor | None = None,
        edge_weight: Tensor | None = None,
        edge_attr: Tensor | None = None,
    ) -> Tensor:
        """The new node vectors. `mask` is (nodes,) or (nodes, channels), and 1 by default."""
        adjacency, edge_attr = as_adjacency(edge_index, len(x), edge_weight, edge_attr)
        if mask is not None and mask.dim() == 1:
            mask = mask.unsqueeze(1)
        return self._update(x, mask, adjacency, edge_attr)

    def _gate(self, edge_attr: Tensor | None) -> Tensor | None:
        if (self.G is None) != (edge_attr is None):
            raise ValueError("Pass edge_attr if, and only if, the layer was built with edge_dim.")
        return None if self.G is None else self.G(edge_attr)

    def _update(
        self,
        h: Tensor | Deferred,
        m: Tensor | None,
        adjacency: Csr,
        edge_attr: Tensor | None,
        own: Csr | None = None,
    ) -> Tensor:
        raise NotImplementedError


class SMGConv(MaskedConv):
    """The paper's layer, with edge weights `w` and an optional gate `g` from edge features::

        h'_v = ReLU( m_v ⊙ W [ h_v ‖ Σ_{u∈N(v)} w_uv g_uv ⊙ m_u ⊙ h_u ] )

    `W` has no bias, so a node with mask 0 outputs 0 and sends nothing. Self-loops are left out.

    Parameters
    ----------
    channels : int
        The width of the input and the output.
    edge_dim : int, default=0
        The width of the edge features, if there are any.

    Examples
    --------
    >>> import torch
    >>> from sksmg.nn import SMGConv
    >>> edge_index = torch.tensor([[0, 1], [1, 2]])
    >>> h = SMGConv(4)(torch.ones(3, 4), edge_index, mask=torch.tensor([1.0, 0.0, 1.0]))
    >>> bool(h[1].any())
    False
    """

    def __init__(self, channels: int, edge_dim: int = 0) -> None:
        super().__init__(channels, edge_dim)
        self.W = Linear(2 * channels, channels, bias=False)

    def _update(
        self,
        h: Tensor | Deferred,
        m: Tensor | None,
        adjacency: Csr,
        edge_attr: Tensor | None,
        own: Csr | None = None,
    ) -> Tensor:
        gate = self._gate(edge_attr)
        if isinstance(h, Tensor):
            around = neighbour_sum(adjacency, masked(h, m), gate)
            total = linear_of_pair(lift(h, own), around, self.W)
        else:
            # With one mask per node and no gate, W can come first, where h is still small.
            itself, sent = (linear(h, half) for half in self.W.weight.chunk(2, dim=1))
            total = lift(itself, own).add_(neighbour_sum(adjacency, masked(sent, m)))
        return masked(total, None if m is None else lift(m, own)).relu_()


def masked(h: Tensor, m: Tensor | None) -> Tensor:
    return h if m is None else m * h
