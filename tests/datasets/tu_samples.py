"""A small data set in the TU format, and ways to write and compare it."""

import zipfile

# A triangle, a graph without nodes, and an edge beside an isolated node.
TINY = {
    "A": "1, 2\n2, 1\n2, 3\n3, 2\n3, 1\n1, 3\n4, 6\n6, 4\n",
    "graph_indicator": "1\n1\n1\n3\n3\n3\n",
    "graph_labels": "-1\n1\n-1\n",
    "node_labels": "7\n0\n7\n2\n2\n9\n",
    "node_attributes": "0.5, 1\n1.5, 2\n2.5, 3\n3.5, 4\n4.5, 5\n5.5, -6e2\n",
    "edge_labels": "0\n0\n1\n1\n2\n2\n3\n3\n",
    "edge_attributes": "0.25\n0.25\n0.5\n0.5\n1.0\n1.0\n-2.5\n-2.5\n",
    "edge_gt": "0\n0\n1\n1\n0\n0\n0\n0\n",
}


def _encoded(files):
    for part, text in files.items():
        if text is not None:
            yield f"TINY_{part}.txt", text.encode() if isinstance(text, str) else text


def write_folder(folder, files=TINY):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in _encoded(files):
        (folder / name).write_bytes(content)
    return folder


def write_zip(path, files=TINY, prefix="TINY/", method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in _encoded(files):
            archive.writestr(zipfile.ZipInfo(prefix + name), content, method)
    return path


def contents(data_set):
    """Every value and dtype of `(X, y)`, in a form that `==` compares."""
    X, y = data_set
    graphs = [
        {
            key: value if key == "num_nodes" else (value.tolist(), value.dtype)
            for key, value in graph
        }
        for graph in X
    ]
    return graphs, y.tolist(), y.dtype
