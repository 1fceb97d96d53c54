"""The loops of a pivot: numbering keys, and putting cells in their places."""

import numpy as np

from pgomics.kernels.arrays import Bytes, Floats, Integers, Integers32
from pgomics.kernels.jit import kernel, readonly, subroutine

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
_FIRST_TABLE_BITS = 10


@subroutine(inline="always")
def _slot(hashed: int, bits: int) -> int:
    return np.int64((np.uint64(hashed) * _GOLDEN_RATIO) >> np.uint64(64 - bits))  # type: ignore[return-value]


@subroutine()
def _table(hashes: Integers, count: int, bits: int) -> Integers32:
    """An open-addressing table of the first `count` hashes; -1 is an empty slot."""
    table = np.empty(1 << bits, np.int32)
    for slot in range(len(table)):
        table[slot] = -1
    for code in range(count):
        slot = _slot(hashes[code], bits)
        while table[slot] >= 0:
            slot = (slot + 1) & (len(table) - 1)
        table[slot] = code
    return table


@kernel(f"int64({readonly('int64', 1)}, int32[::1], int64[::1])")
def number_integers(keys: Integers, codes: Integers32, distinct: Integers) -> int:
    """Number the keys by first appearance. Returns how many are distinct."""
    bits, count, row = _FIRST_TABLE_BITS, 0, 0
    while row < len(keys):
        table = _table(distinct, count, bits)
        while row < len(keys) and 3 * count < len(table):
            slot = _slot(keys[row], bits)
            while table[slot] >= 0 and distinct[table[slot]] != keys[row]:
                slot = (slot + 1) & (len(table) - 1)
            if table[slot] < 0:
                table[slot], distinct[count] = count, keys[row]
                count += 1
            codes[row] = table[slot]
            row += 1
        bits += 2
    return count


@subroutine(inline="always")
def _same_text(text: Bytes, start: int, stop: int, other: int, other_stop: int) -> bool:
    if stop - start != other_stop - other:
        return False
    difference = 0
    for offset in range(stop - start):
        difference |= text[np.uint64(start + offset)] ^ text[np.uint64(other + offset)]
    return difference == 0


@kernel(f"int64({readonly('uint8', 1)}, uint8, int32[::1], int64[::1], int64[::1])")
def number_texts(
    text: Bytes, separator: int, codes: Integers32, starts: Integers, stops: Integers
) -> int:
    """Number the keys between separators by first appearance, and note where each first stands.

    Returns how many are distinct, or -1 if there are more keys than `codes` has room for.
    """
    hashes = np.empty(len(codes), np.int64)
    bits, count, row, stop = _FIRST_TABLE_BITS, 0, 0, -1
    while row < len(codes):
        table = _table(hashes, count, bits)
        while row < len(codes) and 3 * count < len(table):
            start = stop = stop + 1
            hashed = 0
            while stop < len(text) and text[np.uint64(stop)] != separator:
                hashed = hashed * 129 + text[np.uint64(stop)]
                stop += 1
            slot = _slot(hashed, bits)
            code = table[slot]
            while code >= 0 and not (
                hashes[code] == hashed and _same_text(text, start, stop, starts[code], stops[code])
            ):
                slot = (slot + 1) & (len(table) - 1)
                code = table[slot]
            if code < 0:
                code = table[slot] = count
                hashes[count], starts[count], stops[count] = hashed, start, stop
                count += 1
            codes[row] = code
            row += 1
        bits += 2
    return count if stop == len(text) else -1


_CODES = readonly("int32", 1)


@kernel(
    f"int64({_CODES}, {_CODES}, {readonly('float64', 1)}, {_CODES}, {_CODES},"
    " float64[:, ::1], uint8[:, ::1])"
)
def scatter(
    genes: Integers32,
    samples: Integers32,
    values: Floats,
    row_of: Integers32,
    column_of: Integers32,
    matrix: Floats,
    hits: Bytes,
) -> int:
    """Write the cells whose row lies within `matrix`, counting up to two `hits` on each.

    Returns how many cells were hit for the second time.
    """
    repeated = 0
    for cell in range(len(values)):
        row = row_of[genes[cell]]
        if 0 <= row < len(matrix):
            column = column_of[samples[cell]]
            matrix[row, column] = values[cell]
            if hits[row, column] < 2:
                repeated += hits[row, column]
                hits[row, column] += 1
    return repeated
