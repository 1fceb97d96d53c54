"""From a seed to a bicluster: which patterns to try, and in what order."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pgomics.kernels.arrays import Integers
from pgomics.kernels.ranked_biclusters.background import Background
from pgomics.kernels.ranked_biclusters.candidates import Candidate, Limits, Pattern, Seed
from pgomics.kernels.ranked_biclusters.linear import refine_linear
from pgomics.kernels.ranked_biclusters.order import refine_order
from pgomics.kernels.ranked_biclusters.strictness import Strictness

# Seeds grow under the two most general patterns; the others may then fit the same cells better.
_GENERAL = Pattern.CONSTANT_ROWS, Pattern.SHIFT_SCALE
_GENERAL_IF_CORRELATED = Pattern.STANDARDIZED, Pattern.SHIFT_SCALE
# Multiplicative depends on where zero is; see `labels`.
_AUTOMATIC = [
    pattern for pattern in Pattern if pattern not in (Pattern.MULTIPLICATIVE, Pattern.STANDARDIZED)
]
_ONE_DIRECTION = Pattern.CONSTANT, Pattern.CONSTANT_COLUMNS, Pattern.ADDITIVE, Pattern.STANDARDIZED
# An alternative may gain more from refinement, so it may start behind by this share of the fit.
_LEEWAY = 0.5
# No other pattern will make something of a candidate with a fit this low.
_HOPELESS = -20.0


@dataclass(frozen=True)
class Refiner:
    """Refines under `pattern`, or under whichever fits best if that is None."""

    background: Background
    pattern: Pattern | None
    limits: Limits
    strictness: Strictness

    @property
    def iterations(self) -> int:
        """Among correlated genes, a long walk leads every seed to the few strongest patterns."""
        return round(14 - 10 * self.strictness.degree)

    def grow(self, seed: Seed, hint: Pattern | None) -> list[Candidate]:
        """`hint` is the pattern that the seed was made for."""
        correlated = self.strictness.correlated
        if self.pattern is None or (self.pattern == Pattern.SHIFT_SCALE and correlated):
            general = _GENERAL_IF_CORRELATED if correlated else _GENERAL
            patterns = general if self.pattern or hint is None else [hint]
            grown = [self._refine(pattern, seed, self.iterations) for pattern in patterns]
        elif self.pattern == Pattern.ORDER_PRESERVING and hint is None:
            # Orders are slow to refine, and say little about samples until most genes are right.
            linear = self._refine(Pattern.SHIFT_SCALE, seed, self.iterations)
            grown = [self._refine(self.pattern, linear.seed if linear else seed, self.iterations)]
        else:
            grown = [self._refine(self.pattern, seed, self.iterations)]
        return [candidate for candidate in grown if candidate]

    def choose_pattern(self, candidate: Candidate) -> Candidate:
        """Try the other patterns on the same cells, and refine under those that come close."""
        if self.pattern is not None or candidate.fit < _HOPELESS:
            return candidate
        extra = [Pattern.STANDARDIZED] if self.strictness.degree else []
        trials = self._on_same_cells(candidate.seed, _AUTOMATIC + extra)
        fits = {trial.pattern: trial.fit for trial in trials}
        own = fits.pop(candidate.pattern, 0.0)
        leeway = _LEEWAY * (1 - self.strictness.degree) * abs(own)
        best = candidate
        for pattern in sorted(fits, key=fits.__getitem__, reverse=True):
            if fits[pattern] > own - leeway:
                refined = self._refine(pattern, candidate.seed, self.iterations // 2)
                if refined and refined.fit > best.fit:
                    best = refined
        return best

    def as_it_is(self, genes: Integers, samples: Integers) -> Candidate | None:
        """These very cells as an additive bicluster."""
        seed = Seed(genes, np.zeros(len(genes), np.bool_), samples)
        return next(self._on_same_cells(seed, [Pattern.ADDITIVE]), None)

    def _on_same_cells(self, seed: Seed, patterns: Iterable[Pattern]) -> Iterator[Candidate]:
        """One iteration, on a matrix of only the seed's genes, all of which must stay."""
        background = self.background.of_genes(seed.genes)
        limits = self.limits._replace(min_genes=len(seed.genes))
        local = seed._replace(genes=np.arange(len(seed.genes)))
        for pattern in patterns:
            if trial := _refine_as(pattern)(background, local, limits, Strictness(0), 1):
                yield replace(trial, genes=seed.genes)

    def _refine(self, pattern: Pattern, seed: Seed, iterations: int) -> Candidate | None:
        if pattern in (Pattern.CONSTANT, Pattern.CONSTANT_ROWS):
            seed = self._on_one_side(seed)
        if pattern in _ONE_DIRECTION:
            seed = _in_one_direction(seed)
        return _refine_as(pattern)(self.background, seed, self.limits, self.strictness, iterations)

    def _on_one_side(self, seed: Seed) -> Seed:
        """Only the samples where the genes are high, or only those where they are low."""
        signs, profile = np.where(seed.reversed, -1.0, 1.0), np.zeros(len(seed.samples))
        for part, z in self.background.z.blocks(seed.genes):
            profile += signs[part] @ np.nan_to_num(z[:, seed.samples])
        side = profile * (profile @ np.abs(profile)) > 0
        if side.sum() < self.limits.min_samples or np.abs(profile).max() < len(signs) / 2:
            return seed
        return seed._replace(samples=seed.samples[side])


def _refine_as(
    pattern: Pattern,
) -> Callable[[Background, Seed, Limits, Strictness, int], Candidate | None]:
    return refine_order if pattern == Pattern.ORDER_PRESERVING else partial(refine_linear, pattern)


def _in_one_direction(seed: Seed) -> Seed:
    genes = seed.genes[seed.reversed == (seed.reversed.mean() > 0.5)]
    return Seed(genes, np.zeros(len(genes), np.bool_), seed.samples)
