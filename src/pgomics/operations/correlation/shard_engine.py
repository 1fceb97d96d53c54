"""Spreads a search for strong pairs over the shards that hold the left genes, round by round."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np

from pgomics.kernels.arrays import Floats
from pgomics.kernels.correlation.measures import Correlation
from pgomics.kernels.correlation.on_shard import search_on_shard
from pgomics.kernels.correlation.search import Leaders
from pgomics.kernels.correlation.shares import Share, deal_pairs, deal_partners
from pgomics.kernels.correlation.sweep import BYTES_PER_CELL, Criteria, Pairs, concatenate
from pgomics.operations.correlation.comparison import Comparison, places_in
from pgomics.operations.correlation.filters import Engine, progress_of
from pgomics.operations.database import Database

Result = TypeVar("Result")

# What travels is copied several times, and twice as long as text.
_BYTES_PER_SENT_CELL, _BYTES_PER_RETURNED_PAIR = 48, 320
_MOST_RETURNED_PAIRS = 1 << 21
# A longer request travels slower, and fewer genes would not repay a shard's reading its own.
_SENT_CELLS, _FEWEST_SENT_GENES = 800_000, 1024
_BYTES_PER_KEPT_PAIR = 128
_IDLE = Share(np.empty(0, np.int64), np.empty(0, np.int64), False)


class ShardEngine:
    """Results as large as the work itself are left to the engine `here`, which reads the blocks."""

    def __init__(
        self, db: Database, comparison: Comparison, measure: Correlation, here: Engine
    ) -> None:
        self._db, self._comparison, self._method, self._here = db, comparison, measure.method, here
        shards, width = comparison.left.rows.shards, max(1, comparison.left.width)
        assert shards is not None
        self._parts = shards.parts
        memory = db.memory_limit // 2 // len(self._parts)
        self._most_pairs = min(memory // _BYTES_PER_RETURNED_PAIR, _MOST_RETURNED_PAIRS)
        best = max(_SENT_CELLS // width, _FEWEST_SENT_GENES)
        self._most_sent = min(best, memory // (_BYTES_PER_SENT_CELL * width))
        self._most_held = db.memory_limit // 2 // (BYTES_PER_CELL * width)

    def tests(self, finish: Callable[[Pairs], Result]) -> Iterable[Result]:
        return self._here.tests(finish)

    def listing(self, criteria: Criteria, finish: Callable[[Pairs], Result]) -> Iterable[Result]:
        if criteria.min_strength == 0:
            return self._here.listing(criteria, finish)
        return map(finish, self._search(criteria, None, np.zeros(self._comparison.left.size)))

    def top(self, criteria: Criteria, k: int) -> Iterable[Pairs]:
        size = self._comparison.left.size
        # Each gene of a share may answer with k pairs, and small shares would not repay the trip.
        too_small = self._most_pairs // k < min(size, 256)
        if too_small or _BYTES_PER_KEPT_PAIR * size * k > self._db.memory_limit // 2:
            return self._here.top(criteria, k)
        leaders = Leaders(criteria, size, k)
        for pairs in self._search(criteria, k, leaders.floors):
            leaders.admit(pairs)
        return leaders.kept

    def _search(self, criteria: Criteria, k: int | None, floors: Floats) -> Iterator[Pairs]:
        """The pairs of each round. The caller may raise the `floors` between rounds."""
        db, comparison = self._db, self._comparison
        options = self._method, criteria, k, db.memory_limit // 4, self._most_pairs
        queues, advance = list(map(deque, self._deal(k))), progress_of(db, comparison)
        while any(queues):
            shares = [queue.popleft() if queue else _IDLE for queue in queues]
            held = [share.left for share in shares] + [s.right for s in shares if not s.sent]
            rows = comparison.left.some(np.sort(np.concatenate(held))).rows
            requests = [(*self._request(share, floors), *options) for share in shares]
            answers = rows.on_shards(search_on_shard, requests)
            del requests
            found = []
            for queue, share, pairs in zip(queues, shares, answers, strict=True):
                if pairs is None:
                    queue.extendleft(half for half in reversed(share.halves()) if half.n_pairs)
                    continue
                genes = np.concatenate([share.left, share.right])
                a, b = genes[pairs.a], genes[pairs.b]
                if comparison.right is None and k is None:
                    a, b = np.minimum(a, b), np.maximum(a, b)
                found.append(Pairs(a, b, pairs.results))
                advance(share.n_pairs)
            if found:
                yield concatenate(found)

    def _deal(self, k: int | None) -> list[list[Share]]:
        most_held = min(self._most_held, self._most_pairs // k) if k else self._most_held
        most = most_held, max(1, min(self._most_sent, most_held // 2))
        right = self._comparison.right
        return (
            deal_partners(self._parts, right.size, *most)
            if right
            else deal_pairs(self._parts, *most)
        )

    def _request(self, share: Share, floors: Floats) -> tuple[object, ...]:
        """The first arguments of `search_on_shard`."""
        comparison = self._comparison
        sent = comparison.partners.some(share.right if share.sent else _IDLE.right).read()
        if comparison.right is None:
            return sent, len(share.left), None, floors[np.concatenate([share.left, share.right])]
        twins = np.full(len(share.left), -1)
        if comparison.twins is not None:
            twins = places_in(share.right, comparison.twins[share.left])
        return sent, len(share.left), twins, floors[share.left]
