"""The steps of `fit` that need no estimator: weights, groups, seeds and histories."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils.validation import _check_sample_weight
from torch import Tensor

from sksmg.graphs.forms.values import is_missing
from sksmg.training.run import Row


def check_length(name: str, values: Any, n: int, of: str = "X") -> None:
    if len(values) != n:
        raise ValueError(
            f"Found inconsistent numbers of samples: {of} has {n}, but {name} has {len(values)}."
        )


def read_weights(sample_weight: Any, n: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n)
    return _check_sample_weight(sample_weight, np.empty((n, 0)), ensure_non_negative=True)


def read_groups(groups: Any, n: int) -> np.ndarray:
    """A number for each sample's group. Groups can be anything hashable."""
    check_length("groups", groups, n)
    numbers: dict[Any, int] = {}
    items = np.asarray(groups).tolist() if hasattr(groups, "__array__") else groups
    keys = (tuple(group) if isinstance(group, list) else group for group in items)
    # NaN equals nothing, itself included, so the samples without a group are made one group.
    keys = (None if is_missing(key) else key for key in keys)
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def draw_seed(random_state: Any) -> int:
    """None takes fresh entropy, and so leaves NumPy's global generator as it was."""
    if isinstance(random_state, Integral):
        return int(random_state)
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    return int(np.random.default_rng(random_state).integers(2**31))


def plain(value: Any) -> Any:
    """With builtins in place of NumPy's scalars and torch's tensors, for the saved state."""
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    return value.tolist() if isinstance(value, np.generic | Tensor) else value


def merge_histories(histories: list[list[Row]]) -> list[Row]:
    """One row per epoch: each float is the mean over the members that ran that long."""
    merged = []
    for epoch in range(max(map(len, histories))):
        rows = [plain(history[epoch]) for history in histories if epoch < len(history)]
        merged.append(
            {
                name: float(np.mean([row.get(name, value) for row in rows]))
                if isinstance(value, float)
                else value
                for name, value in rows[0].items()
            }
        )
    return merged
