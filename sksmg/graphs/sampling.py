"""Batches for node tasks: the whole graph, or a sampled neighbourhood of some nodes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sksmg.graphs.batch import Features, GraphBatch, send
from sksmg.graphs.csr import Csr
from sksmg.graphs.packed import Index, gather_segments, owners, pointers


@dataclass(frozen=True, slots=True)
class NodeBatch:
    """A graph, and which of its nodes are the samples."""

    graph: GraphBatch
    samples: Tensor
    # In training, a mask over the whole graph of the nodes that `fit` got no label for.
    unlabelled: Tensor | None = None
    # Each node's position in the whole graph; None if this is the whole graph.
    origin: Tensor | None = None

    def __len__(self) -> int:
        return len(self.samples)

    def to(self, device: torch.device) -> NodeBatch:
        masks = (None if t is None else send(t, device) for t in (self.unlabelled, self.origin))
        return NodeBatch(self.graph.to(device), send(self.samples, device), *masks)


class NeighbourSampler:
    """Cuts out the nodes within `hops` steps of some samples, along `fanout` edges per node.

    The graph stays on the host, and a batch costs time in proportion to its own size. `k` is
    the number of edges per node that the network will keep, at most `fanout`.

    Layers normalise by degree, so each node must seem to have the degree that it has in
    prediction. Without `k`, drawn edges are therefore weighted up for those left out. A node on
    the rim has no edges drawn, and gets one from itself that stands in for them all.
    """

    def __init__(self, graph: GraphBatch, fanout: int, hops: int, k: int | None) -> None:
        self.graph, self.fanout, self.hops, self.k = graph, fanout, hops, k
        self.ptr, self.source = graph.adjacency.ptr.numpy(), graph.adjacency.index.numpy()
        self.local = np.full(len(graph.x), -1)  # -1 between batches

    def batch(self, samples: Index, rng: np.random.Generator) -> NodeBatch:
        layers, entries, counts = [np.unique(samples)], [], []
        n = len(layers[0])
        self.local[layers[0]] = np.arange(n)
        for _ in range(self.hops):
            drawn, count = self._draw(layers[-1], rng)
            sources = self.source[drawn]
            new = np.unique(sources[self.local[sources] < 0])
            self.local[new] = np.arange(n, n + len(new))
            n += len(new)
            layers.append(new)
            entries.append(drawn)
            counts.append(count)
        origin, edges = np.concatenate(layers), np.concatenate(entries)
        index, positions = self.local[self.source[edges]], self.local[samples]
        self.local[origin] = -1
        adjacency = self._adjacency(origin, edges, index, np.concatenate(counts))
        edge_attr = _rows(self.graph.edge_attr, edges)
        if edge_attr is not None:
            edge_attr = functional.pad(edge_attr, (0, 0, 0, len(adjacency.index) - len(edges)))
        graph = GraphBatch(self._features(origin), adjacency, edge_attr, torch.tensor([0, n]), None)
        return NodeBatch(graph, torch.from_numpy(positions), origin=torch.from_numpy(origin))

    def _adjacency(self, origin: Index, edges: Index, index: Index, count: Index) -> Csr:
        """`count` has the number of drawn `edges` of each node but the last ones, the rim."""
        degree = self.ptr[origin + 1] - self.ptr[origin]
        inner, rim = degree[: len(count)], degree[len(count) :]
        weights = self.graph.adjacency.value
        value = np.ones(len(edges)) if weights is None else weights.numpy()[edges]
        if self.k is None:
            value = value * np.repeat(inner / np.maximum(count, 1), count)
        else:
            rim = np.minimum(rim, min(self.k, len(self.source)))
        return Csr(
            torch.from_numpy(pointers(np.concatenate([count, rim > 0]))),
            torch.from_numpy(np.concatenate([index, len(count) + np.flatnonzero(rim)])),
            torch.from_numpy(np.concatenate([value, rim[rim > 0]], dtype=np.float32)),
            len(origin),
        )

    def _draw(self, nodes: Index, rng: np.random.Generator) -> tuple[Index, Index]:
        """Distinct entries of each node's row, every one equally likely, and how many."""
        start = self.ptr[nodes].astype(np.int64)
        degree = self.ptr[nodes + 1] - start
        count = np.minimum(degree, self.fanout)
        ptr = pointers(count)
        row = owners(ptr)
        # A row is cut into `count` stretches of equal length, with one entry from each. The cuts
        # start at a random entry and wrap around, so that no two entries are always apart.
        stretch, size, parts = np.arange(ptr[-1]) - ptr[row], degree[row], count[row]
        offset = rng.integers(stretch * size // parts, (stretch + 1) * size // parts)
        turn = rng.integers(np.maximum(degree, 1))
        return start[row] + (offset + turn[row]) % size, count

    def _features(self, nodes: Index) -> Features:
        x = self.graph.x
        dense = x.dense.index_select(0, torch.from_numpy(nodes))
        if x.sparse is None:
            return Features(dense)
        entries, ptr = gather_segments(x.sparse.ptr.numpy(), nodes)
        index = x.sparse.index[torch.from_numpy(entries)].long()
        value = _rows(x.sparse.value, entries)
        return Features(dense, Csr(torch.from_numpy(ptr), index, value, x.sparse.n_columns))


def _rows(values: Tensor | None, positions: Index) -> Tensor | None:
    return None if values is None else values.index_select(0, torch.from_numpy(positions))
