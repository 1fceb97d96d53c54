"""The sums and correlations of all pairs of samples, from one pass over blocks of genes."""

import numpy as np

from pgomics.kernels.arrays import Block, Floats, Mask
from pgomics.kernels.correlation.coefficients import Sums, cancels, correlation_from_nlq
from pgomics.kernels.correlation.methods import (
    FEWEST_SAMPLES,
    MethodName,
)
from pgomics.kernels.rows import Rows, summed


def correlate_columns(
    rows: Rows, means: Floats, varying: Mask, method: MethodName, *, has_missing: bool
) -> Floats | None:
    """The results of each column with each. None if a shift by `means` leaves any to cancel."""
    sums = sum_columns(rows, means, has_missing=has_missing)
    cancelling = cancels(sums.n, sums.l_a, sums.q_aa)
    if (varying[:, None] & (sums.n >= FEWEST_SAMPLES) & cancelling).any():
        return None
    return correlation_from_nlq(sums, method)


def sum_columns(rows: Rows, means: Floats, *, has_missing: bool) -> Sums:
    """n, L and Q of each column with each, once shifted by `means`."""
    if has_missing:
        q_ab, l_a, q_aa, n = _pairwise_sums(rows, means)
    else:
        sums = _complete_sums(rows, means)
        q_ab, l_a = sums[:-1], sums[-1, :, None]
        q_aa, n = q_ab.diagonal()[:, None], np.full((1, 1), float(rows.shape[0]))
    return Sums(n, l_a, l_a.T, q_ab, q_aa, q_aa.T)


@summed
def _complete_sums(rows: Rows, means: Floats) -> Floats:
    def sums(block: Block) -> Floats:
        x = block.values - means
        return np.vstack([x.T @ x, x.sum(axis=0)])

    return rows.sum(sums, (len(means) + 1, len(means)))


@summed
def _pairwise_sums(rows: Rows, means: Floats) -> Floats:
    def sums(block: Block) -> Floats:
        x, present = np.nan_to_num(block.values - means), 1.0 - np.isnan(block.values)
        return np.stack([x.T @ x, x.T @ present, (x * x).T @ present, present.T @ present])

    return rows.sum(sums, (4, len(means), len(means)))
