"""Gathers candidates: seeds of each kind in rounds, each round blind to what was found before."""

from collections.abc import Sequence

import numpy as np

from pgomics.kernels.arrays import Floats32
from pgomics.kernels.ranked_biclusters.candidates import Candidate, Footprints, Pattern, Seed
from pgomics.kernels.ranked_biclusters.chains import EXACT_KEYS, TOLERANT_KEYS, Key, chain_seeds
from pgomics.kernels.ranked_biclusters.coexpression import partner_seeds, without_leading_components
from pgomics.kernels.ranked_biclusters.refinement import Refiner
from pgomics.kernels.ranked_biclusters.signatures import Features, as_features, signature_seeds
from pgomics.kernels.workers import Workers

_STARTS_PER_ROUND = 600
_SEEDS_PER_ROUND = 100
_PARTNER_STARTS = 1500
# The cells that a beam may visit at each length: for each cell of the matrix, and at most.
_BEAM_PER_CELL, _WIDEST_BEAM = 1500, 100_000_000
_EXACT_SHARE = 0.3


class Explorer:
    """Each source gives only candidates that differ from all that it has seen."""

    def __init__(self, refiner: Refiner, random: np.random.Generator, workers: Workers) -> None:
        self._refiner, self._random, self._workers = refiner, random, workers
        self._background = refiner.background
        self._seen = Footprints(self._background.z.shape)
        self._hidden = np.zeros(self._background.z.shape, np.bool_)
        self._features = as_features(self._background.z, workers)

    def hide(self, found: Sequence[Candidate]) -> bool:
        """Keep their cells from later seeds. True if one of them lay mostly in the open."""
        new = False
        for candidate in found:
            cells = np.ix_(candidate.genes, candidate.samples)
            new |= bool(self._hidden[cells].mean() < 0.7)
            self._hidden[cells], self._features[cells] = True, 0
        return new

    def from_signatures(self) -> list[Candidate]:
        return self._from_features(self._features, self._refiner.limits.anticorrelated)

    def from_partners(self, height: int) -> list[Candidate]:
        """Starts are drawn by their weight in the ranking."""
        weights = self._refiner.strictness.gene_weights(self._background.sd)
        starts = np.argsort(self._random.exponential(1 / weights))[:_PARTNER_STARTS]
        seeds = partner_seeds(self._background.z, starts, height, _SEEDS_PER_ROUND, self._workers)
        return self._develop([(seed, None) for seed in seeds])

    def from_remainder(self, n_components: int) -> list[Candidate]:
        """Signatures in what the leading principal components do not explain."""
        z = self._background.z
        remainder = without_leading_components(z, n_components, self._random)
        features = as_features(z, self._workers, remainder)
        features[self._hidden] = 0
        return self._from_features(features, self._refiner.limits.anticorrelated)

    def from_quiet_cells(self) -> list[Candidate]:
        """A bicluster near its genes' means has no signature, but for how close to them it is."""
        features = as_features(self._background.z, self._workers, _quietness)
        features[self._hidden] = 0
        return self._from_features(features, signed=False, share=0.4)

    def from_chains(self) -> list[Candidate]:
        return self._develop(self._chain_seeds())

    def from_found(self, found: Sequence[Candidate]) -> list[Candidate]:
        """A bicluster may have stopped short under one pattern where another goes on.

        And its two opposed sets of genes may be two blocks, each raised in samples of its own.
        """
        halves = [
            Seed(one.genes[side], np.zeros(side.sum(), np.bool_), one.samples)
            for one in found
            for side in (one.reversed, ~one.reversed)
            if 1 < side.sum() < len(side)
        ]
        hinted = [(seed, Pattern.CONSTANT_ROWS) for seed in halves]
        return self._develop([*((one.seed, None) for one in found), *hinted])

    def under_best_pattern(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        return self._workers.map(self._refiner.choose_pattern, candidates)

    def _chain_seeds(self) -> list[tuple[Seed, Pattern | None]]:
        """Among correlated genes, tolerant chains would find only what signatures have."""
        values = self._background.z * self._background.sd.astype(np.float32)[:, None]
        values[self._hidden] = np.nan
        correlated = self._refiner.strictness.correlated
        budget = min(_BEAM_PER_CELL * values.size, _WIDEST_BEAM) // (3 if correlated else 1)
        return [
            (seed, key.pattern)
            for keys, share in (
                (EXACT_KEYS, _EXACT_SHARE),
                (() if correlated else TOLERANT_KEYS, 1),
            )
            for key in keys
            if self._may_find(key)
            for seed in chain_seeds(values, key, int(budget * share), self._random, self._workers)
        ]

    def _may_find(self, key: Key) -> bool:
        pattern = self._refiner.pattern
        if pattern is None:
            return True
        if key.pattern == Pattern.ADDITIVE:
            return pattern <= Pattern.ADDITIVE
        return pattern >= Pattern.CONSTANT_COLUMNS

    def _from_features(self, features: Features, signed: bool, share: float = 1) -> list[Candidate]:
        seeds = signature_seeds(
            features,
            self._refiner.limits._replace(anticorrelated=signed),
            int(_STARTS_PER_ROUND * share),
            int(_SEEDS_PER_ROUND * share),
            self._random,
            self._workers,
        )
        return self._develop([(seed, None) for seed in seeds])

    def _develop(self, seeds: Sequence[tuple[Seed, Pattern | None]]) -> list[Candidate]:
        batches = self._workers.map(lambda hinted: self._refiner.grow(*hinted), seeds)
        grown = sorted((one for batch in batches for one in batch), key=lambda one: -one.fit)
        alike = 0.95 - 0.35 * self._refiner.strictness.degree
        novel = []
        for candidate in grown:
            if self._seen.largest_overlap(candidate.genes, candidate.samples) < alike:
                self._seen.add(candidate.genes, candidate.samples)
                novel.append(candidate)
        # Among correlated genes nearly all are real, and only the best are worth other patterns.
        return novel if self._refiner.strictness.correlated else self.under_best_pattern(novel)


def _quietness(z: Floats32) -> Floats32:
    """High near zero; of mean 0 and standard deviation 1 if z is standard normal."""
    return np.asarray((np.exp(-2 * z * z) - 0.447) / 0.365)
