"""Many biclusters as flat lists of positions, with their residues and their order."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgomics.kernels.arrays import Floats, Integers, Integers32
from pgomics.kernels.exact_biclusters.machine import GOLDEN_RATIO, at, start_of
from pgomics.kernels.jit import kernel, line, line_length, lines_of, subroutine
from pgomics.kernels.sheets import Lines, Sheet


class Lists(NamedTuple):
    """List i is `positions[offsets[i]:offsets[i + 1]]`, ascending and not empty."""

    offsets: Integers
    positions: Integers32

    @classmethod
    def of_sizes(cls, sizes: NDArray[np.int32 | np.int64], positions: Integers32) -> "Lists":
        offsets = np.zeros(len(sizes) + 1, np.int64)
        np.cumsum(sizes, out=offsets[1:])
        return cls(offsets, positions)

    @classmethod
    def join(cls, parts: Sequence["Lists"]) -> "Lists":
        none = np.empty(0, np.int32)
        sizes = np.concatenate([none, *(part.sizes for part in parts)])
        return cls.of_sizes(sizes, np.concatenate([none, *(part.positions for part in parts)]))

    @property
    def sizes(self) -> Integers:
        return np.diff(self.offsets)

    def take(self, chosen: Integers) -> "Lists":
        sizes = self.offsets[chosen + 1] - self.offsets[chosen]
        taken = Lists.of_sizes(sizes, np.empty(sizes.sum(), np.int32))
        _gather(*self, chosen, *taken)
        return taken


class Biclusters(NamedTuple):
    genes: Lists
    samples: Lists

    @classmethod
    def join(cls, parts: Sequence["Biclusters"]) -> "Biclusters":
        return cls(Lists.join([p.genes for p in parts]), Lists.join([p.samples for p in parts]))

    @property
    def size(self) -> int:
        return len(self.genes.offsets) - 1

    def take(self, chosen: Integers) -> "Biclusters":
        return Biclusters(self.genes.take(chosen), self.samples.take(chosen))

    def in_steps(self, order: Integers, n_positions: int) -> list[Integers]:
        """Cut `order` into parts whose biclusters list about `n_positions` genes and samples."""
        steps = np.cumsum((self.genes.sizes + self.samples.sizes)[order]) // n_positions
        return np.split(order, np.flatnonzero(np.diff(steps)) + 1) if len(order) else []

    def mean_squared_residues(self, values: Sheet) -> Floats:
        """Equation 30 for each, on genes × samples. None of their cells may be missing."""
        residues = np.empty(self.size)
        scratch = np.empty(2 * values.shape[1])
        _mean_squared_residues(values.lines(), *self.genes, *self.samples, scratch, residues)
        return residues

    def largest_first(self) -> Integers:
        """An order by cells that does not depend on the order in which they were found."""
        fingerprints = np.empty(self.size, np.int64)
        _fingerprint(*self.genes, *self.samples, fingerprints)
        order = np.argsort(fingerprints)
        cells = (self.genes.sizes * self.samples.sizes)[order]
        most = cells.max(initial=0)
        # The narrowest type gets a radix sort.
        return order[np.argsort((most - cells).astype(np.min_scalar_type(most)), kind="stable")]


@kernel("void(i8[::1], i4[::1], i8[::1], i8[::1], i4[::1])")
def _gather(
    offsets: Integers,
    positions: Integers32,
    chosen: Integers,
    new_offsets: Integers,
    new_positions: Integers32,
) -> None:
    for i in range(len(chosen)):
        source = at(start_of(positions), offsets[chosen[i]])
        target = at(start_of(new_positions), new_offsets[i])
        for k in range(new_offsets[i + 1] - new_offsets[i]):
            target[k] = source[k]


@kernel(f"void({lines_of('f8')}, i8[::1], i4[::1], i8[::1], i4[::1], f8[::1], f8[::1])")
def _mean_squared_residues(
    values: Lines,
    gene_offsets: Integers,
    genes: Integers32,
    sample_offsets: Integers,
    all_samples: Integers32,
    scratch: Floats,
    residues: Floats,
) -> None:
    # Subtracting the first gene and sample changes no residue, and leaves numbers of the size of
    # the residues, so that one pass of sums of squares loses nothing.
    first_gene, column_sums = start_of(scratch), at(start_of(scratch), line_length(values))
    for i in range(len(residues)):
        samples = at(start_of(all_samples), sample_offsets[i])
        n_samples = sample_offsets[i + 1] - sample_offsets[i]
        n_genes = gene_offsets[i + 1] - gene_offsets[i]
        row = start_of(line(values, genes[gene_offsets[i]]))
        for j in range(n_samples):
            first_gene[j], column_sums[j] = row[samples[j]] - row[samples[0]], 0.0
        squares = row_squares = column_squares = total = 0.0
        for k in range(gene_offsets[i] + 1, gene_offsets[i + 1]):
            row = start_of(line(values, genes[k]))
            first_sample, row_sum, own_squares = row[samples[0]], 0.0, 0.0
            for j in range(1, n_samples):
                cell = row[samples[j]] - first_sample - first_gene[j]
                column_sums[j] += cell
                row_sum += cell
                own_squares += cell * cell
            squares += own_squares
            row_squares += row_sum * row_sum
            total += row_sum
        for j in range(n_samples):
            column_squares += column_sums[j] * column_sums[j]
        n_cells = n_genes * n_samples
        scaled = n_cells * squares - n_genes * row_squares - n_samples * column_squares
        residues[i] = max(scaled + total * total, 0.0) / n_cells / n_cells


@subroutine()
def scramble(state: int, value: int) -> int:
    """One step of a 64-bit hash."""
    state = (state ^ value) * GOLDEN_RATIO
    return (state ^ (state >> 32 & 0xFFFFFFFF)) * GOLDEN_RATIO


@kernel("void(i8[::1], i4[::1], i8[::1], i4[::1], i8[::1])")
def _fingerprint(
    gene_offsets: Integers,
    genes: Integers32,
    sample_offsets: Integers,
    samples: Integers32,
    fingerprints: Integers,
) -> None:
    """Maximal biclusters of a pattern with the same samples share no gene, so one tells them."""
    for i in range(len(fingerprints)):
        state = scramble(GOLDEN_RATIO, genes[gene_offsets[i]])
        for k in range(sample_offsets[i], sample_offsets[i + 1]):
            state = scramble(state, samples[k])
        fingerprints[i] = state
