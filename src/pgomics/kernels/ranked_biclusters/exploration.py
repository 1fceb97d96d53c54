"""Gathers candidates: seeds of each kind in rounds, each round blind to what was found before."""

from collections.abc import Callable, Iterable
from itertools import chain

import numpy as np

from pgomics.kernels.arrays import Floats32
from pgomics.kernels.ranked_biclusters.candidates import Pattern, Seed
from pgomics.kernels.ranked_biclusters.chains import EXACT_KEYS, TOLERANT_KEYS, Key, chain_seeds
from pgomics.kernels.ranked_biclusters.coexpression import partner_seeds, without_leading_components
from pgomics.kernels.ranked_biclusters.footprints import Candidates, Footprints
from pgomics.kernels.ranked_biclusters.memory import beam_cells, bytes_for_beam
from pgomics.kernels.ranked_biclusters.refinement import Refiner
from pgomics.kernels.ranked_biclusters.signatures import FEATURE, as_features, signature_seeds
from pgomics.kernels.sheets import Sheet
from pgomics.kernels.workers import Workers

# A seed, and the pattern that it was made for.
_Hinted = tuple[Seed, Pattern | None]

_STARTS_PER_ROUND = 600
_SEEDS_PER_ROUND = 100
_PARTNER_STARTS = 1500
_HIDDEN_PER_STEP = 1 << 20
_EXACT_SHARE = 0.3


class Explorer:
    """Each source gives only candidates that differ from all that it has seen."""

    def __init__(self, refiner: Refiner, random: np.random.Generator, workers: Workers) -> None:
        self._refiner, self._random, self._workers = refiner, random, workers
        self._background = refiner.background
        self._z = z = self._background.z
        self._seen, self._hidden = Footprints(z), Sheet(z.storage, z.shape, np.bool_)

    def hide(self, found: Footprints) -> bool:
        """Keep their cells from later seeds. True if one of them lay mostly in the open."""
        hidden_before = np.zeros(len(found))
        for rows in self._hidden.slices(_HIDDEN_PER_STEP):
            hidden = self._hidden[rows]
            for index in range(len(found)):
                genes, samples = found.genes[index], np.zeros(hidden.shape[1], np.bool_)
                genes = genes[slice(*genes.searchsorted([rows.start, rows.stop]))] - rows.start
                samples[found.samples[index]] = True
                hidden_before[index] += np.count_nonzero(hidden[genes] & samples)
                hidden[genes] |= samples
            self._hidden[rows] = hidden
            self._workers.check()
        return bool((hidden_before / found.cells < 0.7).any())

    def from_signatures(self) -> Candidates:
        return self._from_scores(np.asarray, self._refiner.limits.anticorrelated)

    def from_partners(self, height: int) -> Candidates:
        """Starts are drawn by their weight in the ranking."""
        weights = self._refiner.strictness.gene_weights(self._background.sd)
        starts = np.argsort(self._random.exponential(1 / weights))[:_PARTNER_STARTS]
        seeds = partner_seeds(self._z, starts, height, _SEEDS_PER_ROUND, self._workers)
        return self._develop((seed, None) for seed in seeds)

    def from_remainder(self, n_components: int) -> Candidates:
        """Signatures in what the leading principal components do not explain."""
        remainder = without_leading_components(self._z, n_components, self._random)
        return self._from_scores(remainder, self._refiner.limits.anticorrelated)

    def from_quiet_cells(self) -> Candidates:
        """A bicluster near its genes' means has no signature, but for how close to them it is."""
        return self._from_scores(_quietness, signed=False, share=0.4)

    def from_chains(self) -> Candidates:
        return self._develop(self._chain_seeds())

    def from_found(self, found: Candidates) -> Candidates:
        """A bicluster may have stopped short under one pattern where another goes on.

        And its two opposed sets of genes may be two blocks, each raised in samples of its own.
        """
        halves = (
            Seed(one.genes[side], np.zeros(side.sum(), np.bool_), one.samples)
            for one in found
            for side in (one.reversed, ~one.reversed)
            if 1 < side.sum() < len(side)
        )
        hinted = ((seed, Pattern.CONSTANT_ROWS) for seed in halves)
        return self._develop(chain(((one.seed, None) for one in found), hinted))

    def _chain_seeds(self) -> list[_Hinted]:
        """Among correlated genes, tolerant chains would find only what signatures have."""
        sd = self._background.sd.astype(np.float32)[:, None]

        def in_the_open(rows: slice, z: Floats32) -> Floats32:
            return np.where(self._hidden[rows], np.float32(np.nan), z * sd[rows])

        extra = bytes_for_beam(*self._z.shape)
        values = self._z.mapped(in_the_open, np.float32, self._workers, extra)
        correlated = self._refiner.strictness.correlated
        budget = beam_cells(*values.shape) // (3 if correlated else 1)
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

    def _from_scores(
        self, score: Callable[[Floats32], Floats32], signed: bool, share: float = 1
    ) -> Candidates:
        def in_the_open(rows: slice, z: Floats32) -> Floats32:
            return as_features(score(z)) * ~self._hidden[rows]

        seeds = signature_seeds(
            self._z.mapped(in_the_open, FEATURE, self._workers),
            self._refiner.limits._replace(anticorrelated=signed),
            int(_STARTS_PER_ROUND * share),
            int(_SEEDS_PER_ROUND * share),
            self._random,
            self._workers,
        )
        return self._develop((seed, None) for seed in seeds)

    def _develop(self, seeds: Iterable[_Hinted]) -> Candidates:
        grown, developed = Candidates(self._z), Candidates(self._z)
        self._workers.feed(lambda hinted: self._refiner.grow(*hinted), seeds, grown.extend)
        alike = 0.95 - 0.35 * self._refiner.strictness.degree
        novel = (
            c for c in grown.best_first() if self._seen.add_if_apart(c.genes, c.samples, alike)
        )
        # Among correlated genes nearly all are real, and only the best are worth other patterns.
        if self._refiner.strictness.correlated:
            developed.extend(novel)
        else:
            self._workers.feed(self._refiner.choose_pattern, novel, developed.append)
        return developed


def _quietness(z: Floats32) -> Floats32:
    """High near zero; of mean 0 and standard deviation 1 if z is standard normal."""
    return np.asarray((np.exp(-2 * z * z) - 0.447) / 0.365)
