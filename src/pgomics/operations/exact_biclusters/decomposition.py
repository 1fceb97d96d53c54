"""A dataset under a rule of quantization: read from its stored bitmaps, or made and stored."""

from collections.abc import Callable
from dataclasses import astuple
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pgomics.kernels.quantization.cells import Quantized, quantize
from pgomics.kernels.quantization.rules import Levels, Missing, Rule
from pgomics.kernels.sheets import Sheet, Storage
from pgomics.operations.database import Row
from pgomics.operations.exact_biclusters.rules import (
    BYTES_PER_LEVEL,
    fitted_grid,
    report_choice,
    report_unstored,
    values_of,
)
from pgomics.operations.exact_biclusters.stored import BitmapWriter, StoredBitmaps
from pgomics.operations.matrix import Matrix
from pgomics.sqlgen import bitmaps as sqlgen

_MOST_BYTES_UNASKED = 2**26  # Past this, storing bitmaps costs a search more than it saves.
_MOST_BYTES_PER_CELL = 64  # With a level for each cell, they would fill the disk.
# Past both of these, quantizing the values again is faster than reading the bitmaps.
_MOST_LEVELS_READ, _MOST_BYTES_READ = 16, 2**21


class Source(NamedTuple):
    """How SQL gets at the elementary matrices, and what runs a statement that reads them."""

    query: str
    run: Callable[[str], list[Row]]


class Decomposition:
    """`id` names the stored bitmaps, and is None while there are none.

    Its sheets take up to `sheet_bytes` of memory, and lie in scratch files past that.
    """

    def __init__(self, matrix: Matrix, asked: Rule, missing: Missing, sheet_bytes: int) -> None:
        self.matrix, self._db, self._asked, self._missing = matrix, matrix.db, asked, missing
        self.storage = Storage(sheet_bytes, matrix.db.scratch_file)
        self._request = " ".join(map(str, (*astuple(asked), missing)))
        self._stored = StoredBitmaps.find(matrix, self._request, asked)
        self.id = self._stored.id if self._stored else None
        if self._stored:
            report_choice(matrix, asked, self._stored.rule)

    @cached_property
    def levels(self) -> Levels:
        """Not always in the order of `quantized.levels`."""
        return self._stored.levels() if self._stored else self.quantized.levels

    @cached_property
    def quantized(self) -> Quantized:
        stored, n_cells = self._stored, self.matrix.n_genes * self.matrix.n_samples
        if not stored:
            return self.quantize(self._asked)
        few = stored.n_levels <= max(_MOST_LEVELS_READ, 8 * _MOST_BYTES_READ // n_cells)
        if few and 4 * n_cells <= self.storage.budget:
            return stored.quantized(self.storage)
        return self.quantize(stored.rule)

    @cached_property
    def values(self) -> Sheet:
        rows = values_of(self.matrix, self._missing).rows
        sheet = Sheet(self.storage, rows.shape, np.float64)
        rows.each(lambda block: sheet.__setitem__(block.rows, block.values))
        return sheet

    @property
    def n_bytes(self) -> int:
        """What it holds now."""
        n_levels = self._stored.n_levels if self._stored else len(self.levels)
        return self.storage.taken + BYTES_PER_LEVEL * n_levels

    def quantize(self, rule: Rule) -> Quantized:
        values = values_of(self.matrix, self._missing)
        return quantize(values, fitted_grid(self.matrix, values, rule), self.storage)

    def store(self, *, needed: bool = False, asked: bool = False) -> None:
        """Keep the bitmaps for later calls, if the caller may, and they are not too large."""
        db, matrix = self._db, self.matrix
        if self.id is not None or not db.can_write or not matrix.owned:
            return
        most = _MOST_BYTES_UNASKED
        if needed or asked:
            most = max(db.memory_limit, _MOST_BYTES_PER_CELL * matrix.n_genes * matrix.n_samples)
        writer, free = BitmapWriter(matrix, self.quantized), db.memory_limit - self.n_bytes
        within = writer.are_within(most)
        if within and needed:
            self._require_memory(writer.bytes_to_store, "storing")
        if within and writer.bytes_to_store <= free:
            self.id = writer.store(self._request, self._missing, free, asked=asked)
        elif asked:
            report_unstored(matrix, "has too many bitmaps for omics.memory_limit")

    def source(self) -> Source:
        db = self._db
        self.store(needed=True)
        if self.id is not None:
            # Others may remove old bitmaps, but not from our snapshot; ours they cannot see yet.
            return Source(sqlgen.stored_matrices(self.id), db.query if self._stored else db.execute)
        writer = BitmapWriter(self.matrix, self.quantized)
        self._require_memory(writer.bytes_to_pass, "passing")
        parameters = writer.as_parameters()
        return Source(sqlgen.given_matrices(), lambda sql: db.query(sql, *parameters))

    def _require_memory(self, n_bytes: int, doing: str) -> None:
        purpose = f'{doing} the bitmaps of dataset "{self.matrix.name}"'
        self._db.require_memory(self.n_bytes + n_bytes, purpose, "Or use the kernel's search.")
