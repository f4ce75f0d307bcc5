"""From labelled samples to one `Run` per ensemble member: splits, seeds and checkpoints."""

from __future__ import annotations

import warnings
from abc import abstractmethod
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sksmg.estimators import fitting
from sksmg.estimators.state import FittedState, as_arrays
from sksmg.graphs.packed import Index
from sksmg.training import user_callbacks
from sksmg.training.fingerprint import fingerprint
from sksmg.training.recipe import Labelled, Recipe
from sksmg.training.run import Run
from sksmg.training.samples import Shape
from sksmg.training.scoring import OutputScorer
from sksmg.training.split import hold_out

# Parameters that change how a fit is run or shown, and not what it learns.
NOT_LEARNED = ("checkpoint", "device", "n_jobs", "verbose", "on_invalid", "warm_start")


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


class RunPlanner(FittedState):
    """The part of `fit` that decides what each network trains on, and how."""

    _split_seed: int

    @abstractmethod
    def _recipe(self, shape: Shape, n_samples: int) -> Recipe: ...

    def _holds_out(self) -> bool:
        """Whether to set rows aside when `fit` gets no X_val."""
        if self.early_stopping == "auto":
            return bool(user_callbacks.validating(self.callbacks))
        return bool(self.early_stopping)

    def _asked(self) -> dict[str, Any]:
        """The parameters that shape the network, which a warm start cannot change."""
        return {"hidden_channels": self.hidden_channels, "num_layers": self.num_layers}

    def _scorer(self, valid: Task | None) -> OutputScorer | None:
        if valid is None or self.scoring == "loss":
            return None
        return OutputScorer(
            self.scoring, self._target, valid.y, valid.measured, valid.sample_weight
        )

    def _runs(
        self, task: Task, given: Task | None, groups: np.ndarray | None, shape: Shape, warm: bool
    ) -> list[Run]:
        start = self._members() if warm else []
        seed, mark = fitting.draw_seed(self.random_state), None
        if self.checkpoint is not None:
            chosen = None if self.random_state is None else seed
            recipe = self._recipe(shape, len(task.data))
            mark = self._fingerprint([task, given], groups, start, recipe, chosen)
            # An unseeded fit must still make the same choices when it resumes.
            seed = int(mark[:7], 16) if chosen is None else seed
        if not warm:
            # A warm start keeps the split, or it would validate on rows that it has trained on.
            self._split_seed = seed
        stops = self.early_stopping if self.early_stopping != "auto" else given is not None
        runs = []
        for i in range(self.n_estimators):
            train, valid = (task, given) if given is not None else self._split(task, groups, i)
            stream = np.random.SeedSequence([seed, i, len(self.history_) if warm else 0])
            weights_seed, epochs_seed = stream.generate_state(2).tolist()
            recipe = self._recipe(shape, len(train.data))
            member = f" {i + 1}/{self.n_estimators}" if self.n_estimators > 1 else ""
            file = None if mark is None else Path(self.checkpoint).expanduser() / f"{mark}-{i}.pt"
            runs.append(
                Run(
                    module=start[i] if warm else self._new_network(weights_seed),
                    target=self._target,
                    recipe=replace(recipe, bfloat16=self.precision == "bfloat16"),
                    train=train.data,
                    valid=None if valid is None else valid.data,
                    seed=epochs_seed,
                    device=self.device,
                    patience=self.n_iter_no_change if stops else None,
                    scorer=self._scorer(valid),
                    callbacks=list(self.callbacks or ()),
                    label=type(self).__name__ + member if self.verbose else None,
                    checkpoint=file,
                )
            )
        return runs

    def _split(self, task: Task, groups: np.ndarray | None, turn: int) -> tuple[Task, Task | None]:
        if self._holds_out():
            n, classes = len(task.data), self._target.kind == "classes"
            strata = task.data.y if classes else np.zeros(n, dtype=np.intp)
            fraction = self.validation_fraction
            kept, held = hold_out(n, fraction, self._split_seed, turn, strata, groups)
            if len(held):
                return task.take(kept), task.take(held)
            warnings.warn(
                f"None of the {n} samples can be held out without splitting a group or taking a "
                "class out of training, so all are trained on. Pass X_val to validate.",
                stacklevel=2,
            )
        if names := user_callbacks.validating(self.callbacks):
            raise ValueError(
                f"The callbacks {names} watch validation results, but this fit has no validation "
                "data. Pass X_val and y_val, or set early_stopping='auto' to hold some out."
            )
        return task, None

    def _fingerprint(
        self, tasks: list[Task | None], groups: Any, start: list[Any], recipe: Recipe, seed: Any
    ) -> str:
        parameters = self.get_params(deep=False)
        settings = {name: value for name, value in parameters.items() if name not in NOT_LEARNED}
        data = [(t.data.samples.digest(), t.y, t.data.weight) for t in tasks if t is not None]
        weights = [as_arrays(member) for member in start]
        # The recipe is there because what "auto" means may change with the package's version.
        return fingerprint([type(self), settings, repr(recipe), seed], [data, groups, weights])
