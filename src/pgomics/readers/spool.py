"""Temporary files that turn values around, for sources that do not come gene by gene."""

import tempfile
from collections.abc import Hashable, Iterable, Iterator
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from pgomics.readers.files import library_errors
from pgomics.readers.matrix import BLOCK_CELLS, Floats, Integers, Reading, block_slices

Key = TypeVar("Key", bound=Hashable)

CELL = np.dtype([("gene", np.int32), ("sample", np.int32), ("value", np.float64)])
_LABEL = "the temporary file"


class Positions(Generic[Key]):
    """Numbers keys from 0, in the order in which they first appear."""

    def __init__(self) -> None:
        self._positions: dict[Key, int] = {}

    def __len__(self) -> int:
        return len(self._positions)

    def __iter__(self) -> Iterator[Key]:
        return iter(self._positions)

    def of(self, keys: Iterable[Key]) -> Integers:
        known = self._positions
        return np.array([known.setdefault(key, len(known)) for key in keys], dtype=np.int64)


class _Spool:
    def __init__(self, reading: Reading) -> None:
        with library_errors(_LABEL):
            self._file = reading.resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._size = 0

    def _write(self, array: NDArray[Any]) -> int:
        """Append an array, and give its offset."""
        with library_errors(_LABEL):
            self._file.seek(self._size)
            self._file.write(array.tobytes())
        self._size += array.nbytes
        return self._size - array.nbytes

    def _read(self, offset: int, dtype: np.dtype[Any], start: int, stop: int) -> NDArray[Any]:
        """Items `start` to `stop` of the array at `offset`."""
        with library_errors(_LABEL):
            self._file.seek(offset + start * dtype.itemsize)
            return np.frombuffer(self._file.read((stop - start) * dtype.itemsize), dtype)


class SampleSpool(_Spool):
    """Takes samples a few at a time, and gives genes a block at a time."""

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self._parts: list[tuple[int, int, int]] = []  # offset, genes, samples
        self.n_samples = 0

    def add(self, values: Floats) -> None:
        """Append genes × samples. Genes past the last row are absent from these samples."""
        self._parts.append((self._write(values), len(values), values.shape[1]))
        self.n_samples += values.shape[1]

    def extend(self, values: Floats) -> None:
        """Append more genes to the samples added last."""
        offset, height, width = self._parts[-1]
        self._write(values)
        self._parts[-1] = (offset, height + len(values), width)

    def pop(self) -> Floats:
        """Take back the samples added last."""
        offset, height, width = self._parts.pop()
        self._size, self.n_samples = offset, self.n_samples - width
        return self._read(offset, np.dtype(np.float64), 0, height * width).reshape(height, width)

    def blocks(self, n_genes: int, absent: float = np.nan) -> Iterator[tuple[slice, Floats]]:
        for rows in block_slices(n_genes, self.n_samples):
            block = np.full((rows.stop - rows.start, self.n_samples), absent)
            column = 0
            for offset, height, width in self._parts:
                if (stop := min(rows.stop, height)) > rows.start:
                    part = self._read(offset, block.dtype, rows.start * width, stop * width)
                    block[: stop - rows.start, column : column + width] = part.reshape(-1, width)
                column += width
            yield rows, block


class CellSpool(_Spool):
    """Takes single cells in any order, and gives those of each block of genes."""

    _GENES_PER_MARK = 64

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self._pending: list[NDArray[Any]] = []
        self._runs: list[tuple[int, Integers]] = []  # offset, and where every 64th gene starts

    def add(self, genes: Integers, samples: Integers, values: Floats) -> None:
        cells = np.empty(len(values), CELL)
        cells["gene"], cells["sample"], cells["value"] = genes, samples, values
        self._pending.append(cells)
        if sum(map(len, self._pending)) >= BLOCK_CELLS:
            self._write_run()

    def _write_run(self) -> None:
        cells = np.concatenate(self._pending)
        self._pending = []
        marks = cells["gene"] // self._GENES_PER_MARK
        starts = np.concatenate([[0], np.cumsum(np.bincount(marks))])
        self._runs.append((self._write(cells.take(np.argsort(marks, kind="stable"))), starts))

    def blocks(self, n_genes: int, n_samples: int) -> Iterator[tuple[slice, NDArray[Any]]]:
        """Runs of genes, each with its cells."""
        if self._pending:
            self._write_run()
        step = self._GENES_PER_MARK
        for marks in block_slices(-(-n_genes // step), n_samples * step):
            parts = [np.empty(0, CELL)]
            for offset, starts in self._runs:
                start, stop = starts.take([marks.start, marks.stop], mode="clip").tolist()
                parts.append(self._read(offset, CELL, start, stop))
            yield slice(marks.start * step, min(marks.stop * step, n_genes)), np.concatenate(parts)
