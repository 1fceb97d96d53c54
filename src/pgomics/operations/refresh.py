"""Rebuilds a dataset from its source, and says what changed."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pgomics.errors import InvalidData, NotSupported, quoted_list
from pgomics.kernels.arrays import Floats, Integers
from pgomics.operations.arguments import Fraction, operation
from pgomics.operations.batches import Batches, one_row
from pgomics.operations.database import Database
from pgomics.operations.datasets import lineage, read_source, source_relation
from pgomics.operations.matrix import Matrix, lock_own_dataset, open_matrix
from pgomics.operations.preparation.derive import derived_source, inherit_annotations, recipe
from pgomics.operations.preparation.pipeline import Options, prepare
from pgomics.operations.versions import NamedBlock, write_version


class Changes(NamedTuple):
    changed: bool
    n_genes: int
    n_samples: int
    genes_added: int
    genes_removed: int
    samples_added: int
    samples_removed: int
    cells_changed: int


@operation
def refresh_dataset(db: Database, *, name: str, upstream: bool, max_loss: Fraction) -> Batches:
    chain = [name, *(_refreshable_ancestors(db, name) if upstream else [])]
    # Parents first, so that calls which share part of a chain lock it in the same order.
    for link in reversed(chain):
        lock_own_dataset(db, link)
        changes = db.with_new_snapshot(partial(_refresh, db, link, max_loss))
        yield one_row(name=link, **changes._asdict())


def _refreshable_ancestors(db: Database, name: str) -> list[str]:
    ancestors = []
    for (ancestor, owner), source in list(lineage(db, name, db.user).items())[1:]:
        if owner != db.user or source["kind"] == "loaded":
            break
        ancestors.append(ancestor)
    return ancestors


def _refresh(db: Database, name: str, max_loss: float) -> Changes:
    old = open_matrix(db, name, db.user)
    source = read_source(db, name, db.user)
    if source["kind"] == "table":
        return _refresh_from_table(old, source, max_loss)
    if source["kind"] == "derived":
        return _refresh_from_parent(old, source)
    raise NotSupported(
        f'dataset "{name}" was loaded from {source["label"]}, not made in the database',
        hint="Load it again with replace.",
    )


def _refresh_from_parent(old: Matrix, source: dict[str, Any]) -> Changes:
    parent = open_matrix(old.db, source["label"], source["owner"])
    options = Options(**source["options"])
    prepared = prepare(parent, options)
    table, steps = prepared.table, recipe(parent, prepared)
    changes = _compare(old, table.samples, table.blocks())
    if changes.changed or steps != old.recipe:
        write_version(
            old.db, old.dataset_id, table.samples, table.blocks(), steps, distribute=old.distributed
        )
    old.db.execute(
        "UPDATE omics_store.dataset SET source = $2 WHERE id = $1",
        old.dataset_id,
        derived_source(parent, options),
    )
    inherit_annotations(old.name, parent, prepared)
    return changes


def _refresh_from_table(old: Matrix, source: dict[str, Any], max_loss: float) -> Changes:
    from pgomics.operations.pivot import Pivot, PivotOptions

    options = PivotOptions(**source["options"])
    pivot = Pivot(old.db, source_relation(old, source), options)
    if "added" in source:
        _adopt_added_samples(old, source, pivot.samples)
    changes = _compare(old, pivot.samples, pivot.blocks())
    # Keeping the version keeps its bitmaps, and its models fresh.
    if changes.changed:
        if max_loss < 1:
            _check_loss(old, pivot.blocks(), max_loss, zeros_count=options.absent != "zero")
        write_version(
            old.db, old.dataset_id, pivot.samples, pivot.blocks(), distribute=old.distributed
        )
    return changes


def _adopt_added_samples(old: Matrix, source: dict[str, Any], samples: list[str]) -> None:
    """Samples that `add_samples` took from elsewhere must be in the table by now."""
    if lacking := sorted(set(source["added"]) - set(samples)):
        raise InvalidData(
            f'table {source["label"]} lacks samples that were added to dataset "{old.name}"',
            detail=f"A refresh would drop {quoted_list(lacking)}.",
            hint="Insert their rows, or call omics.create_dataset with replace => true.",
        )
    old.db.execute(
        "UPDATE omics_store.dataset SET source = source - 'added' WHERE id = $1", old.dataset_id
    )


def _check_loss(
    old: Matrix, blocks: Iterable[NamedBlock], max_loss: float, *, zeros_count: bool
) -> None:
    """Where an absent row stands for zero, a lost cell shows only as one more zero."""

    def count(parts: Iterable[Floats]) -> int:
        return sum(int((~np.isnan(x) & (zeros_count | (x != 0))).sum()) for x in parts)

    before = count(block.values for block in old.blocks())
    after = count(values for _, values in blocks)
    if before - after > max_loss * before:
        raise InvalidData(
            f'the source of dataset "{old.name}" has lost {1 - after / before:.0%} of its cells',
            detail=f"It has {after:,}, and had {before:,}. The dataset stays as it was.",
            hint="If that is meant, call omics.refresh_dataset without max_loss.",
        )


def _compare(old: Matrix, samples: Sequence[str], blocks: Iterable[NamedBlock]) -> Changes:
    """Changed cells are counted among the genes and samples that both sides have."""
    old_rows = {gene: position for position, gene in enumerate(old.genes)}
    columns, old_columns = _shared(samples, {sample: p for p, sample in enumerate(old.samples)})
    genes: list[str] = []
    n_kept = cells_changed = 0
    for names, values in blocks:
        rows, wanted = _shared(names, old_rows)
        for block in old.blocks(genes=wanted):
            before, after = block.values[:, old_columns], values[rows[block.rows]][:, columns]
            cells_changed += int(((before != after) & ~(np.isnan(before) & np.isnan(after))).sum())
        genes += names
        n_kept += len(rows)
    return Changes(
        changed=cells_changed > 0 or genes != old.genes or list(samples) != old.samples,
        n_genes=len(genes),
        n_samples=len(samples),
        genes_added=len(genes) - n_kept,
        genes_removed=old.n_genes - n_kept,
        samples_added=len(samples) - len(columns),
        samples_removed=old.n_samples - len(columns),
        cells_changed=cells_changed,
    )


def _shared(names: Sequence[str], old_position: dict[str, int]) -> tuple[Integers, Integers]:
    """The new and the old position of each name that was there before."""
    old = np.array([old_position.get(name, -1) for name in names], np.int64)
    return np.flatnonzero(old >= 0), old[old >= 0]
