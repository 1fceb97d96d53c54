"""One version of a dataset, opened for reading."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from pgomics.errors import (
    InvalidArgument,
    NotFound,
    PermissionDenied,
    nearest_hint,
    quoted_list,
)
from pgomics.kernels.arrays import Block, Floats, Integers
from pgomics.kernels.rows import Rows, is_every
from pgomics.kernels.summary import Moments
from pgomics.operations.blocks import DISTRIBUTED, LOCAL, Base, StoredGenes, damaged
from pgomics.operations.database import Database
from pgomics.operations.limits import BYTES_PER_NAME
from pgomics.sqlgen.storage import stored_rows
from pgomics.sqlgen.wrappers import NAME_SEPARATOR

SYMBOL = "symbol"
_NAMES_PER_LOOK_UP = 40


class Statistics(NamedTuple):
    """Of each gene's or sample's observed cells; NaN where undefined. A constant one's sd is 0."""

    n: Floats
    mean: Floats
    sd: Floats
    min: Floats
    max: Floats

    @property
    def moments(self) -> Moments:
        squares = np.nan_to_num(self.sd**2 * (self.n - 1))
        return Moments(self.n.astype(np.int64), self.mean, squares, self.min, self.max)


@dataclass
class Matrix:
    """Positions are zero-based here, and one-based in `omics_store.expression`."""

    db: Database
    dataset_id: int
    name: str
    owner: str
    version: int
    n_genes: int
    n_samples: int
    n_missing: int
    minimum: float | None
    maximum: float | None
    looks_like: str | None
    shards: list[str] | None
    base: Base | None

    @property
    def owned(self) -> bool:
        return self.owner == self.db.user

    @property
    def distributed(self) -> bool:
        return self.shards is not None

    @property
    def stored(self) -> StoredGenes:
        table = DISTRIBUTED if self.distributed else LOCAL
        return StoredGenes(self.db, table, self.version, self.n_samples, self._label, self.base)

    @property
    def sql(self) -> str:
        """A query with the columns of `omics_store.expression`."""
        return stored_rows(self.version, distributed=self.distributed, has_base=bool(self.base))

    @cached_property
    def recipe(self) -> dict[str, Any] | None:
        """The steps that changed the values of a derived dataset, with what they fitted."""
        text = self.recipe_text
        return json.loads(text) if text else None

    @property
    def recipe_text(self) -> str | None:
        query = "SELECT recipe FROM omics_store.version WHERE id = $1"
        text: str | None = self.db.query(query, self.version)[0]["recipe"]
        return text

    @cached_property
    def genes(self) -> list[str]:
        return self._names("genes", self.n_genes)

    @cached_property
    def samples(self) -> list[str]:
        return self._names("samples", self.n_samples)

    def blocks(self, genes: Integers | None = None) -> Iterator[Block]:
        """All genes in order, or those at the positions `genes`, a few at a time.

        Values are C-contiguous and may be read-only. A block's `start` counts within `genes`.
        """
        if genes is None or is_every(genes, self.n_genes):
            return self.stored.blocks(range(self.n_genes))
        return self.stored.blocks(genes)

    def rows(self, genes: Integers | None = None) -> Rows:
        """For passes over all genes, or over those at these positions."""
        count = self.n_genes if genes is None else len(genes)
        genes = None if genes is None or is_every(genes, self.n_genes) else genes

        def blocks() -> Iterator[Block]:
            for block in self.blocks(genes):
                self.db.progress("reading genes", block.rows.stop, count)
                yield block

        shards = None
        # A request to a shard is an INSERT, so a read-only transaction fetches the blocks.
        if self.shards and self.db.can_write:
            from pgomics.operations.shards.parts import shards_of

            shards = shards_of(self.stored, self.n_genes, len(self.shards), genes)
        return Rows((count, self.n_samples), blocks, self.db.workers, shards=shards)

    def read(self, genes: Integers | None = None) -> Floats:
        """All genes, or those at the positions `genes`, as one writable array."""
        shape = (self.n_genes if genes is None else len(genes), self.n_samples)
        self.db.require_memory(8 * shape[0] * shape[1], f'reading dataset "{self.name}"')
        values = np.empty(shape)
        for block in self.blocks(genes=genes):
            values[block.rows] = block.values
        return values

    def statistics(self, axis: Literal["genes", "samples"]) -> Statistics:
        (row,) = self.db.query(
            """SELECT string_agg(omics_internal.pack(packed), '' ORDER BY position) AS packed
               FROM omics_store.packed_statistics WHERE version = $1 AND axis = $2""",
            self.version,
            axis,
        )
        packed = self.db.unpack(row["packed"], np.float64)
        count = self.n_genes if axis == "genes" else self.n_samples
        if len(packed) != count * len(Statistics._fields):
            raise damaged(self._label)
        return Statistics(*packed.reshape(count, -1).T.copy())

    def annotation_values(self, axis: str, name: str) -> tuple[str, dict[str, str]] | None:
        """An annotation's type, and its text by gene or sample name."""
        rows = self.db.query(
            """SELECT type, by_name::text FROM omics_store.annotation
               WHERE dataset = $1 AND axis = $2 AND name = $3""",
            self.dataset_id,
            axis,
            name,
        )
        return (rows[0]["type"], json.loads(rows[0]["by_name"])) if rows else None

    @cached_property
    def genes_by_symbol(self) -> dict[str, list[int]]:
        """The positions of the genes with each value of the annotation `symbol`."""
        _, symbols = self.annotation_values("genes", SYMBOL) or ("", {})
        found: dict[str, list[int]] = {}
        for position, gene in enumerate(self.genes):
            if gene in symbols:
                found.setdefault(symbols[gene], []).append(position)
        return found

    def gene_positions(self, names: Sequence[str]) -> Integers:
        """Each gene once, in the order given. A symbol stands for all the genes that have it."""
        by_name = self._find_genes(names)
        unknown = [n for n in names if n not in by_name and n not in self.genes_by_symbol]
        if unknown:
            raise self._unknown("gene", unknown, [*self.genes, *self.genes_by_symbol])
        groups = ([by_name[n]] if n in by_name else self.genes_by_symbol[n] for n in names)
        return np.fromiter(dict.fromkeys(p for group in groups for p in group), np.int64)

    def gene_position(self, name: str) -> int:
        """The one gene with this name, or else with this symbol."""
        positions = self.gene_positions([name])
        if len(positions) > 1:
            raise InvalidArgument(
                f'symbol "{name}" stands for {len(positions)} genes of dataset "{self.name}"',
                hint=f"Name one of {quoted_list(self.gene_names(positions))}.",
            )
        return int(positions[0])

    def gene_names(self, positions: Integers) -> list[str]:
        if is_every(positions, self.n_genes):
            return self.genes
        if not self._are_few(len(positions)):
            return [self.genes[position] for position in positions.tolist()]
        name_of = {p: gene for gene, p in self._look_up("position", (positions + 1).astype("i4"))}
        if len(name_of) < len(set(positions.tolist())):
            raise damaged(self._label)
        return [name_of[position] for position in positions.tolist()]

    def sample_positions(self, names: Sequence[str]) -> Integers:
        """Each sample once, in the order given."""
        by_name = dict(zip(self.samples, range(self.n_samples), strict=True))
        if unknown := [name for name in names if name not in by_name]:
            raise self._unknown("sample", unknown, self.samples)
        return np.fromiter(dict.fromkeys(by_name[name] for name in names), np.int64)

    def notice_if_counts(self) -> None:
        """For analyses that a few large genes would dominate."""
        if self.looks_like == "counts" and (self.maximum or 0) >= 1000:
            self.db.notice(
                f'dataset "{self.name}" looks like raw counts, and is analysed as it is',
                hint="To normalize it first, use omics.derive_dataset with"
                " transform => 'median_of_ratios, log2'.",
            )

    @property
    def _label(self) -> str:
        return f'dataset "{self.name}"'

    def _are_few(self, count: int) -> bool:
        """Whether the index finds so many genes sooner than all the names can be fetched."""
        return "genes" not in vars(self) and count * _NAMES_PER_LOOK_UP < self.n_genes

    def _find_genes(self, names: Sequence[str]) -> dict[str, int]:
        """The positions of these genes, and perhaps of others."""
        if self._are_few(len(names)):
            return dict(self._look_up("gene", list(names)))
        return dict(zip(self.genes, range(self.n_genes), strict=True))

    def _look_up(self, column: str, wanted: object) -> list[tuple[str, int]]:
        rows = self.db.query(
            f"""SELECT e.gene, e.position - 1 AS position FROM unnest($2) AS wanted, LATERAL (
                    SELECT gene, position FROM omics_store.expression
                    WHERE version = $1 AND {column} = wanted OFFSET 0) AS e
                WHERE e.position BETWEEN 1 AND $3""",
            *(self.version, wanted, self.n_genes),
        )
        return [(row["gene"], row["position"]) for row in rows]

    def _names(self, axis: str, count: int) -> list[str]:
        self.db.require_memory(count * BYTES_PER_NAME, f"naming the {axis} of {self._label}")
        (row,) = self.db.query(
            f"SELECT array_to_string({axis}, $2) AS names FROM omics_store.version WHERE id = $1",
            self.version,
            NAME_SEPARATOR,
        )
        names: list[str] = (row["names"] or "").split(NAME_SEPARATOR)
        if len(names) != count:
            raise damaged(self._label)
        return names

    def _unknown(self, noun: str, unknown: list[str], valid: list[str]) -> NotFound:
        return NotFound(
            f'dataset "{self.name}" has no {noun} "{unknown[0]}"',
            detail=f"Also unknown: {quoted_list(unknown[1:])}." if len(unknown) > 1 else None,
            hint=nearest_hint(unknown[0], valid),
        )


def open_matrix(db: Database, dataset: str, owner: str | None = None) -> Matrix:
    """The current version of what `dataset` means to the caller."""
    (found,) = db.query("SELECT omics_internal.version_of($1, $2) AS version", dataset, owner)
    rows = db.query(
        """SELECT v.dataset AS dataset_id, d.name, d.owner, d.version, d.n_genes, d.n_samples,
                  d.n_missing, d.minimum, d.maximum, d.looks_like, d.shards, v.base, v.filler
           FROM omics.datasets AS d JOIN omics_store.version AS v ON v.id = d.version
           WHERE v.id = $1::bigint AND v.n_genes > 0 AND v.n_samples > 0""",
        found["version"],
    )
    if not rows:
        raise damaged(f'dataset "{dataset}"')
    fields = rows[0]
    filler = fields.pop("filler")
    if fields["base"] is not None:
        shape = "SELECT n_genes, n_samples FROM omics_store.version WHERE id = $1"
        fields["base"] = Base(fields["base"], **db.query(shape, fields["base"])[0], filler=filler)
        if filler is None or not 0 < fields["base"].n_samples < fields["n_samples"]:
            raise damaged(f'dataset "{dataset}"')
    return Matrix(db, **fields)


def lock_own_dataset(db: Database, dataset: str, owner: str | None = None) -> Matrix:
    """Open the caller's own dataset, and make others who would change it wait for this call.

    After a wait, the version opened may be gone: go on within `db.with_new_snapshot`.
    """
    matrix = open_matrix(db, dataset, owner)
    if not matrix.owned:
        raise PermissionDenied(
            f'dataset "{dataset}" belongs to role "{matrix.owner}"',
            hint="Only its owner can change it. omics.derive_dataset makes a copy of your own.",
        )
    lock = "SELECT 1 FROM omics_store.dataset WHERE id = $1 FOR NO KEY UPDATE"
    if not db.execute(lock, matrix.dataset_id):
        raise NotFound(f'dataset "{dataset}" does not exist')
    return matrix
