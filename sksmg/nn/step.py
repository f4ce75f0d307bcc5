"""What the trainer and a network agree on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn


@dataclass(frozen=True, slots=True)
class Step:
    """One training step. `loss` gives the mean weighted loss of outputs for its samples."""

    loss: Callable[[Tensor], Tensor]
    epoch: int  # from 0
    progress: float  # the share of all steps already taken


class Network(nn.Module):
    """A module that the estimators can train."""

    def _outputs(self, batch: Any) -> Tensor:
        """Logits or scaled numbers, of shape (samples, outputs)."""
        raise NotImplementedError

    def _training_loss(self, batch: Any, step: Step) -> tuple[Tensor, Tensor]:
        """The loss to minimise, with any penalties of the network's own, and the outputs."""
        outputs = self._outputs(batch)
        return step.loss(outputs), outputs

    def _parameter_groups(self) -> list[dict[str, Any]]:
        """For the optimiser. Biases and the gains of normalisation do not decay."""
        return [
            {"params": [p for p in self.parameters() if p.dim() > 1]},
            {"params": [p for p in self.parameters() if p.dim() <= 1], "weight_decay": 0.0},
        ]
