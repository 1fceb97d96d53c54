"""Two-sided p-values of correlation coefficients, as R's `cor.test` defines them.

Fisher's z = atanh r has a null density proportional to sech(z)^df. Its tail is therefore

    p = (1 − r²)^(df/2) · g(|r|) / g(0),    g(r) = ∫₀^∞ (cosh s + r sinh s)^(−df) ds.

The power holds all the decay and g is smooth, so a small table of g keeps the relative error
near 1e-11 down to the smallest float, at a twentieth of the cost of an incomplete beta function.
"""

from functools import cache, lru_cache

import numpy as np

from pgomics.kernels.arrays import Floats, Integers

MOST_EXACT_SAMPLES = 12

_INTERVALS = 1024
_CHUNK = 1 << 13  # Keeps the intermediate arrays in cache.


def pearson_p(r: Floats, n: Floats) -> Floats:
    """The t test of each r on n − 2 degrees of freedom. NaN where r is NaN; elsewhere n ≥ 3."""
    df = np.maximum(n, 3).astype(np.int64) - 2
    occurring = np.bincount(df) > 0
    distinct = np.flatnonzero(occurring)
    tabulate = len(r) > _INTERVALS * len(distinct)
    if tabulate:
        cubics = np.concatenate([_tail_factor_cubics(int(each)) for each in distinct], axis=1)
        first_interval = (np.cumsum(occurring) - 1) * _INTERVALS
    p = np.empty(len(r))
    for start in range(0, len(r), _CHUNK):
        part = slice(start, start + _CHUNK)
        size = np.abs(r[part])
        if tabulate:
            factor = _interpolate(cubics, first_interval[df[part]], np.fmin(size, 1), df[part])
        else:
            factor = _tail_integral(size, df[part]) / _tail_integral(0 * size, df[part])
        with np.errstate(divide="ignore"):
            p[part] = factor * np.exp(0.5 * df[part] * np.log((1 - size) * (1 + size)))
    return np.minimum(p, 1, out=p)


def spearman_p(r: Floats, n: Floats, sd_product: Floats) -> Floats:
    """Exact for few samples without ties, else by the t test. Ties lower the ranks' variance."""
    p = pearson_p(r, n)
    few = np.flatnonzero((n <= MOST_EXACT_SAMPLES) & ~np.isnan(r))
    untied = few[sd_product[few] > n[few] * (n[few] + 1) / 12 - 1e-9]
    for size in np.flatnonzero(np.bincount(n[untied].astype(np.int64))):
        chosen = untied[n[untied] == size]
        squared_differences = np.rint((size**3 - size) * (1 - np.abs(r[chosen])) / 6)
        p[chosen] = _spearman_tails(int(size))[squared_differences.astype(np.int64)]
    return p


@cache
def _spearman_tails(n: int) -> Floats:
    """Twice P(S ≤ s) for each s up to the median of S = Σ (i − πᵢ)², over all permutations π."""
    length = (n**3 - n) // 6 + 1
    subsets = np.arange(1 << n)
    members = (subsets[:, None] >> np.arange(n)) & 1
    sizes = members.sum(axis=1)
    # ways[subset, s]: the ways to give the ranks in `subset` to the first positions, with sum s.
    ways = np.zeros((1 << n, length), dtype=np.uint32)
    ways[0, 0] = 1
    for position in range(n):
        for rank in range(n):
            free = subsets[(sizes == position) & (members[:, rank] == 0)]
            step = min((position - rank) ** 2, length)
            ways[free | 1 << rank, step:] += ways[free, : length - step]
    return np.asarray(np.minimum(2 * np.cumsum(ways[-1]) / np.prod(np.arange(1.0, n + 1)), 1))


def _tail_integral(r: Floats, df: Integers) -> Floats:
    """g(r), up to a constant, by the trapezoid rule after a double-exponential substitution."""
    t = np.arange(-3.5, 4.7, 0.125)
    nodes = np.exp(t - np.exp(-t))
    width = 1 / (np.sqrt(df) + r * df)
    s = np.outer(width, nodes)
    growth = np.log1p(2 * np.sinh(s / 2) ** 2 + r[:, None] * np.sinh(s))
    integrand = np.exp(-df[:, None] * growth) * (nodes * (1 + np.exp(-t)))
    return np.asarray(width * integrand.sum(axis=1))


def _stretch(df: Integers) -> Floats:
    """g changes over 1/√df near zero, so its table is even in (1 + c) r / (1 + c r) for this c."""
    return np.asarray(np.minimum(np.sqrt(df) / 2, _INTERVALS / 2))


@lru_cache(maxsize=256)
def _tail_factor_cubics(df: int) -> Floats:
    """For each interval, the coefficients of the cubic through four points of g(r) / g(0)."""
    even = np.arange(-1, _INTERVALS + 2) / _INTERVALS
    dfs = np.full(len(even), df)
    g = _tail_integral(even / (1 + _stretch(dfs) * (1 - even)), dfs)
    before, left, right, after = np.lib.stride_tricks.sliding_window_view(g / g[1], _INTERVALS)
    square = (before + right) / 2 - left
    cube = (after - before) / 6 + (left - right) / 2
    return np.stack([cube, square, right - left - square - cube, left])


def _interpolate(cubics: Floats, first_interval: Integers, r: Floats, df: Integers) -> Floats:
    stretch = _stretch(df)
    place = (1 + stretch) * r / (1 + stretch * r) * _INTERVALS
    interval = np.minimum(place.astype(np.int64), _INTERVALS - 1)
    place -= interval
    interval += first_interval
    factor = cubics[0].take(interval)
    for coefficients in cubics[1:]:
        factor *= place
        factor += coefficients.take(interval)
    return np.asarray(factor)
