"""Merges the probes of a gene into one row."""

from typing import Literal

import numpy as np

from pgomics.kernels.arrays import Floats, Integers

Merge = Literal["mean", "median", "sum"]


def best_of_each_group(score: Floats, group: Integers) -> Integers:
    """For each group in turn, the row of highest score; the first of equals."""
    order = np.lexsort((-score, group))
    return order[np.flatnonzero(np.diff(group[order], prepend=-1))]


def merged_groups(values: Floats, group: Integers, how: Merge) -> Floats:
    """A row per group, numbered from 0, from its members' observed cells."""
    order = np.argsort(group, kind="stable")
    sizes = np.bincount(group)
    first = np.cumsum(sizes) - sizes
    merged = np.empty((len(sizes), values.shape[1]))
    for size in np.unique(sizes):
        groups = np.flatnonzero(sizes == size)
        members = values[order[first[groups, None] + np.arange(size)]]
        count = (~np.isnan(members)).sum(axis=1)
        if how == "median":
            members.sort(axis=1)
            middle = np.stack([np.maximum(count - 1, 0) // 2, count // 2], axis=1)
            merged[groups] = np.take_along_axis(members, middle, axis=1).mean(axis=1)
        else:
            divisor = np.where(count > 0, count if how == "mean" else 1, np.nan)
            merged[groups] = np.nansum(members, axis=1) / divisor
    return merged
