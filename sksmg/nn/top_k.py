"""Choosing at most k of each node's incoming edges, by score or by a random draw."""

import numpy as np
import torch
from torch import Tensor

from sksmg.graphs.csr import Csr
from sksmg.nn.randomness import uniform_like


def top_k(scores: Tensor, adjacency: Csr, k: int) -> Tensor:
    """A mask of the min(k, length) best entries of each row. Ties go to the earlier entry."""
    if k >= len(scores):
        return torch.ones_like(scores, dtype=torch.bool)
    ptr, row = adjacency.ptr.long(), adjacency.row
    key = _sort_key(scores, row)
    quota = ptr.diff().clamp_(max=k)
    # Each row's k-th key is enough, and sorting without indices is many times faster.
    ordered = torch.from_numpy(np.sort(key.numpy())) if key.is_cpu else key.sort().values
    last = ordered[(ptr[:-1] + quota - 1).clamp_(min=0)].index_select(0, row)
    del ordered
    better, tied = key < last, key == last
    del key, last
    room = quota - _count_before(better)[ptr].diff()
    ties = _count_before(tied)
    return better | (tied & (ties[1:] <= (ties[ptr[:-1]] + room).index_select(0, row)))


def gumbel_like(scores: Tensor) -> Tensor:
    """Noise under which the top k are a draw from softmax(scores) without replacement."""
    return uniform_like(scores).clamp_(min=1e-20).log_().neg_().log_().neg_()


def relaxed_draws(noisy: Tensor, adjacency: Csr, keep: Tensor, k: int, tau: float) -> Tensor:
    """For each kept entry, its softmax at temperature τ over the entries not yet drawn.

    `noisy` is log π plus Gumbel noise, and `keep` its `top_k`. A constant per row cancels, so
    the scores z serve as well as log π. A row of at most k entries has no choice, and gets 1.
    """
    chooses = adjacency.ptr.diff() > k
    contested = chooses.index_select(0, adjacency.row)
    relaxed = torch.ones_like(noisy)
    if not contested.any():
        # Still a function of the scores, so that the scorer always has a gradient, if of zero.
        return (relaxed + 0 * noisy)[keep]
    logits = noisy / tau
    drawn = (keep & contested).nonzero().view(-1, k)
    table, order = logits[drawn].sort(dim=1)  # the last draw first
    never = contested & ~keep
    rest = _row_logsumexp(logits[never], adjacency.row[never].long(), adjacency.n_rows)[chooses]
    remaining = torch.cat([rest.unsqueeze(1), table], dim=1).logcumsumexp(dim=1)[:, 1:]
    return relaxed.index_put((drawn.gather(1, order),), (table - remaining).exp())[keep]


def keep_entries(matrix: Csr, keep: Tensor) -> tuple[Csr, Tensor]:
    """The matrix of the entries in a mask, and their positions in the whole one."""
    positions = keep.nonzero().squeeze(1)
    ptr = torch.searchsorted(positions, matrix.ptr.long()).to(matrix.ptr)
    value = None if matrix.value is None else matrix.value[positions]
    return Csr(ptr, matrix.index[positions], value, matrix.n_columns), positions


def _sort_key(scores: Tensor, row: Tensor) -> Tensor:
    """Integers that ascend by row, and within a row as the scores descend."""
    bits = (0.0 - scores.detach().float()).view(torch.int32)  # the subtraction makes -0 into 0
    # Negative floats sort backwards as integers, until their other 31 bits are flipped.
    return (row.long() << 32).add_(bits ^ ((bits >> 31) & 0x7FFFFFFF))


def _count_before(mask: Tensor) -> Tensor:
    counts = torch.zeros(len(mask) + 1, dtype=torch.int64, device=mask.device)
    torch.cumsum(mask, 0, out=counts[1:])
    return counts


def _row_logsumexp(values: Tensor, row: Tensor, n_rows: int) -> Tensor:
    peak = values.new_zeros(n_rows).scatter_reduce(
        0, row, values.detach(), "amax", include_self=False
    )
    total = values.new_zeros(n_rows).index_add(0, row, (values - peak[row]).exp())
    # A row with any entry totals at least 1, so the floor only guards the empty ones.
    return peak + total.clamp(min=0.5).log()
