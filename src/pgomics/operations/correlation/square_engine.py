"""All pairs of samples from one pass over the genes, where their sums fit in memory.

Panels of samples would be read and scored again and again, or fetched from the shards.
"""

from collections.abc import Iterator

import numpy as np

from pgomics.kernels.arrays import Floats
from pgomics.kernels.correlation.by_sample import correlate_columns
from pgomics.kernels.correlation.methods import Method
from pgomics.kernels.correlation.profiles import score
from pgomics.kernels.correlation.sweep import Pairs
from pgomics.kernels.rows import Rows
from pgomics.operations.correlation.comparison import Comparison, Selection
from pgomics.operations.correlation.listing import ListingEngine
from pgomics.operations.correlation.sample_copy import SampleCopy
from pgomics.operations.database import Database

# The sums of a pair of samples, for each block on its way and each shard.
_BYTES_PER_SUM = 160


class SquareEngine(ListingEngine):
    """The results of all pairs, already computed."""

    def __init__(self, db: Database, comparison: Comparison, results: Floats) -> None:
        super().__init__(db, "blas", comparison)
        self._results = results

    def _pairs(self, min_abs_r: float) -> Iterator[Pairs]:
        a, b = np.triu_indices(self._comparison.left.size, 1)
        yield Pairs(a, b, np.ascontiguousarray(self._results[:, a, b]))


def square_engine(db: Database, comparison: Comparison, method: Method) -> SquareEngine | None:
    """None where panels do as well, or where pairs have to be scored one by one."""
    left = comparison.left
    if left.axis == "genes" or comparison.right or (method.by_order and comparison.has_missing):
        return None
    rows = left.rows
    one_panel = left.fits_in_memory and (method.by_order or not rows.shards)
    if one_panel or not sums_fit(left):
        return None
    if method.by_order:
        # Scores are deviations already, and cannot cancel.
        rows, means, varying = _scored(left, method), np.zeros(left.size), np.zeros(left.size, bool)
    else:
        statistics = left.matrix.statistics("samples")
        means = np.nan_to_num(statistics.mean[left.samples])
        varying = statistics.sd[left.samples] > 0
    results = correlate_columns(
        rows, means, varying, method.name, has_missing=comparison.has_missing
    )
    return None if results is None else SquareEngine(db, comparison, results)


def sums_fit(selection: Selection) -> bool:
    db = selection.matrix.db
    copies = db.workers.threads + len(selection.matrix.shards or ())
    return copies * _BYTES_PER_SUM * selection.size**2 <= db.memory_limit


def _scored(selection: Selection, method: Method) -> Rows:
    """Each sample's ranks or biweights, which take all its genes at once."""
    db, size = selection.matrix.db, selection.size
    height = min(selection.most_in_memory() // 2, max(db.workers.threads, 2**21 // selection.width))
    copy = SampleCopy(selection)
    for start in range(0, size, height):
        samples = slice(start, min(start + height, size))
        copy.write(samples, score(copy.read(samples), method, db.workers).scores)
        db.progress("scoring samples", samples.stop, size)
    return copy.rows
