"""A matrix to work on, in memory if that leaves most of the limit free, and else in a file."""

import os
from collections.abc import Iterator

import numpy as np

from pgomics.kernels.arrays import Floats, Integers
from pgomics.operations.blocks import BLOCK_BYTES
from pgomics.operations.database import Database


class ScratchMatrix:
    """Threads may read and write different rows at once. What is read may be a view."""

    def __init__(self, db: Database, n_rows: int, width: int) -> None:
        self.n_rows, self.width = n_rows, width
        fits = 8 * n_rows * width <= db.spare_memory // 3
        self._file = None if fits else db.scratch_file()
        self._held = np.empty((n_rows if fits else 0, width))

    def __del__(self) -> None:
        if self._file is not None:
            self._file.close()

    def slices(self) -> Iterator[slice]:
        height = max(1, BLOCK_BYTES // (8 * self.width))
        return (slice(s, min(s + height, self.n_rows)) for s in range(0, self.n_rows, height))

    def __getitem__(self, rows: slice) -> Floats:
        if self._file is None:
            return self._held[rows]
        values = np.empty((rows.stop - rows.start, self.width))
        os.preadv(self._file.fileno(), [values.data], 8 * self.width * rows.start)
        return values

    def __setitem__(self, rows: slice, values: Floats) -> None:
        if self._file is None:
            self._held[rows] = values
            return
        left, end = memoryview(values.tobytes()), 8 * self.width * rows.stop
        while left:  # A disk that is filling up takes a part, and raises the next time.
            left = left[os.pwrite(self._file.fileno(), left, end - len(left)) :]

    def take(self, rows: Integers) -> Floats:
        if self._file is None:
            return self._held[rows]
        values = np.empty((len(rows), self.width))
        for target, row in zip(values, rows.tolist(), strict=True):
            os.preadv(self._file.fileno(), [target.data], 8 * self.width * row)
        return values
