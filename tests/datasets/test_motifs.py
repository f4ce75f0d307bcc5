import networkx as nx
import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from sksmg.datasets import make_motif_graphs
from tests.datasets.tu_samples import contents

SHAPES = {
    None: nx.Graph(),
    "house": nx.house_graph(),
    "cycle": nx.cycle_graph(5),
    "diamond": nx.diamond_graph(),
    "clique": nx.complete_graph(4),
    "wheel": nx.wheel_graph(6),
    "grid": nx.grid_2d_graph(3, 3),
    "star": nx.star_graph(8),
}


def undirected(graph, keep=slice(None)):
    return nx.Graph(graph.edge_index[:, keep].T.tolist())


def test_defaults_are_ba_2motifs():
    X, y = make_motif_graphs(random_state=0)
    assert np.bincount(y).tolist() == [100, 100] and (np.diff(y) != 0).mean() < 0.7
    for graph, label in zip(X, y, strict=True):
        assert (graph.num_nodes, graph.num_edges) == (25, (52, 50)[label])
        assert graph.x is None and graph.y is None
        assert nx.is_tree(undirected(graph).subgraph(np.flatnonzero(~graph.node_gt).tolist()))
    # A node's position does not show whether it is in the motif.
    share = np.mean([graph.node_gt.numpy() for graph in X], axis=0)
    assert np.abs(share - 0.2).max() < 0.1


def test_trees_grow_hubs():
    (graph,), _ = make_motif_graphs(1, motifs=[None], n_tree_nodes=2000, random_state=0)
    degree = np.bincount(graph.edge_index[0])
    # Preferential attachment leaves two thirds of the nodes as leaves; uniform leaves half.
    assert (degree == 1).mean() == pytest.approx(2 / 3, abs=0.03)


@pytest.mark.parametrize(
    "options", [{}, {"n_tree_nodes": 1}, {"n_decoys": 2, "noise_edges": 30, "node_features": True}]
)
def test_the_ground_truth_is_the_motif(options):
    X, y = make_motif_graphs(24, motifs=list(SHAPES), random_state=0, **options)
    for graph, label in zip(X, y, strict=True):
        motif, whole = undirected(graph, graph.edge_gt), undirected(graph)
        assert nx.is_isomorphic(motif, list(SHAPES.values())[label])
        assert sorted(motif) == np.flatnonzero(graph.node_gt).tolist()
        assert nx.is_connected(whole) and len(whole) == graph.num_nodes
        assert graph.is_undirected() and graph.num_edges == 2 * whole.number_of_edges()


@pytest.mark.parametrize("motifs", [(None, "house"), (None, "cycle"), ("house", "cycle", "grid")])
def test_decoys_hide_the_class_from_size_and_edge_count(motifs):
    X, y = make_motif_graphs(300, motifs=motifs, n_decoys=2, random_state=0)
    assert len({graph.num_edges // 2 - graph.num_nodes for graph in X}) == 1
    sizes = [graph.num_nodes for graph in X]
    assert roc_auc_score(y == 0, sizes) == pytest.approx(0.5, abs=0.1)
    for graph in X[:30]:
        decoys = nx.cycle_basis(undirected(graph, ~graph.edge_gt))
        assert len(decoys) >= 2
        assert "cycle" not in motifs or 5 not in map(len, decoys)


def test_features_tell_noise_edges_but_not_the_class():
    X, y = make_motif_graphs(300, noise_edges=25, node_features=True, random_state=0)
    closeness = np.concatenate([graph.x[graph.edge_index].prod(0).sum(1) for graph in X])
    noise = np.concatenate([graph.edge_noise for graph in X])
    assert noise.sum() == 300 * 2 * 25
    assert closeness[~noise].min() > 0.49 and (closeness[noise] < -0.49).mean() > 0.99
    centres = np.array([graph.x.mean(0).numpy() for graph in X])
    for summary in (*centres.T, np.linalg.norm(centres, axis=1)):
        assert roc_auc_score(y, summary) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("node_features", [False, True])
def test_noise_can_fill_a_graph_and_no_more(node_features):
    options = {"motifs": ["cycle"], "n_tree_nodes": 5, "node_features": node_features}
    (graph,), _ = make_motif_graphs(1, noise_edges=35, random_state=0, **options)
    assert nx.density(undirected(graph)) == 1
    with pytest.raises(ValueError, match="room for only 35"):
        make_motif_graphs(1, noise_edges=36, random_state=0, **options)


def test_only_the_seed_decides():
    def make(seed):
        return contents(make_motif_graphs(4, n_decoys=1, noise_edges=3, random_state=seed))

    before = np.random.get_state()  # noqa: NPY002
    assert make(0) == make(np.random.RandomState(0)) != make(1)
    assert make(None) != make(None)
    np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"motifs": "house"}, "sequence of names"),
        ({"motifs": ("house", "castle")}, "castle.*'grid'"),
        ({"motifs": ()}, "sequence of names"),
        ({"motifs": ("house", "house")}, "twice"),
        ({"n_graphs": 0}, "n_graphs"),
        ({"n_decoys": -1}, "n_decoys"),
        ({"n_graphs": 10**12}, "SKSMG_MAX_NODES"),
        ({"noise_edges": 10**12}, "SKSMG_MAX_EDGES"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        make_motif_graphs(**options)
