import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.model_selection import train_test_split
from sklearn.utils import check_array
from torch_geometric.data import Batch, Data

from sksmg.graphs.export import keep_edges
from sksmg.graphs.inputs import as_input
from sksmg.graphs.packed import Selection
from sksmg.graphs.view import as_view, nodes
from tests.graphs.conversions import FORMS, assert_same, pack, random_graph


@pytest.fixture
def view():
    graph = nx.path_graph("abcd")
    nx.set_node_attributes(graph, dict(zip("abcd", [0, 1, 0, 1], strict=True)), "label")
    return nodes(graph)


@pytest.mark.parametrize("form", sorted(set(FORMS) - {"lists"}))
def test_one_graph_or_several_in_any_form(form):
    graph = FORMS[form](*random_graph(0))
    assert nodes(graph).shape == (6,)
    assert_same(nodes([graph, graph])[:2].pack(), pack([graph, graph]))


def test_ids():
    assert nodes("CCO").ids.tolist() == [0, 1, 2]
    assert nodes(nx.grid_2d_graph(1, 2)).ids.tolist() == [(0, 0), (0, 1)]
    assert nodes(pd.DataFrame(np.eye(2), ["u", "v"], ["u", "v"])).ids.tolist() == ["u", "v"]
    assert nodes([nx.Graph(), nx.path_graph("ab"), [[0]]]).ids.tolist() == [
        (1, "a"),
        (1, "b"),
        (2, 0),
    ]
    assert len(nodes(Batch.from_data_list([Data(num_nodes=2), Data(num_nodes=3)]))) == 5


@pytest.mark.parametrize(
    "key",
    [
        [1, 3],
        [1, -1],
        slice(1, None, 2),
        (np.array([1, 3]), ...),
        [False, True, False, True],
        torch.tensor([False, True, False, True]),
        pd.Series([False, True, False, True], list("wxyz")),
    ],
)
def test_slices_share_the_graph(view, key):
    assert view[key].ids.tolist() == ["b", "d"]
    assert view[key][1].index.tolist() == [3]
    assert view[key].graphs is view.graphs


@pytest.mark.parametrize("key", [[4], [True], ["a"], [0.5], (0, 1)])
def test_bad_keys(view, key):
    with pytest.raises(IndexError):
        view[key]


def test_scikit_learn_splits_it_and_makes_arrays_of_it(view):
    train, _, letters, _ = train_test_split(view, list("abcd"), random_state=0)
    assert pickle.loads(pickle.dumps(train)).ids.tolist() == letters
    table = check_array(view, dtype=None, ensure_all_finite=False)
    assert as_view(table[[2, 2, 0]]).ids.tolist() == ["c", "c", "a"]
    assert as_view(view.graphs) is None
    with pytest.raises(ValueError, match="different views"):
        as_view([view[0], nodes("CC")[0]])


def test_the_label_is_never_read(view):
    assert "node_type" in pack(view.graphs).nodes
    assert view.pack().nodes == {}
    with pytest.raises(ValueError, match="never reads a node's 'label'"):
        view.pack(Selection(("label",)))


def test_a_view_is_no_list_of_graphs(view):
    with pytest.raises(TypeError, match="list of graphs is expected"):
        as_input(view)


def test_the_same_nodes_over_a_transformed_graph(view):
    sparse = view[[2, 0]].over([keep_edges(view.graphs[0], [True] + [False] * 5)])
    assert (sparse.ids.tolist(), sparse.pack().num_edges) == (["c", "a"], 1)
    view.graphs[0].add_node("e")
    with pytest.raises(ValueError, match="gained or lost nodes"):
        view.pack()


@pytest.mark.parametrize(
    ("ids", "rows", "index", "refused"),
    [
        ("abc", [2, 0], ["c", "a"], False),
        ("abc", [2, 0], ["a", "c"], True),
        ("abc", [2, 0], ["a", "b"], True),
        ("abc", [2, 0], [0, 1], False),
        ([30, 10, 20], [0, 1, 2], [10, 20, 30], True),
        ([2, 0, 1], [0, 1, 2], [0, 1, 2], True),
        ([1, 2, 3], [1, 2], [1, 2], False),
        ([0, 1, 2], [2, 0, 1], [0, 1, 2], False),
        ([0, 1, 2], [0, 1, 2], [2, 0, 1], True),
    ],
)
def test_y_indexed_by_the_ids_in_another_order(ids, rows, index, refused):
    view, y = nodes(nx.path_graph(ids))[rows], pd.Series(0, index)
    view.check_target(y.to_numpy())
    if refused:
        with pytest.raises(ValueError, match="another order"):
            view.check_target(y)
    else:
        view.check_target(y)


def test_a_huge_graph_is_refused_before_its_nodes_are_listed():
    for count in 10**12, 10**30:
        with pytest.raises(ValueError, match=r"graph 0.*SKSMG_MAX_NODES"):
            nodes(Data(num_nodes=count))
