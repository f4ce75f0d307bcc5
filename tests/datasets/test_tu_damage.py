import random
import re
import zipfile

import pytest

from sksmg.datasets import _tu_files, load_tu
from tests.datasets.tu_samples import TINY, contents, write_folder, write_zip

NAMES_A_LINE = r"TINY_\w+\.txt, line \d+: "


def with_line(part, number, line):
    lines = TINY[part].splitlines()
    lines[number - 1] = line
    return TINY | {part: "\n".join(lines) + "\n"}


@pytest.mark.parametrize("block_chars", [5, 2**20])
@pytest.mark.parametrize(
    ("part", "number", "line", "problem"),
    [
        ("A", 1, "source, target", "expected 2 numbers, found 'source, target'"),
        ("A", 8, "6,", "expected 2 numbers"),
        ("A", 3, "2, 3, 1", "expected 2 numbers"),
        ("A", 3, "2, 3 # ring", "expected 2 numbers"),
        ("A", 3, "2, \x003", "expected 2 numbers"),
        ("A", 3, "0, 3", "ids start at 1"),
        ("A", 3, "2, 7", "no node 7"),
        ("A", 3, "2, 4", "node 2 of graph 1 and node 4 of graph 3"),
        ("A", 3, "2, 2.5", "2.5 is not an integer"),
        ("A", 3, "2, " + "9" * 30, "not an integer"),
        ("graph_indicator", 5, "1000000000000", "no graph 1000000000000"),
        ("graph_indicator", 5, "-3", "ids start at 1"),
        ("graph_labels", 2, "inf", "cannot be inf"),
        ("graph_labels", 2, "1, 1", "expected one number"),
        ("node_labels", 4, "nan", "not an integer"),
        ("node_attributes", 2, "1.5", "expected 2 numbers"),
        ("node_attributes", 2, ", 2", "expected 2 numbers"),
        ("node_attributes", 2, "1e99, 2", "not a finite float32"),
        ("node_attributes", 2, "nan, 2", "not a finite float32"),
        ("node_attributes", 1, '"0,5","1,0"', "decimal mark"),
        ("edge_attributes", 1, '"0,25"', "decimal mark"),
        ("edge_gt", 6, "2", "not 0 or 1"),
    ],
)
def test_a_bad_line_is_named(tmp_path, monkeypatch, block_chars, part, number, line, problem):
    monkeypatch.setattr(_tu_files, "_BLOCK_CHARS", block_chars)
    with pytest.raises(ValueError, match=rf"TINY_{part}\.txt, line {number}: .*{problem}"):
        load_tu(write_zip(tmp_path / "a.zip", with_line(part, number, line)))


@pytest.mark.parametrize("line", ["2, x", "2, 7"])
def test_line_numbers_count_blank_lines(tmp_path, line):
    with pytest.raises(ValueError, match=r"TINY_A\.txt, line 5: "):
        load_tu(write_folder(tmp_path, with_line("A", 3, f"\n\n{line}")))


def test_a_comma_among_tab_separated_files_is_not_guessed(tmp_path):
    files = {part: text.replace(", ", "\t") for part, text in TINY.items()}
    files["edge_attributes"] = TINY["edge_attributes"].replace(".", ",")
    with pytest.raises(ValueError, match=r"edge_attributes\.txt, line 1: .*decimal mark"):
        load_tu(write_folder(tmp_path, files))


@pytest.mark.parametrize("part", TINY)
def test_a_file_cut_at_any_line_is_named(tmp_path, part):
    lines = TINY[part].splitlines(keepends=True)
    for kept in range(len(lines)):
        with pytest.raises(ValueError, match=NAMES_A_LINE) as caught:
            load_tu(write_folder(tmp_path, TINY | {part: "".join(lines[:kept])}))
        assert f"TINY_{part}.txt" in str(caught.value)


def test_a_cut_edge_list_is_noticed_without_other_edge_files(tmp_path):
    rows = [f"{u + a}, {u + b}\n" for u in range(1, 25, 2) for a, b in ((0, 1), (1, 0))]
    files = {
        "graph_indicator": "".join(f"{graph}\n" * 2 for graph in range(1, 13)),
        "graph_labels": "0\n" * 12,
    }
    for kept in range(len(rows)):
        write_folder(tmp_path, files | {"A": "".join(rows[:kept])})
        with pytest.raises(ValueError, match=rf"A\.txt, line {kept + 1}: .*cut short.*strict"):
            load_tu(tmp_path)
        assert sum(graph.num_edges for graph in load_tu(tmp_path, strict=False)[0]) == kept
    # One-way edges and edgeless graphs are no sign of a cut where earlier graphs have them too.
    for whole in (rows[::2], rows[2:-2]):
        X, _ = load_tu(write_folder(tmp_path, files | {"A": "".join(whole)}))
        assert sum(graph.num_edges for graph in X) == len(whole)


def test_labels_past_the_last_graph(tmp_path):
    four_labels = TINY | {"graph_labels": "0\n1\n0\n1\n"}
    X, _ = load_tu(write_folder(tmp_path, four_labels))
    assert [graph.num_nodes for graph in X] == [3, 0, 3, 0]

    write_folder(tmp_path, four_labels | {"graph_indicator": "1\n1\n1\n2\n2\n2\n"})
    with pytest.raises(ValueError, match=r"graph_labels\.txt, line 3: .*strict=False"):
        load_tu(tmp_path)
    assert [graph.num_nodes for graph in load_tu(tmp_path, strict=False)[0]] == [3, 3, 0, 0]


def test_random_damage_to_a_file_is_named_or_read_as_written(tmp_path):
    rng = random.Random(0)
    pieces = [b"", b"7", b"-", b".", b",", b";", b" ", b"\n", b'"', b"e", b"x", b"\0", b"\xff"]
    refused = 0
    for trial in range(400):
        part = rng.choice(list(TINY))
        text = TINY[part].encode()
        start = rng.randrange(len(text))
        text = text[:start] + rng.choice(pieces) + text[start + rng.randrange(4) :]
        try:
            X, y = load_tu(write_zip(tmp_path / f"{trial}.zip", TINY | {part: text}))
        except ValueError as error:
            assert re.search(NAMES_A_LINE, str(error)) and f"TINY_{part}.txt" in str(error)
            refused += 1
            continue
        # Some damage leaves a valid file. Then the graphs must hold just what it now says.
        written = [float(cell) for cell in re.findall(rb'[^\s,;"]+', text)]
        if part == "graph_labels":
            assert y.tolist() == written
        elif part == "node_attributes":
            read = [value for graph in X for value in graph.x.flatten().tolist()]
            assert read == pytest.approx(written)
        assert len(X) == len(y) and sum(graph.num_nodes for graph in X) == 6
        assert sum(graph.num_edges for graph in X) == 8 and all(graph.validate() for graph in X)
    assert 200 < refused < 400


def test_damage_to_an_archive_is_refused_or_harmless(tmp_path):
    path = write_zip(tmp_path / "TINY.zip")
    whole, expected = path.read_bytes(), contents(load_tu(path))
    rng = random.Random(0)
    damaged = [whole[:end] for end in range(0, len(whole), 37)]
    for at, byte in enumerate(whole):
        damaged.append(whole[:at] + bytes([byte ^ rng.randrange(1, 256)]) + whole[at + 1 :])
    for trial, content in enumerate(damaged):
        path = tmp_path / f"{trial}-TINY.zip"
        path.write_bytes(content)
        try:
            data_set = load_tu(path)
        except ValueError as error:
            assert "TINY.zip" in str(error)
        else:
            assert contents(data_set) == expected


def test_compression_that_cannot_be_bounded_is_refused(tmp_path):
    with pytest.raises(ValueError, match="pass the folder"):
        load_tu(write_zip(tmp_path / "a.zip", method=zipfile.ZIP_BZIP2))


def test_a_line_without_end_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(_tu_files, "_BLOCK_CHARS", 20)
    monkeypatch.setattr(_tu_files, "_MAX_LINE_CHARS", 100)
    with pytest.raises(ValueError, match=r"TINY_A\.txt, line 2: .*longer than 100"):
        load_tu(write_folder(tmp_path, with_line("A", 2, "1" * 1000)))


def test_terabytes_are_refused_before_reading(tmp_path):
    path = write_zip(tmp_path / "a.zip", TINY | {"A": None})
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("TINY/TINY_A.txt", "never parsed")
        archive.getinfo("TINY/TINY_A.txt").file_size = 2**42
    with pytest.raises(ValueError, match="SKSMG_MAX_UNPACKED_BYTES"):
        load_tu(path)


@pytest.mark.parametrize(
    ("limit", "size"),
    [
        ("SKSMG_MAX_NODES", 6),
        ("SKSMG_MAX_EDGES", 8),
        ("SKSMG_MAX_UNPACKED_BYTES", sum(map(len, TINY.values()))),
    ],
)
def test_limits_can_be_moved(tmp_path, monkeypatch, limit, size):
    monkeypatch.setenv(limit, str(size - 1))
    with pytest.raises(ValueError, match=limit):
        load_tu(write_folder(tmp_path))
    monkeypatch.setenv(limit, str(size))
    assert len(load_tu(tmp_path)[0]) == 3
