"""Seeds for correlated genes, where the few strongest patterns would draw every other start."""

from collections.abc import Callable

import numpy as np

from pgomics.kernels.arrays import Floats32, Integers
from pgomics.kernels.ranked_biclusters.candidates import Seed
from pgomics.kernels.workers import Workers

_SAMPLED_CELLS = 1 << 21
_POWER_ITERATIONS = 8
_CELLS_PER_TASK = 1 << 20
# A gene's nearest partners are compared with the one that is so many times further down its list.
_FURTHER = 10
_MOST_SHARED = 0.3
_FEWEST_SAMPLES = 16


def partner_seeds(
    z: Floats32, starts: Integers, height: int, n_seeds: int, workers: Workers
) -> list[Seed]:
    """Some of `starts` with their most correlated genes, where those stand out most."""
    rows = np.where(np.isnan(z), np.float32(0), z)
    height, far = min(height, len(rows)), min(_FURTHER * height, len(rows))

    def nearest(some: Integers) -> list[tuple[float, Integers]]:
        lists = []
        for distances in -(rows[some] @ rows.T):
            near = np.argpartition(distances, far - 1)[:far]
            near = near[np.argsort(distances[near], kind="stable")]
            gap = distances[near[-1]] - distances[near[:height]].mean()
            lists.append((gap, np.sort(near[:height])))
        return lists

    step = min(max(_CELLS_PER_TASK // len(rows), 1), 32)
    batches = workers.map(nearest, (starts[at : at + step] for at in range(0, len(starts), step)))
    taken = np.zeros(len(rows), np.bool_)
    seeds: list[Seed] = []
    for _, genes in sorted((one for batch in batches for one in batch), key=lambda one: -one[0]):
        if len(seeds) < n_seeds and taken[genes].mean() <= _MOST_SHARED:
            taken[genes] = True
            extreme = np.argsort(-np.abs(rows[genes].sum(axis=0)), kind="stable")
            samples = np.sort(extreme[: max(len(extreme) // 4, _FEWEST_SAMPLES)])
            seeds.append(Seed(genes, np.zeros(height, np.bool_), samples))
    return seeds


def without_leading_components(
    z: Floats32, count: int, random: np.random.Generator
) -> Callable[[Floats32], Floats32]:
    """A function that gives what the first components leave of some genes, at unit variance."""
    rows = np.nan_to_num(z[random.permutation(len(z))[: _SAMPLED_CELLS // z.shape[1]]])
    basis = random.standard_normal((z.shape[1], min(count, min(rows.shape) // 3)), np.float32)
    for _ in range(_POWER_ITERATIONS):
        basis = np.linalg.qr(rows.T @ (rows @ basis))[0]
    spread = max(float((rows - rows @ basis @ basis.T).std()), 1e-3)
    return lambda block: (block - np.nan_to_num(block) @ basis @ basis.T) / spread
