"""`omics.add_samples`: widens a dataset without pivoting again the samples that it has."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np

from pgomics.errors import AlreadyExists, InvalidArgument, NotSupported, quoted_list
from pgomics.kernels.arrays import Floats
from pgomics.operations.arguments import operation
from pgomics.operations.batches import Batch, Batches, one_row
from pgomics.operations.database import Database
from pgomics.operations.datasets import read_source, source_relation
from pgomics.operations.matrix import Matrix, lock_own_dataset, open_matrix
from pgomics.operations.pivot import PivotOptions, open_pivot
from pgomics.operations.relations import open_relation
from pgomics.operations.scratch import ScratchMatrix
from pgomics.operations.versions import NamedBlock, write_version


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
    with ExitStack() as stack:
        if from_dataset is not None:
            other, from_own_table = open_matrix(db, from_dataset), False
            genes, samples, blocks = other.genes, other.samples, (b.values for b in other.blocks())
        else:
            relation = open_relation(db, source) if source else source_relation(old, origin)
            from_own_table = from_table and relation[:2] == (origin["schema"], origin["table"])
            known = old.samples if from_own_table else ()
            pivot = stack.enter_context(open_pivot(db, relation, options, known))
            genes, samples, blocks = pivot.genes, pivot.samples, (b[1] for b in pivot.blocks())
        if repeated := sorted(set(samples) & set(old.samples)):
            raise AlreadyExists(
                f'dataset "{name}" already has the samples {quoted_list(repeated)}',
                hint="Leave them out, or rename them.",
            )
        n_genes = old.n_genes
        if samples:
            added = _held(db, blocks, len(genes), len(samples))
            stack.close()
            n_genes = write_version(
                db,
                old.dataset_id,
                old.samples + samples,
                _side_by_side(old, genes, added, absent),
                distribute=old.distributed,
            ).n_genes
    if from_table and not from_own_table:
        _note_foreign_samples(old, origin, samples)
    return one_row(
        name=name,
        n_genes=n_genes,
        n_samples=old.n_samples + len(samples),
        genes_added=n_genes - old.n_genes,
        samples_added=len(samples),
    )


def _held(db: Database, blocks: Iterable[Floats], n_genes: int, n_samples: int) -> ScratchMatrix:
    held, start = ScratchMatrix(db, n_genes, n_samples), 0
    for values in blocks:
        held[start : start + len(values)] = values
        start += len(values)
    return held


def _side_by_side(
    old: Matrix, genes: list[str], added: ScratchMatrix, absent: float
) -> Iterator[NamedBlock]:
    """The old genes in their order, and then the new ones."""
    row_of = dict(zip(genes, range(len(genes)), strict=True))

    def widened(names: list[str], values: Floats) -> NamedBlock:
        rows = np.array([row_of.pop(name, -1) for name in names])
        new = np.where(rows[:, None] < 0, absent, added.take(rows.clip(0)))
        return names, np.hstack([values, new])

    height = max(1, 2**18 // (old.n_samples + added.width))
    for block in old.blocks():
        for start in range(0, len(block.values), height):
            part = slice(start, start + height)
            yield widened(old.genes[block.rows][part], block.values[part])
    new_genes = list(row_of)
    for start in range(0, len(new_genes), height):
        names = new_genes[start : start + height]
        yield widened(names, np.full((len(names), old.n_samples), absent))


def _note_foreign_samples(old: Matrix, origin: dict[str, Any], samples: list[str]) -> None:
    """So that a refresh from the dataset's own table does not drop them unasked."""
    noted = origin | {"added": origin.get("added", []) + samples}
    old.db.execute(
        "UPDATE omics_store.dataset SET source = $2 WHERE id = $1", old.dataset_id, noted
    )
