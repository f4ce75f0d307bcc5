"""Read a text file of numbers, so that every complaint can name its line."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from sksmg.datasets._tu_files import TextFile
from sksmg.graphs.limits import check_limit

_PADDING = " \t\xa0,;\x1a"
_BLANK = _PADDING + '"\n'
_QUOTED_CELL = re.compile(r'(?<![^,;\s])"([^",]*)"(?![^,;\s])')
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+(?:[eE][-+]?\d+)?")


@dataclass(frozen=True, slots=True)
class Table:
    """A file's (rows, width) values. Blank lines are not rows."""

    file: TextFile
    values: np.ndarray

    def __len__(self) -> int:
        return len(self.values)

    def error(self, row: int, problem: str) -> ValueError:
        """An error at `row`, or just after the last row if there is no such row."""
        # Reading the file again is cheaper than keeping a line number for every row.
        line = 0
        for first_line, block in self.file.blocks():
            for line, _ in _rows(first_line, block):
                if row == 0:
                    return self.file.error(line, problem)
                row -= 1
        return self.file.error(line + 1, problem)

    def refuse(self, bad: np.ndarray, problem: Callable[[float], str]) -> None:
        """Raise at the first cell where `bad` is set; `problem` describes its value."""
        if bad.any():
            row, column = divmod(int(bad.argmax()), bad.shape[1])
            raise self.error(row, problem(self.values[row, column].item()))

    def as_integers(self) -> Table:
        if self.values.dtype.kind == "f":
            self.refuse(~is_whole(self.values), lambda value: f"{value} is not an integer.")
        return Table(self.file, self.values.astype(np.int64, copy=False))

    def as_float32(self) -> Table:
        finite = np.abs(self.values) <= np.finfo(np.float32).max
        self.refuse(~finite, lambda value: f"{value} is not a finite float32 number.")
        return Table(self.file, self.values.astype(np.float32))


def is_whole(values: np.ndarray) -> np.ndarray:
    return (np.abs(values) < 2**53) & (np.trunc(values) == values)


def find_delimiter(file: TextFile, usual: str | None = ",") -> str | None:
    """What separates the first row's numbers; None is white space.

    A row such as "1,5" is two numbers or one, so the `usual` delimiter decides.
    """
    row = next((row for block in file.blocks() for _, row in _rows(*block)), "").strip()
    if re.fullmatch(r"[^,;\s]*", row) or _DECIMAL_COMMA.fullmatch(row.strip('"')):
        return usual
    return next((mark for mark in ";," if mark in row), None)


def read_table(
    file: TextFile, limit: str, width: int | None = None, usual_delimiter: str | None = ","
) -> Table:
    """Values are int64 if all are written as integers, and float64 otherwise.

    `limit` names the size limit on rows. Without `width`, the first row sets it.
    """
    parts, n_rows, delimiter = [], 0, find_delimiter(file, usual_delimiter)
    # A file of known width holds ids, so none of its commas is a decimal mark.
    ids = width is not None
    for first_line, block in file.blocks():
        if not block.strip(_BLANK):
            continue
        values = _parse(block, delimiter)
        if values is None or values.shape[1] != (width or values.shape[1]):
            rows = [(n, _tidy(row, delimiter, ids)) for n, row in _rows(first_line, block)]
            values = _parse_rows(file, rows, delimiter, width)
        parts.append(values)
        width = values.shape[1]
        n_rows += len(values)
        check_limit(limit, n_rows, f"{file.name} has at least {n_rows:,} rows")
    return Table(file, np.concatenate(parts) if parts else np.empty((0, width or 1), np.int64))


def _rows(first_line: int, block: str) -> Iterator[tuple[int, str]]:
    lines = enumerate(block.split("\n"), first_line)
    return ((number, line) for number, line in lines if line.strip(_BLANK))


def _parse(text: str, delimiter: str | None) -> np.ndarray | None:
    # Decided beforehand, because NumPy before 2.3 truncates a float that it reads as an integer.
    floats = any(mark in text for mark in ".eEnN")
    if not text.strip():
        return None
    for dtype in (np.float64,) if floats else (np.int64, np.float64):
        try:
            return np.loadtxt(text.split("\n"), dtype, comments=None, delimiter=delimiter, ndmin=2)
        except ValueError:
            continue
    return None


def _tidy(row: str, delimiter: str | None, ids: bool) -> str:
    """Undo what a spreadsheet adds: empty last cells, quotes and decimal commas."""
    row = row.rstrip(_PADDING).lstrip()
    if delimiter == ";":
        row = row.replace(",", ".")
    if '"' not in row:
        return row
    # A spreadsheet that took the whole row for one cell quotes it whole. "1,5" could as well be
    # one number, so it keeps its quotes and is refused.
    inner = row[1:-1]
    if row == f'"{inner}"' and '"' not in inner and (ids or not _DECIMAL_COMMA.fullmatch(inner)):
        return inner if inner.strip() else row
    return _QUOTED_CELL.sub(r"\1", row)


def _parse_rows(
    file: TextFile, rows: list[tuple[int, str]], delimiter: str | None, width: int | None
) -> np.ndarray:
    """Parse numbered rows, bisecting to the first bad one if there is any."""
    values = _parse("\n".join(row for _, row in rows), delimiter)
    if values is not None and values.shape == (len(rows), width or values.shape[1]):
        return values
    if len(rows) > 1:
        head = _parse_rows(file, rows[: len(rows) // 2], delimiter, width)
        tail = _parse_rows(file, rows[len(rows) // 2 :], delimiter, head.shape[1])
        return np.concatenate([head, tail])
    line, row = rows[0]
    expected = {None: "numbers", 1: "one number"}.get(width, f"{width} numbers")
    shown = row if len(row) <= 60 else f"{row[:60]}..."
    raise file.error(
        line,
        f"expected {expected}, found {shown!r}. A TU file has no header, commas between its "
        "numbers and '.' as the decimal mark.",
    )
