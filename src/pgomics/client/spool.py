"""Holds a result's batches on disk, as a server's cursor WITH HOLD does."""

import marshal
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack


def spooled(batches: Iterable[Sequence[bytes]]) -> Iterator[Sequence[bytes]]:
    """Takes all the batches now, and gives them back one by one."""
    count = 0
    with ExitStack() as stack:
        file = stack.enter_context(tempfile.TemporaryFile())
        for batch in batches:
            marshal.dump(list(batch), file)
            count += 1
        closing = stack.pop_all()

    def replay() -> Iterator[Sequence[bytes]]:
        with closing:
            file.seek(0)
            for _ in range(count):
                yield marshal.load(file)

    return replay()
