"""Runs the search in rounds: seed, refine, weigh, rank, and hide what was found from the seeds."""

from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

import numpy as np

from pgomics.kernels.arrays import Floats, Integers, Mask
from pgomics.kernels.ranked_biclusters.background import measure_background, varying_genes
from pgomics.kernels.ranked_biclusters.bounded_residue import LargestBiclusters, trim_to_residue
from pgomics.kernels.ranked_biclusters.candidates import (
    Candidate,
    Footprints,
    Limits,
    Pattern,
)
from pgomics.kernels.ranked_biclusters.exploration import Explorer
from pgomics.kernels.ranked_biclusters.labels import simplest_pattern
from pgomics.kernels.ranked_biclusters.overlaps import without_borrowed_genes
from pgomics.kernels.ranked_biclusters.ranking import Ranked, Weighed, rank_by_new_evidence
from pgomics.kernels.ranked_biclusters.refinement import Refiner
from pgomics.kernels.ranked_biclusters.significance import weigh_evidence
from pgomics.kernels.ranked_biclusters.strictness import measure_strictness
from pgomics.kernels.residue import mean_squared_residue
from pgomics.kernels.workers import Workers

# The score of p = 0.05.
_SIGNIFICANT = 3.0
# A bicluster that repeats more of its evidence than this says nothing new.
_MOST_REPEATED = 0.7

Progress = Callable[[int, int], None]


class Bicluster(NamedTuple):
    """`score` is −log p in nats, before p is capped at 1. `reversed` marks a minority of genes."""

    pattern: Pattern
    genes: Integers
    reversed: Mask
    samples: Integers
    residue: float
    score: float


def find_biclusters(
    values: Floats,
    pattern: Pattern | None,
    top: int,
    limits: Limits,
    seed: int,
    workers: Workers,
    progress: Progress = lambda done, total: None,
) -> list[Bicluster]:
    """The `top` biclusters of `pattern`, or of any if it is None, best first."""
    genes = varying_genes(values)
    if len(genes) < limits.min_genes or values.shape[1] < limits.min_samples:
        return []
    search = _Search(values, genes, pattern, top, limits, seed, workers)
    ranking = search.most_significant(progress)
    if pattern == Pattern.ADDITIVE and limits.max_residue is not None:
        ranking = search.filled_with_largest(ranking, limits.max_residue)
    return [search.describe(ranked) for ranked in ranking]


class _Search:
    """Genes are numbered among the varying ones here, until `describe`."""

    def __init__(
        self,
        values: Floats,
        genes: Integers,
        pattern: Pattern | None,
        top: int,
        limits: Limits,
        seed: int,
        workers: Workers,
    ) -> None:
        self.values, self.genes, self.pattern = values, genes, pattern
        self.top, self.limits, self.workers = top, limits, workers
        self.random = np.random.default_rng(seed)
        keep_origin = pattern == Pattern.MULTIPLICATIVE
        self.background = measure_background(values, genes, workers, keep_origin=keep_origin)
        self.strictness = measure_strictness(self.background.z, self.random)
        self.refiner = Refiner(self.background, pattern, limits, self.strictness)

    def most_significant(self, progress: Progress) -> list[Ranked]:
        explorer = Explorer(self.refiner, self.random, self.workers)
        more = min(max(self.top - 100, 0) // 50, 20)
        # A source is given up after so many rounds, or so many in a row that find nothing new.
        sources = [
            (explorer.from_signatures, 5 + more + 4 * (not self.strictness.correlated), 2),
            (explorer.from_quiet_cells, 1 if self.strictness.correlated else 3, 1),
            (explorer.from_chains, 1 if self.strictness.correlated else 3, 1),
        ]
        pool: list[Weighed] = []
        done, total = 0, sum(n_rounds for _, n_rounds, _ in sources)
        for source, n_rounds, patience in sources:
            fruitless = 0
            for round_ in range(n_rounds):
                progress(done + round_, total)
                pool += self._weigh(source())
                ranking = self._rank(pool, max(self.top, 100))
                fruitless = 0 if explorer.hide(_significant(ranking)) else fruitless + 1
                if fruitless == patience:
                    break
            done += n_rounds
        if not self.strictness.correlated:
            pool += self._weigh(explorer.from_found(_significant(ranking)))
            ranking = self._disentangled(self._rank(pool, max(self.top, 100)))
        progress(total, total)
        return ranking[: self.top]

    def filled_with_largest(self, ranking: list[Ranked], max_residue: float) -> list[Ranked]:
        """The significant biclusters, and in the remaining places the largest under the bound."""
        pool = [weighed for weighed, score in ranking if score > _SIGNIFICANT]
        taken = Footprints(self.background.z.shape)
        for candidate, _ in pool:
            taken.add(candidate.genes, candidate.samples)
        largest = LargestBiclusters(
            self.values[self.genes], self.limits, max_residue, taken, self.random, self.workers
        )
        extents = list(islice(largest, self.top - len(pool)))
        fitted = self.workers.map(
            lambda extent: self.refiner.as_it_is(extent.genes, extent.samples), extents
        )
        pool += self._weigh([candidate for candidate in fitted if candidate])
        return self._rank(pool, self.top, keep_all=True)

    def describe(self, ranked: Ranked) -> Bicluster:
        candidate = ranked.weighed.candidate
        return Bicluster(
            simplest_pattern(self.background, candidate) if self.pattern is None else self.pattern,
            self.genes[candidate.genes],
            candidate.reversed ^ (candidate.reversed.mean() > 0.5),
            candidate.samples,
            mean_squared_residue(self._cells(candidate)),
            ranked.score,
        )

    def _weigh(self, candidates: list[Candidate]) -> list[Weighed]:
        """Those that can be made to meet `max_residue`, with their evidence."""

        def weigh(candidate: Candidate) -> Weighed | None:
            bound = self.limits.max_residue
            if bound is not None:
                trimmed = trim_to_residue(self._cells(candidate), candidate, self.limits, bound)
                if not trimmed:
                    return None
                candidate = trimmed
            evidence = weigh_evidence(self.background, candidate, self.limits.anticorrelated)
            return Weighed(candidate, evidence) if np.isfinite(evidence.by_gene).all() else None

        return [weighed for weighed in self.workers.map(weigh, candidates) if weighed]

    def _disentangled(self, ranking: list[Ranked]) -> list[Ranked]:
        """Not for correlated genes, where no bicluster is the one cause of a cell."""
        real = _significant(ranking)
        cleaned = self.workers.map(
            lambda one: without_borrowed_genes(self.background, one, real, self.limits), real
        )
        others = [weighed for weighed, _ in ranking[len(real) :]]
        return self._rank(self._weigh(cleaned) + others, len(ranking))

    def _rank(self, pool: list[Weighed], top: int, *, keep_all: bool = False) -> list[Ranked]:
        return rank_by_new_evidence(
            pool,
            self.background,
            self.strictness,
            top=top,
            max_overlap=self.limits.max_overlap,
            most_repeated=None if keep_all else _MOST_REPEATED,
            check=self.workers.check,
        )

    def _cells(self, candidate: Candidate) -> Floats:
        return self.values[np.ix_(self.genes[candidate.genes], candidate.samples)]


def _significant(ranking: list[Ranked]) -> list[Candidate]:
    return [weighed.candidate for weighed, score in ranking if score > _SIGNIFICANT]
