"""A matrix to work on, in memory if that leaves most of the limit free, and else in a file."""

import os
from collections.abc import Iterator

import numpy as np

from pgomics.kernels.arrays import Block, Floats, Integers
from pgomics.kernels.rows import Rows
from pgomics.operations.blocks import block_height
from pgomics.operations.database import Database

_SPOOLED_BLOCK_BYTES = 16 * 2**20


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
        height = block_height(self.width)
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
        left, end = np.ascontiguousarray(values).data.cast("B"), 8 * self.width * rows.stop
        while left:  # A disk that is filling up takes a part, and raises the next time.
            left = left[os.pwrite(self._file.fileno(), left, end - len(left)) :]

    def take(self, rows: Integers) -> Floats:
        if self._file is None:
            return self._held[rows]
        values = np.empty((len(rows), self.width))
        for target, row in zip(values, rows.tolist(), strict=True):
            os.preadv(self._file.fileno(), [target.data], 8 * self.width * row)
        return values


def spooled(db: Database, rows: Rows) -> Rows:
    """For many passes: a copy in a file, which every thread reads faster than one reads a table."""
    n_rows, width = rows.shape
    copy = ScratchMatrix(db, n_rows, width)
    rows.each(lambda block: copy.__setitem__(block.rows, block.values))
    n_bytes = min(_SPOOLED_BLOCK_BYTES, db.spare_memory // 8 // db.workers.threads)
    height = max(1, n_bytes // (8 * width))

    def places() -> Iterator[Block]:
        for start in range(0, n_rows, height):
            yield Block(start, np.empty((min(height, n_rows - start), 0)))
            db.progress("reading genes", min(start + height, n_rows), n_rows)

    return Rows(rows.shape, places, rows.workers, (lambda block: copy[block.rows],))
