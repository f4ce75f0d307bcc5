import pickle

import networkx as nx
import numpy as np
import pytest
import torch
from rdkit import Chem
from torch_geometric.data import Data

from sksmg.graphs.export import identify, induced_subgraph, keep_edges
from tests.graphs.conversions import FORMS, assert_same, edge_list, pack, random_graph


def kind(graph):
    return tuple(map(type, graph)) if isinstance(graph, tuple) else type(graph)


@pytest.mark.parametrize("form", FORMS)
def test_kept_and_reversed_edges_carry_their_weights(form):
    adjacency, x = random_graph(1)
    graph = FORMS[form](adjacency, x)
    ids, packed = identify(graph), pack([graph])
    assert (ids.source.tolist(), ids.target.tolist()) == (
        packed.source.tolist(),
        packed.target.tolist(),
    )
    assert (len(ids.node_ids), len(ids.edge_ids)) == (6, packed.num_edges)
    keep = ids.source <= ids.target
    result = keep_edges(graph, keep, reverse=ids.source < ids.target)
    assert_same(pack([result]), pack([(np.triu(adjacency) + np.triu(adjacency, 1).T, x)]))
    assert_same(pack([keep_edges(graph, keep & False)]), pack([(0 * adjacency, x)]))
    assert_same(pack([graph]), packed)
    assert form == "lists" or kind(result) == kind(graph)


@pytest.mark.parametrize("form", FORMS)
def test_induced_subgraph(form):
    adjacency, x = random_graph(2)
    graph, chosen = FORMS[form](adjacency, x), [1, 3, 4]
    result = induced_subgraph(graph, [4, 1, 3])
    assert_same(pack([result]), pack([(adjacency[chosen][:, chosen], x[chosen])]))
    assert form == "lists" or kind(result) == kind(graph)
    assert pack([induced_subgraph(graph, [])]).num_nodes == 0
    with pytest.raises(ValueError, match="from 0 to 5"):
        induced_subgraph(graph, [6])


def test_networkx_keeps_ids_keys_and_attributes():
    graph = nx.MultiGraph(name="roads")
    graph.add_node("a", tags=["port"])
    graph.add_edges_from([("a", "b", "old", {"km": [3]}), ("a", "b", "new", {}), ("b", "b", 0, {})])
    ids = identify(graph)
    assert ids.node_ids == ["a", "b"]
    assert ids.edge_ids == [("a", "b", "old"), ("a", "b", "new"), ("b", "b", 0)]
    assert ids.edge_owner.tolist() == [0, 0, 1, 1, 2]
    result = keep_edges(graph, [False, True, False, False, True])
    assert (type(result), result.name) == (nx.MultiDiGraph, "roads")
    assert list(result.edges(keys=True, data=True)) == [
        ("b", "a", "old", {"km": [3]}),
        ("b", "b", 0, {}),
    ]
    result.nodes["a"]["tags"].clear()
    result.edges["b", "a", "old"]["km"].clear()
    assert (graph.nodes["a"]["tags"], graph.edges["a", "b", "old"]["km"]) == (["port"], [3])


def test_pyg_keeps_every_attribute_in_line_and_shares_no_memory():
    storage = torch.zeros(100_000, 1)
    graph = Data(storage[:4], torch.tensor([[0, 1, 2], [1, 2, 0]]), y=torch.tensor([5]), name="g")
    graph.update({"length": torch.arange(3.0), "edge_note": list("abc"), "sksmg_encoded": True})
    graph.edge_attr = torch.eye(3).to_sparse()
    result = keep_edges(graph, [False, True, True], [False, False, True])
    assert result.edge_index.tolist() == [[1, 2, 0], [2, 0, 2]]
    assert (result.length.tolist(), result.edge_note) == ([1, 2, 2], ["b", "c", "c"])
    assert result.edge_attr.to_dense().argmax(1).tolist() == [1, 2, 2]
    assert (result.y.tolist(), result.name, result.sksmg_encoded) == ([5], "g", True)
    result.x += 1
    assert not storage.any()
    assert len(pickle.dumps(result)) < 10_000


def test_a_graph_target_is_not_taken_for_that_of_its_only_edge():
    graph = Data(edge_index=torch.tensor([[0], [2]]), y=torch.tensor([1]))
    result = keep_edges(graph, [False])
    assert (result.num_nodes, result.y.tolist()) == (3, [1])


def test_a_matrix_cell_prefers_the_kept_edge_to_a_reversed_copy():
    matrix = np.array([[0, 2], [3, 0]], dtype=np.int8)
    result = keep_edges(matrix, [True, True], [True, True])
    np.testing.assert_array_equal(result, matrix, strict=True)
    assert identify(matrix).edge_ids.tolist() == [[0, 1], [1, 0]]


def test_molecules_give_pyg_graphs_with_their_features():
    ids = identify("CC=O")
    assert (ids.edge_ids.tolist(), ids.edge_owner.tolist()) == ([0, 1], [0, 0, 1, 1])
    whole = keep_edges("CC=O", [True] * 4)
    assert isinstance(whole, Data)
    assert_same(pack([whole]), pack(["CC=O"]))
    part = keep_edges("CC=O", [False, False, False, True])
    assert edge_list(pack([part])) == [(2, 1, 1, [2, 0, 0, 0])]
    assert_same(pack([keep_edges("C", []), "CO"]), pack(["C", "CO"]))


@pytest.mark.parametrize(
    ("smiles", "atoms", "fragment"),
    [
        ("Cc1ccccc1[N+](=O)[O-]", range(1, 10), "O=[N+]([O-])c1ccccc1"),
        ("Cc1ccccc1[N+](=O)[O-]", [7, 8, 9], "O=[NH+][O-]"),
        ("N[C@@H](C)C(=O)O", [0, 1, 5], "CN.O"),
    ],
)
def test_fragments_are_valid_molecules(smiles, atoms, fragment):
    assert induced_subgraph(smiles, atoms) == fragment
    assert Chem.MolToSmiles(induced_subgraph(Chem.MolFromSmiles(smiles), atoms)) == fragment


def test_part_of_an_aromatic_ring_parses():
    assert pack([induced_subgraph("c1cc[nH]c1", [1, 2, 3])]).num_nodes == 3
