"""The cells of one bicluster, and its residue."""

from collections.abc import Iterator

import numpy as np

from pgomics.kernels import residue
from pgomics.kernels.arrays import Floats, Integers
from pgomics.kernels.quantization.rules import Missing, conditioned
from pgomics.operations.arguments import operation
from pgomics.operations.batches import Batches, Names, one_row
from pgomics.operations.database import Database
from pgomics.operations.matrix import Matrix, open_matrix


@operation
def mean_squared_residue(
    db: Database,
    *,
    dataset: str,
    genes: list[str],
    samples: list[str],
    missing: Missing,
    owner: str | None,
) -> Batches:
    _, _, cells = _submatrix(open_matrix(db, dataset, owner), genes, samples, missing)
    yield one_row(residue=residue.mean_squared_residue(cells))


@operation
def bicluster_cells(
    db: Database,
    *,
    dataset: str,
    genes: list[str],
    samples: list[str],
    missing: Missing,
    owner: str | None,
) -> Batches:
    matrix = open_matrix(db, dataset, owner)
    rows, columns, cells = _submatrix(matrix, genes, samples, missing)
    for values, residues in residue.with_residues(cells):
        own, rows = np.split(rows, [len(values)])
        yield {
            "gene": Names(np.arange(len(own)).repeat(len(columns)), matrix.gene_names(own)),
            "sample": Names(np.tile(columns, len(own)), matrix.samples),
            "value": values.ravel(),
            "residue": residues.ravel(),
        }


def _submatrix(
    matrix: Matrix, genes: list[str], samples: list[str], missing: Missing
) -> tuple[Integers, Integers, residue.Cells]:
    rows, columns = matrix.gene_positions(genes), matrix.sample_positions(samples)

    def cells() -> Iterator[Floats]:
        return (conditioned(block.values[:, columns], missing) for block in matrix.blocks(rows))

    return rows, columns, cells
