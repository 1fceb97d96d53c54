"""Shuffles each gene across the samples: the null model of Horn's parallel analysis."""

import numpy as np

from pgomics.kernels.arrays import Block, Floats
from pgomics.kernels.jit import kernel, subroutine


def shuffled(block: Block, key: int) -> Floats:
    """A gene's order depends on `key` and its row alone, so it is the same in every pass."""
    values = np.array(block.values, order="C")
    _shuffle_rows(values, block.start, key)
    return values


@subroutine()
def _mix(state: np.uint64) -> np.uint64:
    """The output function of SplitMix64."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@kernel("void(f8[:, ::1], i8, i8)")
def _shuffle_rows(values: Floats, start: int, key: int) -> None:
    half = np.uint64(32)
    for i in range(len(values)):
        row, state = values[i], _mix(_mix(np.uint64(key)) + np.uint64(start + i))
        for j in range(len(row) - 1, 0, -1):
            state += np.uint64(0x9E3779B97F4A7C15)
            other = ((_mix(state) >> half) * np.uint64(j + 1)) >> half
            row[j], row[other] = row[other], row[j]
