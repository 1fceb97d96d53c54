"""Places new samples on fitted components, by least squares over the genes that each has."""

from typing import NamedTuple

import numpy as np

from pgomics.kernels.arrays import Block, Floats, Integers
from pgomics.kernels.rows import Rows

# Genes that carry less of some direction than this cannot tell where a sample lies along it.
_LEAST_WEIGHT = 1e-10


class Projection(NamedTuple):
    """`scores` is samples × components, NaN for a sample that its genes do not determine."""

    scores: Floats
    n_observed: Integers


def project(rows: Rows, loadings: Floats) -> Projection:
    """Solve (UᵀU)s = Uᵀz for each sample. `loadings` has a row for each gene of `rows`."""
    (n_genes, n_samples), k = rows.shape, loadings.shape[1]
    sums, n_observed = np.zeros((n_samples, k)), np.full(n_samples, n_genes)
    lacking: dict[int, Floats] = {}

    def partial_sums(block: Block) -> tuple[Floats, list[tuple[int, Floats]]]:
        u, missing = loadings[block.rows], np.isnan(block.values)
        gaps = [(int(s), u[missing[:, s]]) for s in np.flatnonzero(missing.any(axis=0))]
        return (np.where(missing, 0.0, block.values) if gaps else block.values).T @ u, gaps

    def merge(part: tuple[Floats, list[tuple[int, Floats]]]) -> None:
        np.add(sums, part[0], out=sums)
        for sample, u in part[1]:
            lacking[sample] = lacking.get(sample, 0.0) + u.T @ u
            n_observed[sample] -= len(u)

    rows.feed(partial_sums, merge)
    normal = loadings.T @ loadings
    scores = _solve(normal, sums)
    for sample, lost in lacking.items():
        scores[sample] = _solve(normal - lost, sums[sample])
        rows.workers.check()
    return Projection(scores, n_observed)


def _solve(normal: Floats, sums: Floats) -> Floats:
    weights, directions = np.linalg.eigh(normal)
    if weights[0] < _LEAST_WEIGHT:
        return np.full(sums.shape, np.nan)
    scores: Floats = (sums @ directions / weights) @ directions.T
    return scores
