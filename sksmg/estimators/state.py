"""An estimator's fitted networks, and the arrays and builtins as which they are saved."""

import os
from abc import ABCMeta, abstractmethod
from dataclasses import asdict
from typing import Any

import numpy as np
import torch

from sksmg.estimators.parameters import SharedParameters
from sksmg.graphs.encoder import GraphEncoder
from sksmg.graphs.saved import SavedState
from sksmg.nn.randomness import drawing_from
from sksmg.nn.step import Network
from sksmg.training.run import Row
from sksmg.training.targets import Target


class FittedState(SavedState, SharedParameters, metaclass=ABCMeta):
    """What `fit` leaves behind. Loading rebuilds the networks from `_settings`."""

    module_: torch.nn.Module
    encoder_: GraphEncoder
    history_: list[Row]
    _settings: dict[str, Any]
    _target: Target

    @abstractmethod
    def _build_network(self, settings: dict[str, Any]) -> Network:
        """A new network. It must depend on `settings` alone, which are all that loading has."""

    def _new_network(self, seed: int) -> Network:
        settings = {name: value for name, value in self._settings.items() if name != "asked"}
        # Weights made in inference mode could never be explained, or trained further.
        with torch.inference_mode(False), drawing_from(torch.Generator().manual_seed(seed)):
            return self._build_network(settings).float()

    def _members(self) -> list[Any]:
        module = self.module_
        return list(module) if isinstance(module, torch.nn.ModuleList) else [module]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "module_")

    def _to_saved(self, attributes: dict[str, Any]) -> dict[str, Any]:
        if "module_" in attributes:
            attributes["module_"] = [as_arrays(member) for member in self._members()]
            attributes["_target"] = asdict(self._target)
            attributes["encoder_"] = self.encoder_.__getstate__()
        if type(self.encoder) is GraphEncoder:
            attributes["_encoder"] = attributes.pop("encoder").__getstate__()
        if isinstance(self.device, torch.device):
            attributes["device"] = str(self.device)
        if isinstance(self.checkpoint, os.PathLike):
            attributes["checkpoint"] = os.fspath(self.checkpoint)
        return attributes

    def _from_saved(self, attributes: dict[str, Any]) -> dict[str, Any]:
        if "_encoder" in attributes:
            attributes["encoder"] = _load_encoder(attributes.pop("_encoder"))
        if "module_" not in attributes:
            return attributes
        self._settings = attributes["_settings"]
        members = [self._new_network(0) for _ in attributes["module_"]]
        for member, arrays in zip(members, attributes["module_"], strict=True):
            member.load_state_dict({name: torch.tensor(a) for name, a in arrays.items()})
        return attributes | {
            "module_": as_module(members),
            "_target": Target(**attributes["_target"]),
            "encoder_": _load_encoder(attributes["encoder_"]),
        }


def as_module(members: list[Network]) -> torch.nn.Module:
    return (members[0] if len(members) == 1 else torch.nn.ModuleList(members)).eval()


def as_arrays(module: torch.nn.Module) -> dict[str, np.ndarray]:
    return {name: value.cpu().numpy().copy() for name, value in module.state_dict().items()}


def _load_encoder(state: dict[str, Any]) -> GraphEncoder:
    encoder = GraphEncoder()
    encoder.__setstate__(state)
    return encoder
