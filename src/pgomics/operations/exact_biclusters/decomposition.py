"""A dataset under a rule of quantization: read from its stored bitmaps, or made and stored."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import astuple
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pgomics.errors import Conflict, InvalidData
from pgomics.kernels.arrays import Floats, Integers, Integers32
from pgomics.kernels.exact_biclusters.bitmaps import Bitmaps, compose, count_bitmaps, decompose
from pgomics.kernels.quantization import (
    MISSING,
    Missing,
    Quantized,
    Rule,
    conditioned,
    quantize,
)
from pgomics.operations.database import Row
from pgomics.operations.exact_biclusters.rules import (
    BYTES_PER_STORED_CELL,
    report_choice,
    rows_and_grid,
)
from pgomics.operations.matrix import Matrix
from pgomics.sqlgen import bitmaps as sqlgen

KEPT_PER_DATASET = 8
_MOST_BYTES_UNASKED = 2**26  # Past this, storing bitmaps costs a search more than it saves.
_BYTES_PER_STATEMENT = 2**24


class Source(NamedTuple):
    """How SQL gets at the elementary matrices, and what runs a statement that reads them."""

    query: str
    run: Callable[[str], list[Row]]


class Decomposition:
    """`id` names the stored bitmaps, and is None while there are none."""

    def __init__(self, matrix: Matrix, asked: Rule, missing: Missing) -> None:
        self.matrix, self.missing = matrix, missing
        self._db, self._request = matrix.db, " ".join(map(str, (*astuple(asked), missing)))
        self.n_cells = matrix.n_genes * matrix.n_samples
        stored = self._db.query(
            """SELECT id, method, amount, width, n_levels FROM omics_store.quantization
               WHERE version = $1 AND request = $2 ORDER BY id DESC LIMIT 1""",
            matrix.version,
            self._request,
        )
        self._in_snapshot = bool(stored)
        self.id: int | None = stored[0]["id"] if stored else None
        self.quantized = self._read(stored[0], asked) if stored else self.quantize(asked)
        if asked.is_automatic:
            report_choice(matrix, self.quantized)

    @cached_property
    def values(self) -> Floats:
        return conditioned(self.matrix.read(), self.missing)

    @cached_property
    def cells_per_level(self) -> Integers:
        counts = np.zeros(len(self.quantized.levels) + 1, np.int64)
        for part in np.array_split(self.quantized.cells, 1 + self.n_cells // 2**22):
            counts += np.bincount(part.ravel() - MISSING, minlength=len(counts))
        return counts[1:]

    def quantize(self, rule: Rule) -> Quantized:
        self._require_memory(4 * self.n_cells, "quantizing")
        return quantize(*rows_and_grid(self.matrix, rule, self.missing))

    def store(self, *, asked: bool = False) -> None:
        """Keep the bitmaps for later calls, if the caller may. It never waits for another call."""
        db, quantized = self._db, self.quantized
        if self.id is not None or not db.can_write or not self.matrix.owned:
            return
        if not asked and (
            self._bytes_per_level.sum() > _MOST_BYTES_UNASKED
            or self._bytes_to_store > db.memory_limit
        ):
            return
        sides = self._decompose()
        added = db.execute(
            sqlgen.ADD_QUANTIZATION,
            *(self.matrix.version, self._request, *astuple(quantized.rule), quantized.width),
            *(self.missing, len(quantized.levels), asked),
        )
        if not added:
            return
        self.id = added[0]["id"]
        details = quantized.lower, quantized.upper, quantized.centroids, self.cells_per_level
        statements = np.cumsum(self._bytes_per_level) // _BYTES_PER_STATEMENT
        for number in np.unique(statements):
            levels = slice(*np.searchsorted(statements, [number, number + 1]))
            db.execute(
                sqlgen.insert_matrices(),
                *self._parameters(sides, levels),
                self.id,
                *(column[levels] for column in details),
            )
        with suppress(Conflict), db.savepoint():
            db.execute(sqlgen.EVICT, self.matrix.version, KEPT_PER_DATASET)

    def source(self) -> Source:
        db = self._db
        self.store()
        if self.id is not None:
            # Others may remove old bitmaps, but not from our snapshot; ours they cannot see yet.
            run = db.query if self._in_snapshot else db.execute
            return Source(sqlgen.stored_matrices(self.id), run)
        self._require_memory(6 * self._bytes_per_level.sum(), "passing the bitmaps of")
        parameters = list(self._parameters(self._decompose(), slice(0, len(self.quantized.levels))))
        return Source(sqlgen.given_matrices(), lambda sql: db.query(sql, *parameters))

    @cached_property
    def _offsets(self) -> tuple[Integers, Integers]:
        cells, n_levels = self.quantized.cells, len(self.quantized.levels)
        return count_bitmaps(cells.T, n_levels), count_bitmaps(cells, n_levels)

    @cached_property
    def _bytes_per_level(self) -> Integers:
        by_gene, by_sample = map(np.diff, self._offsets)
        n_samples, n_genes = self.quantized.cells.shape
        sizes: Integers = by_gene * (n_samples // 8 + 16) + by_sample * (n_genes // 8 + 16) + 1000
        return sizes

    @property
    def _bytes_to_store(self) -> int:
        return BYTES_PER_STORED_CELL * self.n_cells + int(self._bytes_per_level.sum())

    def _decompose(self) -> tuple[Bitmaps, Bitmaps]:
        self._require_memory(self._bytes_to_store, "decomposing")
        cells = self.quantized.cells
        by_gene = decompose(cells.T, self._offsets[0])
        self._db.workers.check()
        return by_gene, decompose(cells, self._offsets[1])

    def _parameters(self, sides: tuple[Bitmaps, Bitmaps], levels: slice) -> Iterator[object]:
        """Those of `sqlgen.given_matrices`."""
        yield from (self.quantized.levels[levels], self.quantized.codes[levels])
        for (offsets, lines, bits), length in zip(sides, self.quantized.cells.shape, strict=True):
            own = offsets[levels.start : levels.stop + 1]
            bitmaps = slice(own[0], own[-1])
            yield (own - own[0]).astype(np.int32)
            yield from (lines[bitmaps] + 1, bits[bitmaps].tobytes(), length)

    def _read(self, stored: Row, asked: Rule) -> Quantized:
        self._require_memory(4 * self.n_cells, "reading the bitmaps of")
        cells = np.full((self.matrix.n_samples, self.matrix.n_genes), MISSING, np.int32)
        described: list[tuple[object, ...]] = []
        pending: list[Row] = []
        n_bytes = 0
        # Either side says it all, and a few long bitmaps are read faster than many short ones.
        by_sample = self.matrix.n_genes >= self.matrix.n_samples
        query = sqlgen.read_matrices(stored["id"], "sample" if by_sample else "gene")
        for row in self._db.stream(query):
            described.append((row["level"], row["code"], row["lower"], row["upper"]))
            pending.append(row)
            n_bytes += len(row["bitmaps"])
            if n_bytes > _BYTES_PER_STATEMENT or len(described) == stored["n_levels"]:
                self._compose(pending, len(described), cells if by_sample else cells.T)
                pending, n_bytes = [], 0
        if len(described) != stored["n_levels"]:
            raise self._damaged()
        types = np.dtype([("level", "i8"), ("code", "i8"), ("lower", "f8"), ("upper", "f8")])
        table = np.array(described, types)
        rule = Rule(stored["method"], stored["amount"], asked.scope, asked.scale)
        return Quantized(
            rule, stored["width"], cells, *(table[n].copy() for n in types.names or ())
        )

    def _compose(self, rows: list[Row], end: int, cells: Integers32) -> None:
        """Write the levels up to `end` into `cells`, whose rows the bitmaps are of."""
        counts = [row["n_bitmaps"] for row in rows]
        lines = self._db.unpack(b"".join(row["lines"] for row in rows), np.int32) - 1
        sent = np.frombuffer(b"".join(row["bitmaps"] for row in rows), np.uint8)
        stride = 8 + (cells.shape[1] + 7) // 8  # Each comes after its size in bytes and in bits.
        fits = len(lines) == sum(counts) and len(sent) == len(lines) * stride
        if not fits or np.any((lines < 0) | (lines >= len(cells))):
            raise self._damaged()
        levels = np.repeat(np.arange(end - len(rows), end), counts)
        compose(levels, lines, sent.reshape(-1, stride)[:, 8:], cells)

    def _require_memory(self, n_bytes: float, doing: str) -> None:
        self._db.require_memory(
            n_bytes, f'{doing} dataset "{self.matrix.name}"', "Or take fewer genes or levels."
        )

    def _damaged(self) -> InvalidData:
        return InvalidData(
            f'the stored bitmaps of dataset "{self.matrix.name}" do not match its shape',
            detail="They were changed other than through pgomics.",
            hint=f"DELETE FROM omics_store.quantization WHERE id = {self.id}.",
        )
