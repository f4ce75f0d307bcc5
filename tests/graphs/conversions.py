"""One graph in every form, and comparisons of what they pack to."""

import networkx as nx
import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch_geometric.data import Data
from torch_geometric.utils import from_networkx

from sksmg.graphs.inputs import as_input
from sksmg.graphs.tables import from_tables


def pack(X, *args, **kwargs):
    return as_input(X).pack(None, *args, **kwargs)


def dense(values):
    return values.toarray() if sparse.issparse(values) else values


def edge_list(packed):
    """The directed edges with their weights and attributes, in no particular order."""
    weight = np.ones(packed.num_edges) if packed.weight is None else packed.weight
    columns = [*packed.endpoints(), weight, *(dense(packed.edges[k]) for k in sorted(packed.edges))]
    return sorted(zip(*(column.tolist() for column in columns), strict=True))


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual.node_ptr, expected.node_ptr)
    np.testing.assert_array_equal(actual.edge_ptr, expected.edge_ptr)
    assert actual.edges.keys() == expected.edges.keys()
    assert edge_list(actual) == edge_list(expected)
    assert actual.encoded == expected.encoded
    for ours, theirs in (actual.nodes, expected.nodes), (actual.covariates, expected.covariates):
        assert ours.keys() == theirs.keys()
        for name, values in theirs.items():
            assert ours[name].dtype.kind == values.dtype.kind
            np.testing.assert_array_equal(dense(ours[name]), dense(values))


def random_graph(seed, n=6):
    """A directed adjacency with signed weights and some self-loops, and node features."""
    rng = np.random.default_rng(seed)
    adjacency = rng.integers(-4, 5, (n, n)) * (rng.random((n, n)) < 0.5) / 2
    return adjacency, rng.integers(-8, 9, (n, 3)) / 4


def as_data(adjacency, x):
    index = np.stack(np.nonzero(adjacency))
    return Data(torch.tensor(x), torch.tensor(index), edge_weight=torch.tensor(adjacency[*index]))


def as_networkx(adjacency, x, kind=nx.DiGraph):
    graph = kind()
    graph.add_nodes_from((("n", i), {"x": row.tolist()}) for i, row in enumerate(x))
    for i, j in zip(*np.nonzero(adjacency), strict=True):
        graph.add_edge(("n", int(i)), ("n", int(j)), weight=float(adjacency[i, j]))
    return graph


def as_tables(adjacency, x):
    source, target = np.nonzero(adjacency)
    names = np.array([f"n{i}" for i in range(len(x))])
    edges = {"source": names[source], "target": names[target], "weight": adjacency[source, target]}
    return from_tables(pd.DataFrame(edges), pd.DataFrame(x, names), features=range(x.shape[1]))


def as_frames(adjacency, x):
    names = [f"n{i}" for i in range(len(x))]
    # Labelled axes may come in any order.
    return pd.DataFrame(adjacency, names, names)[names[::-1]], pd.DataFrame(x, names)[::-1]


FORMS = {
    "pyg": as_data,
    "pyg_from_networkx": lambda a, x: from_networkx(as_networkx(a, x)),
    "pyg_adj_t": lambda a, x: Data(torch.tensor(x), adj_t=torch.tensor(a.T).to_sparse()),
    "digraph": as_networkx,
    "multidigraph": lambda a, x: as_networkx(a, x, nx.MultiDiGraph),
    "numpy": lambda a, x: (a, x),
    "np_matrix": lambda a, x: (a.view(np.matrix), x.view(np.matrix)),
    "lists": lambda a, x: [a.tolist(), x.tolist()],
    "csr": lambda a, x: (sparse.csr_array(a), sparse.csr_array(x)),
    "coo_matrix": lambda a, x: (sparse.coo_matrix(a), sparse.coo_matrix(x)),
    "lil": lambda a, x: (sparse.lil_array(a), x),
    "torch": lambda a, x: (torch.tensor(a, requires_grad=True), torch.tensor(x).bfloat16()),
    "torch_sparse": lambda a, x: (torch.tensor(a).to_sparse(), torch.tensor(x).to_sparse()),
    "frames": as_frames,
    "tables": as_tables,
}
