"""The cells of a vertical table, kept in memory up to a budget and in a file beyond it."""

import os
from collections.abc import Callable
from typing import IO, Any, Literal

import numpy as np
from numpy.typing import NDArray

from pgomics.kernels.arrays import Floats, Integers

Aggregate = Literal["mean", "median", "max", "sum"]
# Gives a range of a vector that was put aside. Any thread may call it.
Kept = Callable[[slice], NDArray[Any]]


class Spool:
    def __init__(self, budget: int, overflow: IO[bytes]) -> None:
        self._budget, self._overflow = budget, overflow

    def keep(self, vector: NDArray[Any]) -> Kept:
        self._budget -= vector.nbytes
        if self._budget >= 0:
            return vector.__getitem__
        offset, length, kind = self._overflow.tell(), len(vector), vector.dtype
        self._overflow.write(vector.data)
        self._overflow.flush()

        def read(part: slice) -> NDArray[Any]:
            start, stop, _ = part.indices(length)
            size, place = (stop - start) * kind.itemsize, offset + start * kind.itemsize
            return np.frombuffer(os.pread(self._overflow.fileno(), size, place), kind)

        return read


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
