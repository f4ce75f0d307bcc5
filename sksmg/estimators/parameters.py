"""The constructor parameters that the estimators share, and the values that they may take."""

import os
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
import torch
from sklearn.base import BaseEstimator
from sklearn.metrics import get_scorer_names
from sklearn.utils._param_validation import Interval, StrOptions

from sksmg.graphs.encoder import GraphEncoder

COUNT = Interval(Integral, 1, None, closed="left")
AUTO = StrOptions({"auto"})


class SharedParameters(BaseEstimator):
    """A subclass's constructor takes the shared parameters, and any of the optional ones."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "hidden_channels": [COUNT],
        "num_layers": [COUNT],
        "dropout": [Interval(Real, 0, 1, closed="left")],
        "max_epochs": [COUNT, AUTO],
        "batch_size": [COUNT, AUTO],
        "lr": [Interval(Real, 0, None, closed="neither")],
        "early_stopping": ["boolean", AUTO],
        "encoder": [GraphEncoder, None],
        "callbacks": [list, tuple, None],
        "device": [str, torch.device],
        "random_state": ["random_state", np.random.Generator],
        "verbose": ["verbose"],
        "validation_fraction": [Interval(Real, 0, 1, closed="neither")],
        "n_iter_no_change": [COUNT],
        "scoring": [StrOptions({"loss", *get_scorer_names()}), callable],
        "class_weight": [dict, StrOptions({"balanced"}), None],
        "n_estimators": [COUNT],
        "n_jobs": [Integral, None],
        "warm_start": ["boolean"],
        "precision": [StrOptions({"float32", "bfloat16"})],
        "checkpoint": [str, os.PathLike, None],
        "on_invalid": [StrOptions({"raise", "nan"})],
    }

    hidden_channels: int
    num_layers: int
    dropout: float
    max_epochs: int | str
    batch_size: int | str
    lr: float
    early_stopping: bool | str
    encoder: GraphEncoder | None
    callbacks: Any
    device: str | torch.device
    random_state: Any
    verbose: int
    # The optional parameters, with the values that hold where a constructor leaves them out.
    validation_fraction: float = 0.1
    n_iter_no_change: int = 20
    scoring: Any = "loss"
    class_weight: Any = None
    n_estimators: int = 1
    n_jobs: int | None = None
    warm_start: bool = False
    precision: str = "float32"
    checkpoint: Any = None
    on_invalid: str = "raise"

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's arguments as they are: it passes its `locals()`."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})
