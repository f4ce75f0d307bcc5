"""One record for many graphs, holding their raw values end to end."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Index: TypeAlias = NDArray[np.integer[Any]]
# Always (rows, width). Floats are numbers, integers are codes and strings are categories.
Values: TypeAlias = np.ndarray | sparse.csr_array
Names: TypeAlias = Sequence[str] | str


def pointers(counts: Any) -> NDArray[np.int64]:
    """Offsets at which segments of these sizes start, and their total."""
    ptr = np.zeros(len(counts) + 1, dtype=np.int64)
    np.cumsum(counts, out=ptr[1:])
    return ptr


def owners(ptr: Index) -> Index:
    """For each element, the segment that holds it."""
    return np.repeat(np.arange(len(ptr) - 1), np.diff(ptr))


def gather_segments(ptr: Index, rows: Index) -> tuple[Index, Index]:
    """Positions of the elements of segments `rows`, and the pointers of the result."""
    starts = ptr[rows].astype(np.int64)
    counts = ptr[rows + 1] - starts
    new_ptr = pointers(counts)
    positions = np.repeat(starts - new_ptr[:-1], counts)
    positions += np.arange(len(positions))
    return positions, new_ptr


def as_names(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


@dataclass(frozen=True, slots=True)
class Selection:
    """Which attributes to read from each graph. None means the standard ones.

    The standard ones are stored as `x` and `node_type` for nodes, and `edge_attr` and
    `edge_type` for edges, whatever the input form calls them.
    """

    node_attrs: tuple[str, ...] | None = None
    edge_attrs: tuple[str, ...] | None = None

    @classmethod
    def of(cls, node_attrs: Names | None, edge_attrs: Names | None) -> Selection:
        """From the user's arguments, where one name may stand for a list of it."""
        return cls(*(None if n is None else as_names(n) for n in (node_attrs, edge_attrs)))


@dataclass(frozen=True, slots=True)
class PackedGraphs:
    """Validated graphs before encoding.

    Edges are directed, in the input's order, with self-loops and repeats kept. `source` and
    `target` count nodes from the start of their own graph.
    """

    node_ptr: Index
    edge_ptr: Index
    source: Index
    target: Index
    weight: np.ndarray | None = None
    nodes: dict[str, Values] = field(default_factory=dict)
    edges: dict[str, Values] = field(default_factory=dict)
    covariates: dict[str, Values] = field(default_factory=dict)
    # True for the output of a `GraphEncoder`, to which nothing more is added.
    encoded: bool = False

    def __len__(self) -> int:
        return len(self.node_ptr) - 1

    @property
    def num_nodes(self) -> int:
        return int(self.node_ptr[-1])

    @property
    def num_edges(self) -> int:
        return int(self.edge_ptr[-1])

    def endpoints(self) -> tuple[Index, Index]:
        """Each edge's source and target, counting nodes across all graphs."""
        dtype = np.int32 if self.num_nodes < 2**31 else np.int64
        shift = np.repeat(self.node_ptr[:-1].astype(dtype), np.diff(self.edge_ptr))
        return self.source + shift, self.target + shift
