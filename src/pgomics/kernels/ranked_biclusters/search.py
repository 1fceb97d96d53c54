"""Runs the search in rounds: seed, refine, weigh, rank, and hide what was found from the seeds."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from pgomics.kernels.arrays import Integers, Mask
from pgomics.kernels.ranked_biclusters.background import measure_background, read_values
from pgomics.kernels.ranked_biclusters.candidates import Candidate, Limits, Pattern
from pgomics.kernels.ranked_biclusters.exploration import Explorer
from pgomics.kernels.ranked_biclusters.footprints import Candidates, Footprints
from pgomics.kernels.ranked_biclusters.labels import simplest_pattern
from pgomics.kernels.ranked_biclusters.largest import LargestBiclusters
from pgomics.kernels.ranked_biclusters.overlaps import without_borrowed_genes
from pgomics.kernels.ranked_biclusters.pool import Pool, Weighed
from pgomics.kernels.ranked_biclusters.ranking import Ranked, rank_by_new_evidence
from pgomics.kernels.ranked_biclusters.refinement import Refiner
from pgomics.kernels.ranked_biclusters.significance import weigh_evidence
from pgomics.kernels.ranked_biclusters.strictness import measure_strictness
from pgomics.kernels.ranked_biclusters.trimming import residue_of, trim_to_residue
from pgomics.kernels.rows import Rows
from pgomics.kernels.sheets import Sheet, Storage
from pgomics.kernels.workers import Workers

# The score of p = 0.05.
_SIGNIFICANT = 3.0
# A bicluster that repeats more of its evidence than this says nothing new.
_MOST_REPEATED = 0.7

Progress = Callable[[int, int], None]
_Round = Callable[[], Candidates]


class Bicluster(NamedTuple):
    """`score` is −log p in nats, before p is capped at 1. `reversed` marks a minority of genes."""

    pattern: Pattern
    genes: Integers
    reversed: Mask
    samples: Integers
    residue: float
    score: float


def find_biclusters(
    rows: Rows,
    pattern: Pattern | None,
    top: int,
    limits: Limits,
    seed: int,
    storage: Storage,
    progress: Progress = lambda done, total: None,
) -> list[Bicluster]:
    """The `top` biclusters of `pattern`, or of any if it is None, best first."""
    values, genes = read_values(rows, storage)
    if len(genes) < limits.min_genes or values.shape[1] < limits.min_samples:
        return []
    search = _Search(values, genes, pattern, top, limits, seed, rows.workers)
    ranking = search.most_significant(progress)
    if pattern == Pattern.ADDITIVE and limits.max_residue is not None:
        ranking = search.filled_with_largest(ranking, limits.max_residue)
    return rows.workers.map(search.describe, ranking)


class _Search:
    """Genes are numbered among the varying ones here, until `describe`."""

    def __init__(
        self,
        values: Sheet,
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
        self.pool = Pool(self.background.z)

    def most_significant(self, progress: Progress) -> list[Ranked]:
        explorer = Explorer(self.refiner, self.random, self.workers)
        sources = self._sources(explorer)
        done, total = 0, sum(len(rounds) for rounds, _ in sources)
        for rounds, patience in sources:
            fruitless = 0
            for index, round_ in enumerate(rounds):
                progress(done + index, total)
                self._weigh(round_())
                ranking = self._rank(max(self.top, 100))
                significant = self._significant(ranking)
                fruitless = 0 if explorer.hide(significant.footprints) else fruitless + 1
                if fruitless == patience:
                    break
            done += len(rounds)
        if self.strictness.correlated:
            leaders = Candidates(self.background.z, (self.pool.candidates[p] for p, _ in ranking))
            self._weigh(leaders, self._refitted)
        else:
            self._weigh(explorer.from_found(significant))
            self._disentangle()
        progress(total, total)
        return self._rank(self.top)

    def filled_with_largest(self, ranking: list[Ranked], max_residue: float) -> list[Ranked]:
        """The significant biclusters, and in the remaining places the largest under the bound."""
        before, self.pool = self.pool, Pool(self.background.z)
        taken = Footprints(self.background.z)
        for place in _significant_places(ranking):
            self.pool.append(before[place])
            taken.add(*before.candidates.footprints[place])
        values = self.values.subset(self.genes, check=self.workers.check)
        LargestBiclusters(
            values, self.limits, max_residue, taken, self.random, self.workers
        ).fill_to(self.top)
        self._weigh(range(len(self.pool), len(taken)), lambda i: self.refiner.as_it_is(*taken[i]))
        return self._rank(self.top, keep_all=True)

    def describe(self, ranked: Ranked) -> Bicluster:
        candidate = self.pool.candidates[ranked.place]
        cells = self._cells(candidate)
        return Bicluster(
            simplest_pattern(self.background, candidate) if self.pattern is None else self.pattern,
            self.genes[candidate.genes],
            candidate.reversed ^ (candidate.reversed.mean() > 0.5),
            candidate.samples,
            residue_of(lambda: map(cells.__getitem__, cells.slices())),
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

    def _weigh(
        self, items: Iterable[Any], make: Callable[[Any], Candidate | None] = lambda item: item
    ) -> None:
        """Add to the pool what `make` gives for each item, if it can meet `max_residue`."""

        def weigh(item: object) -> Weighed | None:
            candidate, bound = make(item), self.limits.max_residue
            if candidate and bound is not None:
                candidate = trim_to_residue(self._cells(candidate), candidate, self.limits, bound)
            if not candidate:
                return None
            evidence = weigh_evidence(self.background, candidate, self.limits.anticorrelated)
            return Weighed(candidate, evidence) if np.isfinite(evidence.by_gene).all() else None

        def keep(weighed: Weighed | None) -> None:
            if weighed:
                self.pool.append(weighed)

        self.workers.feed(weigh, items, keep)

    def _refitted(self, candidate: Candidate) -> Candidate | None:
        best = self.refiner.choose_pattern(candidate)
        return None if best is candidate else best

    def _disentangle(self) -> None:
        """Not for correlated genes, where no bicluster is the one cause of a cell."""
        real = self._significant(self._rank(max(self.top, 100))).footprints
        before, self.pool = self.pool, Pool(self.background.z)
        strong = np.array(before.scores) > _SIGNIFICANT
        self._weigh(
            compress(before.candidates, strong),
            lambda one: without_borrowed_genes(self.background, one, real, self.limits),
        )
        for place in np.flatnonzero(~strong).tolist():
            self.pool.append(before[place])

    def _rank(self, top: int, *, keep_all: bool = False) -> list[Ranked]:
        return rank_by_new_evidence(
            self.pool,
            self.background.sd,
            self.strictness,
            top=top,
            max_overlap=self.limits.max_overlap,
            most_repeated=None if keep_all else _MOST_REPEATED,
            check=self.workers.check,
        )

    def _significant(self, ranking: list[Ranked]) -> Candidates:
        chosen = map(self.pool.candidates.__getitem__, _significant_places(ranking))
        return Candidates(self.background.z, chosen)

    def _cells(self, candidate: Candidate) -> Sheet:
        return self.values.subset(self.genes[candidate.genes], candidate.samples)


def _significant_places(ranking: list[Ranked]) -> list[int]:
    return [place for place, score in ranking if score > _SIGNIFICANT]
