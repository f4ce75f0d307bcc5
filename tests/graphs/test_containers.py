"""Whatever holds the graphs, rows count by position."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.model_selection import train_test_split
from torch_geometric.data import Batch, InMemoryDataset

from sksmg.graphs.inputs import as_input, object_array
from tests.graphs.conversions import FORMS, as_data, assert_same, pack, random_graph

SMILES = ["CCO", "c1ccccc1", "N", "CC=O"]
INDEX = [7, 2, 2, 0]


def dataset(graphs):
    result = InMemoryDataset()
    result.data, result.slices = result.collate(graphs)
    return result


CONTAINERS = {
    "tuple": tuple,
    "generator": lambda graphs: (graph for graph in graphs),
    "dict_values": lambda graphs: dict(enumerate(graphs)).values(),
    "rows": lambda graphs: [[graph] for graph in graphs],
    "array": object_array,
    "column": lambda graphs: object_array(graphs)[:, None],
    "series": lambda graphs: pd.Series(object_array(graphs), INDEX),
    "frame": lambda graphs: pd.DataFrame({"g": object_array(graphs)}, INDEX),
}


def graphs_in(form):
    return SMILES if form == "smiles" else [FORMS[form](*random_graph(seed)) for seed in range(4)]


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("form", ["pyg", "digraph", "numpy", "csr", "smiles"])
def test_containers_give_the_same_rows(container, form):
    graphs = graphs_in(form)
    found = as_input(CONTAINERS[container](graphs))
    assert len(found) == 4
    assert found.graph(2) is graphs[2]
    assert_same(found.pack([3, 0, 3]), pack([graphs[3], graphs[0], graphs[3]]))
    assert found.wrap(graphs) == graphs


@pytest.mark.parametrize("container", [dataset, Batch.from_data_list])
def test_pyg_containers_and_their_scikit_learn_splits(container):
    graphs = graphs_in("pyg")
    assert_same(pack(container(graphs)), pack(graphs))
    assert_same(pack(container(graphs)[1:3]), pack(graphs[1:3]))
    train, _, rows, _ = train_test_split(container(graphs), range(4), random_state=0)
    assert_same(pack(train), pack([graphs[row] for row in rows]))


@pytest.mark.parametrize("stack", [np.array, torch.tensor])
def test_a_stack_of_matrices(stack):
    matrices = [random_graph(seed)[0] for seed in range(3)]
    assert_same(pack(stack(np.array(matrices))), pack(matrices))


def test_two_matrices_in_a_tuple_are_two_graphs_and_two_columns_are_pairs():
    assert len(as_input((np.eye(3), np.eye(3)))) == 2
    pairs = np.empty((4, 2), dtype=object)
    for row, (adjacency, x) in enumerate(graphs_in("numpy")):
        pairs[row, 0], pairs[row, 1] = adjacency, x
    assert_same(pack(pairs), pack(graphs_in("numpy")))


@pytest.mark.parametrize(
    "X",
    [
        np.array(SMILES),
        np.array(SMILES, "S")[:, None],
        np.array(SMILES, np.dtypes.StringDType()),
        pd.Series(SMILES, dtype="string"),
        pd.Series(SMILES, dtype="category"),
        pd.Index(SMILES),
        pd.array(SMILES, dtype="string"),
    ],
)
def test_string_containers(X):
    assert_same(pack(X), pack(SMILES))


@pytest.mark.parametrize(
    "X",
    [
        "CCO",
        np.array("CCO"),
        as_data(*random_graph(0)),
        nx.path_graph(3),
        np.eye(3),
        torch.eye(3),
        sparse.eye_array(3),
        [[0, 1], [1, 0]],
        pd.DataFrame(np.eye(3)),
        (np.eye(3), np.ones((3, 2))),
        {"a": "CCO"},
        {"CCO"},
        None,
    ],
)
def test_a_bare_graph_or_an_unordered_container_is_refused(X):
    with pytest.raises(ValueError, match=r"[Pp]ass a list"):
        pack(X)


@pytest.mark.parametrize("X", [[], np.empty((0, 1), object), pd.DataFrame({"g": [], "t": []})])
def test_no_graphs(X):
    with pytest.raises(ValueError, match="empty"):
        as_input(X)


@pytest.fixture
def assays():
    columns = {
        "sex": ["F", "F", "M", "F"],
        "structure": SMILES,
        "site": ["north", None, "south", "north"],
        "age": pd.array([30, 41, 52, 63], dtype="Int64"),
        "dose": pd.Categorical([1, 2, 2, 1]),
        "fed": [True, False, True, True],
    }
    return pd.DataFrame(columns, INDEX)


def test_other_columns_are_covariates(assays):
    packed = as_input(assays).pack([2, 1])
    assert {name: values.tolist() for name, values in packed.covariates.items()} == {
        "sex": [["M"], ["F"]],
        "site": [["south"], [""]],
        "age": [[52.0], [41.0]],
        "dose": [["2"], ["2"]],
        "fed": [[1.0], [0.0]],
    }
    assert packed.covariates["age"].dtype == np.float32
    assert np.diff(packed.node_ptr).tolist() == [1, 6]


def test_covariates_stay_beside_new_graphs(assays):
    graphs = graphs_in("digraph")
    table = as_input(assays).wrap(graphs)
    assert table["structure"].tolist() == graphs
    assert assays["structure"].tolist() == SMILES
    pd.testing.assert_frame_equal(table.drop(columns="structure"), assays.drop(columns="structure"))
    assert pack(table).covariates["age"][:, 0].tolist() == [30, 41, 52, 63]


def test_a_table_that_scikit_learn_made_an_array(assays):
    found = as_input(assays[["age", "structure"]].to_numpy())
    assert found.pack().covariates["0"][:, 0].tolist() == [30, 41, 52, 63]
    assert pack(found.wrap(graphs_in("pyg"))).num_nodes == 24


def test_two_columns_that_could_be_the_graphs():
    table = pd.DataFrame({"solute": ["CCN"], "solvent": ["CCO"]})
    with pytest.raises(ValueError, match=r"any of \['solute', 'solvent'\]"):
        as_input(table)
    assert as_input(table, covariates=["solute"]).graph(0) == "CCO"
    assert as_input(table.rename(columns={"solute": "SMILES"})).graph(0) == "CCN"


def test_bad_covariates_are_named(assays):
    with pytest.raises(ValueError, match="graph 2: its column 'age' is NaN"):
        pack(assays.assign(age=pd.array([1, 2, None, 4], dtype="Int64")))
    with pytest.raises(ValueError, match="'day' has dtype datetime"):
        pack(assays.assign(day=pd.Timestamp("2020-01-01")))
    with pytest.raises(ValueError, match=r"'age' mixes numbers .* .'old'"):
        pack(assays.assign(age=[1.5, 2, "old", 4]))
    with pytest.warns(UserWarning, match="'age' is read as categories.*'#DIV/0!'"):
        pack(assays.assign(age=["1.5", "2", "#DIV/0!", "4"]))
