"""Algorithm 1 and its variants: puts every cell of a matrix into its level."""

from typing import NamedTuple

import numpy as np

from pgomics.kernels.arrays import Block, Integers, Mask
from pgomics.kernels.portable import portable
from pgomics.kernels.quantization.fitting import Values
from pgomics.kernels.quantization.grid import Grid
from pgomics.kernels.quantization.rules import MISSING, Levels
from pgomics.kernels.quantization.tallies import Tally, tally_blocks, too_many_levels
from pgomics.kernels.rows import Rows
from pgomics.kernels.sheets import Sheet, Storage


class Quantized(NamedTuple):
    """`cells` is genes × samples, and has each one's place in `levels`, or MISSING."""

    levels: Levels
    cells: Sheet


class _Tallied(NamedTuple):
    """Each cell has an index into `occupied`, whose true places are the levels of `tally`."""

    rows: slice
    tally: Tally
    occupied: Mask
    indexes: Integers


def quantize(values: Values, grid: Grid, storage: Storage) -> Quantized:
    """Levels take their places as they are met, so that one pass is enough."""
    cells = Sheet(storage, values.rows.shape, np.int32)
    met, places, n_cells = (np.empty(0, np.int64) for _ in range(3))  # By ascending level.

    def keep(tallied: _Tallied) -> None:
        nonlocal met, places, n_cells
        rows, (levels, counts), occupied, indexes = tallied
        at = met.searchsorted(levels)
        new = at == met.searchsorted(levels, "right")
        if new.any():
            places = np.insert(places, at[new], len(met) + np.arange(new.sum()))
            met, n_cells = np.insert(met, at[new], levels[new]), np.insert(n_cells, at[new], 0)
            at = met.searchsorted(levels)
        if len(met) > values.most_levels:
            raise too_many_levels(values.most_levels)
        n_cells[at] += counts
        place_of = np.full(len(occupied), MISSING, np.int32)
        place_of[occupied] = places[at]
        cells[rows] = place_of.take(indexes)

    values.rows.feed(lambda block: _tallied(grid, block), keep)
    order = np.argsort(places)
    return Quantized(grid.described(met[order], n_cells[order]), cells)


def count_levels(values: Values, grid: Grid) -> Levels:
    """The same levels without their cells. Shards count their own."""
    parts = values.rows.on_each_part(_count_levels, grid, values.most_levels)
    return grid.described(*Tally.join(parts, values.most_levels))


@portable
def _count_levels(rows: Rows, grid: Grid, most: int) -> Tally:
    return tally_blocks(rows, lambda block: _tallied(grid, block).tally, most)


def _tallied(grid: Grid, block: Block) -> _Tallied:
    indexes = grid.levels(block.values)
    least, most = min(int(indexes.min()), 0), int(indexes.max())
    if most - least > indexes.size:
        levels, indexes = np.unique(indexes, return_inverse=True)
    else:
        levels, indexes = np.arange(least, most + 1), indexes - least if least else indexes
    counts = np.bincount(indexes.ravel())
    occupied = (counts > 0) & (levels != 0)
    tally = Tally(levels[occupied], counts[occupied])
    return _Tallied(block.rows, tally, occupied, indexes.reshape(block.values.shape))
