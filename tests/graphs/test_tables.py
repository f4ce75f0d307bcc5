import warnings

import numpy as np
import pandas as pd
import pytest

from sksmg.graphs.export import identify, keep_edges
from sksmg.graphs.packed import Selection
from sksmg.graphs.tables import from_tables
from sksmg.graphs.view import nodes
from tests.graphs.conversions import assert_same, edge_list, pack


@pytest.fixture
def calls():
    columns = {"source": ["a", "a", "b", "c"], "target": ["b", "b", "c", "c"]}
    return pd.DataFrame(columns | {"weight": [2, None, -1, 5], "plan": list("wxyz")}, [9, 8, 7, 6])


@pytest.fixture
def people():
    columns = {"id": list("cdab"), "weight": [60, 70, 80, 90], "plan": list("ppqq")}
    return pd.DataFrame(columns | {"label": [0, 1, 1, 0]})


def test_nothing_is_lost(calls, people):
    graph = from_tables(calls, people)
    assert nodes(graph).ids.tolist() == list("cdab")
    packed = pack([graph], Selection(("weight", "plan"), ("plan",)))
    assert edge_list(packed) == [
        (0, 0, 5, ["z"]),
        (2, 3, 1, ["x"]),
        (2, 3, 2, ["w"]),
        (3, 0, -1, ["y"]),
    ]
    assert packed.nodes["weight"][:, 0].tolist() == [60, 70, 80, 90]
    assert packed.nodes["plan"][:, 0].tolist() == list("ppqq")
    graph.weight += 1
    assert people["weight"].tolist() == [60, 70, 80, 90]


def test_a_column_is_a_feature_only_when_named(calls, people):
    with pytest.warns(UserWarning, match="not used.*'plan', 'weight'"):
        assert nodes(from_tables(calls, people)).pack(warn_unused=True).nodes == {}
    graph = from_tables(calls.drop(columns="weight"), people, features=["weight"])
    with warnings.catch_warnings(action="error"):
        packed = nodes(graph).pack(warn_unused=True)
    assert (list(packed.nodes), packed.nodes["x"].dtype, packed.weight) == (["x"], np.float32, None)
    assert pack([graph]).nodes["node_type"][:, 0].tolist() == [0, 1, 1, 0]


def test_ids_and_columns_survive_sparsifying(calls, people):
    graph = from_tables(calls, people, directed=False)
    assert identify(graph).edge_owner.tolist() == [0, 0, 1, 1, 2, 2, 3]
    # As many edges as nodes are left, so lengths cannot tell the columns' levels.
    result = keep_edges(keep_edges(graph, np.arange(7) >= 3), [True, False, False, True])
    ids = identify(result)
    assert (ids.node_ids.tolist(), ids.edge_ids.tolist()) == (list("cdab"), [1, 3])
    assert (result.edge_plan.tolist(), result.plan.tolist()) == (["x", "z"], list("ppqq"))


def test_the_columns_of_ids_can_be_named_or_found(calls, people):
    expected = pack([from_tables(calls, people)])
    renamed = calls.rename(columns={"source": "from", "target": "to"})
    for graph in (
        from_tables(renamed, people.set_index("id")),
        from_tables(renamed, people.rename(columns={"id": "name"})),
        from_tables(calls.rename(columns=str.title).iloc[:, ::-1], people.iloc[:, ::-1]),
        from_tables(calls.to_dict("list"), people.astype({"id": "category"})),
        from_tables(
            renamed.iloc[:, ::-1], people.set_index("id"), source="from", target="to", node_id="id"
        ),
    ):
        assert_same(pack([graph]), expected)


def test_without_nodes_or_without_edges(calls, people):
    assert nodes(from_tables(calls[::-1])).ids.tolist() == ["c", "b", "a"]
    packed = pack([from_tables(calls[:0], people)])
    assert (packed.num_nodes, packed.num_edges) == (4, 0)


def test_names_that_mean_something_to_pyg_are_kept_apart():
    edges = {"source": [1], "target": [2], "index": [7], "x": [0.5]}
    graph = from_tables(
        edges, {"id": [2, 1], "num_nodes": [8, 9], "x": [3, 4], "z": [5, 6]}, features=["x", "z"]
    )
    assert (graph.num_nodes, graph.edge_index.tolist()) == (2, [[1], [0]])
    assert (graph.edge_index_.tolist(), graph.num_nodes_.tolist()) == ([7], [8, 9])
    assert pack([graph]).nodes["x"].tolist() == [[3, 5], [4, 6]]


@pytest.mark.parametrize(
    ("edge_changes", "node_changes", "options", "message"),
    [
        ({"target": list("bbcz")}, {}, {}, "Row 3 of the edge table refers to the node 'z'"),
        ({"source": ["a", None, "b", "c"]}, {}, {}, "Row 1 of the edge table has no id"),
        ({"weight": [1, "x", 1, 1]}, {}, {}, "'weight' must hold numbers, but row 1 is 'x'"),
        ({}, {"id": list("cdac")}, {}, "Rows 0 and 3 .* id 'c'"),
        ({}, {"id": ["c", None, "a", "b"]}, {}, "Row 1 of the node table has no id"),
        ({}, {}, {"source": "src"}, "no column 'src'"),
        ({}, {}, {"node_id": "key"}, "no column 'key'"),
        ({}, {}, {"features": ["plan"]}, "'plan' must hold numbers"),
    ],
)
def test_bad_tables(calls, people, edge_changes, node_changes, options, message):
    with pytest.raises(ValueError, match=message):
        from_tables(calls.assign(**edge_changes), people.assign(**node_changes), **options)
