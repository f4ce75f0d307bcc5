"""A sparse matrix as plain tensors: adjacencies, sparse features and pooling all use it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch
from scipy import sparse
from torch import Tensor


@dataclass(slots=True, eq=False)
class Csr:
    """Row r holds the columns `index[ptr[r]:ptr[r + 1]]`. Entries may repeat.

    As an adjacency, a row is an edge's target and a column its source. `ptr` and `index` share
    one integer type. Without `value`, every entry is 1.
    """

    ptr: Tensor
    index: Tensor
    value: Tensor | None
    n_columns: int
    # True if the matrix, values included, equals its transpose, which spares a sort.
    symmetric: bool = False
    _row: Tensor | None = field(default=None, repr=False)
    _transposed: tuple[Csr, Tensor] | None = field(default=None, repr=False)

    @classmethod
    def from_entries(
        cls, row: Tensor, column: Tensor, value: Tensor | None, shape: tuple[int, int]
    ) -> tuple[Csr, Tensor]:
        """The matrix, and for each of its entries the position in the arguments."""
        row, order = torch.sort(row, stable=True)
        rows = torch.arange(shape[0] + 1, dtype=row.dtype, device=row.device)
        ptr = torch.searchsorted(row, rows, out_int32=column.dtype == torch.int32)
        value = None if value is None else value[order]
        return cls(ptr, column[order], value, shape[1], _row=row), order

    @classmethod
    def from_scipy(cls, matrix: sparse.csr_array, *, symmetric: bool = False) -> Csr:
        dtype = np.int32 if max(matrix.nnz, *matrix.shape) < 2**31 else np.int64
        ptr, index = (
            torch.from_numpy(array.astype(dtype, copy=False))
            for array in (matrix.indptr, matrix.indices)
        )
        data = matrix.data.astype(np.float32, copy=False)
        value = None if (data == 1).all() else torch.from_numpy(data)
        return cls(ptr, index, value, matrix.shape[1], symmetric)

    @classmethod
    def segments(cls, ptr: Tensor, size: int, value: Tensor | None = None) -> Csr:
        """The matrix that sums each run `ptr[r]:ptr[r + 1]` of `size` rows."""
        steps = torch.arange(size + 1, dtype=ptr.dtype, device=ptr.device)
        matrix = cls(ptr, steps[:-1], value, size)
        matrix._transposed = cls(steps, matrix.row, None, matrix.n_rows), steps[:-1]
        return matrix

    @property
    def n_rows(self) -> int:
        return len(self.ptr) - 1

    @property
    def row(self) -> Tensor:
        """Each entry's row."""
        if self._row is None:
            self._row = torch.repeat_interleave(self.ptr.diff(), output_size=len(self.index))
        return self._row

    def transposed(self) -> tuple[Csr, Tensor]:
        """The transpose without values, and for each of its entries the position in this one."""
        if self._transposed is None and self.index.device.type == "cpu":
            # SciPy's counting sort is several times faster than a general one.
            index, ptr = self.index.numpy(), self.ptr.numpy()
            entries = np.arange(len(index), dtype=index.dtype), index, ptr
            mirror = sparse.csr_array(entries, shape=(self.n_rows, self.n_columns)).tocsc()
            ptr_t, index_t, order = (
                torch.from_numpy(array.astype(index.dtype, copy=False))
                for array in (mirror.indptr, mirror.indices, mirror.data)
            )
            self._transposed = Csr(ptr_t, index_t, None, self.n_rows), order
        elif self._transposed is None:
            shape = self.n_columns, self.n_rows
            self._transposed = Csr.from_entries(self.index, self.row.to(self.index), None, shape)
        return self._transposed

    def map(self, function: Callable[[Tensor], Tensor]) -> Csr:
        value = None if self.value is None else function(self.value)
        return Csr(function(self.ptr), function(self.index), value, self.n_columns, self.symmetric)
