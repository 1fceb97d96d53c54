"""Adapts the search to how much all genes have in common.

Against independent noise, whatever gains evidence belongs to the bicluster. But in real data most
genes are somewhat correlated with most patterns, and by that rule every bicluster would swell to
half the matrix. So the more the typical pair of genes is correlated, the more is asked.
"""

from typing import NamedTuple

import numpy as np

from pgomics.kernels.arrays import Floats, Floats32
from pgomics.kernels.sheets import Sheet

_SAMPLED_GENES = 400
# The excess of squared correlation over chance at which strictness begins, and is complete.
_CHANCE_EXCESS, _FULL_EXCESS = 0.004, 0.02
_FULL_TOLL = 0.08
_FULL_FOCUS = 0.4
_FULL_FATIGUE = 0.5


class Strictness(NamedTuple):
    """`degree` is 0 for independent genes, and 1 for typical expression data."""

    degree: float

    @property
    def correlated(self) -> bool:
        return self.degree > 0.5

    @property
    def toll(self) -> float:
        """The evidence, in nats, that each cell must bring."""
        return self.degree * _FULL_TOLL

    @property
    def focus(self) -> float:
        """The share of the leading genes' evidence that each gene must bring."""
        return self.degree * _FULL_FOCUS

    @property
    def fatigue(self) -> float:
        """A gene that is in n better biclusters counts 1 / (1 + n × fatigue) in the ranking.

        Genes that are regulated together are a bicluster on almost any samples.
        """
        return self.degree * _FULL_FATIGUE

    def gene_weights(self, sd: Floats) -> Floats:
        """How much each gene counts in the ranking: by its variance, up to that of the top 2%.

        Genes that hardly vary are the most correlated of all, through technical effects.
        """
        relative = np.clip(sd / np.quantile(sd, 0.98), 0.2, 1) ** 2
        return np.asarray(1 - self.degree * (1 - relative))


def measure_strictness(z: Sheet, random: np.random.Generator) -> Strictness:
    rows = np.nan_to_num(z.take(random.permutation(len(z))[:_SAMPLED_GENES]))
    excess = _typical_r_squared(rows) - _typical_r_squared(random.permuted(rows, axis=1))
    excess -= 2 / (rows.shape[1] * len(rows) ** 0.5)  # The error of so small a sample.
    degree = (excess - _CHANCE_EXCESS) / (_FULL_EXCESS - _CHANCE_EXCESS)
    return Strictness(round(float(np.clip(degree, 0, 1)), 2))


def _typical_r_squared(rows: Floats32) -> float:
    """Between a gene and its median partner, for the gene at the first quartile.

    Biclusters do not move it while a good quarter of the genes belong to none.
    """
    r = rows @ rows.T / rows.shape[1]
    median_of_chi_squared = 0.455
    return float(np.quantile(np.median(r**2, axis=1), 0.25)) / median_of_chi_squared
