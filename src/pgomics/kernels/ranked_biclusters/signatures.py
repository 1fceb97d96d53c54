"""Seeds from a truncated power iteration: genes and samples that single each other out.

A bicluster of almost any pattern is close to a sparse matrix of rank one. The iteration finds such
matrices from many starts, at a ladder of sizes, and needs no guess at the pattern or the noise.
"""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
from numpy.typing import NDArray

from pgomics.kernels.arrays import Floats32, Integers
from pgomics.kernels.jit import kernel, subroutine
from pgomics.kernels.ranked_biclusters.background import row_blocks
from pgomics.kernels.ranked_biclusters.candidates import Footprints, Limits, Seed
from pgomics.kernels.ranked_biclusters.picking import pick_largest, same_positions
from pgomics.kernels.workers import Workers

# One byte a cell, since the iteration is bound by memory. Saturating also tames outliers.
Features = NDArray[np.int8]
_STEPS_PER_SD = 32
_MOST_ITERATIONS = 12
_CELLS_PER_TASK = 1 << 24


def as_features(
    scores: Floats32, workers: Workers, transform: Callable[[Floats32], Floats32] = np.asarray
) -> Features:
    """Standard scores as bytes; a missing one is 0."""
    features = np.empty(scores.shape, np.int8)

    def convert(rows: slice) -> None:
        block = np.nan_to_num(transform(scores[rows])) * _STEPS_PER_SD
        features[rows] = np.clip(np.rint(block), -127, 127)

    workers.map(convert, row_blocks(*scores.shape))
    return features


def signature_seeds(
    features: Features,
    limits: Limits,
    n_starts: int,
    n_seeds: int,
    random: np.random.Generator,
    workers: Workers,
) -> list[Seed]:
    """Up to `n_seeds` distinct seeds: the strongest of each size, then the next, and so on."""
    by_sample = np.ascontiguousarray(features.T)
    sizes = list(
        product(
            _ladder(max(limits.min_genes, 16), features.shape[0] // 8, 3),
            _ladder(max(limits.min_samples, 6), features.shape[1] // 4, 2),
        )
    )
    sizes = [(min(n, features.shape[0]), min(m, features.shape[1])) for n, m in sizes]
    starts = [
        (size, int(random.integers(features.shape[turn % 2])), turn % 2 == 1)
        for turn in range(-(-n_starts // len(sizes)))
        for size in sizes
    ]
    found: dict[tuple[int, int], list[tuple[float, Seed]]] = {size: [] for size in sizes}

    def converge(batch: slice) -> list[tuple[float, Seed]]:
        results = (
            _converge(features, by_sample, *size, start, is_sample, limits.anticorrelated)
            for size, start, is_sample in starts[batch]
        )
        return [(strength, Seed(g, weights < 0, s)) for strength, g, weights, s in results]

    step = max(1, min(64, _CELLS_PER_TASK // features.size))
    batches = workers.map(converge, (slice(at, at + step) for at in range(0, len(starts), step)))
    for (size, _, _), result in zip(starts, (r for batch in batches for r in batch), strict=True):
        found[size].append(result)
    queues = [_distinct(results, features.shape) for results in found.values()]
    seeds: list[Seed] = []
    while len(seeds) < n_seeds and (turn := [s for q in queues if (s := next(q, None))]):
        seeds += turn
    return seeds[:n_seeds]


def _ladder(smallest: int, largest: int, factor: int) -> list[int]:
    rungs = [smallest]
    while rungs[-1] * factor <= largest and len(rungs) < 4:
        rungs.append(rungs[-1] * factor)
    return rungs


def _distinct(results: list[tuple[float, Seed]], shape: tuple[int, int]) -> Iterator[Seed]:
    taken = Footprints(shape)
    for strength, seed in sorted(results, key=lambda result: -result[0]):
        if strength > 0 and taken.largest_overlap(seed.genes, seed.samples) < 0.15:
            taken.add(seed.genes, seed.samples)
            yield seed


@subroutine(fastmath={"contract"})
def _project(
    rows: Features, chosen: Integers, weights: Floats32, keep: int, signed: bool
) -> tuple[Integers, Floats32, float]:
    """The columns with the largest weighted sums over the chosen rows: unit weights and norm."""
    sums = np.zeros(rows.shape[1], np.float32)
    for index in range(len(chosen)):
        row, weight = rows[chosen[index]], weights[index]
        for column in range(len(sums)):
            sums[column] += weight * np.float32(row[column])
    sizes = np.empty(len(sums), np.float32)
    for column in range(len(sums)):
        sizes[column] = abs(sums[column]) if signed else sums[column]
    kept = pick_largest(sizes, keep)
    norm = 0.0
    for column in kept:
        norm += sums[column] ** 2
    norm = np.sqrt(norm)
    unit = np.empty(len(kept), np.float32)
    for index in range(len(kept)):
        unit[index] = sums[kept[index]] / max(norm, 1e-9)
    return kept, unit, norm


@kernel("(i1[:,::1], i1[:,::1], i8, i8, i8, b1, b1)")
def _converge(
    features: Features,
    by_sample: Features,
    n_genes: int,
    n_samples: int,
    start: int,
    start_is_sample: bool,
    anticorrelated: bool,
) -> tuple[float, Integers, Floats32, Integers]:
    """From one gene or sample to a fixed point: its singular value, genes, weights and samples."""
    genes, gene_weights = np.empty(1, np.int64), np.empty(1, np.float32)
    genes[0], gene_weights[0] = start, 1
    if start_is_sample:
        genes, gene_weights, _ = _project(by_sample, genes, gene_weights, n_genes, anticorrelated)
    samples, strength = genes[:0], 0.0
    for _ in range(_MOST_ITERATIONS):
        before = samples
        samples, weights, _ = _project(features, genes, gene_weights, n_samples, n_samples > 0)
        genes, gene_weights, strength = _project(
            by_sample, samples, weights, n_genes, anticorrelated
        )
        if same_positions(before, samples):
            break
    return strength, genes, gene_weights, samples
