"""Structural features and WL colours, against networkx and dense algebra."""

import tracemalloc

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from sksmg import GraphEncoder
from sksmg.graphs import colours, structure
from sksmg.graphs.topology import Topology
from tests import oracle
from tests.graphs.conversions import pack
from tests.strategies import graphs

several = st.lists(graphs(min_nodes=0), min_size=1, max_size=3)
NAMED = [nx.petersen_graph(), nx.complete_graph(5), nx.grid_2d_graph(3, 4), nx.cycle_graph(7)]


def topology_of(many):
    return Topology(pack([graph.data() for graph in many]))


def simple(graph):
    result = nx.empty_graph(len(graph))
    result.add_edges_from((u, v) for u, v in graph.edge_index.T.tolist() if u != v)
    return result


def cycles_through(graph):
    counts = {node: [0, 0, 0, 0] for node in graph}
    for cycle in nx.simple_cycles(graph, length_bound=6):
        for node in cycle:
            counts[node][len(cycle) - 3] += 1
    return np.reshape(list(counts.values()), (-1, 4))


@given(several)
def test_ring_counts_ignore_direction_loops_and_repeats(many):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(structure, "RING_WORK", 10**6)
        patch.setattr(structure, "WORK_AT_ONCE", 300)
        counts = structure.ring_counts(topology_of(many))
    assert_allclose(np.expm1(counts), np.vstack([cycles_through(simple(g)) for g in many]), 1e-5)


def test_ring_counts_of_known_graphs():
    counts = np.expm1(structure.ring_counts(Topology(pack(NAMED))))
    assert_allclose(counts, np.vstack([cycles_through(graph) for graph in NAMED]), 1e-5)
    assert_allclose(counts[0], [0, 0, 6, 6], 1e-5)


@given(several)
def test_return_probabilities_are_the_diagonals_of_powers(many):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(structure, "WORK_AT_ONCE", 100)
        returns = structure.return_probabilities(topology_of(many))
    A = nx.to_numpy_array(nx.disjoint_union_all(map(simple, many)))
    step = A / np.maximum(A.sum(axis=1, keepdims=True), 1)
    powers = [np.linalg.matrix_power(step, k).diagonal() for k in range(2, 9)]
    assert_allclose(returns, np.column_stack(powers), atol=1e-6)


@given(graphs())
def test_degrees_count_distinct_neighbours_and_strengths_add_parallel_edges(graph):
    topology, A = topology_of([graph]), oracle.dense_edges(graph)[:, :, 0]
    into, out = (A != 0).sum(axis=1), (A != 0).sum(axis=0)
    assert_allclose(structure.log_degrees(topology), np.log1p([into, out]).T, 1e-6)
    means = np.array([A.sum(axis=1), np.abs(A).sum(axis=1)]) / np.maximum(into, 1)
    assert_allclose(structure.strengths(topology), means.T, atol=1e-6)


def partition(labels):
    first = {}
    return [first.setdefault(label, i) for i, label in enumerate(labels)]


@pytest.mark.parametrize("edge_attr", [None, "label"])
def test_colours_split_the_nodes_as_networkx_does(edge_attr):
    rng = np.random.default_rng(0)
    X = [nx.gnm_random_graph(9, 8, seed=seed) for seed in range(40)]
    for graph in X:
        nx.set_node_attributes(graph, {v: "ab"[int(rng.random() < 0.15)] for v in graph}, "label")
        nx.set_edge_attributes(
            graph, {e: "xy"[int(rng.random() < 0.15)] for e in graph.edges}, "label"
        )
    hashes = [
        of_node
        for graph in X
        for of_node in nx.weisfeiler_lehman_subgraph_hashes(graph, edge_attr, "label").values()
    ]
    encoder = GraphEncoder(structural=["wl"], edge_attrs=None if edge_attr else ())
    # Three copies put every colour in the vocabulary.
    numbers = np.vstack([graph.node_type for graph in encoder.fit(X * 3).transform(X)])
    assert numbers.all()
    for depth in range(3):
        assert partition(numbers[:, depth].tolist()) == partition(h[depth] for h in hashes)


def test_hashes_are_pinned_because_saved_models_hold_them():
    # The first output of SplitMix64 from seed 0.
    assert colours.mix(np.zeros(1, dtype=int))[0] == 0xE220A8397B1DCDAF
    edge = nx.DiGraph([(0, 1)])
    nx.set_node_attributes(edge, {0: "C", 1: "O"}, "label")
    plain = GraphEncoder(structural=["wl"]).fit([edge] * 3)._plan["colours"]
    edge.edges[0, 1]["label"] = "single"
    labelled = GraphEncoder(structural=["degree", "wl"]).fit([edge] * 3)._plan["colours"]
    assert plain[[0, -1]].tolist() == [1936456502414317323, 12321046585874509391]
    assert labelled[[0, -1]].tolist() == [2090679209407817127, 13821197238230204803]


def test_the_vocabulary_keeps_the_commonest_colours_and_others_are_unknown(monkeypatch):
    X = [nx.cycle_graph(4)] * 4 + [nx.complete_graph(4)] * 3 + [nx.complete_graph(5)] * 2
    encoder = GraphEncoder(structural=["degree", "wl"])
    known = [bool(g.node_type.any()) for g in encoder.fit_transform(X)]
    assert known == [True] * 7 + [False] * 2
    monkeypatch.setattr(colours, "MAX_COLOURS", 3)
    known = [bool(g.node_type.any()) for g in encoder.fit_transform(X)]
    assert known == [True] * 4 + [False] * 5


def undirected(source, target, n):
    matrix = sparse.coo_array((np.ones(len(source)), (source, target)), shape=(n, n))
    return (matrix + matrix.T) > 0


def large_graphs():
    rng, n = np.random.default_rng(0), 5_000
    star = undirected(np.zeros(n - 1, dtype=int), np.arange(1, n), n)
    return {
        "hub": (star, ("degree",)),
        "dense": (rng.random((400, 400)), ("degree",)),
        "sparse": (
            undirected(*rng.integers(0, n, (2, 2 * n)), n),
            ("degree", "rings", "walks"),
        ),
    }


@pytest.mark.parametrize("name", ["hub", "dense", "sparse"])
def test_large_graphs_get_the_features_that_are_quick_in_little_memory(name):
    graph, expected = large_graphs()[name]
    for_small = GraphEncoder().fit(NAMED)
    tracemalloc.start()
    try:
        chosen = GraphEncoder().fit([graph]).structural_
        # An encoder that was fitted on small graphs must also survive this one.
        finite = for_small.transform([graph])[0].x.isfinite().all()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert chosen == expected
    assert finite
    assert peak < 100 * 2**20


def test_a_dense_graph_has_no_rings_whatever_its_batch_and_asking_for_them_warns():
    X = [nx.complete_graph(30), *NAMED * 100]
    counts = structure.ring_counts(Topology(pack(X)))
    assert not counts[:30].any()
    assert_array_equal(counts[30:40], structure.ring_counts(Topology(pack(NAMED[:1]))))
    with pytest.warns(UserWarning, match=r"too dense.*\['rings'\]"):
        GraphEncoder(structural=["rings", "walks"]).fit(X[:2])
