"""The generators' source of randomness."""

from typing import TypeAlias

import numpy as np
from sklearn.utils import check_random_state

Seed: TypeAlias = int | np.random.RandomState | None


def private_random_state(seed: Seed) -> np.random.RandomState:
    """Like scikit-learn's `check_random_state`, but None leaves NumPy's global generator alone."""
    return np.random.RandomState() if seed is None else check_random_state(seed)
