import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import pdist, squareform

from sksmg.graphs.export import identify
from sksmg.plot import _layout


def lay_out(graph, pos=None):
    return _layout.positions(identify(graph), pos)


@pytest.mark.parametrize("budget", [_layout.DISTANCES, 3000])
def test_distances_follow_the_graphs(monkeypatch, budget):
    monkeypatch.setattr(_layout, "DISTANCES", budget)
    graph = nx.grid_2d_graph(10, 10)
    hops = squareform(nx.floyd_warshall_numpy(graph))
    distances = pdist(lay_out(graph))
    assert np.corrcoef(hops, distances)[0, 1] > 0.95
    assert distances.min() > 0.3


@pytest.mark.parametrize(
    "graph",
    [
        nx.empty_graph(30),
        nx.path_graph(2),
        nx.star_graph(8),
        nx.complete_graph(5),
        nx.MultiDiGraph([(0, 0), (1, 2), (1, 2)]),
        nx.disjoint_union_all([nx.cycle_graph(6), nx.empty_graph(9), nx.path_graph(4)] * 2),
    ],
)
def test_nodes_stand_apart_and_always_in_the_same_place(graph):
    assert pdist(lay_out(graph)).min() > 0.4
    assert_array_equal(lay_out(graph), lay_out(graph))


def test_isolated_nodes_do_not_squeeze_the_rest():
    pos = lay_out(nx.disjoint_union(nx.cycle_graph(20), nx.empty_graph(10)))
    assert (np.ptp(pos[:20], axis=0) > 0.6 * np.ptp(pos, axis=0)).all()


def test_given_positions():
    graph = nx.path_graph("ab")
    assert lay_out(graph, {"b": (2, 3), "a": (0, 1)}).tolist() == [[0, 1], [2, 3]]
    with pytest.raises(ValueError, match="node 'b'"):
        lay_out(graph, {"a": (0, 1)})
    with pytest.raises(ValueError, match=r"shape \(2, 2\)"):
        lay_out(graph, np.zeros((2, 3)))
