"""Attribute values of any library and dtype, as 2-D arrays of numbers, codes or categories."""

from __future__ import annotations

import math
import numbers
import reprlib
from typing import Any

import numpy as np
import torch
from scipy import sparse

from sksmg.graphs.forms.record import is_instance
from sksmg.graphs.packed import Values

CATEGORY_NAMES = frozenset({"node_type", "edge_type", "label"})


def is_missing(value: Any) -> bool:
    """Whether this is how Python, NumPy or pandas says "no value"."""
    if isinstance(value, float | np.floating):
        return math.isnan(value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def is_number(value: Any) -> bool:
    return isinstance(value, numbers.Number | np.bool_)


def category_text(value: Any) -> str:
    """One spelling for each category, so that 1, 1.0 and True stay the same one."""
    if isinstance(value, str):
        return value
    if isinstance(value, tuple):
        return f"({', '.join(map(category_text, value))})"
    if isinstance(value, frozenset | set):
        # The order of a set changes from process to process.
        return f"{{{', '.join(sorted(map(category_text, value)))}}}"
    if isinstance(value, numbers.Real | np.bool_) and float(value).is_integer():
        return str(int(value))  # type: ignore[arg-type]
    return str(value)


def as_array(value: Any) -> Any:
    """A NumPy or SciPy array that shares the value's memory where it can."""
    if isinstance(value, torch.Tensor):
        return _from_tensor(value)
    if sparse.issparse(value):
        return value
    if isinstance(value, list | tuple):
        return _from_items(value)
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        return np.ma.filled(value.astype(float), np.nan)
    if is_instance(value, "pandas", "DataFrame") and all(d.kind in "biuf" for d in value.dtypes):
        whole = all(dtype.kind in "iu" for dtype in value.dtypes) and not value.isna().any().any()
        return value.to_numpy(np.int64) if whole else value.to_numpy(float, na_value=np.nan)
    return np.asarray(value)


def _from_tensor(tensor: torch.Tensor) -> Any:
    if tensor.dtype in (torch.bfloat16, torch.float16):
        tensor = tensor.detach().float()
    if tensor.layout == torch.strided:
        plain = tensor.is_cpu and not tensor.requires_grad
        return tensor.numpy() if plain else tensor.numpy(force=True)
    coo = tensor.detach().cpu().to_sparse_coo().coalesce()
    if coo.ndim != 2 or coo.dense_dim():
        return coo.to_dense().numpy()
    return sparse.coo_array((coo.values().numpy(), tuple(coo.indices().numpy())), tuple(coo.shape))


def _from_items(items: Any) -> np.ndarray:
    items = [as_array(item) if isinstance(item, torch.Tensor) else item for item in items]
    try:
        array = np.asarray(items)
    except ValueError:
        # A scalar beside a vector of one entry is still one value for each row.
        rows = [np.ravel(item) for item in items]
        for position, row in enumerate(rows):
            if len(row) != len(rows[0]):
                raise ValueError(
                    f"has {len(row)} values at position {position}, but {len(rows[0])} at 0"
                ) from None
        return np.asarray(rows)
    # NumPy turns numbers and NaN that stand beside strings into strings.
    return np.asarray(items, dtype=object) if array.dtype.kind == "U" else array


def as_values(value: Any, name: str, level: str, rows: int) -> Values:
    """The attribute `name` with one row for each of a graph's `rows` nodes or edges."""
    try:
        if name in CATEGORY_NAMES and isinstance(value, list):
            value = [category_text(v) if isinstance(v, tuple) else v for v in value]
        array = as_array(value)
        if array.dtype.kind == "O" and array.ndim == 1 and rows and np.ndim(array[0]):
            array = _from_items(array)
        if array.shape[:1] != (rows,):
            raise ValueError(f"has shape {array.shape}, but the graph has {rows} {level}s")
        if array.ndim != 2:
            array = array.reshape(rows, math.prod(array.shape[1:]))
        if name in CATEGORY_NAMES:
            return _categories(array if isinstance(array, np.ndarray) else array.toarray())
        if array.dtype.kind not in "biuf":
            return _from_objects(array)
        return array if isinstance(array, np.ndarray) else _canonical_csr(array)
    except ValueError as error:
        raise ValueError(f"the {level} attribute {name!r} {error}.") from None


def as_weights(value: Any, name: str, rows: int) -> np.ndarray:
    """One number for each edge."""
    values = as_values(value, name, "edge", rows)
    if not isinstance(values, np.ndarray):
        values = values.toarray()
    if rows and (values.shape[1] != 1 or values.dtype.kind == "U"):
        raise ValueError(
            f"{name!r} must be one number for each edge, but the first is "
            f"{reprlib.repr(values[0].tolist())}. Put other values in 'edge_attr' or 'edge_type'."
        )
    return values.reshape(rows)


def _canonical_csr(matrix: Any) -> sparse.csr_array:
    # The copy keeps SciPy from sorting the user's own index arrays in place.
    result = sparse.csr_array(matrix, copy=True)
    result.sum_duplicates()
    return result


def _refuse_missing(array: np.ndarray) -> None:
    for position, value in enumerate(array.flat):
        if is_missing(value):
            raise ValueError(f"is missing ({value}) at position {position // array.shape[1]}")


def _texts(array: np.ndarray) -> np.ndarray:
    return np.array([category_text(value) for value in array.flat], str).reshape(array.shape)


def _categories(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind in "iuU":
        return array
    if array.dtype.kind == "S":
        return np.char.decode(array, "utf-8")
    if array.dtype.kind == "O" and all(map(is_number, array.flat)):
        array = np.array(array.tolist())
    if array.dtype.kind in "biuf" and np.all((np.abs(array) < 2.0**63) & (array == np.rint(array))):
        return array.astype(np.int64)
    _refuse_missing(array)
    return _texts(array)


def _from_objects(array: Any) -> np.ndarray:
    if array.dtype.kind in "US":
        return _categories(array)
    if array.dtype.kind not in "OT":
        raise ValueError(f"has dtype {array.dtype}; convert it to real numbers or strings")
    _refuse_missing(array)
    numeric = np.fromiter(map(is_number, array.flat), bool, array.size)
    if numeric.all():
        narrowed = np.array(array.tolist()).reshape(array.shape)
        # Fractions, decimals and integers past 64 bits are still objects.
        return narrowed.astype(float) if narrowed.dtype.kind == "O" else as_real(narrowed)
    if numeric.any():
        number, other = array.flat[numeric.argmax()], array.flat[numeric.argmin()]
        raise ValueError(f"mixes numbers ({number!r}) with other values ({other!r}); use one kind")
    return _texts(array)


def as_real(array: Any) -> Any:
    """The array itself, if it holds real numbers."""
    if array.dtype.kind not in "biuf":
        raise ValueError(f"has dtype {array.dtype}; convert it to real numbers")
    return array
