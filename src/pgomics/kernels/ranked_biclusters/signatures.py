"""Seeds from a truncated power iteration: genes and samples that single each other out.

A bicluster of almost any pattern is close to a sparse matrix of rank one. The iteration finds such
matrices from many starts, at a ladder of sizes, and needs no guess at the pattern or the noise.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np

from pgomics.kernels.arrays import Floats32, Integers
from pgomics.kernels.jit import kernel, line, line_length, lines_of, subroutine
from pgomics.kernels.ranked_biclusters.candidates import DISTINCT_SEEDS, Limits, Seed
from pgomics.kernels.ranked_biclusters.footprints import Footprints
from pgomics.kernels.ranked_biclusters.picking import pick_largest, same_positions
from pgomics.kernels.sheets import Lines, Sheet
from pgomics.kernels.workers import Workers

# One byte a cell, since the iteration is bound by memory. Saturating also tames outliers.
FEATURE = np.int8
_STEPS_PER_SD = 32
_MOST_ITERATIONS = 12
_CELLS_PER_TASK = 1 << 24


def as_features(scores: Floats32) -> Floats32:
    """Standard scores as the values of a sheet of FEATURE; a missing one is 0."""
    steps = np.clip(np.rint(scores * _STEPS_PER_SD), -127, 127)
    steps[np.isnan(steps)] = 0
    return steps


def signature_seeds(
    features: Sheet,
    limits: Limits,
    n_starts: int,
    n_seeds: int,
    random: np.random.Generator,
    workers: Workers,
) -> list[Seed]:
    """Up to `n_seeds` distinct seeds: the strongest of each size, then the next, and so on."""
    by_sample = features.transposed(workers.check)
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
        lines = features.lines(), by_sample.lines()
        results = (
            _converge(*lines, *size, start, is_sample, limits.anticorrelated)
            for size, start, is_sample in starts[batch]
        )
        return [(strength, Seed(g, weights < 0, s)) for strength, g, weights, s in results]

    step = max(1, min(64, _CELLS_PER_TASK // (len(features) * len(by_sample))))
    batches = workers.map(converge, (slice(at, at + step) for at in range(0, len(starts), step)))
    for (size, _, _), result in zip(starts, (r for batch in batches for r in batch), strict=True):
        found[size].append(result)
    queues = [_distinct(results, Footprints(features)) for results in found.values()]
    seeds: list[Seed] = []
    while len(seeds) < n_seeds and (turn := [s for q in queues if (s := next(q, None))]):
        seeds += turn
    return seeds[:n_seeds]


def _ladder(smallest: int, largest: int, factor: int) -> list[int]:
    rungs = [smallest]
    while rungs[-1] * factor <= largest and len(rungs) < 4:
        rungs.append(rungs[-1] * factor)
    return rungs


def _distinct(results: list[tuple[float, Seed]], taken: Footprints) -> Iterator[Seed]:
    for strength, seed in sorted(results, key=lambda result: -result[0]):
        if strength > 0 and taken.add_if_apart(seed.genes, seed.samples, DISTINCT_SEEDS):
            yield seed


@subroutine(fastmath={"contract"})
def _project(
    rows: Lines, chosen: Integers, weights: Floats32, keep: int, signed: bool
) -> tuple[Integers, Floats32, float]:
    """The columns with the largest weighted sums over the chosen rows: unit weights and norm."""
    sums = np.zeros(line_length(rows), np.float32)
    for index in range(len(chosen)):
        row, weight = line(rows, chosen[index]), weights[index]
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


@kernel(f"({lines_of('i1')}, {lines_of('i1')}, i8, i8, i8, b1, b1)")
def _converge(
    features: Lines,
    by_sample: Lines,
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
