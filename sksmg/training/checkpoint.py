"""Save the training state after each epoch, and resume from it."""

import json
import os
import uuid
from pathlib import Path
from typing import Any

import torch
from skorch.callbacks import Callback
from skorch.history import History

from sksmg.training import user_callbacks
from sksmg.training.net import Net


class Checkpoint(Callback):
    """The file's name is a fingerprint of the run, so no run can open another's."""

    def __init__(self, path: Path, stateful: list[Any], given: list[Any]) -> None:
        self.path, self.stateful, self.given = path, stateful, given

    def on_train_begin(self, net: Net, **kwargs: Any) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.leftovers = list(self.path.parent.glob(f"{self.path.stem}.*.partial"))
        if not self.path.exists():
            return
        try:
            saved = torch.load(self.path, map_location=net.device, weights_only=True)
        except torch.OutOfMemoryError:
            raise
        except Exception as error:
            message = f"The checkpoint {self.path} is damaged. Delete it to start over."
            raise ValueError(message) from error
        net.module_.load_state_dict(saved["module"])
        net.optimizer_.load_state_dict(saved["optimizer"])
        net.history = History(json.loads(saved["history"]))
        net.stopped = saved["stopped"]
        for callback, state in zip(self.stateful, saved["callbacks"], strict=True):
            callback.state = state
        for callback, state in zip(self.given, saved["given"], strict=True):
            user_callbacks.resume(callback, state)
        for parameter, learns in zip(net.module_.parameters(), saved["learns"], strict=True):
            parameter.requires_grad_(learns)

    def on_epoch_end(self, net: Net, **kwargs: Any) -> None:
        # skorch's own Checkpoint reads the last batch of past epochs, and nothing reads the rest.
        rows = [row | {"batches": row["batches"][-1:]} for row in net.history]
        saved = {
            "module": net.module_.state_dict(),
            # A scheduler may have left a NumPy number as the learning rate.
            "optimizer": user_callbacks.saveable(net.optimizer_.state_dict()),
            "history": json.dumps(rows, default=_plain),
            "stopped": net.stopped,
            "callbacks": [callback.state for callback in self.stateful],
            "given": [user_callbacks.progress(callback) for callback in self.given],
            "learns": [parameter.requires_grad for parameter in net.module_.parameters()],
        }
        # Renamed into place, so that a kill at any point leaves the last whole checkpoint.
        partial = self.path.with_suffix(f".{uuid.uuid4().hex}.partial")
        try:
            with partial.open("wb") as file:
                torch.save(saved, file)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self.path)
        finally:
            partial.unlink(missing_ok=True)

    def on_train_end(self, net: Net, **kwargs: Any) -> None:
        # Only now is it plain that these belong to a killed run, and not to a twin of this one.
        for partial in self.leftovers:
            partial.unlink(missing_ok=True)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)
