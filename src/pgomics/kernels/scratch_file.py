"""Reads and writes arrays at places in a file that has no name."""

import os
import weakref
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from pgomics.errors import LimitExceeded


class ScratchFile:
    """Threads may read and write different places at once. It lasts as long as it is named."""

    def __init__(self, file: IO[bytes]) -> None:
        self.descriptor = file.fileno()
        weakref.finalize(self, file.close)

    def write(self, values: NDArray[Any], place: int) -> None:
        left = np.ascontiguousarray(values).reshape(-1).view(np.uint8).data
        try:
            while left:  # A disk that is filling up takes a part, and raises the next time.
                left = left[os.pwrite(self.descriptor, left, place + values.nbytes - len(left)) :]
        except OSError as error:
            raise LimitExceeded(
                f"a scratch file cannot be written: {error.strerror}",
                detail="It holds the work that does not fit in omics.memory_limit.",
                hint="Free some space on the disk, or raise omics.memory_limit.",
            ) from None

    def read(self, target: NDArray[Any], place: int) -> NDArray[Any]:
        os.preadv(self.descriptor, [target.data], place)
        return target
