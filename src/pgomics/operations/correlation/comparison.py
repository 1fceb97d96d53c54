"""Which variables are compared with which, and over which observations."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pgomics.errors import InvalidArgument, InvalidData, quoted_list
from pgomics.kernels.arrays import Floats, Integers
from pgomics.kernels.correlation.methods import FEWEST_SAMPLES
from pgomics.kernels.correlation.sweep import BYTES_PER_CELL, Pairs, Variables
from pgomics.kernels.rows import Rows
from pgomics.operations.arguments import Axis
from pgomics.operations.matrix import Matrix

_BYTES_PER_VARIABLE = 64
_LEAST_MEMORY = 1 << 20


@dataclass
class Selection:
    """Some genes and samples of a matrix, by position. Those along `axis` are the variables."""

    matrix: Matrix
    axis: Axis
    genes: Integers
    samples: Integers

    @property
    def positions(self) -> Integers:
        return self.genes if self.axis == "genes" else self.samples

    @property
    def size(self) -> int:
        return len(self.positions)

    @property
    def width(self) -> int:
        return len(self.samples if self.axis == "genes" else self.genes)

    @cached_property
    def names(self) -> list[str]:
        if self.axis == "genes":
            return self.matrix.gene_names(self.genes)
        return [self.matrix.samples[position] for position in self.samples.tolist()]

    @property
    def observations(self) -> list[str]:
        return replace(self, axis="samples" if self.axis == "genes" else "genes").names

    @property
    def variables(self) -> Variables:
        return Variables(
            self.size, self.width, self.matrix.n_missing > 0, lambda rows: self.some(rows).read()
        )

    @property
    def rows(self) -> Rows:
        """Genes × samples, whichever are the variables."""
        return self.matrix.rows(self.genes).columns(self.samples)

    @property
    def fits_in_memory(self) -> bool:
        return self.size * self._row_bytes <= self.matrix.db.memory_limit // 2

    def most_in_memory(self) -> int:
        """How many variables three quarters of the memory hold. Refuses if that is under four."""
        db = self.matrix.db
        db.require_memory(max(_LEAST_MEMORY, 6 * self._row_bytes), f"correlating {self.axis}")
        return db.memory_limit * 3 // 4 // self._row_bytes

    @property
    def _row_bytes(self) -> int:
        return BYTES_PER_CELL * self.width + _BYTES_PER_VARIABLE

    def over(self, observations: Integers) -> "Selection":
        """The same variables over some of their observations, in the order given."""
        if self.axis == "genes":
            return replace(self, samples=self.samples[observations])
        return replace(self, genes=self.genes[observations])

    def some(self, variables: Integers | slice) -> "Selection":
        """Some of the variables, over the same observations."""
        if self.axis == "genes":
            return replace(self, genes=self.genes[variables])
        return replace(self, samples=self.samples[variables])

    def read(self) -> Floats:
        """A row for each variable."""
        values = np.empty((self.size, self.width))
        return (
            self.rows.gathered(values) if self.axis == "genes" else self.rows.gathered(values.T).T
        )


def places_in(ascending: Integers, wanted: Integers) -> Integers:
    """Where each of `wanted` stands in `ascending`, or −1."""
    return np.where(np.isin(wanted, ascending), np.searchsorted(ascending, wanted), -1)


def select(
    matrix: Matrix, axis: Axis, genes: list[str] | None, samples: list[str] | None
) -> Selection:
    """The named genes and samples, by default all, in the dataset's order."""
    return Selection(
        matrix,
        axis,
        np.arange(matrix.n_genes) if genes is None else np.sort(matrix.gene_positions(genes)),
        np.arange(matrix.n_samples)
        if samples is None
        else np.sort(matrix.sample_positions(samples)),
    )


@dataclass
class Comparison:
    """Each variable of `left` with each of `right`; without `right`, each pair of `left` once."""

    left: Selection
    right: Selection | None = None

    @property
    def partners(self) -> Selection:
        return self.right or self.left

    @property
    def has_missing(self) -> bool:
        return self.left.matrix.n_missing + self.partners.matrix.n_missing > 0

    @cached_property
    def twins(self) -> Integers | None:
        """If both sides are of one matrix, each left variable's row on the right, or −1."""
        if self.right is None or self.right.matrix.version != self.left.matrix.version:
            return None
        return places_in(self.right.positions, self.left.positions)

    @property
    def n_pairs(self) -> int:
        if self.right is None:
            return self.left.size * (self.left.size - 1) // 2
        n_twins = 0 if self.twins is None else int(np.count_nonzero(self.twins >= 0))
        return self.left.size * self.right.size - n_twins

    def once_each(self, pairs: Pairs) -> Pairs:
        """Two variables that are on both sides meet twice, but make one test."""
        if self.twins is None:
            return pairs
        on_left = np.zeros(self.partners.size, dtype=np.bool_)
        on_left[self.twins[self.twins >= 0]] = True
        return pairs.take(~(on_left[pairs.b] & (pairs.b < self.twins[pairs.a])))


def compare(left: Selection, other: Matrix, other_genes: list[str] | None) -> Comparison:
    """`left` against the variables of `other`, over the observations of the same name."""
    if left.axis == "samples" and other_genes is not None:
        raise InvalidArgument(
            "against_genes needs axis => 'genes'", hint="Choose the genes with genes."
        )
    right = select(other, left.axis, other_genes, None)
    ours, theirs = left.observations, right.observations
    place = dict(zip(theirs, range(len(theirs)), strict=True))
    shared = [index for index, name in enumerate(ours) if name in place]
    noun = "samples" if left.axis == "genes" else "genes"
    both = f'datasets "{left.matrix.name}" and "{other.name}"'
    if other.version != left.matrix.version:
        if len(shared) < FEWEST_SAMPLES:
            raise InvalidData(
                f"{both} have {len(shared)} {noun} in common; a correlation needs {FEWEST_SAMPLES}",
                detail=f"One has {quoted_list(ours, 3)}, the other {quoted_list(theirs, 3)}.",
                hint=f"The {noun} are matched by name.",
            )
        if len(shared) < max(len(ours), len(theirs)):
            other.db.notice(
                f"{both} are compared over the {len(shared):,} {noun} that they have in common,"
                f" of {len(ours):,} and {len(theirs):,}"
            )
    matched = [place[ours[index]] for index in shared]
    return Comparison(
        left.over(np.array(shared, np.int64)), right.over(np.array(matched, np.int64))
    )
