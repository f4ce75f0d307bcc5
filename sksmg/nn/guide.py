"""The guide: a small network whose predictions tell the scorer which nodes belong together."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from sksmg.graphs.batch import Features
from sksmg.graphs.csr import Csr
from sksmg.nn.backbones import glorot
from sksmg.nn.edgewise import edge_dots, row_totals
from sksmg.nn.embedding import project
from sksmg.nn.randomness import Linear, dropout
from sksmg.nn.sparse import sparse_matmul

ROUNDS, STEPS = 2, 4
RESTART = 0.15  # the share of a node's own prediction in each step
FLOOR = 0.1  # the weight left to an edge whose ends disagree
SELF_LOOP = 0.5


class Guide(nn.Module):
    """Predict each node's target from its features, then smooth that along agreeing edges.

    With a = MLP(x) and b = a at first, each round weights the edges by FLOOR + φ(b_u)·φ(b_v)
    and takes some steps of b ← RESTART·a + (1 - RESTART)·Â b, as personalised PageRank does.
    Only the outputs travel, so a pass over all edges is cheap.

    `task` is "classes" (one softmax), "labels" (a sigmoid per output) or "numbers".
    """

    def __init__(
        self, in_channels: int, hidden_channels: int, out_channels: int, task: str, dropout: float
    ) -> None:
        super().__init__()
        self.task, self.dropout = task, dropout
        self.weight = glorot(in_channels, hidden_channels)
        self.bias = nn.Parameter(torch.zeros(hidden_channels))
        self.out = Linear(hidden_channels, out_channels)

    def forward(self, x: Tensor | Features, adjacency: Csr) -> Tensor:
        hidden = project(x, self.weight, self.bias).relu()
        a = b = self.out(dropout(hidden, self.dropout, self.training)).float()
        for _ in range(ROUNDS):
            with torch.no_grad():
                value = FLOOR + edge_dots(adjacency, self.beliefs(b))
                if adjacency.value is not None:
                    value *= adjacency.value
                scale = (SELF_LOOP + row_totals(adjacency, value.abs())).rsqrt()
            # The new weights are the same in both directions, so a symmetric matrix stays so.
            if not adjacency.symmetric and a.requires_grad:
                adjacency.transposed()  # kept on the batch, and not found again in every epoch
            weighted = replace(adjacency, value=value)
            restart, onward = RESTART * a, (1 - RESTART) * scale
            for _ in range(STEPS):
                b = b * scale
                b = restart + onward * sparse_matmul(weighted, b).add(b, alpha=SELF_LOOP)
        return b

    def beliefs(self, outputs: Tensor) -> Tensor:
        """φ: the dot product of two nodes' rows is the chance that their targets agree."""
        outputs = outputs.detach().float()
        if self.task == "classes":
            return outputs.softmax(dim=1)
        if self.task == "labels":
            logits = torch.stack([outputs, torch.zeros_like(outputs)], dim=2)
        else:
            # Numbers arrive standardised, and are spread over a few overlapping bins.
            bins = torch.linspace(-2, 2, 7, device=outputs.device)
            logits = -2 * (outputs.unsqueeze(2) - bins).square()
        return logits.softmax(dim=2).flatten(1) / outputs.shape[1] ** 0.5


class SelfTraining(nn.Module):
    """Turns the guide's confident, lasting predictions for unlabelled nodes into targets.

    Each prediction is made under dropout, so their moving average is that of an ensemble.
    """

    MOMENTUM = 0.8
    CONFIDENCE = 0.7

    def __init__(self) -> None:
        super().__init__()
        self.forget()

    def forget(self) -> None:
        """The average has a row per training node, and must not outlive `fit`."""
        self.average = torch.empty(0)

    def get_extra_state(self) -> Tensor:
        return self.average

    def set_extra_state(self, state: Tensor) -> None:
        self.average = state

    @torch.no_grad()
    def forward(self, logits: Tensor, unlabelled: Tensor, origin: Tensor | None) -> Tensor:
        """Sharpened class probabilities, or zeros for a node that is labelled or in doubt."""
        if not len(self.average):
            self.average = logits.new_zeros(len(unlabelled), logits.shape[1])
        rows = slice(None) if origin is None else origin
        average = self.average[rows].lerp(logits.softmax(dim=1), 1 - self.MOMENTUM)
        self.average[rows] = average
        targets = functional.normalize(average.square(), p=1, dim=1)
        return targets * (unlabelled[rows] & (targets.amax(dim=1) > self.CONFIDENCE)).unsqueeze(1)
