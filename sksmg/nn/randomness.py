"""Layers that draw from a private generator, so that fits in threads never share random state.

Outside a `drawing_from` block they use torch's global generator, like any other layer.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor, nn

_generator: ContextVar[torch.Generator | None] = ContextVar("generator", default=None)


@contextmanager
def drawing_from(generator: torch.Generator) -> Iterator[None]:
    token = _generator.set(generator)
    try:
        yield
    finally:
        _generator.reset(token)


def current_generator() -> torch.Generator | None:
    return _generator.get()


def uniform_like(x: Tensor) -> Tensor:
    return torch.rand(x.shape, generator=_generator.get(), dtype=torch.float32, device=x.device)


def dropout(x: Tensor, p: float, training: bool) -> Tensor:
    if not training or p == 0:
        return x
    return x * ((uniform_like(x) >= p).to(x.dtype) / (1 - p))


class Linear(nn.Linear):
    """`torch.nn.Linear`, with the same distribution of initial weights."""

    def reset_parameters(self) -> None:
        bound = 1 / math.sqrt(max(self.in_features, 1))
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -bound, bound, generator=_generator.get())


class Dropout(nn.Dropout):
    def forward(self, x: Tensor) -> Tensor:
        return dropout(x, self.p, self.training)
