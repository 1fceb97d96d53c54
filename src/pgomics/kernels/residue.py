"""How far a bicluster is from additive: equations 30 to 33 of the biclustering paper."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from pgomics.kernels.arrays import Floats

# Gives a bicluster's cells a few genes at a time, as often as it is called.
Cells = Callable[[], Iterable[Floats]]


def with_residues(cells: Cells) -> Iterator[tuple[Floats, Floats]]:
    """Each block, and its cells less their gene's and their sample's mean, plus the mean of all.

    Means are over the cells that are present, as in FLOC; a missing cell's residue is NaN.
    """
    # A shift changes no residue, and keeps a large offset from taking the digits of the means.
    origin, sums, counts = np.nan, np.zeros(1), np.zeros(1)
    for block in cells():
        present = ~np.isnan(block)
        if np.isnan(origin) and present.any():
            origin = block.flat[present.argmax()]
        sums = sums + np.where(present, block - origin, 0.0).sum(axis=0)
        counts = counts + present.sum(axis=0)
    sample_effects = sums / np.maximum(counts, 1) - sums.sum() / max(counts.sum(), 1)
    for block in cells():
        present, shifted = ~np.isnan(block), block - origin
        gene_means = np.where(present, shifted, 0.0).sum(axis=1) / np.maximum(
            present.sum(axis=1), 1
        )
        yield block, shifted - gene_means[:, None] - sample_effects


def mean_squared_residue(cells: Cells) -> float:
    """H(I, J), over the cells present; NaN if there are none."""
    total, count = 0.0, 0
    for block, residues in with_residues(cells):
        present = residues[~np.isnan(block)]
        total, count = total + float(np.square(present).sum()), count + len(present)
    return total / count if count else np.nan
