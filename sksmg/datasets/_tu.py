"""Turn the tables of a TU data set into graphs."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch

from sksmg.datasets._table import Table, find_delimiter, is_whole, read_table
from sksmg.datasets._tu_files import TextFile, open_data_set
from sksmg.graphs.packed import pointers

if TYPE_CHECKING:
    from torch_geometric.data import Data

Columns = dict[str, np.ndarray]

_NODE_PARTS = {"node_attributes": "x", "node_labels": "node_type"}
_EDGE_PARTS = {"edge_attributes": "edge_attr", "edge_labels": "edge_type", "edge_gt": "edge_gt"}
# Among fewer graphs, an unusual last graph says nothing about a cut.
_MIN_GRAPHS_FOR_A_PATTERN = 10
_IF_INTENDED = "If the data set is meant to be so, pass strict=False."


def load_tu(path: str | os.PathLike[str], *, strict: bool = True) -> tuple[list[Data], np.ndarray]:
    """Read a data set in the TU format from a zip archive or a folder.

    Each row of ``<NAME>_A.txt`` is one directed edge. A row that repeats an earlier one, in its
    two nodes and in all its edge values, is dropped. Nodes and edges keep the files' order.

    Parameters
    ----------
    path : str or path-like
        The archive, or the folder that holds its files. Nothing is extracted or written.
    strict : bool, default=True
        The format stores no counts, so a file that was cut at the end of a line can still be
        valid. If True, refuse a data set whose last graphs, unlike all the others, have no
        nodes, no edges or one-way edges.

    Returns
    -------
    X : list of torch_geometric.data.Data
        Each has `num_nodes` and `edge_index`. Where the data set has them, attributes are in
        `x` and `edge_attr` (float32), raw labels in `node_type` and `edge_type` (int64), and
        the marked edges of ``<NAME>_edge_gt.txt`` and their ends in `edge_gt` and `node_gt`.
    y : ndarray of shape (n_graphs,) or (n_graphs, n_targets)
        The values of ``<NAME>_graph_labels.txt``, or else of ``<NAME>_graph_attributes.txt``.

    Raises
    ------
    ValueError
        If a file is damaged or the files disagree, naming the file and the line; or if the
        data set is past a size limit.

    References
    ----------
    Morris et al., "TUDataset: A collection of benchmark datasets for learning with graphs", 2020.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from sksmg.datasets import load_tu
    >>> files = {"A": "1, 2\\n2, 1", "graph_indicator": "1\\n1\\n2", "graph_labels": "-1\\n1"}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for part, text in files.items():
    ...         _ = pathlib.Path(folder, f"TINY_{part}.txt").write_text(text)
    ...     X, y = load_tu(folder)
    >>> [graph.num_nodes for graph in X], y.tolist()
    ([2, 1], [-1, 1])
    """
    with open_data_set(Path(path).expanduser()) as files:
        targets = _read_targets(files)
        indicator = _read_indicator(files["graph_indicator"], targets)
        owner = indicator.values[:, 0] - 1
        edges = _read_edges(files["a"], indicator)
        node_columns = _read_columns(files, _NODE_PARTS, indicator, "SKSMG_MAX_NODES")
        edge_columns = _read_columns(files, _EDGE_PARTS, edges, "SKSMG_MAX_EDGES")
        ends = edges.values
        ends -= 1
        if strict:
            _check_last_graphs_have_nodes(targets, indicator)
            if not edge_columns:  # otherwise their length vouches for the edge list's
                _check_last_graphs_have_edges(edges, owner)
    graphs = _split(len(targets), owner, ends, node_columns, edge_columns)
    return graphs, _flat(targets.values)


def _flat(values: np.ndarray) -> np.ndarray:
    return values[:, 0] if values.shape[1] == 1 else values


def _read_numbers(files: dict[str, TextFile], part: str, limit: str) -> Table:
    # The edge list always has two columns, so it shows which delimiter the data set uses.
    usual = find_delimiter(files["a"]) if part.endswith("attributes") else ","
    return read_table(files[part], limit, 1 if part == "edge_gt" else None, usual)


def _read_targets(files: dict[str, TextFile]) -> Table:
    labelled = "graph_labels" in files
    table = _read_numbers(
        files, "graph_labels" if labelled else "graph_attributes", "SKSMG_MAX_NODES"
    )
    if not len(table):
        raise table.error(0, "the file is empty.")
    # NaN stays: it is how a target says "not measured".
    table.refuse(np.isinf(table.values), lambda value: f"a target cannot be {value}.")
    if labelled and is_whole(table.values).all():
        return table.as_integers()
    return Table(table.file, table.values.astype(np.float64))


def _read_indicator(file: TextFile, targets: Table) -> Table:
    table = read_table(file, "SKSMG_MAX_NODES", width=1).as_integers()
    _check_ids(table, "graph", targets)
    return table


def _read_edges(file: TextFile, indicator: Table) -> Table:
    table = read_table(file, "SKSMG_MAX_EDGES", width=2).as_integers()
    _check_ids(table, "node", indicator)
    graph_of = np.append(0, indicator.values)
    crossing = graph_of[table.values[:, 0]] != graph_of[table.values[:, 1]]
    if crossing.any():
        row = int(crossing.argmax())
        u, v = table.values[row]
        raise table.error(
            row,
            f"this edge joins node {u} of graph {graph_of[u]} and node {v} of graph "
            f"{graph_of[v]}. Either it or {indicator.file.name} is damaged.",
        )
    return table


def _check_ids(table: Table, kind: str, listing: Table) -> None:
    """Each id must be the number of a row in `listing`."""
    table.refuse(table.values < 1, lambda value: f"{kind} ids start at 1, but found {value}.")
    table.refuse(
        table.values > len(listing),
        lambda value: (
            f"there is no {kind} {value}: {listing.file.name} ends after "
            f"{len(listing)} lines of values. One of the two files is damaged or cut short."
        ),
    )


def _read_columns(
    files: dict[str, TextFile], parts: dict[str, str], reference: Table, limit: str
) -> Columns:
    columns = {}
    for part, name in parts.items():
        if part not in files:
            continue
        table = _read_numbers(files, part, limit)
        if len(table) != len(reference):
            short, long = sorted((table, reference), key=len)
            raise short.error(
                len(short),
                f"the file ends after {len(short)} rows, but {long.file.name} has {len(long)}. "
                "They must have one row each for the same things.",
            )
        if part.endswith("attributes"):
            columns[name] = table.as_float32().values
        elif part.endswith("labels"):
            columns[name] = _flat(table.as_integers().values)
        else:
            table.refuse(~np.isin(table.values, (0, 1)), lambda value: f"{value} is not 0 or 1.")
            columns[name] = table.values[:, 0] == 1
    return columns


def _check_last_graphs_have_nodes(targets: Table, indicator: Table) -> None:
    sizes = np.bincount(indicator.values[:, 0] - 1)
    if len(sizes) < len(targets) and sizes.all():
        raise targets.error(
            len(sizes),
            f"the graphs from here on have no nodes, for {indicator.file.name} stops at graph "
            f"{len(sizes)}. One of the two files seems to have the wrong length. {_IF_INTENDED}",
        )


def _check_last_graphs_have_edges(edges: Table, owner: np.ndarray) -> None:
    source, target = edges.values.T
    out_degree = np.bincount(source, minlength=len(owner))
    in_degree = np.bincount(target, minlength=len(owner))
    edgeless = (np.bincount(owner, in_degree) == 0) & (np.bincount(owner) > 1)
    one_way = np.bincount(owner, out_degree != in_degree) > 0
    last = owner[out_degree > 0].max(initial=0)
    if last + edgeless[last:].sum() < _MIN_GRAPHS_FOR_A_PATTERN:
        return
    for odd, what in ((one_way, "one-way edges"), (edgeless, "no edges")):
        if odd[last:].any() and not odd[:last].any():
            raise edges.error(
                len(edges),
                f"the file seems to be cut short: it leaves graph {odd.argmax() + 1} with {what}, "
                f"unlike every graph before it. {_IF_INTENDED}",
            )


def _distinct_rows(ends: np.ndarray, n_nodes: int, columns: Columns) -> np.ndarray:
    """The rows that repeat no earlier row, in order."""
    pair = ends[:, 0] * n_nodes + ends[:, 1]
    keys = [pair]
    for values in columns.values():
        keys.extend(np.atleast_2d(values.T))
    order = np.lexsort(keys[::-1])  # stable, so the first of equal rows comes first
    differs = np.zeros(len(order), dtype=bool)
    differs[:1] = True
    for key in keys:
        in_order = key[order]
        differs[1:] |= in_order[1:] != in_order[:-1]
    keep = np.zeros(len(order), dtype=bool)
    keep[order] = differs
    return np.flatnonzero(keep)


def _group(owner: np.ndarray, n_graphs: int) -> tuple[np.ndarray, np.ndarray]:
    return np.argsort(owner, kind="stable"), pointers(np.bincount(owner, minlength=n_graphs))


def _split(
    n_graphs: int, owner: np.ndarray, ends: np.ndarray, node_columns: Columns, edge_columns: Columns
) -> list[Data]:
    from torch_geometric.data import Data

    if "edge_gt" in edge_columns:
        node_columns["node_gt"] = np.zeros(len(owner), dtype=bool)
        node_columns["node_gt"][ends[edge_columns["edge_gt"]]] = True
    node_order, node_ptr = _group(owner, n_graphs)
    position = np.empty_like(owner)
    position[node_order] = np.arange(len(owner)) - node_ptr[owner[node_order]]
    distinct = _distinct_rows(ends, len(owner), edge_columns)
    edge_order, edge_ptr = _group(owner[ends[distinct, 0]], n_graphs)

    graphs = []
    for i in range(n_graphs):
        nodes = node_order[node_ptr[i] : node_ptr[i + 1]]
        edges = distinct[edge_order[edge_ptr[i] : edge_ptr[i + 1]]]
        # Indexing by arrays copies: a view would drag the whole data set into a graph's pickle.
        arrays = {"edge_index": np.ascontiguousarray(position[ends.take(edges, axis=0)].T)}
        arrays |= {name: values[nodes] for name, values in node_columns.items()}
        arrays |= {name: values[edges] for name, values in edge_columns.items()}
        tensors = {name: torch.from_numpy(values) for name, values in arrays.items()}
        graphs.append(Data(**tensors, num_nodes=len(nodes)))
    return graphs
