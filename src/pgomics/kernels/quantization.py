"""Data conditioning, section 3.1 of the biclustering paper: from values to numbered levels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from pgomics.errors import InvalidArgument
from pgomics.kernels.arrays import Block, Floats, Integers, Integers32
from pgomics.kernels.portable import portable
from pgomics.kernels.rows import Rows

# The last three are chosen from the data: "fine" and "coarse" are widths, "default" may be none.
Method = Literal["levels", "width", "quantiles", "discrete", "default", "fine", "coarse"]
Scope = Literal["matrix", "gene"]
Scale = Literal["linear", "log"]
Missing = Literal["skip", "zero"]
# Levels, and the number of cells at each.
Counts = tuple[Integers, Integers]

MISSING = -1
MOST_LEVELS = 10**12
# Codes are subtracted modulo twice this. Adding it marks a negative value, and two such cancel.
NEGATIVE = 2**55
CODE_MASK = 2 * NEGATIVE - 1

_SAMPLED_CELLS = 2**20
_MOST_DISCRETE_VALUES, _MOST_DISCRETE_INTEGERS = 32, 256
_DEFAULT_QUANTILES = 5


@portable
@dataclass(frozen=True)
class Rule:
    """How to quantize. `amount` is the number of levels or quantiles, or the width."""

    method: Method
    amount: float | None = None
    scope: Scope = "matrix"
    scale: Scale = "linear"

    @property
    def is_automatic(self) -> bool:
        return self.method in ("default", "fine", "coarse")


@dataclass(frozen=True)
class Quantized:
    """A matrix of levels. `cells` is samples × genes, and indexes the other arrays or is MISSING.

    The coherent patterns compare `codes`: by their ratios if `by_ratio`, else their differences.
    """

    rule: Rule
    width: float | None
    cells: Integers32
    levels: Integers
    codes: Integers
    lower: Floats
    upper: Floats

    @property
    def by_ratio(self) -> bool:
        return self.rule.method == "discrete" and self.rule.scale == "log"

    @property
    def centroids(self) -> Floats:
        """Equation 5."""
        if self.rule.scale == "linear" or self.rule.method == "discrete":
            return self.lower / 2 + self.upper / 2
        middle: Floats = np.sqrt(np.abs(self.lower)) * np.sqrt(np.abs(self.upper))
        return np.copysign(middle, self.lower)


def conditioned(values: Floats, missing: Missing) -> Floats:
    """The paper's zero method if it is asked for, in place."""
    return np.nan_to_num(values, copy=False) if missing == "zero" else values


def quantize(rows: Rows, grid: "Grid") -> Quantized:
    """Algorithm 1 and its variants."""
    cells = np.empty(rows.shape[::-1], np.int32)
    blocks: list[tuple[slice, Integers]] = []

    def number(block: Block) -> tuple[slice, Integers]:
        levels, cells.T[block.rows] = _occupied(grid.levels(block.values))
        return block.rows, levels

    def renumber(block: tuple[slice, Integers]) -> None:
        genes, levels = block
        cells[:, genes] = np.append(np.searchsorted(occupied, levels), MISSING)[cells[:, genes]]

    rows.feed(number, blocks.append)
    occupied = np.unique(np.concatenate([levels for _, levels in blocks]))
    rows.workers.map(renumber, blocks)
    return grid.described(occupied, cells)


def count_levels(rows: Rows, grid: "Grid") -> tuple[Quantized, Integers]:
    """The occupied levels without their cells, and how many cells each has."""
    occupied, counts = _added_up(rows.on_each_part(_count_levels, grid))
    return grid.described(occupied, np.empty((0, 0), np.int32)), counts


@portable
def _count_levels(rows: Rows, grid: "Grid") -> Counts:
    def count(block: Block) -> Counts:
        levels, places = _occupied(grid.levels(block.values))
        return levels, np.bincount(places.ravel() - MISSING, minlength=len(levels) + 1)[1:]

    parts = [(np.empty(0, np.int64), np.empty(0, np.int64))]
    rows.feed(count, parts.append)
    return _added_up(parts)


def _added_up(parts: list[Counts]) -> Counts:
    levels, counts = map(np.concatenate, zip(*parts, strict=True))
    occupied, places = np.unique(levels, return_inverse=True)
    return occupied, np.bincount(places, counts, len(occupied)).astype(np.int64)


def fit_grid(rows: Rows, rule: Rule, sample: Callable[[int], Floats]) -> "Grid":
    """`sample(step)` gives every step-th row, from which an automatic rule is chosen."""
    if rule.is_automatic:
        rule = _default_rule(rows, rule, sample)
    width = rule.amount if rule.method == "width" else None
    if rule.scope == "gene":
        return Grid(rule, width, np.empty(0), np.empty(0))
    ascending, edges = _landmarks(rows, rule), np.empty(0)
    if rule.method == "quantiles":
        edges = _quantile_edges(ascending, int(rule.amount or 0))
    elif rule.method == "levels" and ascending.size:
        width = float(ascending[-1] - ascending[0]) / (rule.amount or 1)  # Equation 6.
    if rule.method != "discrete":
        ascending = np.concatenate([ascending[:1], ascending[-1:]])
    return Grid(rule, width, ascending, edges)


def _landmarks(rows: Rows, rule: Rule) -> Floats:
    """In order: all values for quantiles, the distinct ones if discrete, and else the extremes."""
    if rule.method == "quantiles":
        values = _landmarks_of_part(rows, rule)  # Too many for a shard to answer with.
        values.sort()
        return values
    return np.unique(np.concatenate(rows.on_each_part(_landmarks_of_part, rule)))


@portable
def _landmarks_of_part(rows: Rows, rule: Rule) -> Floats:
    def of_block(block: Block) -> Floats:
        present = _present(_on_scale(block.values, rule))
        if rule.method == "quantiles" or not present.size:
            return present
        if rule.method == "discrete":
            return np.unique(present)
        return np.array([present.min(), present.max()])

    parts = [np.empty(0)]
    rows.feed(of_block, parts.append)
    return np.concatenate(parts)


@portable
@dataclass(frozen=True)
class Grid:
    """A rule fitted to a matrix. Levels count from 1; 0 is none, and a sign is the value's.

    On the log scale, a level is a range of log2 |value| and a sign, and zero has none. `sorted`
    has the distinct values if they are the levels, and else the least and the greatest.
    """

    rule: Rule
    width: float | None
    sorted: Floats
    edges: Floats

    @property
    def amount(self) -> float:
        return self.rule.amount or 0.0

    def described(self, levels: Integers, cells: Integers32) -> Quantized:
        return Quantized(
            self.rule, self.width, cells, levels, self.codes(levels), *self.bounds(levels)
        )

    def levels(self, block: Floats) -> Integers:
        scaled, rule = _on_scale(block, self.rule), self.rule
        if rule.scope == "matrix" and not self.sorted.size:
            return np.zeros(block.shape, np.int64)
        if rule.method == "discrete":
            return np.where(np.isnan(scaled), 0, np.searchsorted(self.sorted, scaled) + 1)
        below: Floats | Integers
        if rule.method == "quantiles" and rule.scope == "matrix":
            below = np.searchsorted(self.edges, scaled, "right")
        elif rule.method == "quantiles":
            below = np.array([_gene_quantiles(gene, int(self.amount)) for gene in scaled])
        elif rule.scope == "matrix":
            below = self._intervals_below(scaled, self.sorted[:1], self.sorted[-1:])
        else:
            least, most = (end.reduce(scaled, axis=1, keepdims=True) for end in (np.fmin, np.fmax))
            below = self._intervals_below(scaled, least, most)
        levels: Integers = np.where(np.isnan(scaled), 0, below + 1).astype(np.int64)
        return levels if rule.scale == "linear" else np.where(block < 0, -levels, levels)

    def _intervals_below(self, scaled: Floats, least: Floats, most: Floats) -> Floats:
        """Equation 7: intervals are closed below, and the last of a given number also above."""
        by_count = self.rule.method == "levels"
        with np.errstate(over="ignore", invalid="ignore"):
            width = np.where(most > least, most - least, np.inf) / self.amount
            width = width if by_count else np.full_like(least, self.amount)
            # In binary, 0.3 is a little short of three times 0.1; it still belongs to that edge.
            slack = 4 * np.finfo(float).eps * (np.maximum(np.abs(scaled), np.abs(least)) / width)
            below: Floats = np.floor((scaled - least) / width + np.minimum(slack, 1e-3))
            if np.isinf(most - least).any() or (below > MOST_LEVELS).any():
                raise InvalidArgument(
                    f"{self.rule.method} {self.amount:g} cannot divide the values from "
                    f"{np.nanmin(least):g} to {np.nanmax(most):g}",
                    detail=f"There can be at most {MOST_LEVELS:,} levels, of finite width.",
                    hint="Pass a larger width, or quantiles.",
                )
        return np.minimum(below, self.amount - 1) if by_count else below

    def codes(self, levels: Integers) -> Integers:
        if self.rule.method == "discrete":
            return _whole_numbers(self.sorted)
        return np.where(levels < 0, NEGATIVE - levels, levels)

    def bounds(self, levels: Integers) -> tuple[Floats, Floats]:
        """In the data's units; NaN where each gene has its own."""
        if self.rule.scope == "gene" or not levels.size:
            return np.full(len(levels), np.nan), np.full(len(levels), np.nan)
        if self.rule.method == "discrete":
            return self.sorted, self.sorted
        least, most = self.sorted[0], self.sorted[-1]
        steps = np.array([np.abs(levels) - 1, np.abs(levels)])
        if self.width is None:
            ends = np.concatenate([[least], np.minimum(self.edges, most), [most]])[steps]
        else:
            ends = least + steps * self.width
            digits = _decimal_places(ends)
            ends = np.where(steps == 0, least, np.round(ends, digits) if 0 <= digits < 23 else ends)
            if self.rule.method == "levels":
                ends[steps == self.amount] = most
        if self.rule.scale == "log":
            ends = np.sort(np.exp2(ends) * np.sign(levels), axis=0)
        return ends[0], ends[1]


def _default_rule(rows: Rows, asked: Rule, every: Callable[[int], Floats]) -> Rule:
    """Few distinct values stay as they are; others get a width from the interquartile range."""
    if asked.scope == "gene":
        return replace(asked, method="quantiles", amount=_DEFAULT_QUANTILES)
    some = every(1 + rows.shape[0] * rows.shape[1] // _SAMPLED_CELLS)
    discrete = replace(asked, method="discrete")
    if (
        asked.method == "default"
        and _are_few(np.unique(_present(_on_scale(some, discrete))))
        and _are_few(_landmarks(rows, discrete))
    ):
        return discrete
    sample = _present(_on_scale(some, asked))
    spread = _interquartile_range(sample) or _interquartile_range(np.unique(sample))
    width = float(f"{(spread if asked.method == 'coarse' else spread / 4):.2g}") or 1.0
    if asked.scale == "linear":
        if np.all(sample == np.rint(sample)):
            width = max(1.0, float(np.rint(width)))  # Else levels hold unequally many integers.
        ends = _landmarks(rows, replace(asked, method="width"))
        if not (ends.size and float(ends[-1]) - float(ends[0]) < width * MOST_LEVELS):
            return replace(asked, method="quantiles", amount=4 * _DEFAULT_QUANTILES)
    return replace(asked, method="width", amount=width)


def _are_few(distinct: Floats) -> bool:
    whole = np.all(distinct == np.rint(distinct))
    return len(distinct) <= (_MOST_DISCRETE_INTEGERS if whole else _MOST_DISCRETE_VALUES)


def _interquartile_range(values: Floats) -> float:
    return float(np.ptp(np.quantile(values, [0.25, 0.75]))) if values.size else 0.0


def _quantile_edges(ascending: Floats, n_quantiles: int) -> Floats:
    """The least value of each quantile but the first. Equal values go where their mean rank is."""
    n = len(ascending)
    if not n:
        return ascending
    cuts = np.arange(1, n_quantiles) * n / n_quantiles
    straddling = ascending[cuts.astype(np.int64)]
    first = np.searchsorted(ascending, straddling, "left")
    after = np.searchsorted(ascending, straddling, "right")
    following = np.where(after < n, ascending[np.minimum(after, n - 1)], np.inf)
    return np.where(first + after >= 2 * cuts, straddling, following)


def _gene_quantiles(gene: Floats, n_quantiles: int) -> Integers:
    return np.searchsorted(_quantile_edges(np.sort(_present(gene)), n_quantiles), gene, "right")


def _whole_numbers(values: Floats) -> Integers:
    """Decimals on a common unit, so that 0.3 − 0.1 equals 0.5 − 0.3."""
    if not values.any():
        return np.zeros(len(values), np.int64)
    digits = _decimal_places(values)
    scaled = np.rint(values * 10.0 ** (digits // 2) * 10.0 ** (digits - digits // 2))
    whole: Integers = scaled.astype(np.int64)
    return whole // int(np.gcd.reduce(whole))


def _decimal_places(values: Floats) -> int:
    """How many leave the largest value 14 significant digits."""
    return 13 - int(np.floor(np.log10(np.clip(np.abs(values).max(), 1e-320, 1e308))))


def _occupied(levels: Integers) -> tuple[Integers, Integers]:
    """The levels that occur, and each cell's place among them."""
    least = min(int(levels.min()), 0)
    if int(levels.max()) - least > levels.size:
        occupied = np.unique(levels[levels != 0])
        return occupied, np.where(levels == 0, MISSING, np.searchsorted(occupied, levels))
    occurs = np.bincount((levels - least).ravel(), minlength=1 - least) > 0
    occurs[-least] = False
    places = np.where(occurs, np.cumsum(occurs) - 1, MISSING)
    return np.flatnonzero(occurs) + least, places[levels - least]


def _on_scale(values: Floats, rule: Rule) -> Floats:
    if rule.scale == "linear":
        return values
    nonzero = np.where(values == 0, np.nan, values)
    return nonzero if rule.method == "discrete" else np.log2(np.abs(nonzero))


def _present(values: Floats) -> Floats:
    present: Floats = values[~np.isnan(values)]
    return present
