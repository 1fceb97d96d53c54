"""Independent answers: each pair on its own, straight from the definitions."""

from itertools import combinations

import numpy as np
from scipy import stats

METHODS = ["pearson", "spearman", "bicor", "covariance"]


def biweights(x, max_p_outliers=1.0):
    deviation = x - np.median(x)
    mad = np.median(np.abs(deviation))
    if mad == 0:
        return deviation - deviation.mean()
    u = deviation / (9 * mad)
    low, high = np.quantile(u, [max_p_outliers, 1 - max_p_outliers])
    u = np.where(u < 0, u / max(1, -2 * low), u / max(1, 2 * high))
    return deviation * (1 - u**2) ** 2 * (np.abs(u) < 1)


def correlation(x, y, method="pearson", max_p_outliers=1.0):
    """r, or NaN, and n."""
    shared = ~np.isnan(x) & ~np.isnan(y)
    x, y, n = x[shared], y[shared], int(shared.sum())
    if n < 3:
        return np.nan, n
    if method == "covariance":
        return np.cov(x - x[0], y - y[0])[0, 1], n
    if np.ptp(x) == 0 or np.ptp(y) == 0:
        return np.nan, n
    if method == "bicor":
        x, y = biweights(x, max_p_outliers), biweights(y, max_p_outliers)
        return x @ y / np.linalg.norm(x) / np.linalg.norm(y), n
    if method == "spearman":
        x, y = stats.rankdata(x), stats.rankdata(y)
    return np.corrcoef(x - x[0], y - y[0])[0, 1], n


def all_pairs(values, method="pearson", max_p_outliers=1.0):
    """Arrays a, b, r and n, in order of a and then b."""
    rows = [
        (a, b, *correlation(values[a], values[b], method, max_p_outliers))
        for a, b in combinations(range(len(values)), 2)
    ]
    return tuple(map(np.array, zip(*rows, strict=True)))


def t_test(r, n):
    with np.errstate(divide="ignore", invalid="ignore"):
        return 2 * stats.t.sf(np.abs(r) * np.sqrt((n - 2) / ((1 - r) * (1 + r))), n - 2)


def awkward_matrix(seed, genes=24, samples=20, missing=0.0):
    """Co-expressed genes among copies, counts, outliers, constants and a zero MAD."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(genes, samples)) + np.outer(
        rng.normal(size=genes), rng.normal(size=samples)
    )
    values[1::8] = rng.poisson(2, values[1::8].shape)
    values[2::8] = rng.standard_cauchy(values[2::8].shape)
    values[3::12] = rng.random(values[3::12].shape) < 0.15
    values[4] = 0.1
    values[5] = values[0]
    values[6] = 7 - 2 * values[0]
    values[7, 0] = 1e9
    values[rng.random(values.shape) < missing] = np.nan
    if missing:
        values[8, 2:] = np.nan
        values[12, 0] = np.nan
        values[13] = np.nan
    return values


def positions(names):
    """The numbers in the names g0, g1, ... or s0, s1, ..."""
    return np.array([int(name[1:]) for name in names])
