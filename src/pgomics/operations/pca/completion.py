"""missing => 'fit': estimates the missing cells from components fitted to the observed ones."""

from dataclasses import replace

import numpy as np

from pgomics.errors import quoted_list
from pgomics.kernels.arrays import Floats
from pgomics.kernels.pca.products import observed_by_column
from pgomics.kernels.pca.standardization import by_gene
from pgomics.kernels.rows import Filled
from pgomics.operations.pca.inputs import Input
from pgomics.operations.pca.solving import solve

_MOST_COMPONENTS = 50
_SPARE_COMPONENTS = 6


def complete(
    chosen: Input, k: int | None, variance: float | None, scale: bool, max_iterations: int
) -> Input:
    from pgomics.kernels.pca.missing import Completed, fit_observed

    chosen, missing_shares = _without_empty_samples(chosen)
    z = by_gene(chosen.moments, len(chosen.samples), scale)
    mean_filled = chosen.rows.then(Filled(z.center))
    # Half of the directions are left to tell noise from signal.
    count = min(k or _MOST_COMPONENTS, _MOST_COMPONENTS, (z.rank + 1) // 2, z.rank - 1)
    if count < 1:
        return chosen.filled(mean_filled)
    start, _ = solve(
        replace(chosen, rows=mean_filled), z, count + _SPARE_COMPONENTS, loadings=False
    )
    if variance is not None:
        count = min(count, int(np.sum(np.cumsum(start.values**2) < variance * z.squares)) + 1)
    count = min(count, len(start.values))
    fit = fit_observed(chosen.rows, z, start, count, missing_shares, max_iterations)
    if not fit.converged:
        chosen.matrix.db.notice(
            f"the fit to the observed cells did not converge in {fit.iterations:,} iterations",
            hint="Raise max_iterations, lower k, or leave out the sparsest genes and samples.",
        )
    completed = chosen.filled(chosen.rows.then(Completed(fit.completion, z, standardized=False)))
    return replace(completed, iterations=fit.iterations, converged=fit.converged)


def _without_empty_samples(chosen: Input) -> tuple[Input, Floats]:
    """Also the share of each remaining sample's cells that is missing, in genes that have any."""
    rows, matrix = chosen.rows, chosen.matrix
    observed = observed_by_column(rows)
    kept = np.flatnonzero(observed)
    if len(kept) in (0, len(observed)):
        kept = chosen.samples
    else:
        empty = [matrix.samples[position] for position in np.flatnonzero(observed == 0)]
        matrix.db.notice(f"left out the samples with no observed cell: {quoted_list(empty)}")
        chosen = replace(chosen, samples=kept, rows=rows.columns(kept))
    n_genes = int(np.count_nonzero(~np.isnan(chosen.moments.mean))) or 1
    return chosen, 1 - observed[kept] / n_genes
