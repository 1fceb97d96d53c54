"""The complete search: shares its tasks among threads, a bounded step at a time."""

from collections.abc import Callable, Generator, Iterator
from queue import SimpleQueue
from threading import Condition
from typing import NamedTuple, TypeVar

import numpy as np

from pgomics.kernels.arrays import Integers
from pgomics.kernels.exact_biclusters import closed_sets as miner
from pgomics.kernels.exact_biclusters.biclusters import Biclusters, Lists
from pgomics.kernels.exact_biclusters.contexts import Branch, Context, Part, Planner, Task
from pgomics.kernels.exact_biclusters.patterns import Goal
from pgomics.kernels.quantization.cells import Quantized
from pgomics.kernels.workers import Workers

Digest = TypeVar("Digest")

_WORK_PER_STEP = 30_000_000  # Some hundredths of a second.
_WORK_PER_CELL, _WORK_PER_TASK = 5, 100_000
_BICLUSTERS_PER_STEP = 16_384
_POSITIONS_PER_STEP = 131_072
_SECONDS_OF_WAITING = 0.005


class Room(NamedTuple):
    """A thread's contexts are made to fit `n_bytes`.

    `reserve` hears of the bytes that a thread is about to hold for one, and may refuse them.
    """

    n_bytes: int = 2**40
    reserve: Callable[[int], None] = lambda n_bytes: None


def bytes_per_thread(shape: tuple[int, int], *, listing: bool) -> int:
    """What a thread holds beside its `Room`."""
    return 64 * max(shape) + 200 * min(shape) + (3 * 2**20 + 12 * max(shape)) * listing


def count_complete(
    matrix: Quantized, goal: Goal, workers: Workers, room: Room, consume: Callable[[int], object]
) -> None:
    """Pass `consume` the number of biclusters that each step finds."""
    _search(_Job(matrix, goal, room, False, workers), workers, lambda lane: lane.n_found, consume)


def list_complete(
    matrix: Quantized,
    goal: Goal,
    workers: Workers,
    room: Room,
    digest: Callable[[Biclusters], Digest],
    consume: Callable[[Digest], object],
) -> None:
    """Pass each step's biclusters to `digest` on its thread, and the result to `consume`.

    Which step finds a bicluster varies from run to run.
    """
    job = _Job(matrix, goal, room, True, workers)
    _search(job, workers, lambda lane: digest(lane.found()), consume)


def _search(
    job: "_Job",
    workers: Workers,
    digest: Callable[["_Lane"], Digest],
    consume: Callable[[Digest], object],
) -> None:
    idle: SimpleQueue[_Lane] = SimpleQueue()
    lanes = [_Lane(job) for _ in range(workers.threads)]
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


class _Shared(NamedTuple):
    """A context that is being mined. Threads take tickets for its branches."""

    context: Context
    tickets: Integers


class _Job:
    """What the threads of a search share."""

    def __init__(
        self, matrix: Quantized, goal: Goal, room: Room, listing: bool, workers: Workers
    ) -> None:
        # The tree branches on samples, and is smallest when those are the shorter side.
        self.transposed = matrix.cells.shape[1] > len(matrix.cells)
        if self.transposed:
            matrix = matrix._replace(cells=matrix.cells.transposed(workers.check))
            goal = goal.transposed()
        self.goal, self.shape, self.room, self.listing = goal, matrix.cells.shape, room, listing
        self.planner = Planner(matrix, goal, room.n_bytes, workers.check)
        self.over = False
        self._stack = [self.planner.first_tasks()]
        self._open: dict[int, _Shared] = {}
        self._n_planning = 0
        self._changed = Condition()

    def take(self) -> Part | Branch | _Shared | None:
        """A task that no thread has begun, or else a context that another has yet to hand out.

        With neither, it waits a moment for more, and gives None.
        """
        with self._changed:
            while self._stack:
                task = next(self._stack[-1], None)
                if task is None:
                    self._stack.pop()
                elif isinstance(task, Context):
                    self._open[id(task)] = shared = _Shared(task, np.zeros(1, np.int64))
                    return shared
                else:
                    self._n_planning += 1
                    return task
            if self._open:
                return next(iter(self._open.values()))
            self.over = not self._n_planning
            if not self.over:
                self._changed.wait(_SECONDS_OF_WAITING)
            return None

    def planned(self, tasks: Iterator[Task]) -> None:
        with self._changed:
            self._stack.append(tasks)
            self._n_planning -= 1
            self._changed.notify_all()

    def handed_out(self, context: Context) -> None:
        with self._changed:
            self._open.pop(id(context), None)


class _Lane:
    """One thread's place in the search. Any thread may take its next step."""

    def __init__(self, job: _Job) -> None:
        self._job = job
        n_genes, n_samples = job.shape
        self._state = state = np.zeros(miner.STATE_SIZE, np.int64)
        state[miner.MIN_GENES], state[miner.MIN_SAMPLES] = job.goal.min_genes, job.goal.min_samples
        state[miner.N_SAMPLES], state[miner.LISTING] = n_samples, job.listing
        self._frames = np.zeros((n_samples + 2) * miner.FRAME_SIZE, np.int64)
        self._arena = np.empty(0, np.int32)
        self._sizes = np.empty(2 * _BICLUSTERS_PER_STEP, np.int32)
        self._genes = np.empty(_POSITIONS_PER_STEP + n_genes, np.int32)
        self._samples = np.empty(_POSITIONS_PER_STEP + n_samples, np.int32)
        self._work = self._run()

    def step(self) -> bool:
        """Search on. False once nothing is left for this lane, though the step may have found."""
        self._state[miner.WORK : miner.FOUND_SAMPLES + 1] = 0
        for n_cells in self._work:
            self._state[miner.WORK] += _WORK_PER_CELL * n_cells
            if self._state[miner.WORK] >= _WORK_PER_STEP:
                return True
        return False

    def close(self) -> None:
        """An unfinished lane refers to itself, and would hold its memory until a collection."""
        self._work.close()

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

    def _run(self) -> Generator[int, None, None]:
        """Yields the cells that it has visited, which is a step's worth if the step must end."""
        job = self._job
        while not job.over:
            task = job.take()
            self._state[miner.WORK] += _WORK_PER_TASK
            if isinstance(task, _Shared):
                yield from self._mine(*task)
            elif task is not None:
                job.planned((yield from job.planner.work_on(task)))
            yield _WORK_PER_STEP if task is None and not job.over else 0

    def _mine(self, context: Context, tickets: Integers) -> Iterator[int]:
        self._begin(context)
        while True:
            status = miner.advance(
                *(self._state, self._frames, self._arena, tickets, *context[:5], _WORK_PER_STEP),
                *(self._sizes, self._genes, self._samples),
            )
            if status == miner.FINISHED:
                return self._job.handed_out(context)
            if status == miner.NEEDS_ROOM:
                self._enlarge(context, len(self._arena) * 3 // 2)
            else:
                yield _WORK_PER_STEP

    def _begin(self, context: Context) -> None:
        """Lay out the scratch space, with room after it for the root."""
        n_samples, n_rows, n_items = self._job.shape[1], len(context.genes), len(context.samples)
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
            self._arena = np.empty(0, np.int32)
            self._enlarge(context, needed)
        self._arena[:end] = 0
        self._arena[: len(context.path)] = context.path
        # A step needs room for every row, and a gene may have a row at each level.
        if (lacking := _POSITIONS_PER_STEP + n_rows - len(self._genes)) > 0:
            self._genes = np.pad(self._genes, (0, lacking))
        self._state[miner.DEPTH], self._frames[miner.N_PATH] = miner.NOT_STARTED, len(context.path)

    def _enlarge(self, context: Context, length: int) -> None:
        self._job.room.reserve(4 * length + context.entries.nbytes)
        arena = np.empty(length, np.int32)
        arena[: len(self._arena)] = self._arena
        self._arena = arena
