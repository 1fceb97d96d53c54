"""Count, mean, standard deviation and range of the observed cells, mergeable across blocks."""

from typing import NamedTuple

import numpy as np

from pgomics.kernels.arrays import Floats, Integers


class Moments(NamedTuple):
    """One entry per gene or per sample. With no observed cell, mean, min and max are NaN."""

    n: Integers
    mean: Floats
    squares: Floats  # Of the deviations from the mean.
    min: Floats
    max: Floats

    @classmethod
    def of_constant(cls, value: float, n_cells: int, count: int) -> "Moments":
        """Of `count` rows that each hold `value` in `n_cells` cells."""
        n = 0 if np.isnan(value) else n_cells
        level = np.full(count, value if n else np.nan)
        return cls(np.full(count, n), level, np.zeros(count), level, level)

    @property
    def sd(self) -> Floats:
        """With n − 1 in the denominator, so NaN below two cells."""
        sd: Floats = np.sqrt(self.squares / np.where(self.n > 1, self.n - 1, np.nan))
        return sd

    def part(self, start: int, stop: int) -> "Moments":
        return Moments._make(field[start:stop] for field in self)

    def followed_by(self, other: "Moments") -> "Moments":
        return Moments._make(map(np.concatenate, zip(self, other, strict=True)))

    def merge(self, other: "Moments") -> "Moments":
        """The moments of both sets of cells together, by the pairwise update of Chan et al."""
        n = self.n + other.n
        share = other.n / np.maximum(n, 1)
        step = np.nan_to_num(other.mean - self.mean)
        return Moments(
            n,
            np.where(self.n > 0, self.mean + step * share, other.mean),
            self.squares + other.squares + step * step * self.n * share,
            np.fmin(self.min, other.min),
            np.fmax(self.max, other.max),
        )


def row_moments(values: Floats) -> Moments:
    with np.errstate(all="ignore"):
        n = np.full(len(values), values.shape[1])
        low, high, total = values.min(axis=1), values.max(axis=1), values.sum(axis=1)
        missing = np.isnan(values) if np.isnan(low).any() else None
        if missing is not None:
            n -= missing.sum(axis=1)
            low, high = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
            total = np.where(missing, 0.0, values).sum(axis=1)
        # Clipping makes the mean of a constant row exact, and so its deviation zero.
        mean = np.clip(total / n, low, high)
        deviations = values - mean[:, None]
        if missing is not None:
            deviations[missing] = 0.0
        return Moments(n, mean, np.einsum("ij,ij->i", deviations, deviations), low, high)


def all_integers(values: Floats) -> bool:
    return not any((np.floor(part) < part).any() for part in (values[:1], values))


def most_variable(sd: Floats, count: int) -> Integers:
    """The positions, in order, of the `count` largest; ties go to the first, and NaN is least."""
    return np.sort(np.argsort(-sd, kind="stable")[:count])
