"""The inner loops of `chains`: genes are binned by where one more sample's value lies.

A chain's genes are `genes[starts[i]:ends[i]]`. Bin 0 takes what is missing or out of range.
"""

import numpy as np

from pgomics.kernels.arrays import Floats32, Integers, Integers32
from pgomics.kernels.jit import kernel, line, line_length, lines_of, subroutine
from pgomics.kernels.ranked_biclusters.candidates import Pattern
from pgomics.kernels.sheets import Lines

FEWEST_GENES = 4

# The pattern, the width and the number of bins, and how many adjacent bins make a window.
Binning = tuple[int, float, int, int]
_CHAINS = f"{lines_of('f4')}, i8[:,::1], i4[::1], i8[::1], i8[::1], Tuple((i8, f8, i8, i8))"


@subroutine()
def _bin(key: np.float32, binning: Binning) -> np.int32:
    place = key * np.float32(1 / binning[1]) + np.float32(binning[2] / 2)
    return np.int32(place if (place >= 0) & (place < np.float32(binning[2])) else np.float32(0))


@subroutine()
def _bounded_ratio(step: np.float32, rise: np.float32) -> np.float32:
    """step / rise, squeezed into −1 to 1."""
    return step * rise / (rise * rise + abs(step * rise))


@subroutine()
def _histogram(values: Lines, chain: Integers, genes: Integers32, binning: Binning) -> Integers32:
    """Bins × samples."""
    n_samples = line_length(values)
    histogram = np.zeros((binning[2], n_samples), np.int32)
    bins = np.empty(n_samples, np.int32)
    for gene in genes:
        row = line(values, gene)
        if binning[0] == Pattern.ADDITIVE:
            total = np.float32(0)
            for member in chain:
                total += row[member]
            mean = total / np.float32(len(chain))
            for sample in range(n_samples):
                bins[sample] = _bin(row[sample] - mean, binning)
        elif binning[0] == Pattern.SHIFT_SCALE:
            first, rise = row[chain[0]], row[chain[1]] - row[chain[0]]
            for sample in range(n_samples):
                bins[sample] = _bin(_bounded_ratio(row[sample] - first, rise), binning)
        else:
            sign = _sign(row[chain[1]] - row[chain[0]])
            for sample in range(n_samples):
                bins[sample] = not np.isnan(row[sample] * sign)
            for member in chain:
                passed = row[member] * sign
                for sample in range(n_samples):
                    bins[sample] += row[sample] * sign > passed
        for sample in range(n_samples):
            histogram[np.uint32(bins[sample]), sample] += 1
    return histogram


@subroutine()
def _sign(rise: np.float32) -> np.float32:
    """NaN for a tie, which has no direction."""
    return rise / abs(rise)


@kernel(f"({_CHAINS})")
def fullest_windows(
    values: Lines,
    samples: Integers,
    genes: Integers32,
    starts: Integers,
    ends: Integers,
    binning: Binning,
) -> tuple[Integers32, Integers32, Floats32]:
    """Chains × samples: the most overfull window's count, first bin and fair share."""
    n_chains, n_samples, n_bins, window = len(samples), line_length(values), binning[2], binning[3]
    counts = np.zeros((n_chains, n_samples), np.int32)
    firsts = np.zeros((n_chains, n_samples), np.int32)
    shares = np.zeros((n_chains, n_samples), np.float32)
    for chain in range(n_chains):
        histogram = _histogram(values, samples[chain], genes[starts[chain] : ends[chain]], binning)
        for sample in samples[chain]:
            for index in range(n_bins):
                histogram[index, sample] = 0
        excess = np.zeros(n_samples, np.float32)
        count_of, first_of, share_of = counts[chain], firsts[chain], shares[chain]
        for first in range(1, n_bins - window + 1):
            low, high = histogram[first], histogram[first + window - 1]
            total = 0
            for sample in range(n_samples):
                low[sample] += high[sample] * (window - 1)
                total += low[sample]
            fair = np.float32((total + 1) / (n_samples - samples.shape[1]))
            share, per_sd = fair / (ends[chain] - starts[chain]), np.float32((fair + 1) ** -0.5)
            for sample in range(n_samples if total >= FEWEST_GENES else 0):
                over = (np.float32(low[sample]) - fair) * per_sd
                if over > excess[sample]:
                    excess[sample], count_of[sample] = over, low[sample]
                    first_of[sample], share_of[sample] = first, share
    return counts, firsts, shares


@kernel(f"({_CHAINS}, i4[::1], i8[::1])")
def genes_in_windows(
    values: Lines,
    samples: Integers,
    genes: Integers32,
    starts: Integers,
    ends: Integers,
    binning: Binning,
    firsts: Integers32,
    new_ends: Integers,
) -> Integers32:
    """Of each parent's genes, those in the window at the chain's last sample; end to end."""
    kept = np.zeros(new_ends[-1] if len(new_ends) else 0, np.int32)
    length = samples.shape[1] - 1
    for chain in range(len(samples)):
        count = new_ends[chain - 1] if chain else 0
        for member in range(starts[chain], ends[chain]):
            gene = genes[member]
            row = line(values, gene)
            first, cell = row[samples[chain, 0]], row[samples[chain, length]]
            rise = row[samples[chain, 1]] - first
            if binning[0] == Pattern.ADDITIVE:
                total = np.float32(0)
                for index in range(length):
                    total += row[samples[chain, index]]
                found = int(_bin(cell - total / np.float32(length), binning))
            elif binning[0] == Pattern.SHIFT_SCALE:
                found = int(_bin(_bounded_ratio(cell - first, rise), binning))
            else:
                sign = _sign(rise)
                found = int(not np.isnan(cell * sign))
                for index in range(length):
                    found += cell * sign > row[samples[chain, index]] * sign
            if count < new_ends[chain]:
                kept[count] = gene
                count += (found >= firsts[chain]) & (found < firsts[chain] + binning[3])
    return kept
