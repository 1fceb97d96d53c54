"""How far a sample lies from the others, within the components and away from them."""

from typing import NamedTuple

import numpy as np

from pgomics.kernels.arrays import Floats
from pgomics.kernels.statistics import two_sided_normal

_MAD_TO_SD = 1.482602218505602
# A residual is a difference of squares, so below this share of the largest it is rounding.
_LEAST_RESIDUAL = 1e-12


class Distances(NamedTuple):
    distance: Floats
    p: Floats


def hotelling_t2(right_vectors: Floats) -> Distances:
    """Σ (score / sdev)². For a sample of the fit, nT²/(n − 1)² follows a beta distribution."""
    from scipy.special import betainc

    k, n = right_vectors.shape
    t2 = (n - 1) * (right_vectors**2).sum(axis=0)
    if k >= n - 1:
        return Distances(t2, np.full(n, np.nan))
    return Distances(t2, betainc((n - k - 1) / 2, k / 2, np.maximum(1 - t2 * n / (n - 1) ** 2, 0)))


def residual_distance(scores: Floats, sample_squares: Floats) -> Distances:
    """The length of what the components leave of each sample.

    Its power ⅔ is about normal (Wilson and Hilferty). The median and MAD estimate that normal,
    so that outliers do not hide one another.
    """
    squares = sample_squares - (scores**2).sum(axis=0)
    squares[squares <= _LEAST_RESIDUAL * sample_squares.max()] = 0
    deviations = np.cbrt(squares) - np.median(np.cbrt(squares))
    spread = _MAD_TO_SD * np.median(np.abs(deviations))
    if spread <= _LEAST_RESIDUAL**0.5 * np.cbrt(squares.max()):
        return Distances(np.sqrt(squares), np.full(len(squares), np.nan))
    tail = two_sided_normal(deviations / spread) / 2
    return Distances(np.sqrt(squares), np.where(deviations > 0, tail, 1 - tail))
