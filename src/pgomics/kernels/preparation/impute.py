"""Fills a gene's missing cells from the genes most like it (Troyanskaya et al. 2001).

Distance is the mean squared difference over the samples that two genes share.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from pgomics.kernels.arrays import Floats, Integers

_MOST_DONORS_AT_ONCE = 64


def distance_terms(values: Floats, center: float) -> Floats:
    """x², x and the mask side by side: one product then gives Σ(x − y)² over shared samples."""
    observed = ~np.isnan(values)
    centred = np.where(observed, values - center, 0.0)
    return np.hstack([centred**2, centred, observed])


def distances(terms: Floats, others: Iterable[tuple[slice, Floats]], n_others: int) -> Floats:
    """From some genes to all, whose terms come in blocks. NaN where two share no sample."""
    squares, centred, mask = np.hsplit(terms, 3)
    crossed, mask32 = np.hstack([mask, -2 * centred, squares]), mask.astype(np.float32)
    result = np.empty((len(terms), n_others))
    for rows, other in others:
        n_shared = mask32 @ np.hsplit(other, 3)[2].astype(np.float32).T
        with np.errstate(invalid="ignore"):
            np.divide(crossed @ other.T, n_shared, out=result[:, rows])
    return result


def fill_from_nearest(
    gene: Floats, distance: Floats, k: int, take: Callable[[Integers], Floats]
) -> None:
    """Each gap becomes the mean of the k nearest genes that have the sample, if any has."""
    gaps = np.flatnonzero(np.isnan(gene))
    total, count = np.zeros(len(gaps)), np.zeros(len(gaps), np.int64)
    for near in _nearest_first(distance, 2 * k + 8):
        values = take(near)[:, gaps]
        has = ~np.isnan(values)
        has &= has.cumsum(axis=0) + count <= k
        total += values.sum(axis=0, where=has)
        count += has.sum(axis=0)
        if count.min() == k:
            break
    gene[gaps] = total / np.where(count > 0, count, np.nan)


def _nearest_first(distance: Floats, width: int) -> Iterator[Integers]:
    """Ties go to the first. Most genes need only the nearest few, so it sorts in rounds."""
    passed = -np.inf
    while passed < np.inf:
        reach = np.partition(distance, width)[width] if width < len(distance) else np.inf
        reach = np.inf if np.isnan(reach) else reach
        near = np.flatnonzero(distance <= reach)
        near = near[distance[near] > passed]
        near = near[np.argsort(distance[near], kind="stable")]
        for start in range(0, len(near), _MOST_DONORS_AT_ONCE):
            yield near[start : start + _MOST_DONORS_AT_ONCE]
        passed, width = reach, 8 * width
