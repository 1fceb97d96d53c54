"""The part of a dataset that is decomposed: its genes chosen, its missing cells dealt with."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from pgomics.errors import InvalidData
from pgomics.kernels.arrays import Integers
from pgomics.kernels.pca import standardization
from pgomics.kernels.pca.moments import gene_moments, sample_moments
from pgomics.kernels.pca.standardization import Standardization
from pgomics.kernels.rows import Filled, Rows
from pgomics.kernels.summary import Moments, most_variable
from pgomics.operations.matrix import Matrix

Missing = Literal["fit", "mean", "zero", "drop_genes", "error"]
Center = Literal["gene", "sample", "global", "none", "sample_correlation"]

# Below this size the products that the SQL engines form could underflow.
_SMALLEST_SPREAD = 1e-70


@dataclass(frozen=True)
class Input:
    """`genes` and `samples` are positions in the matrix. `moments` are those of the genes."""

    matrix: Matrix
    genes: Integers
    samples: Integers
    rows: Rows
    moments: Moments
    n_missing: int
    #: The bytes of omics.memory_limit that are taken by rows held in memory.
    held_bytes: int = 0
    iterations: int = 0
    converged: bool = True

    @property
    def selection(self) -> Integers | None:
        return None if len(self.genes) == self.matrix.n_genes else self.genes

    @property
    def n_bytes(self) -> int:
        return 8 * len(self.genes) * len(self.samples)

    def held(self) -> "Input":
        """For several passes: keeps the rows in memory if that leaves most of it free."""
        if self.rows.shards or self.n_bytes > self.matrix.db.memory_limit / 3:
            return self
        return replace(self, rows=self.rows.held(), held_bytes=self.n_bytes)

    def filled(self, rows: Rows, *, estimated: bool = True) -> "Input":
        """An estimate for a gene with no observed cell is only a stand-in: it keeps no mean."""
        moments = gene_moments(rows)
        if estimated:
            moments.mean[np.isnan(self.moments.mean)] = np.nan
        return replace(self, rows=rows, moments=moments)


def select_input(matrix: Matrix, missing: Missing, top_variable: int | None) -> Input:
    """Only with missing => 'fit' are cells still missing in the result."""
    statistics, n_samples = matrix.statistics("genes"), matrix.n_samples
    genes = np.arange(matrix.n_genes)
    if missing == "drop_genes" and matrix.n_missing:
        genes = np.flatnonzero(statistics.n == n_samples)
        _report_dropped(matrix, len(genes))
    if top_variable is not None:
        genes = genes[most_variable(statistics.sd[genes], top_variable)]
    moments = Moments._make(field[genes] for field in statistics.moments)
    n_missing = int((n_samples - statistics.n[genes]).sum())
    chosen = Input(matrix, genes, np.arange(n_samples), matrix.rows(genes), moments, n_missing)
    if not n_missing:
        return chosen
    if missing == "error":
        raise InvalidData(
            f'dataset "{matrix.name}" has {n_missing:,} missing cells',
            hint="Pass missing => 'fit', 'mean', 'zero' or 'drop_genes'.",
        )
    chosen = chosen.held()
    if missing == "fit":
        return chosen
    fillers = np.nan_to_num(moments.mean) if missing == "mean" else np.zeros(len(genes))
    return chosen.filled(chosen.rows.then(Filled(fillers)), estimated=missing == "mean")


def standardize(chosen: Input, center: Center, scale: bool = False) -> Standardization:
    """Refuses a matrix of which nothing would be left."""
    n_genes, n_samples = chosen.rows.shape
    if center == "gene":
        z = standardization.by_gene(chosen.moments, n_samples, scale)
    elif center == "sample":
        z = standardization.by_sample(_sample_moments(chosen), n_genes)
    elif center == "sample_correlation":
        z = standardization.to_sample_correlation(_sample_moments(chosen), n_genes)
    else:
        constant = float(np.nan_to_num(chosen.moments.mean).mean()) if center == "global" else 0.0
        z = standardization.by_constant(chosen.moments, n_samples, constant)
    if z.rank == 0 or z.squares <= standardization.LEAST_CV**2 * z.uncentered_squares:
        raise no_variance(chosen)
    if z.squares < _SMALLEST_SPREAD**2:
        raise InvalidData(
            f'the values of dataset "{chosen.matrix.name}" vary by less than {_SMALLEST_SPREAD}',
            hint="Multiply them by a constant.",
        )
    return z


def no_variance(chosen: Input) -> InvalidData:
    n_genes, n_samples = chosen.rows.shape
    return InvalidData(
        f'dataset "{chosen.matrix.name}" has no variance to decompose',
        detail=f"Its {n_genes:,} × {n_samples:,} matrix is all zero once it is centred.",
        hint="PCA needs at least two samples, and a gene that differs between them.",
    )


def _sample_moments(chosen: Input) -> Moments:
    matrix = chosen.matrix
    if matrix.n_missing or chosen.selection is not None:
        return sample_moments(chosen.rows)
    return matrix.statistics("samples").moments


def _report_dropped(matrix: Matrix, n_kept: int) -> None:
    if not n_kept:
        raise InvalidData(
            f'every gene of dataset "{matrix.name}" has a missing cell',
            hint="Pass missing => 'fit' or 'mean'.",
        )
    matrix.db.notice(
        f"left out {matrix.n_genes - n_kept:,} of {matrix.n_genes:,} genes for their missing cells"
    )
