"""Each node's contribution: mask × gradient, plus integrated gradients of its given features."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from sksmg.graphs.batch import GraphBatch
from sksmg.nn.embedding import project
from sksmg.nn.smg import SoftMaskGNN

# The points at which the gradient is taken, as shares of the way back to the baseline.
POINTS = (0.25, 0.75)


@dataclass(frozen=True, slots=True)
class Attribution:
    """One graph's results. Edges are in the order of its adjacency's entries."""

    output: int
    node_scores: np.ndarray
    node_contributions: np.ndarray
    edge_shares: np.ndarray  # what each edge's own weight and features add to its score
    masks: np.ndarray


def learn_baseline(graphs: GraphBatch, computed: np.ndarray) -> dict[str, Any]:
    """The mean node features, edge features and weight of the training graphs.

    `computed` tells the structural columns from the given ones. It ends before the WL colours.
    """
    x, weight = graphs.x, graphs.adjacency.value
    mean = _mean(x.dense)
    if x.sparse is not None:
        value = None if x.sparse.value is None else x.sparse.value.numpy()
        totals = np.bincount(x.sparse.index.numpy(), value, minlength=x.sparse.n_columns)
        mean = np.concatenate([mean, totals / max(len(x), 1)])
    return {
        "x": mean[: len(computed)].astype(np.float32),
        "given": ~computed,
        "edge_attr": None if graphs.edge_attr is None else _mean(graphs.edge_attr),
        "weight": 1.0 if weight is None else float(_mean(weight)),
    }


def _mean(values: Tensor) -> np.ndarray:
    return (values.numpy().sum(axis=0, dtype=np.float64) / max(len(values), 1)).astype(np.float32)


def attribute(
    members: list[SoftMaskGNN],
    batch: GraphBatch,
    baseline: dict[str, Any],
    output: int | None,
    compete: bool,
) -> Iterator[Attribution]:
    """Explain `output`, or each graph's predicted class. If they `compete`, as its log-odds."""
    with torch.no_grad():
        traces = [member._trace(batch) for member in members]
        chosen = torch.stack([trace.output.softmax(1) for trace in traces]).mean(0).argmax(1)
        if output is not None:
            chosen.fill_(output)
        masks = [torch.stack(trace.masks) for trace in traces]
        found = [
            _contributions(_Probe(member, batch, chosen, compete), own, baseline)
            for member, own in zip(members, masks, strict=True)
        ]
    nodes, edges = (
        torch.stack(part).mean(0).double().cpu().numpy() for part in zip(*found, strict=True)
    )
    ptr, index = batch.adjacency.ptr.cpu().numpy(), batch.adjacency.index.cpu().numpy()
    on_edges = sparse.csr_array((edges, index, ptr), shape=(len(nodes), len(nodes)))
    nodes += (on_edges.sum(axis=0) + on_edges.sum(axis=1)) / 2
    # A node counts as what it is through its neighbours, so a group shares its credit.
    links = sparse.csr_array((np.ones(len(index)), index, ptr), shape=on_edges.shape)
    degree = np.maximum(links.sum(axis=0) + links.sum(axis=1), 1)
    sizes = np.abs(nodes)
    scores = sizes + (links @ sizes + links.T @ sizes) / degree
    all_masks = torch.cat(masks, dim=2).squeeze(2).cpu().numpy()
    for graph, (start, end) in zip(chosen.tolist(), pairwise(batch.node_ptr.tolist()), strict=True):
        own, shares = slice(start, end), np.abs(edges[ptr[start] : ptr[end]])
        top = scores[own].max(initial=0) or 1
        yield Attribution(graph, scores[own] / top, nodes[own], shares / top, all_masks[:, own])


@dataclass(frozen=True, slots=True)
class _Probe:
    """The explained number of each graph, as a function of a network's inputs and masks."""

    network: SoftMaskGNN
    batch: GraphBatch
    chosen: Tensor
    compete: bool

    @torch.enable_grad()
    def gradients(self, fixed: dict[str, Any], moved: dict[str, Tensor]) -> dict[str, Tensor]:
        moved = {name: value.detach().requires_grad_() for name, value in moved.items()}
        at, batch, chosen = fixed | moved, self.batch, self.chosen[:, None]
        adjacency = replace(batch.adjacency, value=at["weight"])
        outputs = self.network._run(
            at["h"], adjacency, at["edge_attr"], batch.pooling(), batch.covariates, at.get("masks")
        ).output
        goal = outputs.gather(1, chosen).sum()
        if self.compete and outputs.shape[1] > 1:
            goal = goal - outputs.scatter(1, chosen, -torch.inf).logsumexp(1).sum()
        found = torch.autograd.grad(goal, list(moved.values()), materialize_grads=True)
        return dict(zip(moved, found, strict=True))


def _contributions(probe: _Probe, masks: Tensor, baseline: dict[str, Any]) -> tuple[Tensor, Tensor]:
    """Signed, for each node and for each edge.

    The masks tell what a node does by being there, which finds shapes. Its features tell what it
    does by being of its kind and not a typical one, which finds chemical groups.
    """
    real, gaps = _inputs(probe.network, probe.batch, baseline)
    nodes = (masks * probe.gradients(real, {"masks": masks})["masks"]).sum((0, 2))
    edges = nodes.new_zeros(len(probe.batch.adjacency.index))
    for back in POINTS if gaps else ():
        found = probe.gradients(real, {name: real[name] - back * gap for name, gap in gaps.items()})
        for name, gap in gaps.items():
            share = found[name] * gap if name == "weight" else (found[name] * gap).sum(1)
            (nodes if name == "h" else edges).add_(share, alpha=1 / len(POINTS))
    return nodes, edges


def _inputs(
    network: SoftMaskGNN, batch: GraphBatch, baseline: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The real inputs, and how far the given ones lie from the baseline.

    Structural features stay real: in a graph of identical nodes, gradients are mostly noise.
    """
    weight, mean = network.embedding.weight, network.embedding.weight.new_tensor(baseline["x"])
    # A WL colour stands for all within three steps, so its credit could not be placed. Its row
    # of the embedding stays zero, as if it were unknown.
    rows = torch.zeros_like(weight)
    rows[: len(mean)] = weight[: len(mean)]
    h = project(batch.x, rows, network.embedding.bias)
    real: dict[str, Any] = {"h": h, "edge_attr": batch.edge_attr, "weight": batch.adjacency.value}
    gaps = {}
    if baseline["given"].any():
        rows[: len(mean)] *= mean.new_tensor(baseline["given"])[:, None]
        gaps["h"] = project(batch.x, rows) - mean @ rows[: len(mean)]
    if batch.edge_attr is not None:
        gaps["edge_attr"] = batch.edge_attr - mean.new_tensor(baseline["edge_attr"])
    if real["weight"] is None and baseline["weight"] != 1:
        real["weight"] = h.new_ones(len(batch.adjacency.index))
    if real["weight"] is not None:
        gaps["weight"] = real["weight"] - baseline["weight"]
    return real, gaps
