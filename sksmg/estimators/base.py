"""What all estimators share: `fit`, as a sequence of small hooks, and the saved state."""

from __future__ import annotations

import os
from abc import ABCMeta, abstractmethod
from dataclasses import asdict, dataclass, replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, clone
from sklearn.metrics import get_scorer_names
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.parallel import Parallel, delayed

from sksmg.estimators import fitting
from sksmg.graphs.encoder import GraphEncoder
from sksmg.graphs.inputs import as_input
from sksmg.graphs.packed import Index
from sksmg.graphs.saved import SavedState
from sksmg.nn.randomness import drawing_from
from sksmg.nn.step import Network
from sksmg.training.devices import resolve_device
from sksmg.training.recipe import Labelled, Recipe
from sksmg.training.run import Run
from sksmg.training.samples import (
    EncodedSamples,
    Samples,
    Shape,
    StreamedSamples,
    graphs_per_chunk,
    spread_over,
)
from sksmg.training.scoring import OutputScorer
from sksmg.training.split import hold_out
from sksmg.training.targets import Target, read_target

COUNT = Interval(Integral, 1, None, closed="left")
AUTO = StrOptions({"auto"})


@dataclass(frozen=True, slots=True)
class Task:
    """Labelled samples, with the same rows of the user's y and weights for scorers."""

    data: Labelled
    y: np.ndarray
    measured: np.ndarray
    sample_weight: np.ndarray | None

    def take(self, rows: Index) -> Task:
        weight = None if self.sample_weight is None else self.sample_weight[rows]
        return Task(self.data.take(rows), self.y[rows], self.measured[rows], weight)


class GraphEstimator(SavedState, BaseEstimator, metaclass=ABCMeta):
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

    # Groups that are routed to a splitter also keep the early-stopping split apart.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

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
        vars(self).update({name: value for name, value in arguments.items() if name != "self"})

    @abstractmethod
    def _learn_target(self, y: np.ndarray, measured: np.ndarray, used: Index) -> Target:
        """Classes come from all rows, and scales from the `used` rows, which have weight."""

    @abstractmethod
    def _network_settings(self, shape: Shape) -> dict[str, Any]:
        """Builtins from which `_build_network` makes the module, in `fit` and on loading."""

    @abstractmethod
    def _build_network(self, settings: dict[str, Any]) -> Network: ...

    @abstractmethod
    def _recipe(self, shape: Shape, n_samples: int) -> Recipe: ...

    def _default_encoder(self) -> GraphEncoder:
        return GraphEncoder()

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

    def _holds_out(self) -> bool:
        """Whether to set rows aside when `fit` gets no X_val."""
        return bool(self.early_stopping != "auto" and self.early_stopping)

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
            A graph of weight 0 is dropped before anything is learned from it.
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
        warm = self.warm_start and self.__sklearn_is_fitted__()
        trial = object.__new__(type(self))
        vars(trial).update(vars(self) if warm else self.get_params(deep=False))
        trial._fit(X, y, sample_weight, groups, X_val, y_val, warm)
        stale = [name for name in vars(self) if name.endswith("_") and name not in vars(trial)]
        vars(self).update(vars(trial))
        for name in stale:
            delattr(self, name)
        return self

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, X_val: Any, y_val: Any, warm: bool
    ) -> None:
        device = resolve_device(self.device)
        source = self._read(X, y)
        if groups is not None:
            groups = fitting.read_groups(groups, len(source))
        task, rows, shape = self._task(source, y, sample_weight, learn=not warm)
        given = None
        if X_val is not None:
            given = self._task(self._read(X_val, y_val), y_val, None, validation=True)[0]
        if not warm:
            self._settings = self._network_settings(shape)
        groups = None if groups is None else np.unique(groups[rows], return_inverse=True)[1]
        runs = self._runs(task, given, groups, shape, device, warm)
        if len(runs) == 1:
            results = [runs[0]()]
        else:
            results = Parallel(n_jobs=self.n_jobs)(delayed(Run.__call__)(run) for run in runs)
        members, histories, best_epochs = (list(part) for part in zip(*results, strict=True))
        self._after_training(members, runs)
        earlier = self.history_ if warm else []
        history = fitting.merge_histories(histories)
        self.history_: list[dict[str, Any]] = earlier + [
            row | {"epoch": len(earlier) + row["epoch"]} for row in history
        ]
        self.best_epoch_ = len(earlier) + round(float(np.mean(best_epochs)))
        self.module_ = members[0] if len(members) == 1 else torch.nn.ModuleList(members)

    def _task(
        self, source: Any, y: Any, sample_weight: Any, learn: bool = False, validation: bool = False
    ) -> tuple[Task, Index, Shape]:
        """The rows that have a label and a weight, ready for the trainer."""
        name, of = ("y_val", "X_val") if validation else ("y", "X")
        y, measured = read_target(y, name)
        fitting.check_length(name, y, len(source), of)
        given = fitting.read_weights(sample_weight, len(y))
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

    def _runs(
        self,
        task: Task,
        given: Task | None,
        groups: np.ndarray | None,
        shape: Shape,
        device: torch.device,
        warm: bool,
    ) -> list[Run]:
        start = self._members() if warm else []
        if warm and (len(start), self._settings["asked"]) != (self.n_estimators, self._asked()):
            raise ValueError(
                "warm_start continues the fitted network, but parameters that shape it have "
                "changed. Set them back, or set warm_start=False."
            )
        seed, mark = fitting.draw_seed(self.random_state), None
        if self.checkpoint is not None:
            data = [(t.data.samples.digest(), t.y, t.data.weight) for t in (task, given) if t]
            weights = [_arrays(member) for member in start]
            chosen = None if self.random_state is None else seed
            mark = fitting.fingerprint(self.get_params(deep=False), data, groups, weights, chosen)
            # An unseeded fit must still make the same choices when it resumes.
            seed = int(mark[:7], 16) if chosen is None else seed
        self._settings = self._settings | {"asked": self._asked()}
        n, runs = len(task.data), []
        strata = task.data.y if self._target.kind == "classes" else np.zeros(n, dtype=np.intp)
        stops = self.early_stopping if self.early_stopping != "auto" else given is not None
        for i in range(self.n_estimators):
            train, valid = task, given
            if given is None and self._holds_out():
                kept, held = hold_out(n, self.validation_fraction, seed, i, strata, groups)
                train, valid = task.take(kept), task.take(held) if len(held) else None
            stream = np.random.SeedSequence([seed, i, len(self.history_) if warm else 0])
            weights_seed, epochs_seed = stream.generate_state(2).tolist()
            recipe = self._recipe(shape, len(train.data))
            member = f" {i + 1}/{self.n_estimators}" if self.n_estimators > 1 else ""
            runs.append(
                Run(
                    start[i] if warm else self._new_network(weights_seed),
                    self._target,
                    replace(recipe, bfloat16=self.precision == "bfloat16"),
                    train.data,
                    None if valid is None else valid.data,
                    epochs_seed,
                    device,
                    self.n_iter_no_change if stops else None,
                    self._scorer(valid),
                    list(self.callbacks or ()),
                    type(self).__name__ + member if self.verbose else None,
                    None if mark is None else Path(self.checkpoint) / f"{mark}-{i}.pt",
                )
            )
        return runs

    def _asked(self) -> dict[str, Any]:
        """The parameters that shape the network, which a warm start cannot change."""
        return {"hidden_channels": self.hidden_channels, "num_layers": self.num_layers}

    def _scorer(self, valid: Task | None) -> OutputScorer | None:
        if valid is None or self.scoring == "loss":
            return None
        return OutputScorer(
            self.scoring, self._target, valid.y, valid.measured, valid.sample_weight
        )

    def _new_network(self, seed: int) -> Network:
        settings = {name: value for name, value in self._settings.items() if name != "asked"}
        with drawing_from(torch.Generator().manual_seed(seed)):
            return self._build_network(settings).float()

    def _members(self) -> list[Any]:
        module = self.module_
        return list(module) if isinstance(module, torch.nn.ModuleList) else [module]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "module_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.target_tags.required = True
        tags.target_tags.multi_output = True
        return tags

    def _to_saved(self, attributes: dict[str, Any]) -> dict[str, Any]:
        if "module_" in attributes:
            attributes["module_"] = [_arrays(member) for member in self._members()]
            attributes["_target"] = asdict(self._target)
            attributes["encoder_"] = self.encoder_.__getstate__()
        if isinstance(self.device, torch.device):
            attributes["device"] = str(self.device)
        if isinstance(self.checkpoint, os.PathLike):
            attributes["checkpoint"] = os.fspath(self.checkpoint)
        return attributes

    def _from_saved(self, attributes: dict[str, Any]) -> dict[str, Any]:
        if "module_" not in attributes:
            return attributes
        self._settings = attributes["_settings"]
        members = [self._new_network(0).eval() for _ in attributes["module_"]]
        for member, arrays in zip(members, attributes["module_"], strict=True):
            member.load_state_dict({name: torch.tensor(a) for name, a in arrays.items()})
        encoder = GraphEncoder()
        encoder.__setstate__(attributes["encoder_"])
        return attributes | {
            "module_": members[0] if len(members) == 1 else torch.nn.ModuleList(members),
            "_target": Target(**attributes["_target"]),
            "encoder_": encoder,
        }


def _arrays(module: torch.nn.Module) -> dict[str, np.ndarray]:
    return {name: value.cpu().numpy().copy() for name, value in module.state_dict().items()}
