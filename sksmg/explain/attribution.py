"""Integrated gradients from a graph of typical nodes and edges to the real one."""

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
from sksmg.nn.smg import SoftMaskGNN

STEPS = 3


@dataclass(frozen=True, slots=True)
class Attribution:
    """One graph's results. Edges are in the order of its adjacency's entries."""

    output: int
    node_scores: np.ndarray
    node_contributions: np.ndarray
    edge_shares: np.ndarray  # what each edge's own weight and features add to its score
    masks: np.ndarray


def learn_baseline(graphs: GraphBatch) -> dict[str, Any]:
    """The mean node features, edge features and weight of the training graphs."""
    x, weight = graphs.x, graphs.adjacency.value
    parts = [_mean(x.dense)]
    varies = bool(len(x)) and bool((x.dense != x.dense[:1]).any())
    if x.sparse is not None:
        value = None if x.sparse.value is None else x.sparse.value.numpy()
        totals = np.bincount(x.sparse.index.numpy(), value, minlength=x.sparse.n_columns)
        parts.append(totals / max(len(x), 1))
    return {
        # Where all nodes look alike, the typical node is no contrast, and an absent one is.
        "x": np.concatenate(parts).astype(np.float32) if varies or x.sparse is not None else None,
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
        masks = torch.cat([torch.stack(trace.masks) for trace in traces], dim=2).squeeze(2)
    found = [_integrate(member, batch, baseline, chosen, compete) for member in members]
    nodes, edges = (
        torch.stack(part).mean(0).double().cpu().numpy() for part in zip(*found, strict=True)
    )
    ptr, index = batch.adjacency.ptr.cpu().numpy(), batch.adjacency.index.cpu().numpy()
    on_edges = sparse.csr_array((edges, index, ptr), shape=(len(nodes), len(nodes)))
    nodes += (on_edges.sum(axis=0) + on_edges.sum(axis=1)) / 2
    # A node counts as what it is through its neighbours, so a group shares its credit.
    links = sparse.csr_array((np.ones(len(index)), index, ptr), shape=on_edges.shape)
    degree = np.maximum(links.sum(axis=0) + links.sum(axis=1), 1)
    scores = np.abs(nodes + (links @ nodes + links.T @ nodes) / degree)
    all_masks = masks.cpu().numpy()
    for graph, (start, end) in zip(chosen.tolist(), pairwise(batch.node_ptr.tolist()), strict=True):
        own, shares = slice(start, end), np.abs(edges[ptr[start] : ptr[end]])
        top = scores[own].max(initial=0) or 1
        yield Attribution(graph, scores[own] / top, nodes[own], shares / top, all_masks[:, own])


def _integrate(
    network: SoftMaskGNN, batch: GraphBatch, baseline: dict[str, Any], chosen: Tensor, compete: bool
) -> tuple[Tensor, Tensor]:
    """The signed contribution of each node's features, and of each edge's weight and features."""
    adjacency, pooling = batch.adjacency, batch.pooling()
    with torch.no_grad():
        h, typical = _without_colours(network, batch, baseline["x"])
    ends = {"h": (typical, h)}
    if batch.edge_attr is not None:
        ends["edge_attr"] = h.new_tensor(baseline["edge_attr"]), batch.edge_attr
    if adjacency.value is not None:
        ends["weight"] = h.new_tensor(baseline["weight"]), adjacency.value
    gaps = {name: end - start for name, (start, end) in ends.items()}
    totals = {name: torch.zeros_like(gap) for name, gap in gaps.items()}
    for step in range(STEPS):
        t = (step + 0.5) / STEPS
        at = {name: (ends[name][0] + t * gap).requires_grad_() for name, gap in gaps.items()}
        with torch.enable_grad():
            weighted = replace(adjacency, value=at["weight"]) if "weight" in at else adjacency
            trace = network._run(at["h"], weighted, at.get("edge_attr"), pooling, batch.covariates)
            goal = _goal(trace.output, chosen, compete).sum()
        gradients = torch.autograd.grad(goal, list(at.values()), materialize_grads=True)
        for name, gradient in zip(at, gradients, strict=True):
            totals[name].addcmul_(gradient, gaps[name], value=1 / STEPS)
    edges = totals.get("weight", h.new_zeros(len(adjacency.index)))
    if "edge_attr" in totals:
        edges = edges + totals["edge_attr"].sum(1)
    return totals["h"].sum(1), edges


def _without_colours(
    network: SoftMaskGNN, batch: GraphBatch, mean: np.ndarray | None
) -> tuple[Tensor, Tensor]:
    """h⁰ of the batch's nodes and of the typical node, as if no WL colour were known.

    A colour stands for everything within three steps, so its credit could not be placed.
    """
    weight, bias = network.embedding.weight, network.embedding.bias
    kept, wide = len(weight) - network._n_colours, batch.x.sparse
    x = batch.x
    if wide is not None and network._n_colours:
        plain = (wide.index < wide.n_columns - network._n_colours).to(weight.dtype)
        x = replace(
            x, sparse=replace(wide, value=plain if wide.value is None else plain * wide.value)
        )
    if mean is None:
        return network.embedding(x), torch.zeros_like(bias)
    return network.embedding(x), weight.new_tensor(mean[:kept]) @ weight[:kept] + bias


def _goal(outputs: Tensor, chosen: Tensor, compete: bool) -> Tensor:
    own = outputs.gather(1, chosen[:, None]).squeeze(1)
    if not compete or outputs.shape[1] == 1:
        return own
    return own - outputs.scatter(1, chosen[:, None], -torch.inf).logsumexp(1)
