"""Seeds from a beam search over chains of samples, for biclusters that are small but tight.

A chain is a few samples and the genes that agree on them. For each further sample, every gene has
a *key* that places its value relative to those in the chain, and genes with nearly the same key
form a longer chain. How many would do so by chance is read off all samples together. This is the
exact search's intersection of bitmaps, with tolerant levels and only the most surprising kept.
"""

from math import log
from typing import NamedTuple

import numpy as np

from pgomics.kernels.arrays import Floats, Floats32, Integers, Integers32
from pgomics.kernels.ranked_biclusters.candidates import Footprints, Pattern, Seed
from pgomics.kernels.ranked_biclusters.keys import FEWEST_GENES, fullest_windows, genes_in_windows
from pgomics.kernels.workers import Workers

_MOST_SEEDS = 12
_MOST_EXTENSIONS = 1 << 19
_CELLS_PER_TASK = 1 << 23


class Key(NamedTuple):
    """How genes are binned for a pattern. Those within `window` adjacent bins agree."""

    pattern: Pattern
    bin_width: float
    n_bins: int
    window: int
    longest: int


EXACT_KEYS = Key(Pattern.ADDITIVE, 0.02, 256, 2, 4), Key(Pattern.SHIFT_SCALE, 2 / 256, 256, 2, 5)
TOLERANT_KEYS = Key(Pattern.ADDITIVE, 0.35, 24, 2, 7), Key(Pattern.ORDER_PRESERVING, 1, 10, 1, 8)


class _Chains(NamedTuple):
    """Chain i has `genes[starts[i]:ends[i]]`, where chance would leave `expected[i]`."""

    samples: Integers
    genes: Integers32
    starts: Integers
    ends: Integers
    expected: Floats


def chain_seeds(
    values: Floats32, key: Key, budget: int, random: np.random.Generator, workers: Workers
) -> list[Seed]:
    """Each length of chain may visit `budget` cells. `values` is NaN where it must not be used."""
    chains = _first_chains(values.shape, key, budget, random)
    found: list[tuple[float, _Chains, int]] = []
    while len(chains.samples) and chains.samples.shape[1] < min(key.longest, values.shape[1]):
        chains = _extended(values, chains, key, budget, random, workers)
        length = chains.samples.shape[1]
        surprises = _surprise(chains.ends - chains.starts, chains.expected)
        net = surprises[: 200 if length > 2 else 0] - length * log(values.shape[1])
        found += [(score, chains, index) for index, score in enumerate(net)]
    taken, seeds = Footprints(values.shape), []
    for _, chains, index in sorted(found, key=lambda scored: -scored[0]):
        seed = _as_seed(values, chains, index, key)
        if taken.largest_overlap(seed.genes, seed.samples) < 0.15:
            taken.add(seed.genes, seed.samples)
            seeds.append(seed)
            if len(seeds) == _MOST_SEEDS:
                break
    return seeds


def _first_chains(
    shape: tuple[int, int], key: Key, budget: int, random: np.random.Generator
) -> _Chains:
    """All genes agree on one sample up to a shift, and on two up to a shift and a scale."""
    n_genes, n_samples = shape
    count = min(budget // (n_samples * (n_genes + key.n_bins)), _MOST_EXTENSIONS // n_samples)
    if key.pattern == Pattern.ADDITIVE:
        samples = random.permutation(n_samples)[:count, None]
    else:
        pairs = np.unique(np.sort(random.integers(n_samples, size=(count, 2))), axis=0)
        samples = pairs[pairs[:, 0] != pairs[:, 1]]
    ends = np.full(len(samples), n_genes)
    return _Chains(samples, np.arange(n_genes, dtype=np.int32), 0 * ends, ends, ends.astype(float))


def _extended(
    values: Floats32,
    chains: _Chains,
    key: Key,
    budget: int,
    random: np.random.Generator,
    workers: Workers,
) -> _Chains:
    """The most surprising chains of one more sample, as many as the budget can extend in turn."""
    n_samples = values.shape[1]
    binning = key.pattern.value, key.bin_width, key.n_bins, key.window

    def try_samples(part: slice) -> tuple[Integers32, Integers32, Floats32]:
        starts, ends = chains.starts[part], chains.ends[part]
        return fullest_windows(values, chains.samples[part], chains.genes, starts, ends, binning)

    step = 1 + int(
        _CELLS_PER_TASK / n_samples / (np.mean(chains.ends - chains.starts) + key.n_bins)
    )
    parts = [slice(start, start + step) for start in range(0, len(chains.samples), step)]
    counts, bins, shares = map(np.concatenate, zip(*workers.map(try_samples, parts), strict=True))
    parents, added = np.nonzero(counts >= FEWEST_GENES)
    counts, expected = counts[parents, added], shares[parents, added] * chains.expected[parents]
    best = _largest_first(_surprise(counts, expected), 2 * _MOST_EXTENSIONS // n_samples)
    # The same samples are reached in several orders; a sum of random codes identifies them.
    codes = random.integers(1 << 56, size=int(n_samples))
    identities = codes[chains.samples].sum(axis=1)[parents[best]] + codes[added[best]]
    best = best[np.sort(np.unique(identities, return_index=True)[1])]
    affordable = np.cumsum(counts[best] + key.n_bins) * n_samples <= budget
    best = best[affordable][: _MOST_EXTENSIONS // n_samples]
    parents, added, ends = parents[best], added[best], np.cumsum(counts[best], dtype=np.int64)
    samples = np.column_stack([chains.samples[parents], added])
    genes = genes_in_windows(
        values,
        samples,
        chains.genes,
        chains.starts[parents],
        chains.ends[parents],
        binning,
        bins[parents, added],
        ends,
    )
    return _Chains(samples, genes, ends - counts[best], ends, expected[best])


def _largest_first(scores: Floats, most: int) -> Integers:
    least = np.partition(scores, -most)[-most] if len(scores) > most else -np.inf
    best = np.flatnonzero(scores >= least)
    return best[np.argsort(-scores[best], kind="stable")]


def _surprise(counts: Integers | Integers32, expected: Floats) -> Floats:
    """Minus the log of a Poisson tail, roughly; 0 if there are fewer than expected."""
    ratio = np.maximum(counts / expected, 1)
    return np.asarray(expected * (ratio * np.log(ratio) - ratio + 1))


def _as_seed(values: Floats32, chains: _Chains, index: int, key: Key) -> Seed:
    genes = chains.genes[chains.starts[index] : chains.ends[index]].astype(np.int64)
    samples = chains.samples[index]
    falls = values[genes, samples[1]] < values[genes, samples[0]]
    reversed_ = (falls ^ (falls.mean() > 0.5)) & (key.pattern != Pattern.ADDITIVE)
    return Seed(genes, reversed_, np.sort(samples))
