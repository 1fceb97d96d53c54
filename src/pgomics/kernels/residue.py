"""How far a bicluster is from additive: equations 30 to 33 of the biclustering paper."""

import numpy as np

from pgomics.kernels.arrays import Floats


def residues(values: Floats) -> Floats:
    """Each cell less its gene's mean and its sample's mean, plus the mean of all.

    Means are over the cells that are present, as in FLOC; a missing cell's residue is NaN.
    """
    present = ~np.isnan(values)
    if not present.any():
        return np.full(values.shape, np.nan)
    # A shift changes no residue, and keeps a large offset from taking the digits of the means.
    shifted = np.where(present, values - values.flat[present.argmax()], 0.0)
    gene_means = shifted.sum(axis=1) / np.maximum(present.sum(axis=1), 1)
    sample_means = shifted.sum(axis=0) / np.maximum(present.sum(axis=0), 1)
    overall_mean = shifted.sum() / present.sum()
    return np.where(present, shifted - gene_means[:, None] - sample_means + overall_mean, np.nan)


def mean_squared_residue(values: Floats) -> float:
    """H(I, J) of a genes × samples submatrix, over the cells present; NaN if there are none."""
    present = residues(values)[~np.isnan(values)]
    return float(np.mean(np.square(present))) if present.size else float("nan")
