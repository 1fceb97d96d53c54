"""Candidates with their evidence, to compare one with all at once."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pgomics.kernels.arrays import Floats, Integers, Integers32
from pgomics.kernels.jit import kernel
from pgomics.kernels.ranked_biclusters.candidates import Candidate
from pgomics.kernels.ranked_biclusters.footprints import Candidates
from pgomics.kernels.ranked_biclusters.significance import Evidence
from pgomics.kernels.sheets import Sheet, Tape


class Weighed(NamedTuple):
    candidate: Candidate
    evidence: Evidence


class Pool:
    """A gene's evidence, if positive, counts as spread evenly over its cells."""

    def __init__(self, matrix: Sheet) -> None:
        self.candidates, self._n_genes = Candidates(matrix), len(matrix)
        self.scores: list[float] = []
        self.costs: list[float] = []
        self._by_gene = Tape(matrix.storage, np.float64)

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, place: int) -> Weighed:
        return Weighed(self.candidates[place], Evidence(self._by_gene[place], self.costs[place]))

    def append(self, weighed: Weighed) -> None:
        self.candidates.append(weighed.candidate)
        self._by_gene.append(weighed.evidence.by_gene)
        self.scores.append(weighed.evidence.score)
        self.costs.append(weighed.evidence.cost)

    def weighted(self, gene_weights: Floats) -> Floats:
        """Each bicluster's evidence, if that of each gene counts by its weight."""
        sums = np.empty(len(self))
        for run, starts, members, by_gene in self._runs():
            _weighted_sums(starts, members, by_gene, gene_weights, sums[run])
        return sums

    def shared_with(self, place: int) -> tuple[Integers, Floats]:
        """The cells and the evidence that each bicluster has in common with this one."""
        footprints = self.candidates.footprints
        (genes, samples), widths = footprints[place], np.diff(footprints.samples.starts)
        density = np.full(self._n_genes, -1.0)
        density[genes] = np.maximum(self._by_gene[place], 0) * (1 / len(samples))
        n_genes, evidence = np.empty(len(self), np.int64), np.empty(len(self))
        for run, starts, members, by_gene in self._runs():
            _shared_genes(
                starts, members, by_gene, widths[run], density, n_genes[run], evidence[run]
            )
        n_samples = footprints.shared_samples(samples)
        return n_genes * n_samples, evidence * n_samples

    def _runs(self) -> Iterator[tuple[slice, Integers, Integers32, Floats]]:
        runs = zip(self.candidates.footprints.genes.runs(), self._by_gene.runs(), strict=True)
        return ((*genes, by_gene) for genes, (_, _, by_gene) in runs)


@kernel("void(i8[::1], i4[::1], f8[::1], f8[::1], f8[::1])")
def _weighted_sums(
    starts: Integers, genes: Integers32, by_gene: Floats, weights: Floats, sums: Floats
) -> None:
    for index in range(len(sums)):
        total = 0.0
        for member in range(np.uint64(starts[index]), np.uint64(starts[index + 1])):
            total += max(by_gene[member], 0.0) * weights[np.uint32(genes[member])]
        sums[index] = total


@kernel("void(i8[::1], i4[::1], f8[::1], i8[::1], f8[::1], i8[::1], f8[::1])")
def _shared_genes(
    starts: Integers,
    genes: Integers32,
    by_gene: Floats,
    widths: Integers,
    other_density: Floats,
    counts: Integers,
    evidence: Floats,
) -> None:
    """`other_density` has a value for every gene of the matrix, negative if it is no member."""
    for index in range(len(counts)):
        count, total, per_cell = 0, 0.0, 1 / widths[index]
        for member in range(np.uint64(starts[index]), np.uint64(starts[index + 1])):
            other = other_density[np.uint32(genes[member])]
            count += other >= 0
            total += max(min(by_gene[member] * per_cell, other), 0.0)
        counts[index], evidence[index] = count, total
