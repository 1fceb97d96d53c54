"""Names the pattern of a bicluster for the caller."""

import numpy as np

from pgomics.kernels.ranked_biclusters.background import Background
from pgomics.kernels.ranked_biclusters.candidates import Candidate, Pattern


def simplest_pattern(background: Background, candidate: Candidate) -> Pattern:
    """A shifted and scaled bicluster is multiplicative if its genes' lines meet in one point.

    The point may be at any height, so that adding a constant to the data changes nothing.
    """
    if candidate.pattern == Pattern.STANDARDIZED:
        return Pattern.SHIFT_SCALE
    if candidate.pattern != Pattern.SHIFT_SCALE or len(candidate.genes) < 4:
        return candidate.pattern
    levels, slopes = np.empty((2, len(candidate.genes)))
    for part, z in background.z.blocks(candidate.genes):
        genes = candidate.genes[part]
        cells = z[:, candidate.samples] * background.sd[genes, None]
        shape = np.where(np.isnan(cells), np.nan, candidate.template)
        cell_means, shape_means = np.nanmean(cells, axis=1), np.nanmean(shape, axis=1)
        shape -= shape_means[:, None]
        squares = np.maximum(np.nansum(shape**2, axis=1), 1e-12)
        slopes[part] = np.nansum(cells * shape, axis=1) / squares
        levels[part] = background.mean[genes] + cell_means - slopes[part] * shape_means
    spread = np.linalg.eigvalsh(np.cov(levels, slopes))[0]
    chance = candidate.noise**2 / len(candidate.samples)
    return Pattern.MULTIPLICATIVE if spread < 3 * chance else Pattern.SHIFT_SCALE
