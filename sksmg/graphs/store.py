"""Graphs in one memory-mapped file, for data sets that do not fit in memory."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from sksmg.graphs.assemble import check_counts, warn_if_unused
from sksmg.graphs.forms import pyg
from sksmg.graphs.forms.record import (
    STANDARD,
    InputTypeError,
    RawGraph,
    Request,
    graph_error,
    missing_attribute,
)
from sksmg.graphs.inputs import GraphInput, as_frame, object_array
from sksmg.graphs.packed import Index, PackedGraphs, Selection, Values, gather_segments
from sksmg.graphs.slicing import select_rows
from sksmg.graphs.store_file import StoreFile, damaged, open_file
from sksmg.graphs.store_writer import write_store


class GraphStore:
    """Graphs in one memory-mapped file, which every estimator takes as X.

    Make one with `write`, or `open` an existing one. A store holds raw values, so any model can
    read it with its own vocabulary. Slicing by positions, masks or slices gives a store over the
    same file, and an integer gives that graph as PyG `Data`. A store pickles as its path and
    rows, so joblib's workers share the file.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import numpy as np
    >>> from sksmg import GraphStore
    >>> folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    >>> path = pathlib.Path(folder.name, "paths.store")
    >>> store = GraphStore.write(path, (np.eye(n, k=1) for n in range(2, 7)))
    >>> len(store), len(store[[0, 3]]), store[3].num_nodes
    (5, 2, 5)
    >>> folder.cleanup()
    """

    def __init__(self, file: StoreFile, rows: Index | None = None) -> None:
        if not isinstance(file, StoreFile):
            raise TypeError("Make a store with GraphStore.open(path) or GraphStore.write(...).")
        self._file = file
        self._rows = rows

    @classmethod
    def write(
        cls,
        path: str | os.PathLike[str],
        graphs: Any,
        *,
        node_attrs: Sequence[str] | None = None,
        edge_attrs: Sequence[str] | None = None,
    ) -> GraphStore:
        """Convert graphs into a new store, in bounded memory.

        An older store at `path` is replaced only once the new one is whole.

        Parameters
        ----------
        path : str or path
            The file to write.
        graphs : iterable
            Graphs of any form, from an iterator or in any container that `fit` takes.
        node_attrs, edge_attrs : list of str, optional
            The attributes to store, under these names, in place of the standard ones. Edge
            weights are always stored.

        Returns
        -------
        store : GraphStore
        """
        path = Path(path).expanduser().resolve()
        write_store(path, graphs, Selection.of(node_attrs, edge_attrs))
        return cls.open(path, verify=False)

    @classmethod
    def open(cls, path: str | os.PathLike[str], *, verify: bool = True) -> GraphStore:
        """Map an existing store.

        Parameters
        ----------
        path : str or path
            A file that `write` made.
        verify : bool, default=True
            Whether to read the whole file once and compare its checksum. A file that was cut
            short is refused either way.

        Returns
        -------
        store : GraphStore
        """
        file = open_file(Path(path).expanduser().resolve(), verify)
        _check_layout(file)
        return cls(file)

    @property
    def path(self) -> Path:
        """The store's file."""
        return self._file.path

    @property
    def shape(self) -> tuple[int]:
        """`(n_graphs,)`."""
        return (len(self),)

    def __len__(self) -> int:
        return len(self._file.arrays["node_ptr"]) - 1 if self._rows is None else len(self._rows)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, int | np.integer) and not isinstance(key, bool):
            return _StoreInput(self).graph(range(len(self))[key])
        rows = select_rows(np.arange(len(self)) if self._rows is None else self._rows, key)
        return GraphStore(self._file, rows) if np.ndim(rows) else GraphStore(self._file)[rows]

    def __iter__(self) -> Iterator[Any]:
        return map(_StoreInput(self).graph, range(len(self)))

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        # Bagging and boosting insist on a table, which puts all the graphs in memory.
        if dtype is not None and np.dtype(dtype) != object:
            raise InputTypeError("A GraphStore holds graphs, and is no table of numbers.")
        table = _StoreInput(self).wrap(list(self))
        return object_array(table)[:, None] if isinstance(table, list) else table.to_numpy(object)

    def __repr__(self) -> str:
        return f"<GraphStore: {len(self):,} graphs in {self.path}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (str(self.path), self._file.digest, self._rows)

    def _as_input(self) -> GraphInput:
        return _StoreInput(self)


def _reopen(path: str, digest: bytes, rows: Index | None) -> GraphStore:
    # The process that sent the store has checked the file; each task need not read it all again.
    file = GraphStore.open(path, verify=False)._file
    if file.digest != digest:
        raise ValueError(f"The graph store {path} was replaced since it was opened. Open it again.")
    return GraphStore(file, rows)


def _check_layout(file: StoreFile) -> None:
    """Make sure that the arrays agree in length, so that no row reads another's values."""
    arrays = file.arrays
    try:
        rows = {level: _total(arrays[f"{level}_ptr"]) for level in ("node", "edge")}
        rows["graph"] = len(arrays["node_ptr"]) - 1
        expected: dict[str, tuple[int, ...]] = {"edge_ptr": (rows["graph"] + 1,)}
        for name in {"source", "target"} | ({"weight"} & set(arrays)):
            expected[name] = (rows["edge"],)
        for level, count in rows.items():
            for name, width in file.description["attributes"][level].items():
                key = f"{level}/{name}"
                if f"{key}/values" in arrays:
                    expected[f"{key}/values"] = (count, width)
                    continue
                stored = (int(arrays[f"{key}/indptr"][-1]),)
                expected |= {f"{key}/indptr": (count + 1,), f"{key}/data": stored}
                expected[f"{key}/indices"] = stored
        agree = all(arrays[name].shape == shape for name, shape in expected.items())
        agree = agree and isinstance(file.description["encoded"], bool)
    except (AttributeError, IndexError, KeyError, TypeError, ValueError):
        agree = False
    if not agree:
        raise damaged(file.path, "its arrays do not agree with each other")


def _total(ptr: np.ndarray) -> int:
    if ptr[0] != 0 or (ptr[1:] < ptr[:-1]).any():
        raise ValueError("offsets must rise from 0")
    return int(ptr[-1])


class _StoreInput(GraphInput):
    """Reads rows of a store by index arithmetic on its mapped arrays."""

    on_disk = True

    def __init__(self, store: GraphStore) -> None:
        self._store = store
        self._arrays = store._file.arrays
        self._widths = store._file.description["attributes"]

    def __reduce__(self) -> tuple[Any, ...]:
        # Workers and hashes get the store's path and rows, never its mapped arrays.
        return _StoreInput, (self._store,)

    def __len__(self) -> int:
        return len(self._store)

    def graph(self, row: int) -> Any:
        everything = Selection(tuple(self._widths["node"]), tuple(self._widths["edge"]))
        one = self.pack([row], everything)
        raw = RawGraph(one.num_nodes, one.source, one.target, one.weight, one.nodes, one.edges)
        raw.encoded = one.encoded
        return pyg.from_raw(raw)

    def wrap(self, graphs: list[Any]) -> Any:
        if not self._widths["graph"]:
            return list(graphs)
        rows = self._file_rows(self._rows(None))
        columns = {name: self._gather("graph", name, rows)[:, 0] for name in self._widths["graph"]}
        # Longer than any covariate's name, if one of them is "graph".
        name = "graph".ljust(max(map(len, columns)) + 1, "_") if "graph" in columns else "graph"
        return as_frame({name: object_array(graphs)} | columns)

    def _file_rows(self, rows: Index) -> Index:
        return rows if self._store._rows is None else self._store._rows[rows]

    def _pack(self, rows: Index, request: Request, warn_unused: bool) -> PackedGraphs:
        arrays, file_rows = self._arrays, self._file_rows(rows)
        for level in "node", "edge":
            ptr = arrays[f"{level}_ptr"]
            counts = (ptr[file_rows + 1] - ptr[file_rows]).tolist()
            check_counts(f"SKSMG_MAX_{level.upper()}S", f"{level}s", counts, rows.tolist())
        nodes, node_ptr = gather_segments(arrays["node_ptr"], file_rows)
        edges, edge_ptr = gather_segments(arrays["edge_ptr"], file_rows)
        dtype = np.promote_types(arrays["source"].dtype, arrays["target"].dtype)
        dtype = np.promote_types(dtype, np.int32)
        source, target = (arrays[end].take(edges).astype(dtype) for end in ("source", "target"))
        # Sparse kernels do not check their indices, and the file may not have been verified.
        sizes = np.repeat(np.diff(node_ptr), np.diff(edge_ptr))
        if any(((ends < 0) | (ends >= sizes)).any() for ends in (source, target)):
            raise damaged(self._store.path, "an edge refers to a node that does not exist")
        if warn_unused:
            names = {*self._widths["node"], *self._widths["edge"]}
            standard = {"label", "weight", *STANDARD["node"], *STANDARD["edge"]}
            warn_if_unused(names - standard, request.selection)
        return PackedGraphs(
            node_ptr,
            edge_ptr,
            source,
            target,
            arrays["weight"].take(edges) if "weight" in arrays else None,
            self._attributes("node", request, nodes, rows, node_ptr),
            self._attributes("edge", request, edges, rows, edge_ptr),
            {name: self._gather("graph", name, file_rows) for name in self._widths["graph"]},
            self._store._file.description["encoded"],
        )

    def _attributes(
        self, level: str, request: Request, positions: Index, rows: Index, ptr: Index
    ) -> dict[str, Values]:
        found = {}
        stored = self._widths[level]
        for name, key in request.sources(level, stored, "label").items() if len(positions) else ():
            if key not in stored:
                row = rows[np.argmax(np.diff(ptr) > 0)]
                raise graph_error(row, missing_attribute(level, key, stored))
            found[name] = self._gather(level, key, positions)
        return found

    def _gather(self, level: str, name: str, positions: Index) -> Values:
        arrays, key = self._arrays, f"{level}/{name}"
        if f"{key}/values" in arrays:
            return _widened(arrays[f"{key}/values"].take(positions, axis=0))
        entries, indptr = gather_segments(arrays[f"{key}/indptr"], positions)
        data, indices = (arrays[f"{key}/{part}"].take(entries) for part in ("data", "indices"))
        shape = len(positions), self._widths[level][name]
        if len(indices) and (indices.min() < 0 or int(indices.max()) >= shape[1]):
            raise damaged(self._store.path, f"{name!r} has an entry past its width")
        return sparse.csr_array((_widened(data), indices, indptr), shape)


def _widened(values: np.ndarray) -> np.ndarray:
    return values.astype(np.int64) if values.dtype.kind == "i" else values
