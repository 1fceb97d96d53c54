"""Reads genes from a table with a row for each, a block at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pgomics.errors import InvalidData
from pgomics.kernels.arrays import Block, Floats, Integers
from pgomics.operations.database import Database

# A block and its copies on the way out of PostgreSQL stay in the processor's cache.
BLOCK_CELLS = 2**17


def block_height(n_samples: int) -> int:
    return max(1, BLOCK_CELLS // n_samples)


class GeneTable(NamedTuple):
    """SQL for a gene's raw `cells`, and for its rows: by a range ($2, $3), or by a list ($2)."""

    cells: str
    by_range: str
    by_list: str

    @classmethod
    def where(cls, cells: str, rows: str) -> "GeneTable":
        by_range = "position BETWEEN $2::integer AND $3::integer"
        return cls(cells, f"{rows} AND {by_range}", f"{rows} AND position = ANY ($2)")


LOCAL = GeneTable.where(
    "omics_internal.pack(expression)", "omics_store.expression WHERE version = $1"
)
PART = GeneTable.where("cells", "omics_store.part_row WHERE part = $1::uuid")
DISTRIBUTED = GeneTable(
    "cells",
    "omics_internal.fetch($1, $2::integer, $3::integer, NULL)",
    "omics_internal.fetch($1, NULL, NULL, $2)",
)


class Base(NamedTuple):
    """Where the cells of a version's first samples lie. Later genes have `filler` there."""

    key: int | str
    n_genes: int
    n_samples: int
    filler: float


class StoredGenes(NamedTuple):
    """`key` is $1. `n_samples` includes those of the `base`. `label` names them in an error."""

    db: Database
    table: GeneTable
    key: int | str
    n_samples: int
    label: str
    base: Base | None = None

    def blocks(self, genes: Integers | range) -> Iterator[Block]:
        """A range stands for all the genes that are stored between its ends."""
        height = block_height(self.n_samples)
        for start in range(0, len(genes), height):
            yield Block(start, self._read(genes[start : start + height]))

    def without_base(self) -> "StoredGenes":
        """The cells of the samples that came after the base."""
        n_before = self.base.n_samples if self.base else 0
        return self._replace(n_samples=self.n_samples - n_before, base=None)

    def _read(self, genes: Integers | range) -> Floats:
        if self.base:
            return self._joined(genes, self.base)
        if isinstance(genes, range):
            wanted = np.arange(genes.start, genes.stop, genes.step)
            return self._query(wanted, self.table.by_range, genes[0] + 1, genes[-1] + 1)
        return self._query(genes, self.table.by_list, (genes + 1).astype(np.int32))

    def _joined(self, genes: Integers | range, base: Base) -> Floats:
        values = np.empty((len(genes), self.n_samples))
        first, last = np.hsplit(values, [base.n_samples])
        last[:] = self.without_base()._read(genes)
        of_base = self._replace(key=base.key, n_samples=base.n_samples, base=None)
        if isinstance(genes, range) and genes[-1] < base.n_genes:
            first[:] = of_base._read(genes)
            return values
        positions = np.asarray(genes)
        known = positions < base.n_genes
        first[known], first[~known] = of_base._read(positions[known]), base.filler
        return values

    def _query(self, wanted: Integers, rows: str, *parameters: object) -> Floats:
        db = self.db
        (row,) = db.query(
            f"""SELECT string_agg({self.table.cells}, '') AS cells,
                       omics_internal.pack(array_agg(position)) AS positions FROM {rows}""",
            self.key,
            *parameters,
        )
        found = db.unpack(row["positions"], np.int32) - 1
        cells = db.unpack(row["cells"], np.float64)
        if len(cells) != len(found) * self.n_samples:
            raise damaged(self.label)
        values = cells.reshape(len(found), self.n_samples)
        if np.array_equal(found, wanted):
            return values
        if not np.isin(wanted, found).all():
            raise damaged(self.label)
        order = np.argsort(found)
        return values[order[np.searchsorted(found, wanted, sorter=order)]]


def damaged(label: str) -> InvalidData:
    return InvalidData(
        f"the stored rows of {label} do not match its shape",
        detail="They were changed other than through pgomics.",
        hint="Load or create the dataset again with replace => true.",
    )
