"""The package's own skorch callbacks. What they must remember across a resume is in `state`."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from skorch.callbacks import Callback
from tqdm.auto import tqdm

from sksmg.training.net import Net

WARM_UP = 0.1


class OneCycle(Callback):
    """The learning rate rises in a line over the first steps, then falls along a cosine."""

    def on_train_begin(self, net: Net, **kwargs: Any) -> None:
        self.peaks = [group["lr"] for group in net.optimizer_.param_groups]

    def on_grad_computed(self, net: Net, named_parameters: Any, **kwargs: Any) -> None:
        t = (net.step + 0.5) / net.total_steps
        falling = (1 + math.cos(math.pi * (t - WARM_UP) / (1 - WARM_UP))) / 2
        for group, peak in zip(net.optimizer_.param_groups, self.peaks, strict=True):
            group["lr"] = peak * (t / WARM_UP if t < WARM_UP else falling)


class ClipGradients(Callback):
    def __init__(self, max_norm: float) -> None:
        self.max_norm = max_norm

    def on_grad_computed(self, net: Net, named_parameters: Any, **kwargs: Any) -> None:
        parameters = [parameter for _, parameter in named_parameters]
        torch.nn.utils.clip_grad_norm_(parameters, self.max_norm, foreach=True)


class AverageWeights(Callback):
    """Between epochs the module holds the average, so that is what gets validated and saved."""

    def __init__(self, share: float) -> None:
        self.share = share
        self.state: dict[str, Any] = {}

    def on_epoch_begin(self, net: Net, **kwargs: Any) -> None:
        self.parameters = [parameter.detach() for parameter in net.module_.parameters()]
        self.average = [parameter.clone() for parameter in self.parameters]
        for parameter, trained in zip(self.parameters, self.state.get("raw", ()), strict=False):
            parameter.copy_(trained)

    def on_batch_end(self, net: Net, training: bool = False, **kwargs: Any) -> None:
        if not training:
            return
        span = max(1.0, self.share * net.step)
        torch._foreach_lerp_(self.average, self.parameters, 1 / span)
        if net.step * net.recipe.epochs % net.total_steps == 0:  # the epoch's last step
            self.state["raw"] = [parameter.clone() for parameter in self.parameters]
            torch._foreach_copy_(self.parameters, self.average)


class ScoreValidation(Callback):
    def __init__(self, scorer: Callable[[np.ndarray], float]) -> None:
        self.scorer = scorer

    def on_epoch_end(self, net: Net, **kwargs: Any) -> None:
        net.history.record("valid_score", self.scorer(net.valid_outputs))


class KeepBest(Callback):
    """Stop after `patience` epochs without a better validation result, and restore the best."""

    def __init__(self, patience: int) -> None:
        self.patience = patience
        self.state: dict[str, Any] = {}

    def on_epoch_end(self, net: Net, **kwargs: Any) -> None:
        score, epoch = net.history[-1].get("valid_score", 0.0), len(net.history)
        # The loss breaks ties, which are common in accuracy on a small split.
        merit = (-math.inf if math.isnan(score) else score, -net.history[-1]["valid_loss"])
        if not self.state or merit > self.state["merit"]:
            weights = {name: value.clone() for name, value in net.module_.state_dict().items()}
            self.state.update(merit=merit, epoch=epoch, weights=weights)
        net.stopped = epoch - self.state["epoch"] >= self.patience

    def on_train_end(self, net: Net, **kwargs: Any) -> None:
        net.module_.load_state_dict(self.state["weights"])
        net.best_epoch = self.state["epoch"]


class ProgressBar(Callback):
    def __init__(self, label: str) -> None:
        self.label = label
        self.bar: Any = None

    def on_epoch_end(self, net: Net, **kwargs: Any) -> None:
        row = net.history[-1]
        shown = {name: row[name] for name in ("train_loss", "valid_loss") if name in row}
        self.bar.set_postfix(shown, refresh=False)
        self.bar.update()

    def on_epoch_begin(self, net: Net, **kwargs: Any) -> None:
        if self.bar is None:
            done = len(net.history) - 1
            self.bar = tqdm(desc=self.label, total=net.max_epochs, initial=done, unit="epoch")

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()

    def __getstate__(self) -> dict[str, Any]:
        return {"label": self.label, "bar": None}
