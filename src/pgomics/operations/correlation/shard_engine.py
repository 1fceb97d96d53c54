"""Spreads the tiles of a search for strong pairs over the shards that hold the left genes."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np

from pgomics.kernels.correlation.measures import Correlation
from pgomics.kernels.correlation.search import keep_strongest
from pgomics.kernels.correlation.sweep import Criteria, Pairs, concatenate
from pgomics.kernels.correlation.with_panel import pairs_with_panel
from pgomics.operations.correlation.comparison import Comparison
from pgomics.operations.correlation.filters import Engine
from pgomics.operations.database import Database

Result = TypeVar("Result")

# What travels is copied several times, and twice as long as text.
_BYTES_PER_SENT_CELL, _BYTES_PER_RETURNED_PAIR = 48, 320
_MOST_SENT_CELLS, _MOST_RETURNED_PAIRS = 1 << 23, 1 << 21


class ShardEngine:
    """Results as large as the work itself are left to the engine `here`, which reads the blocks."""

    def __init__(
        self, db: Database, comparison: Comparison, measure: Correlation, here: Engine
    ) -> None:
        self._db, self._comparison, self._method, self._here = db, comparison, measure.method, here
        self._rows = comparison.left.rows
        assert self._rows.shards is not None
        self._parts = self._rows.shards.parts
        share = db.memory_limit // 2 // len(self._parts)
        cells = min(share // _BYTES_PER_SENT_CELL, _MOST_SENT_CELLS)
        self._height = max(1, cells // comparison.left.width)
        self._most_pairs = min(share // _BYTES_PER_RETURNED_PAIR, _MOST_RETURNED_PAIRS)

    def tests(self, finish: Callable[[Pairs], Result]) -> Iterable[Result]:
        return self._here.tests(finish)

    def listing(self, criteria: Criteria, finish: Callable[[Pairs], Result]) -> Iterable[Result]:
        if criteria.min_strength == 0 or not self._fits(1):
            return self._here.listing(criteria, finish)
        return map(finish, self._search(criteria, None))

    def top(self, criteria: Criteria, k: int) -> Iterable[Pairs]:
        if not self._fits(k):
            return self._here.top(criteria, k)
        best: list[Pairs] = []
        for pairs in self._search(criteria, k):
            best = [keep_strongest(concatenate([*best, pairs]), criteria, self._rows.shape[0], k)]
        return best

    def _fits(self, pairs_per_gene: int) -> bool:
        return pairs_per_gene * max(map(len, self._parts)) <= self._most_pairs

    def _search(self, criteria: Criteria, k: int | None) -> Iterator[Pairs]:
        comparison, partners = self._comparison, self._comparison.partners.variables
        places = np.arange(comparison.left.size)
        if comparison.right is not None:
            places = np.full_like(places, -1) if comparison.twins is None else comparison.twins
        later_only = comparison.right is None and k is None
        options = self._method, criteria, k, later_only, self._db.memory_limit, self._most_pairs
        start, height = 0, self._height
        while start < partners.size:
            panel = partners.read(slice(start, start + height))
            arguments = [(panel, places[part] - start, *options) for part in self._parts]
            answers = self._rows.on_shards(pairs_with_panel, arguments)
            found = [pairs for pairs in answers if pairs is not None]
            if len(found) < len(answers):
                height = (len(panel) + 1) // 2
                continue
            yield concatenate(
                [
                    pairs._replace(a=part[pairs.a], b=pairs.b + start)
                    for part, pairs in zip(self._parts, found, strict=True)
                ]
            )
            start += len(panel)
            self._db.progress("Correlating", start, partners.size)
