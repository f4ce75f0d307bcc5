"""Nodes as samples: a view that scikit-learn can slice while the graphs stay whole."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np

from sksmg.graphs.assemble import check_counts, pack_graphs
from sksmg.graphs.containers import is_single_graph, is_table
from sksmg.graphs.forms import form_of, matrices
from sksmg.graphs.forms.record import InputTypeError, Request, naming_graph
from sksmg.graphs.inputs import STANDARD_ATTRIBUTES, as_input, object_array
from sksmg.graphs.packed import Index, PackedGraphs, Selection
from sksmg.graphs.slicing import select_rows


class NodeView:
    """Some nodes of some graphs, one sample each. `nodes` makes one.

    Attributes
    ----------
    graphs : list
        The whole graphs, shared by all slices of the view.
    index : ndarray of int
        Each sample's position among the nodes of all the graphs, laid end to end.
    """

    def __init__(self, graphs: list[Any], index: Index, node_ids: list[Any]) -> None:
        self.graphs = graphs
        self.index = index
        self._node_ids = node_ids

    @property
    def shape(self) -> tuple[int]:
        return (len(self.index),)

    @property
    def ids(self) -> np.ndarray:
        """Each sample's node id; for several graphs, `(graph's position, node id)`."""
        return self._all_ids()[self.index]

    def _all_ids(self) -> np.ndarray:
        if len(self._node_ids) > 1:
            per_graph = (i.tolist() if isinstance(i, np.ndarray) else i for i in self._node_ids)
            return object_array([(g, node) for g, ids in enumerate(per_graph) for node in ids])
        ids = self._node_ids[0]
        if isinstance(ids, range):
            return np.arange(len(ids))
        if isinstance(ids, np.ndarray):
            return ids
        return np.array(ids) if all(type(node) is int for node in ids) else object_array(ids)

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, key: Any) -> NodeView:
        return NodeView(self.graphs, np.atleast_1d(select_rows(self.index, key)), self._node_ids)

    def __iter__(self) -> Iterator[NodeView]:
        return (self[row : row + 1] for row in range(len(self)))

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        # Bagging and boosting insist on a table. `as_view` puts its rows together again.
        if dtype is not None and np.dtype(dtype) != object:
            raise InputTypeError("A nodes() view is no table of numbers. See its .ids and .index.")
        return object_array(self)[:, None]

    def __repr__(self) -> str:
        total = sum(map(len, self._node_ids))
        return f"<NodeView: {len(self):,} of {total:,} nodes in {len(self.graphs):,} graph(s)>"

    def _as_input(self) -> NoReturn:
        raise InputTypeError(
            "X is a nodes() view, but a list of graphs is expected here. For node tasks use "
            "NeuralSparseClassifier; for whole graphs pass a list, such as [graph]."
        )

    def pack(
        self, selection: Selection = STANDARD_ATTRIBUTES, *, warn_unused: bool = False
    ) -> PackedGraphs:
        """All the graphs, whole, without any node's `label`."""
        request = Request(selection, node_label=False)
        packed = pack_graphs(self.graphs, range(len(self.graphs)), request, warn_unused)
        self._check_sizes(np.diff(packed.node_ptr).tolist())
        return packed

    def over(self, graphs: list[Any]) -> NodeView:
        """The same nodes, with the same ids, in transformed copies of the graphs."""
        graphs = list(graphs)
        self._check_sizes([len(ids) for ids in _ids_of(graphs)])
        return NodeView(graphs, self.index, self._node_ids)

    def _check_sizes(self, sizes: list[int]) -> None:
        if sizes != [len(ids) for ids in self._node_ids]:
            raise ValueError(
                "The graphs have gained or lost nodes since this view was made. Call nodes() again."
            )

    def check_target(self, y: Any) -> None:
        """Refuse a pandas y whose index holds this view's ids in another order."""
        if not hasattr(y, "iloc") or len(y) != len(self):
            return
        every_id = self._all_ids()
        labels, ids = y.index.tolist(), every_id[self.index].tolist()
        if labels == ids:
            return
        if y.index.dtype.kind in "iu":
            # Integers may be mere row numbers, so only the very same set counts as ids.
            positional = np.array_equal(every_id, np.arange(len(every_id)))
            row_numbers = positional and labels == list(range(len(labels)))
            holds_ids = not row_numbers and set(labels) == set(ids)
        else:
            holds_ids = set(labels) <= set(every_id.tolist())
        if holds_ids:
            row = next(row for row, node in enumerate(ids) if labels[row] != node)
            raise ValueError(
                f"y is indexed by node ids in another order than X: row {row} is node "
                f"{ids[row]!r} in X, but {labels[row]!r} in y. Pass y.loc[X.ids], or "
                "y.to_numpy() if the rows do match by position."
            )


def _ids_of(graphs: list[Any]) -> list[Any]:
    ids = []
    for row, graph in enumerate(graphs):
        with naming_graph(row):
            ids.append(form_of(graph).node_ids(graph))
    return ids


def as_view(X: Any) -> NodeView | None:
    """X as a view, also if scikit-learn has cut it into a list or array of rows; else None."""
    if isinstance(X, NodeView):
        return X
    rows: Any = X.ravel() if isinstance(X, np.ndarray) and X.dtype == object else X
    if (
        not isinstance(rows, list | np.ndarray)
        or not len(rows)
        or not isinstance(rows[0], NodeView)
    ):
        return None
    if not all(isinstance(row, NodeView) and row.graphs is rows[0].graphs for row in rows):
        raise ValueError("X mixes nodes of different views. Make one view: nodes([g1, g2]).")
    return NodeView(rows[0].graphs, np.concatenate([row.index for row in rows]), rows[0]._node_ids)


def nodes(graphs: Any) -> NodeView:
    """Make each node of a graph, or of several graphs, a sample.

    Slicing the view selects samples and leaves the graphs whole and uncopied, so a model sees
    every edge and feature, but only the labels that it is given as `y`. A node attribute
    named `label` is never read.

    Parameters
    ----------
    graphs : graph or list of graphs
        In any form that the estimators take. A tuple of two matrices is one
        `(adjacency, features)` pair.

    Returns
    -------
    view : NodeView
        One sample for each node, graph after graph. It has `ids`, `shape` and a length, and
        slices by positions and boolean masks.

    Examples
    --------
    >>> import networkx as nx
    >>> from sksmg import nodes
    >>> view = nodes(nx.path_graph("abcd"))
    >>> view[[3, 0]].ids.tolist()
    ['d', 'a']
    """
    if isinstance(graphs, NodeView):
        return graphs
    is_pair = isinstance(graphs, tuple) and matrices.is_pair(graphs)
    is_adjacency = is_table(graphs) and all(
        getattr(d, "kind", "O") in "biuf" for d in graphs.dtypes
    )
    if is_pair or is_adjacency or is_single_graph(graphs):
        graphs = [graphs]
    else:
        if is_table(graphs) and graphs.shape[1] > 1:
            raise ValueError("nodes() takes no covariates. Pass only the column of graphs.")
        found = as_input(graphs)
        if found.on_disk:
            raise InputTypeError(
                "nodes() takes no GraphStore, in which networkx labels, often the target, have "
                "become node types. Pass the graphs themselves."
            )
        graphs = [found.graph(row) for row in range(len(found))]
    ids = _ids_of(graphs)
    sizes = [len(graph_ids) for graph_ids in ids]
    check_counts("SKSMG_MAX_NODES", "nodes", sizes, range(len(sizes)))
    return NodeView(graphs, np.arange(sum(sizes)), ids)
