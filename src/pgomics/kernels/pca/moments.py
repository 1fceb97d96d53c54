"""The moments of a matrix that is not the stored one, such as one whose gaps were filled."""

from functools import reduce

import numpy as np

from pgomics.kernels.arrays import Block, Floats
from pgomics.kernels.portable import portable
from pgomics.kernels.rows import Rows, by_row
from pgomics.kernels.summary import Moments, row_moments


def gene_moments(rows: Rows) -> Moments:
    n, *others = _stacked_by_gene(rows)
    return Moments(n.astype(np.int64), *others)


@by_row
def _stacked_by_gene(rows: Rows) -> Floats:
    stacked = np.empty((len(Moments._fields), rows.shape[0]))

    def measure(block: Block) -> None:
        stacked[:, block.rows] = row_moments(block.values)

    rows.each(measure)
    return stacked


def sample_moments(rows: Rows) -> Moments:
    return reduce(Moments.merge, map(Moments._make, rows.on_each_part(_by_sample)))


@portable
def _by_sample(rows: Rows) -> Moments:
    total = Moments.of_constant(np.nan, 0, rows.shape[1])

    def add(part: Moments) -> None:
        nonlocal total
        total = total.merge(part)

    rows.feed(lambda block: row_moments(block.values.T), add)
    return total
