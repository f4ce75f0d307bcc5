"""The record: its ids and shapes for every input form, and what it converts to."""

import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from rdkit import Chem
from torch_geometric.data import Data

from sksmg import GraphStore, SMGClassifier, SMGRegressor, from_tables
from sksmg.explain.explanation import top_positions
from sksmg.graphs.export import identify
from sksmg.graphs.forms import form_of
from tests.graphs.conversions import FORMS, as_data, random_graph

TINY = {"hidden_channels": 8, "num_layers": 2, "max_epochs": 2, "random_state": 0}
SMILES = ["CCO", "C", "[Na+].[Cl-]", "c1ccccc1N", "CC(=O)O", "C=CC#N", "OC(=O)c1ccccc1Cl"]


@pytest.fixture(scope="module")
def weighted():
    return SMGClassifier(**TINY).fit([random_graph(seed) for seed in range(12)], [0, 1] * 6)


@pytest.fixture(scope="module")
def plain():
    X = [nx.gnm_random_graph(7, 9, seed) for seed in range(12)]
    return SMGClassifier(**TINY).fit(X, [0, 1] * 6)


@pytest.fixture(scope="module")
def chemist():
    return SMGRegressor(**TINY).fit(SMILES, range(len(SMILES)))


def check_shapes(explanation, n_nodes, n_edges):
    assert len(explanation.node_ids) == n_nodes
    assert len(explanation.edge_ids) == n_edges
    assert explanation.node_scores.shape == explanation.node_contributions.shape == (n_nodes,)
    assert explanation.edge_scores.shape == (n_edges,)
    assert explanation.masks.shape == (2, n_nodes)
    assert np.isfinite(explanation.node_contributions).all()
    for values in explanation.node_scores, explanation.edge_scores, explanation.masks:
        assert ((values >= 0) & (values <= 1)).all()


def as_matrix(explanation):
    record = explanation.to_pyg()
    matrix = np.zeros((record.num_nodes,) * 2)
    matrix[*record.edge_index.numpy()] = record.edge_mask
    return matrix


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gets_the_same_explanation(weighted, form):
    adjacency, x = random_graph(20)
    graph = FORMS[form](adjacency, x)
    expected, actual = weighted.explain([(adjacency, x), graph])
    check_shapes(actual, 6, np.count_nonzero(adjacency))
    assert actual.graph is graph
    assert_allclose(actual.node_contributions, expected.node_contributions, atol=1e-6)
    assert_allclose(as_matrix(actual), as_matrix(expected), atol=1e-4)
    assert actual.to_pyg().validate()
    assert form_of(actual.subgraph(3)) is form_of(graph)
    assert len(identify(actual.subgraph(3)).node_ids) == 3


def test_ids_are_the_users_own(weighted):
    adjacency, x = random_graph(20)
    pairs = np.argwhere(adjacency).tolist()
    forms = "numpy", "pyg", "digraph", "frames"
    matrix, data, named, frame = weighted.explain([FORMS[f](adjacency, x) for f in forms])
    assert list(matrix.node_ids) == list(data.node_ids) == list(range(6))
    assert matrix.edge_ids.tolist() == pairs
    assert list(data.edge_ids) == list(range(len(pairs)))
    assert named.node_ids == [("n", i) for i in range(6)]
    assert named.edge_ids == [(("n", i), ("n", j)) for i, j in pairs]
    assert frame.edge_ids == [(f"n{i}", f"n{j}") for i, j in pairs]


def test_scores_follow_nodes_and_edges_when_they_are_shuffled(weighted):
    graph, rng = as_data(*random_graph(21)), np.random.default_rng(0)
    nodes, edges = rng.permutation(6), rng.permutation(graph.num_edges)
    index = torch.tensor(np.argsort(nodes))[graph.edge_index[:, edges]]
    shuffled = Data(graph.x[nodes], index, edge_weight=graph.edge_weight[edges])
    first, second = weighted.explain([graph, shuffled])
    assert_allclose(second.node_scores, first.node_scores[nodes], atol=1e-4)
    assert_allclose(second.edge_scores, first.edge_scores[edges], atol=1e-4)
    assert_allclose(second.masks, first.masks[:, nodes], atol=1e-5)


def test_an_undirected_edge_has_one_score(plain):
    graph = nx.relabel_nodes(nx.lollipop_graph(3, 2), dict(enumerate("vwxyz")))
    table = from_tables(nx.to_pandas_edgelist(graph), directed=False)
    first, second = plain.explain([graph, table])
    assert first.edge_ids == list(graph.edges)
    check_shapes(first, 5, 5)
    check_shapes(second, 5, 5)
    assert_allclose(second.edge_scores, first.edge_scores, atol=1e-4)
    assert_array_equal(as_matrix(first), as_matrix(first).T)


def test_parallel_edges_and_loops_have_their_own_scores(plain):
    graph = nx.MultiGraph([(0, 0), (0, 1, {"weight": 5.0}), (0, 1), (1, 2, {"weight": 0})])
    explanation = plain.explain([graph])[0]
    check_shapes(explanation, 3, 4)
    scores = dict(zip(explanation.edge_ids, explanation.edge_scores, strict=True))
    assert list(scores) == [(0, 0, 0), (0, 1, 0), (0, 1, 1), (1, 2, 0)]
    assert scores[0, 1, 0] > scores[0, 1, 1]
    assert scores[0, 0, 0] == 0  # a loop carries no message
    assert explanation.to_pyg().edge_index.shape == (2, 7)


@pytest.mark.parametrize("sizes", [[0], [1], [0, 3, 0, 1, 0]])
@pytest.mark.parametrize("batch_size", ["auto", 1])
def test_graphs_without_nodes_or_edges(plain, monkeypatch, sizes, batch_size):
    monkeypatch.setattr(plain, "batch_size", batch_size)
    X = [nx.path_graph(n) for n in sizes]
    for graph, explanation in zip(X, plain.explain(X), strict=True):
        check_shapes(explanation, len(graph), graph.number_of_edges())
        assert len(explanation.subgraph()) == min(len(graph), 1)
        assert explanation.to_pyg().node_mask.shape == (len(graph), 1)


@pytest.mark.parametrize("convert", [str, Chem.MolFromSmiles])
def test_molecules_use_atom_and_bond_indices(chemist, convert):
    for smiles in SMILES:
        explanation, mol = chemist.explain([convert(smiles)])[0], Chem.MolFromSmiles(smiles)
        check_shapes(explanation, mol.GetNumAtoms(), mol.GetNumBonds())
        assert list(explanation.edge_ids) == list(range(mol.GetNumBonds()))
        assert type(explanation.subgraph(1)) is type(convert(smiles))


def test_each_spelling_of_a_molecule_keeps_its_own_indices(chemist):
    spellings = "OC(=O)c1ccc(N)cc1Cl", "Clc1cc(N)ccc1C(O)=O"
    (first, second), (one, other) = chemist.explain(spellings), map(Chem.MolFromSmiles, spellings)
    atoms = list(other.GetSubstructMatch(one))
    ends = [(atoms[bond.GetBeginAtomIdx()], atoms[bond.GetEndAtomIdx()]) for bond in one.GetBonds()]
    bonds = [other.GetBondBetweenAtoms(*pair).GetIdx() for pair in ends]
    assert atoms != sorted(atoms)
    assert_allclose(second.node_contributions[atoms], first.node_contributions, atol=1e-5)
    assert_allclose(second.edge_scores[bonds], first.edge_scores, atol=1e-4)
    assert first.subgraph(1.0) == second.subgraph(1.0) == Chem.CanonSmiles(spellings[0])


def test_a_bad_molecule_is_named(chemist):
    with pytest.raises(ValueError, match="C1CC"):
        chemist.explain(["CCO", "C1CC"])


def test_a_store_is_explained_like_its_graphs(weighted, tmp_path):
    X = [as_data(*random_graph(seed)) for seed in range(4)]
    GraphStore.write(tmp_path / "store", X)
    stored = weighted.explain(GraphStore.open(tmp_path / "store")[[3, 1]])
    for actual, expected in zip(stored, weighted.explain([X[3], X[1]]), strict=True):
        assert_allclose(actual.node_contributions, expected.node_contributions, atol=1e-6)
        assert_allclose(as_matrix(actual), as_matrix(expected), atol=1e-4)
        assert actual.subgraph(2).num_nodes == 2


def test_covariates_condition_the_explanation():
    # Nitrogen raises the number in acid and lowers it in base.
    table = pd.DataFrame({"medium": ["acid", "acid", "base", "base"], "smiles": ["CCN", "CCC"] * 2})
    model = SMGRegressor(**TINY | {"max_epochs": 100, "lr": 0.02}).fit(table, [1, -1, -1, 1])
    explanations = model.explain(table[::-1])
    assert [explanation.graph for explanation in explanations] == ["CCC", "CCN"] * 2
    check_shapes(explanations[0], 3, 2)
    assert explanations[1].node_contributions.sum() < 0 < explanations[3].node_contributions.sum()


def test_the_subgraph_holds_the_top_nodes_and_their_edges(plain):
    graph = nx.relabel_nodes(nx.gnm_random_graph(8, 14, seed=30), str)
    explanation = plain.explain([graph])[0]
    best = [explanation.node_ids[i] for i in np.argsort(-explanation.node_scores)[:4]]
    assert nx.utils.graphs_equal(explanation.subgraph(4), nx.Graph(graph.subgraph(best)))
    assert set(explanation.subgraph(0.5)) == set(best)
    assert len(explanation.subgraph(100)) == len(graph) == 8


@pytest.mark.parametrize(
    ("top", "count"), [(1, 1), (1.0, 10), (0.3, 3), (0.31, 4), (np.int8(2), 2)]
)
def test_top_is_a_count_or_a_share(top, count):
    assert top_positions(np.ones(10), top).tolist() == list(range(count))


@pytest.mark.parametrize("top", [0, -1, 1.5, np.nan, "3", None])
def test_a_bad_top_is_refused(top):
    with pytest.raises(ValueError, match="top must be"):
        top_positions(np.ones(3), top)


def test_pygs_record_is_usable_and_shares_no_memory(weighted):
    graph = as_data(*random_graph(22))
    explanation = weighted.explain([graph])[0]
    record = explanation.to_pyg()
    assert torch.equal(record.edge_index, graph.edge_index)
    assert_allclose(record.node_mask[:, 0], explanation.node_scores, rtol=1e-6)
    assert_allclose(record.edge_mask, explanation.edge_scores, rtol=1e-6)
    assert record.threshold("topk", 2).get_explanation_subgraph().num_nodes == 2
    record.x.zero_()
    record.edge_index.zero_()
    assert graph.x.any()
    assert graph.edge_index.any()


def test_an_explanation_pickles(chemist):
    explanation = chemist.explain(["CCO"])[0]
    assert pickle.loads(pickle.dumps(explanation)).subgraph(2) == explanation.subgraph(2)
