"""The ways to centre and scale a matrix before it is decomposed."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from pgomics.kernels.arrays import Block, Floats, Integers, Mask
from pgomics.kernels.portable import portable
from pgomics.kernels.summary import Moments

EPSILON = float(np.finfo(np.float64).eps)
LEAST_CV = 4 * EPSILON


@portable
@dataclass(frozen=True)
class Standardization:
    """z = (x − center) × weight, with a centre and a weight per gene or per sample.

    `squares` is the sum of all z², and `uncentered_squares` that of (x × weight)². `rank` is the
    most that the shape allows, once centring has taken its degree of freedom.
    """

    axis: Literal["genes", "samples"]
    scaled: bool
    center: Floats
    weight: Floats | None
    squares: float
    uncentered_squares: float
    rank: int

    def __call__(self, block: Block, out: Floats | None = None) -> Floats:
        index = (block.rows, None) if self.axis == "genes" else (slice(None),)
        values: Floats = np.subtract(block.values, self.center[index], out=out)
        if self.weight is not None:
            values *= self.weight[index]
        return values

    def for_rows(self, rows: Integers) -> "Standardization":
        if self.axis == "samples":
            return self
        weight = None if self.weight is None else self.weight[rows]
        return replace(self, center=self.center[rows], weight=weight)


def by_gene(genes: Moments, n_samples: int, scale: bool) -> Standardization:
    """What `prcomp` does: samples are the observations."""
    return _by_line("genes", genes, n_samples, 1.0 if scale else None)


def by_sample(samples: Moments, n_genes: int) -> Standardization:
    return _by_line("samples", samples, n_genes, None)


def to_sample_correlation(samples: Moments, n_genes: int) -> Standardization:
    """Makes ZᵀZ the samples' correlation matrix. A global shift beforehand changes nothing."""
    return _by_line("samples", samples, n_genes, max(n_genes - 1, 1) ** -0.5)


def by_constant(genes: Moments, n_samples: int, constant: float) -> Standardization:
    within, means = float(genes.squares.sum()), np.nan_to_num(genes.mean)
    return Standardization(
        axis="samples",
        scaled=False,
        center=np.full(n_samples, constant),
        weight=None,
        squares=within + n_samples * _squares(means - constant),
        uncentered_squares=within + n_samples * _squares(means),
        rank=min(len(genes.mean), n_samples),
    )


def varies(moments: Moments) -> Mask:
    """False where the spread is undefined, or no more than the rounding of the mean."""
    return moments.sd > LEAST_CV * np.abs(moments.mean)


def _by_line(
    axis: Literal["genes", "samples"], moments: Moments, length: int, target_sd: float | None
) -> Standardization:
    varying = varies(moments)
    center, sd = np.nan_to_num(moments.mean), np.where(varying, moments.sd, 0.0)
    weight = varying.astype(np.float64)
    if target_sd is not None:
        np.divide(target_sd, sd, out=weight, where=varying)
    squares = (length - 1) * _squares(sd * weight)
    return Standardization(
        axis=axis,
        scaled=target_sd is not None,
        center=center,
        weight=None if target_sd is None and varying.all() else weight,
        squares=squares,
        uncentered_squares=squares + length * _squares(center * weight),
        rank=min(int(varying.sum()), length - 1),
    )


def _squares(values: Floats) -> float:
    return float(np.einsum("i,i", values, values))
