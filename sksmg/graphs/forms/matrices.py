"""Adjacency matrices of NumPy, SciPy, torch and pandas, alone or paired with node features."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
import torch
from scipy import sparse

from sksmg.graphs.forms.record import RawGraph, Request, is_instance, missing_attribute
from sksmg.graphs.forms.values import as_array, as_real, as_values, is_number
from sksmg.graphs.limits import check_limit
from sksmg.graphs.packed import Index


def is_matrix(value: Any) -> bool:
    """Whether this has two axes, counting nested lists of numbers."""
    if isinstance(value, list | tuple):
        row = value[0] if value else None
        is_row = isinstance(row, list | tuple) or getattr(row, "ndim", 0) == 1
        return is_row and len(row) > 0 and is_number(row[0])  # type: ignore[arg-type, index]
    return getattr(value, "ndim", 0) == 2


def is_pair(value: Any) -> bool:
    """Whether this is `(adjacency, features)`."""
    holds_objects = isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1
    sequence = holds_objects or isinstance(value, tuple | list)
    return sequence and len(value) == 2 and is_matrix(value[0])


def matches(graph: Any) -> bool:
    return is_pair(graph) or is_matrix(graph)


def _is_frame(value: Any) -> bool:
    return is_instance(value, "pandas", "DataFrame")


def _reorders(labels: Any, index: Any) -> bool:
    same_labels = index.is_unique and len(labels) == len(index) and set(labels) == set(index)
    return same_labels and not labels.equals(index)


def _split(graph: Any) -> tuple[Any, Any]:
    """The adjacency and the features. Labelled axes follow the order of the adjacency's rows."""
    pair: Any = graph if is_pair(graph) else (graph, None)
    matrix, features = pair
    if _is_frame(matrix):
        if _reorders(matrix.columns, matrix.index):
            matrix = matrix[matrix.index]
        if _is_frame(features) and _reorders(features.index, matrix.index):
            features = features.loc[matrix.index]
    return matrix, features


def _square(matrix: Any) -> Any:
    try:
        array = as_array(matrix)
        array = as_real(array.astype(float) if array.dtype == object else array)
    except (TypeError, ValueError) as error:
        raise ValueError(f"the adjacency is not a matrix of real numbers: {error}.") from None
    if array.ndim != 2 or array.shape[0] != array.shape[1]:
        raise ValueError(
            f"the adjacency matrix has shape {array.shape}, but must be square. To give node "
            "features too, pass a list of pairs: [(adjacency, features), ...]."
        )
    check_limit("SKSMG_MAX_NODES", array.shape[0], f"it has {array.shape[0]:,} nodes")
    return array


def _entries(array: Any) -> tuple[Index, Index, np.ndarray]:
    """Row, column and value of each nonzero entry, row by row."""
    if isinstance(array, np.ndarray):
        source, target = np.nonzero(array)
        return source, target, array[source, target]
    # The copy keeps SciPy from tidying the user's own matrix in place.
    rows = sparse.csr_array(array, copy=True)
    try:
        rows.check_format()
    except ValueError as error:
        raise ValueError(f"the sparse adjacency matrix is malformed: {error}.") from None
    rows.sum_duplicates()
    rows.eliminate_zeros()
    source = np.repeat(np.arange(rows.shape[0], dtype=rows.indices.dtype), np.diff(rows.indptr))
    return source, rows.indices, rows.data


def read(graph: Any, request: Request) -> RawGraph:
    matrix, features = _split(graph)
    array = _square(matrix)
    source, target, weight = _entries(array)
    raw = RawGraph(array.shape[0], source, target, weight)
    offered: dict[str, Any] = {"node": {}, "edge": {"weight": weight}}
    if features is not None:
        columns = dict(features.items()) if _is_frame(features) else {}
        by_name = request.selection.node_attrs is not None
        offered["node"] = {"x": features} | (columns if by_name else {})
    for level, found, rows in ("node", raw.nodes, raw.num_nodes), ("edge", raw.edges, len(source)):
        for name in request.sources(level, offered[level]):
            if name in offered[level]:
                found[name] = as_values(offered[level][name], name, level, rows)
            elif rows:
                raise missing_attribute(level, name, offered[level])
    return raw


def node_ids(graph: Any) -> Any:
    matrix, _ = _split(graph)
    return list(matrix.index) if _is_frame(matrix) else range(_square(matrix).shape[0])


def edge_ids(graph: Any) -> tuple[Any, Index, Index, Index]:
    matrix, _ = _split(graph)
    source, target, _ = _entries(_square(matrix))
    if _is_frame(matrix):
        ids: Any = list(zip(matrix.index[source], matrix.index[target], strict=True))
    else:
        ids = np.stack([source, target], axis=1)
    return ids, np.arange(len(source)), source, target


def _like(original: Any, array: Any, rows: Any = slice(None), columns: Any = slice(None)) -> Any:
    """A new array in the library, layout and dtype of `original`, with some of its labels."""
    if sparse.issparse(original):
        return type(original)(array)
    if isinstance(original, torch.Tensor) and original.layout != torch.strided:
        coo = sparse.coo_array(array)
        index = torch.from_numpy(np.stack(coo.coords))
        tensor = torch.sparse_coo_tensor(index, coo.data, coo.shape, check_invariants=True)
        tensor = tensor.coalesce().to(original.device, original.dtype)
        return tensor.to_sparse(layout=original.layout)
    if isinstance(original, torch.Tensor):
        return torch.tensor(array, dtype=original.dtype, device=original.device)
    if _is_frame(original):
        return type(original)(array, original.index[rows], original.columns[columns])
    return np.array(array).view(np.matrix) if isinstance(original, np.matrix) else np.array(array)


def _take_rows(features: Any, positions: Index) -> Any:
    if features is None:
        return None
    if hasattr(features, "iloc"):
        return features.iloc[positions].copy()
    array = as_array(features)
    return _like(features, (array.tocsr() if sparse.issparse(array) else array)[positions])


def select_edges(graph: Any, edges: Index, flipped: np.ndarray) -> Any:
    matrix, features = _split(graph)
    array = _square(matrix)
    source, target, weight = (values[edges] for values in _entries(array))
    source[flipped], target[flipped] = target[flipped], source[flipped]
    if flipped.any():
        # A cell holds one edge. Kept edges come first, so they win over reversed copies.
        _, first = np.unique(source.astype(np.int64) * array.shape[0] + target, return_index=True)
        source, target, weight = source[first], target[first], weight[first]
    if sparse.issparse(array):
        kept = sparse.coo_array((weight, (source, target)), array.shape)
    else:
        kept = np.zeros_like(array)
        kept[source, target] = weight
    if not is_pair(graph):
        return _like(matrix, kept)
    is_tensor = isinstance(features, torch.Tensor)
    return _like(matrix, kept), features.detach().clone() if is_tensor else copy.deepcopy(features)


def select_nodes(graph: Any, positions: Index) -> Any:
    matrix, features = _split(graph)
    array = _square(matrix)
    array = array.tocsr() if sparse.issparse(array) else array
    result = _like(matrix, array[positions][:, positions], positions, positions)
    return (result, _take_rows(features, positions)) if is_pair(graph) else result
