"""Compiled selection of the k strongest partners of each variable.

Subroutines allocate nothing, and `_nrt=False` spares them Numba's atomic reference counting.
"""

import numpy as np

from pgomics.kernels.arrays import Floats, Floats32, Integers, Integers32
from pgomics.kernels.jit import kernel, subroutine


@subroutine(_nrt=False)
def _raise_floor(floors: Floats32, heaps: Floats32, row: int, lower: float) -> None:
    """Put a lower bound in the min-heap of a row's k best; the floor is at least its root."""
    k = heaps.shape[1]
    if k == 0 or not lower > floors[row]:
        return
    place = 0
    while 2 * place + 1 < k:
        child = 2 * place + 1
        if child + 1 < k:
            child += heaps[row, child + 1] < heaps[row, child]
        if heaps[row, child] >= lower:
            break
        heaps[row, place] = heaps[row, child]
        place = child
    heaps[row, place] = lower
    floors[row] = max(floors[row], heaps[row, 0])


_SIDE = "int64, float32[::1], float32[:, ::1]"


@kernel(
    f"int64(float32[:, ::1], float32[:, ::1], float32, float32, {_SIDE}, {_SIDE}, boolean,"
    " int32[:, ::1], float32[:, ::1])"
)
def collect_candidates(
    estimate: Floats32,
    margin: Floats32,
    sign: float,
    other_sign: float,
    first_row: int,
    row_floors: Floats32,
    row_heaps: Floats32,
    first_column: int,
    column_floors: Floats32,
    column_heaps: Floats32,
    mirrored: bool,
    pairs: Integers32,
    bounds: Floats32,
) -> int:
    """List the pairs of a tile whose upper bound reaches their floor, and raise the floors.

    A pair's strength is the larger of its estimate times either sign. If `mirrored`, the columns
    look for partners too. Returns how many rows of `pairs` and `bounds` it filled.
    """
    height, width = estimate.shape
    words = np.zeros((width + 7) // 8, np.uint64)
    reaches = words.view(np.uint8)
    found = 0
    for row in range(height):
        estimates, margins = estimate[row], margin[row % len(margin)]
        row_floor = row_floors[row]
        for column in range(width):
            value = estimates[column]
            upper = max(value * sign, value * other_sign) + margins[column]
            reaches[column] = (upper >= row_floor) | (mirrored & (upper >= column_floors[column]))
        for word in range(len(words)):
            flags = words[word]
            while flags:
                lowest = flags & (~flags + np.uint64(1))
                flags ^= lowest
                # The product carries the number of the lowest set byte into the top byte.
                column = 8 * word + int(lowest * np.uint64(0x01020304050607) >> np.uint64(56))
                strength = max(estimates[column] * sign, estimates[column] * other_sign)
                lower, upper = strength - margins[column], strength + margins[column]
                if upper >= row_floors[row]:
                    pairs[found, 0], pairs[found, 1] = first_row + row, first_column + column
                    bounds[found, 0], bounds[found, 1] = lower, upper
                    found += 1
                    _raise_floor(row_floors, row_heaps, row, lower)
                if mirrored and upper >= column_floors[column]:
                    pairs[found, 0], pairs[found, 1] = first_column + column, first_row + row
                    bounds[found, 0], bounds[found, 1] = lower, upper
                    found += 1
                    _raise_floor(column_floors, column_heaps, column, lower)
    return found


@subroutine(_nrt=False)
def _weaker(strength: Floats, partner: Integers, one: int, other: int) -> bool:
    if strength[one] == strength[other]:
        return bool(partner[one] > partner[other])
    return bool(strength[one] < strength[other])


@subroutine(_nrt=False)
def _sink(heap: Integers, size: int, entry: int, strength: Floats, partner: Integers) -> None:
    """Replace the root, which is the weakest entry, by `entry`."""
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size and _weaker(strength, partner, heap[child + 1], heap[child]):
            child += 1
        if not _weaker(strength, partner, heap[child], entry):
            break
        heap[place] = heap[child]
        place = child
    heap[place] = entry


@kernel("void(int64[::1], int64[::1], float64[::1], int64[:, ::1])")
def rank_partners(owner: Integers, partner: Integers, strength: Floats, best: Integers) -> None:
    """Fill each owner's row of `best` with its strongest entries in order, then leave the rest.

    Of two equally strong entries, the one with the lower partner comes first.
    """
    k = best.shape[1]
    sizes = np.zeros(len(best), np.int64)
    for entry in range(len(owner)):
        heap, place = best[owner[entry]], sizes[owner[entry]]
        if place < k:
            sizes[owner[entry]] += 1
            while place > 0 and _weaker(strength, partner, entry, heap[(place - 1) // 2]):
                heap[place] = heap[(place - 1) // 2]
                place = (place - 1) // 2
            heap[place] = entry
        elif _weaker(strength, partner, heap[0], entry):
            _sink(heap, k, entry, strength, partner)
    for row in range(len(best)):
        heap = best[row]
        for size in range(sizes[row] - 1, 0, -1):
            weakest = heap[0]
            _sink(heap, size, heap[size], strength, partner)
            heap[size] = weakest
