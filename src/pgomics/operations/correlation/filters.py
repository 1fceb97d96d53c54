"""Which pairs a call wants, whichever engine computes them."""

from collections.abc import Callable, Iterable, Iterator
from typing import Annotated, NamedTuple, Protocol, TypeVar

import numpy as np

from pgomics.errors import LimitExceeded
from pgomics.kernels.arrays import Floats
from pgomics.kernels.correlation.fdr import Discoveries
from pgomics.kernels.correlation.measures import Measure
from pgomics.kernels.correlation.sweep import Criteria, Pairs, Sign
from pgomics.operations.arguments import Range
from pgomics.operations.correlation.comparison import Comparison
from pgomics.operations.database import Database

Result = TypeVar("Result")
Tested = tuple[Pairs, Floats]

AtLeastZero = Annotated[int, Range(0)]
Threshold = Annotated[float, Range(0)]
Share = Annotated[float, Range(0, 1, above=True)]


class Engine(Protocol):
    """`finish` may run on another thread."""

    def tests(self, finish: Callable[[Pairs], Result]) -> Iterable[Result]:
        """`finish` of all pairs, batch by batch, as often as asked."""

    def listing(self, criteria: Criteria, finish: Callable[[Pairs], Result]) -> Iterable[Result]:
        """`finish` of the pairs that meet the criteria."""

    def top(self, criteria: Criteria, k: int) -> Iterable[Pairs]:
        """The k strongest partners of each left variable, among those that meet the criteria."""


class Filters(NamedTuple):
    """`threshold_name` is what the call names its least strength."""

    top_k: int | None
    threshold: float | None
    threshold_name: str
    sign: Sign
    min_n: int | None
    max_fdr: float | None
    max_pairs: int

    def check_size(self, comparison: Comparison) -> None:
        """Refuse at once a result that is known to be too long."""
        size = comparison.n_pairs
        if self.threshold or self.max_fdr:
            return
        if self.top_k is not None:
            most_partners = comparison.partners.size - (comparison.right is None)
            size = comparison.left.size * min(self.top_k, most_partners)
        if size > self.max_pairs:
            raise too_many_pairs(size, self.max_pairs, f"top_k or {self.threshold_name}")


def too_many_pairs(size: int, max_pairs: int, remedies: str) -> LimitExceeded:
    return LimitExceeded(
        f"the result would have {size:,} pairs",
        detail=f"max_pairs is {max_pairs:,}.",
        hint=f"Keep fewer with {remedies}, or pass max_pairs => {size}.",
    )


def default_min_n(min_n: int | None, n_samples: int) -> int:
    """A tiny overlap gives a large |r| by chance, so a ranking asks for half the samples."""
    return (n_samples + 1) // 2 if min_n is None else min_n


def wanted_pairs(
    db: Database,
    comparison: Comparison,
    measure: Measure,
    engine: Engine,
    filters: Filters,
    *,
    n_samples: int,
) -> Iterator[Tested]:
    """The pairs that pass the filters, with their p-values."""
    if comparison.n_pairs == 0:
        return
    criteria = Criteria(filters.threshold or 0.0, filters.sign, filters.min_n or 0)
    discoveries = _discoveries(db, comparison, measure, engine, filters)

    def test(pairs: Pairs) -> Tested:
        return pairs, measure.p_values(pairs.results)

    if filters.top_k is None:
        batches = engine.listing(criteria, test)
    else:
        criteria = criteria._replace(min_n=default_min_n(filters.min_n, n_samples))
        batches = map(test, engine.top(criteria, min(filters.top_k, comparison.partners.size)))
    count = 0
    for pairs, p in batches:
        if discoveries:
            kept = np.flatnonzero(discoveries.contain(p))
            pairs, p = pairs.take(kept), p[kept]
        count += len(p)
        if count > filters.max_pairs:
            raise LimitExceeded(
                f"more than {filters.max_pairs:,} of the {comparison.n_pairs:,} pairs pass",
                hint=f"Keep fewer with top_k or {filters.threshold_name}, or raise max_pairs.",
            )
        yield pairs, p


def _discoveries(
    db: Database, comparison: Comparison, measure: Measure, engine: Engine, filters: Filters
) -> Discoveries | None:
    if filters.max_fdr is None:
        return None
    tested = Criteria(min_n=filters.min_n or 0)

    def p_values(summarize: Callable[[Floats], Result]) -> Iterable[Result]:
        def finish(pairs: Pairs) -> Result:
            return summarize(measure.p_values(tested.select(comparison.once_each(pairs)).results))

        return engine.tests(finish)

    return Discoveries(
        p_values,
        filters.max_fdr,
        lambda n_bytes: db.require_memory(n_bytes, "sorting the p-values near max_fdr"),
    )


def progress_of(db: Database, comparison: Comparison) -> Callable[[int], None]:
    """Reports pairs as they are visited. A further pass over them starts the count again."""
    total, done = max(1, comparison.n_pairs), 0

    def advance(pairs: int) -> None:
        nonlocal done
        done = min(total, done % total + pairs)
        db.progress("Correlating", done, total)

    return advance
