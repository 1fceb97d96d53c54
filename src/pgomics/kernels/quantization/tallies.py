"""Distinct values with their counts, and exact quantiles, from passes in bounded memory."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgomics.errors import LimitExceeded
from pgomics.kernels.arrays import Block, Floats, Integers
from pgomics.kernels.portable import portable
from pgomics.kernels.rows import Rows

_MANTISSA_BITS = 52
# Values that a pass for quantiles may tell apart, and the bits of a mantissa that the first keeps.
_BINS_PER_PASS, _FIRST_BITS = 1 << 17, 6


def too_many_levels(most: int) -> LimitExceeded:
    return LimitExceeded(
        f"there are more than {most:,} levels, which is all that omics.memory_limit holds",
        hint="Pass fewer levels, a larger width or quantiles. Or raise omics.memory_limit.",
    )


@portable
class Tally(NamedTuple):
    """Distinct values in ascending order, and how often each occurs."""

    values: NDArray[Any]
    counts: Integers

    @classmethod
    def of_sorted(cls, values: Floats) -> "Tally":
        starts = np.flatnonzero(np.append(True, values[1:] != values[:-1])[: len(values)])
        return cls(values[starts], np.diff(starts, append=len(values)))

    @classmethod
    def join(cls, parts: list["Tally"], most: int) -> "Tally":
        values, counts = map(np.concatenate, zip(*parts, strict=True))
        distinct, places = np.unique(values, return_inverse=True)
        if len(distinct) > most:
            raise too_many_levels(most)
        return cls(distinct, np.bincount(places, counts, len(distinct)).astype(np.int64))


def tally_blocks(rows: Rows, of_block: Callable[[Block], Tally], most: int) -> Tally:
    parts = [Tally(np.empty(0, np.int64), np.empty(0, np.int64))]
    waiting = 0

    def add(part: Tally) -> None:
        nonlocal waiting
        parts.append(part)
        waiting += len(part.values)
        if waiting > max(len(parts[0].values) // 2, _BINS_PER_PASS):
            parts[:], waiting = [Tally.join(parts, most)], 0

    rows.feed(of_block, add)
    return Tally.join(parts, most)


def distinct_values(rows: Rows, most: int) -> Floats:
    return _tally(rows, _MANTISSA_BITS, np.empty(0), 0, most).values


def quantile_edges(rows: Rows, n_quantiles: int) -> Floats:
    """As `edges_of_sorted` would give for all the values.

    Values are tallied by their leading bits. Each further pass tallies by more bits, but only in
    the bins where a quantile ends, and in the next ones.
    """
    bits = _MANTISSA_BITS if rows.shape[0] * rows.shape[1] <= _BINS_PER_PASS else _FIRST_BITS
    most = rows.shape[0] * rows.shape[1]
    bins, counts = _tally(rows, bits, np.empty(0), 0, most)
    ends = np.cumsum(counts)
    if not len(bins) or n_quantiles == 1:
        return np.empty(0)
    cuts = _cuts(ends[-1], n_quantiles)
    while True:
        holding = np.searchsorted(ends, cuts.astype(np.int64), "right")
        if bits == _MANTISSA_BITS:
            following = np.append(bins, np.inf)[holding + 1]
            return _edges(cuts, bins[holding], (ends - counts)[holding], ends[holding], following)
        kept = np.unique(np.minimum([holding, holding + 1], len(bins) - 1))
        more = _MANTISSA_BITS if counts[kept].sum() <= _BINS_PER_PASS else _bits_to_add(len(kept))
        finer = min(bits + more, _MANTISSA_BITS)
        skipped = ends[kept] - np.cumsum(counts[kept])
        coarse, (bins, counts) = bins[kept], _tally(rows, finer, bins[kept], bits, most)
        ends = np.cumsum(counts) + skipped[np.searchsorted(coarse, _truncated(bins, bits))]
        bits = finer


def edges_of_sorted(ascending: Floats, n_quantiles: int) -> Floats:
    """The least value of each quantile but the first."""
    if not len(ascending):
        return ascending
    cuts = _cuts(len(ascending), n_quantiles)
    straddling = ascending[cuts.astype(np.int64)]
    first, after = ascending.searchsorted(straddling), ascending.searchsorted(straddling, "right")
    return _edges(cuts, straddling, first, after, np.append(ascending, np.inf)[after])


def present(values: Floats) -> Floats:
    kept: Floats = values[~np.isnan(values)]
    return kept


def _cuts(n_values: int, n_quantiles: int) -> Floats:
    return np.arange(1, n_quantiles) * n_values / n_quantiles


def _edges(
    cuts: Floats, straddling: Floats, first: Integers, after: Integers, following: Floats
) -> Floats:
    """Equal values, whose ranks run from `first` up to `after`, go where their mean rank is."""
    return np.where(first + after >= 2 * cuts, straddling, following)


def _bits_to_add(n_bins: int) -> int:
    return max((_BINS_PER_PASS // n_bins).bit_length() - 1, 1)


def _tally(rows: Rows, bits: int, within: Floats, within_bits: int, most: int) -> Tally:
    """Of the values cut to `bits`; only those that give one of `within`, if it has any."""
    return Tally.join(rows.on_each_part(_tally_of_part, bits, within, within_bits, most), most)


@portable
def _tally_of_part(rows: Rows, bits: int, within: Floats, within_bits: int, most: int) -> Tally:
    def of_block(block: Block) -> Tally:
        values = present(block.values) + 0.0  # No −0.
        values.sort()
        if len(within):
            coarse = _truncated(values, within_bits)
            ends = coarse.searchsorted(within), coarse.searchsorted(within, "right")
            values = np.concatenate([values[a:b] for a, b in zip(*ends, strict=True)])
        return Tally.of_sorted(_truncated(values, bits))

    return tally_blocks(rows, of_block, most)


def _truncated(values: Floats, bits: int) -> Floats:
    """Rounded towards zero, which keeps their order."""
    return (values.view(np.int64) & -(1 << (_MANTISSA_BITS - bits))).view(np.float64)
