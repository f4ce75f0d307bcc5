import pickle
import weakref

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.model_selection import train_test_split
from torch_geometric.data import Data

from sksmg.graphs import store_writer
from sksmg.graphs.inputs import as_input
from sksmg.graphs.packed import Selection
from sksmg.graphs.store import GraphStore
from sksmg.graphs.store_file import ArrayWriter
from sksmg.graphs.view import nodes
from tests.graphs.conversions import FORMS, assert_same, pack, random_graph

GRAPHS = [random_graph(seed, n=seed % 7) for seed in range(12)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "graphs.store"


@pytest.fixture
def store(path):
    return GraphStore.write(path, iter(GRAPHS))


def pair(**attributes):
    return Data(edge_index=torch.tensor([[0], [1]]), num_nodes=2, **attributes)


@pytest.mark.parametrize(
    "graphs",
    [
        GRAPHS,
        [form(*random_graph(seed)) for seed, form in enumerate(FORMS.values())],
        ["C", "CCO", "[Na+].[Cl-]", "c1ccccc1"],
        [Data(), Data()],
        # The first graph is a chunk of its own, so each of these changes between chunks.
        [pair(x=torch.tensor([1, 2])), pair(x=torch.tensor([0.5, 2]))],
        [pair(x=torch.tensor([-128, 127])), pair(x=torch.tensor([128, -(2**40)]))],
        [pair(node_type=[-100, 2]), pair(node_type=["carbon", "é"])],
        [pair(x=torch.ones(2, 128)), pair(x=torch.eye(128)[[0, 127]]), Data()],
        [pair(x=sparse.csr_array([[0, 3], [0, 0]])), pair(x=np.eye(2, dtype=int))],
        [pair(), pair(edge_weight=torch.tensor([3.0])), pair()],
        [np.eye(2), np.eye(300, k=299)],
        [pair(x=torch.ones(2, 1), sksmg_encoded=True)] * 2,
    ],
    ids=range(12),
)
def test_a_store_packs_as_its_graphs_do(path, graphs):
    GraphStore.write(path, iter(graphs))
    found = as_input(GraphStore.open(path))
    assert found.on_disk
    assert found.valid().all()
    assert_same(found.pack(), pack(graphs))
    rows = np.random.default_rng(0).integers(len(graphs), size=20)
    assert_same(found.pack(rows), as_input(graphs).pack(rows))
    assert_same(pack(list(GraphStore.open(path))), pack(graphs))


def test_slices_are_stores(store):
    part = store[np.arange(12) % 2 == 1][[4, 0, 2], ...][:2]
    assert part.shape == (2,)
    assert_same(pack(part), pack([GRAPHS[9], GRAPHS[1]]))
    assert_same(pack([part[-1], part[torch.tensor(0)]]), pack([GRAPHS[1], GRAPHS[9]]))
    train, _, rows, _ = train_test_split(store, range(12), random_state=0)
    assert_same(pack(train), as_input(GRAPHS).pack(rows))
    assert_same(pack(np.asarray(train)), pack(train))
    with pytest.raises(IndexError):
        part[2]
    with pytest.raises(TypeError, match="no GraphStore"):
        nodes(store)


def test_it_pickles_as_its_path_and_rows(store, path):
    message = pickle.dumps(store[[5, 3]])
    assert len(message) < 400 + len(str(path))
    assert_same(pack(pickle.loads(message)), pack([GRAPHS[5], GRAPHS[3]]))
    GraphStore.write(path, store[::-1])
    assert_same(pack(store), pack(GRAPHS))
    with pytest.raises(ValueError, match="was replaced"):
        pickle.loads(message)


def test_chosen_attributes(path):
    graph = nx.cycle_graph(3, nx.DiGraph)
    nx.set_node_attributes(graph, {0: "C", 1: "N", 2: "O"}, "kind")
    nx.set_edge_attributes(graph, 1.5, "kind")
    store = GraphStore.write(path, [graph], node_attrs=["kind"], edge_attrs="kind")
    chosen = Selection(("kind",), ("kind",))
    assert_same(pack(store, chosen), pack([graph], chosen))
    assert_same(pack([store[0]], chosen), pack([graph], chosen))
    with pytest.warns(UserWarning, match="not used.*kind"):
        assert pack(store, warn_unused=True).nodes == {}
    with pytest.raises(ValueError, match=r"graph 0: .*no attribute 'age'"):
        pack(store, Selection(("age",)))


def test_covariates(path):
    table = pd.DataFrame({"smiles": ["C", "CO", "CCN"], "pH": [7, 8, 2], "lab": ["u", "vw", "u"]})
    part = GraphStore.write(path, table)[1:]
    assert_same(pack(part), pack(table[1:]))
    assert_same(pack(as_input(part).wrap(list(part))), pack(table[1:]))


def test_writing_holds_few_graphs_at_once(path, monkeypatch):
    monkeypatch.setattr(store_writer, "_CHUNK_VALUES", 2000)
    alive, most = [], 0

    def graphs():
        nonlocal most
        for _ in range(100):
            graph = np.ones((10, 10))
            alive.append(weakref.ref(graph))
            most = max(most, sum(ref() is not None for ref in alive))
            yield graph

    assert len(GraphStore.write(path, graphs())) == 100
    assert most <= 20


@pytest.mark.parametrize(
    ("graphs", "message"),
    [
        ([pair(x=torch.ones(2, 1)), pair(x=torch.ones(2, 3))], "graph 1: .*width 3"),
        ([pair(x=torch.ones(2, 1)), Data(), pair()], "graph 2: .*no 'x'"),
        ([pair(), pair(edge_attr=torch.ones(1))], "graph 0: .*no 'edge_attr'"),
        ([pair(), pair(sksmg_encoded=True)], "graph 0: it is not encoded"),
        (["C"] * 6 + ["C1"], "graph 6: 'C1'"),
        ([], "no graphs"),
    ],
)
def test_bad_graphs_leave_no_file(path, graphs, message):
    with pytest.raises(ValueError, match=message):
        GraphStore.write(path, iter(graphs))
    assert not list(path.parent.iterdir())


def test_an_interrupted_write_leaves_the_older_store(store, path, monkeypatch):
    def interrupt(writer, description):
        writer._file.flush()
        (partial,) = set(path.parent.iterdir()) - {path}
        with pytest.raises(ValueError, match="cut short"):
            GraphStore.open(partial)
        raise KeyboardInterrupt

    monkeypatch.setattr(ArrayWriter, "finish", interrupt)
    with pytest.raises(KeyboardInterrupt):
        GraphStore.write(path, ["CCO"])
    assert list(path.parent.iterdir()) == [path]
    assert_same(pack(GraphStore.open(path)), pack(GRAPHS))


def test_other_files_are_not_overwritten(path):
    path.write_text("smiles,y\n")
    with pytest.raises(FileExistsError):
        GraphStore.write(path, GRAPHS)
    with pytest.raises(IsADirectoryError):
        GraphStore.write(path.parent, GRAPHS)
    with pytest.raises(ValueError, match="not a graph store"):
        GraphStore.open(path)


def test_every_truncation_and_changed_byte_is_refused(path):
    whole = GraphStore.write(path, GRAPHS[3:4]).path.read_bytes()
    broken = path.with_name("broken")
    for position in range(len(whole)):
        broken.write_bytes(whole[:position])
        with pytest.raises(ValueError, match="graph store"):
            GraphStore.open(broken, verify=False)
        broken.write_bytes(whole[:position] + bytes([whole[position] ^ 1]) + whole[position + 1 :])
        with pytest.raises(ValueError, match="graph store"):
            GraphStore.open(broken)


@pytest.mark.parametrize("array", ["node_ptr", "edge_ptr", "source"])
def test_bad_indices_are_caught_without_the_checksum(store, path, array):
    data = bytearray(path.read_bytes())
    data[store._file.description["arrays"][array]["offset"]] = 100
    path.with_name("broken").write_bytes(data)
    with pytest.raises(ValueError, match="damaged"):
        pack(GraphStore.open(path.with_name("broken"), verify=False))


def test_a_newer_format_is_refused(path):
    path.write_bytes(b"SKSMGSTO" + (2).to_bytes(4, "little") + b"laid out in a new way")
    with pytest.raises(ValueError, match=r"newer format 2.*Upgrade"):
        GraphStore.open(path)
