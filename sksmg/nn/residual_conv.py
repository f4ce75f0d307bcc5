"""The estimators' default soft-mask layer."""

from torch import Tensor, nn

from sksmg.graphs.csr import Csr
from sksmg.nn.embedding import Deferred, linear_of_pair
from sksmg.nn.randomness import Linear
from sksmg.nn.smg_conv import MaskedConv, masked
from sksmg.nn.sparse import neighbour_sum


class ResidualSMGConv(MaskedConv):
    """A soft-mask layer with normalisation, a second linear map and a residual::

        a_v  = Σ_{u∈N(v)} w_uv g_uv ⊙ m_u ⊙ h_u
        h'_v = m_v ⊙ ( h_v + V ReLU( LayerNorm( W [ h_v ‖ a_v ] ) ) )

    All that it adds to `SMGConv` acts on one node at a time and inside that node's own mask. So
    a node with mask 0 still outputs 0 and sends nothing, and Lemma 3.1 holds.

    Parameters
    ----------
    channels : int
        The width of the input and the output.
    edge_dim : int, default=0
        The width of the edge features, if there are any.

    Examples
    --------
    >>> import torch
    >>> from sksmg.nn import ResidualSMGConv
    >>> edge_index = torch.tensor([[0, 1], [1, 2]])
    >>> h = ResidualSMGConv(4)(torch.ones(3, 4), edge_index, mask=torch.tensor([1.0, 0.0, 1.0]))
    >>> bool(h[1].any())
    False
    """

    def __init__(self, channels: int, edge_dim: int = 0) -> None:
        super().__init__(channels, edge_dim)
        self.W = Linear(2 * channels, channels)
        self.norm = nn.LayerNorm(channels)
        self.V = Linear(channels, channels)

    def _update(
        self,
        h: Tensor | Deferred,
        m: Tensor | None,
        adjacency: Csr,
        edge_attr: Tensor | None,
        own: Csr | None = None,
    ) -> Tensor:
        assert isinstance(h, Tensor) and own is None  # only the paper's layer takes short cuts
        a = neighbour_sum(adjacency, masked(h, m), self._gate(edge_attr))
        return masked(self.V(self.norm(linear_of_pair(h, a, self.W)).relu_()).add_(h), m)
