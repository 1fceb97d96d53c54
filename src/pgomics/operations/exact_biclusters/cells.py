"""The cells of one bicluster, and its residue."""

import numpy as np

from pgomics.kernels import residue
from pgomics.kernels.arrays import Floats, Integers
from pgomics.kernels.quantization import Missing, conditioned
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
    _, _, values = _submatrix(open_matrix(db, dataset, owner), genes, samples, missing)
    yield one_row(residue=residue.mean_squared_residue(values))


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
    rows, columns, values = _submatrix(matrix, genes, samples, missing)
    yield {
        "gene": Names(np.repeat(rows, len(columns)), matrix.genes),
        "sample": Names(np.tile(columns, len(rows)), matrix.samples),
        "value": values.ravel(),
        "residue": residue.residues(values).ravel(),
    }


def _submatrix(
    matrix: Matrix, genes: list[str], samples: list[str], missing: Missing
) -> tuple[Integers, Integers, Floats]:
    rows, columns = matrix.gene_positions(genes), matrix.sample_positions(samples)
    matrix.db.require_memory(48 * len(rows) * len(columns), "the residue of these cells")
    values = np.empty((len(rows), len(columns)))
    for block in matrix.blocks(genes=rows):
        values[block.rows] = block.values[:, columns]
    return rows, columns, conditioned(values, missing)
