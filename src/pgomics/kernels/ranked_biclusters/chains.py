"""Seeds from a beam search over chains of samples, for biclusters that are small but tight.

A chain is a few samples and the genes that agree on them. For each further sample, every gene has
a *key* that places its value relative to those in the chain, and genes with nearly the same key
form a longer chain. How many would do so by chance is read off all samples together. This is the
exact search's intersection of bitmaps, with tolerant levels and only the most surprising kept.
"""

from itertools import islice
from math import log
from typing import Any, NamedTuple

import numpy as np

from pgomics.kernels.arrays import Floats, Integers, Integers32
from pgomics.kernels.ranked_biclusters.candidates import DISTINCT_SEEDS, Pattern, Seed
from pgomics.kernels.ranked_biclusters.footprints import Footprints
from pgomics.kernels.ranked_biclusters.keys import FEWEST_GENES, fullest_windows, genes_in_windows
from pgomics.kernels.sheets import Sheet, row_slices
from pgomics.kernels.workers import Workers

_MOST_SEEDS, _SEEDS_TRIED_PER_LENGTH = 12, 200
_MOST_EXTENSIONS = 1 << 19
_CELLS_PER_TASK, _EXTENSIONS_PER_TASK = 1 << 23, 1 << 15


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


class _Extensions(NamedTuple):
    """Chains of one more sample: the genes of a parent in the window from a bin on."""

    parents: Integers
    added: Integers
    bins: Integers32
    counts: Integers32
    expected: Floats

    def take(self, chosen: Integers) -> "_Extensions":
        columns: list[Any] = list(self)
        return _Extensions(*(column[chosen] for column in columns))

    def most_surprising(self, most: int) -> "_Extensions":
        surprises = _surprise(self.counts, self.expected)
        least = np.partition(surprises, -most)[-most] if len(surprises) > most else -np.inf
        return self.take(np.flatnonzero(surprises >= least))


def chain_seeds(
    values: Sheet, key: Key, budget: int, random: np.random.Generator, workers: Workers
) -> list[Seed]:
    """Each length of chain may visit `budget` cells. `values` is NaN where it must not be used."""
    chains, n_samples = _first_chains(values.shape, key, budget, random), values.shape[1]
    found, scores = Footprints(values), list[float]()
    while len(chains.samples) and chains.samples.shape[1] < min(key.longest, n_samples):
        chains = _extended(values, chains, key, budget, random, workers)
        length = chains.samples.shape[1]
        surprises = _surprise(chains.ends - chains.starts, chains.expected)
        for index, surprise in enumerate(surprises[: _SEEDS_TRIED_PER_LENGTH * (length > 2)]):
            found.add(
                chains.genes[chains.starts[index] : chains.ends[index]], chains.samples[index]
            )
            scores.append(surprise - length * log(n_samples))
    taken = Footprints(values)
    best = (found[index] for index in np.argsort(-np.array(scores), kind="stable"))
    distinct = (chain for chain in best if taken.add_if_apart(*chain, DISTINCT_SEEDS))
    return [_as_seed(values, *chain, key) for chain in islice(distinct, _MOST_SEEDS)]


def _first_chains(
    shape: tuple[int, ...], key: Key, budget: int, random: np.random.Generator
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
    values: Sheet,
    chains: _Chains,
    key: Key,
    budget: int,
    random: np.random.Generator,
    workers: Workers,
) -> _Chains:
    """The most surprising chains of one more sample, as many as the budget can extend in turn."""
    n_samples = values.shape[1]
    binning = key.pattern.value, key.bin_width, key.n_bins, key.window
    most = 2 * _MOST_EXTENSIONS // n_samples
    gathered: list[_Extensions] = []

    def try_samples(part: slice) -> _Extensions:
        members = chains.genes, chains.starts[part], chains.ends[part]
        counts, bins, shares = fullest_windows(
            values.lines(), chains.samples[part], *members, binning
        )
        full = parents, added = np.nonzero(counts >= FEWEST_GENES)
        expected = shares[full] * chains.expected[part][parents]
        found = _Extensions(parents + part.start, added, bins[full], counts[full], expected)
        return found.most_surprising(most)

    def best_gathered() -> _Extensions:
        return _Extensions(*map(np.concatenate, zip(*gathered, strict=True))).most_surprising(most)

    def gather(found: _Extensions) -> None:
        gathered.append(found)
        if sum(len(part.parents) for part in gathered[1:]) > most // 2:
            gathered[:] = [best_gathered()]

    cells_per_extension = np.mean(chains.ends - chains.starts) + key.n_bins
    per_task = min(int(_CELLS_PER_TASK / cells_per_extension), _EXTENSIONS_PER_TASK)
    workers.feed(try_samples, row_slices(len(chains.samples), n_samples, per_task), gather)
    best = best_gathered()
    best = best.take(np.argsort(-_surprise(best.counts, best.expected), kind="stable"))
    # The same samples are reached in several orders; a sum of random codes identifies them.
    codes = random.integers(1 << 56, size=int(n_samples))
    identities = codes[chains.samples].sum(axis=1)[best.parents] + codes[best.added]
    distinct = np.sort(np.unique(identities, return_index=True)[1])
    affordable = np.cumsum(best.counts[distinct] + key.n_bins) * n_samples <= budget
    best = best.take(distinct[affordable][: _MOST_EXTENSIONS // n_samples])
    samples = np.column_stack([chains.samples[best.parents], best.added])
    members = chains.genes, chains.starts[best.parents], chains.ends[best.parents]
    ends = np.cumsum(best.counts, dtype=np.int64)
    genes = genes_in_windows(values.lines(), samples, *members, binning, best.bins, ends)
    return _Chains(samples, genes, ends - best.counts, ends, best.expected)


def _surprise(counts: Integers | Integers32, expected: Floats) -> Floats:
    """Minus the log of a Poisson tail, roughly; 0 if there are fewer than expected."""
    ratio = np.maximum(counts / expected, 1)
    return np.asarray(expected * (ratio * np.log(ratio) - ratio + 1))


def _as_seed(values: Sheet, genes: Integers, samples: Integers, key: Key) -> Seed:
    falls = np.concatenate([z[:, samples[1]] < z[:, samples[0]] for _, z in values.blocks(genes)])
    reversed_ = (falls ^ (falls.mean() > 0.5)) & (key.pattern != Pattern.ADDITIVE)
    return Seed(genes, reversed_, np.sort(samples))
