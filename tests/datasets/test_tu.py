import re
import zipfile

import numpy as np
import pytest
import torch

from sksmg.datasets import _tu_files, load_tu
from tests.datasets.tu_samples import TINY, contents, write_folder, write_zip


@pytest.fixture
def expected(tmp_path_factory):
    return contents(load_tu(write_folder(tmp_path_factory.mktemp("reference"))))


def test_every_value_lands_in_its_graph(tmp_path):
    (triangle, empty, last), y = load_tu(write_folder(tmp_path))
    assert y.tolist() == [-1, 1, -1] and y.dtype == np.int64
    assert [graph.num_nodes for graph in (triangle, empty, last)] == [3, 0, 3]
    assert triangle.edge_index.tolist() == [[0, 1, 1, 2, 2, 0], [1, 0, 2, 1, 0, 2]]
    assert triangle.edge_gt.tolist() == [False, False, True, True, False, False]
    assert triangle.node_gt.tolist() == [False, True, True]
    assert empty.x.shape == (0, 2) and empty.edge_index.shape == (2, 0)
    assert last.edge_index.tolist() == [[0, 2], [2, 0]]
    assert last.x.tolist() == [[3.5, 4], [4.5, 5], [5.5, -600]]
    assert last.node_type.tolist() == [2, 2, 9]
    assert last.edge_attr.tolist() == [[-2.5], [-2.5]]
    assert last.edge_type.tolist() == [3, 3]
    assert last.x.dtype == last.edge_attr.dtype == torch.float32
    assert last.node_type.dtype == last.edge_type.dtype == last.edge_index.dtype == torch.int64
    assert last.node_gt.dtype == last.edge_gt.dtype == torch.bool
    assert last.y is None


def test_each_graph_owns_its_tensors(tmp_path):
    X, _ = load_tu(write_folder(tmp_path))
    tensors = [value for graph in X for _, value in graph if torch.is_tensor(value)]
    assert all(tensor.untyped_storage().nbytes() == tensor.nbytes for tensor in tensors)


def test_whole_attributes_are_still_floats(tmp_path):
    X, _ = load_tu(write_folder(tmp_path, TINY | {"node_attributes": "1\n" * 6}))
    assert X[0].x.dtype == torch.float32 and X[0].x.shape == (3, 1)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1\n2\n3\n", [1.0, 2.0, 3.0]),
        ("0.1, 1e9\nnan, 2\n3, 4\n", [[0.1, 1e9], [np.nan, 2], [3, 4]]),
    ],
)
def test_regression_targets(tmp_path, text, values):
    _, y = load_tu(write_folder(tmp_path, TINY | {"graph_labels": None, "graph_attributes": text}))
    np.testing.assert_array_equal(y, np.array(values), strict=True)


def test_labels_come_before_graph_attributes(tmp_path, expected):
    files = TINY | {"graph_attributes": "0.1\n0.2\n0.3\n"}
    assert contents(load_tu(write_folder(tmp_path, files))) == expected


def test_only_exact_repeats_are_dropped(tmp_path):
    files = {
        "A": "2, 1\n1, 2\n1, 1\n2, 1\n2, 1\n1, 1\n",
        "edge_labels": "5\n5\n5\n6\n5\n5\n",
        "graph_indicator": "1\n1\n",
        "graph_labels": "0\n",
    }
    (graph,), _ = load_tu(write_folder(tmp_path, files))
    assert graph.edge_index.T.tolist() == [[1, 0], [0, 1], [0, 0], [1, 0]]
    assert graph.edge_type.tolist() == [5, 5, 5, 6]


def test_graphs_may_be_interleaved(tmp_path):
    files = {
        "A": "3, 1\n2, 4\n1, 3\n",
        "graph_indicator": "2\n1\n2\n1\n",
        "node_labels": "1\n2\n3\n4\n",
        "graph_labels": "0\n1\n",
    }
    X, _ = load_tu(write_folder(tmp_path, files))
    assert [graph.node_type.tolist() for graph in X] == [[2, 4], [1, 3]]
    assert [graph.edge_index.T.tolist() for graph in X] == [[[0, 1]], [[1, 0], [0, 1]]]


def test_a_data_set_without_edges(tmp_path):
    files = {"A": "", "edge_labels": "", "graph_indicator": "1\n1\n", "graph_labels": "0"}
    (graph,), _ = load_tu(write_folder(tmp_path, files))
    assert (graph.num_nodes, graph.num_edges) == (2, 0)


def by_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n", 1) + "\r\n\n",
    "empty cells": lambda text: text.replace("\n", ",,\n") + ",,\n",
    "no last newline": str.rstrip,
    "no spaces": lambda text: text.replace(" ", ""),
    "tabs": lambda text: text.replace(", ", "\t"),
    "semicolons": lambda text: text.replace(", ", ";"),
    "decimal commas": lambda text: text.replace(", ", ";").replace(".", ","),
    "quoted rows": by_line(lambda line: f'"{line}"'),
    "quoted cells": by_line(lambda line: ",".join(f'"{cell}"' for cell in line.split(", "))),
    "floats": by_line(lambda line: ",".join(f"{float(cell):.18e}" for cell in line.split(","))),
}


@pytest.mark.parametrize("block_chars", [5, 2**20])
@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_however_the_files_were_saved(tmp_path, monkeypatch, expected, save, block_chars):
    monkeypatch.setattr(_tu_files, "_BLOCK_CHARS", block_chars)
    files = {part: save(text) for part, text in TINY.items()}
    assert contents(load_tu(write_zip(tmp_path / "a.zip", files))) == expected


@pytest.mark.parametrize("prefix", ["", "a/b/", "TINY\\", "../", "/"])
def test_members_may_lie_anywhere_and_nothing_is_written(tmp_path, expected, prefix):
    (tmp_path / "inner").mkdir()
    path = write_zip(tmp_path / "inner" / "renamed.zip", prefix=prefix)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("__MACOSX/._TINY_A.txt", b"\x00\x05\x16\x07")
    assert contents(load_tu(str(path))) == expected
    assert sorted(tmp_path.rglob("*")) == [path.parent, path]


@pytest.mark.parametrize("inner", ["TINY", "TINY/raw"])
def test_the_folder_above_the_files(tmp_path, expected, inner):
    write_folder(tmp_path / inner)
    assert contents(load_tu(tmp_path)) == expected


def test_files_renamed_to_csv(tmp_path, expected):
    labels = write_folder(tmp_path) / "TINY_node_labels.txt"
    labels.with_suffix(".csv").write_text(labels.read_text())
    with pytest.raises(ValueError, match="same table"):
        load_tu(tmp_path)
    labels.unlink()
    assert contents(load_tu(tmp_path)) == expected


@pytest.mark.parametrize("part", ["A", "graph_indicator", "graph_labels"])
def test_a_missing_file_is_named(tmp_path, part):
    with pytest.raises(ValueError, match=re.escape(f"_{part}.txt")):
        load_tu(write_folder(tmp_path, TINY | {part: None}))


def test_a_path_must_hold_exactly_one_data_set(tmp_path):
    with pytest.raises(FileNotFoundError):
        load_tu(tmp_path / "absent.zip")
    write_folder(tmp_path / "one")
    write_folder(tmp_path / "two")
    with pytest.raises(ValueError, match="2 TU data sets"):
        load_tu(tmp_path)


# Graphs, nodes, undirected edges and classes.
COUNTS = {
    "MUTAG": (188, 3_371, 3_721, 2),
    "NCI1": (4_110, 122_747, 132_753, 2),
    "PROTEINS": (1_113, 43_471, 81_044, 2),
    "IMDB-BINARY": (1_000, 19_773, 96_531, 2),
    "ENZYMES": (600, 19_580, 37_282, 6),
    "Fingerprint": (2_800, 15_167, 12_378, 15),
    "Cuneiform": (267, 5_680, 11_961, 30),
    "Mutagenicity": (4_337, 131_488, 133_447, 2),
    "COLLAB-500": (500, 37_315, 2_587_938 // 2, 3),
}


@pytest.mark.parametrize("name", COUNTS)
def test_real_archives(data_dir, name):
    X, y = load_tu(data_dir / f"{name}.zip")
    n_nodes = [graph.num_nodes for graph in X]
    n_rows = sum(graph.num_edges for graph in X)
    assert (len(X), sum(n_nodes), n_rows / 2, len(set(y))) == COUNTS[name]
    assert y.shape == (len(X),)
    if name == "MUTAG":
        assert set(y) == {-1, 1}
    elif name == "IMDB-BINARY":
        assert set(X[0].keys()) == {"edge_index", "num_nodes"}
    elif name == "ENZYMES":
        assert X[0].x.shape == (37, 18) and X[0].node_type.shape == (37,)
    elif name == "Fingerprint":
        assert n_nodes.count(0) == 651
    elif name == "Cuneiform":
        assert X[0].node_type.shape[1] == X[0].edge_attr.shape[1] == 2
    elif name == "Mutagenicity":
        marked = np.array([bool(graph.edge_gt.any()) for graph in X])
        assert (marked.sum(), (marked & (y == 0)).sum()) == (1_356, 1_015)
        elements = torch.cat([graph.node_type[graph.node_gt] for graph in X])
        assert set(elements.tolist()) == {1, 3, 4}  # O, H and N
