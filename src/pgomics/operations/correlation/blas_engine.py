"""The default engine: tiles of matrix products, within the memory limit."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from pgomics.kernels.correlation.measures import Measure
from pgomics.kernels.correlation.sweep import BYTES_PER_CELL, Criteria, Measured, Pairs, Sweep
from pgomics.operations.correlation.comparison import Comparison
from pgomics.operations.correlation.filters import progress_of
from pgomics.operations.database import Database

Result = TypeVar("Result")

_BYTES_PER_VARIABLE = 64
_LEAST_MEMORY = 1 << 20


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
