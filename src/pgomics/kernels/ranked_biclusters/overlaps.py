"""Removes the genes that a bicluster has only because it overlaps another.

If two biclusters share many samples, a gene of one fits the other on those samples, and that may
be evidence enough to join it. A true member fits on the remaining samples too.
"""

from collections.abc import Sequence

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
        if _FEWEST_SAMPLES_TO_JUDGE <= elsewhere.sum() <= 0.85 * len(elsewhere):
            shared = np.isin(candidate.genes, other.genes)
            if shared.any():
                rest = candidate.keeping(shared, elsewhere)
                kept[shared] &= weigh_evidence(background, rest, limits.anticorrelated).by_gene > 0
    return candidate.keeping(kept) if kept.sum() >= limits.min_genes else candidate
