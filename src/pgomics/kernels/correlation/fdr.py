"""Benjamini–Hochberg over more p-values than memory holds.

The procedure rejects every p up to rate · k / m, for the largest k whose k-th smallest p is that
small. One pass counts the p-values into narrow bins, which brackets that cutoff. A second pass,
made only if some p falls inside the bracket, sorts the few values there.
"""

from collections.abc import Callable, Iterable
from typing import Any, Protocol, TypeVar

import numpy as np

from pgomics.kernels.arrays import Floats, Integers, Mask

Result = TypeVar("Result")

# A bin is the floats that share their exponent and their first ten bits.
_SHIFT = 42
_FIRST_BIN, _LAST_BIN = (int(bits) for bits in np.array([2.0**-64, 1]).view(np.int64) >> _SHIFT)


class PValues(Protocol):
    """Goes through all the tests, and yields `summarize` of each batch of p-values."""

    def __call__(self, summarize: Callable[[Floats], Result]) -> Iterable[Result]: ...


class Discoveries:
    """The tests rejected at a false discovery rate. A NaN is no test.

    `reserve` is told the bytes of the second pass before it starts.
    """

    def __init__(self, p_values: PValues, rate: float, reserve: Callable[[int], Any]) -> None:
        self._p_values, self._rate, self._reserve = p_values, rate, reserve
        counts = np.zeros(_LAST_BIN - _FIRST_BIN + 1, dtype=np.int64)
        for batch in p_values(_count_bins):
            counts += batch
        # Entry i of `edges` and `below` is the start of bin i, and how many p-values are smaller.
        edges = (np.arange(_FIRST_BIN, _LAST_BIN + 2) << _SHIFT).view(np.float64)
        edges[0] = 0
        below = np.concatenate([[0], np.cumsum(counts)])
        self._n_tests = max(1, int(below[-1]))
        line = rate * below / self._n_tests
        first = int(np.flatnonzero(np.minimum(edges, 1) <= line)[-1])
        possible = np.flatnonzero((edges[:-1] <= line[1:]) & (counts > 0))
        last = max(first, int(possible[-1]) + 1 if len(possible) else 0)
        self._window = edges[first], edges[last]
        self._n_certain, self._n_undecided = int(below[first]), int(below[last] - below[first])
        self._cutoff, self.largest_cutoff = float(line[first]), float(line[last])

    def contain(self, p: Floats) -> Mask:
        # A p that is computed again by another route may differ in its last digits.
        lenient = p * (1 - 1e-11)
        if (
            self._n_undecided
            and ((self._cutoff < lenient) & (lenient <= self.largest_cutoff)).any()
        ):
            self._decide()
        return np.asarray(lenient <= self._cutoff)

    def _decide(self) -> None:
        self._reserve(32 * self._n_undecided)
        low, high = self._window
        window = np.sort(np.concatenate(list(self._p_values(lambda p: p[(low <= p) & (p < high)]))))
        line = self._rate * (self._n_certain + np.arange(1, len(window) + 1)) / self._n_tests
        self._cutoff = self.largest_cutoff = float(line[window <= line].max(initial=self._cutoff))
        self._n_undecided = 0


def _count_bins(p: Floats) -> Integers:
    bins = np.maximum(p[p <= 1].view(np.int64) >> _SHIFT, _FIRST_BIN) - _FIRST_BIN
    return np.bincount(bins, minlength=_LAST_BIN - _FIRST_BIN + 1)
