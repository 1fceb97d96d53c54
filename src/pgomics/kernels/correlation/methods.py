"""The measures of association, and how each scores a variable before n, L and Q are summed."""

from typing import Literal, NamedTuple

from pgomics.kernels.portable import portable

MethodName = Literal["pearson", "spearman", "bicor", "covariance"]

CENTRED, UNSCALED, RANKS, BIWEIGHTS = range(4)
_SCORINGS = {"pearson": CENTRED, "covariance": UNSCALED, "spearman": RANKS, "bicor": BIWEIGHTS}

FEWEST_SAMPLES = 3

# Once n Q − L² is this small a part of n Q, it has lost four digits, and its pair is centred anew.
CANCELLATION = 1e-4
# Below this, the product of two variances could underflow.
TINY_SPREAD = 1e-120


@portable
class Method(NamedTuple):
    """`robust=False` gives one side of a bicor Pearson's scores, as WGCNA's `robustY` does."""

    name: MethodName
    max_p_outliers: float = 1.0
    robust: bool = True

    @property
    def scoring(self) -> int:
        return _SCORINGS[self.name] if self.robust else CENTRED

    @property
    def by_order(self) -> bool:
        """Whether a score depends on the other samples, so that a pair must be scored together."""
        return self.name in ("spearman", "bicor")
