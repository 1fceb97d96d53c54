"""Pearson's r or the covariance of all pairs of samples, from one pass over blocks of genes."""

import numpy as np

from pgomics.kernels.arrays import Block, Floats, Mask
from pgomics.kernels.correlation.coefficients import Sums, correlation_from_nlq
from pgomics.kernels.correlation.methods import (
    CANCELLATION,
    FEWEST_SAMPLES,
    TINY_SPREAD,
    MethodName,
)
from pgomics.kernels.rows import Rows, summed


def correlate_columns(
    rows: Rows, means: Floats, varying: Mask, method: MethodName, *, has_missing: bool
) -> Floats | None:
    """The results of each column with each. None if a shift by `means` leaves any to cancel."""
    if has_missing:
        q_ab, l_a, q_aa, n = _pairwise_sums(rows, means)
    else:
        sums = _complete_sums(rows, means)
        q_ab, l_a = sums[:-1], sums[-1, :, None]
        q_aa, n = q_ab.diagonal()[:, None], np.full((1, 1), float(rows.shape[0]))
    sound = (1 - CANCELLATION) * n * q_aa - l_a * l_a > TINY_SPREAD
    if (varying[:, None] & (n >= FEWEST_SAMPLES) & ~sound).any():
        return None
    return correlation_from_nlq(Sums(n, l_a, l_a.T, q_ab, q_aa, q_aa.T), method)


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
