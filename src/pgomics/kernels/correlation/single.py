"""One variable against all: a gene's neighbours, or genes against a trait."""

from collections.abc import Iterable

import numpy as np

from pgomics.kernels.arrays import Block, Floats
from pgomics.kernels.correlation.coefficients import correlate_tile
from pgomics.kernels.correlation.methods import Method
from pgomics.kernels.correlation.profiles import score
from pgomics.kernels.correlation.sweep import Criteria, Pairs
from pgomics.kernels.workers import Workers


def correlate_with(
    query: Floats, blocks: Iterable[Block], method: Method, workers: Workers
) -> Pairs:
    """Each row `b` of the blocks with `query`. `method.robust` applies to the query alone."""
    observed = np.flatnonzero(~np.isnan(query))
    profile = score(query[None, observed], method)
    row_method = method._replace(robust=True)

    def task(block: Block) -> Floats:
        values = block.values if len(observed) == len(query) else block.values.take(observed, 1)
        return correlate_tile(score(values, row_method), profile)[:, :, 0]

    results = np.concatenate(workers.map(task, blocks), axis=1)
    rows = np.arange(results.shape[1])
    return Pairs(np.zeros_like(rows), rows, results)


def strongest(pairs: Pairs, criteria: Criteria, k: int) -> Pairs:
    """The k strongest that meet the criteria, in order; of equals, the earlier."""
    pairs = criteria.select(pairs, defined=True)
    weakness = -criteria.strength(pairs)
    contenders = np.arange(len(weakness))
    if k < len(weakness):
        contenders = np.flatnonzero(weakness <= np.partition(weakness, k - 1)[k - 1])
    return pairs.take(contenders[np.argsort(weakness[contenders], kind="stable")[:k]])
