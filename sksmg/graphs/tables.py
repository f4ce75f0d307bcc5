"""A graph from an edge table and a node table."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from sksmg.graphs.containers import is_table
from sksmg.graphs.forms import pyg
from sksmg.graphs.forms.record import InputTypeError, both_directions
from sksmg.graphs.forms.values import is_missing, is_number
from sksmg.graphs.inputs import object_array
from sksmg.graphs.limits import check_limit


def from_tables(
    edges: Any,
    nodes: Any = None,
    *,
    source: Hashable | None = None,
    target: Hashable | None = None,
    node_id: Hashable | None = None,
    features: Sequence[Hashable] | None = None,
    directed: bool = True,
) -> Any:
    """Build a graph from a table of edges and a table of nodes.

    Nothing is lost: nodes keep their table's order and ids, with or without edges, repeated
    pairs stay separate edges, and every column becomes an attribute.

    Parameters
    ----------
    edges : DataFrame or dict of columns
        One row for each edge. Another column `c` becomes the attribute `edge_c`. Of those,
        `weight` (1 where it is missing) and `label` or `type` are used without being chosen.
    nodes : DataFrame or dict of columns, optional
        One row for each node. Without it, nodes are in order of first appearance in `edges`.
    source, target : column name, optional
        The ends of each edge. By default the columns "source" and "target", else the first two.
    node_id : column name, optional
        The nodes' ids. By default the column "id" or "node_id", else an index that is named or
        does not hold integers, else the first column.
    features : list of column names, optional
        Numeric node columns to join into the features `x`. A column is never a feature just
        for being in the table, since it may be the target. Columns of any kind can also be
        chosen later, with `GraphEncoder(node_attrs=...)`.
    directed : bool, default=True
        If False, each row is an edge in both directions.

    Returns
    -------
    graph : torch_geometric.data.Data
        Its `node_ids` are the ids. Explanations name an edge by its row's position in `edges`.

    Examples
    --------
    >>> from sksmg import from_tables, nodes
    >>> edges = {"source": ["ann", "ann"], "target": ["bob", "bob"], "weight": [2.0, 0.5]}
    >>> people = {"id": ["bob", "cy", "ann"], "age": [31, 45, 27], "churned": [0, 1, 0]}
    >>> graph = from_tables(edges, people, features=["age"])
    >>> graph.edge_index.tolist()
    [[2, 2], [0, 0]]
    >>> nodes(graph).ids.tolist()
    ['bob', 'cy', 'ann']
    """
    from torch_geometric.data import Data

    edge_columns = _read_table(edges, "edges")
    starts, ends = _pop_ends(edge_columns, source, target)
    check_limit("SKSMG_MAX_EDGES", len(starts), f"The edge table has {len(starts):,} rows")
    if nodes is None:
        node_columns = {}
        ids = list(dict.fromkeys(node for pair in zip(starts, ends, strict=True) for node in pair))
        ids = [node for node in ids if not is_missing(node)]
    else:
        node_columns = _read_table(nodes, "nodes")
        ids = _pop_ids(node_columns, nodes, node_id)
    check_limit("SKSMG_MAX_NODES", len(ids), f"The tables have {len(ids):,} nodes")
    position = _positions(ids)
    first, second = _look_up(starts, position), _look_up(ends, position)
    rows, first, second = (
        (np.arange(len(first)), first, second) if directed else both_directions(first, second)
    )
    graph = Data(edge_index=torch.from_numpy(np.stack([first, second])), num_nodes=len(ids))
    graph.node_ids = np.array(ids) if {type(node) for node in ids} == {int} else object_array(ids)
    if features is not None:
        graph.x = _feature_matrix(node_columns, features, len(ids))
    if (name := _find(edge_columns, "edge_weight", "weight")) is not None:
        edge_columns = {"edge_weight": _weights(edge_columns.pop(name), name)} | edge_columns
    edge_columns[pyg.EDGE_ROW] = np.arange(len(starts))
    pyg.attach_columns(graph, node_columns, {k: v[rows] for k, v in edge_columns.items()})
    return graph


def _read_table(table: Any, what: str) -> dict[Any, np.ndarray]:
    if not is_table(table) and not isinstance(table, Mapping):
        raise InputTypeError(
            f"{what} must be a DataFrame or a dict of columns, not {type(table).__name__}."
        )
    names = list(table.columns if is_table(table) else table)
    if len(set(names)) < len(names):
        raise ValueError(f"The columns of {what} need distinct names, but are {names}.")
    columns = {name: _read_column(table[name]) for name in names}
    lengths = {name: len(column) for name, column in columns.items()}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"The columns of {what} differ in length: {lengths}.")
    return columns


def _read_column(column: Any) -> np.ndarray:
    """A copy, as numbers where the values allow it and otherwise as the objects they are."""
    if isinstance(column, torch.Tensor):
        column = column.numpy(force=True)
    dtype = getattr(column, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "biufmM":
        return np.array(column)
    values = column.tolist() if hasattr(column, "tolist") else list(column)
    if all(map(is_number, values)):
        return np.array(values)
    return object_array([v if isinstance(v, str) else copy.deepcopy(v) for v in values])


def _column(columns: dict[Any, np.ndarray], name: Any, table: str) -> np.ndarray:
    if name not in columns:
        raise ValueError(f"The {table} table has no column {name!r}, only {list(columns)}.")
    return columns[name]


def _find(columns: dict[Any, np.ndarray], *usual: str) -> Any:
    """The column with one of the usual names, also as Gephi and spreadsheets write it."""
    loose = {str(name).strip().lower(): name for name in columns}
    return next((name if name in columns else loose[name] for name in usual if name in loose), None)


def _pop_ends(columns: dict[Any, np.ndarray], source: Any, target: Any) -> tuple[list, list]:
    names = [
        _find(columns, default) if name is None else name
        for name, default in ((source, "source"), (target, "target"))
    ]
    if names == [None, None]:
        names = list(columns)[:2]
    if len(set(names) - {None}) < 2:
        raise ValueError(
            f"Name two of the edge table's columns {list(columns)} with source= and target=."
        )
    starts, ends = (_column(columns, name, "edge").tolist() for name in names)
    for name in names:
        del columns[name]
    return starts, ends


def _pop_ids(columns: dict[Any, np.ndarray], table: Any, name: Any) -> list[Any]:
    index = table.index if hasattr(table, "iloc") else None
    if name is None:
        name = _find(columns, "id", "node_id")
    if index is not None and name not in columns:
        holds_ids = index.name is not None or index.dtype.kind not in "iu" or not columns
        if holds_ids and name in (None, index.name):
            return index.tolist()
    if name is None:
        name = next(iter(columns), "id")
    ids = _column(columns, name, "node").tolist()
    del columns[name]
    return ids


def _positions(ids: list[Any]) -> dict[Any, int]:
    position: dict[Any, int] = {}
    for row, node in enumerate(ids):
        if is_missing(node):
            raise ValueError(f"Row {row} of the node table has no id.")
        if position.setdefault(node, row) != row:
            raise ValueError(
                f"Rows {position[node]} and {row} of the node table both have the id {node!r}. "
                "Drop one, or name the column of ids with node_id=."
            )
    return position


def _look_up(ends: list[Any], position: dict[Any, int]) -> np.ndarray:
    found = np.fromiter((position.get(node, -1) for node in ends), np.int64, len(ends))
    if (found < 0).any():
        row = int(found.argmin())
        if is_missing(ends[row]):
            raise ValueError(f"Row {row} of the edge table has no id at one end.")
        raise ValueError(
            f"Row {row} of the edge table refers to the node {ends[row]!r}, which is not in the "
            f"node table, whose first id is {next(iter(position), None)!r}. Add the node, or "
            "name the right columns with source=, target= and node_id=."
        )
    return found


def _numbers(column: np.ndarray, name: Any) -> np.ndarray:
    if column.dtype.kind in "biuf":
        return column.astype(float)
    for row, value in enumerate(column):
        if column.dtype != object or not (is_number(value) or is_missing(value)):
            raise ValueError(f"The column {name!r} must hold numbers, but row {row} is {value!r}.")
    return np.array([np.nan if is_missing(value) else value for value in column], dtype=float)


def _weights(column: np.ndarray, name: str) -> np.ndarray:
    weights = _numbers(column, name)
    return np.where(np.isnan(weights), 1.0, weights)


def _feature_matrix(columns: dict[Any, np.ndarray], names: Any, rows: int) -> torch.Tensor:
    names = [names] if isinstance(names, str) else list(names)
    chosen = [_numbers(_column(columns, name, "node"), name) for name in names]
    return torch.from_numpy(np.column_stack([np.empty((rows, 0)), *chosen])).float()
