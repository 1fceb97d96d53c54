"""Seeds for correlated genes, where the few strongest patterns would draw every other start."""

from collections.abc import Callable
from functools import partial

import numpy as np

from pgomics.kernels.arrays import Floats32, Integers
from pgomics.kernels.ranked_biclusters.candidates import Seed
from pgomics.kernels.sheets import Sheet, row_slices
from pgomics.kernels.workers import Workers

_SAMPLED_CELLS = 1 << 21
_POWER_ITERATIONS = 8
_CELLS_PER_PANEL, _TALLEST_PANEL, _STARTS_PER_TASK = 1 << 19, 4096, 64
# A gene's nearest partners are compared with the one that is so many times further down its list.
_FURTHER = 10
_MOST_SHARED = 0.3
_FEWEST_SAMPLES = 16


def partner_seeds(
    z: Sheet, starts: Integers, height: int, n_seeds: int, workers: Workers
) -> list[Seed]:
    """Some of `starts` with their most correlated genes, where those stand out most."""
    height = min(height, len(z))
    partners, distances = _nearest(z, starts, min(_FURTHER * height, len(z)), workers)
    gaps = distances[:, -1] - distances[:, :height].mean(axis=1)
    taken = np.zeros(len(z), np.bool_)
    seeds: list[Seed] = []
    for genes in np.sort(partners[np.argsort(-gaps, kind="stable"), :height]):
        if len(seeds) < n_seeds and taken[genes].mean() <= _MOST_SHARED:
            taken[genes] = True
            extreme = np.argsort(-np.abs(np.nansum(z.take(genes), axis=0)), kind="stable")
            samples = np.sort(extreme[: max(len(extreme) // 4, _FEWEST_SAMPLES)])
            seeds.append(Seed(genes, np.zeros(height, np.bool_), samples))
    return seeds


def _nearest(z: Sheet, starts: Integers, count: int, workers: Workers) -> tuple[Integers, Floats32]:
    """For each start its nearest genes, in order, and minus their products with it."""
    partners = np.zeros((len(starts), count), np.int64)
    distances = np.full(partners.shape, np.inf, np.float32)

    def meet(first: int, panel: Floats32, some: slice) -> None:
        known = np.hstack([distances[some], -(_filled(z.take(starts[some])) @ panel.T)])
        near = np.argpartition(known, count - 1)[:, :count]
        before = np.take_along_axis(partners[some], np.minimum(near, count - 1), axis=1)
        partners[some] = np.where(near < count, before, near - count + first)
        distances[some] = np.take_along_axis(known, near, axis=1)

    for genes in row_slices(
        len(z), max(z.shape[1], _CELLS_PER_PANEL // _TALLEST_PANEL), _CELLS_PER_PANEL
    ):
        task = partial(meet, genes.start, _filled(z[genes]))
        workers.map(task, row_slices(len(starts), 1, _STARTS_PER_TASK))
    order = np.lexsort((partners, distances))
    return np.take_along_axis(partners, order, axis=1), np.take_along_axis(distances, order, axis=1)


def without_leading_components(
    z: Sheet, count: int, random: np.random.Generator
) -> Callable[[Floats32], Floats32]:
    """A function that gives what the first components leave of some genes, at unit variance."""
    rows = z.take(random.permutation(len(z))[: _SAMPLED_CELLS // z.shape[1]])
    rows[np.isnan(rows)] = 0
    basis = random.standard_normal((z.shape[1], min(count, min(rows.shape) // 3)), np.float32)
    for _ in range(_POWER_ITERATIONS):
        basis = np.linalg.qr(rows.T @ (rows @ basis))[0]

    def remainder(block: Floats32) -> Floats32:
        return block - _filled(block) @ basis @ basis.T

    squares = sum(float(np.square(remainder(rows[part])).sum()) for part in row_slices(*rows.shape))
    spread = max((squares / rows.size) ** 0.5, 1e-3)
    return lambda block: remainder(block) / spread


def _filled(scores: Floats32) -> Floats32:
    return np.where(np.isnan(scores), np.float32(0), scores)
