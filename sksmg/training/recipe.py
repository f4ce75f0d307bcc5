"""The records that describe one training run."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from sksmg.graphs.packed import Index
from sksmg.training.samples import Samples


@dataclass(frozen=True, slots=True)
class Recipe:
    """How to train. The defaults are plain Adam at a constant rate."""

    epochs: int
    batch_size: int
    lr: float
    weight_decay: float = 0.0  # decoupled, on matrices only
    one_cycle: bool = False
    max_grad_norm: float | None = None
    # Keep a moving average of the weights that reaches back over this share of the steps.
    average_over: float = 0.0
    label_smoothing: float = 0.0
    even_batches: bool = False  # cut equal batches, instead of leaving a small last one
    bfloat16: bool = False


@dataclass(frozen=True, slots=True)
class Labelled:
    """Some of `samples`, with their encoded targets and a weight for each cell of those."""

    samples: Samples
    positions: Index
    y: np.ndarray
    weight: np.ndarray

    def __len__(self) -> int:
        return len(self.positions)

    def take(self, rows: Index) -> Labelled:
        return replace(
            self, positions=self.positions[rows], y=self.y[rows], weight=self.weight[rows]
        )
