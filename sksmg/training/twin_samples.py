"""Training batches in which twin nodes are merged."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from sksmg.graphs.packed import Index
from sksmg.graphs.twins import Twins
from sksmg.training.samples import EncodedSamples, Samples


@dataclass(frozen=True)
class TwinSamples(EncodedSamples):
    """For networks that draw no noise per node. Only a CPU gains: a GPU is short of work."""

    n_hops: int
    twins: Twins | None = None

    def to(self, device: torch.device) -> EncodedSamples:
        if device.type != "cpu":
            return EncodedSamples(self.graphs).to(device)
        return TwinSamples(self.graphs, self.n_hops, Twins(self.graphs, self.n_hops))

    def batches(
        self, groups: list[Index], device: torch.device, rng: np.random.Generator | None
    ) -> Iterator[Any]:
        if self.twins is None:
            return super().batches(groups, device, rng)
        return map(self.twins.batch, groups)


def merging_twins(samples: Samples, n_hops: int) -> Samples:
    """The samples with their twins merged, if they are likely to have many."""
    if type(samples) is not EncodedSamples:
        return samples
    whole = samples.graphs.whole
    if whole.edge_attr is not None or not Twins.likely(whole.x):
        return samples
    return TwinSamples(samples.graphs, n_hops)
