"""One variable against all: a gene's neighbours, or genes against a trait."""

import numpy as np

from pgomics.kernels.arrays import Block, Floats
from pgomics.kernels.correlation.coefficients import correlate_tile
from pgomics.kernels.correlation.methods import Method
from pgomics.kernels.correlation.profiles import score
from pgomics.kernels.correlation.sweep import Criteria, Pairs
from pgomics.kernels.rows import Rows, by_row


def correlate_with(rows: Rows, query: Floats, method: Method) -> Pairs:
    """Each row `b` with `query`. `method.robust` applies to the query alone."""
    observed = np.flatnonzero(~np.isnan(query))
    results = _correlate_with(rows.columns(observed), query[observed], method)
    every = np.arange(results.shape[1])
    return Pairs(np.zeros_like(every), every, results)


@by_row
def _correlate_with(rows: Rows, query: Floats, method: Method) -> Floats:
    profile = score(query.reshape(1, rows.shape[1]), method)
    row_method = method._replace(robust=True)
    results = np.empty((3, rows.shape[0]))

    def task(block: Block) -> None:
        results[:, block.rows] = correlate_tile(score(block.values, row_method), profile)[:, :, 0]

    rows.each(task)
    return results


def strongest(pairs: Pairs, criteria: Criteria, k: int) -> Pairs:
    """The k strongest that meet the criteria, in order; of equals, the earlier."""
    pairs = criteria.select(pairs, defined=True)
    weakness = -criteria.strength(pairs)
    contenders = np.arange(len(weakness))
    if k < len(weakness):
        contenders = np.flatnonzero(weakness <= np.partition(weakness, k - 1)[k - 1])
    return pairs.take(contenders[np.argsort(weakness[contenders], kind="stable")[:k]])
