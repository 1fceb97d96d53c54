"""The evidence for a bicluster, as a bound that holds however the bicluster was found.

Null hypothesis: genes are independent, and each gene's values lie over its samples in random order.

A *description* names a pattern, genes, samples, a rounded template and a noise level. It bets, cell
by cell, on which of the gene's remaining values comes next. Under the null hypothesis each is as
likely as another, so the ratio E of the bets to chance has mean 1. Descriptions have prior
probabilities exp(−cost) that sum to at most 1, and so by Markov's inequality

    P(some description has E × exp(−cost) ≥ 1 / p) ≤ p.
"""

from math import ceil, lgamma, log
from typing import Any, NamedTuple

import numpy as np

from pgomics.kernels.arrays import Floats, Floats32, Integers
from pgomics.kernels.jit import kernel, line, line_length, subroutine
from pgomics.kernels.ranked_biclusters.background import BACKGROUND_TYPE, Background
from pgomics.kernels.ranked_biclusters.candidates import Candidate, Pattern
from pgomics.kernels.ranked_biclusters.costs import log_choose
from pgomics.kernels.ranked_biclusters.linear import (
    NOISE_PRIOR,
    has_own_level,
    has_own_slope,
    linear_model,
)
from pgomics.kernels.ranked_biclusters.order import NOISE_LEVELS, order_evidence

# With more samples than this, stakes are summed over a grid of standard scores.
_SLOTS, _SLOTS_PER_SD = 512, 32


class Evidence(NamedTuple):
    """log E for each gene, and the cost of the description, in nats."""

    by_gene: Floats
    cost: float

    @property
    def score(self) -> float:
        return float(self.by_gene.sum() - self.cost)


def weigh_evidence(background: Background, candidate: Candidate, anticorrelated: bool) -> Evidence:
    genes, samples = candidate.genes, candidate.samples
    cost = log(len(Pattern))
    for n_all, members in zip(background.z.shape, (genes, samples), strict=True):
        cost += log(n_all) + log_choose(n_all, len(members))
    if candidate.pattern == Pattern.ORDER_PRESERVING:
        order = samples[np.argsort(candidate.template)]
        by_gene, _ = order_evidence(background, genes, order, candidate.noise, anticorrelated)
        return Evidence(by_gene, cost + lgamma(len(order) + 1) + log(len(NOISE_LEVELS)))
    noise, noise_cost = _rounded_scale(candidate.noise)
    template, template_cost = _rounded_template(background, candidate)
    background, model = linear_model(background, candidate.pattern)
    by_gene = _bet_on_genes(background.lines(), model.value, genes, samples, template, noise)
    return Evidence(by_gene, cost + noise_cost + template_cost)


def _integer_cost(number: int) -> float:
    """Of any integer, under the prior 1 / (2 (|k| + 1) (|k| + 2))."""
    return log(2 * (abs(number) + 1) * (abs(number) + 2))


def _rounded_scale(scale: float) -> tuple[float, float]:
    """The nearest power of √2, and its cost."""
    exponent = round(2 * np.log2(scale))
    return 2 ** (exponent / 2), _integer_cost(exponent)


def _rounded_template(background: Background, candidate: Candidate) -> tuple[Floats, float]:
    """The template on a grid, and its cost. A finer grid would cost more than it gains."""
    if candidate.pattern == Pattern.CONSTANT_ROWS:
        return np.zeros(len(candidate.samples)), 0.0
    blur = candidate.noise
    if has_own_slope(candidate.pattern.value):
        blur /= float(np.median(background.sd[candidate.genes]))
    # The bets cannot tell apart values that are closer than a gene's neighbouring values.
    finest = 1 / background.z.shape[1]
    step, cost = _rounded_scale(max(blur * (12 / len(candidate.genes)) ** 0.5, finest))
    grid = np.rint(candidate.template / step)
    lowest, span = int(grid.min()), ceil(np.ptp(grid))
    cost += _integer_cost(lowest) + _integer_cost(span) + len(grid) * log(span + 1)
    return grid * step, cost


@subroutine(fastmath={"reassoc", "contract", "arcp"})
def _total_stake(values: Floats32, odds: Floats32, guess: float, sharpness: float) -> float:
    total, center, scale = np.float32(0), np.float32(guess), np.float32(sharpness)
    for index in range(len(values)):
        distance = values[index] - center
        falloff = np.float32(1) + scale * distance * distance
        falloff *= falloff
        total += odds[index] / (falloff * falloff)
    return float(total)


@subroutine()
def _into_slots(values: Floats32, odds: Floats32) -> tuple[Integers, Floats32, Floats32]:
    """Each sample's slot, and each slot's value and total odds. Any stakes give a fair bet."""
    slots = np.empty(len(values), np.int64)
    centers = np.zeros(min(len(values), _SLOTS), np.float32)
    totals = np.zeros(len(centers), np.float32)
    for sample, value in enumerate(values):
        slot, center = sample, float(value)
        if len(values) > _SLOTS:
            slot = int(min(max(value * _SLOTS_PER_SD + _SLOTS / 2, 0.0), _SLOTS - 1.0))
            center = (slot + 0.5 - _SLOTS / 2) / _SLOTS_PER_SD
        slots[sample], centers[slot] = slot, center
        totals[slot] += odds[sample]
    return slots, centers, totals


@subroutine()
def _bet_on_gene(
    values: Floats32,
    odds: Floats32,
    samples: Integers,
    template: Floats,
    belief: tuple[float, float, float, float],
    variance: float,
) -> float:
    """log E of one gene. A Kalman filter learns its level, slope and noise from the cells so far.

    `belief` is the prior level and slope, and their variances. The stakes follow Student's t with 7
    degrees of freedom around the filter's guess, times `odds`, which evens out crowded values and
    is 0 for those that are missing.
    """
    level, slope, level_variance, slope_variance = belief
    covariance, squares, seen = 0.0, NOISE_PRIOR, NOISE_PRIOR
    remaining = 0
    for stake in odds:
        remaining += stake > 0
    slots, centers, slot_odds = _into_slots(values, odds)
    evidence = 0.0
    for index, sample in enumerate(samples):
        if odds[sample] == 0:
            continue
        t = template[index]
        guess = level + slope * t
        level_pull, slope_pull = level_variance + covariance * t, covariance + slope_variance * t
        spread = variance + max(level_pull + slope_pull * t, 0.0)
        sharpness = seen / (7 * spread * squares)
        error = values[sample] - guess
        slot = slots[sample]
        stake = odds[sample] / (1 + sharpness * (centers[slot] - guess) ** 2) ** 4
        total = _total_stake(centers, slot_odds, guess, sharpness)
        # A guess so far off that single precision underflows loses all but a trifle.
        evidence += log(remaining * min(stake / total, 1.0)) if total > 1e-30 else -100.0
        slot_odds[slot], remaining = max(slot_odds[slot] - odds[sample], 0), remaining - 1
        level += level_pull * error / spread
        slope += slope_pull * error / spread
        level_variance -= level_pull**2 / spread
        covariance -= level_pull * slope_pull / spread
        slope_variance -= slope_pull**2 / spread
        squares, seen = squares + min(error**2 / spread, 25 * squares / seen), seen + 1
    return evidence


@kernel(f"({BACKGROUND_TYPE}, i8, i8[::1], i8[::1], f8[::1], f8)")
def _bet_on_genes(
    arrays: tuple[Any, ...],
    pattern: int,
    genes: Integers,
    samples: Integers,
    template: Floats,
    noise: float,
) -> Floats:
    background = Background(*arrays)
    n_samples = line_length(background.z)
    values, odds = np.empty(n_samples, np.float32), np.empty(n_samples, np.float32)
    evidence = np.empty(len(genes))
    for index, gene in enumerate(genes):
        row, surprisal = line(background.z, gene), line(background.surprisal, gene)
        for sample in range(n_samples):
            absent = np.isnan(row[sample])
            values[sample] = 0 if absent else row[sample]
            odds[sample] = 0 if absent else np.exp(surprisal[sample])
        sd = background.sd[gene]
        level, level_variance = -background.mean[gene] / sd, 0.0
        slope, slope_variance = 1 / sd, 0.0
        if has_own_level(pattern):
            level, level_variance = 0.0, 2.0
        if has_own_slope(pattern):
            slope, slope_variance = 0.0, 2.0 + level**2
        belief = level, slope, level_variance, slope_variance
        evidence[index] = _bet_on_gene(values, odds, samples, template, belief, (noise / sd) ** 2)
    return evidence
