"""How the genes of a bicluster vary together over its samples."""

import numpy as np

from pgomics.kernels.arrays import Floats

_ITERATIONS = 20


def shared_profile(cells: Floats) -> Floats:
    """The leading right singular vector of the centred genes, so that opposite genes add up.

    Its sign and length are arbitrary. A missing cell counts as its gene's mean.
    """
    present = ~np.isnan(cells)
    means = np.nansum(cells, axis=1, keepdims=True) / np.maximum(present.sum(axis=1), 1)[:, None]
    centered = np.where(present, cells - means, 0)
    largest = np.abs(centered).max(initial=0)
    if largest <= 1e-12 * np.abs(means).max(initial=0):
        return np.full(cells.shape[1], np.nan)
    centered /= largest
    profile: Floats = centered[np.argmax((centered**2).sum(axis=1))]
    for _ in range(_ITERATIONS):
        profile = centered @ profile @ centered
        profile /= np.linalg.norm(profile)
    return profile
