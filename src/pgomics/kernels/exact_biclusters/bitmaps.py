"""The elementary matrices of section 3.2, as the bitmaps of their rows or of their columns.

Bits are in the order of PostgreSQL's `bit varying`: the first is the top bit of the first byte.
"""

from typing import NamedTuple

import numpy as np

from pgomics.kernels.arrays import Bytes, Integers, Integers32
from pgomics.kernels.exact_biclusters.machine import count_bits, lowest_bit
from pgomics.kernels.jit import kernel, readonly
from pgomics.kernels.sheets import Check, Sheet

_CELLS_PER_CALL = 2**19


class Bitmaps(NamedTuple):
    """The bitmaps that are not empty, level by level; `lines` says whose each is."""

    offsets: Integers
    lines: Integers32
    bits: Bytes


def count_bitmaps(cells: Sheet, n_levels: int, check: Check) -> Integers:
    """How many bitmaps each level has, for the rows of a matrix of levels."""
    counts = np.zeros(n_levels + 1, np.int64)
    last_line = np.full(n_levels + 1, -1)
    for rows in cells.slices(_CELLS_PER_CALL):
        _count_bitmaps(cells[rows], rows.start, last_line, counts)
        check()
    return counts[1:]


def decompose(cells: Sheet, first: int, counts: Integers, check: Check) -> Bitmaps:
    """Equation 9 for genes × samples, and 10 for samples × genes, for some levels from `first`."""
    offsets = np.concatenate([[0], np.cumsum(counts)])
    lines = np.empty(offsets[-1], np.int32)
    bits = np.zeros((offsets[-1], (cells.shape[1] + 7) // 8), np.uint8)
    last_line, current = np.full(len(counts), -1), offsets[:-1] - 1
    for rows in cells.slices(_CELLS_PER_CALL):
        _decompose(cells[rows], rows.start, first, last_line, current, lines, bits)
        check()
    return Bitmaps(offsets, lines, bits)


def set_positions(bits: Bytes) -> tuple[Integers, Integers32]:
    """The positions of the ones in each row, and where each row's begin."""
    offsets = np.zeros(len(bits) + 1, np.int64)
    _count_ones(bits, offsets)
    positions = np.empty(offsets[-1], np.int32)
    _list_ones(bits, offsets, positions)
    return offsets, positions


@kernel("void(i4[:, ::1], i8, i8[::1], i8[::1])")
def _count_bitmaps(cells: Integers32, start: int, last_line: Integers, counts: Integers) -> None:
    """Both vectors have a place for missing cells before those of the levels."""
    for row in range(len(cells)):
        for k in range(cells.shape[1]):
            place = np.uint32(cells[row, k] + 1)
            counts[place] += last_line[place] != start + row
            last_line[place] = start + row


@kernel("void(i4[:, ::1], i8, i8, i8[::1], i8[::1], i4[::1], u1[:, ::1])")
def _decompose(
    cells: Integers32,
    start: int,
    first: int,
    last_line: Integers,
    current: Integers,
    lines: Integers32,
    bits: Bytes,
) -> None:
    for row in range(len(cells)):
        for k in range(cells.shape[1]):
            level = np.uint32(cells[row, k] - first)
            if level < len(current):
                current[level] += last_line[level] != start + row
                last_line[level] = lines[current[level]] = start + row
                bits[current[level], k >> 3] |= 128 >> (k & 7)


@kernel(f"void(i8[::1], i4[::1], {readonly('u1', 2, 'A')}, i4[:, ::1])")
def compose(levels: Integers, lines: Integers32, bits: Bytes, cells: Integers32) -> None:
    """Equation 8: write each bitmap's level into the cells of its line that it marks."""
    for bitmap in range(len(lines)):
        for byte in range(bits.shape[1]):
            ones = np.int64(bits[bitmap, byte])
            while ones:
                k = 8 * byte + 7 - lowest_bit(ones)
                ones &= ones - 1
                if k < cells.shape[1]:
                    cells[lines[bitmap], k] = levels[bitmap]


@kernel(f"void({readonly('u1', 2, 'A')}, i8[::1])")
def _count_ones(bits: Bytes, offsets: Integers) -> None:
    n_ones = 0
    for row in range(bits.shape[0]):
        for byte in range(bits.shape[1]):
            n_ones += count_bits(np.int64(bits[row, byte]))
        offsets[row + 1] = n_ones


@kernel(f"void({readonly('u1', 2, 'A')}, i8[::1], i4[::1])")
def _list_ones(bits: Bytes, offsets: Integers, positions: Integers32) -> None:
    for row in range(bits.shape[0]):
        end = offsets[row + 1]
        for byte in range(bits.shape[1] - 1, -1, -1):
            ones = np.int64(bits[row, byte])
            while ones:
                end -= 1
                positions[end] = 8 * byte + 7 - lowest_bit(ones)
                ones &= ones - 1
