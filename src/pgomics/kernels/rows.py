"""A matrix that is read in passes, here or on the shards that hold its rows."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, wraps
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

import numpy as np

from pgomics.kernels.arrays import Block, Floats, Integers
from pgomics.kernels.portable import is_portable, portable
from pgomics.kernels.workers import Workers

Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")
Step = Callable[[Block], Floats]

_BLOCK_CELLS = 1 << 19


class Shards(NamedTuple):
    """`parts` has each shard's rows. `run` takes a task, and each shard's steps and arguments."""

    parts: list[Integers]
    run: Callable[[Callable[..., Any], int, Sequence[tuple[object, object]]], list[Any]]


def is_every(positions: Integers, count: int) -> bool:
    """Whether these are all `count` positions in order, which are quicker to read."""
    return len(positions) == count and np.array_equal(positions, np.arange(count))


def _copy(block: Block, out: Floats) -> None:
    np.copyto(out, block.values)


@dataclass(frozen=True)
class Rows:
    """Each pass draws `blocks()` and puts every block through `steps` on a worker thread.

    With `shards`, a marked pass runs there instead. A step that is not portable rules that out; one
    with a value for each row has a method `for_rows`, which gives a shard its share.
    """

    shape: tuple[int, int]
    blocks: Callable[[], Iterable[Block]]
    workers: Workers
    steps: tuple[Step, ...] = ()
    shards: Shards | None = None

    @classmethod
    def of(cls, values: Floats, workers: Workers) -> "Rows":
        return cls((len(values), values.shape[1]), partial(_slices, values), workers)

    def then(self, step: Step) -> "Rows":
        shards = self.shards if is_portable(step) else None
        return replace(self, steps=(*self.steps, step), shards=shards)

    def columns(self, positions: Integers) -> "Rows":
        if is_every(positions, self.shape[1]):
            return self
        return replace(self.then(Columns(positions)), shape=(self.shape[0], len(positions)))

    def on_each_part(self, task: Callable[..., Result], *arguments: object) -> list[Result]:
        """A portable `task(rows, *arguments)` of each shard's rows, or of all if they are here."""
        if self.shards is None:
            return [task(self, *arguments)]
        return self.on_shards(task, [arguments] * len(self.shards.parts))

    def on_shards(
        self, task: Callable[..., Result], arguments: Sequence[Sequence[object]]
    ) -> list[Result]:
        """The same, with other arguments for each shard."""
        assert self.shards is not None

        def steps(part: Integers) -> list[Step]:
            return [s.for_rows(part) if hasattr(s, "for_rows") else s for s in self.steps]

        requests = list(zip(map(steps, self.shards.parts), arguments, strict=True))
        return self.shards.run(task, self.shape[1], requests)

    def prepared(self, block: Block) -> Block:
        for step in self.steps:
            block = Block(block.start, step(block))
        return block

    def feed(self, task: Callable[[Block], Result], consume: Callable[[Result], object]) -> None:
        self.workers.feed(lambda block: task(self.prepared(block)), self.blocks(), consume)

    def each(self, task: Callable[[Block], object]) -> None:
        self.feed(task, lambda _: None)

    def sum(self, task: Callable[[Block], Floats], shape: tuple[int, ...]) -> Floats:
        total = np.zeros(shape)
        self.feed(task, lambda part: np.add(total, part, out=total))
        return total

    def panels(self, height: int) -> Iterator[Block]:
        """The prepared rows, at least `height` at a time."""

        def stacked(blocks: list[Block]) -> Block:
            prepared = self.workers.map(self.prepared, blocks)
            return Block(blocks[0].start, np.concatenate([block.values for block in prepared]))

        waiting: list[Block] = []
        for block in self.blocks():
            waiting.append(block)
            if block.rows.stop - waiting[0].start >= height:
                yield stacked(waiting)
                waiting = []
        if waiting:
            yield stacked(waiting)

    def gathered(self, out: Floats | None = None) -> Floats:
        values = np.empty(self.shape) if out is None else out
        self.each(lambda block: _copy(block, values[block.rows]))
        return values

    def held(self, write: Callable[[Block, Floats], object] = _copy) -> "Rows":
        """What `write` makes of each block, which the first pass keeps in memory for later ones."""
        values = np.empty(self.shape)
        complete = False

        def blocks() -> Iterator[Block]:
            nonlocal complete
            if complete:
                yield from _slices(values)
            else:
                yield from self.blocks()
                complete = True

        def keep(block: Block) -> Floats:
            kept = values[block.rows]
            if block.values.base is not values:
                write(self.prepared(block), kept)
            return kept

        return Rows(self.shape, blocks, self.workers, (keep,))


def _slices(values: Floats) -> Iterator[Block]:
    height = max(16, _BLOCK_CELLS // values.shape[1])
    for start in range(0, len(values), height):
        yield Block(start, values[start : start + height])


def summed(
    task: Callable[Concatenate[Rows, Arguments], Floats],
) -> Callable[Concatenate[Rows, Arguments], Floats]:
    """Mark a pass whose result is the sum of its results on any parts of the rows."""
    portable(task)

    @wraps(task)
    def run(rows: Rows, /, *arguments: Arguments.args, **_: Arguments.kwargs) -> Floats:
        total, *others = rows.on_each_part(task, *arguments)
        for other in others:
            total += other
        return total

    return run


def by_row(
    task: Callable[Concatenate[Rows, Arguments], Floats],
) -> Callable[Concatenate[Rows, Arguments], Floats]:
    """Mark a pass whose result has a column for each row."""
    portable(task)

    @wraps(task)
    def run(rows: Rows, /, *arguments: Arguments.args, **_: Arguments.kwargs) -> Floats:
        results = rows.on_each_part(task, *arguments)
        if rows.shards is None:
            return results[0]
        joined = np.empty((len(results[0]), rows.shape[0]))
        for part, result in zip(rows.shards.parts, results, strict=True):
            joined[:, part] = result
        return joined

    return run


@portable
def checksum(rows: Rows) -> int:
    total = 0
    for block in rows.blocks():
        total = zlib.crc32(block.values.tobytes(), total)
    return total


@portable
@dataclass(frozen=True)
class Columns:
    positions: Integers

    def __call__(self, block: Block) -> Floats:
        return block.values.take(self.positions, axis=1)


@portable
@dataclass(frozen=True)
class Filled:
    """Each missing cell gets its row's filler."""

    fillers: Floats

    def __call__(self, block: Block) -> Floats:
        return np.where(np.isnan(block.values), self.fillers[block.rows, None], block.values)

    def for_rows(self, rows: Integers) -> "Filled":
        return Filled(self.fillers[rows])
