"""Compiled loops of the float32 screen; `screen` explains the bounds."""

import math

import numpy as np

from pgomics.kernels.arrays import Floats, Floats32, Integers
from pgomics.kernels.jit import kernel, readonly

_FAST = {"contract", "arcp"}


@kernel(f"void({readonly('float64', 2)}, float64[::1], float64[::1], float32[:, ::1])")
def standardize(scores: Floats, centre: Floats, factor: Floats, unit: Floats32) -> None:
    """(score − centre) · factor, and zero for a missing cell."""
    for row in range(len(scores)):
        source, target = scores[row], unit[row]
        row_centre, row_factor = centre[row], factor[row]
        for sample in range(len(source)):
            value = source[sample]
            target[sample] = (value - row_centre) * row_factor if value == value else 0.0


@kernel(
    "void(float32[:, ::1], float32[::1], float32[:, ::1], int64[::1], int64[::1], int64[::1],"
    " float32, float32, float32, float32[:, ::1], float32[:, ::1])",
    fastmath=_FAST,
)
def restrict_to_partners(
    by_sample: Floats32,
    count: Floats32,
    drift: Floats32,
    drift_level: Integers,
    gap_starts: Integers,
    gaps: Integers,
    centring: float,
    min_n: float,
    rounding: float,
    stretch: Floats32,
    margin: Floats32,
) -> None:
    """For each partner and each unit vector, what dropping the partner's missing samples does.

    `stretch` restores unit length, and is NaN if too few samples are left. `margin` is this side's
    share of the error in r, and infinite if too little of the vector is left to tell.
    """
    one, width = np.float32(1), np.float32(len(by_sample))
    height = len(count)
    lost_sum = np.empty(height, np.float32)
    lost_squares = np.empty(height, np.float32)
    lost = np.empty(height, np.float32)
    for partner in range(len(gap_starts) - 1):
        for row in range(height):
            lost_sum[row] = lost_squares[row] = lost[row] = 0
        for gap in range(gap_starts[partner], gap_starts[partner + 1]):
            column = by_sample[gaps[gap]]
            for row in range(height):
                present = column[row] == column[row]
                value = column[row] if present else np.float32(0)
                lost_sum[row] += value
                lost_squares[row] += value * value
                lost[row] += one if present else np.float32(0)
        moved = drift[drift_level[gap_starts[partner + 1] - gap_starts[partner]]]
        stretches, margins = stretch[partner], margin[partner]
        for row in range(height):
            n = count[row] - lost[row]
            inverse_n = one / n
            offset = centring * lost_sum[row] * lost_sum[row] * inverse_n
            square = one / (one - lost_squares[row] - offset)
            factor = math.sqrt(square)
            sine = moved[row] * factor if lost[row] > 0 else np.float32(0)
            error = rounding * (np.float32(2) + width * inverse_n) * square
            known = (square > 0) & (error < np.float32(0.25)) & (sine < np.float32(0.5))
            error += offset * square * np.float32(0.5) + sine * (one + sine * sine + error)
            margins[row] = error if known else np.float32(np.inf)
            usable = np.float32(factor if known else 0.0)
            stretches[row] = usable if n >= min_n else np.float32(np.nan)


@kernel("void(" + ", ".join(["float32[:, ::1]"] * 5) + ")")
def combine_sides(
    estimate: Floats32,
    stretch: Floats32,
    margin: Floats32,
    crosswise_stretch: Floats32,
    crosswise_margin: Floats32,
) -> None:
    """Apply both sides to `estimate` and `margin` in place; the crosswise side is transposed."""
    height, width = estimate.shape
    for start in range(0, width, 64):
        for row in range(height):
            for column in range(np.uint64(start), np.uint64(min(start + 64, width))):
                estimate[row, column] *= stretch[row, column] * crosswise_stretch[column, row]
                margin[row, column] += crosswise_margin[column, row]
