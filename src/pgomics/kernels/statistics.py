"""Tail probabilities and multiple testing. NaN stands for a test that could not be made."""

import numpy as np
from numpy.typing import ArrayLike

from pgomics.kernels.arrays import Floats


def two_sided_t(t: ArrayLike, degrees_of_freedom: ArrayLike) -> Floats:
    """P(|T| ≥ |t|) under Student's t, with full relative accuracy in the far tail."""
    from scipy.special import stdtr

    return np.asarray(2 * stdtr(degrees_of_freedom, -np.abs(t)), dtype=np.float64)


def two_sided_normal(z: ArrayLike) -> Floats:
    """P(|Z| ≥ |z|) under the standard normal."""
    from scipy.special import erfc

    return np.asarray(erfc(np.abs(z) / np.sqrt(2)), dtype=np.float64)


def benjamini_hochberg(p: Floats, n_tests: int | None = None) -> Floats:
    """The adjusted p-values of a one-dimensional `p`, in its order, as R's `p.adjust` gives them.

    A NaN stays NaN and is not counted. If `p` holds only the smallest of `n_tests` p-values, the
    others count as 1.
    """
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    scaled = p[order] * (len(order) if n_tests is None else n_tests) / np.arange(1, len(order) + 1)
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.minimum(np.minimum.accumulate(scaled[::-1])[::-1], 1)
    return adjusted
