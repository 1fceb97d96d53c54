"""What the stages of the search hand to each other."""

from dataclasses import dataclass, replace
from enum import IntEnum
from math import lgamma
from typing import NamedTuple

import numpy as np

from pgomics.kernels.arrays import Bytes, Floats, Integers, Mask

# The most samples of an order-preserving bicluster, whose cost grows with their square.
LONGEST_ORDER = 400


class Pattern(IntEnum):
    """Up to SHIFT_SCALE, cell (i, j) is level_i + slope_i × template_j, plus noise."""

    CONSTANT = 0  # one level, no template
    CONSTANT_ROWS = 1  # a level per gene, no template
    CONSTANT_COLUMNS = 2  # the template itself
    ADDITIVE = 3  # a level per gene, slope 1
    MULTIPLICATIVE = 4  # a slope per gene, level 0
    SHIFT_SCALE = 5  # a level and a slope per gene
    ORDER_PRESERVING = 6  # every gene rises, or falls, along one order of the samples
    STANDARDIZED = 7  # SHIFT_SCALE by each gene's own mean and spread, which need no describing


class Limits(NamedTuple):
    """What the caller asks of every bicluster."""

    min_genes: int
    min_samples: int
    max_residue: float | None
    max_overlap: float
    anticorrelated: bool


class Seed(NamedTuple):
    """A rough bicluster. `reversed` marks the genes that run against the others."""

    genes: Integers
    reversed: Mask
    samples: Integers


@dataclass(frozen=True)
class Candidate:
    """A refined bicluster; its genes and samples are in ascending order.

    `template` has a value for each sample: its place in the order, if the pattern is one. `noise`
    is the standard deviation around the pattern, or the chance that two neighbours in the order
    are swapped relative to their not being so. `fit` compares patterns and guides the search; it
    is no significance.
    """

    pattern: Pattern
    genes: Integers
    reversed: Mask
    samples: Integers
    template: Floats
    noise: float
    fit: float

    @property
    def seed(self) -> Seed:
        return Seed(self.genes, self.reversed, self.samples)

    def keeping(self, genes: Mask | slice, samples: Mask | slice = slice(None)) -> "Candidate":
        """A part of this bicluster, under the same pattern."""
        return replace(
            self,
            genes=self.genes[genes],
            reversed=self.reversed[genes],
            samples=self.samples[samples],
            template=self.template[samples],
        )


def memory_needed(n_genes: int, n_samples: int, top: int, limits: Limits) -> int:
    """In bytes, at the search's peak."""
    cells, bounded = n_genes * n_samples, limits.max_residue is not None
    matrices = (38 + 6 * bounded) * cells
    footprints = n_genes * (1000 + (3 + 4 * bounded) * top) + n_samples * (2000 + 30 * top)
    chains = min(1500 * cells, 2**25)
    orders = 20 * n_samples * min(n_samples, LONGEST_ORDER)
    return matrices + footprints + chains + orders + 2**23


def log_choose(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


class Footprints:
    """The cells of a growing list of biclusters, to measure another's overlap with each.

    Each gene and each sample has a bit for each bicluster.
    """

    def __init__(self, shape: tuple[int, int]) -> None:
        self._genes = np.zeros((shape[0], 2), np.uint8)
        self._samples = np.zeros((shape[1], 2), np.uint8)
        self._cells: list[int] = []

    def __len__(self) -> int:
        return len(self._cells)

    @property
    def cells(self) -> Integers:
        return np.array(self._cells, dtype=np.int64)

    def add(self, genes: Integers, samples: Integers) -> None:
        byte, bit = divmod(len(self), 8)
        if byte == self._genes.shape[1]:
            self._genes = np.hstack([self._genes, np.zeros_like(self._genes)])
            self._samples = np.hstack([self._samples, np.zeros_like(self._samples)])
        self._genes[genes, byte] |= 128 >> bit
        self._samples[samples, byte] |= 128 >> bit
        self._cells.append(len(genes) * len(samples))

    def membership(self, genes: Integers | slice = slice(None)) -> Mask:
        """Genes × biclusters: which belongs to which."""
        return self._unpacked(self._genes[genes])

    def shared_samples(self, samples: Integers) -> Integers:
        return np.asarray(self._unpacked(self._samples[samples]).sum(axis=0))

    def largest_overlap(self, genes: Integers, samples: Integers) -> float:
        """The largest Jaccard index of these cells with those of one bicluster."""
        shared = self.membership(genes).sum(axis=0) * self.shared_samples(samples)
        jaccard = shared / (self.cells + len(genes) * len(samples) - shared)
        return float(jaccard.max(initial=0))

    def _unpacked(self, bits: Bytes) -> Mask:
        return np.unpackbits(bits, axis=1, count=len(self)).view(np.bool_)
