"""Removes the genes that a bicluster has only because they belong to another.

If two biclusters share many samples, a gene of one fits the other on those samples, and that may
be evidence enough to join it. And a gene that is high in one bicluster looks constant, and low, in
any other. A true member still fits when its cells in the other bicluster are taken as missing.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pgomics.kernels.ranked_biclusters.background import Background
from pgomics.kernels.ranked_biclusters.candidates import Candidate, Limits
from pgomics.kernels.ranked_biclusters.significance import weigh_evidence

_FEWEST_SAMPLES_TO_JUDGE = 5


def without_borrowed_genes(
    background: Background, candidate: Candidate, others: Sequence[Candidate], limits: Limits
) -> Candidate:
    kept = np.ones(len(candidate.genes), np.bool_)
    for other in others:
        elsewhere = ~np.isin(candidate.samples, other.samples)
        shared = np.isin(candidate.genes, other.genes)
        if elsewhere.sum() >= _FEWEST_SAMPLES_TO_JUDGE and shared.any():
            masked = background.of_genes(candidate.genes[shared])
            masked.z[:, other.samples] = np.nan
            rest = replace(candidate.keeping(shared, elsewhere), genes=np.arange(len(masked.z)))
            kept[shared] &= weigh_evidence(masked, rest, limits.anticorrelated).by_gene > 0
    return candidate.keeping(kept) if kept.sum() >= limits.min_genes else candidate
