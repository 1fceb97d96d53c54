"""Makes samples comparable. Each function takes one sample's values, a value per gene."""

import numpy as np

from pgomics.kernels.arrays import Floats


def log_geometric_means(counts: Floats) -> Floats:
    """Of each gene of a block; NaN for a gene with a zero or a missing cell."""
    means: Floats = np.log(np.where(counts > 0, counts, np.nan)).mean(axis=1)
    return means


def size_factor(counts: Floats, reference: Floats) -> float:
    """The median of ratios of Anders and Huber, taken as logarithms; NaN if no gene has a ratio."""
    ratios = counts / reference
    ratios = ratios[ratios > 0]
    if not len(ratios):
        return np.nan
    # np.median asks for several ranks at once, which NumPy does without vector instructions.
    ratios.partition(middle := len(ratios) // 2)
    below = ratios[: (len(ratios) + 1) // 2].max()
    return float(np.sqrt(below) * np.sqrt(ratios[middle]))


def quantiles(values: Floats) -> Floats:
    """The observed values in order, stretched to one for each gene."""
    observed = np.sort(values)[: len(values) - np.count_nonzero(np.isnan(values))]
    if len(observed) == len(values):
        return observed
    return _at(observed, np.arange(len(values), dtype=np.float64), len(values))


def quantile_normalized(values: Floats, target: Floats) -> Floats:
    """Each value as the target's quantile at its rank. Tied values share their average rank."""
    missing = np.isnan(values)
    n_observed = len(values) - int(np.count_nonzero(missing))
    # A NaN would take argsort off its vector instructions.
    order = np.argsort(np.where(missing, np.inf, values))[:n_observed]
    ordered = values.take(order)
    starts_run = np.append(True, ordered[1:] != ordered[:-1])[:n_observed]
    if np.count_nonzero(starts_run) < len(target):
        first = np.flatnonzero(starts_run)
        run = np.diff(first, append=n_observed)
        target = np.repeat(_at(target, first + (run - 1) / 2, n_observed), run)
    normalized = np.full(len(values), np.nan)
    normalized[order] = target
    return normalized


def _at(ordered: Floats, ranks: Floats, n_ranks: int) -> Floats:
    """Interpolates where the ranks, from 0 to n_ranks − 1, fall among the ordered values."""
    last = len(ordered) - 1
    places = ranks * last / (n_ranks - 1) if n_ranks > 1 else ranks + last / 2
    below = places.astype(np.int64)
    low, high = ordered.take(below), ordered.take(below + 1, mode="clip")
    between: Floats = low + (high - low) * (places - below)
    return between
