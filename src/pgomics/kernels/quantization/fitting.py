"""Fits a rule to a matrix, and chooses one where none is given."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pgomics.kernels.arrays import Block, Floats
from pgomics.kernels.portable import portable
from pgomics.kernels.quantization.grid import Grid
from pgomics.kernels.quantization.rules import MOST_LEVELS, Rule
from pgomics.kernels.quantization.tallies import (
    distinct_values,
    present,
    quantile_edges,
)
from pgomics.kernels.rows import Rows

_SAMPLED_CELLS = 2**20
_MOST_DISCRETE_VALUES, _MOST_DISCRETE_INTEGERS = 32, 256
_DEFAULT_QUANTILES = 5


@dataclass(frozen=True)
class Values:
    """A matrix to quantize. `every(step)` gives every step-th row.

    `extremes` has the least and the greatest value, or nothing if there is none.
    """

    rows: Rows
    extremes: Floats
    every: Callable[[int], Floats]
    most_levels: int


def fit_grid(values: Values, rule: Rule) -> Grid:
    if rule.is_automatic:
        rule = _default_rule(values, rule)
    width, edges = rule.amount if rule.method == "width" else None, np.empty(0)
    if rule.scope == "gene":
        return Grid(rule, width, np.empty(0), edges)
    rows = values.rows.then(_OnScale(rule))
    if rule.method == "discrete":
        return Grid(rule, width, distinct_values(rows, values.most_levels), edges)
    ends = values.extremes
    if rule.scale == "log":
        ends = _extremes(np.concatenate(rows.on_each_part(_extremes_of_part)))
    if rule.method == "quantiles":
        edges = quantile_edges(rows, int(rule.amount or 0))
    elif rule.method == "levels" and ends.size:
        width = (float(ends[1]) - float(ends[0])) / (rule.amount or 1)  # Equation 6.
    return Grid(rule, width, ends, edges)


@portable
@dataclass(frozen=True)
class _OnScale:
    rule: Rule

    def __call__(self, block: Block) -> Floats:
        return self.rule.on_scale(block.values)


@portable
def _extremes_of_part(rows: Rows) -> Floats:
    return _of_each_block(rows, _extremes)


@portable
def _enough_distinct(rows: Rows) -> Floats:
    """All distinct values if they are few, and else enough to show that they are not."""
    return _of_each_block(
        rows, lambda values: np.unique(values)[: _MOST_DISCRETE_INTEGERS + 1].copy()
    )


def _of_each_block(rows: Rows, choose: Callable[[Floats], Floats]) -> Floats:
    parts = [np.empty(0)]
    rows.feed(lambda block: choose(present(block.values)), parts.append)
    return np.concatenate(parts)


def _extremes(values: Floats) -> Floats:
    return np.array([values.min(), values.max()]) if values.size else values


def _default_rule(values: Values, asked: Rule) -> Rule:
    """Few distinct values stay as they are; others get a width from the interquartile range."""
    if asked.scope == "gene":
        return replace(asked, method="quantiles", amount=_DEFAULT_QUANTILES)
    rows, ends = values.rows, values.extremes
    some = values.every(1 + rows.shape[0] * rows.shape[1] // _SAMPLED_CELLS)
    discrete = replace(asked, method="discrete")
    # A few cells mostly show that there are many values, and spare the pass.
    few = np.unique(present(discrete.on_scale(some.ravel()[:: 1 + some.size // 2**14])))
    if asked.method == "default" and _are_few(few):
        distinct = rows.then(_OnScale(discrete)).on_each_part(_enough_distinct)
        if _are_few(np.unique(np.concatenate(distinct))):
            return discrete
    sample = present(asked.on_scale(some))
    spread = _interquartile_range(sample) or _interquartile_range(np.unique(sample))
    width = float(f"{(spread if asked.method == 'coarse' else spread / 4):.2g}") or 1.0
    if asked.scale == "linear":
        if np.all(sample == np.rint(sample)):
            width = max(1.0, float(np.rint(width)))  # Else levels hold unequally many integers.
        if not (ends.size and float(ends[-1]) - float(ends[0]) < width * MOST_LEVELS):
            return replace(asked, method="quantiles", amount=4 * _DEFAULT_QUANTILES)
    return replace(asked, method="width", amount=width)


def _are_few(distinct: Floats) -> bool:
    whole = np.all(distinct == np.rint(distinct))
    return len(distinct) <= (_MOST_DISCRETE_INTEGERS if whole else _MOST_DISCRETE_VALUES)


def _interquartile_range(values: Floats) -> float:
    return float(np.ptp(np.quantile(values, [0.25, 0.75]))) if values.size else 0.0
