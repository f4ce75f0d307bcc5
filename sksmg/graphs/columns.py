"""Turn one attribute's raw values into numbers: scale the numbers, one-hot the categories.

What is learned is a dictionary of arrays and builtins, which goes into saved models as it is.
"""

from typing import Any, Literal, TypeAlias

import numpy as np
from scipy import sparse

from sksmg.graphs.forms.values import category_text
from sksmg.graphs.packed import Index, Values, owners

Code: TypeAlias = dict[str, Any]
Kind: TypeAlias = Literal["numbers", "categories"] | None

# An integer column with more distinct values than this holds counts, not codes.
MAX_CODES = 128
# From this width on, a matrix may be a bag of words: its zeros are left implicit.
WIDE = 64
# A column is heavy-tailed if a value lies this many typical deviations from the median.
HEAVY_TAIL = 30
# Relative differences below this are float32's rounding, which scaling must not blow up.
ROUNDING = 1e-6


def learn_code(values: Values, kind: Kind, scale: bool, most: int | None = None) -> Code:
    """Decide how to encode each column. Without `kind`, the type of the values decides.

    With `most`, each column keeps only that many of its categories, the commonest.
    """
    width = values.shape[1]
    code: Code = {"width": width}
    is_number = np.full(width, kind == "numbers" or (kind is None and values.dtype.kind == "f"))
    if not is_number.all():
        _, column, value = _entries(values)
        levels, rank = np.unique(value, return_inverse=True)
        keys, counts = np.unique(column.astype(np.int64) * len(levels) + rank, return_counts=True)
        column, rank = np.divmod(keys, max(len(levels), 1))
        if kind is None and values.dtype.kind in "iu":
            is_number = np.bincount(column, minlength=width) > MAX_CODES
        kept = ~is_number[column]
        if most is not None:
            place = np.arange(len(keys)) - np.searchsorted(column, column)
            kept[np.lexsort((-counts, column))[place >= most]] = False
        # Only the levels in use are saved: a column of counts or of names can have millions.
        used, rank = np.unique(rank[kept], return_inverse=True)
        code |= {"levels": levels[used], "keys": column[kept] * len(used) + rank}
    if is_number.any():
        code["numbers"] = np.flatnonzero(is_number)
        code |= _learn_scale(_numbers(values, code), scale)
    return code


def apply_code(values: Values, code: Code) -> list[tuple[Values, np.ndarray]]:
    """Blocks of encoded columns, each with a mask of the columns that hold only 0 and 1.

    Whether a block is sparse depends on `code` alone. An unknown category is all zeros.
    """
    blocks: list[tuple[Values, np.ndarray]] = []
    if "numbers" in code:
        blocks.append((_apply_scale(_numbers(values, code), code), code["binary"]))
    if len(code.get("keys", ())):
        row, column, value = _entries(values)
        rank, known = look_up(*_comparable(code["levels"], value))
        position, seen = look_up(code["keys"], column.astype(np.int64) * len(code["levels"]) + rank)
        found = known & seen
        block = one_hot(row[found], position[found], (values.shape[0], len(code["keys"])))
        blocks.append((block, np.ones(block.shape[1], dtype=bool)))
    return blocks


def holds_text(code: Code) -> bool:
    return "levels" in code and code["levels"].dtype.kind == "U"


def look_up(vocabulary: np.ndarray, values: np.ndarray) -> tuple[Index, np.ndarray]:
    """Each value's position in a sorted vocabulary, and whether it is really there."""
    if not len(vocabulary):
        return np.zeros(len(values), dtype=np.intp), np.zeros(len(values), dtype=bool)
    position = np.minimum(np.searchsorted(vocabulary, values), len(vocabulary) - 1)
    return position, vocabulary[position] == values


def one_hot(row: Index, column: Index, shape: tuple[int, int]) -> Values:
    if shape[1] > 2 * WIDE:
        return sparse.csr_array((np.ones(len(row), dtype=np.float32), (row, column)), shape=shape)
    block = np.zeros(shape, dtype=np.float32)
    block[row, column] = 1
    return block


def densify(values: Values) -> np.ndarray:
    return values if isinstance(values, np.ndarray) else values.toarray()


def as_text(numbers: np.ndarray) -> np.ndarray:
    """The categories that these numbers stand for, spelled as the conversion spells them."""
    distinct, rank = np.unique(numbers, return_inverse=True)
    return np.array([category_text(number) for number in distinct], dtype=str)[rank]


def _entries(values: Values) -> tuple[Index, Index, np.ndarray]:
    n, width = values.shape
    if width < WIDE or values.dtype.kind == "U":
        return np.repeat(np.arange(n), width), np.tile(np.arange(width), n), densify(values).ravel()
    matrix = sparse.csr_array(values)
    stored = matrix.data != 0
    return owners(matrix.indptr)[stored], matrix.indices[stored], matrix.data[stored]


def _comparable(levels: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One string among a column's labels makes strings of them all: 6 must still match "6"."""
    if (levels.dtype.kind == "U") == (values.dtype.kind == "U"):
        return levels, values
    if levels.dtype.kind == "U":
        return levels, as_text(values)
    distinct, rank = np.unique(values, return_inverse=True)
    number_of = dict(zip(as_text(levels), levels, strict=True))
    return levels, np.array([number_of.get(text, np.nan) for text in distinct])[rank]


def _numbers(values: Values, code: Code) -> Values:
    if len(code["numbers"]) < code["width"]:
        values = values[:, code["numbers"]]
    return values.astype(np.float32, copy=False)


def _learn_scale(values: Values, scale: bool) -> Code:
    n, width = values.shape
    filled = np.count_nonzero(values) if isinstance(values, np.ndarray) else values.count_nonzero()
    if width >= WIDE and filled < 0.1 * n * width:
        # Centring would fill the matrix, so all columns share one factor.
        matrix = sparse.csr_array(values)
        data = matrix.data[matrix.data != 0].astype(np.float64)
        binary = np.ones(width, dtype=bool)
        binary[matrix.indices[(matrix.data != 0) & (matrix.data != 1)]] = False
        size = np.sqrt(np.mean(data**2)) if scale and len(data) else 1.0
        return {"binary": binary, "factor": float(1 / size)}
    columns = densify(values)
    binary = ((columns == 0) | (columns == 1)).all(axis=0)
    centre, knee, mean, spread = np.zeros(width), np.zeros(width), np.zeros(width), np.ones(width)
    for j in np.flatnonzero(~binary & scale):
        column = columns[:, j].astype(np.float64)
        centre[j] = np.median(column)
        column -= centre[j]
        deviations = np.abs(column)
        deviations = deviations[deviations > ROUNDING * abs(centre[j])]
        if not len(deviations):
            spread[j] = max(abs(centre[j]), 1)
            continue
        if deviations.max() > HEAVY_TAIL * (typical := np.median(deviations)):
            knee[j] = 3 * typical
            column, typical = np.arcsinh(column / knee[j]), 1 / 3
        # A column that is rarely set has a tiny deviation, which would make its values huge.
        mean[j], spread[j] = column.mean(), max(column.std(), typical / 5)
    return {"binary": binary, "centre": centre, "knee": knee, "mean": mean, "spread": spread}


def _apply_scale(values: Values, code: Code) -> Values:
    if "factor" in code:
        matrix = sparse.csr_array(values)
        return matrix if code["factor"] == 1 else matrix * np.float32(code["factor"])
    columns = densify(values) - code["centre"].astype(np.float32)
    if (heavy := code["knee"] > 0).any():
        columns[:, heavy] = np.arcsinh(columns[:, heavy] / code["knee"][heavy])
    columns -= code["mean"].astype(np.float32)
    columns /= code["spread"].astype(np.float32)
    return columns
