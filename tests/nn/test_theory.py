"""The paper's results, and controls which show that the same checks can fail."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch_geometric.data import Batch

from sksmg.nn import SMGConv
from sksmg.nn.sparse import as_adjacency, as_pooling, neighbour_sum, sparse_matmul
from tests.strategies import (
    CHANNELS,
    EDGE_FEATURES,
    VARIANTS,
    Case,
    cases,
    graphs,
    lemma_masks,
    make_network,
    random_graph,
    randomise,
    seeds,
    subsets,
)

each_variant = pytest.mark.parametrize("variant", VARIANTS)


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=1e-9, atol=1e-9)


@torch.no_grad()
def trace(network, graph, masks=None):
    return network.trace(**graph.tensors(), masks=None if masks is None else torch.tensor(masks))


def on_subgraph(case):
    nodes = np.flatnonzero(case.inside)
    return trace(case.network, case.graph.take(nodes), np.ones_like(case.free_masks[:, nodes]))


@torch.no_grad()
def run_layers(convs, graph, h, masks=None):
    edges = {name: value for name, value in graph.tensors().items() if name != "x"}
    for k, conv in enumerate(convs):
        h = conv(h, mask=None if masks is None else torch.tensor(masks[k]), **edges)
    return h


def summed(graph, h):
    edges = graph.tensors()
    adjacency, gate = as_adjacency(
        edges["edge_index"], len(graph), edges.get("edge_weight"), edges.get("edge_attr")
    )
    return neighbour_sum(adjacency, h, gate)


def averaged(graph, h):
    counts = summed(replace(graph, edge_weight=None, edge_attr=None), torch.ones_like(h))
    return summed(graph, h) / counts.clamp(min=1)


def check_zero_invariance(aggregate, graph, inside):
    h = torch.tensor(graph.x[:, :EDGE_FEATURES] * inside[:, None])
    without_zeros = graph.take_edges(inside[graph.edge_index[0]])
    assert_close(aggregate(graph, h), aggregate(without_zeros, h))
    assert not aggregate(graph.take_edges([]), h).any()


def check_silence(case):
    """Nodes outside S have mask 0: they output 0, and what they hold reaches nobody."""
    masks = case.free_masks * case.inside[:, None]
    h = trace(case.network, case.graph, masks).node_embeddings
    assert not h[~case.inside].any()
    other = replace(case.graph, x=case.graph.x + 7 * ~case.inside[:, None])
    assert_close(trace(case.network, other, masks).node_embeddings, h)
    cut = case.graph.take_edges(case.inside[case.graph.edge_index[0]])
    assert_close(trace(case.network, cut, masks).node_embeddings, h)


def check_lemma(case, boundary=True):
    masks = lemma_masks(case.graph, case.inside, case.free_masks, boundary=boundary)
    h = trace(case.network, case.graph, masks).node_embeddings
    assert_close(h[case.inside], on_subgraph(case).node_embeddings)


def check_theorem(case, boundary=True, readout=True):
    masks = lemma_masks(case.graph, case.inside, case.free_masks, boundary=boundary)
    if readout:
        masks[0 if case.network.jumping_knowledge else -1 :, ~case.inside] = 0
    whole, part = trace(case.network, case.graph, masks), on_subgraph(case)
    assert_close(whole.graph_vectors, part.graph_vectors)
    assert_close(whole.output, part.output)


def check_hierarchy(case, cuts, node_sets, boundary=True):
    """Blocks of layers, each on its own subgraph, against one run with the masks joined."""
    network, graph = case.network, case.graph
    h, masks = network.embedding(torch.tensor(graph.x)).detach(), []
    for layers, inside in zip(
        np.split(np.arange(len(network.convs)), cuts), node_sets, strict=True
    ):
        convs = [network.convs[k] for k in layers]
        masks.append(lemma_masks(graph, inside, case.free_masks[layers], boundary=boundary))
        on_its_own = run_layers(convs, graph.take(np.flatnonzero(inside)), h[inside])
        h = run_layers(convs, graph, h, masks[-1])
        assert_close(h[inside], on_its_own)
    assert_close(trace(network, graph, np.concatenate(masks)).node_embeddings, h)


@given(st.data(), st.booleans())
def test_the_neighbour_sum_is_zero_invariant(data, gated):
    graph = data.draw(graphs(edge_features=gated))
    check_zero_invariance(summed, graph, data.draw(subsets(len(graph))))


@given(graphs(), seeds)
def test_the_pooling_is_zero_invariant(graph, seed):
    rng, h = np.random.default_rng(seed), torch.tensor(graph.x)
    batch = torch.tensor(rng.integers(0, 3, len(h) + 4))
    padded = torch.cat([h, h.new_zeros(4, h.shape[1])])
    sums = sparse_matmul(as_pooling(batch[: len(h)], h, 4), h)
    assert_close(sparse_matmul(as_pooling(batch, padded, 4), padded), sums)
    assert not sums[3].any()


@each_variant
@settings(max_examples=10)
@given(st.data())
def test_the_readout_is_zero_invariant(variant, data):
    case = data.draw(cases(variant))
    nodes, masks = np.flatnonzero(case.inside), case.free_masks * case.inside[:, None]
    whole = trace(case.network, case.graph, masks)
    part = trace(case.network, case.graph.take(nodes), masks[:, nodes])
    assert_close(whole.graph_vectors, part.graph_vectors)
    assert_close(whole.output, part.output)
    assert not trace(case.network, case.graph.take([])).graph_vectors.any()


@each_variant
@settings(max_examples=10)
@given(st.data())
def test_a_masked_node_is_silent(variant, data):
    check_silence(data.draw(cases(variant)))


@each_variant
@given(st.data())
def test_lemma_3_1_and_theorem_3_2(variant, data):
    case = data.draw(cases(variant))
    check_lemma(case)
    check_theorem(case)


@each_variant
@settings(max_examples=15)
@given(st.data())
def test_the_hierarchy_identity(variant, data):
    case = data.draw(cases(variant, min_layers=2))
    cuts = sorted(data.draw(st.sets(st.integers(1, len(case.free_masks) - 1), min_size=1)))
    # The sets are not nested: a node that one block skips can be in the next.
    check_hierarchy(case, cuts, [data.draw(subsets(len(case.graph))) for _ in [0, *cuts]])


@each_variant
@settings(max_examples=10)
@given(st.data(), seeds)
def test_the_order_of_nodes_and_edges_does_not_matter(variant, data, seed):
    case, rng = data.draw(cases(variant)), np.random.default_rng(seed)
    order = rng.permutation(len(case.graph))
    shuffled = case.graph.take(order).take_edges(rng.permutation(case.graph.edge_index.shape[1]))
    before, after = trace(case.network, case.graph), trace(case.network, shuffled)
    assert_close(after.output, before.output)
    assert_close(after.node_embeddings, before.node_embeddings[order])
    assert_close(after.masks, [mask[order] for mask in before.masks])


@each_variant
@settings(max_examples=10)
@given(st.data(), st.booleans(), seeds)
def test_a_graph_does_not_depend_on_its_batch(variant, data, edge_features, seed):
    one = graphs(min_nodes=0, weighted=True, edge_features=edge_features)
    many = data.draw(st.lists(one, min_size=2, max_size=4))
    network = make_network(variant, 2, seed, edge_features=edge_features)
    b = Batch.from_data_list([graph.data() for graph in many])
    together = network(b.x, b.edge_index, b.batch, b.edge_weight, b.edge_attr, num_graphs=len(many))
    assert_close(together, torch.cat([trace(network, graph).output for graph in many]))


class Altered(SMGConv):
    """The paper's layer, with one of the changes that are known to break it, or with none."""

    def __init__(self, change):
        super().__init__(CHANNELS, EDGE_FEATURES)
        self.change = change

    def _update(self, h, m, adjacency, edge_attr, own=None):
        m, gate = 1 if m is None else m, self.G(edge_attr)
        around = neighbour_sum(adjacency, m * h, gate)
        if self.change == "mean":
            around = around / adjacency.ptr.diff().clamp(min=1)[:, None]
        if self.change == "added edge features":
            around = neighbour_sum(adjacency, m * h) + neighbour_sum(adjacency, m + 0 * h, gate)
        return (m * self.W(torch.cat([h, around], dim=1)) + 0.5 * (self.change == "bias")).relu()


def fixed_case(variant="SMG", change=""):
    network = make_network(variant, 4, edge_features=True)
    if change != "":
        network.convs = randomise(torch.nn.ModuleList(Altered(change) for _ in range(4)), 0)
    free = np.random.default_rng(0).uniform(0.2, 1, (4, 9, 1))
    return Case(network, random_graph(9, 30, 0, edge_features=True), np.arange(9) < 4, free)


def check_two_blocks(case, **options):
    check_hierarchy(case, [2], [case.inside, ~case.inside], **options)


@pytest.mark.parametrize(
    ("change", "checks"),
    [
        ("mean", [check_silence, check_lemma, check_theorem, check_two_blocks]),
        ("bias", [check_silence, check_lemma, check_theorem, check_two_blocks]),
        ("added edge features", [check_lemma, check_theorem, check_two_blocks]),
    ],
)
def test_control_a_broken_layer_fails(change, checks):
    for check in checks:
        check(fixed_case(change=None))
        with pytest.raises(AssertionError):
            check(fixed_case(change=change))


def test_control_the_mean_is_not_zero_invariant():
    case = fixed_case()
    check_zero_invariance(summed, case.graph, case.inside)
    with pytest.raises(AssertionError):
        check_zero_invariance(averaged, case.graph, case.inside)


@each_variant
def test_control_the_prescribed_masks_are_needed(variant):
    case = fixed_case(variant)
    for check, left_out in (
        (check_lemma, "boundary"),
        (check_two_blocks, "boundary"),
        (check_theorem, "readout"),
    ):
        check(case)
        with pytest.raises(AssertionError):
            check(case, **{left_out: False})
