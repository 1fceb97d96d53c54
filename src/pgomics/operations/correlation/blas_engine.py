"""The default engine: tiles of matrix products, within the memory limit."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from pgomics.kernels.arrays import Floats
from pgomics.kernels.correlation.by_sample import correlate_columns
from pgomics.kernels.correlation.measures import Correlation, Measure
from pgomics.kernels.correlation.methods import Method
from pgomics.kernels.correlation.sweep import BYTES_PER_CELL, Criteria, Measured, Pairs, Sweep
from pgomics.operations.correlation.comparison import Comparison
from pgomics.operations.correlation.filters import Engine, progress_of
from pgomics.operations.correlation.listing import ListingEngine
from pgomics.operations.database import Database

Result = TypeVar("Result")

_BYTES_PER_VARIABLE = 64
_LEAST_MEMORY = 1 << 20
_MOST_PARTNERS_PER_GENE = 4
# The sums of a pair of samples, for each block on its way and each shard.
_BYTES_PER_SUM = 160


def blas_engine(
    db: Database, comparison: Comparison, measure: Correlation, *, nested: bool
) -> Engine:
    left = comparison.left
    if comparison.n_pairs and (square := _samples_in_one_pass(db, comparison, measure.method)):
        return square
    here = BlasEngine(plan_sweep(db, comparison, measure, nested=nested))
    # For a few genes, sending every partner to every shard would cost more than the tiles.
    many = left.size * _MOST_PARTNERS_PER_GENE >= comparison.partners.size
    if comparison.n_pairs and left.axis == "genes" and many and left.rows.shards:
        from pgomics.operations.correlation.shard_engine import ShardEngine

        return ShardEngine(db, comparison, measure, here)
    return here


def plan_sweep(
    db: Database, comparison: Comparison, measure: Measured, *, nested: bool = False
) -> Sweep[Measured]:
    """Three quarters of the memory go to panels: one if it holds all, else two at a time.

    With `nested`, a second pass may start in the middle of the first, and needs panels too.
    """
    left, right = comparison.left, comparison.right
    row_bytes = BYTES_PER_CELL * left.width + _BYTES_PER_VARIABLE
    db.require_memory(max(_LEAST_MEMORY, 6 * row_bytes), f"correlating {left.axis}")
    rows = db.memory_limit * 3 // 4 // row_bytes
    if left.size + (right.size if right else 0) > rows:
        rows //= 4 if nested else 2
    return Sweep(
        measure,
        left.variables,
        right.variables if right else None,
        comparison.twins,
        panel_height=rows,
        spare_bytes=db.memory_limit // 4,
        workers=db.workers,
        advance=progress_of(db, comparison),
    )


class BlasEngine(NamedTuple):
    sweep: Sweep[Measure]

    def tests(self, finish: Callable[[Pairs], Result]) -> Iterable[Result]:
        return self.sweep.all_pairs(finish, wide=False)

    def listing(self, criteria: Criteria, finish: Callable[[Pairs], Result]) -> Iterable[Result]:
        if criteria.min_strength == 0:
            return self.sweep.all_pairs(lambda pairs: finish(criteria.select(pairs)), wide=True)
        from pgomics.kernels.correlation.search import strong_pairs

        return map(finish, strong_pairs(self.sweep, criteria))

    def top(self, criteria: Criteria, k: int) -> Iterable[Pairs]:
        from pgomics.kernels.correlation.search import top_partners

        return top_partners(self.sweep, criteria, k)


class _Square(ListingEngine):
    """The results of all pairs, already computed."""

    def __init__(self, db: Database, comparison: Comparison, results: Floats) -> None:
        super().__init__(db, "blas", comparison)
        self._results = results

    def _pairs(self, min_abs_r: float) -> Iterator[Pairs]:
        a, b = np.triu_indices(self._comparison.left.size, 1)
        yield Pairs(a, b, np.ascontiguousarray(self._results[:, a, b]))


def _samples_in_one_pass(db: Database, comparison: Comparison, method: Method) -> _Square | None:
    """Panels of samples would have to be read again and again, or fetched from the shards."""
    left = comparison.left
    if left.axis == "genes" or comparison.right or method.by_order:
        return None
    rows = left.rows
    copies = db.workers.threads + (len(rows.shards.parts) if rows.shards else 0)
    one_panel = not rows.shards and BYTES_PER_CELL * left.size * left.width <= db.memory_limit // 2
    if one_panel or copies * _BYTES_PER_SUM * left.size**2 > db.memory_limit:
        return None
    statistics = left.matrix.statistics("samples")
    means, varying = np.nan_to_num(statistics.mean[left.samples]), statistics.sd[left.samples] > 0
    results = correlate_columns(
        rows, means, varying, method.name, has_missing=comparison.has_missing
    )
    return None if results is None else _Square(db, comparison, results)
