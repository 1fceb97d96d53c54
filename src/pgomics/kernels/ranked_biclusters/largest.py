"""The largest biclusters under a bound on the mean squared residue: the paper's δ-biclusters."""

import heapq
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from pgomics.kernels.arrays import Floats, Floats32, Integers, Mask
from pgomics.kernels.jit import kernel, line, line_length, lines_of
from pgomics.kernels.ranked_biclusters.candidates import Limits
from pgomics.kernels.ranked_biclusters.footprints import Footprints
from pgomics.kernels.sheets import Lines, Sheet, Tape
from pgomics.kernels.workers import Workers

_RECHECKS = 6
_VARIATIONS = 8
_REFITS = 3
_PRICE_ROUNDS, _PRICE_STEPS, _FIRST_PRICE_STEP = 12, 3, 0.4
# Rounding must not carry a bicluster past a limit that it was built to meet.
_MARGIN = 1 - 1e-9


class _Extent(NamedTuple):
    """A bicluster with no missing cell, and the residue that its genes have in every sample."""

    genes: Integers
    samples: Integers
    misfit: Floats

    @property
    def cells(self) -> int:
        return len(self.genes) * len(self.samples)


class LargestBiclusters:
    """Adds the largest δ-biclusters to `taken`, each within `max_overlap` of all before it.

    For given samples the best genes are those of least residue, so the search is over sets of
    samples: the best that are known, and variations of them. Sizes only fall as more biclusters
    are taken, so an older size is an upper bound, rechecked when it comes to the top.
    """

    def __init__(
        self,
        values: Sheet,
        limits: Limits,
        max_residue: float,
        taken: Footprints,
        random: np.random.Generator,
        workers: Workers,
    ) -> None:
        self._values, self._by_sample = values, values.transposed(workers.check)
        self._limits, self._max_residue = limits, max_residue * _MARGIN
        self._taken, self._random, self._workers = taken, random, workers
        # Minus the cells, the samples, and the place of the genes on their tape.
        self._queue: list[tuple[int, bytes, int]] = []
        self._queued_genes = Tape(values.storage, np.int64)
        self._tried: set[bytes] = set()
        self._membership: Mask = np.empty((0, 0), np.bool_)

    def fill_to(self, count: int) -> None:
        """Until `taken` has `count` biclusters, or no more can be found."""
        taken = self._taken
        self._membership = np.zeros((len(self._values), count), np.bool_)
        for index in range(len(taken)):
            self._membership[taken.genes[index], index] = True
        for extent in islice(self._largest(), count - len(taken)):
            self._membership[extent.genes, len(taken)] = True
            taken.add(extent.genes, extent.samples)

    def _largest(self) -> Iterator[_Extent]:
        self._enqueue(self._workers.map(self._from_scratch, self._starts()))
        while True:
            stale = [heapq.heappop(self._queue) for _ in self._queue[:_RECHECKS]]
            starts = [(self._queued_genes[place], _samples(key)) for _, key, place in stale]
            fresh = self._workers.map(self._fill, starts)
            fresh = fresh or self._workers.map(self._from_scratch, self._starts())
            for _ in range(2):
                parent = max(fresh, key=lambda extent: extent.cells)
                fresh += self._workers.map(self._fill, list(self._variations(parent)))
            self._enqueue(fresh)
            best = max(fresh, key=lambda extent: extent.cells)
            if best.cells:
                yield self._enlarged(best)
            elif not stale:
                return

    def _enqueue(self, extents: list[_Extent]) -> None:
        queued = {key for _, key, _ in self._queue}
        for extent in extents:
            key = _key(extent.samples)
            self._tried.add(key)
            if extent.cells and key not in queued:
                queued.add(key)
                heapq.heappush(self._queue, (-extent.cells, key, len(self._queued_genes)))
                self._queued_genes.append(extent.genes)

    def _starts(self) -> list[Integers]:
        n_samples, fewest = self._values.shape[1], self._limits.min_samples
        widths = np.rint(np.geomspace(fewest, n_samples, 24)).astype(np.int64)
        return [np.sort(self._random.permutation(n_samples)[:width]) for width in widths]

    def _from_scratch(self, samples: Integers) -> _Extent:
        """Alternate between the best genes and the best samples of the same number."""
        best = self._fill((np.arange(len(self._values)), samples))
        while best.cells:
            samples = np.sort(np.argsort(best.misfit, kind="stable")[: len(samples)])
            moved = self._fill((best.genes, samples))
            if moved.cells <= best.cells * 1.01:
                break
            best = moved
        return best

    def _variations(self, parent: _Extent) -> Iterator[tuple[Integers, Integers]]:
        """Untried sets of samples near the parent's, favouring those that fit its genes."""
        if not parent.cells:
            return
        inside = np.isin(np.arange(len(parent.misfit)), parent.samples)
        count = 0
        for _ in range(4 * _VARIATIONS):
            order = np.argsort(parent.misfit * self._random.lognormal(0, 0.7, len(inside)))
            added, dropped = self._random.integers(0, 2 + len(parent.samples) // 8, size=2)
            kept = order[inside[order]][: max(len(parent.samples) - dropped, 0)]
            added = max(added, self._limits.min_samples - len(kept))
            samples = np.sort(np.concatenate([kept, order[~inside[order]][:added]]))
            key = _key(samples)
            if len(samples) >= self._limits.min_samples and key not in self._tried:
                self._tried.add(key)
                yield parent.genes, samples
                if (count := count + 1) == _VARIATIONS // 2:
                    return

    def _fill(self, start: tuple[Integers, Integers]) -> _Extent:
        """The most genes that fit on the samples, starting from the means of the given genes."""
        genes, samples = start
        allowance = self._allowance(samples)
        for _ in range(_REFITS):
            misfit = _gene_residues(self._by_sample.lines(), genes, samples)
            order = np.argsort(misfit)
            chosen = _admit_genes(order, misfit, self._max_residue, self._membership, *allowance)
            genes = np.sort(chosen if len(chosen) >= self._limits.min_genes else order[:2])
        if len(chosen) < self._limits.min_genes:
            return _Extent(genes[:0], samples, misfit[:0])
        return _Extent(genes, samples, _sample_residues(self._values.lines(), genes, samples))

    def _enlarged(self, extent: _Extent) -> _Extent:
        """Taking the best-fitting genes first spends the room for overlap on genes that all share.

        So each earlier bicluster puts a price on its genes, which rises while too many of them are
        wanted: a Lagrangian relaxation of `max_overlap`, solved by subgradient steps.
        """
        best, (fixed, per_gene) = extent.genes, self._allowance(extent.samples)
        prices, membership = np.zeros(len(self._taken), np.float32), self._membership
        for round_ in range(_PRICE_ROUNDS if self._limits.max_overlap else 0):
            self._workers.check()
            misfit = _gene_residues(self._by_sample.lines(), best, extent.samples)
            near = np.argsort(misfit)[: 4 * len(best)]
            for _ in range(_PRICE_STEPS):
                order = np.argsort(
                    misfit[near] + self._max_residue * _prices(membership, near, prices)
                )
                wanted = order[np.cumsum(misfit[near[order]] - self._max_residue) <= 0]
                excess = (
                    self._taken.shared_genes(near[wanted]) / (fixed + per_gene * len(wanted)) - 1
                )
                prices += _FIRST_PRICE_STEP / (1 + round_ / 2) * np.minimum(excess, 1)
                prices.clip(0, out=prices)
            genes = _admit_genes(
                near[order], misfit, self._max_residue, membership, fixed, per_gene
            )
            best = np.sort(genes) if len(genes) > len(best) else best
        return extent._replace(genes=best)

    def _allowance(self, samples: Integers) -> tuple[Floats, Floats]:
        """n genes on these samples may share the first + n × the second with each one taken."""
        ratio = self._limits.max_overlap / (1 + self._limits.max_overlap) * _MARGIN
        per_cell = ratio / np.maximum(self._taken.shared_samples(samples), 1e-9)
        return per_cell * self._taken.cells, per_cell * len(samples)


def _key(samples: Integers) -> bytes:
    """Keys sort as the lists of samples do."""
    return samples.astype(">u4").tobytes()


def _samples(key: bytes) -> Integers:
    return np.frombuffer(key, ">u4").astype(np.int64)


@kernel("(b1[:,::1], i8[::1], f4[::1])", fastmath={"reassoc"})
def _prices(membership: Mask, genes: Integers, prices: Floats32) -> Floats32:
    """For each gene, the sum of the prices of the biclusters that have it."""
    sums = np.empty(len(genes), np.float32)
    for index, gene in enumerate(genes):
        member, total = membership[gene], np.float32(0)
        for other in range(len(prices)):
            total += prices[other] if member[other] else np.float32(0)
        sums[index] = total
    return sums


@kernel(f"({lines_of('f8')}, i8[::1], i8[::1])")
def _gene_residues(by_sample: Lines, genes: Integers, samples: Integers) -> Floats:
    """Each gene's mean squared residue from the sample means of `genes`; NaN if a cell is missing.

    Any set's own sample means fit it better, so the mean of these bounds its residue from above.
    """
    n_genes = line_length(by_sample)
    first = line(by_sample, samples[0]).copy()
    sums, squares = np.zeros(n_genes), np.zeros(n_genes)
    for sample in samples[1:]:
        column = line(by_sample, sample)
        total, count = 0.0, 0
        for gene in genes:
            if not np.isnan(column[gene] - first[gene]):
                total, count = total + (column[gene] - first[gene]), count + 1
        effect = total / max(count, 1)
        for gene in range(n_genes):
            deviation = column[gene] - first[gene] - effect
            sums[gene] += deviation
            squares[gene] += deviation * deviation
    for gene in range(n_genes):
        squares[gene] = squares[gene] / len(samples) - (sums[gene] / len(samples)) ** 2
    return squares


@kernel(f"({lines_of('f8')}, i8[::1], i8[::1])")
def _sample_residues(values: Lines, genes: Integers, samples: Integers) -> Floats:
    """Each sample's mean squared residue over the genes; NaN if a cell is missing."""
    sums, squares = np.zeros(line_length(values)), np.zeros(line_length(values))
    for gene in genes:
        row, mean = line(values, gene), 0.0
        for sample in samples:
            mean += row[sample] / len(samples)
        for sample in range(len(row)):
            sums[sample] += row[sample] - mean
            squares[sample] += (row[sample] - mean) ** 2
    for sample in range(len(sums)):
        squares[sample] = squares[sample] / len(genes) - (sums[sample] / len(genes)) ** 2
    return squares


@kernel("(i8[::1], f8[::1], f8, b1[:,::1], f8[::1], f8[::1])")
def _admit_genes(
    order: Integers,
    misfit: Floats,
    max_residue: float,
    membership: Mask,
    allowance: Floats,
    allowance_per_gene: Floats,
) -> Integers:
    """Take genes in order while their mean misfit stays in bounds.

    A bicluster of n genes may share `allowance` + n × `allowance_per_gene` with each one taken
    before. As n is not known beforehand, it is lowered until the result is that large.
    """
    chosen = np.empty(len(order), np.int64)
    room = np.empty(len(allowance), np.int32)
    hoped = len(order)
    while True:
        for other in range(len(room)):
            room[other] = min(allowance[other] + hoped * allowance_per_gene[other], len(order))
        count, total = 0, 0.0
        for gene in order:
            if not total + misfit[gene] <= max_residue * (count + 1):
                break
            blocked = False
            for other in range(len(room)):
                blocked |= membership[gene, other] & (room[other] == 0)
            if not blocked:
                for other in range(len(room)):
                    room[other] -= membership[gene, other]
                chosen[count], total, count = gene, total + misfit[gene], count + 1
        if count >= hoped:
            return chosen[:count]
        hoped = count - count // 200
