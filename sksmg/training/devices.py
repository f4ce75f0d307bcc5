"""Choosing a device, and explaining when it runs out of memory."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch


def resolve_device(setting: str | torch.device, *, fall_back: bool = False) -> torch.device:
    """With `fall_back`, a model fitted on a GPU still predicts where there is none."""
    if setting == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(setting)
    except RuntimeError:
        raise ValueError(f"device={setting!r} is unknown. Use 'auto', 'cpu' or 'cuda'.") from None
    if device.type == "cuda" and not torch.cuda.is_available():
        problem = f"device={setting!r}, but torch finds no CUDA device"
        if not fall_back:
            raise ValueError(f"{problem}. Use device='auto' or 'cpu'.")
        warnings.warn(f"{problem}; using the CPU.", stacklevel=2)
        return torch.device("cpu")
    return device


@contextmanager
def naming_batch_size(batch_size: int | str | None) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise torch.OutOfMemoryError(
            f"The device ran out of memory with batch_size={batch_size!r}. "
            "Set a smaller batch_size, or use device='cpu'."
        ) from error
