"""Nodes as the samples of a task."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import joblib
import numpy as np
import torch

from sksmg.graphs.encoded import EncodedGraphs
from sksmg.graphs.packed import Index
from sksmg.graphs.sampling import NeighbourSampler, NodeBatch
from sksmg.training.samples import Samples, digest_batch


@dataclass(frozen=True, slots=True)
class Sampling:
    """How far a mini-batch reaches; see `NeighbourSampler`."""

    fanout: int
    hops: int
    k: int | None


@dataclass(frozen=True)
class NodeSamples(Samples):
    """The nodes at `index`. Without `sampling`, each training step sees the whole graph."""

    graphs: EncodedGraphs
    index: Index
    sampling: Sampling | None = None

    def __len__(self) -> int:
        return len(self.index)

    @cached_property
    def _unlabelled(self) -> torch.Tensor:
        mask = np.ones(len(self.graphs.whole.x), dtype=bool)
        mask[self.index] = False
        return torch.from_numpy(mask)

    def batches(
        self, groups: list[Index], device: torch.device, rng: np.random.Generator | None
    ) -> Iterator[NodeBatch]:
        whole, sampler = self.graphs.whole, None
        if (how := self.sampling) is not None:
            sampler = NeighbourSampler(whole, how.fanout, how.hops, how.k)
        for group in groups:
            if sampler is None or rng is None:
                batch = NodeBatch(whole, torch.from_numpy(self.index[group]))
            else:
                batch = sampler.batch(self.index[group], rng)
            yield replace(batch, unlabelled=self._unlabelled).to(device)

    def in_order(
        self, positions: Index, batch_size: int | None, device: torch.device
    ) -> Iterator[tuple[NodeBatch, Index]]:
        # One pass, layer by layer, is exact and computes each node once. Without gradients it
        # holds a few numbers per edge and one layer's vectors per node.
        batch = NodeBatch(self.graphs.whole, torch.from_numpy(self.index[positions]))
        yield batch.to(device), positions

    def digest(self) -> str:
        return str(joblib.hash((digest_batch(self.graphs.whole), self.index)))

    def to(self, device: torch.device) -> NodeSamples:
        return self if self.sampling else replace(self, graphs=self.graphs.to(device))
