"""The skorch callbacks that a user passes: checked, copied, and carried across a resume."""

import copy
from typing import Any

import numpy as np
from torch import Tensor


def unnamed(callbacks: Any) -> list[Any]:
    """skorch takes each callback alone, or as a pair with its name."""
    return [item[-1] if isinstance(item, tuple | list) else item for item in callbacks or ()]


def check(callbacks: Any) -> None:
    for callback in unnamed(callbacks):
        if isinstance(callback, type) or not hasattr(callback, "on_epoch_end"):
            raise TypeError(
                f"callbacks must hold instances of skorch's Callback, or (name, callback) pairs, "
                f"but it holds {callback!r}."
            )


def validating(callbacks: Any) -> list[str]:
    """The names of the callbacks that have nothing to watch without validation data."""
    return [
        type(callback).__name__
        for callback in unnamed(callbacks)
        if str(getattr(callback, "monitor", "")).startswith("valid_")
        or getattr(callback, "on_train", True) is False
    ]


def copies(callbacks: list[Any]) -> list[Any]:
    """skorch changes the callbacks that it is given, so each run has its own."""
    shared: dict[int, Any] = {}
    for callback in unnamed(callbacks):
        for value in vars(callback).values():
            try:
                copy.deepcopy(value)
            except (TypeError, RuntimeError):
                shared[id(value)] = value  # an open file or a logger's connection
    return copy.deepcopy(callbacks, shared)


def progress(callback: Any) -> dict[str, Any]:
    """What a callback has learned so far: its attributes that end in "_", as skorch names them."""
    values, objects = {}, {}
    for name, value in vars(callback).items():
        if not name.endswith("_"):
            continue
        has_state = hasattr(value, "state_dict") and not isinstance(value, type)
        try:
            if has_state:
                objects[name] = _saveable_items(value.state_dict())
            else:
                values[name] = saveable(value)
        except TypeError:
            continue  # code or a handle, which the callback has made again by itself
    return {"values": values, "objects": objects}


def resume(callback: Any, saved: dict[str, Any]) -> None:
    vars(callback).update(saved["values"])
    for name, state in saved["objects"].items():
        holder = getattr(callback, name)
        holder.load_state_dict(holder.state_dict() | state)


def _saveable_items(state: dict[str, Any]) -> dict[str, Any]:
    kept = {}
    for name, value in state.items():
        try:
            kept[name] = saveable(value)
        except TypeError:
            continue
    return kept


def saveable(value: Any) -> Any:
    """The value in the types that torch loads without running code, or else a TypeError."""
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, bool | int | float | str | Tensor):
        return value
    if type(value) in (list, tuple):
        return type(value)(saveable(item) for item in value)
    if isinstance(value, dict):
        return {saveable(name): saveable(item) for name, item in value.items()}
    raise TypeError(f"{type(value).__name__} cannot go into a checkpoint.")
