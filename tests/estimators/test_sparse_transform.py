"""What `transform` and `edge_scores` promise about any graph."""

from collections import Counter
from functools import cache

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, special
from sklearn.pipeline import make_pipeline
from torch_geometric.data import Data

from sksmg import GraphStore, NeuralSparseTransformer, SMGClassifier, nodes
from tests.strategies import graphs, random_graph, seeds

MODELS = ["graphs", "nodes", "paper"]
each_model = pytest.mark.parametrize("model", MODELS)


@cache
def fitted(model="graphs", symmetric=None, edge_features=False):
    X = [random_graph(8, 30, seed, edge_features=edge_features).data() for seed in range(8)]
    make = NeuralSparseTransformer.from_paper if model == "paper" else NeuralSparseTransformer
    X = nodes(X) if model == "nodes" else X
    sparsifier = make(k=2, symmetric=symmetric, max_epochs=4, random_state=0)
    return sparsifier.fit(X, np.arange(len(X)) % 2)


def pairs(graph):
    return Counter(map(tuple, graph.edge_index.t().tolist()))


def star(sources, x=None):
    x = torch.ones(max(sources) + 1, 3) if x is None else x
    return Data(x=x, edge_index=torch.tensor([sources, [0] * len(sources)]))


@each_model
@given(graph=graphs(edge_features=True), sample=st.booleans())
def test_each_node_keeps_its_quota_of_the_inputs_edges(model, graph, sample):
    data, sparsifier = graph.data(), fitted(model, edge_features=True)
    data.edge_id, data.name = torch.arange(data.num_edges), "kept as it is"
    (out,) = sparsifier.transform([data], sample=sample, random_state=0)
    kept = out.edge_id.numpy()
    assert len(set(kept)) == len(kept) and out.name == data.name and torch.equal(out.x, data.x)
    assert torch.equal(out.edge_index, data.edge_index[:, kept])
    assert torch.equal(out.edge_attr, data.edge_attr[kept])
    assert data.edge_weight is None or torch.equal(out.edge_weight, data.edge_weight[kept])

    table = sparsifier.edge_scores([data], sample=sample, random_state=0)
    source, target = graph.edge_index
    np.testing.assert_array_equal([table["source"], table["target"]], graph.edge_index)
    np.testing.assert_array_equal(np.flatnonzero(table["kept"]), kept)
    assert table["kept"][source == target].all()
    for node in range(len(graph)):
        into = (target == node) & (source != node)
        score, chosen = table["score"][into], table["kept"][into]
        assert chosen.sum() == min(2, into.sum())
        assert sample or chosen.all() or score[chosen].min() >= score[~chosen].max()


@each_model
@given(graph=graphs(), other=graphs(), seed=seeds)
def test_order_and_batch_matter_only_within_the_tolerance(model, graph, other, seed):
    rng = np.random.default_rng(seed)
    edges = rng.permutation(graph.edge_index.shape[1])
    shuffled = graph.take_edges(edges).take(rng.permutation(len(graph)))
    alone = pd.DataFrame(fitted(model).edge_scores([graph.data()])).iloc[edges]
    moved = pd.DataFrame(fitted(model).edge_scores([other.data(), shuffled.data()]))
    alone = alone.assign(moved=moved.kept[moved.graph == 1].to_numpy())
    np.testing.assert_allclose(moved.score[moved.graph == 1], alone.score, atol=2e-5)
    for _, into in alone.groupby("target"):
        gap = into.score[into.kept].min() - into.score[~into.kept].max()
        assert not gap > 1e-4 or (into.kept == into.moved).all()


@each_model
def test_ties_neither_drop_nor_add_an_edge_and_go_to_the_lower_source(model):
    sources = np.random.default_rng(0).permutation(38).tolist()
    assert pairs(fitted(model).transform([star(sources)])[0]).keys() == {(0, 0), (1, 0), (2, 0)}


@each_model
def test_noise_is_off_unless_a_sample_is_asked_for(model):
    X, sparsifier = [random_graph(30, 300, 0).data()], fitted(model)

    def kept(**options):
        return sparsifier.edge_scores(X, **options)["kept"].tolist()

    sparsifier.module_.train()
    assert kept() == kept() != kept(sample=True, random_state=0)
    assert kept(sample=True, random_state=0) == kept(sample=True, random_state=0)
    assert kept(sample=True, random_state=0) != kept(sample=True, random_state=1)


def test_samples_follow_the_scores():
    graph = star([1, 2, 3], 4 * torch.eye(4, 3) - torch.tensor([0, 2, 0]))
    table = fitted().edge_scores([graph] * 3000, sample=True, random_state=0)
    pi = special.softmax(table["score"][:3])
    assert np.ptp(pi) > 0.2
    # With two of three drawn, an edge is dropped if the other two come first, in either order.
    a, b = np.roll(pi, 1), np.roll(pi, 2)
    dropped = a * b / (1 - a) + a * b / (1 - b)
    np.testing.assert_allclose(1 - table["kept"].reshape(-1, 3).mean(axis=0), dropped, atol=0.03)


@given(graph=graphs(symmetric=True) | graphs())
def test_union_and_mutual(graph):
    X = [graph.data()]
    chosen, union, mutual = (pairs(fitted(symmetric=s).transform(X)[0]) for s in RULES)
    for result in union, mutual:
        assert all(result[v, u] == count for (u, v), count in result.items())
    assert mutual <= chosen <= union
    assert set(union) == {*chosen, *((v, u) for u, v in chosen)}
    single = {pair for pair, count in pairs(X[0]).items() if count == 1}
    both = {(u, v) for u, v in chosen if (v, u) in chosen and {(u, v), (v, u)} <= single}
    assert both <= set(mutual)


RULES = (None, "union", "mutual")


def test_each_form_comes_back_as_itself_with_the_same_edges():
    rng = np.random.default_rng(0)
    A, x = np.triu(rng.normal(size=(6, 6)), 1), rng.normal(size=(6, 3))
    A += A.T
    G = nx.relabel_nodes(nx.from_numpy_array(A), dict(enumerate("abcdef")))
    nx.set_node_attributes(G, dict(zip(G, x, strict=True)), "x")
    (dense, features), (compressed, _), directed = (
        fitted().transform([graph])[0] for graph in [(A, x), (sparse.csr_array(A), x), G]
    )
    assert (np.count_nonzero(dense, axis=0) == 2).all() and ((dense == A) | (dense == 0)).all()
    assert type(directed) is nx.DiGraph and not np.shares_memory(features, x)
    np.testing.assert_array_equal(compressed.toarray(), dense)
    np.testing.assert_array_equal(nx.to_numpy_array(directed), dense)
    table = pd.DataFrame(fitted().edge_scores([G])).query("kept")
    assert set(zip(table.source, table.target, strict=True)) == set(directed.edges)
    assert all({*list(G.edges)[row.edge]} == {row.source, row.target} for row in table.itertuples())


def test_a_store_is_sparsified_like_its_graphs(tmp_path):
    X = [random_graph(8, 30, seed).data() for seed in range(3)]
    store = GraphStore.write(tmp_path / "store", iter(X))
    assert list(map(pairs, fitted().transform(store))) == list(map(pairs, fitted().transform(X)))


def test_molecules_and_covariates_pass_through_a_pipeline():
    X = pd.DataFrame({"smiles": ["CC(C)(C)O", "c1ccccc1C", "C"] * 2, "dose": np.arange(6.0)})
    X.index += 10
    pipe = make_pipeline(
        NeuralSparseTransformer(k=1, max_epochs=2, random_state=0),
        SMGClassifier(max_epochs=1, n_estimators=1, random_state=0),
    )
    pipe.set_output(transform="pandas").fit(X, [0, 1] * 3)
    out = pipe[0].transform(X)
    assert out.dose.equals(X.dose) and [graph.num_edges for graph in out.smiles[:3]] == [5, 7, 0]
    assert pipe.transform(X).columns.tolist() == pipe.get_feature_names_out().tolist()


def test_parameters_set_after_fit_change_nothing():
    X = [random_graph(8, 30, seed).data() for seed in range(4)]
    sparsifier = NeuralSparseTransformer(k=2, max_epochs=1).fit(X, [0, 1, 0, 1])
    before = pairs(sparsifier.transform(X)[0])
    assert pairs(sparsifier.set_params(k=1, symmetric="mutual").transform(X)[0]) == before


def test_fit_needs_y():
    for method in NeuralSparseTransformer().fit, NeuralSparseTransformer().fit_transform:
        with pytest.raises(ValueError, match="requires y"):
            method([star([1, 2])])


@pytest.mark.parametrize(
    ("y", "task", "is_classes"),
    [
        (np.arange(30) % 3.0, "auto", True),
        (np.arange(30) % 3, "regression", False),
        (np.arange(30) % 3 / 2, "auto", False),
        (np.arange(30), "auto", False),
        (np.arange(30), "classification", True),
        (np.arange(30).astype(str), "auto", True),
        (np.arange(60).reshape(30, 2) % 3, "auto", False),
        (np.array([[0, 1], [1, np.nan], [1, 0]] * 10), "auto", True),
    ],
)
def test_classes_are_told_from_numbers(y, task, is_classes):
    V = nodes(random_graph(30, 200, 0).data())
    sparsifier = NeuralSparseTransformer(task=task, max_epochs=1).fit(V, y)
    assert hasattr(sparsifier, "classes_") == is_classes
