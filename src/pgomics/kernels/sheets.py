"""Arrays that lie in memory while a budget lasts, and else in scratch files.

Both kinds are read and written alike, so an answer does not depend on where its arrays lay. A file
is read into small buffers and never mapped, since mapped pages would count as the process's own.
"""

import math
import tempfile
from collections.abc import Callable, Iterator
from threading import RLock
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pgomics.kernels.arrays import Integers
from pgomics.kernels.scratch_file import ScratchFile
from pgomics.kernels.workers import Workers

Array = NDArray[Any]
# What `jit.line` reads: the rows and IN_MEMORY, or else room for one row and a file descriptor.
Lines = tuple[Array, int]
IN_MEMORY = -1
Check = Callable[[], None]

_CELLS_PER_STEP = 1 << 16
_BYTES_PER_TRANSPOSED_STEP = 1 << 21
_TOO_SMALL_FOR_A_FILE = 1 << 17


def _no_check() -> None:
    """For a worker's thread, which may not ask whether the call was cancelled."""


def row_slices(n_rows: int, width: int, n_cells: int = _CELLS_PER_STEP) -> list[slice]:
    step = max(1, n_cells // max(width, 1))
    return [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]


class Storage:
    """Sheets take from `budget`, in bytes, as they are made, and give back when they go."""

    def __init__(
        self, budget: float = math.inf, open_file: Callable[[], IO[bytes]] = tempfile.TemporaryFile
    ) -> None:
        self.budget, self.open_file, self.taken = budget, open_file, 0
        self._lock = RLock()

    def take(self, n_bytes: int, extra: int) -> bool:
        with self._lock:
            fits = n_bytes <= max(max(self.budget - self.taken, 0) + extra, _TOO_SMALL_FOR_A_FILE)
            self.taken += n_bytes * fits
            return fits

    def give_back(self, n_bytes: int) -> None:
        with self._lock:
            self.taken -= n_bytes


class Sheet:
    """An array of zeros, in memory if it fits the storage's budget with `extra` bytes added.

    Threads may read and write different rows at once. A slice that is read may be a view.
    """

    def __init__(
        self, storage: Storage, shape: tuple[int, ...], dtype: DTypeLike, *, extra: int = 0
    ) -> None:
        self.storage, self.shape, self.dtype = storage, shape, np.dtype(dtype)
        self._width = math.prod(shape[1:])
        self._row_bytes = self._width * self.dtype.itemsize
        self._held: Array = np.empty(0)
        self._file: ScratchFile | None = None
        if storage.take(len(self) * self._row_bytes, extra):
            self._held = np.zeros(shape, dtype)
        else:
            self._file = ScratchFile(storage.open_file())
            self._file.write(np.zeros(1, np.uint8), len(self) * self._row_bytes)  # Zeros up to it.

    def __del__(self) -> None:
        self.storage.give_back(self._held.nbytes)

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def in_memory(self) -> bool:
        return self._file is None

    def __getitem__(self, rows: slice) -> Array:
        if self._file is None:
            return self._held[rows]
        start, stop, _ = rows.indices(len(self))
        values = np.empty((stop - start, *self.shape[1:]), self.dtype)
        return self._file.read(values, start * self._row_bytes)

    def __setitem__(self, rows: slice, values: Array) -> None:
        if self._file is None:
            self._held[rows] = values
        else:
            self._file.write(np.asarray(values, self.dtype), rows.start * self._row_bytes)

    def slices(self, n_cells: int = _CELLS_PER_STEP) -> list[slice]:
        return row_slices(len(self), self._width, n_cells)

    def lines(self) -> Lines:
        """For one call of compiled code."""
        if self._file is None:
            return self._held, IN_MEMORY
        return np.empty((1, self._width), self.dtype), self._file.descriptor

    def take(self, rows: Integers) -> Array:
        if self._file is None:
            return self._held.take(rows, axis=0)
        from pgomics.kernels.sheet_loops import copy_lines

        values, (buffer, descriptor) = np.empty((len(rows), self._width), self.dtype), self.lines()
        copy_lines(
            (buffer.view(np.uint8), descriptor), rows.astype(np.int64), values.view(np.uint8)
        )
        return values

    def blocks(self, rows: Integers) -> Iterator[tuple[slice, Array]]:
        """These rows a few at a time, with their places among them."""
        return ((part, self.take(rows[part])) for part in row_slices(len(rows), self._width))

    def subset(
        self, rows: Integers, columns: Integers | slice = slice(None), check: Check = _no_check
    ) -> "Sheet":
        width = len(np.arange(self._width)[columns])
        subset = Sheet(self.storage, (len(rows), width), self.dtype)
        for part, block in self.blocks(rows):
            subset[part] = block[:, columns]
            check()
        return subset

    def mapped(
        self,
        make: Callable[[slice, Array], Array],
        dtype: DTypeLike,
        workers: Workers,
        extra: int = 0,
    ) -> "Sheet":
        """A sheet of the same shape, with what `make` gives for each slice and its values."""
        made = Sheet(self.storage, self.shape, dtype, extra=extra)
        workers.map(lambda rows: made.__setitem__(rows, make(rows, self[rows])), self.slices())
        return made

    def transposed(self, check: Check = _no_check) -> "Sheet":
        turned, size = Sheet(self.storage, self.shape[::-1], self.dtype), self.dtype.itemsize
        for rows in self.slices(_BYTES_PER_TRANSPOSED_STEP // size):
            if turned._file is None:
                turned._held[:, rows] = self[rows].T
            else:
                for column, values in enumerate(np.ascontiguousarray(self[rows].T)):
                    turned._file.write(values, (column * len(self) + rows.start) * size)
            check()
        return turned


class Tape:
    """A growing list of vectors, end to end on a sheet. Vector i starts at `starts[i]`."""

    def __init__(self, storage: Storage, dtype: DTypeLike) -> None:
        self.starts: Integers = np.zeros(1, np.int64)
        self._sheet = Sheet(storage, (1024,), dtype)
        self._cuts = [0]

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, index: int) -> Array:
        return self._sheet[self.starts[index] : self.starts[index + 1]]

    def append(self, vector: Array) -> None:
        start, old = int(self.starts[-1]), self._sheet
        end = start + len(vector)
        if end > len(old):
            self._sheet = Sheet(old.storage, (2 * end,), old.dtype)
            for part in row_slices(start, 1):
                self._sheet[part] = old[part]
        self._sheet[start:end] = vector
        if start - self.starts[self._cuts[-1]] > _CELLS_PER_STEP:
            self._cuts.append(len(self))
        self.starts = np.concatenate([self.starts, [end]])

    def runs(self) -> Iterator[tuple[slice, Integers, Array]]:
        """A few vectors at a time: their numbers, where each starts and the last ends, and all."""
        for first, last in zip(self._cuts, [*self._cuts[1:], len(self)], strict=True):
            starts = self.starts[first : last + 1]
            yield slice(first, last), starts - starts[0], self._sheet[starts[0] : starts[-1]]
