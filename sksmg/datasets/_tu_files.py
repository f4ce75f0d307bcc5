"""Find the files of a TU data set in a folder or a zip archive. Nothing is ever extracted."""

from __future__ import annotations

import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from sksmg.graphs.limits import check_limit

_FILE_NAME = re.compile(
    r"(?P<prefix>(?:.*/)?[^./][^/]*)_"
    r"(?P<part>A|graph_indicator|edge_gt|(?:graph|node|edge)_(?:labels|attributes))\.(?:txt|csv)",
    re.IGNORECASE,
)
# zipfile has no single exception for a damaged archive.
_READ_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)
_BLOCK_CHARS = 2**20
_MAX_LINE_CHARS = 2**24


@dataclass(frozen=True, slots=True)
class TextFile:
    name: str
    size: int
    open: Callable[[], Any]

    def error(self, line: int, problem: str) -> ValueError:
        return ValueError(f"{self.name}, line {line}: {problem}")

    def blocks(self) -> Iterator[tuple[int, str]]:
        """The text in blocks of whole lines, each with the number of its first line."""
        line = 1
        with self.open() as stream:
            try:
                # Excel's "Unicode text" and PowerShell's redirection write UTF-16.
                wide = stream.peek(2)[:2] in (b"\xff\xfe", b"\xfe\xff")
                text = io.TextIOWrapper(stream, "utf-16" if wide else "utf-8-sig", "replace")
                while block := text.read(_BLOCK_CHARS):
                    rest = text.readline(_MAX_LINE_CHARS)
                    if len(rest) == _MAX_LINE_CHARS:
                        line += block.count("\n")
                        raise ValueError(f"the line is longer than {_MAX_LINE_CHARS:,} characters")
                    block += rest
                    yield line, block
                    line += block.count("\n")
            except _READ_ERRORS as error:
                raise self.error(line, f"cannot be read from here on ({error!r}).") from error


@contextmanager
def open_data_set(path: Path) -> Iterator[dict[str, TextFile]]:
    """The data set's files by part: "a", "graph_indicator", "node_labels" and so on."""
    with ExitStack() as stack:
        if path.is_dir():
            listing = _list_folder(path)
        else:
            listing = _list_archive(path, stack.enter_context(path.open("rb")))
        files = _select(path, listing)
        size = sum(file.size for file in files.values())
        check_limit("SKSMG_MAX_UNPACKED_BYTES", size, f"{path} holds {size:,} bytes unpacked")
        yield files


def _list_folder(folder: Path) -> list[TextFile]:
    # An unpacked archive adds one level of folders, and PyG's "raw" folder another.
    for pattern in ("*", "*/*", "*/*/*"):
        paths = [p for p in folder.glob(pattern) if _FILE_NAME.fullmatch(p.name) and p.is_file()]
        if paths:
            break
    return [TextFile(p.as_posix(), p.stat().st_size, partial(p.open, "rb")) for p in paths]


def _list_archive(path: Path, stream: Any) -> list[TextFile]:
    try:
        archive = zipfile.ZipFile(stream)
        for member in archive.infolist():
            # The index has no checksum, and damage to it could hide an optional file. Opening
            # a member compares its name with the copy beside its data.
            archive.open(member).close()
            if b"PK\x01\x02" in member.extra + member.comment:
                raise zipfile.BadZipFile("entries of its index overlap")
            # zipfile inflates the other methods without a bound, whatever size they declare.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise NotImplementedError(f"{member.filename} is not compressed with deflate")
    except _READ_ERRORS as error:
        raise ValueError(
            f"{path} cannot be read as a zip archive ({error}). Download it again, "
            "or pass the folder that holds the unpacked files."
        ) from error
    return [
        TextFile(f"{path}/{m.filename}".replace("\\", "/"), m.file_size, partial(archive.open, m))
        for m in archive.infolist()
    ]


def _select(path: Path, listing: list[TextFile]) -> dict[str, TextFile]:
    matches = [(match, file) for file in listing if (match := _FILE_NAME.fullmatch(file.name))]
    prefixes = sorted({m["prefix"] for m, _ in matches if m["part"].lower() == "a"})
    if not prefixes:
        raise ValueError(f"{path} holds no TU data set: there is no file named <NAME>_A.txt.")
    if len(prefixes) > 1:
        raise ValueError(
            f"{path} holds {len(prefixes)} TU data sets, among them {prefixes[0]} and "
            f"{prefixes[1]}. Pass a folder that holds only one."
        )
    (prefix,) = prefixes
    files: dict[str, TextFile] = {}
    for match, file in matches:
        if match["prefix"].lower() == prefix.lower():
            first = files.setdefault(match["part"].lower(), file)
            if first is not file:
                raise ValueError(f"{first.name} and {file.name} are the same table. Remove one.")
    if "graph_indicator" not in files:
        raise ValueError(f"{prefix}_graph_indicator.txt is missing.")
    if "graph_labels" not in files and "graph_attributes" not in files:
        raise ValueError(
            f"{prefix}_graph_labels.txt is missing, and there is no _graph_attributes.txt either."
        )
    return files
