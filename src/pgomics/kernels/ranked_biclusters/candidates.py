"""What the stages of the search hand to each other."""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple

from pgomics.kernels.arrays import Floats, Integers, Mask

# The most samples of an order-preserving bicluster, whose cost grows with their square.
LONGEST_ORDER = 400
# Seeds of one source share less than this of their cells.
DISTINCT_SEEDS = 0.15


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
