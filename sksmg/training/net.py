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
from skorch.callbacks import EarlyStopping, EpochTimer, PrintLog
from skorch.dataset import Dataset
from skorch.utils import TeeGenerator
from torch import Tensor

from sksmg.graphs.batch import send
from sksmg.nn.randomness import drawing_from
from sksmg.nn.step import Network, Step
from sksmg.training.recipe import Labelled, Recipe
from sksmg.training.samples import cut
from sksmg.training.targets import Target
from sksmg.training.user_callbacks import unnamed


class Shown(Dataset):
    """Labelled samples as skorch's callbacks expect them: a length, an `X` and the user's `y`."""

    def __init__(self, data: Labelled, target: Target) -> None:
        self.X, self.y = data, target.decode(data.y, data.weight > 0)

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, rows: Any) -> tuple[Labelled, np.ndarray]:
        return self.X.take(np.atleast_1d(rows)), self.y[rows]


class Net(NeuralNet):
    """Callbacks see batches as `(inputs, y)`, with y an array in the user's labels or units."""

    history: Any

    def __init__(
        self,
        module: Network,
        target: Target,
        recipe: Recipe,
        seed: int,
        callbacks: list[Any],
        device: torch.device,
        record_batches: bool,
        verbose: bool,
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
            # Whoever passes a PrintLog wants it to print.
            verbose=int(verbose or any(isinstance(c, PrintLog) for c in unnamed(callbacks))),
        )
        self.target, self.recipe, self.seed = target, recipe, seed
        # Reading each batch's loss makes the host wait, so it is done only for users' callbacks.
        self.record_batches = record_batches
        self.step, self.total_steps, self.stopped, self.best_epoch = 0, 1, False, 0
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
        training = Shown(train, self.target)
        validation = None if valid is None else Shown(valid, self.target)
        data = {"dataset_train": training, "dataset_valid": validation}
        stoppers = [c for _, c in self.callbacks_ if isinstance(c, EarlyStopping)]
        self.notify("on_train_begin", X=train, y=training.y)
        try:
            while len(self.history) < self.max_epochs and not self.stopped:
                self.step = steps_per_epoch * len(self.history)
                self.notify("on_epoch_begin", **data)
                self._train_epoch(train, training.y)
                if validation is not None:
                    self._validate(validation.X, validation.y)
                self.notify("on_epoch_end", **data)
        except KeyboardInterrupt:
            # This is how skorch's EarlyStopping stops. Any other is the user's Ctrl-C.
            if not any(stopper.misses_ >= stopper.patience for stopper in stoppers):
                raise
        self.best_epoch = trained = len(self.history)
        self.notify("on_train_end", X=train, y=training.y)
        # skorch's callbacks that load earlier weights have had the last word.
        if len(self.history) < trained:
            self.best_epoch = len(self.history)
        for stopper in stoppers:
            if stopper.load_best and 0 < stopper.best_epoch_ < trained:
                self.best_epoch = stopper.best_epoch_

    def _train_epoch(self, data: Labelled, shown: np.ndarray) -> None:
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
                batch = X, shown[rows]
                self.notify("on_batch_begin", batch=batch, training=True)
                loss_of = partial(
                    self.target.loss, y=y, weight=weight, smoothing=self.recipe.label_smoothing
                )
                step = Step(loss_of, epoch, self.step / self.total_steps)
                with torch.autocast(self.device.type, torch.bfloat16, self.recipe.bfloat16):
                    loss, outputs = self.module_._training_loss(X, step)
                self.optimizer_.zero_grad()
                loss.backward()
                named = TeeGenerator(iter(parameters))
                self.notify("on_grad_computed", named_parameters=named, batch=batch, training=True)
                self.optimizer_.step()
                self.step += 1
                total += loss.detach() * len(rows)
                self._end_batch("train", batch, loss.detach(), outputs.detach().float())
        self._end_pass("train", total, len(data), len(groups))

    @torch.no_grad()
    def _validate(self, data: Labelled, shown: np.ndarray) -> None:
        self.module_.eval()
        total, kept, start = torch.zeros((), device=self.device), [], 0
        for X, positions in data.samples.in_order(data.positions, self.valid_batch, self.device):
            rows = slice(start, start + len(positions))
            y, weight = self._targets(data, rows)
            batch, start = (X, shown[rows]), rows.stop
            self.notify("on_batch_begin", batch=batch, training=False)
            kept.append(self.module_._outputs(X))
            loss = self.target.loss(kept[-1], y, weight)
            total += loss * len(y)
            self._end_batch("valid", batch, loss, kept[-1])
        self.valid_outputs = torch.cat(kept).cpu().numpy()
        self._end_pass("valid", total, len(data), len(kept))

    @property
    def valid_batch(self) -> int:
        # Without gradients, a batch a few times larger takes no more memory.
        return 4 * self.recipe.batch_size

    def _targets(self, data: Labelled, rows: Any) -> tuple[Tensor, Tensor]:
        y, weight = (send(torch.tensor(a[rows]), self.device) for a in (data.y, data.weight))
        return y, weight

    def _end_batch(self, prefix: str, batch: tuple[Any, Any], loss: Tensor, out: Tensor) -> None:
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

    # What follows serves skorch's scoring callbacks.

    def __sklearn_tags__(self) -> Any:
        kind = "regressor" if self.target.kind == "numbers" else "classifier"
        return replace(super().__sklearn_tags__(), estimator_type=kind)

    @property
    def classes_(self) -> Any:
        return self.target.public_classes()

    @torch.no_grad()
    def forward_iter(self, X: Any, *args: Any, **kwargs: Any) -> Iterator[Tensor]:
        """`X` is a data set that a callback was given, its `X`, or the inputs of one batch."""
        X = X.X if isinstance(X, Shown) else X
        batches: Any = [X]
        if isinstance(X, Labelled):
            in_order = X.samples.in_order(X.positions, self.valid_batch, self.device)
            batches = (inputs for inputs, _ in in_order)
        training = self.module_.training
        self.module_.eval()
        yield from map(self.module_._outputs, batches)
        self.module_.train(training)

    def predict_proba(self, X: Any) -> np.ndarray:
        outputs = torch.cat([part.detach().cpu() for part in self.forward_iter(X)])
        return self.target.respond(outputs.numpy())

    def predict(self, X: Any) -> np.ndarray:
        return self.target.decide(self.predict_proba(X))
