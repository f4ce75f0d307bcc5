"""Nodes as samples."""

import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import GridSearchCV, cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from skorch.callbacks import Callback
from torch_geometric.data import Data

from sksmg import GraphEncoder, NeuralSparseClassifier, NeuralSparseTransformer, nodes
from sksmg.datasets import make_noisy_neighbors
from sksmg.estimators import sparse_base
from sksmg.nn.backbones import BACKBONES

GRAPH, Y = make_noisy_neighbors(200, separation=4, random_state=0)
V = nodes(GRAPH)


def model(cls=NeuralSparseClassifier, **params):
    return cls(**{"k": 2, "max_epochs": 12, "random_state": 0} | params)


class Sizes(Callback):
    def on_batch_begin(self, net, batch, training, **kwargs):
        if training:
            net.history.record("nodes", len(batch[0].graph.x))


class Crash(Callback):
    epoch = None  # on the class, so that it is no part of a checkpoint's fingerprint

    def on_epoch_begin(self, net, **kwargs):
        net.history.record("resumed", Crash.epoch is None)
        if len(net.history) == Crash.epoch:
            raise RuntimeError("crash")


def test_views_work_in_scikit_learns_tools():
    train, test, y_train, y_test = train_test_split(V, Y, random_state=0)
    assert cross_val_score(model(max_epochs=30), V, Y, cv=2).min() > 0.9
    bagging = BaggingClassifier(model(max_epochs=30), 2, random_state=0)
    assert bagging.fit(np.asarray(train), y_train).score(np.asarray(test), y_test) > 0.9
    pipe = make_pipeline(GraphEncoder(), model(NeuralSparseTransformer), model(k=None))
    search = GridSearchCV(pipe, {"neuralsparsetransformer__k": [1, 3]}, cv=2).fit(train, y_train)
    assert search.score(test, y_test) > 0.85
    out = search.best_estimator_[:-1].transform(test)
    assert out.ids.tolist() == test.ids.tolist()
    assert out.graphs[0].num_edges == 200 * search.best_params_["neuralsparsetransformer__k"]


def test_a_node_is_predicted_alike_in_any_slice_and_beside_any_graph():
    other, classes = make_noisy_neighbors(50, separation=4, random_state=1)
    fit = model().fit(V[:100], Y[:100])
    whole, both = fit.predict_proba(V), nodes([other, GRAPH])
    np.testing.assert_array_equal(fit.predict_proba(V[[150, 3, 3]]), whole[[150, 3, 3]])
    np.testing.assert_allclose(fit.predict_proba(both)[50:], whole, atol=1e-5)
    assert fit.score(both[:50], classes) > 0.9


@pytest.mark.parametrize("batch_size", ["auto", 32])
def test_no_label_outside_y_can_leak(batch_size):
    def probabilities(stored):
        pyg = Data(x=GRAPH.x, edge_index=GRAPH.edge_index, y=torch.tensor(stored))
        G = nx.DiGraph()
        G.add_nodes_from((i, {"x": GRAPH.x[i].numpy(), "label": stored[i]}) for i in range(200))
        G.add_edges_from(GRAPH.edge_index.t().tolist())
        for graph in pyg, G:
            steps = model(NeuralSparseTransformer, max_epochs=2), model(max_epochs=2)
            pipe = make_pipeline(*(step.set_params(batch_size=batch_size) for step in steps))
            yield pipe.fit(nodes(graph)[:100], Y[:100]).predict_proba(nodes(graph))
            yield pipe[0].edge_scores([graph])["score"]

    for a, b in zip(probabilities(Y), probabilities(np.arange(200) % 7), strict=True):
        np.testing.assert_array_equal(a, b)


def test_validation_labels_only_choose_the_epoch():
    def fit(y_val, **params):
        return model(**params).fit(V[:100], Y[:100], X_val=V[100:], y_val=y_val)

    honest, flipped = fit(Y[100:]), fit(1 - Y[100:])
    losses = [[row["train_loss"] for row in m.history_] for m in (honest, flipped)]
    assert losses[0] == losses[1] and flipped.best_epoch_ < honest.best_epoch_
    assert honest.score(V[100:], Y[100:]) == max(row["valid_score"] for row in honest.history_)
    assert len(fit(1 - Y[100:], n_iter_no_change=2).history_) < 12


def test_several_labels_with_gaps():
    y = (GRAPH.x > 0).numpy().astype(float)
    gaps = np.where(np.random.default_rng(0).random(y.shape) < 0.3, np.nan, y)
    fit = model(max_epochs=80).fit(V[:100], gaps[:100])
    assert fit.predict_proba(V).shape == (200, 2) and fit.score(V[100:], y[100:]) > 0.9


@pytest.mark.parametrize("k", [2, None])
@pytest.mark.parametrize("backbone", BACKBONES)
def test_mini_batches_see_part_of_the_graph_and_learn(backbone, k):
    fit = model(backbone=backbone, k=k, batch_size=10, fanout=2, max_epochs=5, callbacks=[Sizes()])
    assert fit.fit(V[:100], Y[:100]).score(V[100:], Y[100:]) > 0.85
    assert fit.history_[0]["nodes"] <= 10 * (1 + 2 + 4)


def test_a_large_graph_turns_mini_batches_on(monkeypatch):
    fit = model(max_epochs=1, num_layers=1, callbacks=[Sizes()])
    assert fit.fit(V[:6], Y[:6]).history_[0]["nodes"] == 200
    monkeypatch.setattr(sparse_base, "WHOLE_GRAPH_EDGES", 1000)
    assert fit.fit(V[:6], Y[:6]).history_[0]["nodes"] <= 66


@pytest.mark.parametrize("architecture", ["guided", "paper"])
@pytest.mark.parametrize("batch_size", ["auto", 2])
@pytest.mark.parametrize("n_edges", [0, 1, 12])
def test_bare_graphs_and_sparse_features(architecture, batch_size, n_edges):
    A = np.zeros(16)
    A[1 : 1 + n_edges] = -2.0
    fit = model(k=1, architecture=architecture, batch_size=batch_size, max_epochs=2)
    minimal = GraphEncoder(structural="minimal")
    for graph, encoder in (A.reshape(4, 4), None), ((A.reshape(4, 4), sparse.eye(4, 90)), minimal):
        fit.set_params(encoder=encoder).fit(nodes(graph), [0, 1, 0, 1])
        assert np.isfinite(fit.predict_proba(nodes(graph))).all()
        assert len(fit.edge_scores([graph])["kept"]) == n_edges


@pytest.mark.parametrize("batch_size", ["auto", 50])
def test_a_resumed_fit_equals_an_unbroken_one(batch_size, tmp_path, monkeypatch):
    fit = model(batch_size=batch_size, callbacks=[Crash()])
    unbroken = fit.fit(V[:100], Y[:100]).predict_proba(V)
    with monkeypatch.context() as patch, pytest.raises(RuntimeError, match="crash"):
        patch.setattr(Crash, "epoch", 9)
        fit.set_params(checkpoint=tmp_path).fit(V[:100], Y[:100])
    np.testing.assert_array_equal(fit.fit(V[:100], Y[:100]).predict_proba(V), unbroken)
    assert [row["resumed"] for row in fit.history_] == [False] * 8 + [True] * 4


def test_a_saved_model_holds_nothing_of_the_graph_and_can_go_on_with_another():
    large, classes = make_noisy_neighbors(4000, random_state=0)
    fit = model(max_epochs=2, warm_start=True).fit(nodes(large), classes)
    saved = pickle.dumps(fit)
    assert len(saved) < 20_000
    np.testing.assert_array_equal(pickle.loads(saved).predict_proba(V), fit.predict_proba(V))
    assert len(fit.fit(V, Y).history_) == 4


def test_mistakes_are_named():
    on_nodes = model(max_epochs=1).fit(V, Y)
    with pytest.raises(TypeError, match=r"Pass nodes\(graph\)"):
        on_nodes.predict([GRAPH])
    with pytest.raises(TypeError, match="Pass a list of graphs"):
        model(max_epochs=1).fit([GRAPH, GRAPH], [0, 1]).predict(V)
    with pytest.raises(ValueError, match="at least one node"):
        on_nodes.predict(V[:0])
    with pytest.raises(ValueError, match="fanout=1 offers fewer edges than k=2"):
        model(fanout=1).fit(V, Y)
    with pytest.raises(ValueError, match="another order"):
        model().fit(nodes(nx.path_graph("abc")), pd.Series([0, 1, 1], index=list("cab")))


def test_many_distinct_degrees_do_not_shrink_the_given_features():
    # Node v hears from all lower nodes, so one-hot degree is wide enough to be sparse.
    x = np.random.default_rng(0).normal(size=(200, 2))
    view, y = nodes((np.triu(np.ones((200, 200)), 1), x)), x[:, 0] > 0
    model = NeuralSparseClassifier(k=2, max_epochs=1, random_state=0).fit(view, y)
    graph = model._encode(view).whole
    assert graph.x.sparse is not None
    assert model.module_._scaled(graph).x.dense.equal(graph.x.dense)
