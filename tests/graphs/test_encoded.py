"""Batches cut from the encoded store, against the same graphs encoded one by one."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.linalg import block_diag

from sksmg import GraphEncoder
from sksmg.graphs.csr import Csr
from tests import oracle
from tests.graphs.conversions import pack
from tests.strategies import graphs, random_graph, seeds


def dense(matrix):
    value = np.ones(len(matrix.index)) if matrix.value is None else matrix.value.numpy()
    parts = value, matrix.index.numpy(), matrix.ptr.numpy()
    return sparse.csr_array(parts, shape=(matrix.n_rows, matrix.n_columns)).toarray()


def features(batch):
    return np.hstack([batch.x.dense, *([] if batch.x.sparse is None else [dense(batch.x.sparse)])])


@given(st.lists(graphs(min_nodes=0, edge_features=True), max_size=4), st.data())
def test_a_batch_is_its_graphs_encoded_one_by_one(many, data):
    X = [g.data() for g in [*many, *[random_graph(6, 9, 0, edge_features=True)] * 3]]
    encoder = GraphEncoder()
    store = encoder._learn(pack(X)).store()
    rows = np.array(data.draw(st.lists(st.integers(0, len(X) - 1), min_size=1, max_size=6)))
    batch = store.batch(rows)
    alone = [encoder._encode(pack([X[row]]), np.array([row])).whole for row in rows]
    assert batch.x.sparse is not None
    assert_array_equal(batch.node_ptr.diff(), [X[row].num_nodes for row in rows])
    assert_allclose(features(batch), np.vstack([features(one) for one in alone]), atol=1e-6)
    assert_allclose(dense(batch.adjacency), block_diag(*(dense(one.adjacency) for one in alone)))
    assert_array_equal(batch.edge_attr, torch.cat([one.edge_attr for one in alone]))
    assert_array_equal(dense(batch.pooling()).sum(axis=1), batch.node_ptr.diff())


@given(graphs(edge_features=True))
def test_the_store_sorts_edges_by_target_and_drops_only_self_loops(graph):
    store = GraphEncoder(structural=(), scale=False)._learn(pack([graph.data()])).store()
    adjacency, order = store.whole.adjacency, store.edge_order
    source, target = graph.edge_index
    assert sorted(order) == np.flatnonzero(source != target).tolist()
    assert_array_equal([adjacency.index, adjacency.row], [source[order], target[order]])
    assert (np.diff(target[order] * len(graph) + source[order]) >= 0).all()
    assert_allclose(dense(adjacency), oracle.dense_edges(graph)[:, :, 0], atol=1e-6)
    if len(source):
        assert_allclose(store.whole.edge_attr, graph.edge_attr[order], atol=1e-6)


@pytest.mark.parametrize(("back", "symmetric"), [(2, True), (3, False), (0, False)])
def test_symmetry_covers_the_weights(back, symmetric):
    store = GraphEncoder()._learn(pack([np.array([[5, 2], [back, 0]])] * 2)).store()
    assert store.batch(np.array([1])).adjacency.symmetric == symmetric


@given(seeds)
def test_the_transpose_of_a_rectangular_matrix(seed):
    given = sparse.random_array((4, 7), density=0.3, dtype=np.float32, format="csr", rng=seed)
    matrix = Csr.from_scipy(given)
    mirror, order = matrix.transposed()
    mirror.value = matrix.value[order]
    assert_array_equal(dense(mirror), given.toarray().T)
