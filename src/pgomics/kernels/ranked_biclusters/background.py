"""The matrix as the search sees it: each cell against the other values of its own gene."""

from typing import NamedTuple

import numpy as np

from pgomics.kernels.arrays import Bytes, Floats, Floats32, Integers
from pgomics.kernels.workers import Workers

CEILING_STEP = 1 / 16

_CELLS_PER_STEP = 1 << 18
_BIN_CENTERS = np.linspace(-8, 8, 129)
_NARROWING_COST = 3.0
# Of a value far from all others, so that outliers do not decide the bandwidth.
_LEAST_DENSITY = 0.1


class Background(NamedTuple):
    """Arrays are genes × samples unless named `by_sample`.

    `z` is each gene standardized, with NaN for a missing cell. `mean` and `sd` undo that, in units
    of the typical gene's standard deviation, so that the data's scale and offset drop out.
    `surprisal` is minus the log density of a cell among its gene's values: a pattern has to
    predict the cell better than that. `ceiling` is the most evidence that a cell can give,
    log(values / equal values), in steps of `CEILING_STEP`. Both are 0 for a missing cell.
    """

    z: Floats32
    z_by_sample: Floats32
    surprisal: Floats32
    surprisal_by_sample: Floats32
    ceiling: Bytes
    mean: Floats
    sd: Floats

    def of_genes(self, genes: Integers) -> "Background":
        z, surprisal = self.z[genes], self.surprisal[genes]
        return _assemble(z, surprisal, self.ceiling[genes], self.mean[genes], self.sd[genes])


# For compiled functions, which take a Background as a plain tuple.
BACKGROUND_TYPE = "Tuple((f4[:,::1], f4[:,::1], f4[:,::1], f4[:,::1], u1[:,::1], f8[::1], f8[::1]))"


def row_blocks(n_rows: int, width: int) -> list[slice]:
    step = max(1, _CELLS_PER_STEP // width)
    return [slice(start, start + step) for start in range(0, n_rows, step)]


def varying_genes(values: Floats) -> Integers:
    """The genes with two different values: shuffling any other changes nothing."""
    return np.flatnonzero(np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1))


def measure_background(
    values: Floats, genes: Integers, workers: Workers, *, keep_origin: bool
) -> Background:
    """The background of the varying `genes`. With `keep_origin`, zero stays zero in `mean`."""
    shape = len(genes), values.shape[1]
    z, surprisal = np.empty(shape, np.float32), np.empty(shape, np.float32)
    ceiling = np.empty(shape, np.uint8)
    mean, sd = np.empty(len(genes)), np.empty(len(genes))

    def measure(rows: slice) -> None:
        block = values[genes[rows]]
        mean[rows], sd[rows], z[rows] = _standardize(block)
        surprisal[rows] = _surprisal(z[rows])
        ceiling[rows] = _ceiling(z[rows])

    workers.map(measure, row_blocks(len(genes), max(shape[1], len(_BIN_CENTERS))))
    unit = np.median(sd)
    origin = 0.0 if keep_origin else np.median(mean)
    mean, sd = (mean - origin) / unit, np.clip(sd / unit, 1e-12, 1e12)
    return _assemble(z, surprisal, ceiling, _drop_last_digits(mean), _drop_last_digits(sd))


def _assemble(
    z: Floats32, surprisal: Floats32, ceiling: Bytes, mean: Floats, sd: Floats
) -> Background:
    return Background(z, z.T.copy(), surprisal, surprisal.T.copy(), ceiling, mean, sd)


def _standardize(block: Floats) -> tuple[Floats, Floats, Floats]:
    # Dividing by the range first keeps the squares of very large or small values finite.
    low = np.fmin.reduce(block, axis=1)
    span = np.fmax.reduce(block, axis=1) - low
    scaled = (block - low[:, None]) / span[:, None]
    mean, sd = np.nanmean(scaled, axis=1), np.nanstd(scaled, axis=1)
    return low + mean * span, sd * span, (scaled - mean[:, None]) / sd[:, None]


def _drop_last_digits(numbers: Floats) -> Floats:
    """Rescaled data differs in the last digits, which could send the search another way."""
    return np.clip(numbers, -1e30, 1e30).astype(np.float32).astype(np.float64)


def _surprisal(z: Floats32) -> Floats32:
    """From a Gaussian kernel density of each gene.

    Silverman's bandwidth is halved, or quartered, for a gene whose values lie in clumps. Else any
    one of its clumps would look like a pattern.
    """
    present = ~np.isnan(z)
    width = _BIN_CENTERS[1] - _BIN_CENTERS[0]
    nearest = np.rint((np.where(present, z, 0) - _BIN_CENTERS[0]) / width)
    bins = np.clip(nearest, 0, len(_BIN_CENTERS) - 1).astype(np.int64)
    bins += np.arange(len(z))[:, None] * len(_BIN_CENTERS)
    counts = np.bincount(bins[present], minlength=len(z) * len(_BIN_CENTERS)).reshape(len(z), -1)
    silverman = 1.06 * z.shape[1] ** -0.2
    densities, fits = zip(*(_smoothed(counts, silverman / 2**k) for k in range(3)), strict=True)
    best = np.argmax(np.array(fits) - _NARROWING_COST * np.arange(3)[:, None], axis=0)
    density = np.array(densities)[best, np.arange(len(z))]
    return np.where(present, -np.log(density.ravel()[bins]), 0).astype(np.float32)


def _smoothed(counts: Integers, bandwidth: float) -> tuple[Floats, Floats]:
    """Each gene's density at the bins, and the log likelihood of each value given the others."""
    gaps = (_BIN_CENTERS[:, None] - _BIN_CENTERS) / bandwidth
    smoother = np.exp(-np.minimum(gaps**2, 200) / 2)
    smoother /= smoother[len(smoother) // 2].sum() * (_BIN_CENTERS[1] - _BIN_CENTERS[0])
    totals, n = counts @ smoother, counts.sum(axis=1, keepdims=True)
    from_others = np.maximum(totals - smoother[0, 0], _LEAST_DENSITY)
    return totals / n, (counts * np.log(from_others)).sum(axis=1)


def _ceiling(z: Floats32) -> Bytes:
    present = ~np.isnan(z)
    order = np.argsort(z, axis=1)
    ascending = np.take_along_axis(z, order, axis=1)
    starts_run = np.ones(z.shape, np.bool_)
    starts_run[:, 1:] = ascending[:, 1:] != ascending[:, :-1]
    runs = np.cumsum(starts_run).reshape(z.shape)
    equals = np.empty(z.shape, np.float32)
    np.put_along_axis(equals, order, np.bincount(runs.ravel())[runs], axis=1)
    evidence = np.log(present.sum(axis=1, keepdims=True) / equals) * present
    return np.asarray(np.rint(np.minimum(evidence / CEILING_STEP, 255)), np.uint8)
