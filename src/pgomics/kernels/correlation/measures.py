"""What a sweep computes for each pair: a correlation, or the difference between two."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from pgomics.kernels.arrays import Floats, Integers
from pgomics.kernels.correlation.coefficients import (
    SD_PRODUCT,
    N,
    R,
    correlate_pairs,
    correlate_tile,
    p_values,
    sufficient_statistics,
)
from pgomics.kernels.correlation.methods import Method
from pgomics.kernels.correlation.profiles import Profiles, score, unshifted
from pgomics.kernels.statistics import two_sided_normal
from pgomics.kernels.workers import Workers

if TYPE_CHECKING:
    from pgomics.kernels.correlation.screen import Bounds, Scratch


class Tiled(Protocol):
    """Results for each pair, stacked along a first axis.

    A panel is whatever `prepare` makes of some rows; a slice of it is a panel again.
    """

    @property
    def method(self) -> Method: ...

    def prepare(self, values: Floats, workers: Workers) -> Any: ...

    def tile(self, left: Any, right: Any) -> Floats: ...


class Measure(Tiled, Protocol):
    """Results that can be ranked and tested: the value to rank by, n, then anything else."""

    @property
    def ceiling(self) -> float:
        """No value is larger in size."""

    def pairs(self, left: Any, right: Any, a: Integers, b: Integers) -> Floats: ...

    def band(self, panel: Any) -> Any:
        """A few rows of a panel in the form that `bounds` takes."""

    def bounds(self, left: Any, right: Any, min_n: int, scratch: "Scratch") -> "Bounds": ...

    def p_values(self, results: Floats) -> Floats: ...


class Correlation(NamedTuple):
    """Any of the methods, between two variables."""

    method: Method

    @property
    def ceiling(self) -> float:
        return np.inf if self.method.name == "covariance" else 1.0

    def prepare(self, values: Floats, workers: Workers) -> Profiles:
        return score(values, self.method, workers)

    def tile(self, left: Profiles, right: Profiles) -> Floats:
        return correlate_tile(left, right)

    def pairs(self, left: Profiles, right: Profiles, a: Integers, b: Integers) -> Floats:
        return correlate_pairs(left, right, a, b)

    def band(self, panel: Profiles) -> Any:
        from pgomics.kernels.correlation.screen import UnitVectors

        return panel if self.method.name == "covariance" else UnitVectors(panel)

    def bounds(self, left: Any, right: Any, min_n: int, scratch: "Scratch") -> "Bounds":
        from pgomics.kernels.correlation.screen import bound_correlations

        if self.method.name != "covariance":
            return bound_correlations(left, right, min_n, scratch)
        return _bound_tile(self.tile(left, right), min_n, lambda tile: 1e-9 * tile[SD_PRODUCT])

    def p_values(self, results: Floats) -> Floats:
        return p_values(results, self.method.name)


class SufficientStatistics:
    """The raw n, L and Q, in the order of `Sums`. They are listed, never ranked or tested."""

    method = Method("covariance")

    def prepare(self, values: Floats, workers: Workers) -> Profiles:
        return unshifted(values)

    def tile(self, left: Profiles, right: Profiles) -> Floats:
        return np.stack(np.broadcast_arrays(*sufficient_statistics(left, right)))


class TwoGroups:
    """The profiles of the same variables in two groups of samples."""

    def __init__(self, reference: Profiles, other: Profiles) -> None:
        self.reference, self.other = reference, other

    def __getitem__(self, rows: slice) -> "TwoGroups":
        return TwoGroups(self.reference[rows], self.other[rows])


Z, SMALLER_N, R_REFERENCE, N_REFERENCE, R_OTHER, N_OTHER = range(6)
FEWEST_GROUP_SAMPLES = 4

# Fisher's z is infinite at |r| = 1, and just below that it measures only rounding.
_NEARLY_ONE = 1 - 1e-9


class Difference(NamedTuple):
    """Fisher's test of r in the later samples against r in the first `n_reference`."""

    method: Method
    n_reference: int

    @property
    def ceiling(self) -> float:
        return np.inf

    def prepare(self, values: Floats, workers: Workers) -> TwoGroups:
        groups = np.hsplit(values, [self.n_reference])
        return TwoGroups(*(score(group.copy(), self.method, workers) for group in groups))

    def tile(self, left: TwoGroups, right: TwoGroups) -> Floats:
        reference = correlate_tile(left.reference, right.reference)
        return self._fisher_z(reference, correlate_tile(left.other, right.other))

    def pairs(self, left: TwoGroups, right: TwoGroups, a: Integers, b: Integers) -> Floats:
        reference = correlate_pairs(left.reference, right.reference, a, b)
        return self._fisher_z(reference, correlate_pairs(left.other, right.other, a, b))

    def band(self, panel: TwoGroups) -> TwoGroups:
        return panel

    def bounds(self, left: TwoGroups, right: TwoGroups, min_n: int, scratch: "Scratch") -> "Bounds":
        # Near |r| = 1, atanh magnifies an error of 1e-13 in r to 1e-4.
        return _bound_tile(self.tile(left, right), min_n, lambda tile: 1e-4 * np.sqrt(tile[N]))

    def p_values(self, results: Floats) -> Floats:
        return two_sided_normal(results[Z])

    def _fisher_z(self, reference: Floats, other: Floats) -> Floats:
        results = np.empty((6, *other[R].shape))
        results[R_REFERENCE : N_REFERENCE + 1] = reference[: N + 1]
        results[R_OTHER : N_OTHER + 1] = other[: N + 1]
        np.minimum(reference[N], other[N], out=results[SMALLER_N])
        # Fieller, Hartley and Pearson (1957) found z of a rank correlation to vary 6% more.
        inflation = 1.06 if self.method.name == "spearman" else 1.0
        with np.errstate(divide="ignore", invalid="ignore"):
            error = np.sqrt(inflation / (reference[N] - 3) + inflation / (other[N] - 3))
            np.divide(np.arctanh(other[R]) - np.arctanh(reference[R]), error, out=results[Z])
        perfect = np.maximum(np.abs(reference[R]), np.abs(other[R])) > _NEARLY_ONE
        results[Z][perfect | (results[SMALLER_N] < FEWEST_GROUP_SAMPLES)] = np.nan
        return results


def _bound_tile(tile: Floats, min_n: int, error: Callable[[Floats], Floats]) -> "Bounds":
    from pgomics.kernels.correlation.screen import bound_values

    tile[R][tile[N] < min_n] = np.nan
    return bound_values(tile[R], error(tile))
