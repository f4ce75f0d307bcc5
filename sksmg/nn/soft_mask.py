"""The network that computes a layer's masks."""

from torch import Tensor, nn

from sksmg.graphs.csr import Csr
from sksmg.nn.embedding import Embedded, linear, linear_of_pair
from sksmg.nn.randomness import Linear
from sksmg.nn.sparse import as_adjacency, lift, neighbour_sum


class SoftMask(nn.Module):
    """A layer's masks, from the masked output `z = m ⊙ h` of the layer before::

        m_v = sigmoid( MLP( ReLU( [ L1 z_v ‖ Σ_{u∈N(v)} w_uv L2 z_u ] ) ) )

    `L1`, `L2` and the MLP have biases, so a node that was masked once can return.

    Parameters
    ----------
    in_channels : int
        The width of `z`.
    hidden_channels : int
        The width of `L1`, `L2` and the MLP.
    out_channels : int, default=1
        1 for a mask per node, or `in_channels` for one per node and channel.

    Examples
    --------
    >>> import torch
    >>> from sksmg.nn import SoftMask
    >>> SoftMask(8, 16)(torch.ones(3, 8), torch.tensor([[0, 1], [1, 2]])).shape
    torch.Size([3, 1])
    """

    def __init__(self, in_channels: int, hidden_channels: int, out_channels: int = 1) -> None:
        super().__init__()
        self.L1 = Linear(in_channels, hidden_channels)
        self.L2 = Linear(in_channels, hidden_channels)
        self.hidden = Linear(2 * hidden_channels, hidden_channels)
        self.out = Linear(hidden_channels, out_channels)

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        """Masks between 0 and 1, of shape (nodes, out_channels)."""
        return self._masks(x, as_adjacency(edge_index, len(x), edge_weight)[0])

    def _masks(self, z: Tensor | Embedded, adjacency: Csr, own: Csr | None = None) -> Tensor:
        itself = lift(linear(z, self.L1.weight, self.L1.bias).relu_(), own)
        around = neighbour_sum(adjacency, linear(z, self.L2.weight, self.L2.bias))
        return self.out(linear_of_pair(itself, around.relu_(), self.hidden).relu_()).sigmoid()
