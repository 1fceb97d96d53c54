"""Cells with numbered keys, kept in memory up to a budget and in a file beyond it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import IO, Any, Literal, NamedTuple

import numpy as np

from pgomics.kernels.arrays import Floats, Integers, Integers32
from pgomics.kernels.pivot.compiled import number_integers, number_texts

Aggregate = Literal["mean", "median", "max", "sum"]


class Cells(NamedTuple):
    """Cell i is of the gene numbered `gene_numbers[genes[i]]`, and likewise for its sample."""

    genes: Integers32
    samples: Integers32
    values: Floats
    gene_numbers: Integers32
    sample_numbers: Integers32


class Numbered(NamedTuple):
    """Row i has the key `distinct[codes[i]]`."""

    codes: Integers32
    distinct: list[int] | list[bytes]


def numbered_integers(keys: Integers) -> Numbered:
    codes, distinct = np.empty(len(keys), np.int32), np.empty(len(keys), np.int64)
    count = number_integers(keys, codes, distinct)
    return Numbered(codes, distinct[:count].tolist())


def split_pairs(pairs: Integers) -> tuple[Integers, Integers]:
    """The two 32-bit keys of each high · 2³² + low."""
    low = pairs.astype(np.int32).astype(np.int64)
    return (pairs - low) >> 32, low


def numbered_texts(joined: bytes, separator: str, n_keys: int) -> Numbered | None:
    """None if a key holds the separator."""
    codes = np.empty(n_keys, np.int32)
    starts, stops = np.empty((2, n_keys), np.int64)
    count = number_texts(np.frombuffer(joined, np.uint8), ord(separator), codes, starts, stops)
    if count < 0:
        return None
    spans = map(slice, starts[:count].tolist(), stops[:count].tolist())
    return Numbered(codes, list(map(joined.__getitem__, spans)))


class Keys:
    """Gives the keys of all chunks one numbering."""

    def __init__(self) -> None:
        self.numbers: defaultdict[int | bytes, int] = defaultdict()
        self.numbers.default_factory = self.numbers.__len__

    def number(self, keys: list[int] | list[bytes]) -> Integers32:
        return np.fromiter(map(self.numbers.__getitem__, keys), np.int32, len(keys))

    def in_order(self) -> tuple[list[str], Integers32]:
        """The names, with integers by value and text by code point, and each number's place."""
        ordered = sorted(self.numbers)
        place = np.empty(len(ordered), np.int32)
        place[[self.numbers[key] for key in ordered]] = np.arange(len(ordered))
        return [key.decode() if isinstance(key, bytes) else str(key) for key in ordered], place


class CellStore:
    """Chunks of cells that can be read again and again."""

    def __init__(self, budget: int, overflow: IO[bytes]) -> None:
        self._budget = budget
        self._kept: list[Cells] = []
        self._overflow = overflow
        self._spilled: list[list[tuple[int, np.dtype[Any]]]] = []

    def add(self, cells: Cells) -> None:
        self._budget -= sum(part.nbytes for part in cells)
        if self._budget >= 0:
            self._kept.append(cells)
            return
        self._spilled.append([(part.nbytes, part.dtype) for part in cells])
        for part in cells:
            self._overflow.write(part.data)

    def __iter__(self) -> Iterator[Cells]:
        yield from self._kept
        self._overflow.seek(0)
        for parts in self._spilled:
            yield Cells(*(np.frombuffer(self._overflow.read(size), kind) for size, kind in parts))


def aggregate_by_cell(cell: Integers, values: Floats, how: Aggregate) -> tuple[Integers, Floats]:
    """Each distinct cell with the aggregate of its values, whatever order they came in."""
    order = np.lexsort((values, cell))
    cell, values = cell[order], values[order]
    first = np.flatnonzero(np.diff(cell, prepend=-1))
    count = np.diff(first, append=len(cell))
    if how == "max":
        return cell[first], values[first + count - 1]
    if how == "median":
        return cell[first], (values[first + (count - 1) // 2] + values[first + count // 2]) / 2
    total = np.add.reduceat(values, first)
    return cell[first], total if how == "sum" else total / count
