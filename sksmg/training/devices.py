"""Choosing a device, and explaining when it runs out of memory."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch


def resolve_device(setting: str | torch.device, *, fall_back: bool = False) -> torch.device:
    """With `fall_back`, a model fitted on a GPU still predicts where there is none."""
    if setting == "auto":
        setting = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(setting)
    except RuntimeError:
        raise ValueError(f"device={setting!r} is unknown. Use 'auto', 'cpu' or 'cuda'.") from None
    if device.type != "cuda":
        return device
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if (device.index or 0) < count:
        # With its index, the device compares equal to that of the tensors on it.
        return torch.device("cuda", torch.cuda.current_device()) if device.index is None else device
    found = f"only {count} CUDA device{'s' * (count > 1)}" if count else "no CUDA device"
    problem = f"device={setting!r}, but torch finds {found}"
    if not fall_back:
        raise ValueError(f"{problem}. Use device='auto' or 'cpu'.")
    warnings.warn(f"{problem}; using the CPU.", stacklevel=2)
    return torch.device("cpu")


@contextmanager
def naming_batch_size(batch_size: int | str | None) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise torch.OutOfMemoryError(
            f"The device ran out of memory with batch_size={batch_size!r}. "
            "Set a smaller batch_size, or use device='cpu'."
        ) from error
    except RuntimeError as error:
        # On a CPU, torch has no exception type for this.
        if "DefaultCPUAllocator" not in str(error):
            raise
        raise MemoryError(
            f"The machine ran out of memory with batch_size={batch_size!r}. "
            "Set a smaller batch_size."
        ) from error
