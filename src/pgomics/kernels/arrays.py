"""The array types that kernels exchange."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Floats32 = NDArray[np.float32]
Integers = NDArray[np.int64]
Integers32 = NDArray[np.int32]
Words = NDArray[np.uint64]
Bytes = NDArray[np.uint8]
Mask = NDArray[np.bool_]


class Block(NamedTuple):
    """Consecutive genes of a matrix, from the zero-based row `start`.

    `values` is genes × samples with NaN for a missing cell. It may be read-only, and its rows may
    lie apart in memory.
    """

    start: int
    values: Floats

    @property
    def rows(self) -> slice:
        return slice(self.start, self.start + len(self.values))
