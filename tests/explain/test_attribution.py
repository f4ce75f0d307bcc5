"""Explanations find what decides the answer, and only if the model has learned it."""

import copy

import networkx as nx
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from sksmg import GraphEncoder, SMGClassifier, SMGRegressor
from sksmg.datasets import make_motif_graphs

SMALL = {"hidden_channels": 32, "num_layers": 2, "max_epochs": 25, "random_state": 0}


def pooled(explanations, field="node_scores"):
    return np.concatenate([getattr(explanation, field) for explanation in explanations])


def node_auc(graphs, scores):
    return roc_auc_score(np.concatenate([graph.node_gt for graph in graphs]), scores)


def test_a_house_is_found_among_decoys(house_model, houses):
    graphs = houses[2]
    explanations = house_model.explain(graphs)
    assert node_auc(graphs, pooled(explanations)) > 0.95
    edges = np.concatenate([graph.edge_gt for graph in graphs])
    assert roc_auc_score(edges, pooled(explanations, "edge_scores")) > 0.95
    assert np.mean([e.subgraph(5).node_gt.float().mean() for e in explanations]) > 0.75
    assert all(e.node_contributions[e.graph.node_gt].sum() > 0 for e in explanations)


def test_explanations_get_worse_without_a_trained_model():
    # A ring of five among other rings: its nodes have ordinary degrees.
    X, y = make_motif_graphs(160, motifs=(None, "cycle"), n_decoys=3, random_state=0)
    graphs = [graph for graph in X[120:] if graph.node_gt.any()]
    assert node_auc(graphs, np.concatenate([g.edge_index[0].bincount() for g in graphs])) < 0.7
    trained = SMGClassifier(**SMALL).fit(X[:120], y[:120])
    scores = pooled(trained.explain(graphs))
    assert node_auc(graphs, scores) > 0.95

    def shuffled(seed):
        return clone(trained).fit(X[:120], np.random.default_rng(seed).permutation(y[:120]))

    def untrained(seed):
        model = copy.copy(trained)
        model.module_ = trained._new_network(seed).eval()
        return model

    # Over several seeds, since one shuffle can follow the motif by chance, and teach it.
    for broken in shuffled, untrained:
        others = [pooled(broken(seed).explain(graphs)) for seed in range(3)]
        assert np.mean([np.corrcoef(scores, other)[0, 1] for other in others]) < 0.6
        assert np.mean([node_auc(graphs, other) for other in others]) < 0.8


def decorated_chains(n_graphs):
    """Chains with up to two triangles and up to two squares hung on them, and the counts."""
    rng, graphs = np.random.default_rng(0), []
    counts = rng.integers(0, 3, (n_graphs, 2))
    for row in counts:
        graph = nx.path_graph([("chain", i) for i in range(rng.integers(6, 14))])
        for name, size, count in zip(("triangle", "square"), (3, 4), row, strict=True):
            for i in range(count):
                nx.add_cycle(graph, [(name, i, j) for j in range(size)])
                graph.add_edge((name, i, 0), ("chain", int(rng.integers(6))))
        graphs.append(graph)
    return graphs, counts


def by_part(explanations, field="node_contributions"):
    """The mean value on the nodes of each kind."""
    parts = np.array([node[0] for explanation in explanations for node in explanation.node_ids])
    return {part: pooled(explanations, field)[parts == part].mean() for part in set(parts)}


def test_one_motif_raises_the_prediction_and_another_lowers_it():
    X, counts = decorated_chains(150)
    y = counts @ [10.0, -10.0]
    model = SMGRegressor(**SMALL).fit(X[:120], y[:120])
    explanations = model.explain(X[120:])
    signed, unsigned = by_part(explanations), by_part(explanations, "node_scores")
    assert signed["triangle"] > 1.5
    assert signed["square"] < -1.5
    assert abs(signed["chain"]) < 0.75
    assert min(unsigned["triangle"], unsigned["square"]) > 2 * unsigned["chain"]
    totals = [explanation.node_contributions.sum() for explanation in explanations]
    assert np.corrcoef(totals, model.predict(X[120:]))[0, 1] > 0.9


@pytest.mark.parametrize("estimator", [SMGClassifier, SMGRegressor])
def test_each_of_several_targets_has_its_own_motif(estimator):
    X, counts = decorated_chains(150)
    y = (counts > 0).astype(float) if estimator is SMGClassifier else counts * [1.0, 100.0]
    y[::7, 1] = np.nan
    model = estimator(**SMALL).fit(X[:120], y[:120])
    graphs = [graph for graph, row in zip(X[120:], counts[120:], strict=True) if row.all()]
    for target, (own, other) in enumerate([("triangle", "square"), ("square", "triangle")]):
        explanations = model.explain(graphs, target)
        assert explanations[0].target == target
        signed = by_part(explanations)
        assert signed[own] > 2 * max(signed[other], signed["chain"], 0)
    assert model.explain(graphs[:1])[0].target == 0
    with pytest.raises(ValueError, match="position of a target"):
        model.explain(graphs, 2)


@pytest.mark.parametrize(
    ("name", "usual", "special"), [("weight", 1.0, -2.0), ("label", "usual", "special")]
)
def test_a_class_that_one_edge_decides(name, usual, special):
    rng, X, marked = np.random.default_rng(0), [], []
    y = np.arange(120) % 2
    for label in y:
        graph = nx.cycle_graph(12)
        marked.append(list(graph.edges)[rng.integers(12)])
        nx.set_edge_attributes(graph, usual, name)
        graph.edges[marked[-1]][name] = special if label else usual
        X.append(graph)
    model = SMGClassifier(**SMALL).fit(X[:100], y[:100])
    assert model.score(X[100:], y[100:]) == 1
    for explanation, edge in zip(model.explain(X[101::2]), marked[101::2], strict=True):
        assert explanation.edge_ids[explanation.edge_scores.argmax()] == edge
        assert set(explanation.subgraph(2)) == set(edge)
        assert explanation.node_contributions[list(edge)].sum() > 0


def test_the_connection_that_decides_is_found_in_a_dense_matrix():
    rng, y = np.random.default_rng(0), np.arange(240) % 2
    X = np.triu(rng.normal(0, 0.3, (240, 8, 8)), 1)
    X[:, 2, 5] += 2.0 * y - 1
    X += X.transpose(0, 2, 1)
    model = SMGClassifier(**SMALL, encoder=GraphEncoder(node_identity=True)).fit(X[:200], y[:200])
    explanations = model.explain(X[200:])
    mean = np.mean([explanation.edge_scores for explanation in explanations], axis=0)
    assert sorted(explanations[0].edge_ids[mean.argmax()]) == [2, 5]
