"""Merges the rows of a vertical table that give the same cell."""

from typing import Literal

import numpy as np

from pgomics.kernels.arrays import Floats, Integers

Aggregate = Literal["mean", "median", "max", "sum"]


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
