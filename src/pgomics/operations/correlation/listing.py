"""Filters and ranks the pairs of an engine that can only list them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from pgomics.kernels.correlation.sweep import Criteria, Pairs
from pgomics.operations.correlation.comparison import Comparison
from pgomics.operations.database import Database

Result = TypeVar("Result")

_BYTES_PER_PAIR = 40


class ListingEngine(ABC):
    def __init__(self, db: Database, name: str, comparison: Comparison) -> None:
        self._db, self._name, self._comparison = db, name, comparison
        self._kept: list[Pairs] | None = None

    @abstractmethod
    def _pairs(self, min_abs_r: float) -> Iterator[Pairs]:
        """Each pair once. Those below `min_abs_r` may be left out."""

    def tests(self, finish: Callable[[Pairs], Result]) -> Iterable[Result]:
        """The pairs are kept, since listing them again would take as long again."""
        if self._kept is None:
            self._db.require_memory(
                _BYTES_PER_PAIR * self._comparison.n_pairs,
                f'max_fdr on engine "{self._name}"',
                "Engine 'blas' needs less.",
            )
            self._kept = list(self._pairs(0.0))
        return map(finish, self._kept)

    def listing(self, criteria: Criteria, finish: Callable[[Pairs], Result]) -> Iterable[Result]:
        batches = self._kept or self._pairs(criteria.min_strength)
        return (finish(criteria.select(pairs)) for pairs in batches)

    def top(self, criteria: Criteria, k: int) -> Iterable[Pairs]:
        from pgomics.kernels.correlation.search import Leaders

        size = self._comparison.left.size
        self._db.require_memory(4 * _BYTES_PER_PAIR * size * k, f'top_k on engine "{self._name}"')
        leaders = Leaders(criteria, size, k)
        for pairs in self.listing(criteria, lambda pairs: criteria.select(pairs, defined=True)):
            mirror = [pairs._replace(a=pairs.b, b=pairs.a)] * (self._comparison.right is None)
            leaders.admit(pairs, *mirror)
        return leaders.kept
