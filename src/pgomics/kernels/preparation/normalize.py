"""Makes samples comparable. Each function takes one sample's values, a value per gene."""

import numpy as np

from pgomics.kernels.arrays import Floats


def log_geometric_means(counts: Floats) -> Floats:
    """Of each gene of a block; NaN for a gene with a zero or a missing cell."""
    means: Floats = np.log(np.where(counts > 0, counts, np.nan)).mean(axis=1)
    return means


def size_factor(counts: Floats, log_reference: Floats) -> float:
    """The median of ratios of Anders and Huber; NaN if no gene has a ratio."""
    usable = (counts > 0) & ~np.isnan(log_reference)
    if not usable.any():
        return np.nan
    return float(np.exp(np.median(np.log(counts[usable]) - log_reference[usable])))


def quantiles(values: Floats) -> Floats:
    """The observed values in order, stretched to one for each gene."""
    observed = np.sort(values[~np.isnan(values)])
    if len(observed) == len(values):
        return observed
    return _at(observed, np.linspace(0, 1, len(values)))


def quantile_normalized(values: Floats, target: Floats) -> Floats:
    """Each value as the target's quantile at its rank. Tied values share their average rank."""
    observed = np.flatnonzero(~np.isnan(values))
    order = observed[np.argsort(values[observed])]
    first = np.flatnonzero(np.diff(values[order], prepend=-np.inf))
    run = np.diff(first, append=len(order))
    share = (first + (run - 1) / 2) / (len(order) - 1) if len(order) > 1 else first + 0.5
    normalized = np.full(len(values), np.nan)
    normalized[order] = np.repeat(_at(target, np.asarray(share, np.float64)), run)
    return normalized


def _at(ordered: Floats, shares: Floats) -> Floats:
    return np.interp(shares, np.linspace(0, 1, len(ordered)), ordered)
