"""That the scorer learns and is obeyed, and the ways in which public implementations fail."""

import math
import sys

import numpy as np
import pytest
import torch
from sklearn.base import clone
from skorch.callbacks import Callback
from torch.utils._python_dispatch import TorchDispatchMode
from torch_geometric.data import Data

from sksmg import GraphEncoder, NeuralSparseClassifier, NeuralSparseTransformer, nodes
from sksmg.datasets import make_motif_graphs, make_noisy_neighbors
from sksmg.nn import neural_sparse
from sksmg.nn.backbones import BACKBONES
from tests.estimators.tiny import LABELS, LABELS_NEW, X_NEW, X

GRAPH, Y = make_noisy_neighbors(300, separation=3, random_state=0)
V = nodes(GRAPH)
each_architecture = pytest.mark.parametrize("architecture", ["guided", "paper"])
each_level = pytest.mark.parametrize(("samples", "y"), [(V, Y), (X, LABELS)], ids=["node", "graph"])


def model(**params):
    return NeuralSparseClassifier(**{"k": 2, "max_epochs": 4, "random_state": 0} | params)


class ScorerGradient(Callback):
    """Records the gradient that the loss, without the weight penalty, sends to the scorer."""

    def on_train_begin(self, net, **kwargs):
        net.module_._penalty = lambda: 0
        net.module_.SCORE_PENALTY = 0

    def on_grad_computed(self, net, *args, **kwargs):
        sizes = [p.grad.abs().sum().item() for p in net.module_.scorer.parameters() if p.numel()]
        net.history.record("gradient", sizes)


@pytest.mark.parametrize("backbone", BACKBONES)
@each_architecture
@each_level
def test_the_scorer_gets_a_gradient(backbone, architecture, samples, y):
    fit = model(backbone=backbone, architecture=architecture, callbacks=[ScorerGradient()])
    for row in fit.fit(samples, y).history_[1:]:
        ends, _, bias, out = row["gradient"]
        assert min(ends, bias, out) > 0


@each_architecture
@each_level
def test_the_backbone_runs_on_the_kept_edges_alone(architecture, samples, y):
    fit, seen = model(architecture=architecture).fit(samples, y), []
    fit.module_.backbone.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[1]))
    samples = samples[:1]
    fit.predict(samples)
    table = fit.edge_scores(samples)
    kept = table["kept"] & (table["source"] != table["target"])
    used = zip(seen[0].index.tolist(), seen[0].row.tolist(), strict=True)
    assert not table["kept"].all()
    assert set(used) == set(zip(table["source"][kept], table["target"][kept], strict=True))


@each_architecture
@each_level
def test_prediction_has_no_noise(architecture, samples, y):
    fit = model(architecture=architecture).fit(samples, y)
    np.testing.assert_array_equal(fit.predict_proba(samples), fit.predict_proba(samples))


class LargestTensor(TorchDispatchMode):
    size = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **kwargs or {})
        self.size = max(self.size, result.numel() if isinstance(result, torch.Tensor) else 0)
        return result


@each_architecture
def test_there_is_no_square_matrix_and_no_loop_over_nodes(architecture):
    def cost(n):
        # Half of the edges go into one hub, so padding rows to one length would be square too.
        graph, y = make_noisy_neighbors(n, n_neighbors=3, random_state=0)
        graph.edge_index[1, ::2] = 0
        calls = []
        fit = NeuralSparseTransformer(k=2, architecture=architecture, max_epochs=1)
        with LargestTensor() as largest:
            earlier = sys.getprofile()
            sys.setprofile(lambda *event: calls.append(None))
            try:
                fit.fit(nodes(graph), y).transform([graph])
            finally:
                sys.setprofile(earlier)
        return largest.size, len(calls)

    cost(10)  # imports
    (small, few), (large, many) = cost(500), cost(5000)
    assert large <= 11 * small and many - few < 4500


@each_architecture
@each_level
def test_k_none_changes_nothing_but_k(architecture, samples, y):
    unlimited, roomy, tight = (
        model(k=k, architecture=architecture).fit(samples, y) for k in (None, 10, 1)
    )
    assert unlimited.edge_scores(samples)["kept"].all()
    np.testing.assert_array_equal(unlimited.predict_proba(samples), roomy.predict_proba(samples))
    assert not np.allclose(unlimited.predict_proba(samples), tight.predict_proba(samples))


def test_from_paper_anneals_as_the_paper_does(monkeypatch):
    taus, draw = [], neural_sparse.draw
    monkeypatch.setattr(neural_sparse, "draw", lambda *a: taus.append(a[-1]) or draw(*a))
    fit = clone(NeuralSparseClassifier.from_paper(anneal_rate=1, max_epochs=5)).fit(V, Y)
    assert taus == pytest.approx([1, math.exp(-1), math.exp(-2), 0.05, 0.05])
    assert [name for name, _ in fit.module_.named_children()] == ["scorer", "backbone"]


def test_the_papers_model_rescues_a_gcn_from_random_neighbours():
    def accuracy(k):
        fit = NeuralSparseClassifier.from_paper(k=k, max_epochs=80, random_state=0)
        return fit.fit(V[:150], Y[:150]).score(V[150:], Y[150:])

    assert accuracy(2) > 0.85 and accuracy(None) < 0.7


@pytest.mark.parametrize("backbone", BACKBONES)
def test_each_backbone_learns_nodes_and_graphs(backbone):
    fit = model(backbone=backbone, max_epochs=25)
    assert fit.fit(V[:150], Y[:150]).score(V[150:], Y[150:]) > 0.85
    assert fit.fit(X, LABELS).score(X_NEW, LABELS_NEW) > 0.9


@pytest.mark.parametrize("kind", ["classes", "labels", "numbers"])
def test_kept_edges_join_like_nodes_in_a_new_graph(kind):
    y = {"classes": Y, "labels": np.column_stack([Y, 1 - Y]), "numbers": 1e3 * Y + 0.5}[kind]
    fit = NeuralSparseTransformer(k=2, max_epochs=25, random_state=0).fit(V, y)
    new, classes = make_noisy_neighbors(300, separation=3, random_state=1)
    source, target = fit.transform([new])[0].edge_index
    assert (classes[source] == classes[target]).mean() > 0.8


@pytest.mark.parametrize("mark", ["edge_attr", "edge_weight"])
def test_the_one_edge_that_decides_a_nodes_label_is_found(mark):
    graph, useful = GRAPH.clone(), torch.arange(GRAPH.num_edges) % 10 == 3
    graph[mark] = useful.float().unsqueeze(1) if mark == "edge_attr" else 1 - 2 * useful.float()
    y = Y[graph.edge_index[0, useful]]
    fit = model(max_epochs=80).fit(nodes(graph)[:200], y[:200])
    assert fit.edge_scores([graph])["kept"][useful].mean() > 0.95
    assert fit.score(nodes(graph)[200:], y[200:]) > 0.75


def test_graph_labels_teach_which_edges_are_noise():
    graphs, y = make_motif_graphs(
        200, motifs=("wheel", "grid"), n_tree_nodes=6, n_decoys=1, noise_edges=30, random_state=0
    )
    for graph in graphs:
        graph.edge_attr = graph.edge_noise.float().unsqueeze(1)
    encoder = GraphEncoder(structural=("degree",))
    fit = NeuralSparseTransformer(k=2, max_epochs=25, encoder=encoder, random_state=0)
    before, after = (
        torch.cat([graph.edge_noise for graph in part]).float().mean()
        for part in (graphs[150:], fit.fit(graphs[:150], y[:150]).transform(graphs[150:]))
    )
    assert before > 0.4 and after < 0.15


def test_cora_with_few_labels(data_dir):
    data = np.load(data_dir / "cora.npz")
    view = nodes(Data(x=torch.tensor(data["x"]), edge_index=torch.tensor(data["edge_index"])))
    train, valid, y = data["train_mask"], data["val_mask"], data["y"]
    fit = NeuralSparseClassifier(random_state=0).fit(view[train], y[train])
    assert fit.score(view[valid], y[valid]) > 0.8
