"""The NeuralSparse scorer, and the draw of each node's k edges from its scores."""

import torch
from torch import Tensor, nn

from sksmg.graphs.batch import Features
from sksmg.graphs.csr import Csr
from sksmg.nn.backbones import glorot
from sksmg.nn.edgewise import edge_parts
from sksmg.nn.embedding import project
from sksmg.nn.randomness import Linear
from sksmg.nn.sparse import as_adjacency
from sksmg.nn.top_k import gumbel_like, relaxed_draws, top_k


class EdgeScorer(nn.Module):
    """z_uv = MLP(x_u, x_v, w_uv, e_uv), one two-layer network for all edges u → v."""

    def __init__(self, in_channels: int, hidden_channels: int, edge_dim: int = 0) -> None:
        super().__init__()
        self.ends = glorot(in_channels, 2 * hidden_channels)
        self.edge = Linear(1 + edge_dim, hidden_channels)
        # No bias: a softmax over neighbours would cancel it.
        self.out = Linear(hidden_channels, 1, bias=False)

    def forward(self, x: Tensor | Features, adjacency: Csr, edge_attr: Tensor | None) -> Tensor:
        # The first layer is linear, so each node is projected once, and not once per edge.
        source, target = project(x, self.ends).float().chunk(2, dim=1)
        per_weight, per_attr = self.edge.weight[:, 0], self.edge.weight[:, 1:]
        weight = adjacency.value
        source = source.contiguous()
        target = target + (self.edge.bias + per_weight)
        scores = []
        for part in edge_parts(adjacency):
            # The gradient of a selection is several times faster with 64-bit indices.
            hidden = source.index_select(0, adjacency.index[part].long())
            hidden += target.index_select(0, adjacency.row[part].long())
            if weight is not None:
                hidden += (weight[part].unsqueeze(1) - 1) * per_weight
            if edge_attr is not None:
                hidden += edge_attr[part] @ per_attr.t()
            # A matrix product may round equal rows differently, which would break exact ties.
            scores.append((hidden.relu_() * self.out.weight).sum(1))
        return torch.cat(scores)


def draw(scores: Tensor, adjacency: Csr, k: int, tau: float) -> tuple[Tensor, Tensor]:
    """Draw k entries per row from π = softmax(scores), without replacement.

    Returns their mask, and for each drawn entry a gate that is exactly 1 but has the gradient
    of the Gumbel softmax at temperature τ.
    """
    noisy = scores + gumbel_like(scores)
    keep = top_k(noisy, adjacency, k)
    relaxed = relaxed_draws(noisy, adjacency, keep, k, tau)
    return keep, 1 + (relaxed - relaxed.detach())


class Sparsifier(nn.Module):
    """The NeuralSparse sparsifier, to put in front of any network that takes edge weights.

    Each node keeps at most `k` incoming edges: a random draw in training mode, and the top `k`
    in evaluation mode, where ties go to the lower source index. Self-loops are always kept.

    Parameters
    ----------
    in_channels : int
        Width of the node features.
    k : int
        The most edges that a node keeps.
    hidden_channels : int, default=32
        Width of the scorer.
    edge_dim : int, default=0
        Width of the edge features.

    References
    ----------
    Zheng et al., "Robust Graph Representation Learning via Neural Sparsification", ICML 2020.

    Examples
    --------
    >>> import torch
    >>> from sksmg.nn import Sparsifier
    >>> edge_index = torch.tensor([[1, 2, 3, 0], [0, 0, 0, 1]])
    >>> gate = Sparsifier(5, k=2)(torch.randn(4, 5), edge_index)
    >>> int(gate[:3].sum()), int(gate[3])
    (2, 1)
    """

    def __init__(
        self, in_channels: int, k: int, hidden_channels: int = 32, edge_dim: int = 0
    ) -> None:
        super().__init__()
        if k < 1:
            raise ValueError(f"k={k}, but a node must keep at least 1 edge.")
        self.k = k
        self.scorer = EdgeScorer(in_channels, hidden_channels, edge_dim)

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_weight: Tensor | None = None,
        edge_attr: Tensor | None = None,
        *,
        tau: float = 1.0,
    ) -> Tensor:
        """For each column of `edge_index`, 1 if it is kept and 0 if not.

        Multiply the messages or the edge weights by it, and their loss trains the scorer,
        through a Gumbel softmax of temperature `tau`.
        """
        order = edge_index[0].argsort(stable=True)
        weight = None if edge_weight is None else edge_weight[order]
        adjacency, columns = as_adjacency(edge_index[:, order], len(x), weight, order)
        assert columns is not None
        scores = self.scorer(x, adjacency, None if edge_attr is None else edge_attr[columns])
        loops = (edge_index[0] == edge_index[1]).to(scores)
        if not self.training:
            return loops.index_put((columns,), top_k(scores, adjacency, self.k).to(scores))
        keep, gate = draw(scores, adjacency, self.k, tau)
        return loops.index_put((columns[keep],), gate)
