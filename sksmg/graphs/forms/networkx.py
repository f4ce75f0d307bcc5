"""networkx graphs of all four classes. Nodes keep the order in which the graph lists them."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from sksmg.graphs.forms.record import (
    STANDARD,
    RawGraph,
    Request,
    both_directions,
    is_instance,
    missing_attribute,
)
from sksmg.graphs.forms.values import as_values, as_weights, is_missing
from sksmg.graphs.packed import Index, Values


def matches(graph: Any) -> bool:
    return is_instance(graph, "networkx", "Graph")


def _edges(graph: Any) -> tuple[list[tuple[Any, ...]], list[dict[Any, Any]]]:
    """Each edge's `(u, v)` or `(u, v, key)`, and its attributes."""
    view = graph.edges(keys=True, data=True) if graph.is_multigraph() else graph.edges(data=True)
    # list(view) would first walk the whole graph to count the edges.
    edges = list(iter(view))
    return [edge[:-1] for edge in edges], [edge[-1] for edge in edges]


def _directed(graph: Any, ids: list[tuple[Any, ...]]) -> tuple[Index, Index, Index]:
    position = {node: index for index, node in enumerate(graph)}
    first = np.array([position[edge[0]] for edge in ids], dtype=np.int64)
    second = np.array([position[edge[1]] for edge in ids], dtype=np.int64)
    if graph.is_directed():
        return np.arange(len(ids)), first, second
    return both_directions(first, second)


def _attributes(
    ids: list[Any], records: list[dict[Any, Any]], present: set[Any], request: Request, level: str
) -> dict[str, Values]:
    found = {}
    for name, key in request.sources(level, present, "label").items() if ids else ():
        values = [record.get(key) for record in records]
        for which, record, value in zip(ids, records, values, strict=True):
            if value is None:
                raise missing_attribute(level, key, set(record) - {key}, repr(which))
            if is_missing(value):
                raise ValueError(f"the attribute {key!r} of {level} {which!r} is NaN. Fill it in.")
        found[name] = as_values(values, name, level, len(ids))
    return found


def read(graph: Any, request: Request) -> RawGraph:
    ids, edge_records = _edges(graph)
    owner, source, target = _directed(graph, ids)
    node_records = [record for _, record in graph.nodes(data=True)]
    node_keys, edge_keys = set().union(*node_records), set().union(*edge_records)
    raw = RawGraph(len(node_records), source, target)
    raw.nodes = _attributes(list(graph), node_records, node_keys, request, "node")
    for name, values in _attributes(ids, edge_records, edge_keys, request, "edge").items():
        raw.edges[name] = values[owner]
    # `edge_weight` is the name that PyG's to_networkx leaves.
    key = "weight" if "weight" in edge_keys else "edge_weight"
    if key in edge_keys:
        weights = [1 if record.get(key) is None else record[key] for record in edge_records]
        raw.weight = as_weights(weights, key, len(ids))[owner]
    others = (node_keys - {"label", *STANDARD["node"]}) | (
        edge_keys - {"label", key, *STANDARD["edge"]}
    )
    raw.others = set(map(str, others))
    return raw


def node_ids(graph: Any) -> Any:
    return list(graph)


def edge_ids(graph: Any) -> tuple[Any, Index, Index, Index]:
    ids, _ = _edges(graph)
    return ids, *_directed(graph, ids)


def select_edges(graph: Any, edges: Index, flipped: np.ndarray) -> Any:
    ids, records = _edges(graph)
    owner, source, target = (values[edges].tolist() for values in _directed(graph, ids))
    nodes = list(graph)
    result = graph.to_directed_class()()
    result.graph.update(copy.deepcopy(graph.graph))
    result.add_nodes_from((node, _fresh(record)) for node, record in graph.nodes(data=True))
    for edge, start, end, flip in zip(owner, source, target, flipped, strict=True):
        pair = (nodes[end], nodes[start]) if flip else (nodes[start], nodes[end])
        key = ids[edge][2:]
        if result.has_edge(*pair, *key):
            # Only a multigraph can hold a reversed copy beside a kept edge, under a new key.
            if not key:
                continue
            key = (result.new_edge_key(*pair),)
        result.add_edges_from([(*pair, *key, _fresh(records[edge]))])
    return result


def _fresh(record: dict[Any, Any]) -> dict[Any, Any]:
    plain = str | int | float
    return {k: v if isinstance(v, plain) else copy.deepcopy(v) for k, v in record.items()}


def select_nodes(graph: Any, positions: Index) -> Any:
    nodes = list(graph)
    chosen = {nodes[position]: None for position in positions}
    # Graph.subgraph would list the nodes in the order of a set.
    result = type(graph)()
    result.graph.update(copy.deepcopy(graph.graph))
    result.add_nodes_from((node, _fresh(graph.nodes[node])) for node in chosen)
    result.add_edges_from(
        (*edge, _fresh(record))
        for edge, record in zip(*_edges(graph), strict=True)
        if edge[0] in chosen and edge[1] in chosen
    )
    return result
