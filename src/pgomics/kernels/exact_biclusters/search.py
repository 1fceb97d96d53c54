"""The complete search: shares the contexts of a pattern among threads, a bounded step at a time."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from itertools import count
from queue import SimpleQueue
from typing import TypeVar

import numpy as np

from pgomics.kernels.arrays import Integers
from pgomics.kernels.exact_biclusters import closed_sets as miner
from pgomics.kernels.exact_biclusters.biclusters import Biclusters, Lists
from pgomics.kernels.exact_biclusters.contexts import Context, Contexts
from pgomics.kernels.exact_biclusters.patterns import Goal
from pgomics.kernels.quantization import Quantized
from pgomics.kernels.workers import Workers

Digest = TypeVar("Digest")
Reserve = Callable[[int], None]

BYTES_PER_CELL = 28  # What a thread needs to start on a context.
_WORK_PER_STEP = 30_000_000  # Some hundredths of a second.
_BICLUSTERS_PER_STEP = 16_384
_POSITIONS_PER_STEP = 524_288


def count_complete(
    matrix: Quantized,
    goal: Goal,
    workers: Workers,
    consume: Callable[[int], object],
    reserve: Reserve = lambda n_bytes: None,
) -> None:
    """Pass `consume` the number of biclusters that each step finds.

    `reserve` hears of the bytes that a thread is about to hold, and may refuse them.
    """
    _search(matrix, goal, workers, reserve, False, lambda lane: lane.n_found, consume)


def list_complete(
    matrix: Quantized,
    goal: Goal,
    workers: Workers,
    digest: Callable[[Biclusters], Digest],
    consume: Callable[[Digest], object],
    reserve: Reserve = lambda n_bytes: None,
) -> None:
    """Pass each step's biclusters to `digest` on its thread, and the result to `consume`.

    Which step finds a bicluster varies from run to run.
    """
    _search(matrix, goal, workers, reserve, True, lambda lane: digest(lane.found()), consume)


def _search(
    matrix: Quantized,
    goal: Goal,
    workers: Workers,
    reserve: Reserve,
    listing: bool,
    digest: Callable[["_Lane"], Digest],
    consume: Callable[[Digest], object],
) -> None:
    job = _Job(matrix, goal)
    idle: SimpleQueue[_Lane] = SimpleQueue()
    lanes = [_Lane(job, listing, reserve) for _ in range(workers.threads)]
    for lane in lanes:
        idle.put(lane)
    finished: set[_Lane] = set()

    def step(_: object) -> Digest:
        lane = idle.get()
        try:
            if not lane.step():
                finished.add(lane)
            return digest(lane)
        finally:
            idle.put(lane)

    try:
        workers.feed(step, iter(lambda: len(finished) == len(lanes), True), consume)
    finally:
        for lane in lanes:
            lane.close()


class _Job:
    """What the threads of a search share."""

    def __init__(self, matrix: Quantized, goal: Goal) -> None:
        n_samples, n_genes = matrix.cells.shape
        # The tree branches on samples, and is smallest when those are the shorter side.
        self.transposed = n_samples > n_genes
        if self.transposed:
            matrix = replace(matrix, cells=np.ascontiguousarray(matrix.cells.T))
            goal = goal.transposed()
        self.goal, self.shape = goal, matrix.cells.shape
        self.contexts = Contexts(matrix, goal)
        self._tickets = np.zeros((len(self.contexts), 8), np.int64)  # A cache line each.
        self._unclaimed = count()
        self._open = set(range(len(self.contexts)))

    def assignments(self) -> Iterator[tuple[Context, Integers]]:
        """Contexts that no thread has begun; then those that others have yet to hand out."""
        while (index := next(self._unclaimed)) < len(self.contexts):
            yield self.contexts[index], self._tickets[index]
            self._open.discard(index)
        for index in sorted(self._open.copy()):
            if index in self._open:
                yield self.contexts[index], self._tickets[index]
                self._open.discard(index)


class _Lane:
    """One thread's place in the search. Any thread may take its next step."""

    def __init__(self, job: _Job, listing: bool, reserve: Reserve) -> None:
        self._job, self._reserve = job, reserve
        n_samples, n_genes = job.shape
        self._state = state = np.zeros(miner.STATE_SIZE, np.int64)
        state[miner.MIN_GENES], state[miner.MIN_SAMPLES] = job.goal.min_genes, job.goal.min_samples
        state[miner.N_SAMPLES], state[miner.LISTING] = n_samples, listing
        self._frames = np.zeros((n_samples + 2) * miner.FRAME_SIZE, np.int64)
        self._arena = np.empty(0, np.int32)
        self._sizes = np.empty(2 * _BICLUSTERS_PER_STEP, np.int32)
        self._genes = np.empty(_POSITIONS_PER_STEP + n_genes, np.int32)
        self._samples = np.empty(_POSITIONS_PER_STEP + n_samples, np.int32)
        self._steps = self._run()

    def step(self) -> bool:
        """Search on. False once nothing is left for this lane, though the step may have found."""
        self._state[miner.WORK : miner.FOUND_SAMPLES + 1] = 0
        return next(self._steps, False)

    def close(self) -> None:
        """An unfinished lane refers to itself, and would hold its memory until a collection."""
        self._steps.close()

    @property
    def n_found(self) -> int:
        return int(self._state[miner.FOUND])

    def found(self) -> Biclusters:
        sizes = self._sizes[: 2 * self.n_found]
        genes = Lists.of_sizes(sizes[0::2], self._genes[: self._state[miner.FOUND_GENES]].copy())
        samples = Lists.of_sizes(
            sizes[1::2], self._samples[: self._state[miner.FOUND_SAMPLES]].copy()
        )
        return Biclusters(samples, genes) if self._job.transposed else Biclusters(genes, samples)

    def _run(self) -> Generator[bool, None, None]:
        for context, tickets in self._job.assignments():
            self._begin(context)
            while True:
                status = miner.advance(
                    *(self._state, self._frames, self._arena, tickets, *context, _WORK_PER_STEP),
                    *(self._sizes, self._genes, self._samples),
                )
                if status == miner.NEEDS_ROOM:
                    self._enlarge(context, len(self._arena) * 3 // 2, keep=True)
                elif status == miner.PAUSED or self._state[miner.WORK] >= _WORK_PER_STEP:
                    yield True
                if status == miner.FINISHED:
                    break

    def _begin(self, context: Context) -> None:
        """Lay out the scratch space, with room after it for the root."""
        n_samples, n_genes = self._job.shape
        n_rows, n_items = len(context.genes), len(context.samples)
        lengths = {
            miner.PATH: n_samples,
            miner.MARKS: n_samples,
            miner.CHOSEN: n_rows,
            miner.BUCKETS: n_rows + 1,
            miner.COUNTS: n_items,
            miner.TOUCHED: n_items + 1,
            miner.EXTENT: max(n_rows, n_samples) // 32 + 2,
            miner.END: 0,
        }
        end = 0
        for field, length in lengths.items():
            self._state[field] = end
            end += length + length % 2
        needed = end + 2 * (2 * n_rows + 2 * len(context.entries) + 5 * n_items + 16)
        if needed > len(self._arena):
            self._enlarge(context, needed, keep=False)
        self._arena[:end] = 0
        # A step needs room for every row, and a gene may have a row at each level.
        if (lacking := _POSITIONS_PER_STEP + n_rows - len(self._genes)) > 0:
            self._genes = np.pad(self._genes, (0, lacking))
        self._state[miner.DEPTH] = miner.NOT_STARTED
        self._state[miner.WORK] += 10 * n_samples * n_genes + 100_000

    def _enlarge(self, context: Context, length: int, *, keep: bool) -> None:
        self._reserve(4 * length + context.entries.nbytes)
        arena = np.empty(length, np.int32)
        if keep:
            arena[: len(self._arena)] = self._arena
        self._arena = arena
