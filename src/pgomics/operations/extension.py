"""`omics.add_samples`: widens a dataset without reading or writing the cells that it has."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pgomics.errors import AlreadyExists, InvalidArgument, NotSupported, quoted_list
from pgomics.kernels.arrays import Floats
from pgomics.kernels.summary import Moments
from pgomics.operations.arguments import operation
from pgomics.operations.batches import Batch, Batches, one_row
from pgomics.operations.blocks import block_height
from pgomics.operations.database import Database
from pgomics.operations.datasets import read_source, source_relation
from pgomics.operations.matrix import Matrix, lock_own_dataset, open_matrix
from pgomics.operations.pivot import Pivot, PivotOptions
from pgomics.operations.relations import open_relation
from pgomics.operations.scratch import ScratchMatrix
from pgomics.operations.versions import Inherited, NamedBlock, write_version

# Each addition writes the samples after the base again. Past this share of it, all make a new base.
_MOST_ADDED = 0.25


class _Added(NamedTuple):
    genes: list[str]
    samples: list[str]
    cells: ScratchMatrix


@operation
def add_samples(
    db: Database, *, dataset: str, source: str | None, from_dataset: str | None
) -> Batches:
    if source is not None and from_dataset is not None:
        raise InvalidArgument("source and from_dataset contradict each other", hint="Give one.")
    name = lock_own_dataset(db, dataset).name
    yield db.with_new_snapshot(partial(_add, db, name, source, from_dataset))


def _add(db: Database, name: str, source: str | None, from_dataset: str | None) -> Batch:
    old, origin = open_matrix(db, name, db.user), read_source(db, name, db.user)
    if origin["kind"] == "derived":
        raise NotSupported(
            f'dataset "{name}" is derived, and new samples would not be prepared like its own',
            hint=f'Add them to "{origin["label"]}", and refresh this dataset.',
        )
    from_table = origin["kind"] == "table"
    options = PivotOptions(**origin["options"]) if from_table else PivotOptions()
    absent = 0.0 if options.absent == "zero" else np.nan
    if from_dataset is not None:
        other, from_own_table = open_matrix(db, from_dataset), False
        added = _held(db, other.genes, other.samples, (block.values for block in other.blocks()))
    else:
        relation = open_relation(db, source) if source else source_relation(old, origin)
        from_own_table = from_table and relation[:2] == (origin["schema"], origin["table"])
        pivot = Pivot(db, relation, options, old.samples if from_own_table else ())
        added = _held(db, pivot.genes, pivot.samples, (values for _, values in pivot.blocks()))
        del pivot
    if repeated := sorted(set(added.samples) & set(old.samples)):
        raise AlreadyExists(
            f'dataset "{name}" already has the samples {quoted_list(repeated)}',
            hint="Leave them out, or rename them.",
        )
    n_genes = _append(old, added, absent) if added.samples else old.n_genes
    if from_table and not from_own_table:
        _note_foreign_samples(old, origin, added.samples)
    return one_row(
        name=name,
        n_genes=n_genes,
        n_samples=old.n_samples + len(added.samples),
        genes_added=n_genes - old.n_genes,
        samples_added=len(added.samples),
    )


def _held(db: Database, genes: list[str], samples: list[str], blocks: Iterable[Floats]) -> _Added:
    held, start = ScratchMatrix(db, len(genes), len(samples)), 0
    for values in blocks:
        held[start : start + len(values)] = values
        start += len(values)
    return _Added(genes, samples, held)


def _append(old: Matrix, added: _Added, absent: float) -> int:
    """The old genes keep their order, and new ones follow. Gives their number."""
    genes, samples, cells = added
    row_of = dict(zip(genes, range(len(genes)), strict=True))
    all_genes = list(dict.fromkeys(old.genes) | row_of)
    rows = np.array([row_of.get(name, -1) for name in all_genes])
    base = _lasting_base(old)
    carried = old.samples[base.n_samples :] if base else old.samples
    stored = old.stored.without_base() if base else old.stored

    def blocks() -> Iterator[NamedBlock]:
        height = block_height(len(carried) + len(samples))
        for start in range(0, len(all_genes), height):
            part = rows[start : start + height]
            values = np.full((len(part), len(carried) + len(samples)), absent)
            before, after = np.hsplit(values, [len(carried)])
            after[part >= 0] = cells.take(part[part >= 0])
            known = range(old.n_genes if carried else 0)[start : start + height]
            for block in stored.blocks(known):
                before[block.rows] = block.values
            yield all_genes[start : start + height], values

    write_version(
        old.db,
        old.dataset_id,
        carried + samples,
        blocks(),
        distribute=old.distributed,
        inherited=_inherit(base, len(all_genes), absent) if base else None,
    )
    old.db.execute("DELETE FROM omics_store.quantization WHERE version = $1", old.version)
    return len(all_genes)


def _lasting_base(old: Matrix) -> Matrix | None:
    if old.base is None:
        return old
    version, n_genes, n_samples, _ = old.base
    if old.n_samples - n_samples > _MOST_ADDED * n_samples:
        return None
    return replace(old, version=int(version), n_genes=n_genes, n_samples=n_samples, base=None)


def _inherit(base: Matrix, n_genes: int, absent: float) -> Inherited:
    n_new = n_genes - base.n_genes
    of_new_genes = Moments.of_constant(absent, base.n_samples, n_new)
    in_new_genes = Moments.of_constant(absent, n_new, base.n_samples)
    query = "SELECT all_integers FROM omics_store.version WHERE id = $1"
    return Inherited(
        base.version,
        absent,
        base.samples,
        base.statistics("genes").moments.followed_by(of_new_genes),
        base.statistics("samples").moments.merge(in_new_genes),
        bool(base.db.query(query, base.version)[0]["all_integers"]),
    )


def _note_foreign_samples(old: Matrix, origin: dict[str, Any], samples: list[str]) -> None:
    """So that a refresh from the dataset's own table does not drop them unasked."""
    noted = origin | {"added": origin.get("added", []) + samples}
    old.db.execute(
        "UPDATE omics_store.dataset SET source = $2 WHERE id = $1", old.dataset_id, noted
    )
