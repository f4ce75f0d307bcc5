"""What every graph form is asked for, and what it answers."""

from __future__ import annotations

import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from sksmg.graphs.packed import Index, Selection, Values

STANDARD = {"node": ("x", "node_type"), "edge": ("edge_attr", "edge_type")}


class InputTypeError(TypeError, ValueError):
    """The wrong kind of object. Like scikit-learn's own, it can be caught as either error."""


@dataclass(frozen=True, slots=True)
class Request:
    """Which attributes to read."""

    selection: Selection = field(default_factory=Selection)
    node_label: bool = True

    def sources(self, level: str, present: Collection[str], label: str = "") -> dict[str, str]:
        """For each attribute to pack at `level`, its name among those `present` in a graph.

        `label` is the name under which this form keeps a category that stands for the type.
        """
        chosen = self.selection.node_attrs if level == "node" else self.selection.edge_attrs
        label_allowed = level == "edge" or self.node_label
        if chosen is not None:
            if "label" in chosen and not label_allowed:
                raise ValueError(
                    "nodes() never reads a node's 'label', which is often the target. "
                    "If it is a feature, give it another name."
                )
            return {name: name for name in chosen}
        found = {name: name for name in STANDARD[level] if name in present}
        if label and label_allowed and label in present:
            found.setdefault(f"{level}_type", label)
        return found


@dataclass(slots=True)
class RawGraph:
    """One graph's arrays, not yet validated. They may be views of the user's own."""

    num_nodes: int
    source: Index
    target: Index
    weight: np.ndarray | None = None
    nodes: dict[str, Values] = field(default_factory=dict)
    edges: dict[str, Values] = field(default_factory=dict)
    # Attributes that are read only if they are chosen by name.
    others: Collection[str] = ()
    encoded: bool = False


class Form(Protocol):
    """The functions of a form's module. Their errors leave the graph's index to the caller."""

    def matches(self, graph: Any, /) -> bool: ...

    def read(self, graph: Any, request: Request, /) -> RawGraph: ...

    def node_ids(self, graph: Any, /) -> Any:
        """The user's name for each node, or a `range` where nodes only have positions."""

    def edge_ids(self, graph: Any, /) -> tuple[Any, Index, Index, Index]:
        """The user's name for each edge; each directed edge's owner, source and target."""

    def select_edges(self, graph: Any, edges: Index, flipped: np.ndarray, /) -> Any:
        """A fresh graph with the directed edges at positions `edges`, the `flipped` reversed."""

    def select_nodes(self, graph: Any, positions: Index, /) -> Any:
        """A fresh graph induced by these distinct, sorted nodes."""


def is_instance(value: Any, module: str, name: str) -> bool:
    """`isinstance` without an import: nothing has a class whose library was never loaded."""
    cls = getattr(sys.modules.get(module), name, None)
    return cls is not None and isinstance(value, cls)


def graph_error(row: int, cause: str | Exception) -> ValueError:
    """The error for the graph at index `row` of X."""
    kind = InputTypeError if isinstance(cause, TypeError) else ValueError
    return kind(f"Cannot read graph {row}: {cause}")


@contextmanager
def naming_graph(row: int) -> Iterator[None]:
    """Add the graph's index to the errors of a form."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise graph_error(row, error) from None


def missing_attribute(
    level: str, name: str, present: Collection[Any], which: str = ""
) -> Exception:
    """The error for an attribute that one node or edge lacks, or all of them."""
    holder = f"{level} {which} has" if which else f"its {level}s have"
    return ValueError(
        f"{holder} no attribute {name!r} (present: {sorted(map(str, present))}). Give every "
        f"{level} a value, or choose other attributes with GraphEncoder({level}_attrs=...)."
    )


def both_directions(first: Index, second: Index) -> tuple[Index, Index, Index]:
    """Owner, source and target of the directed edges of undirected ones. A loop gives one."""
    pairs = np.stack([first, second], axis=1)
    wanted = np.ones(pairs.shape, dtype=bool)
    wanted[:, 1] = first != second
    return np.nonzero(wanted)[0], pairs[wanted], pairs[:, ::-1][wanted]
