"""Row selection as scikit-learn does it on anything that has a `shape`."""

from __future__ import annotations

from typing import Any

from sksmg.graphs.forms.values import as_array
from sksmg.graphs.packed import Index


def select_rows(rows: Index, key: Any) -> Any:
    """`rows[key]` for positions, masks and slices of any library, with or without `, ...`."""
    if isinstance(key, tuple):
        if len(key) != 2 or not (key[1] is Ellipsis or _is_everything(key[1])):
            raise IndexError(f"There is only one axis to index, but the key is {key!r}.")
        key = key[0]
    if isinstance(key, slice) or key is Ellipsis:
        return rows[key]
    index = as_array(key)
    if index.size == 0 and index.dtype != bool:
        return rows[:0]
    if index.ndim > 1 or index.dtype.kind not in "biu" or (index.dtype == bool and not index.ndim):
        raise IndexError(
            "Select rows by integer positions, a slice or a 1-D boolean mask, not by values of "
            f"dtype {index.dtype} and shape {index.shape}."
        )
    return rows[index]


def _is_everything(key: Any) -> bool:
    return isinstance(key, slice) and key == slice(None)
