"""Chooses biclusters one at a time, each for the evidence that it adds to those before it.

A gene's evidence is spread evenly over its cells, and a shared cell repeats the lesser of its two
amounts. So a variant or a part of a strong bicluster does not outrank a weaker one elsewhere,
while a tight core within a loose bicluster still counts. Scores are only ever lowered from the
bound of `significance`, so exp(−score) remains a valid p-value.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from pgomics.kernels.arrays import Floats, Integers, Mask
from pgomics.kernels.jit import kernel
from pgomics.kernels.ranked_biclusters.background import Background
from pgomics.kernels.ranked_biclusters.candidates import Candidate
from pgomics.kernels.ranked_biclusters.significance import Evidence
from pgomics.kernels.ranked_biclusters.strictness import Strictness

# A part has fewer cells than the whole by this factor. It counts in full if this share lies within.
_WITHIN = 0.7
# Parts are apart if they share less than this of the smaller one.
_APART = 0.4
# The score of p = 1e-6.
_BEYOND_DOUBT = 13.8


class Weighed(NamedTuple):
    candidate: Candidate
    evidence: Evidence


class Ranked(NamedTuple):
    """`score` is −log p in nats, before p is capped at 1."""

    weighed: Weighed
    score: float


def rank_by_new_evidence(
    pool: Sequence[Weighed],
    background: Background,
    strictness: Strictness,
    *,
    top: int,
    max_overlap: float,
    most_repeated: float | None,
    check: Callable[[], None],
) -> list[Ranked]:
    """Leaves out a bicluster that repeats more than the share `most_repeated` of its evidence, or
    that is worth less than its parts. With None, only `max_overlap` leaves any out.
    """
    if not pool:
        return []
    members = _Members(pool, background.z.shape)
    positive = np.maximum(members.weighted(np.ones(len(background.sd))), 1e-9)
    gene_weights, uses = strictness.gene_weights(background.sd), np.zeros(len(background.sd))
    scores = np.array([evidence.score for _, evidence in pool])
    costs = np.array([evidence.cost for _, evidence in pool])
    by_one, by_all = np.zeros(len(pool)), np.zeros(len(pool))
    eligible = np.ones(len(pool), np.bool_)
    ranking: list[Ranked] = []
    while len(ranking) < top:
        check()
        # Where all genes are correlated, any bicluster is covered by bits of many unrelated ones.
        repeated = np.minimum(by_all + strictness.degree * (by_one - by_all), positive)
        if most_repeated is not None:
            eligible &= repeated <= most_repeated * positive
        if not eligible.any():
            break
        weights = members.weighted(gene_weights / (1 + strictness.fatigue * uses)) / positive
        new = _priority(scores - repeated, costs, weights)
        best = int(np.argmax(np.where(eligible, new, -np.inf)))
        eligible[best] = False
        shared_cells, shared_evidence = members.shared_with(best)
        parts = eligible & (shared_cells > (1 - _WITHIN) * members.cells) & (new > 0)
        parts &= members.cells < _WITHIN * members.cells[best]
        inside = np.where(shared_cells > _WITHIN * members.cells, 1, shared_evidence / positive)
        if most_repeated is not None and _joint_score(members, parts, new * inside) > new[best] > 0:
            continue
        ranking.append(Ranked(pool[best], float(new[best])))
        uses[pool[best].candidate.genes] += 1
        jaccard = shared_cells / (members.cells + members.cells[best] - shared_cells)
        eligible &= jaccard <= max_overlap
        by_one, by_all = np.maximum(by_one, shared_evidence), by_all + shared_evidence
    return ranking


def _priority(scores: Floats, costs: Floats, weights: Floats) -> Floats:
    """Weights lower a score only where p is beyond doubt.

    Where p is 1, the score is the log of the share of its cost that a bicluster earns. By the
    difference, the smallest and emptiest would come first.
    """
    discounted = scores - (1 - weights) * np.maximum(scores - _BEYOND_DOUBT, 0)
    return np.where(scores > 0, discounted, np.log(np.maximum(1 + scores / costs, 1e-9)))


def _joint_score(members: "_Members", parts: Mask, scores: Floats) -> float:
    """What some nearly disjoint `parts` of a bicluster score together.

    Two blocks of raised cells also make one bicluster, whose genes rise and fall in opposition. It
    has more evidence than either, but less than both.
    """
    total = 0.0
    while parts.any():
        part = int(np.argmax(np.where(parts, scores, -np.inf)))
        total += scores[part]
        shared_cells, shared_evidence = members.shared_with(part)
        parts &= shared_cells < _APART * np.minimum(members.cells, members.cells[part])
        scores = scores - shared_evidence
        parts &= scores > 0
    return total


class _Members:
    """The genes of all biclusters of a pool end to end, to compare one with all at once."""

    def __init__(self, pool: Sequence[Weighed], shape: tuple[int, int]) -> None:
        heights = np.array([len(candidate.genes) for candidate, _ in pool])
        self.widths = np.array([len(candidate.samples) for candidate, _ in pool])
        self.cells = heights * self.widths
        self.genes = np.concatenate([candidate.genes for candidate, _ in pool])
        by_gene = np.concatenate([evidence.by_gene for _, evidence in pool])
        self.density = np.maximum(by_gene, 0) / np.repeat(self.widths, heights)
        self._starts = np.concatenate([[0], np.cumsum(heights)])
        self._n_genes = shape[0]
        self._has_sample = np.zeros((shape[1], len(pool)), np.bool_)
        for index, (candidate, _) in enumerate(pool):
            self._has_sample[candidate.samples, index] = True

    def weighted(self, gene_weights: Floats) -> Floats:
        """Each bicluster's evidence, if that of each gene counts by its weight."""
        sums = _weighted_sums(self.genes, self.density, self._starts, gene_weights)
        return np.asarray(sums * self.widths)

    def shared_with(self, index: int) -> tuple[Integers, Floats]:
        """The cells and the evidence that each bicluster has in common with this one."""
        own = slice(self._starts[index], self._starts[index + 1])
        density = np.full(self._n_genes, -1.0)
        density[self.genes[own]] = self.density[own]
        genes, evidence = _shared_genes(self.genes, self.density, self._starts, density)
        samples = self._has_sample[self._has_sample[:, index]].sum(axis=0)
        return genes * samples, evidence * samples


@kernel("(i8[::1], f8[::1], i8[::1], f8[::1])")
def _weighted_sums(genes: Integers, density: Floats, starts: Integers, weights: Floats) -> Floats:
    sums = np.empty(len(starts) - 1)
    for index in range(len(sums)):
        total = 0.0
        for member in range(starts[index], starts[index + 1]):
            total += density[member] * weights[genes[member]]
        sums[index] = total
    return sums


@kernel("(i8[::1], f8[::1], i8[::1], f8[::1])")
def _shared_genes(
    genes: Integers, density: Floats, starts: Integers, other_density: Floats
) -> tuple[Integers, Floats]:
    """`other_density` has a value for every gene of the matrix, negative if it is no member."""
    counts, evidence = np.empty(len(starts) - 1, np.int64), np.empty(len(starts) - 1)
    for index in range(len(counts)):
        count, total = 0, 0.0
        for member in range(starts[index], starts[index + 1]):
            other = other_density[genes[member]]
            count += other >= 0
            total += min(density[member], max(other, 0.0))
        counts[index], evidence[index] = count, total
    return counts, evidence
