"""A name for a fit that is the same in every process, and differs if what it learns would."""

import hashlib
from functools import partial
from numbers import Real
from types import CodeType, FunctionType
from typing import Any

import joblib
import numpy as np

# How far to follow objects into the objects that they hold, which may be cyclic.
DEPTH = 4


def fingerprint(settings: Any, data: Any) -> str:
    """`settings` may hold any objects, such as callbacks. `data` holds arrays and builtins."""
    text = repr(_describe(settings, DEPTH)) + str(joblib.hash(data))
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _describe(value: Any, depth: int) -> Any:
    """Builtins without addresses or hash order, which reprs and pickles have."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if value is None or isinstance(value, str | bytes | Real):
        return value
    if isinstance(value, dict):
        return sorted(repr((str(name), _describe(item, depth))) for name, item in value.items())
    if isinstance(value, list | tuple):
        return [_describe(item, depth) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(repr(_describe(item, depth)) for item in value)
    name = getattr(value, "__qualname__", type(value).__qualname__)
    if isinstance(value, type) or not depth:
        return name
    return name, _describe(_contents(value), depth - 1)


def _contents(value: Any) -> Any:
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if isinstance(value, FunctionType):
        # All lambdas share one name, and a closure's numbers tell one schedule from another.
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return value.__code__, value.__defaults__, [c for c in cells if isinstance(c, str | Real)]
    if isinstance(value, CodeType):
        return value.co_code, value.co_consts, value.co_names
    return getattr(value, "__dict__", {})
