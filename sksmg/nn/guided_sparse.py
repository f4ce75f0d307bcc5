"""The estimators' default NeuralSparse networks, whose scorers start from a sensible guess.

The paper's scorer starts from nothing and learns from one noisy gradient, so on wide features it
overfits and on graph labels it barely moves. Here z_uv = prior(u, v) + MLP(x_u, x_v, w_uv, e_uv),
where the MLP starts at zero and is the part that the backbone's loss trains.
"""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from sksmg.graphs.batch import Features, GraphBatch
from sksmg.graphs.columns import WIDE
from sksmg.nn.edgewise import edge_dots, row_totals
from sksmg.nn.guide import Guide, SelfTraining
from sksmg.nn.neural_sparse import NeuralSparse, gated, subgraph
from sksmg.nn.randomness import dropout
from sksmg.nn.step import Step
from sksmg.nn.top_k import gumbel_like, top_k

SCORER_CHANNELS = 16
L2 = 1e-4


class _Guided(NeuralSparse):
    SELF_PATH = True

    def __init__(self, scorer_channels: int, **settings: Any) -> None:
        super().__init__(scorer_shape=(scorer_channels, SCORER_CHANNELS), **settings)
        nn.init.zeros_(self.scorer.out.weight)

    def _penalty(self) -> Tensor:
        # Unlike decoupled decay, this silences the weights of words that are rarely seen.
        squares = [torch.dot(p.view(-1), p.view(-1)) for p in self.parameters()]
        return L2 / 2 * torch.stack(squares).sum()


def _straight_through(z: Tensor) -> Tensor:
    """A gate of exactly 1, whose gradient raises the score of an edge that more of would help."""
    return 1 + (z - z.detach())


class NodeSparse(_Guided):
    """For node tasks. The prior is the chance that the guide's predictions for u and v agree."""

    AGREEMENT = 8.0  # what certain agreement adds to a score
    SCORE_PENALTY = 0.1
    DIRECT_PENALTY = 0.15

    def __init__(
        self, *, dense_channels: int, given_channels: int, words: bool, task: str, **settings: Any
    ) -> None:
        super().__init__(dense_channels, **settings)
        # Only what the user gave counts as wide: one-hot degree is no bag of words.
        self.wide_dense, self.words = given_channels >= WIDE, words
        self.dropout = settings["dropout"]
        widths = settings["in_channels"], settings["hidden_channels"], settings["out_channels"]
        self.guide = Guide(*widths, task, self.dropout)
        self.self_training = SelfTraining()
        self.per_weight = nn.Parameter(torch.zeros(()))
        self.per_attribute = nn.Parameter(torch.zeros(settings["edge_dim"]))

    def edge_scores(self, graph: GraphBatch) -> Tensor:
        graph = self._scaled(graph)
        return self._scores(graph, self.guide(graph.x, graph.adjacency))

    def _scores(self, graph: GraphBatch, guess: Tensor) -> Tensor:
        agreement = edge_dots(graph.adjacency, self.guide.beliefs(guess))
        return self._learned(graph) + self._direct(graph) + self.AGREEMENT * agreement

    def _direct(self, graph: GraphBatch) -> Tensor | float:
        """A linear term in the edge's own values, which is free to overrule the guide."""
        weight = graph.adjacency.value
        term: Tensor | float = 0.0
        if weight is not None:
            term = self.per_weight * (weight - 1)
        if graph.edge_attr is not None:
            term = term + (graph.edge_attr * self.per_attribute).sum(1)
        return self.AGREEMENT * term

    def _learned(self, graph: GraphBatch) -> Tensor:
        # Wide sparse features reach the score through the guide alone.
        return self.scorer(graph.x.dense, graph.adjacency, graph.edge_attr)

    def _outputs(self, batch: Any) -> Tensor:
        graph = self._scaled(batch.graph)
        if k := self._must_choose(graph):
            scores = self._scores(graph, self.guide(graph.x, graph.adjacency))
            graph = subgraph(graph, top_k(scores, graph.adjacency, k))
        return self._run(graph).index_select(0, batch.samples)

    def _training_loss(self, batch: Any, step: Step) -> tuple[Tensor, Tensor]:
        graph, loss = self._scaled(batch.graph), self._penalty()
        guess = self.guide(graph.x, graph.adjacency)
        if k := self._must_choose(graph):
            # All edges are scored, but only the few that are drawn need a gradient.
            with torch.no_grad():
                scores = self._scores(graph, guess)
                graph = subgraph(graph, top_k(scores + gumbel_like(scores), graph.adjacency, k))
            z = self._learned(graph)
            graph = gated(graph, _straight_through(z + self._direct(graph)))
            # The MLP overrules the guide only as far as the loss keeps asking it to.
            loss = loss + self.SCORE_PENALTY * z.square().mean()
            # In the same way, edge features that the loss is indifferent to stay at zero.
            sizes = self.per_weight.abs() + self.per_attribute.abs().sum()
            loss = loss + self.DIRECT_PENALTY * sizes
        everywhere = self._run(graph)
        outputs = everywhere.index_select(0, batch.samples)
        loss = loss + step.loss(outputs) + step.loss(guess.index_select(0, batch.samples))
        if self.guide.task == "classes" and batch.unlabelled is not None:
            targets = self.self_training(guess, batch.unlabelled, batch.origin)
            surprise = -(targets * (everywhere.log_softmax(1) + guess.log_softmax(1))).sum(1).mean()
            # The fewer the labels, the more there is to gain from it.
            weight = batch.unlabelled.float().mean() * min(1, 2 * step.progress)
            loss = loss + weight * surprise
        return loss, outputs

    def _scaled(self, graph: GraphBatch) -> GraphBatch:
        """Wide features get rows of about unit length and, in training, dropout."""
        dense, sparse = graph.x.dense, graph.x.sparse
        p = self.dropout**0.5  # 0.7 by default: wide inputs need more than hidden layers do
        if self.wide_dense:
            dense = dropout(dense * (4 / dense.shape[1] ** 0.5), p, self.training)
        if sparse is not None:
            if self.training:
                sparse.transposed()  # kept on the batch, and not found again in every epoch
            squares = None if sparse.value is None else sparse.value.square()
            scale = row_totals(sparse, squares).clamp(min=1e-12).rsqrt().squeeze(1)
            value = scale.index_select(0, sparse.row)
            value = value if sparse.value is None else value * sparse.value
            sparse = replace(sparse, value=dropout(value, p, self.training))
        if self.words:
            # One entry of such a row is small, and a few dense columns would drown them all.
            dense = dense * 0.05
        return replace(graph, x=Features(dense, sparse))


class GraphSparse(_Guided):
    """For graph tasks. The prior is the cosine of u's and v's features, times a learned factor.

    Training starts on all edges, each weighted by sigmoid(z), so that the loss can speak for
    edges that would not be drawn. Over the warm-up those weights turn into the draw's 0 and 1.
    """

    WARM_UP = 0.6  # as a share of all steps

    def __init__(self, *, given_channels: int, **settings: Any) -> None:
        super().__init__(settings["in_channels"], **settings)
        self.given_channels = given_channels  # the dense columns before the structural ones
        self.similarity = nn.Parameter(torch.tensor(1.0))

    def edge_scores(self, graph: GraphBatch) -> Tensor:
        with torch.no_grad():
            given = functional.normalize(graph.x.dense[:, : self.given_channels])
            cosine = edge_dots(graph.adjacency, given)
        return super().edge_scores(graph) + 2 * self.similarity * cosine

    def _training_loss(self, batch: Any, step: Step) -> tuple[Tensor, Tensor]:
        graph = batch
        if k := self._must_choose(graph):
            hardness = step.progress / self.WARM_UP
            with torch.set_grad_enabled(hardness < 1):
                z = self.edge_scores(graph)
            # The noise fades, so that training ends on the graphs that prediction will see.
            keep = top_k(z.detach() + (1 - step.progress) * gumbel_like(z), graph.adjacency, k)
            if hardness < 1:
                soft = z.sigmoid()
                graph = gated(graph, soft + hardness * (keep.to(soft) - soft.detach()))
                graph = self._veiled(graph, max(0.0, 2 * hardness - 1))
            else:
                graph = subgraph(graph, keep)
                graph = gated(graph, _straight_through(self.edge_scores(graph).sigmoid()))
        outputs = self._run(graph)
        return self._penalty() + step.loss(outputs), outputs

    def _veiled(self, graph: GraphBatch, shown: float) -> GraphBatch:
        """Edge features and structural features, faded to the share `shown`.

        A backbone that has them from the start learns to see through bad edges by itself, and
        then never tells the scorer which they are.
        """
        dense = graph.x.dense
        if dense.shape[1] > self.given_channels:
            dense = dense.clone()
            dense[:, self.given_channels :] *= shown
            dense[:, -1] += 1 - shown  # nodes with no other feature must still send something
        edge_attr = None if graph.edge_attr is None else graph.edge_attr * shown
        return replace(graph, x=Features(dense, graph.x.sparse), edge_attr=edge_attr)
