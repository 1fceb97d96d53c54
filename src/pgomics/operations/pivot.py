"""Reads a vertical table or view as a matrix, in bounded memory."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Literal, NamedTuple

import numpy as np

from pgomics.errors import InvalidArgument, InvalidData
from pgomics.kernels.arrays import Bytes, Floats, Integers
from pgomics.kernels.pivot.cells import (
    Aggregate,
    Cells,
    CellStore,
    Keys,
    Numbered,
    aggregate_by_cell,
    numbered_integers,
    numbered_texts,
    split_pairs,
)
from pgomics.kernels.pivot.compiled import scatter
from pgomics.operations.database import Database, Row
from pgomics.operations.limits import check_shape, control_character
from pgomics.operations.relations import Relation, as_caller
from pgomics.operations.versions import NamedBlock
from pgomics.sqlgen import pivot as sql
from pgomics.sqlgen.wrappers import NAME_SEPARATOR

_MOST_PAGES_PER_CHUNK = 1024
_CHUNKS_PER_WORKER = 4
_ROWS_PER_PAGE = 128
_REPEATS_PER_STEP = 2**20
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


@contextmanager
def open_pivot(
    db: Database, relation: Relation, options: PivotOptions, known: Sequence[str] = ()
) -> Iterator["Pivot"]:
    """Leaves out the `known` samples, and may then have none."""
    with db.scratch_file() as overflow:
        yield Pivot(db, relation, options, known, overflow)


class Pivot:
    """The source is read once, on construction; `blocks` can then be called again and again."""

    def __init__(
        self,
        db: Database,
        relation: Relation,
        options: PivotOptions,
        known: Sequence[str],
        overflow: IO[bytes],
    ) -> None:
        self._db = db
        self._relation = relation
        self._options = options
        self._source = _vertical(relation, options)._replace(known_samples=known)
        self._cells = CellStore(db.memory_limit // 3, overflow)
        self._gene_keys, self._sample_keys = Keys(), Keys()
        with as_caller(db, **(_BY_PAGE if relation.has_pages else {})):
            db.workers.feed(self._number, self._chunks(), self._keep)
        if not (self._gene_keys.numbers or known):
            raise InvalidData(f"table {relation.name} has no rows")
        self.genes, self._row_of = self._gene_keys.in_order()
        self.samples, self._column_of = self._sample_keys.in_order()

    def blocks(self) -> Iterator[NamedBlock]:
        rows = max(1, self._db.memory_limit // 3 // (9 * len(self.samples)))
        for start in range(0, len(self.genes), rows):
            genes = self.genes[start : start + rows]
            yield genes, self._fill(start, len(genes))

    def _chunks(self) -> Iterator[Row]:
        db, threads = self._db, self._db.workers.threads
        # Several chunks are in flight for each thread, each in a few copies.
        pages = int(np.clip(db.memory_limit // threads // 2**19, 16, _MOST_PAGES_PER_CHUNK))
        if not self._relation.has_pages:
            chunks = db.stream(sql.chunks_by_count(self._source, pages * _ROWS_PER_PAGE))
            yield from chunks
            return
        (size,) = db.query(
            f"SELECT pg_catalog.pg_relation_size({self._relation.oid}) AS bytes,"
            " pg_catalog.current_setting('block_size')::integer AS page"
        )
        n_pages = max(1, size["bytes"] // size["page"])
        step = pages if threads == 1 else pages * threads * _CHUNKS_PER_WORKER
        for first in range(0, n_pages, step):
            stop = min(first + step, n_pages)
            # The last range is open, should the table have been rewritten since it was measured.
            query = sql.chunks_by_page(
                self._source, range(first, stop, pages), stop if stop < n_pages else None
            )
            yield from (chunk for chunk in db.query(query) if chunk["cells"])
            db.progress("reading the source", stop, n_pages)

    def _number(self, chunk: Row) -> tuple[Numbered, Numbered, Floats]:
        source, values = self._source, self._db.unpack(chunk["cells"], np.float64)
        if source.pairs_keys:
            pairs = self._db.unpack(chunk["genes"], np.int64)
            if pairs.min() == sql.NULL_KEY:
                raise self._null_key(source.gene, source.sample)
            genes, samples = map(numbered_integers, split_pairs(pairs))
        else:
            genes = self._number_keys("gene", source.gene, chunk["genes"], len(values))
            samples = self._number_keys("sample", source.sample, chunk["samples"], len(values))
        return genes, samples, values

    def _number_keys(self, noun: str, key: sql.Key, packed: bytes, count: int) -> Numbered:
        if key.width:
            numbered: Numbered | None = numbered_integers(self._db.unpack(packed, np.int64))
        else:
            numbered = numbered_texts(packed, NAME_SEPARATOR, count)
        if numbered is None:
            raise control_character(noun)
        if (sql.NULL_KEY if key.width else b"") in numbered.distinct:
            raise self._null_key(key)
        return numbered

    def _null_key(self, *keys: sql.Key) -> InvalidData:
        columns = " or ".join(f'"{key.column}"' for key in keys)
        return InvalidData(
            f"table {self._relation.name} has a NULL or empty key in column {columns}",
            detail="Such a row belongs to no cell.",
            hint="Give it a name, or leave it out with a view.",
        )

    def _keep(self, chunk: tuple[Numbered, Numbered, Floats]) -> None:
        genes, samples, values = chunk
        numbers = self._gene_keys.number(genes.distinct), self._sample_keys.number(samples.distinct)
        check_shape(len(self._gene_keys.numbers), len(self._sample_keys.numbers))
        self._cells.add(Cells(genes.codes, samples.codes, values, *numbers))

    def _placed(self, start: int) -> Iterator[Cells]:
        """The cells with their rows, counted from `start`, and columns in place of numbers."""
        for cells in self._cells:
            yield cells._replace(
                gene_numbers=self._row_of[cells.gene_numbers] - np.int32(start),
                sample_numbers=self._column_of[cells.sample_numbers],
            )
            self._db.workers.check()

    def _fill(self, start: int, n_rows: int) -> Floats:
        shape = (n_rows, len(self.samples))
        matrix = np.full(shape, 0.0 if self._options.absent == "zero" else np.nan)
        hits = np.zeros(shape, np.uint8)
        n_repeated = sum(scatter(*cells, matrix, hits) for cells in self._placed(start))
        if n_repeated:
            self._settle_repeats(start, matrix, hits, n_repeated)
        return matrix

    def _settle_repeats(self, start: int, matrix: Floats, hits: Bytes, n_repeated: int) -> None:
        how = self._options.duplicates
        if how == "error":
            raise self._repeated_cell(start, hits, n_repeated)
        cell, values = self._repeats(start, hits)
        matrix.flat[cell] = np.nan
        # Sorting is done a share of the cells at a time, so that a cancel gets through.
        n_steps = 1 + len(cell) // _REPEATS_PER_STEP
        step_of = np.where(np.isnan(values), -1, cell % n_steps).astype(np.int16)
        for step in range(n_steps):
            if len(chosen := np.flatnonzero(step_of == step)):
                where, result = aggregate_by_cell(cell[chosen], values[chosen], how)
                matrix.flat[where] = result
            self._db.workers.check()

    def _repeats(self, start: int, hits: Bytes) -> tuple[Integers, Floats]:
        """The flat index and the value of each source row whose cell has more than one."""
        found_cells, found_values = [], []
        for genes, samples, values, row_of, column_of in self._placed(start):
            row = row_of[genes].astype(np.int64)
            inside = np.flatnonzero((row >= 0) & (row < len(hits)))
            cell = row[inside] * hits.shape[1] + column_of[samples[inside]]
            repeated = hits.ravel()[cell] > 1
            found_cells.append(cell[repeated])
            found_values.append(values[inside[repeated]])
            self._db.require_memory(32 * sum(map(len, found_cells)), "merging repeated cells")
        return np.concatenate(found_cells), np.concatenate(found_values)

    def _repeated_cell(self, start: int, hits: Bytes, n_repeated: int) -> InvalidData:
        row, column = divmod(int(hits.argmax()), hits.shape[1])
        n_values = sum(
            int(((row_of[genes] == row) & (column_of[samples] == column)).sum())
            for genes, samples, _, row_of, column_of in self._placed(start)
        )
        count = f"{n_repeated:,} cells have" if n_repeated > 1 else "1 cell has"
        return InvalidData(
            f"table {self._relation.name} has {n_values} values for gene"
            f' "{self.genes[start + row]}" in sample "{self.samples[column]}"',
            detail=f"{'At least ' * (len(hits) < len(self.genes))}{count} more than one value.",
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
