"""Choosing the best few of many scores, inside compiled code."""

import numpy as np

from pgomics.kernels.arrays import Floats32, Integers
from pgomics.kernels.jit import kernel, subroutine

_LEADERS = 8


@subroutine()
def kth_largest(scores: Floats32, k: int) -> float:
    """By a heap of the k largest, which most scores pass with one comparison."""
    heap = np.empty(k, np.float32)
    for slot in range(k):
        heap[slot] = -np.inf
    for score in scores:
        if score > heap[0]:
            parent = 0
            while 2 * parent + 1 < k:
                child = 2 * parent + 1
                if child + 1 < k and heap[child + 1] < heap[child]:
                    child += 1
                if heap[child] >= score:
                    break
                heap[parent] = heap[child]
                parent = child
            heap[parent] = score
    return float(heap[0])


@subroutine()
def pick_largest(scores: Floats32, k: int) -> Integers:
    """The ascending positions of the k largest scores; fewer if the others are −inf or NaN."""
    least = kth_largest(scores, k)
    ties = k
    for score in scores:
        ties -= score > least
    picked = np.empty(k, np.int64)
    count = 0
    for position in range(len(scores)):
        score = scores[position]
        if score > least or (score == least and ties > 0 and score > -np.inf):
            ties -= score == least
            picked[count] = position
            count += 1
    return picked[:count]


@kernel("(f4[::1], i8, i8, f8)")
def pick_gainful(gains: Floats32, before: int, fewest: int, focus: float) -> Integers:
    """The positions that gain at least the share `focus` of what the leading ones do.

    Their number changes by a bounded factor from `before`. Moving by steps lets the pattern follow,
    so that a poor seed is not lost at once.
    """
    bar = focus * max(kth_largest(gains, _LEADERS), 0.0) if focus > 0 else 0.0
    count = 0
    for gain in gains:
        count += gain > bar
    return pick_largest(gains, max(min(count, 3 * before), (before + 1) // 2, fewest))


@subroutine()
def same_positions(a: Integers, b: Integers) -> bool:
    if len(a) != len(b):
        return False
    differences = 0
    for index in range(len(a)):
        differences += a[index] != b[index]
    return differences == 0
