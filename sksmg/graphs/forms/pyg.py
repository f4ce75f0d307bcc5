"""PyTorch Geometric's `Data`, including the graphs that `from_tables` builds."""

from __future__ import annotations

import copy
import operator
from typing import Any

import numpy as np
import torch
from scipy import sparse

from sksmg.graphs.forms import matrices
from sksmg.graphs.forms.record import (
    STANDARD,
    InputTypeError,
    RawGraph,
    Request,
    is_instance,
    missing_attribute,
)
from sksmg.graphs.forms.values import as_array, as_values, as_weights
from sksmg.graphs.limits import check_limit
from sksmg.graphs.packed import Index, Values

# `Data` has one namespace, so a graph from tables lists which attributes came from which table.
NODE_COLUMNS, EDGE_COLUMNS = "sksmg_node_columns", "sksmg_edge_columns"
NODE_KEYS = ("x", "node_type", "pos", "node_ids", "feat", "n_id")
# The position of the table row that each directed edge came from.
EDGE_ROW = "sksmg_edge_row"
_NEVER_UNUSED = {
    "label",
    "edge_label",
    "edge_weight",
    EDGE_ROW,
    *STANDARD["node"],
    *STANDARD["edge"],
}


def matches(graph: Any) -> bool:
    return is_instance(graph, "torch_geometric.data.data", "BaseData")


def _fields(graph: Any) -> dict[str, Any]:
    """A new dict of the graph's attributes, with its edges as `edge_index`."""
    if not is_instance(graph, "torch_geometric.data", "Data"):
        raise InputTypeError(
            f"{type(graph).__name__} is not supported. Convert it to Data; for HeteroData, "
            "to_homogeneous() does so and keeps the types as node_type and edge_type."
        )
    fields = graph.to_dict()
    if "ptr" in fields and is_instance(graph, "torch_geometric.data", "Batch") and len(graph) > 1:
        raise InputTypeError(
            f"it is a Batch of {len(graph)} graphs. Pass the Batch itself as X, or the data set "
            "in place of its DataLoader."
        )
    if "edge_index" not in fields and ("adj_t" in fields or "adj" in fields):
        transposed = "adj_t" in fields
        raw = matrices.read(fields.pop("adj_t" if transposed else "adj"), Request())
        ends = (raw.target, raw.source) if transposed else (raw.source, raw.target)
        fields["edge_index"] = torch.from_numpy(np.stack(ends).astype(np.int64))
        fields.setdefault("edge_weight", torch.as_tensor(raw.weight))
        fields.setdefault("num_nodes", raw.num_nodes)
    return fields


def _edge_index(fields: dict[str, Any]) -> np.ndarray:
    try:
        index = as_array(fields.get("edge_index", ()))
    except ValueError as error:
        raise ValueError(f"edge_index {error}.") from None
    if not isinstance(index, np.ndarray):
        raise ValueError("edge_index is a sparse matrix. Pass the matrix itself as the graph.")
    if index.size == 0:
        return np.empty((2, 0), dtype=np.int64)
    if index.ndim != 2 or len(index) != 2:
        raise ValueError(f"edge_index has shape {index.shape}, but must be (2, number of edges).")
    if index.dtype.kind in "iu":
        return index
    if index.dtype.kind == "f" and np.all((np.abs(index) < 2.0**62) & (index == np.rint(index))):
        return index.astype(np.int64)
    raise ValueError(f"edge_index must hold integers, but has other values of dtype {index.dtype}.")


def _length(value: Any) -> int | None:
    if isinstance(value, list | tuple):
        return len(value)
    return next(iter(getattr(value, "shape", ())), None)


def _num_nodes(fields: dict[str, Any], index: np.ndarray) -> int:
    if fields.get("num_nodes") is not None:
        try:
            count = operator.index(fields["num_nodes"])
        except TypeError:
            count = -1
        if count < 0:
            raise ValueError(f"num_nodes is {fields['num_nodes']!r}, but must be an integer >= 0.")
        return count
    for key in (*NODE_KEYS, *(key for key in fields if key.startswith("node_"))):
        if key in fields and (length := _length(fields[key])) is not None:
            return length
    return max(int(index.max()) + 1, 0) if index.size else 0


def _level(key: str, fields: dict[str, Any], num_nodes: int, num_edges: int) -> str | None:
    """Whether an attribute describes nodes, edges or (None) the graph as a whole."""
    if key in fields.get(NODE_COLUMNS, ()):
        return "node"
    if key in fields.get(EDGE_COLUMNS, ()):
        return "edge"
    if key.endswith("index") or key.startswith("sksmg_") or key in ("face", "ptr"):
        return None
    length = _length(fields[key])
    if length == num_edges and ("edge" in key or key == "weight"):
        return "edge"
    if length == num_nodes and (length != 1 or key != "y"):
        return "node"
    # One value beside one edge is far more often the graph's target than the edge's.
    return "edge" if length == num_edges != 1 and key not in NODE_KEYS else None


def _attributes(
    fields: dict[str, Any], request: Request, level: str, rows: int
) -> dict[str, Values]:
    if not rows:
        for name, key in request.sources(level, fields).items():
            if name.startswith((level, "x")) and _length(fields.get(key)):
                as_values(fields[key], name, level, rows)
        return {}
    label = ""
    if NODE_COLUMNS in fields:
        label = "label" if level == "node" else "edge_label"
    found = {}
    for name, key in request.sources(level, fields, label).items():
        # Edge columns of tables have this prefix, and from_networkx adds it to shared names.
        if level == "edge" and f"edge_{key}" in fields:
            key = f"edge_{key}"
        if key not in fields:
            raise missing_attribute(level, key, [k for k in fields if not k.startswith("sksmg_")])
        found[name] = as_values(fields[key], name, level, rows)
    return found


def read(graph: Any, request: Request) -> RawGraph:
    fields = _fields(graph)
    index = _edge_index(fields)
    num_nodes, num_edges = _num_nodes(fields, index), index.shape[1]
    weight = None
    if "edge_weight" in fields:
        weight = as_weights(fields["edge_weight"], "edge_weight", num_edges)
    elif "weight" in fields and _level("weight", fields, num_nodes, num_edges) == "edge":
        weight = as_weights(fields["weight"], "weight", num_edges)
    columns = (*fields.get(NODE_COLUMNS, ()), *fields.get(EDGE_COLUMNS, ()))
    return RawGraph(
        num_nodes,
        index[0],
        index[1],
        weight,
        _attributes(fields, request, "node", num_nodes),
        _attributes(fields, request, "edge", num_edges),
        # A table whose features were named has had its other columns left out on purpose.
        others=() if "x" in fields else set(columns) - _NEVER_UNUSED,
        encoded=bool(fields.get("sksmg_encoded", False)),
    )


def node_ids(graph: Any) -> Any:
    fields = _fields(graph)
    count = _num_nodes(fields, _edge_index(fields))
    check_limit("SKSMG_MAX_NODES", count, f"it has {count:,} nodes")
    ids = fields.get("node_ids")
    if ids is None or _length(ids) != count:
        return range(count)
    return ids if isinstance(ids, list) else np.array(as_array(ids))


def edge_ids(graph: Any) -> tuple[Any, Index, Index, Index]:
    fields = _fields(graph)
    source, target = _edge_index(fields)
    if EDGE_ROW in fields:
        ids, owner = np.unique(as_array(fields[EDGE_ROW]), return_inverse=True)
    else:
        ids = owner = np.arange(len(source))
    return ids, owner, source, target


def _take(value: Any, positions: Index | None) -> Any:
    """A copy of some rows of an attribute, or of all of it."""
    if isinstance(value, torch.Tensor):
        # A deep copy would take the whole storage of a data set that the tensor is a view of.
        value = value.detach()
        if positions is None:
            return value.clone()
        index = torch.as_tensor(positions, device=value.device)
        if value.layout == torch.strided:
            return value[index]
        return value.to_sparse_coo().index_select(0, index).to_sparse(layout=value.layout)
    if positions is None:
        return copy.deepcopy(value)
    if isinstance(value, list | tuple):
        return copy.deepcopy([value[position] for position in positions])
    if sparse.issparse(value):
        return value.tocsr()[positions].asformat(value.format)
    return value.take(positions, axis=0)


def _rebuild(graph: Any, nodes: Index | None, edges: Index, index: np.ndarray) -> Any:
    fields = _fields(graph)
    old_index = _edge_index(fields)
    num_nodes = _num_nodes(fields, old_index)
    result = copy.copy(graph)
    for key in set(graph.keys()) - set(fields):
        del result[key]
    for key, value in fields.items():
        if key != "edge_index":
            level = _level(key, fields, num_nodes, old_index.shape[1])
            result[key] = _take(value, {"node": nodes, "edge": edges, None: None}[level])
    device = getattr(fields.get("edge_index"), "device", "cpu")
    result.edge_index = torch.as_tensor(index, dtype=torch.int64, device=device)
    if "x" not in fields or "num_nodes" in fields:
        result.num_nodes = num_nodes if nodes is None else len(nodes)
    return result


def select_edges(graph: Any, edges: Index, flipped: np.ndarray) -> Any:
    index = _edge_index(_fields(graph)).take(edges, axis=1)
    index[:, flipped] = index[::-1, flipped]
    return _rebuild(graph, None, edges, index)


def select_nodes(graph: Any, positions: Index) -> Any:
    index = _edge_index(_fields(graph))
    edges = np.flatnonzero(np.isin(index, positions).all(axis=0))
    return _rebuild(graph, positions, edges, np.searchsorted(positions, index.take(edges, axis=1)))


def from_raw(raw: RawGraph) -> Any:
    """A `Data` object with copies of these arrays, which reads back as the same graph."""
    from torch_geometric.data import Data

    index = torch.from_numpy(np.stack([raw.source, raw.target]).astype(np.int64))
    graph = Data(edge_index=index, num_nodes=raw.num_nodes)
    if raw.weight is not None:
        graph.edge_weight = torch.tensor(raw.weight)
    if set(raw.nodes) <= set(STANDARD["node"]) and set(raw.edges) <= set(STANDARD["edge"]):
        graph.update({name: _attribute(values) for name, values in (raw.nodes | raw.edges).items()})
    else:
        attach_columns(graph, raw.nodes, raw.edges)
    if raw.encoded:
        graph.sksmg_encoded = True
    return graph


def attach_columns(graph: Any, nodes: dict[Any, Any], edges: dict[Any, Any]) -> None:
    """Add copies of named columns. A name that is taken, or means something else, gains a `_`."""
    reserved = {"node": {"edge_weight", *STANDARD["edge"]}, "edge": set()}
    for level, columns, listing in ("node", nodes, NODE_COLUMNS), ("edge", edges, EDGE_COLUMNS):
        keys = []
        for name, values in columns.items():
            key = str(name)
            if level == "edge" and not key.startswith(("edge_", "sksmg_")):
                key = f"edge_{key}"
            while key in graph or key in reserved[level]:
                key += "_"
            graph[key] = _attribute(values)
            keys.append(key)
        graph[listing] = tuple(keys)


def _attribute(values: Any) -> Any:
    array = np.array(values) if isinstance(values, np.ndarray) else values.toarray()
    return torch.from_numpy(array) if array.dtype.kind in "bif" else array
