"""Refines a seed as order-preserving: its genes rise, or fall, along one order of the samples.

Noise is Mallows' model: a gene's own order is the less likely, by the factor `noise`, for each pair
of samples that it has the wrong way round. A tie counts as wrong, so it is never evidence.
"""

from functools import lru_cache
from math import lgamma, log

import numpy as np

from pgomics.kernels.arrays import Floats, Floats32, Integers, Mask
from pgomics.kernels.jit import kernel, line, line_length, lines_of
from pgomics.kernels.ranked_biclusters.background import Background
from pgomics.kernels.ranked_biclusters.candidates import (
    LONGEST_ORDER,
    Candidate,
    Limits,
    Pattern,
    Seed,
)
from pgomics.kernels.ranked_biclusters.costs import (
    LEAST_PRESENT,
    bicluster_cost,
    entry_cost,
    width_toll,
)
from pgomics.kernels.ranked_biclusters.picking import pick_gainful
from pgomics.kernels.ranked_biclusters.strictness import Strictness
from pgomics.kernels.sheets import IN_MEMORY, Lines, row_slices

NOISE_LEVELS = np.exp(-np.geomspace(5, 0.01, 32))
# Some genes are allowed to be noisier than the rest: any level is then as likely as another.
_STRAY_SHARE = 0.05
_APART_SHARE = 0.1
# Samples are judged on fewer genes, if all would take more comparisons in one pass, or more cells.
_MOST_COMPARISONS, _MOST_CELLS, _GENES_ALWAYS_HELD = 1 << 24, 1 << 18, 64


def refine_order(
    background: Background, seed: Seed, limits: Limits, strictness: Strictness, iterations: int
) -> Candidate | None:
    """Move from the seed towards a fixed point. One iteration keeps the seed's samples."""
    n_genes, n_samples = background.z.shape
    if limits.min_samples > LONGEST_ORDER:
        return None
    genes, reversed_, samples = seed.genes, seed.reversed, seed.samples[:LONGEST_ORDER]
    latest: Candidate | None = None
    for iteration in range(iterations):
        rows = _upright_rows(background, genes, reversed_, len(samples))
        order = _consensus_order(rows, samples)
        noise = _likeliest_noise(rows, order)
        pool = _likely_genes(background, order, len(genes), limits)
        evidence, falling = order_evidence(background, pool, order, noise, limits.anticorrelated)
        gains = evidence - strictness.toll * len(order)
        net = (gains - entry_cost(n_genes, len(genes))).astype(np.float32)
        chosen = pick_gainful(net, len(genes), limits.min_genes, strictness.focus)
        if len(chosen) < limits.min_genes:
            break
        genes, reversed_ = pool[chosen], falling[chosen]
        fit = gains[chosen].sum() - bicluster_cost(n_genes, n_samples, len(genes), len(order))
        fit -= lgamma(len(order) + 1)
        if latest and fit <= latest.fit:
            break
        template = np.argsort(order).astype(np.float64)
        latest = Candidate(
            Pattern.ORDER_PRESERVING, genes, reversed_, samples, template, noise, fit
        )
        if iteration == iterations - 1:
            break

        rows = _upright_rows(background, genes, reversed_, len(order))
        gains = _sample_gains(rows, order, _likeliest_noise(rows, order), strictness.toll)
        gains[np.argsort(-gains, kind="stable")[LONGEST_ORDER:]] = -np.inf
        samples = pick_gainful(gains.astype(np.float32), len(order), limits.min_samples, 0.0)
        if len(samples) < limits.min_samples:
            break
    return latest


def order_evidence(
    background: Background, genes: Integers, order: Integers, noise: float, anticorrelated: bool
) -> tuple[Floats, Mask]:
    """Each gene's log likelihood ratio against a random arrangement, and whether it falls."""
    parts = row_slices(len(genes), len(NOISE_LEVELS))
    results = (_order_evidence(background, genes[p], order, noise, anticorrelated) for p in parts)
    evidence, falling = map(np.concatenate, zip(*results, strict=True))
    return evidence, falling


def _order_evidence(
    background: Background, genes: Integers, order: Integers, noise: float, anticorrelated: bool
) -> tuple[Floats, Mask]:
    present, rises, falls = _count_pairs(background.z.lines(), order, genes)
    falling = (falls > rises) & anticorrelated
    wrong = present * (present - 1) // 2 - np.where(falling, falls, rises)
    perfect = _log_perfect_ratios(background.z.shape[1])
    shares = np.full(len(NOISE_LEVELS), _STRAY_SHARE / len(NOISE_LEVELS))
    shares[NOISE_LEVELS.searchsorted(noise)] += 1 - _STRAY_SHARE
    evidence = _mix_levels(perfect[present] + np.log(shares), wrong) - log(2) * anticorrelated
    evidence[present < LEAST_PRESENT * len(order)] = -np.inf
    evidence += log(1 - _APART_SHARE)
    ordered = np.flatnonzero(evidence > 0)
    apart = _evidence_of_standing_apart(background, genes[ordered], order, present[ordered])
    # The order is the pattern: standing apart may at most double its evidence.
    odds = log(_APART_SHARE / (1 - _APART_SHARE))
    evidence[ordered] += np.minimum(np.logaddexp(0, apart + odds), evidence[ordered])
    return evidence, falling


def _evidence_of_standing_apart(
    background: Background, genes: Integers, samples: Integers, inside: Integers
) -> Floats:
    """That a gene is higher, or lower, in the samples than elsewhere.

    This is Mallows' model of the Mann–Whitney count. Which values fall in the samples is
    independent of their order there, so the two kinds of evidence add up.
    """
    outside, above, below = _count_crossing_pairs(background.z.lines(), samples, genes)
    perfect = _log_perfect_ratios(background.z.shape[1])
    ratios = perfect[inside + outside] - perfect[inside] - perfect[outside]
    wrong = inside * outside - np.maximum(above, below)
    return _mix_levels(ratios - log(2 * len(NOISE_LEVELS)), wrong)


def _mix_levels(perfect: Floats, wrong: Integers) -> Floats:
    terms = perfect + wrong[:, None] * np.log(NOISE_LEVELS)
    largest = terms.max(axis=1)
    shares = np.exp(np.maximum(terms - largest[:, None], -50))
    return np.asarray(largest + np.log(shares.sum(axis=1)))


@lru_cache(maxsize=1)
def _log_perfect_ratios(longest: int) -> Floats:
    """Lengths × noise levels: log(length! / Z), where Z is Mallows' normalizing constant."""
    lengths = np.arange(1, longest + 1)[:, None]
    steps = np.log(lengths * (1 - NOISE_LEVELS) / (1 - NOISE_LEVELS**lengths))
    return np.vstack([np.zeros(len(NOISE_LEVELS)), np.cumsum(steps, axis=0)])


def _upright_rows(background: Background, genes: Integers, reversed_: Mask, width: int) -> Floats32:
    n_samples = background.z.shape[1]
    held = max(_MOST_CELLS // n_samples, _GENES_ALWAYS_HELD)
    every = 1 + max(len(genes) * width * n_samples // _MOST_COMPARISONS, len(genes) // held)
    signs = np.where(reversed_[::every], np.float32(-1), np.float32(1))
    return background.z.take(genes[::every]) * signs[:, None]


def _consensus_order(rows: Floats32, samples: Integers) -> Integers:
    """The samples by Borda's count: the share of comparisons with the others that each wins."""
    no_higher, no_lower = _compare_samples(rows.take(samples, axis=1), np.arange(len(samples)))
    wins = (no_lower - no_higher) / np.maximum(no_lower + no_higher, 1)
    return samples[np.argsort(wins.sum(axis=0), kind="stable")]


def _likeliest_noise(rows: Floats32, order: Integers) -> float:
    """Fitted to all but the worst quarter of the genes."""
    present, rises, _ = _count_pairs((rows, IN_MEMORY), order, np.arange(len(rows)))
    wrong = present * (present - 1) // 2 - rises
    kept = wrong <= np.sort(wrong)[len(wrong) * 3 // 4]
    perfect = _log_perfect_ratios(rows.shape[1])[present[kept]].sum(axis=0)
    return float(NOISE_LEVELS[np.argmax(perfect + wrong[kept].sum() * np.log(NOISE_LEVELS))])


def _likely_genes(background: Background, order: Integers, before: int, limits: Limits) -> Integers:
    """The genes most correlated with the order; counting every gene's pairs would be slow."""
    size = 2 * max(before, limits.min_genes) + 100
    if size >= len(background.z):
        return np.arange(len(background.z))
    r = _trend(background.z_by_sample.lines(), order)
    return np.sort(np.argpartition(-np.abs(r) if limits.anticorrelated else -r, size)[:size])


def _sample_gains(rows: Floats32, order: Integers, noise: float, toll: float) -> Floats:
    """What each sample adds to the log likelihood ratio at its best place, less costs."""
    no_higher, no_lower = _compare_samples(rows, order)
    no_higher[np.arange(len(order)), order] = no_lower[np.arange(len(order)), order] = 0
    moving_past = np.cumsum(no_higher - no_lower, axis=0)
    wrong = no_lower.sum(axis=0) + np.minimum(moving_past.min(axis=0), 0)
    n_samples, present = rows.shape[1], np.count_nonzero(~np.isnan(rows), axis=0)
    length = np.full(n_samples, len(order) + 1)
    length[order] -= 1
    per_cell = np.log(length * (1 - noise) / (1 - noise**length))
    per_cell -= toll + width_toll(n_samples, len(order))
    gains = present * per_cell + wrong * log(noise) - np.log(length)
    gains += _remoteness(rows, order) - entry_cost(n_samples, len(order))
    return np.where(present >= LEAST_PRESENT * len(rows), gains, -np.inf)


def _remoteness(rows: Floats32, order: Integers) -> Floats:
    """A penalty for each sample whose values are unlike the bicluster's.

    Where the genes are high in the bicluster, any other sample would fit at the order's low end.
    """
    inside = rows[:, order]
    count = np.count_nonzero(~np.isnan(inside), axis=1)[:, None]
    mean = np.nansum(inside, axis=1, keepdims=True) / np.maximum(count, 1)
    variance = (np.nansum((inside - mean) ** 2, axis=1, keepdims=True) + 2) / (count + 1)
    log_ratio = (rows**2 - (rows - mean) ** 2 / variance - np.log(variance)) / 2
    return np.asarray(np.nansum(np.clip(log_ratio, -5, 0), axis=0))


@kernel(f"({lines_of('f4')}, i8[::1], i8[::1])")
def _count_pairs(
    rows: Lines, order: Integers, genes: Integers
) -> tuple[Integers, Integers, Integers]:
    """For each gene: its present cells, and the pairs that rise and that fall along the order."""
    counts = np.zeros((3, len(genes)), np.int64)
    values = np.empty(len(order), np.float32)
    for index, gene in enumerate(genes):
        row = line(rows, gene)
        present = rises = falls = 0
        for sample in order:
            value = row[sample]
            if not np.isnan(value):
                for earlier in range(present):
                    rises += values[earlier] < value
                    falls += values[earlier] > value
                values[present] = value
                present += 1
        counts[0, index], counts[1, index], counts[2, index] = present, rises, falls
    return counts[0], counts[1], counts[2]


@kernel(f"({lines_of('f4')}, i8[::1], i8[::1])")
def _count_crossing_pairs(
    rows: Lines, samples: Integers, genes: Integers
) -> tuple[Integers, Integers, Integers]:
    """For each gene: its cells elsewhere, and the pairs where `samples` is above and below them."""
    counts = np.zeros((3, len(genes)), np.int64)
    others = np.empty(line_length(rows), np.float32)
    for index, gene in enumerate(genes):
        row = line(rows, gene)
        for sample in range(len(others)):
            others[sample] = row[sample]
        for sample in samples:
            others[sample] = np.nan
        outside = above = below = 0
        for cell in others:
            outside += not np.isnan(cell)
        for sample in samples:
            value = row[sample]
            for other in range(len(others)):
                above += value > others[other]
                below += value < others[other]
        counts[0, index], counts[1, index], counts[2, index] = outside, above, below
    return counts[0], counts[1], counts[2]


@kernel("(f4[:,::1], i8[::1])")
def _compare_samples(rows: Floats32, members: Integers) -> tuple[Floats32, Floats32]:
    """Members × samples: in how many rows the sample is no higher than the member, and no lower."""
    no_higher = np.zeros((len(members), rows.shape[1]), np.float32)
    no_lower = np.zeros((len(members), rows.shape[1]), np.float32)
    for index in range(len(members)):
        below, above = no_higher[index], no_lower[index]
        for gene in range(len(rows)):
            row, pivot = rows[gene], rows[gene, members[index]]
            for sample in range(len(row)):
                below[sample] += np.float32(row[sample] <= pivot)
                above[sample] += np.float32(row[sample] >= pivot)
    return no_higher, no_lower


@kernel(f"({lines_of('f4')}, i8[::1])")
def _trend(by_sample: Lines, order: Integers) -> Floats32:
    """Proportional to each gene's correlation with the place in the order."""
    n_genes = line_length(by_sample)
    total, squares = np.zeros(n_genes, np.float32), np.zeros(n_genes, np.float32)
    cross = np.zeros(n_genes, np.float32)
    for place, sample in enumerate(order):
        column, weight = line(by_sample, sample), np.float32(place - (len(order) - 1) / 2)
        for gene in range(n_genes):
            z = np.float32(0) if np.isnan(column[gene]) else column[gene]
            total[gene] += z
            squares[gene] += z * z
            cross[gene] += z * weight
    for gene in range(n_genes):
        cross[gene] /= np.sqrt(max(squares[gene] - total[gene] ** 2 / len(order), 1e-6))
    return cross
