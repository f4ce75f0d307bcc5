"""Writing a store in bounded memory.

An attribute's dtype is known only after the last graph, so packed chunks first go to a spool
file, from which each array is then copied into the store in its final dtype.
"""

from __future__ import annotations

import itertools
import tempfile
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch
from scipy import sparse

from sksmg.graphs.assemble import check_alike, mixed_encoding_error, pack_graphs
from sksmg.graphs.containers import is_single_graph
from sksmg.graphs.forms.record import Request
from sksmg.graphs.inputs import as_input
from sksmg.graphs.packed import PackedGraphs, Selection, Values
from sksmg.graphs.store_file import ArrayWriter, check_replaceable, replacing

# A chunk grows toward this many values, so that large graphs come in small chunks.
_CHUNK_VALUES, _CHUNK_GRAPHS = 2**22, 2048


def write_store(path: Path, graphs: Any, selection: Selection) -> None:
    """Convert `graphs` chunk by chunk into a store at `path`."""
    check_replaceable(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    # Beside the store, since the system's temporary folder is often small or held in memory.
    with tempfile.TemporaryFile(dir=path.parent) as file:
        spool = _Spool(file)
        for packed in _chunks(graphs, selection):
            spool.add(packed)
        if not spool.count:
            raise ValueError("There are no graphs to write. Was the iterator already used up?")
        with replacing(path) as target:
            spool.copy_to(ArrayWriter(target))


def _is_stream(graphs: Any) -> bool:
    if isinstance(graphs, Iterator | torch.utils.data.IterableDataset):
        return True
    indexed = hasattr(type(graphs), "__getitem__") or is_single_graph(graphs)
    return isinstance(graphs, Iterable) and not indexed and not isinstance(graphs, Set)


def _chunks(graphs: Any, selection: Selection) -> Iterator[PackedGraphs]:
    source: Any = iter(graphs) if _is_stream(graphs) else as_input(graphs)
    start, size = 0, 1
    while True:
        if isinstance(source, Iterator):
            chunk = list(itertools.islice(source, size))
            packed = pack_graphs(chunk, range(start, start + len(chunk)), Request(selection))
        else:
            packed = source.pack(range(start, min(start + size, len(source))), selection)
        if not len(packed):
            return
        yield packed
        start += len(packed)
        values = 1 + packed.num_nodes + 2 * packed.num_edges
        values += sum(v.size for v in (*packed.nodes.values(), *packed.edges.values()))
        size = max(1, min(4 * size, _CHUNK_GRAPHS, size * _CHUNK_VALUES // values))


def _narrowed(array: np.ndarray) -> np.ndarray:
    """Integers in the smallest signed dtype that holds them."""
    if array.dtype.kind != "i":
        return array
    reach = min(int(array.min(initial=0)), -1 - int(array.max(initial=0)))
    return array.astype(np.min_scalar_type(reach))


@dataclass
class _Column:
    """The spooled pieces of one array or attribute."""

    file: IO[bytes]
    pieces: list[tuple[int, bool]] = field(default_factory=list)  # offset, whether sparse
    dtypes: set[np.dtype] = field(default_factory=set)
    width: int = 0

    def add(self, values: Values) -> None:
        dense = isinstance(values, np.ndarray)
        arrays: Any = [values] if dense else [values.data, values.indices, values.indptr]  # type: ignore[union-attr]
        arrays = [_narrowed(array) for array in arrays]
        self.pieces.append((self.file.tell(), not dense))
        self.dtypes.add(arrays[0].dtype)
        self.width = values.shape[-1]
        for array in arrays:
            np.save(self.file, array)

    @property
    def dtype(self) -> np.dtype:
        dtype = np.result_type(*self.dtypes)
        return np.dtype(np.float32) if dtype.kind == "f" else dtype

    def __iter__(self) -> Iterator[Any]:
        for offset, is_sparse in self.pieces:
            self.file.seek(offset)
            values = np.load(self.file)
            if is_sparse:
                indices, indptr = np.load(self.file), np.load(self.file)
                values = sparse.csr_array((values, indices, indptr), (len(indptr) - 1, self.width))
            yield values

    def copy_to(self, writer: ArrayWriter, name: str) -> None:
        if not any(is_sparse for _, is_sparse in self.pieces):
            writer.add(f"{name}/values", self.dtype, self)
            return
        writer.add(f"{name}/data", self.dtype, (sparse.csr_array(v).data for v in self))
        index_dtype = np.min_scalar_type(-self.width)
        writer.add(f"{name}/indices", index_dtype, (sparse.csr_array(v).indices for v in self))
        counts = (np.diff(sparse.csr_array(values).indptr) for values in self)
        writer.add(f"{name}/indptr", np.int64, _running_pointers(counts))


def _running_pointers(counts: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    last = np.zeros(1, dtype=np.int64)
    yield last
    for piece in counts:
        last = last[-1] + np.cumsum(piece, dtype=np.int64)
        yield last


class _Spool:
    """Packed chunks on disk, checked against each other."""

    def __init__(self, file: IO[bytes]) -> None:
        self.count = 0
        self._file = file
        self._arrays = {name: _Column(file) for name in ("node", "edge", "source", "target")}
        self._weights: list[_Column | int] = []  # an int counts edges that all weigh 1
        self._attributes: dict[str, dict[str, _Column]] = {"node": {}, "edge": {}, "graph": {}}
        # For each level, the first graph that has rows, and its attributes' widths and kinds.
        self._first: dict[str, tuple[int, dict[str, Any]]] = {}
        self._encoded = False

    def add(self, packed: PackedGraphs) -> None:
        if self.count and packed.encoded != self._encoded:
            raise mixed_encoding_error(*((0, self.count) if packed.encoded else (self.count, 0)))
        self._encoded = packed.encoded
        node_counts, edge_counts = np.diff(packed.node_ptr), np.diff(packed.edge_ptr)
        self._add_level("node", packed.nodes, node_counts)
        self._add_level("edge", packed.edges, edge_counts)
        self._add_level("graph", packed.covariates, np.ones(len(packed)))
        arrays = node_counts, edge_counts, packed.source, packed.target
        for column, values in zip(self._arrays.values(), arrays, strict=True):
            column.add(values)
        if packed.weight is None:
            self._weights.append(packed.num_edges)
        else:
            weights = _Column(self._file)
            weights.add(packed.weight)
            self._weights.append(weights)
        self.count += len(packed)

    def _add_level(self, level: str, attributes: dict[str, Values], counts: np.ndarray) -> None:
        if not counts.any():
            return
        row = self.count + int(np.argmax(counts > 0))
        samples = {name: np.empty((0, v.shape[1]), v.dtype) for name, v in attributes.items()}
        first_row, first = self._first.setdefault(level, (row, samples))
        for name in first:
            check_alike(name, level, row, samples.get(name), first_row, first[name])
        for name, values in attributes.items():
            check_alike(name, level, first_row, first.get(name), row, samples[name])
            self._attributes[level].setdefault(name, _Column(self._file)).add(values)

    def copy_to(self, writer: ArrayWriter) -> None:
        for level in "node", "edge":
            writer.add(f"{level}_ptr", np.int64, _running_pointers(self._arrays[level]))
        for name in "source", "target":
            writer.add(name, self._arrays[name].dtype, self._arrays[name])
        if any(isinstance(weights, _Column) for weights in self._weights):
            pieces = ([np.ones(w)] if isinstance(w, int) else w for w in self._weights)
            writer.add("weight", np.float32, itertools.chain.from_iterable(pieces))
        for level, columns in self._attributes.items():
            for name, column in columns.items():
                column.copy_to(writer, f"{level}/{name}")
        widths = {
            level: {name: column.width for name, column in columns.items()}
            for level, columns in self._attributes.items()
        }
        writer.finish({"attributes": widths, "encoded": self._encoded})
