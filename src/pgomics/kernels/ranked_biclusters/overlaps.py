"""Removes the genes that a bicluster has only because they belong to another.

If two biclusters share many samples, a gene of one fits the other on those samples, and that may
be evidence enough to join it. And a gene that is high in one bicluster looks constant, and low, in
any other. A true member still fits when its cells in the other bicluster are taken as missing.
"""

from dataclasses import replace

import numpy as np

from pgomics.kernels.ranked_biclusters.background import Background
from pgomics.kernels.ranked_biclusters.candidates import Candidate, Limits
from pgomics.kernels.ranked_biclusters.footprints import Footprints
from pgomics.kernels.ranked_biclusters.significance import weigh_evidence

_FEWEST_SAMPLES_TO_JUDGE = 5


def without_borrowed_genes(
    background: Background, candidate: Candidate, others: Footprints, limits: Limits
) -> Candidate:
    kept = np.ones(len(candidate.genes), np.bool_)
    for index in np.flatnonzero(others.shared_genes(candidate.genes)).tolist():
        genes, samples = others[index]
        elsewhere = ~np.isin(candidate.samples, samples)
        if elsewhere.sum() >= _FEWEST_SAMPLES_TO_JUDGE:
            shared = np.isin(candidate.genes, genes)
            masked = background.of_genes(candidate.genes[shared])
            hidden = np.isin(np.arange(masked.z.shape[1]), samples)
            for rows in masked.z.slices():
                masked.z[rows] = np.where(hidden, np.nan, masked.z[rows])
            rest = replace(candidate.keeping(shared, elsewhere), genes=np.arange(len(masked.z)))
            kept[shared] &= weigh_evidence(masked, rest, limits.anticorrelated).by_gene > 0
    return candidate.keeping(kept) if kept.sum() >= limits.min_genes else candidate
