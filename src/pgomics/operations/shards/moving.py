"""Moves a version's cells to the shards and back. It stays the same version, with its models."""

from collections.abc import Callable
from functools import partial

import numpy as np

from pgomics.operations.arguments import operation
from pgomics.operations.batches import Batches
from pgomics.operations.database import Database
from pgomics.operations.matrix import Matrix, lock_own_dataset, open_matrix
from pgomics.operations.shards.parts import PartWriter, shard_names, sweep


@operation
def distribute_dataset(db: Database, *, dataset: str) -> Batches:
    matrix = _change(db, dataset, _distribute)
    names = shard_names(db.execute, matrix.version)
    counts = np.bincount(np.arange(matrix.n_genes) % len(names), minlength=len(names))
    yield {"shard": names, "n_genes": counts}


@operation
def gather_dataset(db: Database, *, dataset: str) -> None:
    _change(db, dataset, _gather)


@operation
def sweep_shards(db: Database) -> Batches:
    rows = sweep(db)
    yield {column: [row[column] for row in rows] for column in ("shard", "n_parts", "error")}


def _change(db: Database, dataset: str, change: Callable[[Matrix], None]) -> Matrix:
    def changed(name: str) -> Matrix:
        matrix = open_matrix(db, name, db.user)
        change(matrix)
        return matrix

    return db.with_new_snapshot(partial(changed, lock_own_dataset(db, dataset).name))


def _distribute(matrix: Matrix) -> None:
    db = matrix.db
    if matrix.distributed:
        # Deal it out again, over the shards that there are now.
        _gather(matrix)
        db.with_new_snapshot(lambda: _distribute(open_matrix(db, matrix.name, db.user)))
        return
    writer = PartWriter(db, matrix.version, matrix.n_samples)
    for block in matrix.blocks():
        writer.add(block.values)
        db.progress("sending genes", block.rows.stop, matrix.n_genes)
    writer.verify()
    db.execute(
        "UPDATE omics_store.expression SET expression = NULL WHERE version = $1", matrix.version
    )
    _drop_base(matrix)


def _gather(matrix: Matrix) -> None:
    db = matrix.db
    if not matrix.distributed:
        db.notice(f'dataset "{matrix.name}" is not distributed')
        return
    for block in matrix.blocks():
        db.execute(
            """UPDATE omics_store.expression
               SET expression = ($4)[(position - $2) * $5 + 1 : (position - $2 + 1) * $5]
               WHERE version = $1 AND position BETWEEN $2::integer AND $3::integer""",
            *(matrix.version, block.start + 1, block.rows.stop, block.values, matrix.n_samples),
        )
        db.progress("fetching genes", block.rows.stop, matrix.n_genes)
    db.execute("SELECT omics_internal.retire($1)", matrix.version)
    _drop_base(matrix)


def _drop_base(matrix: Matrix) -> None:
    """The version has just been given whole rows."""
    if matrix.base:
        unlink = "UPDATE omics_store.version SET base = NULL, filler = NULL WHERE id = $1"
        matrix.db.execute(unlink, matrix.version)
        matrix.db.execute("DELETE FROM omics_store.version WHERE id = $1", matrix.base.key)
