"""Compiled scoring: ranks and biweights of a variable on the samples it shares with a partner.

`order` sorts a variable's values, missing ones last. A score is NaN where either has no value.
"""

import math

import numpy as np

from pgomics.kernels.arrays import Floats, Integers, Integers32
from pgomics.kernels.correlation.methods import BIWEIGHTS, RANKS, UNSCALED
from pgomics.kernels.jit import kernel, readonly, subroutine

_VALUES = readonly("float64", 2)
_ORDER = readonly("int32", 2)
_ROWS = readonly("int64", 1)
_MOST_DROPPED = 12


@subroutine(_nrt=False)
def _sort_shared(
    values: Floats, order: Integers32, partner: Floats, ordered: Floats, samples: Integers32
) -> int:
    """Fill `ordered` with the shared values, ascending, and `samples` with their columns."""
    n = 0
    for position in range(len(order)):
        sample = np.uint32(order[position])
        ordered[np.uint32(n)] = values[sample]
        samples[np.uint32(n)] = sample
        n += (values[sample] == values[sample]) & (partner[sample] == partner[sample])
    return n


@subroutine(_nrt=False)
def average_ranks(ordered: Floats, samples: Integers32, n: int, scores: Floats) -> None:
    """Ranks about their mean, so that their sums are exact."""
    for sample in range(len(scores)):
        scores[sample] = np.nan
    first = 0
    for last in range(n):
        if last + 1 == n or ordered[last + 1] != ordered[last]:
            rank = (first + last + 1 - n) / 2
            scores[np.uint32(samples[last])] = rank
            while first < last:
                scores[np.uint32(samples[first])] = rank
                first += 1
            first = last + 1


@subroutine(_nrt=False)
def _drop_from_ranks(ranks: Floats, partner: Floats, lost: Floats, scores: Floats) -> bool:
    """Rerank without a sort, if the partner lacks few samples: each draws the others half in."""
    n_lost = 0
    for sample in range(len(ranks)):
        scores[sample] = ranks[sample] if partner[sample] == partner[sample] else np.nan
    for sample in range(len(ranks)):
        if partner[sample] != partner[sample] and ranks[sample] == ranks[sample]:
            lost[n_lost] = ranks[sample]
            n_lost += 1
    if n_lost > _MOST_DROPPED:
        return False
    for index in range(n_lost):
        dropped = lost[index]
        for sample in range(len(ranks)):
            scores[sample] -= min(max(ranks[sample] - dropped, -0.5), 0.5)
    return True


@subroutine(_nrt=False)
def _quantile(ordered: Floats, position: float) -> float:
    below = int(position)
    fraction = position - below
    if fraction == 0:
        return float(ordered[below])
    return float(ordered[below] + fraction * (ordered[below + 1] - ordered[below]))


@subroutine(_nrt=False)
def _radius(ordered: Floats, n: int, count: int, low: float, high: float) -> float:
    """The least radius that takes in `count` values from both `low` and `high` as the centre."""
    first, last = 0, n - count
    while first < last:
        middle = (first + last) // 2
        if high - ordered[middle] > ordered[middle + count] - low:
            first = middle + 1
        else:
            last = middle
    return float(max(high - ordered[first], ordered[first + count - 1] - low))


@subroutine(_nrt=False)
def median_absolute_deviation(ordered: Floats, n: int, median: float) -> float:
    lower = _radius(ordered, n, (n + 1) // 2, median, median)
    return (lower + _radius(ordered, n, n // 2 + 1, median, median)) / 2


@subroutine(_nrt=False)
def _reach(ordered: Floats, n: int, max_p_outliers: float) -> tuple[float, float, float]:
    """The median, and how far below and above it the weight falls to zero; 0 if the MAD is."""
    median = _quantile(ordered, (n - 1) / 2)
    reach = 9 * median_absolute_deviation(ordered, n, median)
    if reach == 0:
        return median, 0.0, 0.0
    low = _quantile(ordered, (n - 1) * max_p_outliers)
    high = _quantile(ordered, (n - 1) * (1 - max_p_outliers))
    return median, max(reach, 2 * (median - low)), max(reach, 2 * (high - median))


@subroutine(_nrt=False)
def biweight(deviation: float, inverse_reach: float) -> float:
    """Tukey's weight (1 − u²)² times the deviation."""
    u = deviation * inverse_reach
    return deviation * (1 - u * u) ** 2 if abs(u) < 1 else 0.0


@subroutine(_nrt=False)
def _unit(spread: float) -> float:
    """The power of two that brings `spread` near 1, so that squares stay in range."""
    return math.ldexp(1.0, -max(math.frexp(spread)[1], -1000))


@subroutine(_nrt=False)
def _centre(values: Floats, partner: Floats, scores: Floats, normalize: bool) -> None:
    """Deviations from the mean; exactly zero if the shared values are all equal."""
    shift, total, largest, n = 0.0, 0.0, 0.0, 0
    for sample in range(len(values)):
        scores[sample] = np.nan
        if values[sample] == values[sample] and partner[sample] == partner[sample]:
            if n == 0:
                shift = values[sample]
            scores[sample] = values[sample] - shift
            total += scores[sample]
            largest = max(largest, abs(scores[sample]))
            n += 1
    unit = _unit(largest) if normalize else 1.0
    for sample in range(len(values)):
        scores[sample] = (scores[sample] - total / n) * unit


@subroutine(_nrt=False)
def _score(
    values: Floats,
    order: Integers32,
    partner: Floats,
    scoring: int,
    max_p_outliers: float,
    ordered: Floats,
    samples: Integers32,
    scores: Floats,
) -> None:
    if scoring != RANKS and scoring != BIWEIGHTS:
        _centre(values, partner, scores, scoring != UNSCALED)
        return
    n = _sort_shared(values, order, partner, ordered, samples)
    if scoring == RANKS or n == 0:
        average_ranks(ordered, samples, n, scores)
        return
    median, below, above = _reach(ordered, n, max_p_outliers)
    if below == 0:
        _centre(values, partner, scores, True)
        return
    unit = _unit(max(below, above))
    inverse_below, inverse_above = 1 / (below * unit), 1 / (above * unit)
    for sample in range(len(values)):
        deviation = (values[sample] - median) * unit
        score = biweight(deviation, inverse_below if deviation < 0 else inverse_above)
        shared = (deviation == deviation) & (partner[sample] == partner[sample])
        scores[sample] = score if shared else np.nan


@subroutine(_nrt=False, fastmath={"reassoc", "contract"})
def _sum_shared(x: Floats, y: Floats, sums: Floats, pair: int) -> None:
    n = l_a = l_b = q_ab = q_aa = q_bb = 0.0
    for sample in range(len(x)):
        shared = (x[sample] == x[sample]) & (y[sample] == y[sample])
        a = x[sample] if shared else 0.0
        b = y[sample] if shared else 0.0
        n += 1.0 if shared else 0.0
        l_a += a
        l_b += b
        q_ab += a * b
        q_aa += a * a
        q_bb += b * b
    sums[0, pair], sums[1, pair], sums[2, pair] = n, l_a, l_b
    sums[3, pair], sums[4, pair], sums[5, pair] = q_ab, q_aa, q_bb


@kernel(f"void({_VALUES}, {_ORDER}, int64, float64, float64[:, ::1])")
def score_rows(
    values: Floats, order: Integers32, scoring: int, max_p_outliers: float, scores: Floats
) -> None:
    """Score each variable on all of its own samples."""
    ordered = np.empty(values.shape[1])
    samples = np.empty(values.shape[1], np.int32)
    for row in range(len(values)):
        own = values[row]
        _score(own, order[row], own, scoring, max_p_outliers, ordered, samples, scores[row])


@kernel(f"void({_VALUES}, {_VALUES}, {_ROWS}, {_ROWS}, float64[:, ::1])")
def sum_pairs(left: Floats, right: Floats, a: Integers, b: Integers, sums: Floats) -> None:
    """n, L and Q of the scores of each listed pair."""
    for pair in range(len(a)):
        _sum_shared(left[a[pair]], right[b[pair]], sums, pair)


_SIDE = f"Tuple(({_VALUES}, {_ORDER}, {_VALUES}, int64, {_ROWS}))"
Side = tuple[Floats, Integers32, Floats, int, Integers]


@kernel(f"void({_SIDE}, {_SIDE}, float64, float64[:, ::1])")
def rescore_pairs(left: Side, right: Side, max_p_outliers: float, sums: Floats) -> None:
    """n, L and Q of each pair, scored afresh on its shared samples.

    A side is its values, order, scores and scoring, and its row in each pair.
    """
    x_values, x_order, x_scores, x_scoring, a = left
    y_values, y_order, y_scores, y_scoring, b = right
    width = x_values.shape[1]
    ordered, x, y = np.empty(width), np.empty(width), np.empty(width)
    samples = np.empty(width, np.int32)
    for pair in range(len(a)):
        i, j = a[pair], b[pair]
        if not (x_scoring == RANKS and _drop_from_ranks(x_scores[i], y_scores[j], ordered, x)):
            _score(
                x_values[i], x_order[i], y_scores[j], x_scoring, max_p_outliers, ordered, samples, x
            )
        if not (y_scoring == RANKS and _drop_from_ranks(y_scores[j], x_scores[i], ordered, y)):
            _score(
                y_values[j], y_order[j], x_scores[i], y_scoring, max_p_outliers, ordered, samples, y
            )
        _sum_shared(x, y, sums, pair)


@subroutine(_nrt=False)
def _biweight_drift(ordered: Floats, n: int, lost: int, max_p_outliers: float) -> float:
    """Bounds how far the vector of biweights moves when any `lost` samples or fewer are dropped.

    Each order statistic then moves by at most `lost` places. A biweight has a slope of at most 1
    in the median, and grows with the reach.
    """
    kept = n - lost
    if kept < 3:
        return np.inf
    low, high = _quantile(ordered, (kept - 1) / 2), _quantile(ordered, (kept - 1) / 2 + lost)
    count = (kept + 1) // 2
    narrowest = np.inf
    for first in range(n - count + 1):
        start, end = ordered[first], ordered[first + count - 1]
        narrowest = min(narrowest, max((end - start) / 2, low - start, end - high))
    if narrowest == 0:
        return np.inf  # Pearson's scores may take over.
    least, most = 9 * narrowest, 9 * _radius(ordered, n, kept // 2 + 1 + lost, low, high)
    tail = (kept - 1) * max_p_outliers
    least_below = max(least, 2 * (low - _quantile(ordered, tail + lost)))
    most_below = max(most, 2 * (high - _quantile(ordered, tail)))
    least_above = max(least, 2 * (_quantile(ordered, kept - 1 - tail) - high))
    most_above = max(most, 2 * (_quantile(ordered, n - 1 - tail) - low))

    median, below, above = _reach(ordered, n, max_p_outliers)
    unit = _unit(max(below, above))
    moved = 0.0
    for position in range(n):
        deviation = ordered[position] - median
        negative = deviation < 0
        size = abs(deviation)
        score = biweight(size, 1 / (below if negative else above))
        smallest = biweight(size, 1 / (least_below if negative else least_above))
        largest = biweight(size, 1 / (most_below if negative else most_above))
        moved += (max(score - smallest, largest - score) * unit) ** 2
    return math.sqrt(moved) + math.sqrt(n) * max(median - low, high - median) * unit


@kernel(f"void({_VALUES}, {_ORDER}, {_ROWS}, float64, float64[:, ::1])")
def biweight_drift(
    values: Floats, order: Integers32, losses: Integers, max_p_outliers: float, drift: Floats
) -> None:
    """For each number of lost samples and each variable, the bound in the units of its scores."""
    ordered = np.empty(values.shape[1])
    samples = np.empty(values.shape[1], np.int32)
    for row in range(len(values)):
        n = _sort_shared(values[row], order[row], values[row], ordered, samples)
        for level in range(len(losses)):
            drift[level, row] = _biweight_drift(ordered, n, losses[level], max_p_outliers)
