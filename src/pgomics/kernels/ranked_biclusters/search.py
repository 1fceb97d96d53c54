"""Runs the search in rounds: seed, refine, weigh, rank, and hide what was found from the seeds."""

from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from pgomics.kernels.arrays import Floats, Integers, Mask
from pgomics.kernels.ranked_biclusters.background import measure_background, varying_genes
from pgomics.kernels.ranked_biclusters.bounded_residue import (
    LargestBiclusters,
    residue_of,
    trim_to_residue,
)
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
from pgomics.kernels.workers import Workers

# The score of p = 0.05.
_SIGNIFICANT = 3.0
# A bicluster that repeats more of its evidence than this says nothing new.
_MOST_REPEATED = 0.7

Progress = Callable[[int, int], None]
_Round = Callable[[], list[Candidate]]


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
        sources = self._sources(explorer)
        pool: list[Weighed] = []
        done, total = 0, sum(len(rounds) for rounds, _ in sources)
        for rounds, patience in sources:
            fruitless = 0
            for index, round_ in enumerate(rounds):
                progress(done + index, total)
                pool += self._weigh(round_())
                ranking = self._rank(pool, max(self.top, 100))
                fruitless = 0 if explorer.hide(_significant(ranking)) else fruitless + 1
                if fruitless == patience:
                    break
            done += len(rounds)
        if self.strictness.correlated:
            leaders = [weighed.candidate for weighed, _ in ranking]
            refitted = zip(explorer.under_best_pattern(leaders), leaders, strict=True)
            pool += self._weigh([new for new, old in refitted if new is not old])
        else:
            pool += self._weigh(explorer.from_found(_significant(ranking)))
            pool = self._disentangled(pool)
        progress(total, total)
        return self._rank(pool, self.top)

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
            residue_of(self._cells(candidate)),
            ranked.score,
        )

    def _sources(self, explorer: Explorer) -> list[tuple[list[_Round], int]]:
        """The rounds of each source, and after how many fruitless ones in a row it is given up."""
        more = min(max(self.top - 100, 0) // 50, 20)
        if not self.strictness.correlated:
            return [
                ([explorer.from_signatures] * (9 + more), 2),
                ([explorer.from_quiet_cells] * 3, 1),
                ([explorer.from_chains] * 3, 1),
            ]
        return [
            ([explorer.from_signatures] * (2 + more), 2),
            ([partial(explorer.from_partners, height) for height in (15, 8)], 2),
            ([partial(explorer.from_remainder, count) for count in (3, 10)], 2),
            ([explorer.from_quiet_cells, explorer.from_chains], 2),
        ]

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

    def _disentangled(self, pool: list[Weighed]) -> list[Weighed]:
        """Not for correlated genes, where no bicluster is the one cause of a cell."""
        real = _significant(self._rank(pool, max(self.top, 100)))
        strong = [one.candidate for one in pool if one.evidence.score > _SIGNIFICANT]
        cleaned = self.workers.map(
            lambda one: without_borrowed_genes(self.background, one, real, self.limits), strong
        )
        return self._weigh(cleaned) + [one for one in pool if one.evidence.score <= _SIGNIFICANT]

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
