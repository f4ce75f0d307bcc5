"""Applying a fitted scorer to the user's graphs, edge by edge and in the input's order."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from sksmg.estimators.fitting import draw_seed
from sksmg.graphs.encoder import GraphEncoder
from sksmg.graphs.export import identify
from sksmg.graphs.inputs import GraphInput, object_array
from sksmg.graphs.mirror import mirror_edges, symmetrise
from sksmg.graphs.packed import Index, PackedGraphs
from sksmg.graphs.view import NodeView
from sksmg.nn.neural_sparse import NeuralSparse
from sksmg.nn.randomness import drawing_from
from sksmg.nn.top_k import gumbel_like, top_k
from sksmg.training.devices import naming_batch_size
from sksmg.training.samples import StreamedSamples, cut


@dataclass(frozen=True, slots=True)
class Choice:
    """One of the user's graphs, and a value for each of its packed edges."""

    graph: Any
    score: np.ndarray
    keep: np.ndarray
    reverse: np.ndarray | None  # the kept edges that also need a reversed copy


@dataclass(frozen=True, slots=True)
class EdgeChooser:
    """Yields a `Choice` for each graph of `source`, holding one chunk of them at a time."""

    source: GraphInput | NodeView
    encoder: GraphEncoder
    network: NeuralSparse
    device: torch.device
    batch_size: int | None
    read_node_label: bool
    symmetric: str | None
    sample: bool
    random_state: Any

    def __iter__(self) -> Iterator[Choice]:
        generator = None
        if self.sample:
            generator = torch.Generator(self.device).manual_seed(draw_seed(self.random_state))
        source = self.source
        for packed, rows in self._chunks():
            with torch.no_grad(), naming_batch_size(self.batch_size):
                score, keep = self._choose(packed, rows, generator)
            reverse = None
            if self.symmetric is not None:
                mirror = mirror_edges(*packed.endpoints(), packed.num_nodes)
                keep, reverse = symmetrise(keep, mirror, self.symmetric)
            for row, ends in zip(rows, pairwise(packed.edge_ptr), strict=True):
                graph = source.graphs[row] if isinstance(source, NodeView) else source.graph(row)
                own = slice(*ends)
                yield Choice(
                    graph, score[own], keep[own], None if reverse is None else reverse[own]
                )

    def _chunks(self) -> Iterator[tuple[PackedGraphs, Index]]:
        source, selection = self.source, self.encoder._fitted_selection()
        if isinstance(source, NodeView):
            yield source.pack(selection), np.arange(len(source.graphs))
            return
        rows = np.arange(len(source))
        for part in cut(
            rows, self.batch_size or StreamedSamples.of(source, rows, self.encoder).chunk
        ):
            yield source.pack(part, selection, read_node_label=self.read_node_label), part

    def _choose(
        self, packed: PackedGraphs, rows: Index, generator: torch.Generator | None
    ) -> tuple[np.ndarray, np.ndarray]:
        encoded = self.encoder._encode(packed, rows)
        graph, k = encoded.whole.to(self.device), self.network.k
        scores = self.network.edge_scores(graph)
        values = scores.cpu().numpy()
        if not (finite := np.isfinite(values)).all():
            row = rows[np.searchsorted(encoded.edge_ptr, np.argmin(finite), side="right") - 1]
            raise ValueError(
                f"The scorer overflowed on graph {row}. The likely cause is features or edge "
                "weights far larger than those in fit."
            )
        # The network never sees self-loops, so these starting values are theirs.
        score = np.full(packed.num_edges, np.inf, dtype=np.float32)
        keep = np.ones(packed.num_edges, dtype=bool)
        score[encoded.edge_order] = values
        if k is not None:
            if generator is not None:
                with drawing_from(generator):
                    scores = scores + gumbel_like(scores)
            keep[encoded.edge_order] = top_k(scores, graph.adjacency, k).cpu().numpy()
        return score, keep


def edge_table(chooser: EdgeChooser) -> dict[str, np.ndarray]:
    """The columns that `edge_scores` returns."""
    parts = []
    for row, choice in enumerate(chooser):
        ids = identify(choice.graph)
        # A transformed graph may be of a form without ids, but its view remembers them.
        view = chooser.source
        names = _as_array(view._node_ids[row] if isinstance(view, NodeView) else ids.node_ids)
        position = np.full(len(choice.keep), row)
        ends = names[ids.source], names[ids.target]
        parts.append((position, ids.edge_owner, *ends, choice.score, choice.keep))
    columns = ("graph", "edge", "source", "target", "score", "kept")
    return dict(zip(columns, map(_joined, zip(*parts, strict=True)), strict=True))


def _as_array(ids: Any) -> np.ndarray:
    if isinstance(ids, np.ndarray):
        return ids
    if isinstance(ids, range) or all(type(node) is int and abs(node) < 2**63 for node in ids):
        return np.array(ids, dtype=np.int64)
    return object_array(ids)


def _joined(arrays: tuple[np.ndarray, ...]) -> np.ndarray:
    # NumPy would turn one graph's integer ids into text beside another's strings.
    mixed = len({array.dtype.kind for array in arrays}) > 1
    return np.concatenate([array.astype(object) for array in arrays] if mixed else arrays)
