"""The sparse products against dense ones, and their hand-written gradients."""

from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.autograd import gradcheck
from torch.testing import assert_close

from sksmg.graphs.csr import Csr
from sksmg.nn import sparse
from sksmg.nn.sparse import as_adjacency, as_pooling, gather_sources, neighbour_sum, sparse_matmul
from tests import oracle
from tests.strategies import EDGE_FEATURES, graphs


def leaf(*shape):
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randn(shape, generator=generator, dtype=torch.float64, requires_grad=True)


def matrix_of(entries, shape, dtype=torch.int64):
    row, column = torch.tensor(entries, dtype=dtype).reshape(-1, 2).T.contiguous()
    return Csr.from_entries(row, column, None, shape)[0]


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
@pytest.mark.parametrize("entries", [[], [(3, 0), (1, 2), (1, 2), (1, 0), (3, 1)]])
def test_a_rectangular_product_and_its_gradients(entries, dtype, monkeypatch):
    monkeypatch.setattr(sparse, "ENTRIES_AT_ONCE", 2)
    matrix, x, value = matrix_of(entries, (5, 4), dtype), leaf(4, 3), leaf(len(entries))
    dense = x.new_zeros(5, 4).index_put((matrix.row, matrix.index), value, accumulate=True)
    assert_close(sparse_matmul(matrix, x, value), dense @ x)
    assert gradcheck(lambda x: sparse_matmul(matrix, x), x)
    assert gradcheck(lambda x, value: sparse_matmul(matrix, x, value), (x, value))
    assert gradcheck(lambda value: sparse_matmul(matrix, x.detach(), value), value)
    assert gradcheck(lambda x: gather_sources(matrix, x), x)


def test_a_symmetric_matrix_is_transposed_once_its_values_are_replaced():
    matrix = matrix_of([(0, 1), (0, 2), (1, 0), (2, 0)], (3, 3))
    matrix = replace(matrix, value=torch.tensor([2.0, -3, 2, -3]).double(), symmetric=True)
    assert gradcheck(lambda x: sparse_matmul(matrix, x), leaf(3, 2))
    assert gradcheck(lambda x, value: sparse_matmul(matrix, x, value), (leaf(3, 2), leaf(4)))


def test_segment_sums_with_empty_segments():
    matrix, x = Csr.segments(torch.tensor([0, 0, 2, 2, 3, 3]), 3), leaf(3, 2)
    zero = x.new_zeros(2)
    assert_close(sparse_matmul(matrix, x), torch.stack([zero, x[0] + x[1], zero, x[2], zero]))
    assert gradcheck(lambda x, value: sparse_matmul(matrix, x, value), (x, leaf(3)))


@settings(max_examples=15)
@given(graphs(weighted=True, edge_features=True), st.booleans())
def test_the_neighbour_sum_and_its_gradients(graph, gated):
    def total(x, weight, gate):
        adjacency, gate = as_adjacency(torch.tensor(graph.edge_index), len(graph), weight, gate)
        return neighbour_sum(adjacency, x, gate if gated else None)

    arrays = graph.x[:, :EDGE_FEATURES], graph.edge_weight, graph.edge_attr
    inputs = tuple(torch.tensor(array, requires_grad=True) for array in arrays)
    A = oracle.dense_edges(graph, graph.edge_attr if gated else None)
    assert_close(total(*inputs), torch.tensor(oracle.neighbour_sum(A, arrays[0])))
    assert not len(graph.edge_weight) or gradcheck(total, inputs, fast_mode=True)


def test_pooling_takes_an_unsorted_batch_vector():
    x = leaf(4, 2)
    pooling = as_pooling(torch.tensor([2, 0, 2, 0]), x)
    assert_close(sparse_matmul(pooling, x), torch.stack([x[1] + x[3], 0 * x[0], x[0] + x[2]]))
    assert gradcheck(lambda x: sparse_matmul(pooling, x), x)


@pytest.mark.parametrize("node", [-1, 3])
def test_an_edge_to_no_node_is_refused(node):
    with pytest.raises(ValueError, match="from 0 to 2"):
        as_adjacency(torch.tensor([[0, 1], [1, node]]), 3)
