"""Train one network. A `Run` holds all it needs, so it can be sent to a worker."""

import copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from sksmg.nn.step import Network
from sksmg.training.devices import naming_batch_size
from sksmg.training.recipe import Labelled, Recipe
from sksmg.training.scoring import OutputScorer
from sksmg.training.targets import Target

Row = dict[str, Any]


@dataclass(frozen=True)
class Run:
    module: Network
    target: Target
    recipe: Recipe
    train: Labelled
    valid: Labelled | None
    seed: int
    device: torch.device
    patience: int | None  # None trains to the end, and keeps the last weights
    scorer: OutputScorer | None
    callbacks: list[Any]
    label: str | None  # of the progress bar, if there is one
    checkpoint: Path | None

    def __call__(self) -> tuple[Network, list[Row], int]:
        """The trained module, a row per epoch, and the epoch whose weights it has."""
        # Imported here, so that loading a model and predicting do not pay for skorch.
        from skorch.callbacks import LRScheduler

        from sksmg.training import callbacks as own
        from sksmg.training.checkpoint import Checkpoint
        from sksmg.training.net import Net

        recipe = self.recipe
        given = copy.deepcopy(self.callbacks)  # skorch changes the callbacks that it is given
        scheduled = any(isinstance(c[1] if isinstance(c, tuple) else c, LRScheduler) for c in given)
        callbacks: list[Any] = [own.OneCycle()] if recipe.one_cycle and not scheduled else []
        if recipe.max_grad_norm is not None:
            callbacks.append(own.ClipGradients(recipe.max_grad_norm))
        if recipe.average_over:
            callbacks.append(own.AverageWeights(recipe.average_over))
        best = own.KeepBest(self.patience or 0, self.scorer)
        if self.valid is not None and self.patience is not None:
            callbacks.append(best)
        stateful = [callback for callback in callbacks if hasattr(callback, "state")]
        bar = own.ProgressBar(self.label or "")
        callbacks += [*([bar] if self.label else []), *given]
        if self.checkpoint is not None:
            callbacks.append(Checkpoint(self.checkpoint, stateful))
        module = copy.deepcopy(self.module)
        net = Net(module, self.target, recipe, self.seed, callbacks, self.device, bool(given))
        try:
            with naming_batch_size(recipe.batch_size):
                net.initialize().run(*self._on_device())
        finally:
            bar.close()
        if not all(parameter.isfinite().all() for parameter in module.parameters()):
            raise ValueError(
                f"The weights became NaN in the last step. The likely cause is a learning rate "
                f"that is too high (lr={recipe.lr}), or very large features or edge weights."
            )
        module.zero_grad()
        rows = [{name: v for name, v in row.items() if name != "batches"} for row in net.history]
        return module.cpu().eval(), rows, best.state.get("epoch", len(rows))

    @torch.no_grad()
    def validation_outputs(self, module: Network) -> np.ndarray:
        assert self.valid is not None
        batches = self.valid.samples.in_order(self.valid.positions, None, self.device)
        outputs = [module.to(self.device)._outputs(batch).cpu() for batch, _ in batches]
        module.cpu()
        return torch.cat(outputs).numpy()

    def _on_device(self) -> tuple[Labelled, Labelled | None]:
        samples, valid = self.train.samples.to(self.device), self.valid
        if valid is not None:
            shared = valid.samples is self.train.samples
            valid = replace(valid, samples=samples if shared else valid.samples.to(self.device))
        return replace(self.train, samples=samples), valid
