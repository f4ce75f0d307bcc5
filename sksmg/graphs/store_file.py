"""The file under a `GraphStore`: aligned arrays, then their description, then a checksum."""

from __future__ import annotations

import hashlib
import json
import math
import mmap
import os
import struct
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

FORMAT = 1
MAGIC = b"SKSMGSTO"
_HEAD = struct.Struct("<8sI")  # magic, format
_TAIL = struct.Struct("<Q8s")  # length of the description, magic; the SHA-256 follows
_DIGEST_SIZE = 32
_ALIGNMENT = 64


class ArrayWriter:
    """Appends arrays to a store file, piece by piece."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._hash = hashlib.sha256()
        self._arrays: dict[str, dict[str, Any]] = {}
        self._put(_HEAD.pack(MAGIC, FORMAT))

    def _put(self, data: bytes) -> None:
        self._hash.update(data)
        self._file.write(data)

    def add(self, name: str, dtype: Any, pieces: Iterable[np.ndarray]) -> None:
        """Write one array, given as consecutive blocks of its rows."""
        dtype = np.dtype(dtype).newbyteorder("<")
        self._put(bytes(-self._file.tell() % _ALIGNMENT))
        offset, shape = self._file.tell(), [0]
        for piece in pieces:
            self._put(piece.astype(dtype, copy=False).tobytes())
            shape = [shape[0] + len(piece), *piece.shape[1:]]
        self._arrays[name] = {"dtype": dtype.str, "shape": shape, "offset": offset}

    def finish(self, description: dict[str, Any]) -> None:
        text = json.dumps(description | {"arrays": self._arrays}).encode()
        self._put(text + _TAIL.pack(len(text), MAGIC))
        self._file.write(self._hash.digest())


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` only once all of it is on disk."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def check_replaceable(path: Path) -> None:
    """Refuse to write over anything but an older store or an empty file."""
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder, but a store is one file. Name the file.")
    if path.exists():
        with path.open("rb") as file:
            if not MAGIC.startswith(file.read(len(MAGIC))):
                raise FileExistsError(f"{path} exists and is no graph store. Choose another path.")


def damaged(path: Path, cause: str) -> ValueError:
    return ValueError(f"The graph store {path} is damaged: {cause}. Write or copy it again.")


@dataclass(frozen=True, slots=True)
class StoreFile:
    """A store's description, and its arrays as read-only views of the mapped file."""

    path: Path
    digest: bytes
    description: dict[str, Any]
    arrays: dict[str, np.ndarray]


def open_file(path: Path, verify: bool) -> StoreFile:
    """Map a store file. `verify` reads all of it once, to compare its checksum."""
    with path.open("rb") as file:
        head = file.read(_HEAD.size)
        if not head.startswith(MAGIC):
            raise ValueError(f"{path} is not a graph store. GraphStore.write makes one.")
        end = os.fstat(file.fileno()).st_size - _DIGEST_SIZE - _TAIL.size
        if len(head) < _HEAD.size:
            raise damaged(path, "it is cut short")
        _, version = _HEAD.unpack(head)
        if version > FORMAT:
            raise ValueError(
                f"The graph store {path} has the newer format {version}, but this version of "
                f"sksmg reads format {FORMAT}. Upgrade sksmg."
            )
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        length, magic = _TAIL.unpack_from(data, end) if end >= _HEAD.size else (0, b"")
        if magic != MAGIC or length > end:
            raise damaged(path, "it is cut short, or its end was changed")
        digest = data[-_DIGEST_SIZE:]
        if verify and _checksum(file, end + _TAIL.size) != digest:
            raise damaged(path, "its checksum does not match its contents")
    try:
        description = json.loads(data[end - length : end])
        arrays = {name: _view(data, **spec) for name, spec in description["arrays"].items()}
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        raise damaged(path, f"its description cannot be read ({error})") from None
    return StoreFile(path, digest, description, arrays)


def _checksum(file: BinaryIO, size: int) -> bytes:
    # Read rather than mapped, so that the pages do not count as this process's memory.
    checksum = hashlib.sha256()
    file.seek(0)
    while block := file.read(min(size - file.tell(), 2**20)):
        checksum.update(block)
    return checksum.digest()


def _view(data: mmap.mmap, dtype: str, shape: list[int], offset: int) -> np.ndarray:
    return np.frombuffer(data, np.dtype(dtype), math.prod(shape), offset).reshape(shape)
