"""The bitmaps of a quantized dataset on their way to SQL, and back from their tables."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import astuple
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pgomics.errors import Conflict, InvalidData
from pgomics.kernels.arrays import Integers, Integers32
from pgomics.kernels.exact_biclusters.bitmaps import Bitmaps, compose, count_bitmaps, decompose
from pgomics.kernels.quantization.cells import Quantized
from pgomics.kernels.quantization.rules import MISSING, Levels, Missing, Rule
from pgomics.kernels.sheets import Sheet, Storage
from pgomics.operations.database import Row
from pgomics.operations.matrix import Matrix
from pgomics.sqlgen import bitmaps as sqlgen

KEPT_PER_DATASET = 8
_BYTES_PER_STATEMENT = 2**22
# Of a bitmap on its way into a row: in Python, as a parameter, as text, and as bits.
_COPIES = 12


class BitmapWriter:
    """Decomposes a few levels at a time."""

    def __init__(self, matrix: Matrix, quantized: Quantized) -> None:
        self._matrix, self._db, (self._levels, self._cells) = matrix, matrix.db, quantized
        self._by_gene = count_bitmaps(self._cells, len(self._levels), self._db.workers.check)

    def are_within(self, n_bytes: int) -> bool:
        """Those of the genes are counted first, which may spare transposing the matrix."""
        by_gene = _n_bytes(self._by_gene, self._matrix.n_samples).sum()
        return bool(by_gene <= n_bytes and self._bytes_per_level.sum() <= n_bytes)

    @property
    def bytes_to_store(self) -> int:
        """The least that `store` needs."""
        return _COPIES * int(self._bytes_per_level.max(initial=0))

    @property
    def bytes_to_pass(self) -> int:
        return _COPIES * int(self._bytes_per_level.sum())

    def store(self, request: str, missing: Missing, n_bytes: int, *, asked: bool) -> int | None:
        """The id of the new set, if it was added. It never waits for another call."""
        db, levels, version = self._db, self._levels, self._matrix.version
        described = *astuple(levels.rule), levels.width, missing, len(levels)
        added = db.execute(sqlgen.ADD_QUANTIZATION, version, request, *described, asked)
        if not added:
            return None
        details = levels.lower, levels.upper, levels.centroids, levels.n_cells
        per_statement = min(_BYTES_PER_STATEMENT, n_bytes // (4 * _COPIES))
        for some in self._runs(slice(0, len(levels)), (n_bytes - self.bytes_to_store) // 4):
            sides = self._decompose(some)
            for few in self._runs(some, per_statement):
                parameters = *self._parameters(sides, some.start, few), added[0]["id"]
                db.execute(sqlgen.insert_matrices(), *parameters, *(d[few] for d in details))
            del sides
        with suppress(Conflict), db.savepoint():
            db.execute(sqlgen.EVICT, version, KEPT_PER_DATASET)
        return int(added[0]["id"])

    def as_parameters(self) -> list[object]:
        """Those of `sqlgen.given_matrices`, for all levels."""
        every = slice(0, len(self._levels))
        return list(self._parameters(self._decompose(every), 0, every))

    @cached_property
    def _transposed(self) -> Sheet:
        return self._cells.transposed(self._db.workers.check)

    @cached_property
    def _by_sample(self) -> Integers:
        return count_bitmaps(self._transposed, len(self._levels), self._db.workers.check)

    @cached_property
    def _bytes_per_level(self) -> Integers:
        n_genes, n_samples = self._cells.shape
        return _n_bytes(self._by_gene, n_samples) + _n_bytes(self._by_sample, n_genes) + 1000

    def _runs(self, levels: slice, n_bytes: int) -> Iterator[slice]:
        """Consecutive levels with at most so many bytes, or single ones."""
        ends, start = np.append(0, np.cumsum(self._bytes_per_level)), levels.start
        while start < levels.stop:
            stop = int(ends.searchsorted(ends[start] + n_bytes, "right")) - 1
            stop = min(max(stop, start + 1), levels.stop)
            yield slice(start, stop)
            start = stop

    def _decompose(self, levels: slice) -> list[Bitmaps]:
        sides = (self._cells, self._by_gene), (self._transposed, self._by_sample)
        check = self._db.workers.check
        return [decompose(cells, levels.start, counts[levels], check) for cells, counts in sides]

    def _parameters(self, sides: list[Bitmaps], first: int, levels: slice) -> Iterator[object]:
        """`sides` has the bitmaps of the levels from `first` on."""
        yield from (self._levels.numbers[levels], self._levels.codes[levels])
        for (offsets, lines, bits), length in zip(sides, self._cells.shape[::-1], strict=True):
            own = offsets[levels.start - first : levels.stop - first + 1]
            bitmaps = slice(own[0], own[-1])
            yield (own - own[0]).astype(np.int32)
            yield from (lines[bitmaps] + 1, bits[bitmaps].tobytes(), length)


class StoredBitmaps(NamedTuple):
    """A set that the call's snapshot has."""

    matrix: Matrix
    id: int
    rule: Rule
    width: float | None
    n_levels: int

    @classmethod
    def find(cls, matrix: Matrix, request: str, asked: Rule) -> "StoredBitmaps | None":
        for row in matrix.db.query(sqlgen.FIND_QUANTIZATION, matrix.version, request):
            rule = Rule(row["method"], row["amount"], asked.scope, asked.scale)
            return cls(matrix, row["id"], rule, row["width"], row["n_levels"])
        return None

    def levels(self) -> Levels:
        db = self.matrix.db
        (row,) = db.query(sqlgen.READ_LEVELS, self.id)
        numbers, n_cells, codes = (
            db.unpack(row[c], np.int64) for c in ("level", "n_cells", "code")
        )
        if len(numbers) != self.n_levels:
            raise self._damaged()
        bounds = (db.unpack(row[name], np.float64) for name in ("lower", "upper"))
        return Levels(self.rule, self.width, numbers, n_cells, codes.copy(), *bounds)

    def quantized(self, storage: Storage) -> Quantized:
        """It takes 4 bytes a cell, beside what `storage` holds."""
        matrix, levels = self.matrix, self.levels()
        # Either side says it all, and a few long bitmaps are read faster than many short ones.
        by_sample = matrix.n_genes >= matrix.n_samples
        cells = np.full(sorted([matrix.n_genes, matrix.n_samples]), MISSING, np.int32)
        pending: list[Row] = []
        n_bytes = 0
        query = sqlgen.read_matrices(self.id, "sample" if by_sample else "gene")
        for n_read, row in enumerate(matrix.db.stream(query), 1):
            pending.append(row)
            n_bytes += len(row["bitmaps"])
            if n_bytes > _BYTES_PER_STATEMENT or n_read == len(levels):
                self._compose(pending, n_read, cells)
                pending, n_bytes = [], 0
        sheet = Sheet(storage, (matrix.n_genes, matrix.n_samples), np.int32)
        for rows in sheet.slices():
            sheet[rows] = (cells.T if by_sample else cells)[rows]
        return Quantized(levels, sheet)

    def _compose(self, rows: list[Row], end: int, cells: Integers32) -> None:
        """Write the levels up to `end` into `cells`, whose rows the bitmaps are of."""
        counts = [row["n_bitmaps"] for row in rows]
        lines = self.matrix.db.unpack(b"".join(row["lines"] for row in rows), np.int32) - 1
        sent = np.frombuffer(b"".join(row["bitmaps"] for row in rows), np.uint8)
        stride = 8 + (cells.shape[1] + 7) // 8  # Each comes after its size in bytes and in bits.
        fits = len(lines) == sum(counts) and len(sent) == len(lines) * stride
        if not fits or np.any((lines < 0) | (lines >= len(cells))):
            raise self._damaged()
        levels = np.repeat(np.arange(end - len(rows), end), counts)
        compose(levels, lines, sent.reshape(-1, stride)[:, 8:], cells)

    def _damaged(self) -> InvalidData:
        return InvalidData(
            f'the stored bitmaps of dataset "{self.matrix.name}" do not match its shape',
            detail="They were changed other than through pgomics.",
            hint=f"DELETE FROM omics_store.quantization WHERE id = {self.id}.",
        )


def _n_bytes(n_bitmaps: Integers, length: int) -> Integers:
    return n_bitmaps * (length // 8 + 16)
