"""Writes a matrix as a new, immutable version of a dataset."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pgomics.errors import InvalidData
from pgomics.kernels.arrays import Floats
from pgomics.kernels.summary import Moments, all_integers, row_moments
from pgomics.operations.database import Database
from pgomics.operations.limits import LARGEST_VALUE, check_names, check_shape, check_unique
from pgomics.operations.shards.parts import PartWriter

# Gene names, and their values as genes × samples with NaN for a missing cell.
NamedBlock = tuple[Sequence[str], Floats]

_INSERT_BYTES = 2**21


class Version(NamedTuple):
    dataset_id: int
    n_genes: int
    n_samples: int
    n_missing: int


class Inherited(NamedTuple):
    """The first samples of a new version, whose cells stay with the version `base`."""

    base: int
    filler: float
    samples: list[str]
    by_gene: Moments
    by_sample: Moments
    all_integers: bool


class _Summarized(NamedTuple):
    genes: list[str]
    values: Floats
    by_gene: Moments
    by_sample: Moments
    all_integers: bool


def write_version(
    db: Database,
    dataset_id: int,
    samples: Sequence[str],
    blocks: Iterable[NamedBlock],
    recipe: Mapping[str, Any] | None = None,
    *,
    distribute: bool,
    inherited: Inherited | None = None,
) -> Version:
    """Store the blocks, point the dataset at them, and delete what it no longer needs."""
    if not samples:
        raise InvalidData("the matrix has no samples")
    base, filler, first_samples = inherited[:3] if inherited else (None, None, [])
    all_samples = [*first_samples, *samples]
    check_shape(0, len(all_samples))
    check_names("sample", samples)
    check_unique("sample", all_samples)
    (created,) = db.execute(
        """INSERT INTO omics_store.version (dataset, owner, base, filler, recipe)
           VALUES ($1, current_user, $2::bigint, $3::float8, $4) RETURNING id""",
        *(dataset_id, base, filler, json.dumps(recipe) if recipe else None),
    )
    writer = _Writer(db, created["id"], all_samples, distribute, inherited)
    db.workers.feed(_summarize, _pieces(blocks, len(samples), db.memory_limit), writer.add)
    n_missing = writer.finish()
    db.execute("UPDATE omics_store.dataset SET version = $2 WHERE id = $1", dataset_id, writer.id)
    db.execute(
        "DELETE FROM omics_store.version WHERE dataset = $1 AND id <> $2 AND id <> $3",
        *(dataset_id, writer.id, base or writer.id),
    )
    return Version(dataset_id, len(writer.genes), len(all_samples), n_missing)


def _pieces(blocks: Iterable[NamedBlock], n_samples: int, memory: int) -> Iterator[NamedBlock]:
    # Several are on their way at a time, each in several copies.
    rows = max(1, min(_INSERT_BYTES, memory // 128) // (8 * n_samples + 64))
    for genes, values in blocks:
        if values.shape != (len(genes), n_samples):
            raise ValueError("a block's names and values differ in shape")
        for start in range(0, len(genes), rows):
            yield genes[start : start + rows], values[start : start + rows]


def _summarize(block: NamedBlock) -> _Summarized:
    values = np.ascontiguousarray(block[1], dtype=np.float64)
    return _Summarized(
        list(block[0]), values, row_moments(values), row_moments(values.T), all_integers(values)
    )


class _Writer:
    def __init__(
        self,
        db: Database,
        version: int,
        samples: list[str],
        distribute: bool,
        inherited: Inherited | None,
    ) -> None:
        self.db = db
        self.id = version
        self.samples = samples
        self.genes: list[str] = []
        self.by_sample: Moments | None = None
        self.inherited = inherited
        self.all_integers = inherited.all_integers if inherited else True
        self.own_samples = samples[len(inherited.samples) :] if inherited else samples
        self.parts = PartWriter(db, version, len(self.own_samples)) if distribute else None

    def add(self, block: _Summarized) -> None:
        check_shape(len(self.genes) + len(block.genes), len(self.samples))
        check_names("gene", block.genes)
        self._check_values(block)
        by_gene, start = block.by_gene, len(self.genes)
        if self.inherited:
            by_gene = self.inherited.by_gene.part(start, start + len(block.genes)).merge(by_gene)
        columns = self._statistics("genes", by_gene, start) | {"gene": block.genes}
        if self.parts:
            self.parts.add(block.values)
        else:
            columns["expression"] = block.values
        self.db.insert("omics_store.expression", columns)
        self.genes += block.genes
        self.all_integers &= block.all_integers
        merged = self.by_sample
        self.by_sample = block.by_sample if merged is None else merged.merge(block.by_sample)

    def finish(self) -> int:
        """Returns the number of missing cells."""
        if self.by_sample is None:
            raise InvalidData("the matrix has no genes")
        check_unique("gene", self.genes)
        if self.parts:
            self.parts.verify()
        if self.inherited:
            self.by_sample = self.inherited.by_sample.followed_by(self.by_sample)
        self.db.insert(
            "omics_store.sample",
            self._statistics("samples", self.by_sample, 0) | {"sample": self.samples},
        )
        n_missing = len(self.genes) * len(self.samples) - int(self.by_sample.n.sum())
        self.db.execute(
            """UPDATE omics_store.version
               SET genes = $2, samples = $3, n_genes = $4, n_samples = $5, n_missing = $6,
                   minimum = nullif($7, 'NaN'), maximum = nullif($8, 'NaN'), all_integers = $9
               WHERE id = $1""",
            self.id,
            self.genes,
            self.samples,
            len(self.genes),
            len(self.samples),
            n_missing,
            np.fmin.reduce(self.by_sample.min),
            np.fmax.reduce(self.by_sample.max),
            self.all_integers,
        )
        return n_missing

    def _statistics(self, axis: str, moments: Moments, offset: int) -> dict[str, object]:
        """Stores their packed form, and gives the columns for their rows."""
        packed = np.column_stack([moments.n, moments.mean, moments.sd, moments.min, moments.max])
        self.db.execute(
            "INSERT INTO omics_store.packed_statistics VALUES ($1, $2, $3, $4)",
            *(self.id, axis, offset + 1, packed),
        )
        return {
            "version": self.id,
            "position": np.arange(len(moments.n), dtype=np.int32) + (offset + 1),
            "n": moments.n.astype(np.int32),
            "mean": moments.mean,
            "sd": moments.sd,
            "min": moments.min,
            "max": moments.max,
        }

    def _check_values(self, block: _Summarized) -> None:
        if (np.fmax(-block.by_sample.min, block.by_sample.max) > LARGEST_VALUE).any():
            row, column = np.argwhere(np.abs(block.values) > LARGEST_VALUE)[0]
            value = block.values[row, column]
            gene, sample = block.genes[row], self.own_samples[column]
            kind = "an infinite" if np.isinf(value) else "too large a"
            raise InvalidData(
                f'gene "{gene}" has {kind} value in sample "{sample}"',
                detail=f"It is {value:g}; values must lie within ±{LARGEST_VALUE:g}.",
                hint="Make it a missing cell. If it is the log of zero, add a pseudocount first.",
            )
