"""The default engine: tiles of matrix products, within the memory limit."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from pgomics.kernels.correlation.measures import Correlation, Measure
from pgomics.kernels.correlation.sweep import (
    Criteria,
    Measured,
    Pairs,
    Sweep,
    Variables,
)
from pgomics.operations.correlation.comparison import Comparison, Selection
from pgomics.operations.correlation.filters import Engine, progress_of
from pgomics.operations.correlation.sample_copy import SampleCopy
from pgomics.operations.correlation.square_engine import square_engine
from pgomics.operations.database import Database

Result = TypeVar("Result")

_MOST_PARTNERS_PER_GENE = 4


def blas_engine(
    db: Database, comparison: Comparison, measure: Correlation, *, nested: bool
) -> Engine:
    left = comparison.left
    if comparison.n_pairs and (square := square_engine(db, comparison, measure.method)):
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
    rows = left.most_in_memory()
    if left.size + (right.size if right else 0) > rows:
        rows //= 4 if nested else 2

    def variables(side: Selection) -> Variables:
        if side.axis == "samples" and side.size > rows:
            return side.variables._replace(read=SampleCopy(side).read)
        return side.variables

    return Sweep(
        measure,
        variables(left),
        variables(right) if right else None,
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
