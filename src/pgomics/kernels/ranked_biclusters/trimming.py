"""Holds a bicluster to a bound on its mean squared residue."""

from collections.abc import Iterable, Iterator

import numpy as np

from pgomics.kernels.arrays import Floats, Mask
from pgomics.kernels.ranked_biclusters.candidates import Candidate, Limits
from pgomics.kernels.residue import Cells, mean_squared_residue, with_residues
from pgomics.kernels.sheets import Sheet


def residue_of(cells: Cells) -> float:
    """The mean squared residue; 0 if it is all rounding error, so that a bound of 0 can be met."""
    residue = mean_squared_residue(cells)
    largest = max(np.fmax.reduce(np.abs(block), axis=None, initial=0) for block in cells())
    return 0.0 if residue**0.5 <= 4 * np.finfo(np.float64).eps * largest else residue


def trim_to_residue(
    values: Sheet, candidate: Candidate, limits: Limits, max_residue: float
) -> Candidate | None:
    """Cheng and Church's node deletion: drop the worst genes or samples until the bound is met.

    `values` holds the candidate's original cells.
    """
    genes, samples = (np.ones(length, np.bool_) for length in values.shape)

    def cells() -> Iterator[Floats]:
        return (values[rows][genes[rows]][:, samples] for rows in values.slices())

    while not residue_of(cells) <= max_residue:
        by_gene, by_sample = _means(np.nan_to_num(part) ** 2 for _, part in with_residues(cells))
        sides = [
            (kept, misfit, len(misfit) - fewest)
            for kept, misfit, fewest in [
                (genes, by_gene, limits.min_genes),
                (samples, by_sample, limits.min_samples),
            ]
            if len(misfit) > fewest
        ]
        if not sides:
            return None
        kept, misfit, spare = max(sides, key=lambda side: side[1].max())
        worst = np.argsort(-misfit, kind="stable")[: 1 + spare // 10]
        kept[np.flatnonzero(kept)[worst]] = False
    none_empty = all(side.all() for side in _means(~np.isnan(block) for block in cells()))
    return candidate.keeping(genes, samples) if none_empty else None


def _means(blocks: Iterable[Floats | Mask]) -> tuple[Floats, Floats]:
    """Of each gene, and of each sample."""
    parts, sums = [], np.zeros(1)
    for block in blocks:
        parts.append(block.mean(axis=1))
        sums = sums + block.sum(axis=0)
    by_gene = np.concatenate(parts)
    return by_gene, sums / len(by_gene)
