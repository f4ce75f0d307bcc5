"""Joining single graphs of any form into one validated `PackedGraphs`."""

from __future__ import annotations

import reprlib
import warnings
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from sksmg.graphs.forms import form_of
from sksmg.graphs.forms.molecules import UnparsableMoleculeError
from sksmg.graphs.forms.record import RawGraph, Request, graph_error
from sksmg.graphs.forms.values import CATEGORY_NAMES
from sksmg.graphs.limits import check_limit
from sksmg.graphs.packed import Index, PackedGraphs, Selection, Values, pointers

# Dense features at least this wide and at most this full, such as one-hot ones, are packed sparse.
SPARSE_MIN_WIDTH, SPARSE_MAX_DENSITY = 64, 0.1
_MAX_LISTED = 50


def pack_graphs(
    graphs: Sequence[Any], rows: Sequence[int], request: Request, warn_unused: bool = False
) -> PackedGraphs:
    """Convert and validate `graphs`, which errors call by their indices `rows`."""
    raws = _read_all(graphs, rows, request)
    node_counts = [raw.num_nodes for raw in raws]
    edge_counts = [len(raw.source) for raw in raws]
    check_counts("SKSMG_MAX_NODES", "nodes", node_counts, rows)
    check_counts("SKSMG_MAX_EDGES", "edges", edge_counts, rows)
    node_ptr, edge_ptr = pointers(node_counts), pointers(edge_counts)
    packed = PackedGraphs(
        node_ptr,
        edge_ptr,
        _join_ends([raw.source for raw in raws], node_counts, edge_ptr, rows),
        _join_ends([raw.target for raw in raws], node_counts, edge_ptr, rows),
        _join_weights(raws, edge_ptr, rows),
        _join_level([raw.nodes for raw in raws], "node", node_ptr, rows),
        _join_level([raw.edges for raw in raws], "edge", edge_ptr, rows),
        encoded=_all_encoded(raws, rows),
    )
    if warn_unused:
        warn_if_unused(set().union(*(raw.others for raw in raws)), request.selection)
    return packed


def warn_if_unused(others: Collection[str], selection: Selection) -> None:
    """Say so if the graphs have attributes beside the standard ones, and none was chosen."""
    if others and selection == Selection():
        warnings.warn(
            f"The graphs have attributes that are not used: {sorted(others)}. Choose features "
            "with GraphEncoder(node_attrs=[...], edge_attrs=[...]); any choice ends this warning.",
            UserWarning,
            stacklevel=2,
        )


def check_counts(limit: str, what: str, counts: list[int], rows: Sequence[int]) -> None:
    """Hold each graph, and all of them together, to a size limit."""
    if counts:
        largest, total = max(counts), sum(counts)
        check_limit(limit, largest, f"graph {rows[counts.index(largest)]} has {largest:,} {what}")
        check_limit(limit, total, f"The graphs have {total:,} {what} in all")


def _read_all(graphs: Sequence[Any], rows: Sequence[int], request: Request) -> list[RawGraph]:
    raws, unparsable = [], []
    for row, graph in zip(rows, graphs, strict=True):
        try:
            raws.append(form_of(graph).read(graph, request))
        except UnparsableMoleculeError:
            unparsable.append((row, graph))
        except (TypeError, ValueError) as error:
            raise graph_error(row, error) from None
    if unparsable:
        raise _unparsable_error(dict(unparsable))
    return raws


def _unparsable_error(bad: dict[int, Any]) -> ValueError:
    brief = reprlib.Repr()
    brief.maxstring = 300
    listed = [
        f"  graph {row}: {brief.repr(str(value) if isinstance(value, str) else value)}"
        for row, value in list(bad.items())[:_MAX_LISTED]
    ]
    if len(bad) > _MAX_LISTED:
        listed.append(f"  and {len(bad) - _MAX_LISTED:,} more")
    return ValueError(
        f"{len(bad):,} of the rows are missing, or are not valid SMILES or molecules:\n"
        + "\n".join(listed)
        + "\nsksmg.valid_smiles(X) gives the mask of the rows to keep."
    )


def _locate(position: Any, ptr: Index) -> tuple[int, int]:
    """The graph that holds a packed position, and the position within it."""
    graph = int(np.searchsorted(ptr, position, side="right")) - 1
    return graph, int(position - ptr[graph])


def _join_ends(parts: list[Index], sizes: list[int], ptr: Index, rows: Sequence[int]) -> Index:
    # Checked in their own dtype, since narrowing could wrap a wrong index into a right one.
    for row, ends, size in zip(rows, parts, sizes, strict=True):
        if len(ends) and (ends[ends.argmin()] < 0 or ends[ends.argmax()] >= size):
            edge = int(np.argmax((ends < 0) | (ends >= size)))
            cause = "a negative index" if ends[edge] < 0 else "which does not exist"
            raise graph_error(
                row,
                f"edge {edge} of edge_index refers to node {ends[edge]}, {cause}. The graph has "
                f"{size} nodes, counted from 0.",
            )
    joined = np.empty(ptr[-1], dtype=np.int32 if max(sizes, default=0) < 2**31 else np.int64)
    return np.concatenate(parts, out=joined, casting="unsafe") if parts else joined


def _join_weights(raws: list[RawGraph], ptr: Index, rows: Sequence[int]) -> np.ndarray | None:
    # Weights of 1 are no weights, so a 0/1 matrix packs exactly as its edge list does.
    if all(raw.weight is None or (raw.weight == 1).all() for raw in raws):
        return None
    weight = np.ones(ptr[-1], dtype=np.float32)
    with np.errstate(over="ignore"):
        for raw, start in zip(raws, ptr, strict=False):
            if raw.weight is not None:
                weight[start : start + len(raw.weight)] = raw.weight
    _check_finite(weight[:, None], "the weight", "edge", ptr, rows)
    return weight


def _all_encoded(raws: list[RawGraph], rows: Sequence[int]) -> bool:
    marks = [raw.encoded for raw in raws]
    if any(marks) and not all(marks):
        raise mixed_encoding_error(rows[marks.index(False)], rows[marks.index(True)])
    return any(marks)


def mixed_encoding_error(raw_row: int, encoded_row: int) -> ValueError:
    return graph_error(
        raw_row,
        f"it is not encoded, but graph {encoded_row} is the output of a GraphEncoder. "
        "Encode all the graphs or none.",
    )


def check_alike(name: str, level: str, row: int, values: Any, first_row: int, first: Any) -> None:
    """Refuse an attribute that one graph lacks, or that has another width or kind in it."""
    if values is None:
        cause = f"its {level}s have no {name!r}, but those of graph {first_row} do"
    elif values.shape[1] != first.shape[1]:
        cause = (
            f"its {level} features {name!r} have width {values.shape[1]}, but those of graph "
            f"{first_row} have width {first.shape[1]}"
        )
    elif name not in CATEGORY_NAMES and (values.dtype.kind == "U") != (first.dtype.kind == "U"):
        kinds = ("strings", "numbers") if values.dtype.kind == "U" else ("numbers", "strings")
        cause = f"its {name!r} holds {kinds[0]}, but that of graph {first_row} holds {kinds[1]}"
    else:
        return
    raise graph_error(row, f"{cause}. All graphs need the same attributes.")


def _join_level(
    attributes: list[dict[str, Values]], level: str, ptr: Index, rows: Sequence[int]
) -> dict[str, Values]:
    # A graph without nodes or edges says nothing about their attributes.
    filled = np.flatnonzero(np.diff(ptr)).tolist()
    holders: dict[str, int] = {}
    for graph in filled:
        for name in attributes[graph]:
            holders.setdefault(name, graph)
    joined = {}
    for name, holder in holders.items():
        first, parts = attributes[holder][name], []
        for graph in filled:
            values = attributes[graph].get(name)
            check_alike(name, level, rows[graph], values, rows[holder], first)
            parts.append(values)
        if first.shape[1]:
            joined[name] = _join_values(parts)
            _check_finite(joined[name], f"the feature {name!r}", level, ptr, rows)
    return joined


def _join_values(parts: list[Any]) -> Values:
    kinds = {part.dtype.kind for part in parts}
    if "U" in kinds:
        return np.concatenate(
            [p if p.dtype.kind == "U" else np.array(p.tolist(), str) for p in parts]
        )
    dtype = np.int64 if kinds <= {"i", "u"} else np.float32
    shape = sum(part.shape[0] for part in parts), parts[0].shape[1]
    with np.errstate(over="ignore"):
        if any(not isinstance(part, np.ndarray) for part in parts):
            return _join_sparse(parts, shape, dtype)
        if dtype is np.float32 and shape[1] >= SPARSE_MIN_WIDTH:
            stored = sum(np.count_nonzero(part != 0) for part in parts)
            if stored < SPARSE_MAX_DENSITY * shape[0] * shape[1]:
                return _join_sparse(parts, shape, dtype)
        return np.concatenate(parts, out=np.empty(shape, dtype), casting="unsafe")


def _join_sparse(parts: list[Any], shape: tuple[int, int], dtype: Any) -> sparse.csr_array:
    pieces: list[tuple[Any, Any, Any]] = []
    for part in parts:
        if isinstance(part, np.ndarray):
            row, column = np.divmod(np.flatnonzero(part != 0), shape[1])
            pieces.append((part[row, column], column, np.bincount(row, minlength=len(part))))
        else:
            pieces.append((part.data, part.indices, np.diff(part.indptr)))
    data, columns, counts = zip(*pieces, strict=True)
    values = np.concatenate(data).astype(dtype, copy=False)
    indptr = pointers(np.concatenate(counts))
    joined = sparse.csr_array((values, np.concatenate(columns), indptr), shape)
    joined.eliminate_zeros()
    return joined


def _check_finite(values: Values, what: str, level: str, ptr: Index, rows: Sequence[int]) -> None:
    flat = values.ravel() if isinstance(values, np.ndarray) else values.data
    if flat.dtype.kind != "f" or np.isfinite(flat).all():
        return
    entry = int(np.argmin(np.isfinite(flat)))
    dense = isinstance(values, np.ndarray)
    position = entry // values.shape[1] if dense else _locate(entry, values.indptr)[0]  # type: ignore[union-attr]
    graph, item = _locate(position, ptr)
    problem = "NaN" if np.isnan(flat[entry]) else "infinite, or too large for float32"
    raise graph_error(
        rows[graph], f"{what} of {level} {item} is {problem}. Replace it with a finite number."
    )
