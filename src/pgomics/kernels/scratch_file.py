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
        left = _bytes_of(np.ascontiguousarray(values))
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
        """Fills a contiguous `target`."""
        done = os.preadv(self.descriptor, [target.data], place)
        while done < target.nbytes:  # One call gives 2 GB at most.
            if not (more := os.preadv(self.descriptor, [_bytes_of(target)[done:]], place + done)):
                raise EOFError("a scratch file is shorter than what was put in it")
            done += more
        return target


def _bytes_of(values: NDArray[Any]) -> memoryview:
    return values.reshape(-1).view(np.uint8).data
