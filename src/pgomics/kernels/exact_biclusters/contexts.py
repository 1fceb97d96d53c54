"""Turns a pattern into contexts: rows with items, whose closed sets are its maximal biclusters.

Each cell joins one row to one item. A row is a gene or, where genes must be flat, a gene at one
level. An item is a sample or, where samples must be flat, a sample at one level. A coherent
bicluster has flat samples once one of them is subtracted from the rest (Property 1, transposed);
there is a context for each such reference, which yields the biclusters whose last sample it is.
"""

from typing import NamedTuple

import numpy as np

from pgomics.kernels.arrays import Integers, Integers32
from pgomics.kernels.exact_biclusters.machine import float_bits
from pgomics.kernels.exact_biclusters.patterns import Goal
from pgomics.kernels.jit import kernel, readonly
from pgomics.kernels.quantization import CODE_MASK, MISSING, Quantized

GOLDEN_RATIO = 0x9E3779B97F4A7C15 - 2**64  # Multiplying by it spreads a key over the top bits.


class Context(NamedTuple):
    """Row r is of `genes[r]` and has the items `entries[starts[r]:starts[r + 1]]`.

    Item i is of `samples[i]`. A set with an item from `n_allowed` on belongs to another context.
    """

    genes: Integers32
    starts: Integers32
    entries: Integers32
    samples: Integers32
    n_allowed: int


class Contexts:
    """The contexts of one search, largest first. Each is made when it is asked for."""

    def __init__(self, matrix: Quantized, goal: Goal) -> None:
        self._matrix, self._goal = matrix, goal
        n_samples = len(matrix.cells)
        self._references = range(n_samples - 1, goal.min_samples - 2, -1)

    def __len__(self) -> int:
        return len(self._references) if self._by_last_sample else 1

    @property
    def _by_last_sample(self) -> bool:
        return self._goal.shape.coherent and not self._goal.samples

    def __getitem__(self, index: int) -> Context:
        matrix, goal = self._matrix, self._goal
        n_samples, n_genes = matrix.cells.shape
        if goal.shape.flat_genes:
            rows = _number(matrix.cells.T, np.arange(len(matrix.levels)))[0].T
        else:
            rows = np.broadcast_to(np.arange(n_genes, dtype=np.int32), (n_samples, n_genes))
        if goal.shape.coherent:
            reference = matrix.cells[goal.samples[0] if goal.samples else self._references[index]]
            items, firsts = _number(matrix.cells, matrix.codes, reference, matrix.by_ratio)
        else:
            keys = np.arange(len(matrix.levels)) * goal.shape.flat_samples
            items, firsts = _number(matrix.cells, keys)

        if goal.genes:
            given = items[:, goal.genes]
            items[(items != given[:, :1]) | (given != given[:, :1]).any(axis=1)[:, None]] = MISSING
            if goal.shape.flat_genes:
                rows = _split(rows.T, goal.genes)[0].T
        if goal.samples:
            given = np.where(items[goal.samples, :] == MISSING, MISSING, rows[goal.samples, :])
            items[(rows != given[0]) | (given != given[0]).any(axis=0)] = MISSING
            items, firsts = _split(items, goal.samples)

        last = self._references[index] if self._by_last_sample else n_samples - 1
        samples = np.repeat(np.arange(n_samples, dtype=np.int32), np.diff(firsts))
        return Context(*_rows_of_items(rows, items, goal.min_samples), samples, firsts[last + 1])


def _number(
    cells: Integers32, codes: Integers, reference: Integers32 | None = None, by_ratio: bool = False
) -> tuple[Integers32, Integers]:
    """Number the distinct codes of each line, less those of a reference line, from line to line.

    Also returns the first number of each line, and after them the count.
    """
    if reference is None:
        return _number_offsets(cells, codes, np.zeros(cells.shape[1], np.int64), False)
    numbers, firsts = _number_offsets(cells, codes, np.append(codes, 1)[reference], by_ratio)
    numbers[:, reference == MISSING] = MISSING
    return numbers, firsts


def _split(numbers: Integers32, lines: tuple[int, ...]) -> tuple[Integers32, Integers]:
    """Renumber so that cells share a number only where all of `lines` have equal numbers too."""
    groups = np.unique(numbers[lines, :], axis=1, return_inverse=True)[1].ravel()
    spaced = np.arange(int(numbers.max()) + 1) * len(groups)
    return _number_offsets(numbers, spaced, groups.astype(np.int64), False)


def _number_offsets(
    cells: Integers32, codes: Integers, bases: Integers, by_ratio: bool
) -> tuple[Integers32, Integers]:
    numbers, firsts = np.empty(cells.shape, np.int32), np.zeros(len(cells) + 1, np.int64)
    n_bits = cells.shape[1].bit_length() + 2
    table = np.full((2**n_bits, 2), -1, np.int64)
    _hash_offsets(cells, codes, bases, by_ratio, table, n_bits, numbers, firsts)
    return numbers, firsts


@kernel("void(i4[:, :], i8[::1], i8[::1], b1, i8[:, ::1], i8, i4[:, ::1], i8[::1])")
def _hash_offsets(
    cells: Integers32,
    codes: Integers,
    bases: Integers,
    by_ratio: bool,
    table: Integers,
    n_bits: int,
    numbers: Integers32,
    firsts: Integers,
) -> None:
    n_numbers, last_slot = 0, len(table) - 1
    for line in range(cells.shape[0]):
        first = n_numbers  # Slots with an earlier line's numbers count as free.
        for k in range(cells.shape[1]):
            if cells[line, k] < 0:
                numbers[line, k] = -1
                continue
            code = codes[cells[line, k]]
            key = float_bits(code / bases[k]) if by_ratio else (code - bases[k]) & CODE_MASK
            slot = (key * GOLDEN_RATIO >> (64 - n_bits)) & last_slot
            while (table[slot, 0] >= first) & (table[slot, 1] != key):
                slot = (slot + 1) & last_slot
            is_new = table[slot, 0] < first
            number = n_numbers if is_new else table[slot, 0]
            table[slot, 0], table[slot, 1] = number, key
            numbers[line, k] = number
            n_numbers += is_new
        firsts[line + 1] = n_numbers


def _rows_of_items(
    rows: Integers32, items: Integers32, min_items: int
) -> tuple[Integers32, Integers32, Integers32]:
    n_rows = int(rows.max()) + 1
    sizes, genes = np.zeros(n_rows, np.int32), np.empty(n_rows, np.int32)
    _measure_rows(rows, items, sizes, genes)
    kept = np.flatnonzero(sizes >= min_items)
    starts = np.zeros(len(kept) + 1, np.int32)
    np.cumsum(sizes[kept], out=starts[1:])
    ends = np.full(n_rows, -1, np.int32)
    ends[kept] = starts[:-1]
    entries = np.empty(starts[-1], np.int32)
    _fill_rows(rows, items, ends, entries)
    return genes[kept], starts, entries


@kernel(f"void({readonly('i4', 2, 'A')}, i4[:, ::1], i4[::1], i4[::1])")
def _measure_rows(
    rows: Integers32, items: Integers32, sizes: Integers32, genes: Integers32
) -> None:
    for sample in range(items.shape[0]):
        for gene in range(items.shape[1]):
            if items[sample, gene] >= 0:
                sizes[rows[sample, gene]] += 1
                genes[rows[sample, gene]] = gene


@kernel(f"void({readonly('i4', 2, 'A')}, i4[:, ::1], i4[::1], i4[::1])")
def _fill_rows(rows: Integers32, items: Integers32, ends: Integers32, entries: Integers32) -> None:
    for gene in range(items.shape[1]):
        for sample in range(items.shape[0]):
            row = rows[sample, gene]
            if items[sample, gene] >= 0 and ends[row] >= 0:
                entries[ends[row]] = items[sample, gene]
                ends[row] += 1
