"""The engine `sql`, and the queries for U that the engine `tvf` shares with it.

Python writes each query and carries small results to the next; it does none of the arithmetic.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np

from pgomics.errors import Conflict
from pgomics.kernels.arrays import Block, Floats
from pgomics.kernels.pca.decomposition import Decomposition
from pgomics.kernels.pca.standardization import LEAST_CV, Standardization
from pgomics.operations.database import Database, Row
from pgomics.operations.pca.inputs import Input
from pgomics.operations.pca.sql_eigen import SqlEigenproblem, check_order
from pgomics.operations.work_tables import work_table
from pgomics.sqlgen import pca_rows
from pgomics.sqlgen.pca_rows import RowSource

# Smaller tiles repeat the work of spreading each row; larger ones outgrow the processor's cache.
_GRAM_TILE = 25
_VECTORS_PER_PRODUCT = 20
_VECTORS_PER_DEFLATION = 50


@dataclass(frozen=True)
class SqlRows:
    """The standardized matrix X, as a query."""

    db: Database
    source: RowSource
    height: int
    typical: float
    engine: str
    work_tables: ExitStack
    in_work_table: bool = False

    @classmethod
    def of(
        cls, chosen: Input, z: Standardization, transposed: bool, engine: str, tables: ExitStack
    ) -> "SqlRows":
        n_genes, n_samples = chosen.rows.shape
        typical = (z.squares / (n_genes * n_samples)) ** 0.5
        rows = cls(chosen.matrix.db, _stored(chosen, z), n_genes, typical, engine, tables)
        if chosen.n_missing:
            rows = rows._uploaded(chosen, z)
        source = pca_rows.flushed(rows.source, typical)
        if transposed:
            return replace(rows, source=pca_rows.transposed(source, n_genes), height=n_samples)
        return replace(rows, source=source)

    def gram(self) -> Floats:
        order = self.source.width
        gram = np.empty((order, order))
        done = 0
        for query, places in self.gram_queries():
            a, b = np.transpose(places)
            gram[a, b] = gram[b, a] = self.db.unpack(self._read(query)["sums"], np.float64)
            done += len(places)
            self.db.progress("Gram matrix", done, order * (order + 1) // 2)
        return gram

    def gram_queries(self) -> Iterator[tuple[str, list[tuple[int, int]]]]:
        tiles = pca_rows.tiles(self.source.width, _GRAM_TILE)
        for first, second in combinations_with_replacement(tiles, 2):
            yield pca_rows.gram_tile(self.source, first, second)

    def products(self, vectors: Floats) -> Floats:
        """Xv for each row v of `vectors`, a row each."""
        result = np.empty((len(vectors), self.height))
        for group in pca_rows.tiles(len(vectors), _VECTORS_PER_PRODUCT):
            row = self._read(pca_rows.row_products(self.source, vectors[group].tolist()))
            found = self.db.unpack(row["products"], np.float64).reshape(self.height, -1)
            result[group] = found[np.argsort(found[:, 0]), 1:].T
            self.db.progress("singular vectors", group.stop, len(vectors))
        return result

    def deflated(self, vectors: Floats) -> "SqlRows":
        rows = self
        for group in pca_rows.tiles(len(vectors), _VECTORS_PER_DEFLATION):
            rest = pca_rows.deflated(rows.source, vectors[group].tolist())
            rows = replace(rows, source=pca_rows.flushed(rest, self.typical)).materialized()
        return rows

    def materialized(self) -> "SqlRows":
        table, rows = self._in_new_table()
        # A write takes a new snapshot, in which a refresh may have removed the stored rows.
        if self.db.execute(pca_rows.store(self.source, table))[0]["n_rows"] != self.height:
            raise Conflict("the dataset changed during the analysis", hint="Run it again.")
        return rows

    def _uploaded(self, chosen: Input, z: Standardization) -> "SqlRows":
        """The stored rows lack the cells that were filled in."""
        table, rows = self._in_new_table()

        def upload(block: Block) -> None:
            positions = np.arange(block.rows.start, block.rows.stop)
            self.db.insert(table, {"position": positions, "entries": block.values})

        chosen.rows.then(z).feed(lambda block: block, upload)
        return rows

    def _in_new_table(self) -> tuple[str, "SqlRows"]:
        table = self.work_tables.enter_context(
            work_table(self.db, "x", pca_rows.TABLE, self.engine)
        )
        source = pca_rows.table_rows(table, self.source.width)
        return table, replace(self, source=source, in_work_table=True)

    def _read(self, query: str) -> Row:
        return (self.db.execute if self.in_work_table else self.db.query)(query)[0]


def _stored(chosen: Input, z: Standardization) -> RowSource:
    stored = chosen.matrix.sql
    width = len(chosen.samples)
    positions = None if chosen.selection is None else (chosen.genes + 1).tolist()
    if z.axis == "genes":
        return pca_rows.genes_centered(stored, positions, width, z.scaled, LEAST_CV)
    weights = np.ones(width) if z.weight is None else z.weight
    return pca_rows.samples_centered(stored, positions, z.center.tolist(), weights.tolist())


class SqlEngine:
    def __init__(self, rows: SqlRows, transposed: bool) -> None:
        check_order(rows.source.width, "Pass engine => 'tvf' or 'blas'.")
        self.column_squares: Floats | None = None
        self._eigenproblem = SqlEigenproblem(rows.db, rows.work_tables)
        self._rows = rows.materialized() if transposed else rows
        nothing = np.empty(0), np.empty((0, rows.height)), np.empty((0, rows.source.width))
        self._accepted = [Decomposition(*nothing)]

    def solve(self, count: int) -> Floats:
        self._rows = self._rows.deflated(self._accepted[-1].right)
        gram = self._rows.gram()
        if self.column_squares is None:
            self.column_squares = gram.diagonal()
        self._eigenproblem.tridiagonalize(gram)
        return self._eigenproblem.diagonalize()[:count]

    def accept(self, count: int) -> None:
        right = self._eigenproblem.build_vectors(count)
        values, weights = self._eigenproblem.singular_values()
        self._accepted.append(Decomposition(values, self._rows.products(weights), right))

    def result(self) -> Decomposition:
        return Decomposition(*map(np.concatenate, zip(*self._accepted, strict=True)))
