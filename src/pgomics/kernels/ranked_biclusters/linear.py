"""Refines a seed under a linear pattern: cell = level + slope × template + noise.

Genes and samples are chosen in turn. Each belongs if the pattern predicts its cells better than
the background does, by more than it costs to name it and its parameters. The noise is estimated
as the search goes: a variance for each gene, drawn towards that of the bicluster's median gene.

Fits are in each gene's standard scores. The template is kept as `center` + `shape`, with `shape`
summing to zero, so that sums of squares in single precision do not cancel.
"""

from math import lgamma, log, pi, sqrt
from typing import Any

import numpy as np

from pgomics.kernels.arrays import Floats, Floats32, Integers, Mask
from pgomics.kernels.jit import kernel, line, line_length, subroutine
from pgomics.kernels.ranked_biclusters.background import BACKGROUND_TYPE, CEILING_STEP, Background
from pgomics.kernels.ranked_biclusters.candidates import Candidate, Limits, Pattern, Seed
from pgomics.kernels.ranked_biclusters.costs import (
    LEAST_PRESENT,
    bicluster_cost,
    entry_cost,
    width_toll,
)
from pgomics.kernels.ranked_biclusters.picking import kth_largest, pick_gainful, same_positions
from pgomics.kernels.ranked_biclusters.strictness import Strictness

# The bicluster's noise counts as this many observations of each gene's own.
NOISE_PRIOR = 8.0
# In typical standard deviations. Anything tighter is perfect, and needs no finer distinction.
LEAST_NOISE = 0.005

_WORST_CELL = -12.0
_OWN_LEVEL = Pattern.CONSTANT_ROWS.value, Pattern.ADDITIVE.value, Pattern.SHIFT_SCALE.value
_OWN_SLOPE = Pattern.MULTIPLICATIVE.value, Pattern.SHIFT_SCALE.value

# The rows of the sums over a bicluster's samples, and of the fits, for every gene.
_COUNT, _Z, _ZZ, _U, _UU, _ZU, _SURPRISAL = range(7)
_LEVEL, _SLOPE, _SQUARES, _FREEDOM = range(4)


def refine_linear(
    pattern: Pattern,
    background: Background,
    seed: Seed,
    limits: Limits,
    strictness: Strictness,
    iterations: int,
) -> Candidate | None:
    """Move from the seed towards a fixed point. One iteration keeps the seed's samples."""
    background, model = linear_model(background, pattern)
    fit, genes, reversed_, samples, template, noise = _refine(
        background.lines(),
        model.value,
        seed.genes,
        seed.reversed,
        seed.samples,
        limits.min_genes,
        limits.min_samples,
        limits.anticorrelated,
        strictness.toll,
        strictness.focus,
        iterations,
    )
    if fit == -np.inf:
        return None
    return Candidate(pattern, genes, reversed_, samples, template, noise, fit)


def linear_model(background: Background, pattern: Pattern) -> tuple[Background, Pattern]:
    """The standardized pattern is that of constant columns, in standard scores."""
    if pattern != Pattern.STANDARDIZED:
        return background, pattern
    mean, sd = np.zeros_like(background.mean), np.ones_like(background.sd)
    return background._replace(mean=mean, sd=sd), Pattern.CONSTANT_COLUMNS


@subroutine()
def has_own_level(pattern: int) -> bool:
    return pattern in _OWN_LEVEL


@kernel("b1(i8)")
def has_own_slope(pattern: int) -> bool:
    return pattern in _OWN_SLOPE


@subroutine()
def has_shape(pattern: int) -> bool:
    return pattern > Pattern.CONSTANT_ROWS


@subroutine(fastmath={"contract"})
def _gene_sums(background: Background, samples: Integers, shape: Floats, sums: Floats32) -> None:
    """For every gene, the sums over its present cells that its fit needs; u is the shape."""
    n_genes = len(background.sd)
    sums.fill(0)
    count, sum_z, sum_zz = sums[_COUNT], sums[_Z], sums[_ZZ]
    sum_u, sum_uu, sum_zu, surprisal = sums[_U], sums[_UU], sums[_ZU], sums[_SURPRISAL]
    all_u = all_uu = np.float32(0)
    for sample in samples:
        column, u = line(background.z_by_sample, sample), np.float32(shape[sample])
        all_u += u
        all_uu += u * u
        missing = 0
        for gene in range(n_genes):
            absent = np.isnan(column[gene])
            z = np.float32(0) if absent else column[gene]
            missing += absent
            sum_z[gene] += z
            sum_zz[gene] += z * z
            sum_zu[gene] += z * u
        surprisals = line(background.surprisal_by_sample, sample)
        for gene in range(n_genes):
            surprisal[gene] += surprisals[gene]
        for gene in range(n_genes if missing else 0):
            if np.isnan(column[gene]):
                count[gene] -= 1
                sum_u[gene] -= u
                sum_uu[gene] -= u * u
    for gene in range(n_genes):
        count[gene] += len(samples)
        sum_u[gene] += all_u
        sum_uu[gene] += all_uu


@subroutine()
def _fit_genes(
    background: Background,
    pattern: int,
    sums: Floats32,
    center: float,
    anticorrelated: bool,
    fits: Floats,
) -> None:
    """Least squares for z = level + slope × shape, within what the pattern leaves free."""
    own_level, own_slope = has_own_level(pattern), has_own_slope(pattern)
    for gene in range(len(background.sd)):
        count, z, zu = float(sums[_COUNT, gene]), float(sums[_Z, gene]), float(sums[_ZU, gene])
        u, uu = float(sums[_U, gene]), float(sums[_UU, gene])
        slope = 1 / background.sd[gene]
        zero = -background.mean[gene] * slope
        if own_slope:
            if own_level:
                slope = (count * zu - z * u) / max(count * uu - u * u, 1e-9)
            else:
                cross = zu + center * z - zero * (u + center * count)
                slope = cross / max(uu + center * (2 * u + center * count), 1e-9)
            if slope < 0 and not anticorrelated:
                slope = 0.0
        level = (z - slope * u) / max(count, 1.0) if own_level else zero + slope * center
        squares = sums[_ZZ, gene] + level * (level * count - 2 * z + 2 * slope * u)
        fits[_LEVEL, gene], fits[_SLOPE, gene] = level, slope
        fits[_SQUARES, gene] = max(squares + slope * (slope * uu - 2 * zu), 0.0)
        fits[_FREEDOM, gene] = count - own_level - own_slope


@subroutine()
def _noise_variance(background: Background, pattern: int, fits: Floats, genes: Integers) -> float:
    """That of the median gene, so that up to half of a seed may be wrong."""
    variances = np.empty(len(genes), np.float32)
    for index, gene in enumerate(genes):
        # The median of a chi-squared variable lies about 2/3 under its degrees of freedom.
        freedom = max(fits[_FREEDOM, gene] - 2 / 3, 1 / 3)
        variances[index] = fits[_SQUARES, gene] * background.sd[gene] ** 2 / freedom
    variance = kth_largest(variances, (len(genes) + 1) // 2)
    if has_shape(pattern):
        variance *= len(genes) / max(len(genes) - 1, 1)
    return max(variance, LEAST_NOISE**2)


@subroutine()
def _gene_gains(
    background: Background,
    samples: Integers,
    sums: Floats32,
    fits: Floats,
    log_sd: Floats,
    variance: float,
    toll: float,
    entry: float,
) -> Floats32:
    """Each gene's log Bayes factor, its own parameters and variance integrated out, less costs."""
    n_parameters = int(sums[_COUNT, 0] - fits[_FREEDOM, 0])
    constants = np.empty(len(samples) + 1)
    for count in range(n_parameters + 1, len(samples) + 1):
        freedom = count - n_parameters
        constants[count] = (
            lgamma((freedom + NOISE_PRIOR) / 2)
            - lgamma(NOISE_PRIOR / 2)
            - freedom / 2 * log(pi * NOISE_PRIOR * variance)
            - n_parameters / 2 * log(4 * pi * count)
        )
    gains = np.empty(len(log_sd), np.float32)
    for gene in range(len(gains)):
        count, freedom = int(sums[_COUNT, gene]), fits[_FREEDOM, gene]
        if freedom < 1 or count < LEAST_PRESENT * len(samples):
            gains[gene] = -np.inf
            continue
        misfit = fits[_SQUARES, gene] * background.sd[gene] ** 2 / (NOISE_PRIOR * variance)
        gain = sums[_SURPRISAL, gene] + constants[count] + freedom * log_sd[gene]
        gain -= (freedom + NOISE_PRIOR) / 2 * log(1 + misfit)
        if gain > entry + toll * count:
            ceiling, ceilings = 0, line(background.ceiling, gene)
            for sample in samples:
                ceiling += ceilings[sample]
            gain = min(gain, ceiling * CEILING_STEP * freedom / count)
        gains[gene] = gain - entry - toll * count
    return gains


@subroutine()
def _precision(background: Background, fits: Floats, gene: int, variance: float) -> float:
    squares = NOISE_PRIOR * variance / background.sd[gene] ** 2 + fits[_SQUARES, gene]
    return float((NOISE_PRIOR + max(fits[_FREEDOM, gene], 0.0)) / squares)


@subroutine(fastmath={"contract"})
def _fit_shape(
    background: Background, genes: Integers, fits: Floats, variance: float
) -> tuple[Floats, float]:
    """The shape at every sample by weighted least squares, and how well one value is known."""
    n_samples = line_length(background.z)
    cross, weights = np.zeros(n_samples, np.float32), np.zeros(n_samples, np.float32)
    information = 0.0
    for gene in genes:
        row, level = line(background.z, gene), np.float32(fits[_LEVEL, gene])
        pull = np.float32(_precision(background, fits, gene, variance) * fits[_SLOPE, gene])
        weight = np.float32(pull * fits[_SLOPE, gene])
        information += float(weight)
        for sample in range(n_samples):
            absent = np.isnan(row[sample])
            cross[sample] += np.float32(0) if absent else pull * (row[sample] - level)
            weights[sample] += np.float32(0) if absent else weight
    shape = np.empty(n_samples)
    for sample in range(n_samples):
        shape[sample] = cross[sample] / max(weights[sample], 1e-30)
    return shape, information


@subroutine(fastmath={"contract"})
def _sample_gains(
    background: Background,
    genes: Integers,
    fits: Floats,
    shape: Floats,
    variance: float,
    toll: float,
    entry: float,
) -> Floats32:
    """Each sample's log likelihood ratio over the bicluster's genes, less costs."""
    gains, counts = np.zeros(len(shape), np.float32), np.zeros(len(shape), np.float32)
    for gene in genes:
        row, surprisal = line(background.z, gene), line(background.surprisal, gene)
        ceiling = line(background.ceiling, gene)
        level, slope = np.float32(fits[_LEVEL, gene]), np.float32(fits[_SLOPE, gene])
        precision = _precision(background, fits, gene, variance)
        peak, half = np.float32(log(precision / (2 * pi)) / 2), np.float32(precision / 2)
        for sample in range(len(gains)):
            error = row[sample] - level - slope * np.float32(shape[sample])
            gain = surprisal[sample] + peak - half * error * error
            most = np.float32(ceiling[sample]) * np.float32(CEILING_STEP)
            gain = max(min(gain, most), np.float32(_WORST_CELL))
            absent = np.isnan(row[sample])
            gains[sample] += np.float32(0) if absent else gain
            counts[sample] += np.float32(not absent)
    for sample in range(len(gains)):
        gains[sample] -= entry + toll * counts[sample]
        if counts[sample] < LEAST_PRESENT * len(genes):
            gains[sample] = -np.inf
    return gains


@subroutine()
def _seed_template(
    background: Background, pattern: int, genes: Integers, reversed_: Mask, samples: Integers
) -> Floats:
    """The mean of the seed's genes, with the reversed ones turned over."""
    template, counts = np.zeros(line_length(background.z)), np.zeros(len(samples))
    for index, gene in enumerate(genes):
        row = line(background.z, gene)
        for place, sample in enumerate(samples):
            value = float(row[sample])
            if pattern != Pattern.SHIFT_SCALE:
                value = value * background.sd[gene] + background.mean[gene]
            if not np.isnan(value):
                template[sample] += -value if reversed_[index] else value
                counts[place] += 1
    for place, sample in enumerate(samples):
        template[sample] /= max(counts[place], 1)
    return template


@subroutine()
def _recenter(pattern: int, shape: Floats, center: float, samples: Integers) -> float:
    """Move the shape's mean into the center, which is returned; fix a scale that is arbitrary."""
    mean = squares = 0.0
    for sample in samples:
        mean += shape[sample] / len(samples)
    for sample in samples:
        squares += (shape[sample] - mean) ** 2 / len(samples)
    center = 0.0 if has_own_level(pattern) else center + mean
    scale = 1 / sqrt(max(squares + center**2, 1e-30)) if has_own_slope(pattern) else 1.0
    for sample in range(len(shape)):
        shape[sample] = (shape[sample] - mean) * scale * has_shape(pattern)
    return center * scale


@kernel(f"({BACKGROUND_TYPE}, i8, i8[::1], b1[::1], i8[::1], i8, i8, b1, f8, f8, i8)")
def _refine(
    arrays: tuple[Any, ...],
    pattern: int,
    genes: Integers,
    reversed_: Mask,
    samples: Integers,
    min_genes: int,
    min_samples: int,
    anticorrelated: bool,
    toll: float,
    focus: float,
    iterations: int,
) -> tuple[float, Integers, Mask, Integers, Floats, float]:
    background = Background(*arrays)
    n_genes, n_samples = len(background.sd), line_length(background.z)
    log_sd, sums, fits = (
        np.empty(n_genes),
        np.empty((7, n_genes), np.float32),
        np.empty((4, n_genes)),
    )
    for gene in range(n_genes):
        log_sd[gene] = log(background.sd[gene])
    shape = _seed_template(background, pattern, genes, reversed_, samples)
    center = _recenter(pattern, shape, 0.0, samples)
    latest = (-np.inf, genes, reversed_, samples, shape, 0.0)
    for iteration in range(iterations):
        _gene_sums(background, samples, shape, sums)
        _fit_genes(background, pattern, sums, center, anticorrelated, fits)
        variance = _noise_variance(background, pattern, fits, genes)
        entry = entry_cost(n_genes, len(genes))
        gains = _gene_gains(background, samples, sums, fits, log_sd, variance, toll, entry)
        before, genes = genes, pick_gainful(gains, len(genes), min_genes, focus)
        if len(genes) < min_genes:
            break

        next_shape, information = _fit_shape(background, genes, fits, variance)
        value_cost = log(1 + information) / 2
        fit = -bicluster_cost(n_genes, n_samples, len(genes), len(samples))
        fit -= value_cost * (len(samples) if has_shape(pattern) else not has_own_level(pattern))
        marks, template = np.empty(len(genes), np.bool_), np.empty(len(samples))
        for index, gene in enumerate(genes):
            fit += gains[gene] + entry
            marks[index] = fits[_SLOPE, gene] < 0
        for index, sample in enumerate(samples):
            template[index] = center + shape[sample]
        settled = same_positions(before, genes) and same_positions(latest[3], samples)
        gained = fit - latest[0]
        latest = (fit, genes, marks, samples, template, sqrt(variance))
        if iteration == iterations - 1 or (settled and gained < 0.01 * abs(fit)):
            break

        entry = entry_cost(n_samples, len(samples))
        if has_shape(pattern):
            # The fitted value absorbs half a nat of the noise, which `value_cost` takes back.
            shape, entry = next_shape, entry + value_cost
        cell_toll = toll + width_toll(n_samples, len(samples))
        gains = _sample_gains(background, genes, fits, shape, variance, cell_toll, entry)
        samples = pick_gainful(gains, len(samples), min_samples, 0.0)
        if len(samples) < min_samples:
            break
        shape = next_shape
        center = _recenter(pattern, shape, center, samples)
    return latest
