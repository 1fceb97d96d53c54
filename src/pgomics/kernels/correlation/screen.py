"""Bounds on r from float32 arithmetic, tight enough to rule out nearly all pairs.

Each variable becomes a float32 vector of unit length. The dot product of two is then off by at
most (terms + 2) · 2⁻²⁴ in whatever order it is summed, since Σ |xy| ≤ 1 (Higham, *Accuracy and
Stability of Numerical Algorithms*, section 3.1).

With missing cells the dot product already runs over the shared samples. Each side then gives up
the few cells that the other lacks: it is stretched back to unit length, and adds to the margin

- its rounding error, magnified by the square of the stretch;
- half the square of its new mean, since the product of the two means is left out of the estimate;
- for ranks and biweights, the angle by which scoring it on the shared samples could turn it.
"""

import threading
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pgomics.kernels.arrays import Floats, Floats32, Integers
from pgomics.kernels.correlation import screen_loops
from pgomics.kernels.correlation.methods import FEWEST_SAMPLES
from pgomics.kernels.correlation.profiles import Profiles

_ROUNDOFF = 2.0**-24
_SLAB = 1024  # Long vectors are summed in slabs, so that the error grows with the slab only.


class Bounds(NamedTuple):
    """Each pair's value lies within `margin` of `estimate`. NaN rules a pair out.

    A finite margin promises that the value is defined. `margin` may have one row for all.
    """

    estimate: Floats32
    margin: Floats32


class Scratch(threading.local):
    """Buffers that a thread reuses from tile to tile, so that they stay in its cache."""

    def __init__(self) -> None:
        self._buffers: dict[str, Floats32] = {}

    def array(self, name: str, height: int, width: int) -> Floats32:
        if len(self._buffers.get(name, ())) < height * width:
            self._buffers[name] = np.empty(height * width, dtype=np.float32)
        return self._buffers[name][: height * width].reshape(height, width)


class UnitVectors:
    """A band of profiles in the form that the screen multiplies."""

    def __init__(self, profiles: Profiles) -> None:
        self.profiles = profiles
        self.centred = profiles.method.name != "bicor"
        with np.errstate(divide="ignore", invalid="ignore"):
            centre = profiles.total / profiles.count * self.centred
            self.inverse_length = 1 / np.sqrt(profiles.squares - centre * profiles.total)
        # The 0 · ∞ of a constant row makes all its estimates NaN.
        self.rows = np.empty(profiles.scores.shape, dtype=np.float32)
        screen_loops.standardize(profiles.scores, centre, self.inverse_length, self.rows)

    @cached_property
    def by_sample(self) -> Floats32:
        marked = np.where(np.isnan(self.profiles.scores), np.float32(np.nan), self.rows)
        return np.ascontiguousarray(marked.T)

    @cached_property
    def gaps(self) -> tuple[Integers, Integers]:
        """Where each row's missing samples start in the list of them, and that list."""
        lacking = (self.profiles.width - self.profiles.count).astype(np.int64)
        samples = np.flatnonzero(np.isnan(self.profiles.scores)) % self.profiles.width
        return np.concatenate([[0], np.cumsum(lacking)]), samples

    @cached_property
    def drift(self) -> tuple[Floats32, Integers]:
        """How far rescoring can move each row, by level; and the level of each number lost."""
        profiles = self.profiles
        lost = np.arange(profiles.width + 1)
        if not profiles.method.by_order:
            return np.zeros((1, len(profiles)), dtype=np.float32), np.zeros_like(lost)
        losses = np.unique(np.rint(1.25 ** np.arange(np.log(len(lost) / 3) / np.log(1.25))))
        drift = np.full((len(losses) + 1, len(profiles)), np.inf)
        if profiles.method.name == "spearman":
            drift[:-1] = _rank_drift(profiles.count, losses[:, None])
        else:
            from pgomics.kernels.correlation.scores import biweight_drift

            values, outliers = profiles.values, profiles.method.max_p_outliers
            biweight_drift(values, profiles.order, losses.astype(np.int64), outliers, drift[:-1])
        with np.errstate(invalid="ignore", over="ignore"):
            return (drift * self.inverse_length).astype(np.float32), np.searchsorted(losses, lost)


def _rank_drift(n: Floats, lost: Floats) -> Floats:
    """Dropping a sample takes a step function from the ranks.

    That is rank / n, which only shrinks them, plus a sawtooth of length at most √(n / 12).
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(lost < n, lost * np.sqrt(n / 12) / (1 - lost / n), np.inf)


def bound_correlations(
    left: UnitVectors, right: UnitVectors, min_n: int, scratch: Scratch
) -> Bounds:
    """Bounds for every row of `left` with every row of `right` that shares `min_n` samples."""
    height, width = len(left.rows), len(right.rows)
    samples = left.profiles.width
    min_n = max(min_n, FEWEST_SAMPLES)
    estimate = scratch.array("estimate", height, width)
    with np.errstate(invalid="ignore"):
        np.matmul(left.rows[:, :_SLAB], right.rows[:, :_SLAB].T, out=estimate)
        for start in range(_SLAB, samples, _SLAB):
            estimate += left.rows[:, start : start + _SLAB] @ right.rows[:, start : start + _SLAB].T
    # The spare terms pay for rounding the inputs and the bounds, and for float64's own error.
    terms = min(samples, _SLAB) + samples // _SLAB + 16
    if left.profiles.complete and right.profiles.complete:
        margin = terms * _ROUNDOFF if samples >= min_n else np.nan
        return Bounds(estimate, np.full((1, width), margin, dtype=np.float32))

    terms += samples - int(min(left.profiles.count.min(), right.profiles.count.min()))
    rounding = 2 * terms * _ROUNDOFF
    sides = [scratch.array(name, height, width) for name in ("stretch", "margin")]
    # An odd number of cache lines per row keeps a column of these in cache.
    crosswise = [scratch.array(name, width, (height + 15) // 32 * 32 + 16) for name in "SM"]
    for own, partners, (stretch, error) in ((right, left, sides), (left, right, crosswise)):
        count = own.profiles.count.astype(np.float32)
        screen_loops.restrict_to_partners(
            own.by_sample, count, *own.drift, *partners.gaps,
            own.centred, min_n, rounding, stretch, error,
        )  # fmt: skip
    screen_loops.combine_sides(estimate, sides[0], sides[1], crosswise[0], crosswise[1])
    return Bounds(estimate, sides[1])


def bound_values(values: Floats, error: Floats) -> Bounds:
    """Bounds around float64 values. Past float32's range they only say that a value is large."""
    estimate = np.clip(values, -1e38, 1e38).astype(np.float32)
    margin = np.abs(estimate) * np.float32(4 * _ROUNDOFF)
    margin += np.clip(error, 1e-37, 1e38)
    return Bounds(estimate, margin)
