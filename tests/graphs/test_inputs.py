"""Reading and validating graphs of each form."""

import pickle
import warnings

import networkx as nx
import numpy as np
import pytest
import torch
from scipy import sparse
from torch_geometric.data import Batch, Data, HeteroData
from torch_geometric.utils import to_networkx

from sksmg.graphs.inputs import as_input
from sksmg.graphs.packed import Selection
from tests.graphs.conversions import FORMS, as_data, assert_same, edge_list, pack, random_graph


def path(**attributes):
    return Data(**{"edge_index": torch.tensor([[0, 1], [1, 2]]), "num_nodes": 3} | attributes)


def labelled(name, values):
    graph = nx.path_graph("abc")
    nx.set_node_attributes(graph, dict(zip("abc", values, strict=False)), name)
    return graph


def test_packed_arrays_are_the_graphs_end_to_end():
    packed = pack([(np.array([[0, -2], [0, 0]]), [0.5, 1.5]), ([[1e6]], [2.5])])
    assert packed.node_ptr.tolist() == [0, 2, 3]
    assert edge_list(packed) == [(0, 1, -2.0), (2, 2, 1e6)]
    assert packed.nodes["x"].tolist() == [[0.5], [1.5], [2.5]]
    assert (packed.source.dtype, packed.nodes["x"].dtype) == (np.int32, np.float32)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_packs_alike_and_is_left_unchanged(form):
    graphs = [FORMS[form](*random_graph(seed, 4 + seed)) for seed in range(3)]
    expected = pack([as_data(*random_graph(seed, 4 + seed)) for seed in range(3)])
    packed = pack(graphs)
    assert_same(packed, expected)
    packed.weight[:] = packed.source[:] = 0
    packed.nodes["x"] *= 0
    assert_same(pack(graphs), expected)


def test_forms_mix_in_one_list():
    pair = random_graph(0)
    assert_same(pack([form(*pair) for form in FORMS.values()]), pack([pair] * len(FORMS)))


def test_undirected_edges_go_both_ways_loops_once_and_repeats_stay():
    graph = nx.MultiGraph([(0, 1), (0, 1, {"weight": 3}), (1, 1)])
    graph.add_node(2)
    packed = pack([graph])
    assert packed.num_nodes == 3
    assert edge_list(packed) == [(0, 1, 1), (0, 1, 3), (1, 0, 1), (1, 0, 3), (1, 1, 1)]


def test_weights_of_one_are_no_weights():
    assert pack([np.eye(3, k=1, dtype=bool), path(edge_weight=torch.ones(2, 1))]).weight is None
    assert pack([path(), path(weight=torch.tensor([2, 3]))]).weight.tolist() == [1, 1, 2, 3]
    assert pack([path(weight=torch.tensor([70.0]))]).weight is None


def test_sparse_entries_add_up_and_zeros_are_no_edges():
    matrix = sparse.csr_array(([1.0, 0.0, 2.0, 4.0, -4.0], [1, 0, 1, 0, 0], [0, 3, 5]))
    before = pickle.dumps((matrix.data, matrix.indices, matrix.indptr))
    assert edge_list(pack([(matrix, matrix)])) == [(0, 1, 3.0)]
    assert pickle.dumps((matrix.data, matrix.indices, matrix.indptr)) == before


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "int64", "float16", "float64"])
@pytest.mark.parametrize("layout", [np.array, torch.tensor, sparse.csc_array])
def test_integers_are_codes_and_the_rest_numbers(dtype, layout):
    x = np.array(
        [[0], [1], [1]], "float32" if (dtype, layout) == ("float16", sparse.csc_array) else dtype
    )
    packed = pack([path(x=layout(x), edge_attr=layout(x[:2]))])
    for values in packed.nodes["x"], packed.edges["edge_attr"]:
        assert values.dtype == (np.int64 if "int" in dtype else np.float32)
    assert packed.nodes["x"].sum() == 2


def test_integers_beside_floats_and_scalars_beside_vectors():
    packed = pack([path(x=torch.arange(3)), labelled("x", [0.5, [1], torch.ones(1)])])
    assert packed.nodes["x"].tolist() == [[0], [1], [2], [0.5], [1], [1]]


def test_wide_one_hot_features_are_packed_sparse():
    x = torch.eye(100)[[5, 99, 0]]
    values = pack([path(x=x), path(x=x.flip(0))]).nodes["x"]
    assert isinstance(values, sparse.csr_array)
    np.testing.assert_array_equal(values.toarray(), torch.cat([x, x.flip(0)]))
    assert isinstance(pack([path(x=x + 1)]).nodes["x"], np.ndarray)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([6, 7.0, True], [6, 7, 1]),
        (["C", 7.0, np.int8(8)], ["C", "7", "8"]),
        ([0.5, 1.0, 2], ["0.5", "1", "2"]),
        ([("a", np.int64(1)), ("a",), frozenset("ba")], ["(a, 1)", "(a)", "{a, b}"]),
    ],
)
def test_labels_are_categories(labels, expected):
    assert pack([labelled("label", labels)]).nodes["node_type"][:, 0].tolist() == expected


def test_types_have_one_name_in_every_form():
    data = path(node_type=torch.tensor([4.0, 5, 4]), edge_type=torch.tensor([1, 2]))
    graph = nx.DiGraph([(0, 1, {"label": 1}), (1, 2, {"label": 2})])
    nx.set_node_attributes(graph, {0: 4, 1: 5, 2: 4}, "label")
    assert_same(pack([graph]), pack([data]))
    assert_same(pack([to_networkx(data, ["node_type"], ["edge_type"])]), pack([data]))
    mixed = pack([labelled("label", [1, 2, 3]), labelled("label", "abc")]).nodes["node_type"]
    assert mixed[:, 0].tolist() == list("123abc")


def test_chosen_attributes_keep_their_names():
    graph = labelled("element", ["C", "N", "O"])
    nx.set_node_attributes(graph, 1.0, "x")
    nx.set_edge_attributes(graph, {("a", "b"): 1.5, ("b", "c"): 2}, "length")
    packed = pack([graph], Selection(("element",), ("length",)))
    assert {k: v.tolist() for k, v in packed.nodes.items()} == {"element": [["C"], ["N"], ["O"]]}
    assert packed.edges["length"][:, 0].tolist() == [1.5, 1.5, 2, 2]
    assert pack([graph], Selection((), ())).nodes == {}
    assert pack([path(pos=torch.ones(3, 2))], Selection(("pos",))).nodes["pos"].shape == (3, 2)


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (labelled("age", [1, 2]), "node 'c' has no attribute 'age'"),
        (labelled("age", [1, None, 2]), "node 'b' has no attribute 'age'"),
        (labelled("age", [1, np.nan, 2]), "'age' of node 'b' is NaN"),
        (labelled("age", [1, "n/a", 2]), "'age' mixes numbers .* .'n/a'"),
        (labelled("age", "xyz"), "'age' holds strings"),
        (labelled("age", [[1, 2], [1], [1, 2]]), "'age' has 1 values at position 1"),
        (path(), "no attribute 'age'"),
        (np.eye(2), "no attribute 'age'"),
    ],
)
def test_a_bad_chosen_attribute_is_named(graph, message):
    with pytest.raises(ValueError, match=f"graph 1: .*{message}"):
        pack([labelled("age", [1, 2, 3]), graph], Selection(("age",)))


def test_one_warning_names_attributes_that_are_not_used():
    graphs = [labelled("colour", "rgb")] * 3
    with pytest.warns(UserWarning, match="colour.*GraphEncoder") as caught:
        pack(graphs, warn_unused=True)
    assert len(caught) == 1
    with warnings.catch_warnings(action="error"):
        pack(graphs)
        pack(graphs, Selection(("colour",)), warn_unused=True)
        pack([labelled("label", "rgb")], warn_unused=True)


@pytest.mark.parametrize(
    ("graph", "size"),
    [
        (Data(), 0),
        (Data(x=torch.empty(0), edge_index=torch.empty(0)), 0),
        (Data(x=torch.ones(1, 2)), 1),
        (nx.Graph(), 0),
        (np.zeros((0, 0)), 0),
        ((sparse.csr_array((2, 2)), np.ones((2, 2))), 2),
    ],
)
def test_a_graph_without_edges_or_nodes_keeps_its_row(graph, size):
    full = path(x=torch.ones(3, 2), edge_attr=torch.ones(2, 4))
    packed = pack([graph, full, graph, full, graph])
    assert np.diff(packed.node_ptr).tolist() == [size, 3, size, 3, size]
    assert packed.nodes["x"].shape == (6 + 3 * size, 2)
    assert np.diff(pack([graph]).edge_ptr).tolist() == [0]


def test_the_node_count_is_inferred_as_in_pyg():
    index = torch.tensor([[0], [1]])
    graphs = [Data(num_nodes=4), Data(edge_index=index), Data(None, index, pos=torch.ones(5, 2))]
    assert np.diff(pack(graphs).node_ptr).tolist() == [4, 2, 5]


def with_x(**attributes):
    return path(**{"x": torch.ones(3, 2)} | attributes)


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (with_x(edge_index=torch.tensor([[0], [3]])), "node 3, which does not exist"),
        (with_x(edge_index=torch.tensor([[2**32], [1]])), "node 4294967296"),
        (with_x(edge_index=torch.tensor([[0], [-1]])), "node -1, a negative index"),
        (with_x(edge_index=torch.tensor([[0.5], [1]])), "must hold integers"),
        (with_x(edge_index=torch.zeros(3, 2, dtype=torch.long)), r"shape \(3, 2\)"),
        (with_x(x=torch.tensor([[0, 0], [0, 0], [0, np.nan]])), "'x' of node 2 is NaN"),
        (with_x(x=sparse.csr_array([[0, 1], [np.inf, 0], [0, 0]])), "'x' of node 1 is infinite"),
        (with_x(x=np.full((3, 2), 1e300)), "too large for float32"),
        (with_x(x=np.ones((3, 2), complex)), "complex"),
        (with_x(x=torch.ones(3, 5)), "width 5, but those of graph 0 have width 2"),
        (with_x(x=torch.ones(4, 2)), "but the graph has 3 nodes"),
        (with_x(edge_attr=torch.ones(3)), "but the graph has 2 edges"),
        (with_x(edge_weight=torch.tensor([1, np.nan])), "weight of edge 1 is NaN"),
        (with_x(edge_weight=torch.ones(2, 2)), "one number for each edge"),
        (with_x(node_type=torch.tensor([1, np.nan, 2])), "'node_type' is missing"),
        (with_x(num_nodes=-1), "num_nodes is -1"),
        (with_x(sksmg_encoded=False, x=None), "have no 'x'"),
        (np.ones((2, 3)), "must be square"),
        (sparse.csr_array((2, 3)), "must be square"),
        (np.array([["a"]]), "real numbers"),
        ((np.full((2, 2), np.nan), np.ones((2, 2))), "weight of edge 0 is NaN"),
        ((np.eye(2), np.ones((3, 2))), "but the graph has 2 nodes"),
        (nx.Graph([(0, 1, {"weight": "heavy"})]), "one number for each edge"),
        (HeteroData(), "to_homogeneous"),
        (Batch.from_data_list([with_x(), with_x()]), "Batch of 2 graphs"),
        (42, "not a graph"),
    ],
)
def test_a_malformed_graph_is_named_by_its_index_in_x(graph, message):
    with pytest.raises(ValueError, match=f"graph 2: .*{message}"):
        as_input([with_x(), None, graph]).pack([0, 0, 2])


def test_the_encoded_mark_is_on_all_graphs_or_none():
    assert pack([path(sksmg_encoded=True)] * 2).encoded
    with pytest.raises(ValueError, match=r"graph 1: .*Encode all the graphs or none"):
        pack([path(sksmg_encoded=True), path()])


@pytest.mark.parametrize(
    "graph",
    [
        Data(num_nodes=10**12),
        Data(num_nodes=10**30),
        Data(edge_index=torch.tensor([[0], [10**12]])),
        Data(edge_index=torch.zeros(2, 1, dtype=torch.long).expand(2, 10**12), num_nodes=1),
        sparse.coo_array((10**12, 10**12)),
    ],
    ids=range(5),
)
def test_a_huge_graph_is_refused_before_it_is_allocated(graph):
    with pytest.raises(ValueError, match=r"graph 1.*SKSMG_MAX_"):
        pack([path(), graph])


def test_limits_count_all_graphs_and_can_be_changed(monkeypatch):
    monkeypatch.setenv("SKSMG_MAX_EDGES", "3")
    with pytest.raises(ValueError, match=r"4 edges in all.*SKSMG_MAX_EDGES"):
        pack([path(), path()])
    monkeypatch.setenv("SKSMG_MAX_NODES", "1e13")
    assert pack([Data(num_nodes=10**12)]).num_nodes == 10**12
