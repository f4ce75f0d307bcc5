"""Finding the graphs, and any covariates beside them, in whatever holds them."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Collection, Iterable, Mapping, Set
from itertools import filterfalse
from typing import Any

import numpy as np
import torch
from scipy import sparse

from sksmg.graphs.forms import find_form, matrices, molecules
from sksmg.graphs.forms.record import InputTypeError, graph_error, is_instance
from sksmg.graphs.forms.values import category_text, is_missing, is_number
from sksmg.graphs.packed import Index

_SAMPLE = 50
_NUMBER = re.compile(r"\s*[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?\s*")


def is_single_graph(X: Any) -> bool:
    """Whether X is one graph, rather than a container of them. Tables and tuples are containers."""
    if isinstance(X, np.ndarray | torch.Tensor):
        numeric = isinstance(X, torch.Tensor) or X.dtype.kind in "biufc"
        return X.ndim == 0 or (X.ndim == 2 and numeric)
    if isinstance(X, list | tuple):
        return matrices.is_matrix(X)
    if X is None or is_table(X) or is_instance(X, "torch_geometric.data", "Batch"):
        return False
    return find_form(X) is not None and getattr(X, "ndim", 2) == 2


def is_table(X: Any) -> bool:
    """Whether X is a DataFrame, of pandas or of a library like it."""
    return hasattr(type(X), "columns") and hasattr(X, "shape")


def unpack(X: Any, covariates: Collection[str] = ()) -> tuple[Any, dict[Any, Any], Any]:
    """The graphs as a sequence indexed by position, X's columns, and the graphs' column name."""
    if is_single_graph(X):
        raise InputTypeError(
            f"X is a single {type(X).__name__}, but must hold one graph for each sample. "
            "Pass a list, such as [graph] or ['CCO']."
        )
    if is_table(X) and X.shape[0] == 0:
        return [], {}, None
    columns = _columns(X)
    if not columns:
        return _sequence(X), {}, None
    name = _graph_column(columns, covariates)
    return _cells(columns[name]), columns, name


def _columns(X: Any) -> dict[Any, Any]:
    if is_table(X):
        names = list(X.columns)
        if len(set(map(str, names))) < len(names) or not names:
            raise ValueError(f"X needs columns with distinct names, but has {names}.")
        return {name: X[name] for name in names}
    if isinstance(X, np.ndarray) and X.ndim == 2 and X.size:
        # scikit-learn's ensembles turn a DataFrame into such an array.
        holds_pairs = matrices.is_pair(X[0]) and np.ndim(X[0, 1]) > 0
        return {} if holds_pairs else dict(enumerate(X.T))
    return {}


def _cells(column: Any) -> Any:
    return column if isinstance(column, np.ndarray) else list(column)


def _sequence(X: Any) -> Any:
    if isinstance(X, list | tuple):
        # scikit-learn's column selectors and `tolist` leave each graph in a row of its own.
        first = X[0] if X else None
        if _is_row_of_one(first):
            return [row[0] if _is_row_of_one(row) else row for row in X]
        return X
    if isinstance(X, np.ndarray | torch.Tensor):
        return X
    if sparse.issparse(X) and X.ndim == 3:
        return [X[row] for row in range(X.shape[0])]
    if is_instance(X, "torch_geometric.data", "Batch"):
        return _split_batch(X)
    if isinstance(X, torch.utils.data.Dataset) and hasattr(X, "__len__"):
        return X
    if isinstance(X, Mapping | Set | os.PathLike) or not isinstance(X, Iterable):
        raise InputTypeError(
            f"X is of type {type(X).__name__}, but must hold graphs in order. Pass a list of "
            "graphs, an array, a Series, a DataFrame, a PyG data set or a GraphStore."
        )
    return list(X)


def _is_row_of_one(row: Any) -> bool:
    is_row = isinstance(row, list | tuple) or (isinstance(row, np.ndarray) and row.ndim == 1)
    return is_row and len(row) == 1 and find_form(row[0]) is not None


def _split_batch(batch: Any) -> list[Any]:
    try:
        return batch.to_data_list()
    except RuntimeError as error:
        raise ValueError(f"X is a Batch that PyG cannot split: {error}. Pass a list.") from None


def _sample(column: Any) -> list[Any]:
    """The first few values that are not missing."""
    values = []
    for value in column:
        if not is_missing(value):
            values.append(value)
            if len(values) == _SAMPLE:
                break
    return values


def _graph_column(columns: dict[Any, Any], covariates: Collection[str]) -> Any:
    samples = {name: _sample(c) for name, c in columns.items() if str(name) not in covariates}
    candidates = [name for name, values in samples.items() if any(map(find_form, values))]
    if len(samples) == 1 and not any(map(is_number, *samples.values())):
        return next(iter(samples))
    texts = [n for n in candidates if all(map(np.isscalar, samples[n]))]
    # Each clue in turn narrows the choice, unless it would leave nothing.
    clues = (
        lambda name: name not in texts,
        lambda name: name in texts and "smiles" in str(name).lower(),
        lambda name: name in texts and str(name).lower() == "smiles",
        lambda name: name not in texts or _mostly_molecules(samples[name]),
        # Categories such as "F" and "N" happen to be SMILES too.
        lambda name: name not in texts or any(len(str(value)) > 1 for value in samples[name]),
    )
    for clue in clues:
        if len(candidates) > 1:
            candidates = list(filter(clue, candidates)) or candidates
    if len(candidates) == 1:
        return candidates[0]
    if candidates:
        raise ValueError(
            f"X must have one column of graphs, but it could be any of {candidates}. "
            "Drop the others, or, among strings, name the molecules' column 'smiles'."
        )
    raise InputTypeError(
        "None of the columns of X holds graphs. If X is one adjacency matrix, pass a list: [X]."
    )


def _mostly_molecules(values: list[Any]) -> bool:
    return 2 * sum(molecules.parse(value) is not None for value in values) >= len(values)


def read_covariate(name: str, column: Any, categorical: bool = False) -> np.ndarray:
    """A column as (rows, 1) floats or strings. A missing category is the category ""."""
    dtype = column.dtype
    categorical = categorical or str(dtype).lower().startswith(("categor", "enum"))
    if getattr(dtype, "kind", "O") in "mMc":
        raise ValueError(f"The column {name!r} has dtype {dtype}. Convert it to real numbers.")
    with np.errstate(over="ignore"):
        if isinstance(dtype, np.dtype) and dtype.kind in "biuf" and not categorical:
            return np.asarray(column, dtype=np.float32)[:, None]
        values = [None if is_missing(value) else value for value in column]
        present = [value for value in values if value is not None]
        numeric = getattr(dtype, "kind", "O") in "biuf" or (
            present and all(map(is_number, present))
        )
        if numeric and not categorical:
            return np.array([np.nan if v is None else v for v in values], np.float32)[:, None]
    if not categorical and any(map(is_number, present)):
        number, other = next(filter(is_number, present)), next(filterfalse(is_number, present))
        raise ValueError(
            f"The column {name!r} mixes numbers ({number!r}) with other values ({other!r}). "
            "Convert it to numbers, or to strings if it holds categories."
        )
    if any(isinstance(value, list | dict) or np.ndim(value) for value in present[:_SAMPLE]):
        raise ValueError(f"The column {name!r} must hold one number or category in each row.")
    if not categorical:
        _warn_if_numbers(name, set(map(category_text, present)))
    return np.array(["" if v is None else category_text(v) for v in values], str)[:, None]


def _warn_if_numbers(name: str, texts: set[str]) -> None:
    # One stray cell makes a CSV reader keep a whole column of numbers as strings.
    others = {text for text in texts if not _NUMBER.fullmatch(text)}
    if 0 < 2 * len(others) < len(texts):
        warnings.warn(
            f"The column {name!r} is read as categories, although it holds mostly numbers, "
            f"beside {min(others)!r}. Convert it to numbers, or to the dtype 'category'.",
            UserWarning,
            stacklevel=2,
        )


def take_covariate(name: str, values: np.ndarray, rows: Index) -> np.ndarray:
    """Some rows of a covariate, whose numbers must be finite."""
    taken = values[rows]
    if taken.dtype.kind == "f" and not np.isfinite(taken).all():
        position = int(np.argmin(np.isfinite(taken)))
        problem = "NaN" if np.isnan(taken[position, 0]) else "infinite"
        raise graph_error(rows[position], f"its column {name!r} is {problem}. Impute it first.")
    return taken
