"""The linear embedding h⁰ of the node features, which a first layer can fold into its own."""

import math
from dataclasses import dataclass
from typing import TypeAlias

import torch
from torch import Tensor, nn
from torch.nn import functional

from sksmg.graphs.batch import Features
from sksmg.graphs.csr import Csr
from sksmg.nn.randomness import current_generator
from sksmg.nn.sparse import lift, sparse_matmul


def project(x: Tensor | Features, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ weight + bias`, for a weight of shape (in, out) and features that may be sparse."""
    if isinstance(x, Tensor):
        return functional.linear(x, weight.t(), bias)
    if x.sparse is None:
        return project(x.dense, weight, bias)
    if not x.dense.shape[1]:
        wide = sparse_matmul(x.sparse, weight)
        return wide if bias is None else wide + bias
    narrow, wide = weight.split([x.dense.shape[1], x.sparse.n_columns])
    return project(x.dense, narrow, bias) + sparse_matmul(x.sparse, wide)


@dataclass(frozen=True, slots=True)
class Embedded:
    """`x @ weight + bias`, not yet multiplied out."""

    x: Tensor | Features
    weight: Tensor
    bias: Tensor


@dataclass(frozen=True, slots=True)
class Lifted:
    """`lift(h, own)`, not yet spread over the more numerous rows."""

    h: Tensor | Embedded
    own: Csr | None


Deferred: TypeAlias = Embedded | Lifted


def linear(h: Tensor | Deferred, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`torch.nn.functional.linear`, applied to a deferred h where that is the least work."""
    if isinstance(h, Tensor):
        return functional.linear(h, weight, bias)
    if isinstance(h, Lifted):
        return lift(linear(h.h, weight, bias), h.own)
    folded = functional.linear(h.weight, weight), functional.linear(h.bias, weight, bias)
    return project(h.x, *folded)


def linear_of_pair(a: Tensor, b: Tensor, layer: nn.Linear) -> Tensor:
    """`layer([a ‖ b])`, without the copy that joining them would take."""
    for_a, for_b = layer.weight.chunk(2, dim=1)
    total = functional.linear(a, for_a, layer.bias)
    # Autocast leaves in-place products to us.
    return total.addmm_(b.to(total.dtype), for_b.t().to(total.dtype))


class Embedding(nn.Module):
    """h⁰ = x @ weight + bias. A row of `weight` is one feature's vector."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(in_channels, out_channels))
        self.bias = nn.Parameter(torch.empty(out_channels))
        bound = 1 / math.sqrt(in_channels)
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -bound, bound, generator=current_generator())

    def forward(self, x: Tensor | Features) -> Tensor:
        return project(x, self.weight, self.bias)

    def folded(self, x: Tensor | Features) -> Tensor | Embedded:
        """h⁰, left unmultiplied where folding it into the next products is less work."""
        in_channels, out_channels = self.weight.shape
        dense = x if isinstance(x, Tensor) else x.dense
        if dense.shape[1] < out_channels and 2 * in_channels < len(x):
            return Embedded(x, self.weight, self.bias)
        return self(x)
