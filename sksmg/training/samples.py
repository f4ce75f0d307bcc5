"""Sources of batches: graphs held in memory, or converted chunk by chunk."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import joblib
import numpy as np
import torch

from sksmg.graphs.batch import GraphBatch
from sksmg.graphs.encoded import EncodedGraphs
from sksmg.graphs.encoder import GraphEncoder
from sksmg.graphs.inputs import GraphInput
from sksmg.graphs.packed import Index, Selection

# Sizes count a node as 1 and an edge as 1/8. Training on a store loads this much at once.
CHUNK_SIZE = 500_000
# The graphs of a list are in memory already, so a count of them bounds what a chunk adds.
LIST_CHUNK = 4096
# A batch for prediction that stays in a CPU's cache, and one that keeps a GPU busy.
BATCH_SIZE = {"cpu": 8_000, "gpu": 250_000}


@dataclass(frozen=True, slots=True)
class Shape:
    """What a network's size and a training schedule may depend on."""

    in_channels: int
    dense_channels: int
    edge_dim: int
    covariate_dim: int
    nodes_per_graph: float
    degree: float  # the mean over nodes of the total size of the incoming weights
    graphs: GraphBatch  # the training graphs, or a sample of them, for any other statistic

    @classmethod
    def of(cls, graphs: GraphBatch) -> Shape:
        value, n_nodes = graphs.adjacency.value, max(len(graphs.x), 1)
        total = len(graphs.adjacency.index) if value is None else np.abs(value.cpu().numpy()).sum()
        return cls(
            graphs.x.width,
            graphs.x.dense.shape[1],
            0 if graphs.edge_attr is None else graphs.edge_attr.shape[1],
            0 if graphs.covariates is None else graphs.covariates.shape[1],
            n_nodes / len(graphs),
            float(total) / n_nodes,
            graphs,
        )


class Samples(ABC):
    """The samples of a task, graphs or nodes, counted from 0."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def batches(
        self, groups: list[Index], device: torch.device, rng: np.random.Generator | None
    ) -> Iterator[Any]:
        """A network's input for each group of samples. `rng` is given only in training."""

    @abstractmethod
    def digest(self) -> str:
        """A hash of the contents, by which a checkpoint knows its data."""

    @abstractmethod
    def in_order(
        self, positions: Index, batch_size: int | None, device: torch.device
    ) -> Iterator[tuple[Any, Index]]:
        """Batches for evaluation, each with its samples. None leaves their size open."""

    def to(self, device: torch.device) -> Samples:
        return self


def cut(positions: Index, size: int) -> list[Index]:
    return [positions[start : start + size] for start in range(0, len(positions), size)]


@dataclass(frozen=True)
class EncodedSamples(Samples):
    graphs: EncodedGraphs

    def __len__(self) -> int:
        return len(self.graphs)

    def batches(
        self, groups: list[Index], device: torch.device, rng: np.random.Generator | None
    ) -> Iterator[GraphBatch]:
        return (self.graphs.batch(group).to(device) for group in groups)

    def in_order(
        self, positions: Index, batch_size: int | None, device: torch.device
    ) -> Iterator[tuple[Any, Index]]:
        groups = cut(positions, batch_size or self._roomy_batch(device))
        return zip(self.batches(groups, device, None), groups, strict=True)

    def digest(self) -> str:
        return digest_batch(self.graphs.whole)

    def to(self, device: torch.device) -> EncodedSamples:
        return replace(self, graphs=self.graphs.to(device))

    def _roomy_batch(self, device: torch.device) -> int:
        size = self.graphs.node_ptr[-1] + self.graphs.edge_ptr[-1] / 8
        room = BATCH_SIZE["cpu" if device.type == "cpu" else "gpu"]
        return max(1, int(room * len(self) / max(size, 1)))


@dataclass(frozen=True)
class StreamedSamples(Samples):
    """The graphs at `rows` of an input, of which one chunk at a time is in memory."""

    source: GraphInput
    rows: Index
    encoder: GraphEncoder
    chunk: int

    @classmethod
    def of(cls, source: GraphInput, rows: Index, encoder: GraphEncoder) -> StreamedSamples:
        chunk = graphs_per_chunk(source, rows) if source.on_disk else LIST_CHUNK
        return cls(source, rows, encoder, chunk)

    def __len__(self) -> int:
        return len(self.rows)

    def load(self, positions: Index) -> EncodedSamples:
        rows = self.rows[positions]
        packed = self.source.pack(rows, self.encoder._fitted_selection())
        return EncodedSamples(self.encoder._encode(packed, rows))

    def batches(
        self, groups: list[Index], device: torch.device, rng: np.random.Generator | None
    ) -> Iterator[GraphBatch]:
        step = max(1, self.chunk // len(groups[0]))
        for start in range(0, len(groups), step):
            chunk = groups[start : start + step]
            positions = np.concatenate(chunk)
            ends = np.cumsum([len(group) for group in chunk[:-1]])
            local: list[Any] = np.split(np.arange(len(positions)), ends)
            yield from self.load(positions).to(device).batches(local, device, rng)

    def in_order(
        self, positions: Index, batch_size: int | None, device: torch.device
    ) -> Iterator[tuple[Any, Index]]:
        for chunk in cut(positions, self.chunk):
            loaded = self.load(chunk).to(device)
            for batch, local in loaded.in_order(np.arange(len(chunk)), batch_size, device):
                yield batch, chunk[local]

    def digest(self) -> str:
        # A store's hash covers the digest of its contents, so nothing has to be read.
        if self.source.on_disk:
            return str(joblib.hash((self.source, self.rows)))
        return self.load(np.arange(len(self))).digest()


def spread_over(rows: Index, count: int) -> Index:
    """At most `count` of the rows, drawn evenly and always alike."""
    if len(rows) <= count:
        return rows
    # Drawn and not strided: a stride could fall in step with a pattern in the file's order.
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), count, replace=False))]


def graphs_per_chunk(source: GraphInput, rows: Index) -> int:
    probe = source.pack(spread_over(rows, 32), Selection((), ()))
    size = (probe.num_nodes + probe.num_edges / 8) / max(len(probe), 1)
    return max(1, int(CHUNK_SIZE / max(size, 1)))


def digest_batch(graphs: GraphBatch) -> str:
    hashes = []

    def add(tensor: torch.Tensor) -> torch.Tensor:
        hashes.append(joblib.hash(tensor.cpu().numpy()))
        return tensor

    graphs.map(add)
    return str(joblib.hash(hashes))
