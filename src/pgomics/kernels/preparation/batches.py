"""Removes batch effects by least squares, gene by gene, as limma's removeBatchEffect does."""

import numpy as np

from pgomics.kernels.arrays import Floats, Integers

# A column whose squared length falls to this share on elimination depends on those before it.
_DEPENDENT = 1e-10


def treatment_columns(codes: Integers) -> Floats:
    """An indicator for each level that occurs, but the first."""
    indicators: Floats = (codes[:, None] == np.unique(codes)[1:]).astype(float)
    return indicators


def sum_to_zero_columns(codes: Integers) -> Floats:
    """Contrasts under which the levels' effects add up to zero."""
    indicators = (codes[:, None] == np.unique(codes)).astype(float)
    contrasts: Floats = indicators[:, :-1] - indicators[:, -1:]
    return contrasts


def without_batches(values: Floats, kept: Floats, batches: Floats) -> Floats:
    """Fit `kept` and `batches` (samples × terms) together, and subtract the batches' part."""
    design = np.hstack([kept, batches])
    observed = ~np.isnan(values)
    # The intercept absorbs any level, so taking it out first only spares digits.
    filled = np.where(observed, values - np.fmax.reduce(values, axis=1, keepdims=True), 0.0)
    coefficients = filled @ np.linalg.pinv(design).T
    gapped = np.flatnonzero(~observed.all(axis=1))
    if len(gapped):
        grams = (observed[gapped, None, :] * design.T) @ design
        coefficients[gapped] = _solve_estimable(grams, filled[gapped] @ design)
    result: Floats = values - coefficients[:, kept.shape[1] :] @ batches.T
    return result


def _solve_estimable(grams: Floats, sums: Floats) -> Floats:
    """Solve each gene's normal equations. A term that its cells cannot estimate gets zero."""
    n_terms = sums.shape[1]
    lengths = np.einsum("gii->gi", grams).copy()
    system = np.concatenate([grams, sums[:, :, None]], axis=2)
    for term in range(n_terms):
        pivot = system[:, term, term]
        estimable = pivot > _DEPENDENT * lengths[:, term]
        row = system[:, term] / np.where(estimable, pivot, np.inf)[:, None]
        system -= system[:, :, term, None] * row[:, None, :]
        system[:, term] = row
    return system[:, :, n_terms]
