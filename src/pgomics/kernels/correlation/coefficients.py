"""From scores to n, L and Q, and from those to r: equation 1 of the PCA paper.

Results are stacked along a first axis that is indexed by `R`, `N` and `SD_PRODUCT`. The last is
the product of the two standard deviations, which a test of ranks or of a covariance needs.
"""

from typing import NamedTuple

import numpy as np

from pgomics.kernels.arrays import Floats, Integers, Mask
from pgomics.kernels.correlation.methods import (
    CANCELLATION,
    FEWEST_SAMPLES,
    TINY_SPREAD,
    MethodName,
)
from pgomics.kernels.correlation.profiles import Profiles
from pgomics.kernels.correlation.pvalues import pearson_p, spearman_p

R, N, SD_PRODUCT = range(3)


class Sums(NamedTuple):
    """The sufficient statistics of pairs over their shared samples; the arrays broadcast."""

    n: Floats
    l_a: Floats
    l_b: Floats
    q_ab: Floats
    q_aa: Floats
    q_bb: Floats


def sufficient_statistics(left: Profiles, right: Profiles) -> Sums:
    """n, L and Q of every row of `left` with every row of `right`."""
    x, y = left.filled(), right.filled()
    n, l_a, q_aa = left.count[:, None], left.total[:, None], left.squares[:, None]
    l_b, q_bb = right.total[None, :], right.squares[None, :]
    if not right.complete:
        in_right = right.present()
        n, l_a, q_aa = right.count[None, :], _dots(x, in_right), _dots(x * x, in_right)
    if not left.complete:
        in_left = left.present()
        l_b, q_bb = _dots(in_left, y), _dots(in_left, y * y)
        if not right.complete:
            n = _dots(in_left, in_right)
    if left.complete and right.complete:
        n = np.full((1, 1), float(left.width))
    return Sums(n, l_a, l_b, _dots(x, y), q_aa, q_bb)


def correlation_from_nlq(sums: Sums, method: MethodName) -> Floats:
    """Equation 1, NaN where it is undefined. Biweights are deviations already, so have no L."""
    n, l_a, l_b, q_ab, q_aa, q_bb = sums
    if method == "bicor":
        l_a = l_b = np.zeros(1)
    results = np.empty((3, *q_ab.shape))
    r, norm = results[R], results[SD_PRODUCT]
    results[N] = n
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        divisor = np.where(n < FEWEST_SAMPLES, np.nan, n * (n - 1))
        spread_a, spread_b = n * q_aa - l_a * l_a, n * q_bb - l_b * l_b
        np.multiply(n, q_ab, out=r)
        r -= np.multiply(l_a, l_b, out=norm)
        if method == "covariance":
            np.multiply(np.sqrt(spread_a), np.sqrt(spread_b), out=norm)
            r /= divisor
            r[np.isinf(r)] = np.nan
        else:
            np.multiply(spread_a + 0 * divisor, spread_b, out=norm)
            r /= np.sqrt(norm, out=norm)
            np.clip(r, -1, 1, out=r)
        norm /= divisor
    return results


def correlate_tile(left: Profiles, right: Profiles) -> Floats:
    """The results of every row of `left` with every row of `right`."""
    with np.errstate(invalid="ignore", over="ignore"):
        sums = sufficient_statistics(left, right)
    results = correlation_from_nlq(sums, left.method.name)
    if not (left.complete and right.complete):
        every_a, every_b = np.ogrid[: len(left), : len(right)]
        a, b = np.nonzero(_needs_rescoring(sums, left, right, every_a, every_b))
        if len(a):
            results[:, a, b] = _rescore(left, right, a, b)
    return results


def correlate_pairs(left: Profiles, right: Profiles, a: Integers, b: Integers) -> Floats:
    """The results of rows `a` with rows `b`. Equal rows give equal results, wherever they lie."""
    from pgomics.kernels.correlation.scores import sum_pairs

    summed = np.empty((len(Sums._fields), len(a)))
    sum_pairs(left.scores, right.scores, a, b, summed)
    sums = Sums(*summed)
    results = correlation_from_nlq(sums, left.method.name)
    if not (left.complete and right.complete):
        again = np.flatnonzero(_needs_rescoring(sums, left, right, a, b))
        results[:, again] = _rescore(left, right, a[again], b[again])
    return results


def p_values(results: Floats, method: MethodName) -> Floats:
    """For a list of results. A covariance is zero if and only if Pearson's r is."""
    r, n, sd_product = results
    if method == "spearman":
        return spearman_p(r, n, sd_product)
    if method == "covariance":
        with np.errstate(divide="ignore", invalid="ignore"):
            r = np.clip(r / sd_product, -1, 1)
    return pearson_p(r, n)


def cancels(n: Floats, total: Floats, squares: Floats) -> Mask:
    """Where n Q − L² has lost too many digits, or could underflow."""
    with np.errstate(invalid="ignore", over="ignore"):
        return ~((1 - CANCELLATION) * n * squares - total * total > TINY_SPREAD)


def _dots(x: Floats, y: Floats) -> Floats:
    if len(y) == 1:
        # BLAS rounds its last few rows differently, which would break a tie between equal rows.
        return np.asarray(np.einsum("ij,j->i", x, y[0]))[:, None]
    return x @ y.T


def _needs_rescoring(sums: Sums, left: Profiles, right: Profiles, a: Integers, b: Integers) -> Mask:
    """Where scores made on all of a variable's samples will not do for the shared ones."""
    needed = np.zeros(sums.q_ab.shape, dtype=np.bool_)
    for side, rows, total, squares in (
        (left, a, sums.l_a, sums.q_aa),
        (right, b, sums.l_b, sums.q_bb),
    ):
        suspect = (sums.n < side.count[rows]) & (side.squares[rows] > 0)
        if not side.method.by_order:
            suspect = suspect & cancels(sums.n, total, squares)
        needed |= suspect
    return np.asarray(needed & (sums.n >= FEWEST_SAMPLES))


def _rescore(left: Profiles, right: Profiles, a: Integers, b: Integers) -> Floats:
    from pgomics.kernels.correlation.scores import Side, rescore_pairs

    def side(profiles: Profiles, rows: Integers) -> Side:
        values, rows = np.ascontiguousarray(profiles.values), np.ascontiguousarray(rows)
        return values, profiles.order, profiles.scores, profiles.method.scoring, rows

    summed = np.empty((len(Sums._fields), len(a)))
    rescore_pairs(side(left, a), side(right, b), left.method.max_p_outliers, summed)
    return correlation_from_nlq(Sums(*summed), left.method.name)
