"""The steps of `fit` that need no estimator: weights, groups, seeds, fingerprints, histories."""

import hashlib
from numbers import Integral, Real
from typing import Any

import joblib
import numpy as np
from sklearn.utils.validation import _check_sample_weight

from sksmg.training.run import Row

# Parameters that change how a fit is run or shown, and not what it learns.
NOT_LEARNED = ("checkpoint", "device", "n_jobs", "verbose", "on_invalid", "warm_start")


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
    items = groups.tolist() if hasattr(groups, "tolist") else groups
    return np.array([numbers.setdefault(group, len(numbers)) for group in items])


def draw_seed(random_state: Any) -> int:
    """None takes fresh entropy, and so leaves NumPy's global generator as it was."""
    if isinstance(random_state, Integral):
        return int(random_state)
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    return int(np.random.default_rng(random_state).integers(2**31))


def fingerprint(parameters: dict[str, Any], *data: Any) -> str:
    settings = {name: value for name, value in parameters.items() if name not in NOT_LEARNED}
    text = repr(_describe(settings)) + str(joblib.hash(data))
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _describe(value: Any, depth: int = 0) -> Any:
    """Builtins that are the same in every process, which reprs and pickles are not."""
    if value is None or isinstance(value, str | Real):
        return value
    if isinstance(value, dict):
        return sorted((str(name), _describe(item, depth)) for name, item in value.items())
    if isinstance(value, list | tuple | np.ndarray):
        return [_describe(item, depth) for item in value]
    name = getattr(value, "__qualname__", type(value).__qualname__)
    if isinstance(value, type) or depth > 2:
        return name
    return name, _describe(getattr(value, "__dict__", {}), depth + 1)


def merge_histories(histories: list[list[Row]]) -> list[Row]:
    """One row per epoch: each float is the mean over the members that ran that long."""
    merged = []
    for epoch in range(max(map(len, histories))):
        rows = [history[epoch] for history in histories if epoch < len(history)]
        merged.append(
            {
                name: float(np.mean([row.get(name, value) for row in rows]))
                if isinstance(value, float)
                else value
                for name, value in rows[0].items()
            }
        )
    return merged
