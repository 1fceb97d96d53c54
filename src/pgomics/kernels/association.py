"""Tests numbers against a sample annotation: by correlation if it is numeric, else by ANOVA."""

from typing import Literal, NamedTuple

import numpy as np

from pgomics.kernels.arrays import Floats, Integers
from pgomics.kernels.statistics import two_sided_t


class Association(NamedTuple):
    """One entry of each array per profile; NaN where the test is undefined.

    `statistic` is Pearson's r or ANOVA's F, and `r_squared` the share of variance explained.
    """

    test: Literal["pearson", "anova"]
    n: int
    statistic: Floats
    r_squared: Floats
    p: Floats


def associate(profiles: Floats, annotation: Floats, *, categorical: bool) -> Association:
    """Test each row of `profiles` against `annotation`, over the samples where none is NaN.

    A categorical annotation comes as a code for each level.
    """
    known = ~np.isnan(annotation) & ~np.isnan(profiles).any(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        centered = _centered(profiles[:, known])
        if categorical:
            return _anova(centered, np.unique(annotation[known], return_inverse=True)[1])
        return _pearson(centered, _centered(annotation[None, known])[0])


def _centered(rows: Floats) -> Floats:
    shifted = rows - rows[:, :1]  # Leaves a constant row exactly zero.
    shifted -= shifted.sum(axis=1, keepdims=True) / rows.shape[1]
    return shifted


def _pearson(profiles: Floats, numbers: Floats) -> Association:
    n = len(numbers)
    lengths = np.linalg.norm(profiles, axis=1) * np.linalg.norm(numbers)
    r = _defined(np.clip(profiles @ numbers / lengths, -1, 1), n > 2)
    t = r * np.sqrt((n - 2) / ((1 - r) * (1 + r)))
    return Association("pearson", n, r, r * r, two_sided_t(t, n - 2))


def _anova(profiles: Floats, groups: Integers) -> Association:
    from scipy.special import fdtrc

    sizes = np.bincount(groups)
    n, n_groups = len(groups), len(sizes)
    means = np.zeros((len(profiles), n_groups))
    np.add.at(means.T, groups, profiles.T)
    means /= sizes
    between = _defined(means**2 @ sizes, 1 < n_groups < n)
    within = ((profiles - means[:, groups]) ** 2).sum(axis=1)
    f = (between / (n_groups - 1)) / (within / (n - n_groups))
    p = fdtrc(n_groups - 1, n - n_groups, f)
    return Association("anova", n, f, between / (between + within), p)


def _defined(values: Floats, condition: bool) -> Floats:
    return np.where(condition, values, np.nan)
