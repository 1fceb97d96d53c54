"""The matrix as the search sees it: each cell against the other values of its own gene."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from pgomics.kernels.arrays import Block, Bytes, Floats, Floats32, Integers
from pgomics.kernels.jit import lines_of
from pgomics.kernels.rows import Rows
from pgomics.kernels.sheets import Sheet, Storage, row_slices
from pgomics.kernels.workers import Workers

CEILING_STEP = 1 / 16

# Of all the sheets that the search reads more often than the original values.
_BYTES_PER_CELL = 24
_BIN_CENTERS = np.linspace(-8, 8, 129)
_NARROWING_COST = 3.0
# Of a value far from all others, so that outliers do not decide the bandwidth.
_LEAST_DENSITY = 0.1


class Background(NamedTuple):
    """Sheets are genes × samples unless named `by_sample`.

    `z` is each gene standardized, with NaN for a missing cell. `mean` and `sd` undo that, in units
    of the typical gene's standard deviation, so that the data's scale and offset drop out.
    `surprisal` is minus the log density of a cell among its gene's values: a pattern has to
    predict the cell better than that. `ceiling` is the most evidence that a cell can give,
    log(values / equal values), in steps of `CEILING_STEP`. Both are 0 for a missing cell.
    """

    z: Sheet
    z_by_sample: Sheet
    surprisal: Sheet
    surprisal_by_sample: Sheet
    ceiling: Sheet
    mean: Floats
    sd: Floats

    def of_genes(self, genes: Integers) -> "Background":
        z, surprisal, ceiling = (s.subset(genes) for s in (self.z, self.surprisal, self.ceiling))
        sheets = z, z.transposed(), surprisal, surprisal.transposed(), ceiling
        return Background(*sheets, self.mean[genes], self.sd[genes])

    def lines(self) -> tuple[Any, ...]:
        """For one call of compiled code, where a Background has the lines of each sheet."""
        return *(sheet.lines() for sheet in self[:5]), self.mean, self.sd


BACKGROUND_TYPE = f"Tuple(({', '.join(map(lines_of, ['f4'] * 4 + ['u1']))}, f8[::1], f8[::1]))"


def read_values(rows: Rows, storage: Storage) -> tuple[Sheet, Integers]:
    """The matrix, and its genes with two different values: shuffling any other changes nothing."""
    n_genes, n_samples = rows.shape
    values = Sheet(storage, rows.shape, np.float64, extra=-_BYTES_PER_CELL * n_genes * n_samples)
    varies = np.empty(n_genes, np.bool_)

    def keep(block: Block) -> None:
        values[block.rows] = cells = block.values
        varies[block.rows] = np.fmax.reduce(cells, axis=1) > np.fmin.reduce(cells, axis=1)

    rows.each(keep)
    return values, np.flatnonzero(varies)


def measure_background(
    values: Sheet, genes: Integers, workers: Workers, *, keep_origin: bool
) -> Background:
    """The background of the varying `genes`. With `keep_origin`, zero stays zero in `mean`."""
    shape = len(genes), values.shape[1]
    z, surprisal, ceiling = (Sheet(values.storage, shape, dtype) for dtype in ("f4", "f4", "u1"))
    mean, sd = np.empty(len(genes)), np.empty(len(genes))

    def measure(rows: slice) -> None:
        mean[rows], sd[rows], standardized = _standardize(values.take(genes[rows]))
        z[rows] = scores = standardized.astype(np.float32)
        surprisal[rows], ceiling[rows] = _surprisal(scores), _ceiling(scores)

    workers.map(measure, row_slices(len(genes), max(shape[1], len(_BIN_CENTERS))))
    unit = np.median(sd)
    origin = 0.0 if keep_origin else np.median(mean)
    mean, sd = (mean - origin) / unit, np.clip(sd / unit, 1e-12, 1e12)
    sheets = z, z.transposed(workers.check), surprisal, surprisal.transposed(workers.check), ceiling
    return Background(*sheets, _drop_last_digits(mean), _drop_last_digits(sd))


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
    smoother = _smoother(bandwidth)
    totals, n = counts @ smoother, counts.sum(axis=1, keepdims=True)
    from_others = np.maximum(totals - smoother[0, 0], _LEAST_DENSITY)
    return totals / n, (counts * np.log(from_others)).sum(axis=1)


@lru_cache(maxsize=3)
def _smoother(bandwidth: float) -> Floats:
    gaps = (_BIN_CENTERS[:, None] - _BIN_CENTERS) / bandwidth
    weights: Floats = np.exp(-np.minimum(gaps**2, 200) / 2)
    weights /= weights[len(weights) // 2].sum() * (_BIN_CENTERS[1] - _BIN_CENTERS[0])
    return weights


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
