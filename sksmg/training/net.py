"""The private skorch net: skorch's callbacks and history around this package's batches."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from skorch import NeuralNet
from skorch.callbacks import EarlyStopping, EpochTimer
from skorch.utils import TeeGenerator
from torch import Tensor

from sksmg.graphs.batch import send
from sksmg.nn.randomness import drawing_from
from sksmg.nn.step import Network, Step
from sksmg.training.recipe import Labelled, Recipe
from sksmg.training.samples import cut
from sksmg.training.targets import Target


class Net(NeuralNet):
    """Callbacks see batches as `(inputs, y)`, with y as class positions or scaled numbers."""

    def __init__(
        self,
        module: Network,
        target: Target,
        recipe: Recipe,
        seed: int,
        callbacks: list[Any],
        device: torch.device,
        record_batches: bool,
    ) -> None:
        super().__init__(
            module,
            criterion=torch.nn.Identity,
            optimizer=torch.optim.AdamW,
            lr=recipe.lr,
            max_epochs=recipe.epochs,
            batch_size=recipe.batch_size,
            callbacks=callbacks,
            device=device,
            verbose=0,
        )
        self.target, self.recipe, self.seed = target, recipe, seed
        # Reading each batch's loss makes the host wait, so it is done only for users' callbacks.
        self.record_batches = record_batches
        self.step, self.total_steps, self.stopped = 0, 1, False
        self.valid_outputs = np.empty(0)

    def get_default_callbacks(self) -> list[Any]:
        return [("epoch_timer", EpochTimer())]

    def initialize_optimizer(self, triggered_directly: Any = None) -> Net:
        self.optimizer_ = torch.optim.AdamW(
            self.module_._parameter_groups(),
            lr=self.lr,
            weight_decay=self.recipe.weight_decay,
            fused=self.device.type in ("cpu", "cuda"),
        )
        return self

    def run(self, train: Labelled, valid: Labelled | None) -> None:
        """Train until the last epoch, or until a callback sets `stopped`."""
        steps_per_epoch = math.ceil(len(train) / self.recipe.batch_size)
        self.total_steps = steps_per_epoch * self.recipe.epochs
        self.notify("on_train_begin", X=train, y=train.y)
        data = {"dataset_train": train, "dataset_valid": valid}
        try:
            while len(self.history) < self.max_epochs and not self.stopped:
                self.step = steps_per_epoch * len(self.history)
                self.notify("on_epoch_begin", **data)
                self._train_epoch(train)
                if valid is not None:
                    self._validate(valid)
                self.notify("on_epoch_end", **data)
        except KeyboardInterrupt:
            # This is how skorch's EarlyStopping stops. Any other is the user's Ctrl-C.
            stoppers = [c for _, c in self.callbacks_ if isinstance(c, EarlyStopping)]
            if not any(stopper.misses_ >= stopper.patience for stopper in stoppers):
                raise
        self.notify("on_train_end", X=train, y=train.y)

    def _train_epoch(self, data: Labelled) -> None:
        # Each epoch has its own streams, so a resumed run needs no saved generator.
        epoch = len(self.history) - 1
        rng = np.random.default_rng([self.seed, epoch])
        generator = torch.Generator(self.device).manual_seed(int(rng.integers(2**63)))
        order = rng.permutation(len(data))
        groups = cut(order, self.recipe.batch_size)
        if self.recipe.even_batches:
            groups = np.array_split(order, len(groups))
        inputs = data.samples.batches([data.positions[g] for g in groups], self.device, rng)
        parameters = list(self.module_.named_parameters())
        total = torch.zeros((), device=self.device)
        self.module_.train()
        with drawing_from(generator), torch.enable_grad():
            for X, rows in zip(inputs, groups, strict=True):
                y, weight = self._targets(data, rows)
                self.notify("on_batch_begin", batch=(X, y), training=True)
                loss_of = partial(
                    self.target.loss, y=y, weight=weight, smoothing=self.recipe.label_smoothing
                )
                step = Step(loss_of, epoch, self.step / self.total_steps)
                with torch.autocast(self.device.type, torch.bfloat16, self.recipe.bfloat16):
                    loss, outputs = self.module_._training_loss(X, step)
                self.optimizer_.zero_grad()
                loss.backward()
                named = TeeGenerator(iter(parameters))
                self.notify("on_grad_computed", named_parameters=named, batch=(X, y), training=True)
                self.optimizer_.step()
                self.step += 1
                total += loss.detach() * len(rows)
                self._end_batch("train", (X, y), loss.detach(), outputs.detach().float())
        self._end_pass("train", total, len(data), len(groups))

    @torch.no_grad()
    def _validate(self, data: Labelled) -> None:
        self.module_.eval()
        total, kept, start = torch.zeros((), device=self.device), [], 0
        for X, positions in data.samples.in_order(data.positions, self.valid_batch, self.device):
            y, weight = self._targets(data, slice(start, start + len(positions)))
            start += len(positions)
            self.notify("on_batch_begin", batch=(X, y), training=False)
            kept.append(self.module_._outputs(X))
            loss = self.target.loss(kept[-1], y, weight)
            total += loss * len(y)
            self._end_batch("valid", (X, y), loss, kept[-1])
        self.valid_outputs = torch.cat(kept).cpu().numpy()
        self._end_pass("valid", total, len(data), len(kept))

    @property
    def valid_batch(self) -> int:
        # Without gradients, a batch a few times larger takes no more memory.
        return 4 * self.recipe.batch_size

    def _targets(self, data: Labelled, rows: Any) -> tuple[Tensor, Tensor]:
        y, weight = (send(torch.tensor(a[rows]), self.device) for a in (data.y, data.weight))
        return y, weight

    def _end_batch(self, prefix: str, batch: tuple[Any, Tensor], loss: Tensor, out: Tensor) -> None:
        if self.record_batches:
            self.history.record_batch(f"{prefix}_loss", loss.item())
            self.history.record_batch(f"{prefix}_batch_size", len(out))
        self.notify("on_batch_end", batch=batch, training=prefix == "train", loss=loss, y_pred=out)

    def on_batch_begin(self, net: Any, **kwargs: Any) -> None:
        if self.record_batches:
            self.history.new_batch()

    def _end_pass(self, prefix: str, total: Tensor, n_samples: int, n_batches: int) -> None:
        loss, name = total.item() / n_samples, f"{prefix}_loss"
        if not math.isfinite(loss):
            raise ValueError(
                f"The loss became {loss} in epoch {len(self.history)}. The likely cause is a "
                f"learning rate that is too high (lr={self.recipe.lr}), or very large features or "
                "edge weights. Lower lr, or let the encoder scale them: GraphEncoder(scale=True)."
            )
        earlier = [row[name] for row in self.history[:-1]]
        self.history.record(name, loss)
        self.history.record(f"{name}_best", loss < min(earlier, default=math.inf))
        self.history.record(f"{prefix}_batch_count", n_batches)

    # What follows serves skorch's scoring callbacks, which work in the network's own units.

    def __sklearn_tags__(self) -> Any:
        kind = "regressor" if self.target.kind == "numbers" else "classifier"
        return replace(super().__sklearn_tags__(), estimator_type=kind)

    @property
    def classes_(self) -> Any:
        return self._coded_target().public_classes()

    def _coded_target(self) -> Target:
        if self.target.kind == "numbers":
            return replace(self.target, mean=0.0, scale=1.0)
        return replace(self.target, classes=np.arange(len(self.target.classes)))

    def forward_iter(self, X: Labelled, *args: Any, **kwargs: Any) -> Iterator[Tensor]:
        self.module_.eval()
        for inputs, _ in X.samples.in_order(X.positions, self.valid_batch, self.device):
            yield self.module_._outputs(inputs)

    def predict_proba(self, X: Labelled) -> np.ndarray:
        outputs = torch.cat([part.detach().cpu() for part in self.forward_iter(X)])
        return self._coded_target().respond(outputs.numpy())

    def predict(self, X: Labelled) -> np.ndarray:
        return self._coded_target().decide(self.predict_proba(X))
