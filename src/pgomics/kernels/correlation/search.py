"""Finds the strong pairs: bounds rule out most, and the rest are computed in float64.

A pair is dropped only if its upper bound is below its *floor*: the requested minimum, or a value
that k other partners are known to reach. So the result is that of computing every pair.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

import numpy as np

from pgomics.kernels.arrays import Floats, Floats32, Integers, Integers32
from pgomics.kernels.correlation.heaps import collect_candidates, rank_partners
from pgomics.kernels.correlation.measures import Measure
from pgomics.kernels.correlation.screen import Scratch
from pgomics.kernels.correlation.sweep import Criteria, Pairs, Panel, Sweep, concatenate

_BYTES_PER_CANDIDATE = 128  # With its results, and the copies that selecting makes.
_MOST_CANDIDATES = 1 << 21  # More would take too long to rank between two checks for a cancel.
_TILES_PER_STEP = 8
_PAIRS_PER_STEP = 1 << 14
_SIGNS = {"any": (1, -1), "positive": (1, 1), "negative": (-1, -1)}


class _Candidates(NamedTuple):
    """Rows of (owner, partner), and of (lower bound, upper bound)."""

    pairs: Integers32
    bounds: Floats32

    def take(self, indices: Integers) -> "_Candidates":
        return _Candidates(self.pairs.take(indices, axis=0), self.bounds.take(indices, axis=0))

    def reaching(self, floors: Floats32) -> "_Candidates":
        return self.take(np.flatnonzero(self.bounds[:, 1] >= floors.take(self.pairs[:, 0])))


def _join(parts: list[_Candidates]) -> _Candidates:
    return _Candidates(*map(np.concatenate, zip(*parts, strict=True)))


def strong_pairs(sweep: Sweep[Measure], criteria: Criteria) -> Iterator[Pairs]:
    """The pairs that meet the criteria."""
    search = _Search(sweep, criteria, k=0)
    for left, right in sweep.panels():
        for candidates in search.candidates(left, right, thin=lambda all_: all_):
            key = candidates.pairs[:, 0].astype(np.int64) << 32 | candidates.pairs[:, 1]
            yield search.evaluate(left, right, candidates.take(np.argsort(key)))
        del left, right


def top_partners(sweep: Sweep[Measure], criteria: Criteria, k: int) -> Iterator[Pairs]:
    """Each left variable's k strongest partners among those that meet the criteria, in order."""
    height = max(1, _lot_size(sweep) // k)
    if sweep.left.size <= height:
        yield from top_partners_at_once(sweep, criteria, k)
        return
    for start in range(0, sweep.left.size, height):
        for pairs in top_partners_at_once(sweep.part(start, start + height), criteria, k):
            yield pairs._replace(a=pairs.a + start)


class Leaders:
    """The k strongest pairs so far for each `a`, in order, as one batch or none.

    `floors` has the strength of the k-th, which any further pair must reach.
    """

    def __init__(self, criteria: Criteria, size: int, k: int) -> None:
        self._criteria, self._k = criteria, k
        self.kept: list[Pairs] = []
        self.floors = np.zeros(size)

    def admit(self, *batches: Pairs) -> None:
        """The pairs all have a value."""
        pairs = concatenate([*self.kept, *batches])
        strength = self._criteria.strength(pairs)
        best = _rank(pairs.a, pairs.b, strength, len(self.floors), self._k)
        full = best[:, -1] >= 0
        self.floors[full] = strength[best[full, -1]]
        self.kept = [pairs.take(best[best >= 0])]


def _lot_size(sweep: Sweep[Measure]) -> int:
    return min(_MOST_CANDIDATES, sweep.spare_bytes // _BYTES_PER_CANDIDATE)


def _rank(owner: Integers, partner: Integers, strength: Floats, n_rows: int, k: int) -> Integers:
    """For each owner the indices of its best entries, padded with −1."""
    best = np.full((n_rows, k), -1, dtype=np.int64)
    rank_partners(owner, partner, strength, best)
    return best


def top_partners_at_once(
    sweep: Sweep[Measure], criteria: Criteria, k: int, floors: Floats | None = None
) -> Iterator[Pairs]:
    """Holds k pairs for each left variable. Those below its entry of `floors` may be left out."""
    size = sweep.left.size
    search, leaders = _Search(sweep, criteria, k), Leaders(criteria, size, k)
    if floors is not None:
        search.raise_floors(floors)

    def admit(left: Panel, right: Panel, candidates: _Candidates) -> None:
        leaders.admit(search.evaluate(left, right, candidates))
        search.raise_floors(leaders.floors)

    def thin(left: Panel, right: Panel, candidates: _Candidates) -> _Candidates:
        """Under wide margins, exact values of the likeliest rule out most of the others."""
        if len(candidates.pairs) <= 2 * k * size:
            return candidates
        with np.errstate(invalid="ignore"):
            estimate = candidates.bounds[:, 0] / 2 + candidates.bounds[:, 1] / 2
        likely = np.flatnonzero(estimate >= search.floors.take(candidates.pairs[:, 0]))
        owner, partner = candidates.take(likely).pairs.T.astype(np.int64, order="C")
        best = _rank(owner, partner, estimate[likely].astype(np.float64), size, k)
        likeliest = likely[best[best >= 0]]
        admit(left, right, candidates.take(likeliest))
        candidates.bounds[likeliest] = np.nan
        return candidates.reaching(search.floors)

    for left, right in sweep.panels():
        for candidates in search.candidates(left, right, partial(thin, left, right)):
            admit(left, right, candidates)
            # Later partners lose a tie, so a row of perfect correlations is final.
            search.floors[leaders.floors >= sweep.measure.ceiling] = np.inf
        del left, right
    yield from leaders.kept


def _float32_below(values: Floats) -> Floats32:
    below = np.nextafter(np.minimum(values, 1e38).astype(np.float32), np.float32(-np.inf))
    return np.asarray(below)


class _Search:
    """The floors of the left variables, and heaps of their k best lower bounds."""

    def __init__(self, sweep: Sweep[Measure], criteria: Criteria, k: int) -> None:
        self.sweep, self.criteria = sweep, criteria
        self.floors = _float32_below(np.full(sweep.left.size, criteria.floor))
        self.heaps = np.full((sweep.left.size, k), -np.inf, dtype=np.float32)
        self.locks: dict[int, threading.Lock] = {}
        self.scratch = Scratch()

    def raise_floors(self, floors: Floats) -> None:
        np.maximum(self.floors, _float32_below(floors), out=self.floors)

    def candidates(
        self, left: Panel, right: Panel, thin: Callable[[_Candidates], _Candidates]
    ) -> Iterator[_Candidates]:
        """The pairs of two panels that may be wanted, in lots of bounded size."""
        steps = self._steps(left, right)
        found: list[_Candidates] = []
        fresh = 0

        def hold(parts: list[_Candidates]) -> None:
            nonlocal fresh
            found.extend(parts)
            fresh += sum(len(part.pairs) for part in parts)

        def while_room() -> Iterator[tuple[Panel, list[Panel]]]:
            while fresh <= _lot_size(self.sweep) and steps:
                rows, run = steps.pop()
                yield rows, run
                self.sweep.advance(rows.size * sum(columns.size for columns in run))

        while steps:
            fresh = 0
            self.sweep.workers.feed(self._screen, while_room(), hold)
            reaching = self.sweep.workers.map(
                lambda parts: _join(parts).reaching(self.floors),
                (found[first : first + 64] for first in range(0, len(found), 64)),
            )
            found[:] = [thin(_join(reaching))]
            if len(found[0].pairs) > _lot_size(self.sweep) or not steps:
                yield found.pop()

    def evaluate(self, left: Panel, right: Panel, candidates: _Candidates) -> Pairs:
        """The candidates that meet the criteria, with their results."""

        def task(start: int) -> Pairs:
            owner, partner = candidates.pairs[start : start + chunk].T.astype(np.int64, order="C")
            a, b = owner, partner
            if self.sweep.symmetric:
                a, b = np.minimum(owner, partner), np.maximum(owner, partner)
            # A pair that both its variables may want is listed twice in a row.
            new = (np.diff(a, prepend=-1) != 0) | (np.diff(b, prepend=-1) != 0)
            results = self.sweep.measure.pairs(
                left.data, right.data, a[new] - left.start, b[new] - right.start
            ).take(np.cumsum(new) - 1, axis=1)
            return self.criteria.select(Pairs(owner, partner, results), defined=True)

        chunk = min(_PAIRS_PER_STEP, self.sweep.pairs_per_step(singly=True))
        starts = range(0, max(1, len(candidates.pairs)), chunk)
        return concatenate(self.sweep.workers.map(task, starts))

    def _steps(self, left: Panel, right: Panel) -> list[tuple[Panel, list[Panel]]]:
        """A band of rows with a run of bands of columns for each step, the last step first."""
        side = self.sweep.band

        def bands(panel: Panel) -> list[Panel]:
            return self.sweep.workers.map(
                lambda band: band._replace(data=self.sweep.measure.band(band.data)),
                panel.split(side),
            )

        rows = bands(left)
        columns = rows if right is left else bands(right)
        self.locks = {band.start: threading.Lock() for band in rows + columns}
        run = max(1, min(_TILES_PER_STEP, self.sweep.pairs_per_step() // side**2))
        return [
            (band, columns[first : first + run])
            for index, band in enumerate(rows)
            for first in range(index if right is left else 0, len(columns), run)
        ][::-1]

    def _screen(self, step: tuple[Panel, list[Panel]]) -> list[_Candidates]:
        rows, run = step
        return [self._screen_tile(rows, columns) for columns in run]

    def _screen_tile(self, rows: Panel, columns: Panel) -> _Candidates:
        sweep = self.sweep
        estimate, margin = sweep.measure.bounds(
            rows.data, columns.data, self.criteria.min_n, self.scratch
        )
        mirrored = sweep.symmetric and self.heaps.size > 0
        if (wanted := sweep.wanted(rows, columns)) is not None:
            estimate[~wanted] = np.nan
        pairs = self.scratch.array("pairs", 2 * estimate.size, 2).view(np.int32)
        bounds = self.scratch.array("bounds", 2 * estimate.size, 2)
        own = slice(rows.start, rows.stop)
        other = slice(columns.start, columns.stop) if mirrored else slice(0, 0)
        column_floors = self.floors[other] if mirrored else np.zeros(columns.size, np.float32)
        with ExitStack() as held:
            for start in sorted({rows.start, columns.start if mirrored else rows.start}):
                held.enter_context(self.locks[start])
            count = collect_candidates(
                estimate, margin, *_SIGNS[self.criteria.sign],
                rows.start, self.floors[own], self.heaps[own],
                columns.start, column_floors, self.heaps[other],
                mirrored, pairs, bounds,
            )  # fmt: skip
        return _Candidates(pairs[:count].copy(), bounds[:count].copy())
