"""The way back out: the user's own ids, and new graphs in the form that the input had."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from sksmg.graphs.forms import form_of
from sksmg.graphs.packed import Index


@dataclass(frozen=True, slots=True)
class GraphIds:
    """What the user calls a graph's nodes and edges, as lists or arrays.

    `source` and `target` are the packed directed edges, as node positions. Packed edge `i` came
    from the input's edge `edge_ids[edge_owner[i]]`; an undirected edge or a bond owns two.
    """

    node_ids: Any
    edge_ids: Any
    edge_owner: Index
    source: Index
    target: Index


def identify(graph: Any) -> GraphIds:
    """The ids of a graph's nodes and edges, in the order in which it is packed."""
    form = form_of(graph)
    nodes = form.node_ids(graph)
    edges, owner, source, target = form.edge_ids(graph)
    nodes = np.arange(len(nodes)) if isinstance(nodes, range) else nodes
    # Copies, since the caller may hand them on and PyG's are views of the user's tensor.
    return GraphIds(nodes, edges, owner, np.array(source), np.array(target))


def keep_edges(graph: Any, keep: Any, reverse: Any = None) -> Any:
    """A fresh directed graph with every attribute of this one, and some of its edges.

    `keep` and `reverse` are masks over the packed edges. The result has those in `keep`, and
    a reversed copy of those in `reverse`. Molecules give PyG graphs.
    """
    edges = np.flatnonzero(keep)
    kept = len(edges)
    if reverse is not None:
        edges = np.concatenate([edges, np.flatnonzero(reverse)])
    flipped = np.zeros(len(edges), dtype=bool)
    flipped[kept:] = True
    return form_of(graph).select_edges(graph, edges, flipped)


def induced_subgraph(graph: Any, positions: Any) -> Any:
    """A fresh graph of the same form on the nodes at `positions`, in their original order.

    In a fragment of a molecule, hydrogens take the place of the bonds that were cut.
    """
    form = form_of(graph)
    positions = np.unique(np.asarray(positions, dtype=np.int64))
    count = len(form.node_ids(graph))
    if len(positions) and (positions[0] < 0 or positions[-1] >= count):
        raise ValueError(f"Node positions must be from 0 to {count - 1}, but are {positions}.")
    return form.select_nodes(graph, positions)
