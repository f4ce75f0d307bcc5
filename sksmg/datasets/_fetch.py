"""Download a TU data set into a cache."""

from __future__ import annotations

import math
import os
import re
import tempfile
import time
from http.client import HTTPException
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.error import HTTPError
from urllib.request import urlopen

import numpy as np
from sklearn.utils import check_scalar

from sksmg.datasets._tu import load_tu
from sksmg.graphs.limits import check_limit

if TYPE_CHECKING:
    from torch_geometric.data import Data

# A server that sends less than this within the timeout has stalled, even if bytes trickle in.
_PROGRESS_BYTES = 2**16


def fetch_tu(
    name: str,
    *,
    data_home: str | os.PathLike[str] | None = None,
    download_if_missing: bool = True,
    timeout: float = 60.0,
    base_url: str = "https://www.chrsmrrs.com/graphkerneldatasets",
    strict: bool = True,
) -> tuple[list[Data], np.ndarray]:
    """Load a data set of the TU collection, downloading it on first use.

    An archive enters the cache only after it has been read without error.

    Parameters
    ----------
    name : str
        The data set's name, such as ``"MUTAG"``. Case matters.
    data_home : str or path-like, default=None
        The cache folder. By default the environment variable ``SKSMG_DATA_HOME``, or else
        ``~/sksmg_data``.
    download_if_missing : bool, default=True
        If False, raise an `OSError` instead of downloading.
    timeout : float, default=60.0
        Seconds to wait for the server's answer, and then for each further 64 KiB.
    base_url : str, default="https://www.chrsmrrs.com/graphkerneldatasets"
        The HTTP or HTTPS address under which ``<name>.zip`` lies.
    strict : bool, default=True
        As in :func:`load_tu`.

    Returns
    -------
    X : list of torch_geometric.data.Data
        As in :func:`load_tu`.
    y : ndarray of shape (n_graphs,) or (n_graphs, n_targets)
        As in :func:`load_tu`.

    Raises
    ------
    OSError
        If the download fails or times out.
    ValueError
        If the archive is damaged or past a size limit.

    Examples
    --------
    >>> from sksmg.datasets import fetch_tu
    >>> X, y = fetch_tu("MUTAG")  # doctest: +SKIP
    """
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.-]*", name, re.ASCII):
        raise ValueError(
            f"name={name!r} is not a data set's name, such as 'MUTAG'. To read a path, use load_tu."
        )
    if not base_url.startswith(("http://", "https://")):
        raise ValueError(f"base_url={base_url!r} must start with http:// or https://.")
    check_scalar(
        timeout, "timeout", Real, min_val=0, max_val=math.inf, include_boundaries="neither"
    )
    if data_home is None:
        data_home = os.environ.get("SKSMG_DATA_HOME") or "~/sksmg_data"
    cached = Path(data_home).expanduser() / f"{name}.zip"
    if cached.exists():
        try:
            return load_tu(cached, strict=strict)
        except ValueError as error:
            error.add_note(f"To download the data set again, delete {cached}.")
            raise
    if not download_if_missing:
        raise OSError(f"{cached} does not exist, and download_if_missing is False.")

    url = f"{base_url.rstrip('/')}/{name}.zip"
    cached.parent.mkdir(parents=True, exist_ok=True)
    # Beside the cache, so that the rename is atomic and parallel calls never see half a file.
    with tempfile.TemporaryDirectory(prefix=".download-", dir=cached.parent) as folder:
        fresh = Path(folder, cached.name)
        try:
            _download(url, fresh, timeout)
        except (OSError, HTTPException) as error:
            missing = isinstance(error, HTTPError) and error.code == 404
            advice = "Check the name; case matters." if missing else "Nothing was cached."
            timed_out = isinstance(getattr(error, "reason", error), TimeoutError)
            kind = TimeoutError if timed_out else OSError
            raise kind(f"Could not download {url}: {error}. {advice}") from error
        try:
            data_set = load_tu(fresh, strict=strict)
        except ValueError as error:
            error.add_note(f"The archive came from {url} and was not cached.")
            raise
        fresh.replace(cached)
    return data_set


def _download(url: str, path: Path, timeout: float) -> None:
    with urlopen(url, timeout=timeout) as response, path.open("wb") as file:
        promised = response.length or 0
        check_limit("SKSMG_MAX_UNPACKED_BYTES", promised, f"{url} has {promised:,} bytes")
        size, milestone, deadline = 0, _PROGRESS_BYTES, time.monotonic() + timeout
        while chunk := response.read1(_PROGRESS_BYTES):
            size += len(chunk)
            check_limit("SKSMG_MAX_UNPACKED_BYTES", size, f"{url} has at least {size:,} bytes")
            file.write(chunk)
            if size >= milestone:
                milestone, deadline = size + _PROGRESS_BYTES, time.monotonic() + timeout
            elif time.monotonic() > deadline:
                raise TimeoutError(f"it stalled after {size:,} bytes")
        if size < promised:
            raise OSError(f"the connection closed after {size:,} of {promised:,} bytes")
