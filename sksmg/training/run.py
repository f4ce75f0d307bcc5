"""Train one network. A `Run` holds all it needs, so it can be sent to a worker."""

import copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from sksmg.nn.step import Network
from sksmg.training import user_callbacks
from sksmg.training.devices import naming_batch_size, resolve_device
from sksmg.training.recipe import Labelled, Recipe
from sksmg.training.scoring import OutputScorer
from sksmg.training.targets import Target

Row = dict[str, Any]

# What the net records for skorch's callbacks to read, and `history_` leaves out.
BOOKKEEPING = (
    "batches",
    "train_loss_best",
    "valid_loss_best",
    "train_batch_count",
    "valid_batch_count",
)


@dataclass(frozen=True)
class Run:
    module: Network
    target: Target
    recipe: Recipe
    train: Labelled
    valid: Labelled | None
    seed: int
    device: str | torch.device  # "auto" is decided where the run trains, which may be a worker
    patience: int | None  # None trains to the end, and keeps the last weights
    scorer: OutputScorer | None
    callbacks: list[Any]
    label: str | None  # of the progress bar, if there is one
    checkpoint: Path | None

    def __call__(self) -> tuple[Network, list[Row], int]:
        """The trained module, a row per epoch, and the epoch whose weights it has."""
        # Imported here, so that loading a model and predicting do not pay for skorch.
        from sksmg.training.callbacks import ProgressBar
        from sksmg.training.net import Net

        recipe, device = self.recipe, resolve_device(self.device)
        given, bar = user_callbacks.copies(self.callbacks), ProgressBar(self.label or "")
        module = copy.deepcopy(self.module)
        callbacks = self._callbacks(given, bar)
        verbose = self.label is not None
        net = Net(module, self.target, recipe, self.seed, callbacks, device, bool(given), verbose)
        try:
            with naming_batch_size(recipe.batch_size):
                net.initialize().run(*self._on_device(device))
        finally:
            bar.close()
        if not all(parameter.isfinite().all() for parameter in module.parameters()):
            raise ValueError(
                f"The weights became NaN in the last step. The likely cause is a learning rate "
                f"that is too high (lr={recipe.lr}), or very large features or edge weights."
            )
        module.zero_grad()
        # A callback may have frozen some weights, which a saved model would not remember.
        for parameter, original in zip(module.parameters(), self.module.parameters(), strict=True):
            parameter.requires_grad_(original.requires_grad)
        rows = [{n: v for n, v in row.items() if n not in BOOKKEEPING} for row in net.history]
        return module.cpu().eval(), rows, net.best_epoch

    def _callbacks(self, given: list[Any], bar: Any) -> list[Any]:
        from skorch.callbacks import LRScheduler

        from sksmg.training import callbacks as own
        from sksmg.training.checkpoint import Checkpoint

        recipe, theirs = self.recipe, user_callbacks.unnamed(given)
        scheduled = any(isinstance(callback, LRScheduler) for callback in theirs)
        callbacks: list[Any] = [own.OneCycle()] if recipe.one_cycle and not scheduled else []
        if recipe.max_grad_norm is not None:
            callbacks.append(own.ClipGradients(recipe.max_grad_norm))
        if recipe.average_over:
            callbacks.append(own.AverageWeights(recipe.average_over))
        if self.scorer is not None:
            callbacks.append(own.ScoreValidation(self.scorer))
        if self.valid is not None and self.patience is not None:
            callbacks.append(own.KeepBest(self.patience))
        stateful = [callback for callback in callbacks if hasattr(callback, "state")]
        callbacks += [*([bar] if self.label else []), *given]
        if self.checkpoint is not None:
            callbacks.append(Checkpoint(self.checkpoint, stateful, theirs))
        return callbacks

    @torch.no_grad()
    def validation_outputs(self, module: Network) -> np.ndarray:
        assert self.valid is not None
        device, size = resolve_device(self.device), self.recipe.batch_size
        with naming_batch_size(size):
            module.to(device)
            batches = self.valid.samples.in_order(self.valid.positions, size, device)
            outputs = [module._outputs(batch).cpu() for batch, _ in batches]
        module.cpu()
        return torch.cat(outputs).numpy()

    def _on_device(self, device: torch.device) -> tuple[Labelled, Labelled | None]:
        samples, valid = self.train.samples.to(device), self.valid
        if valid is not None:
            shared = valid.samples is self.train.samples
            valid = replace(valid, samples=samples if shared else valid.samples.to(device))
        return replace(self.train, samples=samples), valid
