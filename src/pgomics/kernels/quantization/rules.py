"""How to quantize, and the levels that come of it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from pgomics.kernels.arrays import Floats, Integers
from pgomics.kernels.portable import portable

# The last three are chosen from the data: "fine" and "coarse" are widths, "default" may be none.
Method = Literal["levels", "width", "quantiles", "discrete", "default", "fine", "coarse"]
Scope = Literal["matrix", "gene"]
Scale = Literal["linear", "log"]
Missing = Literal["skip", "zero"]

MISSING = -1
MOST_LEVELS = 10**12
# Codes are subtracted modulo twice this. Adding it marks a negative value, and two such cancel.
NEGATIVE = 2**55
CODE_MASK = 2 * NEGATIVE - 1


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

    def on_scale(self, values: Floats) -> Floats:
        """What the levels divide; NaN for a value that has none."""
        if self.scale == "linear":
            return values
        nonzero = np.where(values == 0, np.nan, values)
        return nonzero if self.method == "discrete" else np.log2(np.abs(nonzero))


@dataclass(frozen=True)
class Levels:
    """Occupied levels, in any order.

    The coherent patterns compare `codes`: by their ratios if `by_ratio`, else their differences.
    """

    rule: Rule
    width: float | None
    numbers: Integers
    n_cells: Integers
    codes: Integers
    lower: Floats
    upper: Floats

    def __len__(self) -> int:
        return len(self.numbers)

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
    """The paper's zero method if it is asked for."""
    return np.nan_to_num(values) if missing == "zero" else values
