"""The one way in: any container of graphs of any form, converted on demand."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from sksmg.graphs.assemble import pack_graphs
from sksmg.graphs.columns import holds_text
from sksmg.graphs.containers import is_table, read_covariate, take_covariate, unpack
from sksmg.graphs.forms import find_form, molecules
from sksmg.graphs.forms.record import Request, is_instance
from sksmg.graphs.packed import Index, PackedGraphs, Selection

STANDARD_ATTRIBUTES = Selection()


class GraphInput(ABC):
    """The graphs of an X, by position."""

    # True if the graphs may not fit in memory together, and should be packed chunk by chunk.
    on_disk = False

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def graph(self, row: int) -> Any:
        """The user's own graph at a row."""

    @abstractmethod
    def wrap(self, graphs: list[Any]) -> Any:
        """New graphs in place of the old: a list, or a table if X had covariates."""

    @abstractmethod
    def _pack(self, rows: Index, request: Request, warn_unused: bool) -> PackedGraphs: ...

    def pack(
        self,
        rows: Any = None,
        selection: Selection = STANDARD_ATTRIBUTES,
        *,
        read_node_label: bool = True,
        warn_unused: bool = False,
    ) -> PackedGraphs:
        """Convert and validate the graphs at positions `rows`, in that order."""
        return self._pack(self._rows(rows), Request(selection, read_node_label), warn_unused)

    def valid(self, rows: Any = None) -> np.ndarray:
        """False for each row that is missing, or is a molecule that does not parse."""
        return np.ones(len(self._rows(rows)), dtype=bool)

    def _rows(self, rows: Any) -> Index:
        return np.arange(len(self)) if rows is None else np.asarray(rows, dtype=np.int64)


class MemoryInput(GraphInput):
    """Graphs that the user holds as objects."""

    def __init__(self, X: Any, covariates: Collection[str] = ()) -> None:
        self._graphs, self._columns, self._graph_column = unpack(X, covariates)
        self._table = X if len(self._columns) > 1 else None
        # A few rows may not show a column's kind: pandas makes floats of missing strings alone.
        codes = covariates if isinstance(covariates, Mapping) else {}
        self._texts = {name for name, code in codes.items() if holds_text(code)}

    def __len__(self) -> int:
        return len(self._graphs)

    def graph(self, row: int) -> Any:
        return self._graphs[int(row)]

    @cached_property
    def _covariates(self) -> dict[str, np.ndarray]:
        return {
            str(name): read_covariate(str(name), column, str(name) in self._texts)
            for name, column in self._columns.items()
            if name != self._graph_column
        }

    def _pack(self, rows: Index, request: Request, warn_unused: bool) -> PackedGraphs:
        covariates: dict[str, Any] = {
            name: take_covariate(name, values, rows) for name, values in self._covariates.items()
        }
        graphs = [self._graphs[row] for row in rows.tolist()]
        packed = pack_graphs(graphs, rows.tolist(), request, warn_unused)
        return replace(packed, covariates=covariates)

    def valid(self, rows: Any = None) -> np.ndarray:
        graphs = map(self.graph, self._rows(rows))
        return np.array(
            [not molecules.matches(g) or molecules.parse(g) is not None for g in graphs], bool
        )

    def wrap(self, graphs: list[Any]) -> Any:
        if self._table is None:
            return list(graphs)
        if is_instance(self._table, "pandas", "DataFrame"):
            table = self._table.copy()
            table[self._graph_column] = object_array(graphs)
            return table
        if is_table(self._table):
            columns = {name: list(column) for name, column in self._columns.items()}
            return as_frame(columns | {self._graph_column: object_array(graphs)})
        table = self._table.astype(object)
        table[:, self._graph_column] = object_array(graphs)
        return table


def object_array(items: Any) -> np.ndarray:
    """A 1-D array of these objects. `np.array` would look inside graphs and tuples."""
    return np.fromiter(items, dtype=object, count=len(items))


def as_frame(columns: dict[Any, Any]) -> Any:
    """Named columns in the one kind of table that can hold graphs."""
    import pandas as pd

    return pd.DataFrame(columns)


def as_input(X: Any, *, covariates: Collection[str] = ()) -> GraphInput:
    """Find the graphs in X, without converting any.

    `covariates` names the columns that are known, from `fit`, not to be the graphs' column. If it
    maps them to their codes, those that held strings are read as categories again.
    """
    if isinstance(X, GraphInput):
        return X
    # Stores and node views build on this module, so they answer for themselves.
    graphs = X._as_input() if hasattr(type(X), "_as_input") else MemoryInput(X, covariates)
    if len(graphs) == 0:
        raise ValueError("X is empty: found 0 samples, but at least one graph is needed.")
    return graphs


def valid_smiles(X: Any) -> np.ndarray:
    """Tell which rows hold a molecule that the estimators can read.

    Parameters
    ----------
    X : list, array, Series or DataFrame
        SMILES strings or RDKit molecules, in any container that `fit` takes.

    Returns
    -------
    mask : ndarray of bool, shape (n_samples,)
        False for None, NaN, an empty string and whatever RDKit cannot parse.

    Examples
    --------
    >>> from sksmg import valid_smiles
    >>> valid_smiles(["CCO", "C1CC", "", None]).tolist()
    [True, False, False, False]
    """
    if hasattr(type(X), "_as_input"):
        return as_input(X).valid()
    graphs = MemoryInput(X)
    known = [find_form(graphs.graph(row)) is not None for row in range(len(graphs))]
    return graphs.valid() & np.array(known, dtype=bool)
