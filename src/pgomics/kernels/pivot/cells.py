"""Cells with numbered keys, kept in memory up to a budget and in a file beyond it."""

from collections.abc import Iterator
from typing import IO, Literal, NamedTuple

import numpy as np

from pgomics.kernels.arrays import Floats, Integers, Integers32
from pgomics.kernels.pivot.compiled import number_integers, number_texts

Aggregate = Literal["mean", "median", "max", "sum"]


class Cells(NamedTuple):
    genes: Integers32
    samples: Integers32
    values: Floats


class Numbered(NamedTuple):
    """Row i has the key `distinct[codes[i]]`."""

    codes: Integers32
    distinct: list[int] | list[bytes]


def numbered_integers(keys: Integers) -> Numbered:
    codes, distinct = np.empty(len(keys), np.int32), np.empty(len(keys), np.int64)
    count = number_integers(keys, codes, distinct)
    return Numbered(codes, distinct[:count].tolist())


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
        self.numbers: dict[int | bytes, int] = {}

    def renumber(self, chunk: Numbered) -> Integers32:
        numbers = self.numbers
        overall = [numbers.setdefault(key, len(numbers)) for key in chunk.distinct]
        return np.array(overall, np.int32).take(chunk.codes)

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
        self._spilled_sizes: list[int] = []

    def add(self, cells: Cells) -> None:
        self._budget -= sum(part.nbytes for part in cells)
        if self._budget >= 0:
            self._kept.append(cells)
            return
        self._spilled_sizes.append(len(cells.values))
        for part in cells:
            self._overflow.write(part.data)

    def __iter__(self) -> Iterator[Cells]:
        yield from self._kept
        self._overflow.seek(0)
        for size in self._spilled_sizes:
            genes, samples = np.frombuffer(self._overflow.read(8 * size), np.int32).reshape(2, -1)
            yield Cells(genes, samples, np.frombuffer(self._overflow.read(8 * size), np.float64))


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
