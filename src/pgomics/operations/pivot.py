"""Reads a vertical table or view as a matrix, in bounded memory."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgomics.errors import InvalidArgument, InvalidData
from pgomics.kernels.arrays import Floats, Integers, Integers32
from pgomics.kernels.pivot.keys import Keys, half_of_pairs, text_groups, text_spans
from pgomics.kernels.pivot.repeats import Aggregate, aggregate_by_cell
from pgomics.operations.database import Database, Row
from pgomics.operations.limits import (
    BYTES_PER_NAME,
    LONGEST_NAME,
    check_names,
    check_shape,
    control_character,
)
from pgomics.operations.relations import Heap, Relation, as_caller, heaps_of
from pgomics.operations.scratch import Kept, ScratchVectors
from pgomics.operations.versions import NamedBlock
from pgomics.sqlgen import pivot as sql
from pgomics.sqlgen.wrappers import NAME_SEPARATOR

_MOST_PAGES_PER_CHUNK = 1024
_CHUNKS_PER_WORKER = 4
_ROWS_PER_PAGE = 128
_REPEATS_PER_STEP = 2**20
_BYTES_PER_BAND_CELL = 9
_BY_PAGE = {
    "enable_seqscan": "off",
    "parallel_setup_cost": 0,
    "parallel_tuple_cost": 0,
    # A leader busy with a range of its own would leave the workers' results waiting.
    "parallel_leader_participation": "off",
}


class PivotOptions(NamedTuple):
    gene_column: str = "gene"
    sample_column: str = "sample"
    value_column: str = "value"
    absent: Literal["missing", "zero"] = "missing"
    duplicates: Literal["error"] | Aggregate = "error"


class _Placed(NamedTuple):
    """A chunk whose rows from `ends[b]` to `ends[b + 1]` are of band b, at these cells of it."""

    cells: Kept
    values: Kept
    ends: Integers

    def of_band(self, band: int) -> tuple[Integers, Floats]:
        part = slice(*self.ends[band : band + 2].tolist())
        return self.cells(part).astype(np.int64), self.values(part)


class Pivot:
    """The source is read once, on construction; `blocks` can then be called again and again.

    It leaves out the `known` samples, and may then have none. A band is as many genes as are
    filled at a time.
    """

    def __init__(
        self, db: Database, relation: Relation, options: PivotOptions, known: Sequence[str] = ()
    ) -> None:
        self._db = db
        self._relation = relation
        self._options = options
        self._source = _vertical(relation, options)._replace(known_samples=known)
        self._scratch = ScratchVectors(db, db.spare_memory // 2)
        self._unplaced: list[tuple[Kept, Kept, Kept]] = []
        self._gene_keys = Keys(are_text=not self._source.gene.width)
        self._sample_keys = Keys(are_text=not self._source.sample.width)
        # Without pages to read by, the server groups all the rows, and spills past work_mem.
        grouping = {"work_mem": f"{min(max(db.spare_memory >> 12, 64), 1 << 20)}kB"}
        heaps = heaps_of(db, relation)
        with as_caller(db, **(_BY_PAGE if heaps else grouping)):
            for chunks in self._chunks(heaps):
                self._keep(chunks)
        if not (self._gene_keys.count or known):
            raise InvalidData(f"table {relation.name} has no rows")
        self.genes, row_of = self._gene_keys.in_order()
        self.samples, column_of = self._sample_keys.in_order()
        del self._gene_keys, self._sample_keys
        cells_per_band = min(db.spare_memory // 4 // _BYTES_PER_BAND_CELL, 2**30)
        self._band_height = max(1, cells_per_band // max(1, len(self.samples)))
        self._starts = range(0, len(self.genes), self._band_height)
        self._placed: list[_Placed] = []
        self._place(row_of, column_of)

    def blocks(self) -> Iterator[NamedBlock]:
        for band, start in enumerate(self._starts):
            yield self.genes[start : start + self._band_height], self._fill(band)

    def _chunks(self, heaps: list[Heap]) -> Iterator[list[Row]]:
        db, threads = self._db, self._db.workers.threads
        # Several chunks are in flight for each thread, each in a few copies.
        pages = int(np.clip(db.memory_limit // threads // 2**18, 16, _MOST_PAGES_PER_CHUNK))
        if not heaps:
            chunks = db.stream(sql.chunks_by_count(self._source, pages * _ROWS_PER_PAGE))
            yield from ([chunk] for chunk in chunks)
            return
        ranges = [
            sql.Pages(table, first, first + pages if first + pages < n_pages else None)
            for table, n_pages in heaps
            for first in range(0, max(1, n_pages), pages)
        ]
        step = 1 if threads == 1 else threads * _CHUNKS_PER_WORKER
        for done in range(0, len(ranges), step):
            query = sql.chunks_by_page(self._source, ranges[done : done + step])
            yield [chunk for chunk in db.query(query) if chunk["cells"]]
            db.progress("reading the source", min(done + step, len(ranges)), len(ranges))

    def _keep(self, chunks: list[Row]) -> None:
        """Genes are numbered on one thread and samples on another."""
        db, source = self._db, self._source
        values = [db.unpack(chunk["cells"], np.float64) for chunk in chunks]

        def number(side: tuple[str, sql.Key, Keys]) -> list[NDArray[Any]]:
            noun, key, keys = side
            numbered = []
            for chunk, count in zip(chunks, map(len, values), strict=True):
                numbers = self._number(noun, key, keys, chunk, count)
                numbered.append(numbers.astype(np.min_scalar_type(keys.count)))
            return numbered

        sides = ("gene", source.gene, self._gene_keys), ("sample", source.sample, self._sample_keys)
        keep = self._scratch.keep
        for genes, samples, cells in zip(*db.workers.map(number, sides), values, strict=True):
            self._unplaced.append((keep(genes), keep(samples), keep(cells)))
        counts = self._gene_keys.count, self._sample_keys.count
        check_shape(*counts)
        purpose = f"naming the first {sum(counts):,} genes and samples of {self._relation.name}"
        db.require_memory(sum(counts) * BYTES_PER_NAME, purpose)

    def _number(self, noun: str, key: sql.Key, keys: Keys, chunk: Row, count: int) -> Integers32:
        source, paired = self._source, self._source.pairs_keys
        packed = chunk["genes" if paired else f"{noun}s"]
        if key.width:
            given = self._db.unpack(packed, np.int64)
            if given.min() == sql.NULL_KEY:
                raise self._null_key(*((source.gene, source.sample) if paired else (key,)))
            return keys.number_integers(
                half_of_pairs(given, high=noun == "gene") if paired else given
            )
        starts, lengths = text_spans(packed, NAME_SEPARATOR)
        if len(starts) != count:
            raise control_character(noun)
        if lengths.min() == 0:
            raise self._null_key(key)
        if lengths.max() > LONGEST_NAME:
            check_names(noun, packed.decode().split(NAME_SEPARATOR))
        return keys.number(text_groups(packed, starts, lengths), count)

    def _null_key(self, *keys: sql.Key) -> InvalidData:
        columns = " or ".join(f'"{key.column}"' for key in keys)
        return InvalidData(
            f"table {self._relation.name} has a NULL or empty key in column {columns}",
            detail="Such a row belongs to no cell.",
            hint="Give it a name, or leave it out with a view.",
        )

    def _place(self, row_of: Integers32, column_of: Integers32) -> None:
        """Sort each chunk by band, so that filling a band reads only its own cells."""
        n_bands, width = len(self._starts), len(self.samples)
        band_of, row_in_band = np.divmod(row_of, self._band_height)
        band_of = band_of.astype(np.min_scalar_type(n_bands))
        edges = np.arange(n_bands + 1, dtype=band_of.dtype)
        first_cell_of, whole = row_in_band * np.int32(width), slice(None)

        def place(chunk: tuple[Kept, Kept, Kept]) -> tuple[Integers32, Floats | Kept, Integers]:
            genes, samples, values = chunk[0](whole), chunk[1](whole), chunk[2]
            cells = first_cell_of.take(genes) + column_of.take(samples)
            bands = band_of.take(genes)
            if n_bands == 1 or (bands[1:] >= bands[:-1]).all():
                return cells, values, np.searchsorted(bands, edges)
            order = np.argsort(bands, kind="stable")
            return cells[order], values(whole)[order], np.searchsorted(bands[order], edges)

        def keep(placed: tuple[Integers32, Floats | Kept, Integers]) -> None:
            cells, values, ends = placed
            kept = self._scratch.keep(values) if isinstance(values, np.ndarray) else values
            self._placed.append(_Placed(self._scratch.keep(cells), kept, ends))

        chunks = (self._unplaced.pop() for _ in range(len(self._unplaced)))
        self._db.workers.feed(place, chunks, keep)

    def _fill(self, band: int) -> Floats:
        height = min(self._band_height, len(self.genes) - self._starts[band])
        absent = 0.0 if self._options.absent == "zero" else np.nan
        matrix = np.empty(height * len(self.samples))
        seen = np.zeros(len(matrix), np.bool_)

        def scatter(chunk: _Placed) -> int:
            cells, values = chunk.of_band(band)
            matrix[cells], seen[cells] = values, True
            return len(cells)

        n_rows = sum(self._db.workers.map(scatter, self._chunks_of(band)))
        if (n_seen := np.count_nonzero(seen)) < len(matrix):
            matrix[~seen] = absent
        if n_seen < n_rows:
            self._settle_repeats(band, matrix)
        return matrix.reshape(height, -1)

    def _chunks_of(self, band: int) -> list[_Placed]:
        return [chunk for chunk in self._placed if chunk.ends[band] < chunk.ends[band + 1]]

    def _settle_repeats(self, band: int, matrix: Floats) -> None:
        hits = np.zeros(len(matrix), np.int32)
        for chunk in self._chunks_of(band):
            np.add.at(hits, chunk.of_band(band)[0], 1)
            self._db.workers.check()
        how = self._options.duplicates
        if how == "error":
            raise self._repeated_cell(band, hits)
        # A range of cells at a time, so that memory holds its rows and a cancel gets through.
        matrix[hits > 1], hits[hits == 1] = np.nan, 0
        most_rows = min(_REPEATS_PER_STEP, self._db.memory_limit // 256)
        steps = np.cumsum(hits, dtype=np.int64) // most_rows
        for step in np.flatnonzero(np.bincount(steps[hits > 0])):
            wanted, found = (steps == step) & (hits > 0), []
            for chunk in self._chunks_of(band):
                cells, values = chunk.of_band(band)
                chosen = np.flatnonzero(wanted[cells] & ~np.isnan(values))
                found.append((cells[chosen], values[chosen]))
            cells, values = map(np.concatenate, zip(*found, strict=True))
            if len(cells):
                where, result = aggregate_by_cell(cells, values, how)
                matrix[where] = result
            self._db.workers.check()

    def _repeated_cell(self, band: int, hits: Integers32) -> InvalidData:
        first, n_repeated = int((hits > 1).argmax()), np.count_nonzero(hits > 1)
        row, column = divmod(first, len(self.samples))
        count = f"{n_repeated:,} cells have" if n_repeated > 1 else "1 cell has"
        return InvalidData(
            f"table {self._relation.name} has {hits[first]} values for gene"
            f' "{self.genes[self._starts[band] + row]}" in sample "{self.samples[column]}"',
            detail=f"{'At least ' * (len(self._starts) > 1)}{count} more than one value.",
            hint="Pass duplicates => 'mean' to average them (or 'median', 'max', 'sum').",
        )


def _vertical(relation: Relation, options: PivotOptions) -> sql.Vertical:
    gene, sample, value = (relation.column(name) for name in options[:3])
    if len({gene, sample, value}) < 3:
        raise InvalidArgument("gene_column, sample_column and value_column must differ")
    if not value.is_number:
        raise InvalidData(
            f'column "{value.name}" of table {relation.name} is of type {value.type}, not a number',
            hint="Cast it in a view, or pass another value_column.",
        )
    return sql.Vertical(
        relation.sql,
        sql.Key(gene.name, gene.integer_width),
        sql.Key(sample.name, sample.integer_width),
        value.name,
    )
