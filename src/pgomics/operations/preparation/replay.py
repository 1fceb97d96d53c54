"""Prepares new samples as a model's training data was prepared."""

from collections.abc import Iterator, Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from pgomics.errors import InvalidData, NotSupported
from pgomics.kernels.arrays import Block, Integers
from pgomics.operations.database import Database
from pgomics.operations.matrix import Matrix
from pgomics.operations.preparation.steps import apply_step
from pgomics.operations.preparation.table import Step, Table, unpack_names

# These take a sample's scale from all its genes, so they need the genes they were fitted on.
_NEEDS_ALL_GENES = ("cpm", "quantile")


class PreparedMatrix(Matrix):
    """Has the names, shape and blocks of a prepared table; nothing of it is stored."""

    def __init__(self, source: Matrix, table: Table) -> None:
        super().__init__(**{field.name: getattr(source, field.name) for field in fields(source)})
        self.genes, self.n_genes = table.genes, len(table.genes)
        self.n_missing, self.shards = table.n_missing(), None
        self._cells = table.cells

    def blocks(self, genes: Integers | None = None) -> Iterator[Block]:
        wanted = np.arange(self.n_genes) if genes is None else genes
        for rows in self._cells.slices():
            if rows.start < len(wanted):
                yield Block(rows.start, self._cells.take(wanted[rows]))


def prepared_like(db: Database, matrix: Matrix, recipe: Mapping[str, Any] | None) -> Matrix:
    """`matrix` after those steps of `recipe`, with their fitted parameters, that it still lacks."""
    steps = recipe["steps"] if recipe else []
    done = matrix.recipe["steps"] if matrix.recipe else []
    if done != steps[: len(done)]:
        raise NotSupported(
            f'dataset "{matrix.name}" was not prepared as the model\'s data was',
            detail=f"It went through {_listed(done)}; the model's data through {_listed(steps)},"
            " with parameters fitted on those data.",
            hint="Project the dataset that it was derived from: the model prepares that itself.",
        )
    remaining = steps[len(done) :]
    if recipe is None or not remaining:
        return matrix
    looks = {matrix.looks_like, recipe["looked_like"]}
    if not done and len(looks) > 1 and "log" in looks:
        raise InvalidData(
            f'dataset "{matrix.name}" looks like {matrix.looks_like} values, but the model'
            f" expects {recipe['looked_like']} ones",
            detail=f"The model prepares new samples itself, with {_listed(steps)}.",
            hint="Load the new samples on the scale that the training data was loaded on.",
        )
    table = Table(matrix, np.arange(matrix.n_samples))
    for step in remaining:
        _replay(table, step)
    table.keep(table.moments().n > 0, "matching the model's genes")
    db.notice(f'prepared dataset "{matrix.name}" as the model\'s data: {_listed(remaining)}')
    return PreparedMatrix(matrix, table)


def _replay(table: Table, step: Step) -> None:
    if step["step"] == "remove_batch":
        raise NotSupported(
            f'the effect of batch "{step["batch"]}" was removed from the model\'s data',
            detail="The batch effects of new samples are not known.",
            hint="Remove the batches from all samples together, and derive both parts from that.",
        )
    absent: list[str] = []
    if "genes" in step:
        absent = _align(table, unpack_names(step["genes"]))
        if absent and step["step"] in _NEEDS_ALL_GENES:
            raise InvalidData(
                f'dataset "{table.name}" lacks {len(absent):,} of the {len(table.genes):,} genes'
                f" that {step['step']} was fitted on",
                detail=f'The first is "{absent[0]}". Without them its values would not compare.',
                hint="Fit the model on the genes that both datasets have.",
            )
    apply_step(table, step)
    if absent and step["step"] != "collapse":
        # A gene that was never measured must not come back as an imputed one.
        table.keep(~np.isin(table.genes, absent), "matching the model's genes")


def _align(table: Table, genes: list[str]) -> list[str]:
    """Give the table these genes in this order. Returns those it lacks, which are all missing."""
    position = {gene: row for row, gene in enumerate(table.genes)}
    rows = np.array([position.get(gene, -1) for gene in genes])
    table.rebuild(
        genes,
        lambda part: np.where(rows[part, None] < 0, np.nan, table.cells.take(rows[part].clip(0))),
    )
    return [genes[row] for row in np.flatnonzero(rows < 0)]


def _listed(steps: list[Step]) -> str:
    return ", ".join(step["step"] for step in steps) or "no step"
