"""Matrices with known structure, and the right answers for them by LAPACK's SVD."""

from typing import NamedTuple

import numpy as np


class Components(NamedTuple):
    sdev: np.ndarray
    ratio: np.ndarray
    loadings: np.ndarray
    scores: np.ndarray


def signed_svd(z, k):
    u, s, vt = np.linalg.svd(z, full_matrices=False)
    signs = np.sign(u[np.abs(u).argmax(axis=0), np.arange(len(s))])
    return (u * signs)[:, :k], s[:k], (vt.T * signs)[:, :k]


def prcomp(values, k, scale=False):
    z = values - values.mean(axis=1, keepdims=True)
    if scale:
        z = z / z.std(axis=1, ddof=1, keepdims=True)
    u, s, v = signed_svd(z, k)
    return Components(s / np.sqrt(z.shape[1] - 1), s**2 / (z**2).sum(), u, v * s)


def assert_matches(model, expected, tolerance=1e-8):
    np.testing.assert_allclose(model.variance["sdev"], expected.sdev, rtol=tolerance)
    np.testing.assert_allclose(model.variance["variance_ratio"], expected.ratio, rtol=2 * tolerance)
    np.testing.assert_allclose(model.loadings, expected.loadings, atol=tolerance)
    np.testing.assert_allclose(model.scores, expected.scores, atol=tolerance * expected.sdev[0])


def with_spectrum(rng, n_genes, n_samples, singular_values):
    """Each gene has mean zero, so these are the singular values that PCA should find."""
    u = np.linalg.qr(rng.normal(size=(n_genes, len(singular_values))))[0]
    v = rng.normal(size=(n_samples, len(singular_values)))
    return (u * singular_values) @ np.linalg.qr(v - v.mean(axis=0))[0].T


def study(rng, n_genes=200, n_samples=20, rank=3, noise=0.3):
    factors = rng.normal(size=(rank, n_samples)) * (2 * 0.7 ** np.arange(rank))[:, None]
    values = rng.normal(size=(n_genes, rank)) @ factors + rng.normal(8, 2, (n_genes, 1))
    return values + noise * rng.normal(size=values.shape)


def punctured(rng, values, share):
    return np.where(rng.random(values.shape) < share, np.nan, values)
