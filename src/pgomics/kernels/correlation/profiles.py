"""Variables made ready for correlation: their values, their scores and the sums of those."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pgomics.kernels.arrays import Floats, Integers32
from pgomics.kernels.correlation.methods import Method
from pgomics.kernels.workers import Workers

_CELLS_PER_STEP = 1 << 17


@dataclass
class Profiles:
    """Rows of variables. `values` and `scores` are NaN where a cell is missing.

    `order` sorts each row, and has no columns unless the method needs it. `count`, `total` and
    `squares` are n, L and Q of each row's scores.
    """

    method: Method
    values: Floats
    order: Integers32
    scores: Floats
    count: Floats
    total: Floats
    squares: Floats

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice) -> "Profiles":
        arrays = (self.values, self.order, self.scores, self.count, self.total, self.squares)
        return Profiles(self.method, *(array[rows] for array in arrays))  # type: ignore[arg-type]

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    @cached_property
    def complete(self) -> bool:
        return bool((self.count == self.width).all())

    def filled(self) -> Floats:
        """The scores with zero for a missing cell."""
        return self.scores if self.complete else np.where(np.isnan(self.scores), 0, self.scores)

    def present(self) -> Floats:
        return (~np.isnan(self.scores)).astype(np.float64)


def score(values: Floats, method: Method, workers: Workers | None = None) -> Profiles:
    """The profiles of the rows of `values`. Without `workers` it is one step on this thread."""
    if not 0 < method.max_p_outliers <= 1:  # Compiled code indexes with it.
        raise ValueError("max_p_outliers is not a share")
    profiles = _allocate(values, method)
    if workers is None:
        _fill(profiles)
    else:
        height = max(1, _CELLS_PER_STEP // max(1, profiles.width))
        workers.map(_fill, (profiles[row : row + height] for row in range(0, len(values), height)))
    return profiles


def unshifted(values: Floats) -> Profiles:
    """Profiles whose scores are the values themselves, for the paper's raw n, L and Q."""
    profiles = _allocate(values, Method("covariance"))
    profiles.scores[:] = values
    _sum_scores(profiles)
    return profiles


def _allocate(values: Floats, method: Method) -> Profiles:
    height, width = values.shape
    order = np.empty((height, width if method.by_order else 0), dtype=np.int32)
    count, total, squares = np.empty((3, height))
    return Profiles(method, values, order, np.empty((height, width)), count, total, squares)


def _fill(profiles: Profiles) -> None:
    method = profiles.method
    if method.by_order:
        from pgomics.kernels.correlation.scores import score_rows

        values = np.ascontiguousarray(profiles.values)
        # NumPy's vectorized sort gives up on a row with a NaN.
        profiles.order[:] = np.argsort(np.fmin(values, np.inf), axis=1)
        score_rows(values, profiles.order, method.scoring, method.max_p_outliers, profiles.scores)
        _sum_scores(profiles)
        return
    with np.errstate(over="ignore", invalid="ignore"):
        np.subtract(profiles.values, _first_values(profiles.values), out=profiles.scores)
        _sum_scores(profiles)
        if method.name == "pearson":
            _rescale_extremes(profiles)


def _first_values(values: Floats) -> Floats:
    """The shift that keeps n Q − L² from cancelling.

    One of the row's own values does that as the mean would, and unlike the mean it leaves counts
    whole and turns a constant row into exact zeros.
    """
    first = values[:, :1].copy()
    late = np.flatnonzero(np.isnan(first))
    if len(late):
        first[late, 0] = values[late, np.argmin(np.isnan(values[late]), axis=1)]
    return first


def _sum_scores(profiles: Profiles) -> None:
    scores = profiles.scores
    profiles.count[:] = profiles.width
    np.einsum("ij->i", scores, out=profiles.total)
    if np.isnan(profiles.total).any():
        missing = np.isnan(scores)
        profiles.count -= np.count_nonzero(missing, axis=1)
        scores = np.where(missing, 0, scores)
        np.einsum("ij->i", scores, out=profiles.total)
    np.einsum("ij,ij->i", scores, scores, out=profiles.squares)


def _rescale_extremes(profiles: Profiles) -> None:
    """Scale by a power of two, which changes no digit, the rows whose squares leave the range."""
    rows = np.flatnonzero((profiles.squares < 1e-100) | (profiles.squares > 1e100))
    rows = rows[(np.abs(profiles.scores[rows]) > 0).any(axis=1)]
    if len(rows):
        values = profiles.values[rows]
        values = np.ldexp(values, -np.frexp(np.nanmax(np.abs(values), axis=1, keepdims=True))[1])
        profiles.scores[rows] = values - _first_values(values)
        _sum_scores(profiles)
