"""What `GraphEncoder` makes of attributes, weights and covariates."""

import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from torch_geometric.data import Data

from sksmg import GraphEncoder, nodes
from tests.graphs.conversions import pack
from tests.strategies import graphs, random_graph, seeds

PATH = nx.path_graph(3)


def isolated(x):
    return sparse.csr_array((np.shape(x)[0],) * 2), x


def x_of(graph):
    return graph.x.to_dense().numpy()


def encode(fitted_on, x=None, **params):
    encoder = GraphEncoder(structural=(), **params).fit([isolated(fitted_on)])
    return x_of(encoder.transform([isolated(fitted_on if x is None else x)])[0])


def covariates(encoder, table):
    return encoder._encode(pack(table), np.arange(len(table))).whole.covariates.numpy()


def test_numbers_are_standardised_and_indicators_left_alone():
    x = np.array([[0.0, 10, 7], [1, 20, 7], [1, 60, 7]])
    z = (x[:, 1] - 30) / x[:, 1].std()
    assert_allclose(encode(x), np.column_stack([x[:, 0], z, [0, 0, 0]]), atol=1e-6)
    assert_allclose(encode(x, x[:1]), encode(x)[:1])
    assert_array_equal(encode(x, scale=False), x)
    assert_array_equal(encode(x > 0.5), x > 0.5)


def test_an_outlier_does_not_flatten_the_other_values():
    x = np.append(np.linspace(-1, 1, 199), 1e9)[:, None]
    z = encode(x).ravel()
    assert (np.diff(z) > 0).all()
    assert z[-2] - z[0] > 0.5
    assert z[-1] < 20


@pytest.mark.parametrize("others", [[], [0.5, 0.9]])
def test_rounding_noise_does_not_become_a_signal(others):
    near = np.float32(0.3) + np.arange(-2, 3) * np.spacing(np.float32(0.3))
    x = np.append(np.tile(near, 4), others)[:, None]
    assert np.ptp(encode(x)[:20]) < 1e-4
    assert abs(encode(x, np.array([[0.6]]))) < 5


def test_integers_are_codes_unless_a_column_has_very_many():
    x = np.column_stack([np.arange(200) % 2 * 7 - 3, np.arange(200)])
    z = encode(x)
    assert_allclose(z[:, 0], (x[:, 1] - 99.5) / x[:, 1].std(), atol=1e-5)
    assert_array_equal(z[:, 1:], np.eye(2)[np.arange(200) % 2])
    assert encode(x[:128]).shape == (128, 130)
    assert encode(x, categorical="x").shape == (200, 202)
    assert encode(x, numeric=["x"]).shape == (200, 2)


def test_each_column_has_its_own_vocabulary_and_the_unknown_is_zeros():
    z = encode(np.array([[1, 5], [2, 6]]), np.array([[2, 5], [5, 1], [9, 6]]))
    assert_array_equal(z, [[0, 1, 1, 0], [0, 0, 0, 0], [0, 0, 0, 1]])


def test_kinds_are_frozen_at_fit():
    codes = np.array([[1], [2], [4]])
    assert_array_equal(encode(codes, codes * 1.0), np.eye(3))
    assert_array_equal(encode(codes * 1.0, codes), encode(codes * 1.0))
    assert_array_equal(encode(codes * 1.0, categorical="x"), np.eye(3))
    with pytest.raises(ValueError, match=r"Graph 0 has text such as '1'.*held numbers"):
        encode(codes * 1.0, codes.astype(str))


@pytest.mark.parametrize("as_number", [int, float])
def test_a_category_is_the_same_as_a_number_and_as_text(as_number):
    numbers, texts = np.array([[1], [2]], dtype=as_number), np.array([["1"], ["2"]])
    assert_array_equal(encode(numbers, texts, categorical="x"), np.eye(2))
    assert_array_equal(encode(texts, numbers), np.eye(2))


@pytest.mark.parametrize("dtype", [bool, int, float])
@pytest.mark.parametrize(("width", "density"), [(5, 0.3), (300, 0.03), (70, 0.5)])
def test_dense_and_sparse_input_encode_alike(dtype, width, density):
    x = (4 * sparse.random_array((40, width), density=density, rng=0)).astype(dtype).tocsr()
    expected = encode(x.toarray())
    for fitted_on, given_later in (x, x), (x, x.toarray()), (x.toarray(), x):
        assert_allclose(encode(fitted_on, given_later), expected, atol=1e-6)


def test_a_bag_of_words_stays_sparse():
    x = sparse.random_array(
        (2_000, 100_000), density=1e-4, format="csr", rng=np.random.default_rng(0)
    )
    encoded = GraphEncoder().fit_transform([isolated(x)])[0].x
    assert encoded.is_sparse
    assert len(encoded.values()) < x.nnz + 10 * x.shape[0]


def test_a_column_of_names_keeps_only_its_commonest():
    names = [f"id{i}" for i in range(997)] + ["zz"] * 3
    table = pd.DataFrame({"graph": [np.zeros((1, 1))] * 1_000, "name": names})
    encoded = covariates(GraphEncoder().fit(table), table)
    assert encoded.shape == (1_000, 256)
    assert encoded[-3:, -1].all()


def test_weights_keep_their_sign_and_order_whatever_their_unit():
    A = np.diag([-1e6, -3, 1, 2, 3, 1e3, 1e6], k=1)
    weights = GraphEncoder().fit_transform([A])[0].edge_weight.numpy()
    assert_array_equal(np.sign(weights), np.sign(A.diagonal(1)))
    assert (np.diff(weights) > 0).all()
    assert weights.max() < 20
    assert_allclose(GraphEncoder().fit_transform([A / 1e9])[0].edge_weight, weights, 1e-5)
    assert_array_equal(GraphEncoder(scale=False).fit_transform([A])[0].edge_weight, A.diagonal(1))


def test_parallel_edges_add_up_to_one_edge_of_their_total_weight():
    encoder = GraphEncoder().fit([np.diag([1, 1, 2, 1e6], k=1)])
    split = nx.MultiDiGraph([(0, 1, {"weight": w}) for w in (900, 200, -100)])
    parts, whole = encoder.transform([split, np.array([[0, 1000], [0, 0]])])
    assert_allclose(parts.edge_weight.sum(), whole.edge_weight, 1e-5)
    assert_allclose(parts.x, whole.x, 1e-5)


@given(graphs(edge_features=True), seeds)
def test_features_follow_their_nodes_in_any_order(graph, seed):
    order = np.random.default_rng(seed).permutation(len(graph))
    others = [random_graph(7, 12, 0, edge_features=True).data()]
    encoder = GraphEncoder(structural=["degree", "rings", "walks", "wl"])
    encoder.fit([graph.data()] * 3 + others)
    before, after = encoder.transform([graph.data(), graph.take(order).data()])
    assert_allclose(x_of(after), x_of(before)[order], atol=1e-5)
    assert_array_equal(after.node_type, before.node_type[order])


def test_colours_are_added_by_default_only_where_they_recur():
    graphs = [random_graph(12, 40, seed).data() for seed in range(6)]
    assert "wl" not in GraphEncoder().fit(graphs).structural_
    assert "wl" in GraphEncoder().fit(graphs * 3).structural_


def test_full_matrices_over_named_nodes_get_no_structural_features():
    full, encoder = (
        np.random.default_rng(0).normal(size=(3, 6, 6)),
        GraphEncoder(node_identity=True),
    )
    assert encoder.fit(full).structural_ == ()
    assert "degree" in encoder.fit(full * (full > 0)).structural_


def test_what_each_structural_setting_adds():
    def width(graph, **params):
        return GraphEncoder(**params).fit_transform([graph])[0].num_features

    described = nx.to_numpy_array(PATH), np.arange(3.0)[:, None]
    assert x_of(GraphEncoder(structural=()).fit_transform([PATH])[0]).tolist() == [[1]] * 3
    assert [width(graph, structural="minimal") for graph in (PATH, described)] == [2, 1]
    assert [width(described, structural=s) for s in ("degree", "rings", "walks", "wl")] == [
        5,
        5,
        8,
        1,
    ]
    assert width(described, structural=(), node_identity=True) == 4
    assert GraphEncoder(structural=["wl", "degree"]).fit([PATH]).structural_ == ("degree", "wl")


def test_encoded_graphs_pass_through_a_second_encoder_unchanged():
    once = GraphEncoder().fit_transform([random_graph(6, 14, 0, edge_features=True).data()] * 3)
    twice = GraphEncoder(node_identity=True).fit_transform(once)
    for key in ("x", "node_type", "edge_index", "edge_attr", "edge_weight"):
        assert torch.equal(twice[0][key], once[0][key])
    with pytest.raises(ValueError, match="Graph 0 is the output of a GraphEncoder"):
        GraphEncoder().fit([PATH]).transform(once)
    with pytest.raises(ValueError, match="Graph 0 is not the output of a GraphEncoder"):
        GraphEncoder().fit(once).transform([PATH])


def test_a_view_gives_a_view_and_the_labels_stay_unread():
    graph = nx.path_graph("abc")
    nx.set_node_attributes(graph, dict(zip("abc", "xyz", strict=True)), "label")
    encoder = GraphEncoder(structural="minimal")
    view = encoder.fit_transform(nodes(graph)[[2, 0]])
    assert view.ids.tolist() == ["c", "a"]
    assert x_of(view.graphs[0]).tolist() == [[1, 0], [0, 1], [1, 0]]
    assert torch.equal(encoder.transform([graph])[0].x, view.graphs[0].x)


@pytest.mark.parametrize(("container", "name"), [(pd.DataFrame, "site"), (np.asarray, "1")])
def test_a_categorical_covariate_stays_one_for_the_next_step(container, name):
    table = container(pd.DataFrame({"graph": [PATH] * 3, "site": [3, 1, 2]}))
    passed = GraphEncoder(categorical=name).fit_transform(table)
    assert_array_equal(covariates(GraphEncoder().fit(passed), passed), np.eye(3)[[2, 0, 1]])
    assert np.asarray(table)[:, 1].tolist() == [3, 1, 2]


def test_graphs_without_nodes_or_edges_get_the_fitted_widths():
    encoder = GraphEncoder()
    full = encoder.fit_transform(["CCO", "c1ccccc1", "CCN", "CCC"])[0]
    for X in ["C"], [Data(num_nodes=0)]:
        (graph,) = encoder.transform(X)
        assert graph.x.shape[1] == full.x.shape[1]
        assert graph.edge_attr.shape == (0, full.edge_attr.shape[1])
    assert GraphEncoder().fit([nx.Graph()]).transform([PATH])[0].x.isfinite().all()


def test_it_is_a_scikit_learn_transformer_whose_fit_is_frozen():
    X = [PATH, nx.star_graph(4), nx.cycle_graph(5)] * 3
    encoder = GraphEncoder().set_output(transform="pandas")
    expected = encoder.fit_transform(X)[1]
    with pytest.raises(NotFittedError):
        clone(encoder).transform(X)
    encoder.set_params(structural=(), node_attrs=["other"], scale=False)
    actual = pickle.loads(pickle.dumps(encoder)).transform(X)[1]
    assert torch.equal(actual.x, expected.x)
    assert torch.equal(actual.node_type, expected.node_type)
    assert encoder.get_feature_names_out().tolist() == ["graph"]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"structural": ["ring"]}, r"Unknown structural features \['ring'\]"),
        ({"structural": "all"}, "'structural' parameter"),
        ({"categorical": "x", "numeric": "x"}, "'x' is in both"),
        ({"categorical": "age"}, r"names \['age'\], but the attributes read are \['x'\]"),
        ({"numeric": "x"}, "holds text such as 'a'"),
    ],
)
def test_bad_settings_are_named(params, message):
    with pytest.raises(ValueError, match=message):
        GraphEncoder(**params).fit([isolated(np.array([["a"], ["b"]]))])
