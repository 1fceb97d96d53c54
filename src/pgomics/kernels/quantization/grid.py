"""A rule fitted to a matrix: the level of each value, and the bounds of each level."""

from dataclasses import dataclass

import numpy as np

from pgomics.errors import InvalidArgument
from pgomics.kernels.arrays import Floats, Integers
from pgomics.kernels.portable import portable
from pgomics.kernels.quantization.rules import MOST_LEVELS, NEGATIVE, Levels, Rule
from pgomics.kernels.quantization.tallies import edges_of_sorted, present


@portable
@dataclass(frozen=True)
class Grid:
    """Levels count from 1; 0 is none, and a sign is the value's.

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

    def described(self, levels: Integers, n_cells: Integers) -> Levels:
        codes = self._codes(levels)
        return Levels(self.rule, self.width, levels, n_cells, codes, *self.bounds(levels))

    def levels(self, block: Floats) -> Integers:
        scaled, rule = self.rule.on_scale(block), self.rule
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
        below += 1
        below[np.isnan(scaled)] = 0
        levels = below.astype(np.int64, copy=False)
        return levels if rule.scale == "linear" else np.where(block < 0, -levels, levels)

    def _intervals_below(self, scaled: Floats, least: Floats, most: Floats) -> Floats:
        """Equation 7: intervals are closed below, and the last of a given number also above."""
        by_count = self.rule.method == "levels"
        with np.errstate(over="ignore", invalid="ignore"):
            width = np.where(most > least, most - least, np.inf) / self.amount
            width = width if by_count else np.full_like(least, self.amount)
            # In binary, 0.3 is a little short of three times 0.1; it still belongs to that edge.
            slack = np.abs(scaled)
            np.maximum(slack, np.abs(least), out=slack)
            slack /= width / (4 * np.finfo(float).eps)
            below: Floats = scaled - least
            below /= width
            below += np.minimum(slack, 1e-3, out=slack)
            np.floor(below, out=below)
            if np.isinf(most - least).any() or ((most - least) / width > MOST_LEVELS + 1).any():
                raise InvalidArgument(
                    f"{self.rule.method} {self.amount:g} cannot divide the values from "
                    f"{np.nanmin(least):g} to {np.nanmax(most):g}",
                    detail=f"There can be at most {MOST_LEVELS:,} levels, of finite width.",
                    hint="Pass a larger width, or quantiles.",
                )
        return np.minimum(below, self.amount - 1, out=below) if by_count else below

    def _codes(self, levels: Integers) -> Integers:
        if self.rule.method == "discrete":
            return _whole_numbers(self.sorted)[levels - 1]
        return np.where(levels < 0, NEGATIVE - levels, levels)

    def bounds(self, levels: Integers) -> tuple[Floats, Floats]:
        """In the data's units; NaN where each gene has its own."""
        if self.rule.scope == "gene" or not levels.size:
            return np.full(len(levels), np.nan), np.full(len(levels), np.nan)
        if self.rule.method == "discrete":
            return self.sorted[levels - 1], self.sorted[levels - 1]
        least, most = self.sorted[0], self.sorted[-1]
        steps = np.array([np.abs(levels) - 1, np.abs(levels)])
        if self.width is None:
            ends = np.concatenate([[least], np.minimum(self.edges, most), [most]])[steps]
        else:
            ends = least + steps * self.width
            top = self._intervals_below(self.sorted[1:], self.sorted[:1], self.sorted[1:])[0] + 1
            digits = _decimal_places(np.array([least, least + top * self.width]))
            ends = np.where(steps == 0, least, np.round(ends, digits) if 0 <= digits < 23 else ends)
            if self.rule.method == "levels":
                ends[steps == self.amount] = most
        if self.rule.scale == "log":
            ends = np.sort(np.exp2(ends) * np.sign(levels), axis=0)
        return ends[0], ends[1]


def _gene_quantiles(gene: Floats, n_quantiles: int) -> Integers:
    return np.searchsorted(edges_of_sorted(np.sort(present(gene)), n_quantiles), gene, "right")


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
