"""What all estimators share: `fit`, as a sequence of small hooks."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.base import clone
from sklearn.utils import Tags
from sklearn.utils.parallel import Parallel, delayed

from sksmg.estimators import fitting
from sksmg.estimators.parameters import AUTO, COUNT
from sksmg.estimators.planning import RunPlanner, Task
from sksmg.estimators.state import as_module
from sksmg.graphs.encoder import GraphEncoder
from sksmg.graphs.inputs import as_input
from sksmg.graphs.packed import Index
from sksmg.nn.step import Network
from sksmg.training import user_callbacks
from sksmg.training.devices import resolve_device
from sksmg.training.recipe import Labelled
from sksmg.training.run import Run
from sksmg.training.samples import (
    EncodedSamples,
    Samples,
    Shape,
    StreamedSamples,
    graphs_per_chunk,
    spread_over,
)
from sksmg.training.targets import Target, read_target

__all__ = ["AUTO", "COUNT", "GraphEstimator", "Task"]


class GraphEstimator(RunPlanner):
    """Reads X and y, has the planned runs trained, and keeps the result only if all succeed."""

    # Groups that are routed to a splitter also keep the early-stopping split apart.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    @abstractmethod
    def _learn_target(self, y: np.ndarray, measured: np.ndarray, used: Index) -> Target:
        """The classes or the scales of the `used` rows, which are those that have weight."""

    @abstractmethod
    def _network_settings(self, shape: Shape) -> dict[str, Any]:
        """Builtins from which `_build_network` makes the module, in `fit` and on loading."""

    def _default_encoder(self) -> GraphEncoder:
        return GraphEncoder()

    def set_params(self, **params: Any) -> Self:
        """Set parameters. `encoder__<name>` also works on the default encoder.

        Parameters
        ----------
        **params

        Returns
        -------
        self
        """
        nested = any(name.startswith("encoder__") for name in params)
        if nested and params.get("encoder", self.encoder) is None:
            params["encoder"] = self._default_encoder()
        return super().set_params(**params)

    def _read(self, X: Any, y: Any = None) -> Any:
        """X as something with a length, which `_samples` takes. Nothing is converted yet."""
        covariates = self.encoder_._plan["covariates"] if hasattr(self, "encoder_") else ()
        return as_input(X, covariates=covariates)

    def _samples(self, source: Any, rows: Index) -> Samples:
        """The samples at `rows`, through the fitted encoder."""
        return StreamedSamples.of(source, rows, self.encoder_)

    def _training_samples(self, source: Any, rows: Index, learn: bool) -> tuple[Samples, Shape]:
        """The samples at `rows`, after fitting the encoder on them if `learn`."""
        part = spread_over(rows, graphs_per_chunk(source, rows)) if source.on_disk else rows
        encoder = self.encoder_
        if learn:
            graphs = encoder._learn(source.pack(part, encoder._selection(), warn_unused=True))
            loaded = EncodedSamples(graphs.store())
        else:
            loaded = StreamedSamples.of(source, part, encoder).load(np.arange(len(part)))
        whole = len(part) == len(rows)
        return loaded if whole else self._samples(source, rows), Shape.of(loaded.graphs.whole)

    def _after_training(self, members: list[Network], runs: list[Run]) -> None:
        """Learn whatever else needs the trained networks."""

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
    ) -> Self:
        """Train on labelled samples. If it fails or is interrupted, the estimator is unchanged.

        Parameters
        ----------
        X : list of graphs
            In any supported form and container.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            With several targets, NaN marks a cell that was not measured.
        sample_weight : array-like of shape (n_samples,), default=None
            A graph of weight 0 is dropped before anything is learned from it, even its class.
        groups : array-like of shape (n_samples,), default=None
            The split for early stopping keeps each group on one side.
        X_val, y_val : default=None
            Validation data, used in place of a split of X.

        Returns
        -------
        self
        """
        self._validate_params()
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None: "
                "it learns from labels."
            )
        if (X_val is None) != (y_val is None):
            raise ValueError("Pass both X_val and y_val, or neither.")
        resolve_device(self.device)
        user_callbacks.check(self.callbacks)
        warm = self.warm_start and self.__sklearn_is_fitted__()
        if warm:
            self._check_warm_start()
        trial = object.__new__(type(self))
        trial.__dict__.update(vars(self) if warm else self.get_params(deep=False))
        with torch.inference_mode(False):
            trial._fit(X, y, sample_weight, groups, X_val, y_val, warm)
        stale = [name for name in vars(self) if name.endswith("_") and name not in vars(trial)]
        self.__dict__.update(vars(trial))
        for name in stale:
            delattr(self, name)
        return self

    def _check_warm_start(self) -> None:
        fitted = self._settings["asked"] | {"n_estimators": len(self._members())}
        asked = self._asked() | {"n_estimators": self.n_estimators}
        if changed := {name: value for name, value in fitted.items() if asked[name] != value}:
            raise ValueError(
                f"warm_start continues a network that was built with {changed}, and those "
                "parameters have changed. Set them back, or set warm_start=False."
            )

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, X_val: Any, y_val: Any, warm: bool
    ) -> None:
        source = self._read(X, y)
        if groups is not None:
            groups = fitting.read_groups(groups, len(source))
        task, rows, shape = self._task(source, y, sample_weight, learn=not warm)
        given = None
        if X_val is not None:
            try:
                given = self._task(self._read(X_val, y_val), y_val, None, validation=True)[0]
            except (TypeError, ValueError) as error:
                error.add_note("This is about X_val or y_val, and any index counts their rows.")
                raise
        if not warm:
            self._settings = fitting.plain(self._network_settings(shape) | {"asked": self._asked()})
        groups = None if groups is None else np.unique(groups[rows], return_inverse=True)[1]
        runs = self._runs(task, given, groups, shape, warm)
        if len(runs) == 1:
            results = [runs[0]()]
        else:
            results = Parallel(n_jobs=self.n_jobs)(delayed(Run.__call__)(run) for run in runs)
        members, histories, best_epochs = (list(part) for part in zip(*results, strict=True))
        self._after_training(members, runs)
        earlier = self.history_ if warm else []
        history = fitting.merge_histories(histories)
        self.history_ = earlier + [row | {"epoch": len(earlier) + row["epoch"]} for row in history]
        self.best_epoch_ = len(earlier) + round(float(np.mean(best_epochs)))
        self.module_ = as_module(members)

    def _task(
        self, source: Any, y: Any, sample_weight: Any, learn: bool = False, validation: bool = False
    ) -> tuple[Task, Index, Shape]:
        """The rows that have a label and a weight, ready for the trainer."""
        name, of = ("y_val", "X_val") if validation else ("y", "X")
        given = fitting.read_weights(sample_weight, len(source))
        y, measured = read_target(y, name, unused=np.flatnonzero(given == 0))
        fitting.check_length(name, y, len(source), of)
        # Whatever stands in a row of weight 0 is no label: it may well be a placeholder.
        measured[given == 0] = False
        weight = given[:, None] * measured.reshape(len(y), -1)
        if not weight.any():
            raise ValueError(f"No sample has both a label in {name} and a weight above zero.")
        if learn:
            self._target = self._learn_target(y, measured, np.flatnonzero(weight.any(axis=1)))
            self.encoder_ = clone(self._default_encoder() if self.encoder is None else self.encoder)
            if self._target.kind != "numbers":
                self.classes_ = self._target.public_classes()
        codes = self._target.encode(y, measured, name)
        if self._target.kind != "numbers":
            weight *= self._target.class_weights(self.class_weight, codes, weight)
        rows = np.flatnonzero(weight.any(axis=1))
        if not len(rows) or (weight < 0).any() or not np.isfinite(weight).all():
            raise ValueError(
                f"class_weight={self.class_weight!r} must be finite, at least zero, and above "
                f"zero for some class in {name}."
            )
        samples, shape = self._training_samples(source, rows, learn)
        weight = (weight[rows] / weight[rows].mean()).astype(np.float32)
        data = Labelled(samples, np.arange(len(rows)), codes[rows], weight)
        kept = None if sample_weight is None else given[rows]
        return Task(data, y[rows], measured[rows], kept), rows, shape

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.target_tags.required = True
        tags.target_tags.multi_output = True
        return tags
