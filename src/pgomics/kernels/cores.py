"""Shares a machine's cores among the backends that are computing at this moment.

Each locks one byte of a common file, its seat. The system frees the seat of one that is killed.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Seats:
    """Until `open` is called, as it is in a backend, a process takes itself to be alone."""

    def __init__(self) -> None:
        self._file: int | None = None
        self._seat: int | None = None
        self._depth = 0

    def open(self, path: str) -> None:
        self._file = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)

    @contextmanager
    def taken(self) -> Iterator[None]:
        self._depth += 1
        try:
            self._sit()
            yield
        finally:
            self._depth -= 1
            if not self._depth and self._seat is not None:
                self._lock(self._seat, os.F_ULOCK)
                self._seat = None

    def share(self, wanted: int) -> int:
        """How many of `wanted` threads may run now. Call it within `taken`."""
        if self._file is None or wanted == 1:
            return wanted
        self._sit()
        cores = usable_cores()
        others = sum(not self._lock(seat, os.F_TEST) for seat in range(cores))
        return min(wanted, max(1, cores // (others + 1))) if others else wanted

    def _sit(self) -> None:
        if self._file is not None and self._seat is None:
            self._seat = next((s for s in range(usable_cores()) if self._lock(s, os.F_TLOCK)), None)

    def _lock(self, seat: int, command: int) -> bool:
        assert self._file is not None
        os.lseek(self._file, seat, os.SEEK_SET)
        try:
            os.lockf(self._file, command, 1)
        except (BlockingIOError, PermissionError):
            return False
        return True


seats = Seats()
