"""Arrays to work on: in memory while that leaves most of the limit free, and else in a file."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgomics.kernels.arrays import Block, Floats, Integers
from pgomics.kernels.rows import Rows
from pgomics.kernels.scratch_file import ScratchFile
from pgomics.kernels.sheets import Sheet, Storage
from pgomics.operations.blocks import BLOCK_CELLS
from pgomics.operations.database import Database

# Gives a range of a vector that was put aside. Any thread may call it.
Kept = Callable[[slice], NDArray[Any]]

_SPOOLED_BLOCK_BYTES = 16 * 2**20


class ScratchMatrix(Sheet):
    """A sheet of numbers with a budget of its own."""

    def __init__(self, db: Database, n_rows: int, width: int, *, may_hold: bool = True) -> None:
        storage = Storage(db.spare_memory // 3 if may_hold else 0, db.scratch_file)
        super().__init__(storage, (n_rows, width), np.float64)

    def slices(self, n_cells: int = BLOCK_CELLS) -> list[slice]:
        return super().slices(n_cells)

    def take(self, rows: Integers) -> Floats:
        """Without Numba, whose import would take more memory than a small limit allows."""
        if self._file is None:
            return super().take(rows)
        values = np.empty((len(rows), self._width))
        for target, row in zip(values, rows.tolist(), strict=True):
            self._file.read(target, row * self._row_bytes)
        return values


class ScratchVectors:
    """Keeps vectors in memory up to `budget` bytes, and the later ones in a file."""

    def __init__(self, db: Database, budget: int) -> None:
        self._db, self._budget = db, budget
        self._file: ScratchFile | None = None
        self._end = 0

    def keep(self, vector: NDArray[Any]) -> Kept:
        self._budget -= vector.nbytes
        if self._budget >= 0:
            return vector.__getitem__
        file = self._file = self._file or ScratchFile(self._db.scratch_file())
        place, length, kind = self._end, len(vector), vector.dtype
        file.write(vector, place)
        self._end += vector.nbytes

        def read(part: slice) -> NDArray[Any]:
            start, stop, _ = part.indices(length)
            return file.read(np.empty(stop - start, kind), place + start * kind.itemsize)

        return read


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
