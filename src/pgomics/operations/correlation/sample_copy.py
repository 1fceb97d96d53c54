"""A scratch copy of a matrix from which a few samples are read without reading all the others."""

from collections.abc import Iterator

import numpy as np

from pgomics.kernels.arrays import Block, Floats
from pgomics.kernels.rows import Rows
from pgomics.operations.correlation.comparison import Selection
from pgomics.operations.scratch import ScratchMatrix

_MOST_STRIP_BYTES = 2**22


class SampleCopy:
    """The genes are cut into strips, and each strip is stored with a row for each sample."""

    def __init__(self, selection: Selection) -> None:
        db, self._size, self._width = selection.matrix.db, selection.size, selection.width
        self._db = db
        n_bytes = min(_MOST_STRIP_BYTES, db.spare_memory // 16 // db.workers.threads)
        self._length = min(self._width, max(16, n_bytes // (8 * self._size)))
        self._starts = range(0, self._width, self._length)
        height = len(self._starts) * self._size
        self._copy = ScratchMatrix(db, height, self._length, may_hold=False)
        for rows, genes in self._strips(slice(0, self._size)):
            self._put(rows, selection.over(np.arange(genes.start, genes.stop)).read())
            db.progress("copying genes", genes.stop, self._width)

    def read(self, samples: slice) -> Floats:
        """A row for each of these samples."""
        values = np.empty((samples.stop - samples.start, self._width))
        for rows, genes in self._strips(samples):
            values[:, genes] = self._get(rows, genes)
        return values

    def write(self, samples: slice, values: Floats) -> None:
        for rows, genes in self._strips(samples):
            self._put(rows, values[:, genes])

    @property
    def rows(self) -> Rows:
        """Genes × samples."""

        def blocks() -> Iterator[Block]:
            for rows, genes in self._strips(slice(0, self._size)):
                yield Block(genes.start, self._get(rows, genes).T)

        return Rows((self._width, self._size), blocks, self._db.workers)

    def _strips(self, samples: slice) -> Iterator[tuple[slice, slice]]:
        """For each strip, the rows of the copy that hold these samples, and its genes."""
        for number, start in enumerate(self._starts):
            self._db.workers.check()
            first = number * self._size
            rows = slice(first + samples.start, first + samples.stop)
            yield rows, slice(start, min(start + self._length, self._width))

    def _get(self, rows: slice, genes: slice) -> Floats:
        return self._copy[rows][:, : genes.stop - genes.start]

    def _put(self, rows: slice, values: Floats) -> None:
        lacking = self._length - values.shape[1]
        self._copy[rows] = np.pad(values, [(0, 0), (0, lacking)]) if lacking else values
