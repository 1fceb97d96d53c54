"""Runs the bounded steps of a kernel on several threads, and lets a cancel in between them."""

import signal
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import chain, islice
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from pgomics.kernels.cores import seats

Item = TypeVar("Item")
Result = TypeVar("Result")

# The calling thread holds the GIL through each query; at Python's 5 ms the workers would starve.
_SWITCH_INTERVAL = 5e-5
_SECONDS_BETWEEN_CHECKS = 0.05


class Workers:
    """The threads that one call may use.

    `check` raises if the call has been cancelled; call it at least every few tenths of a second.
    Tasks run on other threads: they call neither `check` nor the database. Items are drawn, and
    results consumed, on the calling thread. Fewer threads run while other backends compute.
    """

    def __init__(self, threads: int = 1, check: Callable[[], None] = lambda: None) -> None:
        self.threads = threads
        self.check = check

    def map(self, task: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """The result of `task` for each item, in order."""
        results: list[Result] = []
        self.feed(task, items, results.append)
        return results

    def feed(
        self,
        task: Callable[[Item], Result],
        items: Iterable[Item],
        consume: Callable[[Result], object],
    ) -> None:
        """Pass each item's result to `consume`, in order, with few items in memory at a time."""
        remaining = iter(items)
        first_two = list(islice(remaining, 2))
        remaining = chain(first_two, remaining)
        with seats.taken(), _blas_threads(1):
            if self.threads == 1 or len(first_two) < 2:
                for item in remaining:
                    consume(task(item))
                    self.check()
                return
            with _pool(self.threads) as pool:
                running: deque[Future[Result]] = deque()
                for item in remaining:
                    with _signals_blocked(_ASYNCHRONOUS_SIGNALS):
                        running.append(pool.submit(task, item))
                    # Steps wait in line only where every thread of the pool may run.
                    share = seats.share(self.threads)
                    while len(running) > (2 * share if share == self.threads else share - 1):
                        consume(self._finish(running.popleft()))
                while running:
                    consume(self._finish(running.popleft()))

    @contextmanager
    def threaded_blas(self) -> Iterator[None]:
        """Let one large BLAS or LAPACK call on the calling thread use all the threads."""
        with (
            seats.taken(),
            _signals_blocked(_ASYNCHRONOUS_SIGNALS),
            _blas_threads(seats.share(self.threads)),
        ):
            yield

    def cancellable(self, call: Callable[[], Result]) -> Result:
        """One long LAPACK call with threaded BLAS. A cancel leaves it to end by itself."""
        pool = ThreadPoolExecutor(1)
        with seats.taken(), ExitStack() as limits:
            with _signals_blocked(_ASYNCHRONOUS_SIGNALS):
                limits.enter_context(_blas_threads(seats.share(self.threads)))
                future = pool.submit(call)
            pool.shutdown(wait=False)
            while not wait([future], _SECONDS_BETWEEN_CHECKS).done:
                self.check()
        return future.result()

    def _finish(self, future: Future[Result]) -> Result:
        result = future.result()
        self.check()
        return result


# A new thread inherits the mask, and PostgreSQL's handlers must run on the backend's own thread.
_ASYNCHRONOUS_SIGNALS = frozenset(
    {
        signal.SIGALRM,
        signal.SIGHUP,
        signal.SIGINT,
        signal.SIGQUIT,
        signal.SIGTERM,
        signal.SIGURG,
        signal.SIGUSR1,
        signal.SIGUSR2,
    }
)


@contextmanager
def _signals_blocked(signals: Iterable[int]) -> Iterator[None]:
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, signals)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)


@contextmanager
def _pool(threads: int) -> Iterator[ThreadPoolExecutor]:
    interval = sys.getswitchinterval()
    pool = ThreadPoolExecutor(threads)
    sys.setswitchinterval(_SWITCH_INTERVAL)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        sys.setswitchinterval(interval)


def _blas_threads(threads: int) -> Any:
    return _blas_libraries("scipy.linalg" in sys.modules).limit(limits=threads)


@cache
def _blas_libraries(with_scipy: bool) -> Any:
    """Finding them takes milliseconds. SciPy's wheels bring a second one, hence the key."""
    return ThreadpoolController().select(user_api="blas")
